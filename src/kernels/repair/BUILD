load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "repair",
    srcs = ["repair.c"],
    hdrs = ["repair.h"],
    linkopts = ["-lm"],
    visibility = ["//src/kernels/lower:__pkg__"],
    deps = [
        "//src/base",
        "//src/kernels:fp_flags",
        "//src/kernels/fixed",
        "//src/kernels/pool",
    ],
    alwayslink = True,
)
