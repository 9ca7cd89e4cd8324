load("//tools/bazel:defs.bzl", "tp_binary")

tp_binary(
    name = "tilepool",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    visibility = ["//visibility:public"],
    deps = [
        "//:tilepool",
        "//tools/graphs",
    ],
)
