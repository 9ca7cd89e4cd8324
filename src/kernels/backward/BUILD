load("//src/kernels:targets.bzl", "kernel_library")
load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "table",
    hdrs = ["table.h"],
    textual_hdrs = glob(["vector/*.h"]),
    visibility = ["//tests/kernels/backward:__pkg__"],
    deps = ["//src/base"],
)

kernel_library(
    name = "vector",
    srcs = ["vector/table.c"],
    deps = [
        ":table",
    ],
)

tp_library(
    name = "backward",
    srcs = glob(["*.c"]) + [
        "band.h",
        "descend.h",
        "job.h",
        "sweep.h",
        "terms.h",
    ],
    hdrs = [
        "backward.h",
        "flatten.h",
    ],
    visibility = [
        "//src/kernels/lower:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":table",
        ":vector",
        "//src/base",
        "//src/kernels:target",
    ],
    alwayslink = True,
)
