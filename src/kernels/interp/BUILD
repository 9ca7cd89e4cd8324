load("//src/kernels:targets.bzl", "kernel_library")
load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "bytecode",
    hdrs = [
        "bytecode.h",
        "interp.h",
    ],
    deps = ["//src/kernels/ir"],
)

kernel_library(
    name = "vector",
    srcs = ["vector/run.c"],
    deps = [":bytecode"],
)

tp_library(
    name = "interp",
    srcs = ["translate.c"],
    hdrs = ["interp.h"],
    visibility = [
        "//src/kernels:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":bytecode",
        ":vector",
        "//src/base",
        "//src/kernels/ir",
    ],
    alwayslink = True,
)
