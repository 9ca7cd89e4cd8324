load("//tools/bazel:defs.bzl", "tp_binary")

# It holds the library and exports none of it, so a process may load libtilepool.so too.
tp_binary(
    name = "_native.abi3.so",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    additional_linker_inputs = ["exports.map"],
    linkopts = [
        "-Wl,--version-script=$(location exports.map)",
        "-Wl,--strip-all",
    ],
    linkshared = True,
    tags = ["manual"],
    deps = [
        "//:tilepool",
        "//tables",
        "@python_headers",
    ],
)
