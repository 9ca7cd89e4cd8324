"""Python's headers, from the directory in the variable TILEPOOL_PYTHON_HEADERS."""

_BUILD = """
load("@rules_cc//cc:defs.bzl", "cc_library")

cc_library(
    name = "python_headers",
    hdrs = glob(["include/**/*.h"]),
    includes = ["include"],
    visibility = ["//visibility:public"],
)
"""

def _python_headers(context):
    directory = context.os.environ.get("TILEPOOL_PYTHON_HEADERS")
    if not directory:
        fail("This target needs Python's headers: run python/build_native, or pip install.")
    context.symlink(directory, "include")
    context.file("BUILD", _BUILD)

python_headers = repository_rule(_python_headers, environ = ["TILEPOOL_PYTHON_HEADERS"])
