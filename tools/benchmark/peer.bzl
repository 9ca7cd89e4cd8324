"""A peer of the benchmark, installed under the prefix in the variable TILEPOOL_<its name>."""

_BUILD = """
cc_library(
    name = "{name}",
    hdrs = glob(["include/**/*.h"], allow_empty = True),
    includes = ["include"],
    linkopts = ["-L{prefix}/lib", "-Wl,-rpath,{prefix}/lib"] + {libraries},
    visibility = ["//visibility:public"],
)
"""

def _peer_repository(context):
    prefix = context.os.environ.get("TILEPOOL_" + context.name.upper())
    if not prefix:
        fail("This target needs %s: run %s, which installs it." % (context.name, context.attr.script))
    for path in context.attr.headers:
        context.symlink(prefix + "/" + path, path)
    context.file("BUILD", _BUILD.format(
        name = context.name,
        prefix = prefix,
        libraries = ["-l" + library for library in context.attr.libraries],
    ))

_ATTRIBUTES = {
    "headers": attr.string_list(default = ["include"], doc = "Directories under the prefix"),
    "libraries": attr.string_list(),
    "script": attr.string(default = "tools/bench --peers"),
}

# A rule each, so that setting one variable does not make Bazel fetch the others again.
onednn_repository = repository_rule(_peer_repository, attrs = _ATTRIBUTES, environ = ["TILEPOOL_ONEDNN"])
onnxruntime_repository = repository_rule(_peer_repository, attrs = _ATTRIBUTES, environ = ["TILEPOOL_ONNXRUNTIME"])
pytorch_repository = repository_rule(_peer_repository, attrs = _ATTRIBUTES, environ = ["TILEPOOL_PYTORCH"])
