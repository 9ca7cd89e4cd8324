load("//src/kernels:targets.bzl", "kernel_library")
load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "tables",
    hdrs = [
        "backward.h",
        "backward_tables.h",
        "copy_tables.h",
        "correlate.h",
        "nest.h",
        "reduce_batch.h",
    ],
    textual_hdrs = glob(["vector/*.h"]),
    deps = [
        "//src/base",
        "//src/kernels:target",
    ],
)

kernel_library(
    name = "vector",
    srcs = glob(["vector/*.c"]),
    deps = [":tables"],
)

tp_library(
    name = "fixed",
    srcs = glob(["*.c"]) + ["patch.h"],
    hdrs = [
        "backward.h",
        "correlate.h",
        "indices.h",
        "lp_repair.h",
        "pad.h",
        "reduce.h",
        "reorder.h",
        "sum.h",
    ],
    linkopts = ["-lm"],
    visibility = [
        "//src/kernels:__subpackages__",
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":tables",
        ":vector",
        "//src/base",
        "//src/base:kinds",
        "//src/kernels:fp_flags",
        "//src/kernels:target",
    ],
    alwayslink = True,
)
