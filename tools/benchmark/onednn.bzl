"""oneDNN, as installed under the prefix in the variable TILEPOOL_ONEDNN."""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "onednn",
    hdrs = glob(["include/**/*.h"]),
    includes = ["include"],
    linkopts = ["-L{prefix}/lib", "-Wl,-rpath,{prefix}/lib", "-ldnnl"],
    visibility = ["//visibility:public"],
)
"""

def _onednn_repository(context):
    prefix = context.os.environ.get("TILEPOOL_ONEDNN")
    if not prefix:
        fail("This target needs oneDNN: run tools/bench or tests/onednn/run, which install it.")
    context.symlink(prefix + "/include", "include")
    context.file("BUILD", _BUILD.format(prefix = prefix))

onednn_repository = repository_rule(_onednn_repository, environ = ["TILEPOOL_ONEDNN"])
