load("//src/kernels:targets.bzl", "kernel_library")
load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "table",
    hdrs = ["table.h"],
    deps = ["//src/base"],
)

kernel_library(
    name = "vector",
    srcs = ["vector/table.c"],
    deps = [":table"],
)

tp_library(
    name = "reduce",
    srcs = [
        "reduce.c",
        "sum.c",
    ],
    hdrs = [
        "reduce.h",
        "sum.h",
    ],
    linkopts = ["-lm"],
    visibility = ["//src/kernels/lower:__pkg__"],
    deps = [
        ":table",
        ":vector",
        "//src/base",
        "//src/base:kinds",
        "//src/kernels:target",
        "//src/kernels/fixed",
    ],
    alwayslink = True,
)
