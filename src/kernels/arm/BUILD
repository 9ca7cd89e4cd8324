load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "arm",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//src/kernels/codegen:__pkg__",
        "//tests/kernels:__subpackages__",
    ],
    deps = ["//src/kernels/codegen:backend"],
    alwayslink = True,
)
