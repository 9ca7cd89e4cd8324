load("//tools/bazel:defs.bzl", "tp_binary")

tp_binary(
    name = "tilepool",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    linkopts = ["-lm"],
    visibility = ["//visibility:public"],
    deps = [
        "//:tilepool",
        "//tables",
        "//tools/graphs",
    ],
)

filegroup(
    name = "npy_reader",
    srcs = glob(["*.h"]) + [
        "array.c",
        "element.c",
        "npy.c",
        "npy_header.c",
    ],
    visibility = ["//tests/fuzz:__pkg__"],
)
