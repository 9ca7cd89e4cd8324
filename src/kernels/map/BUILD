load("//src/kernels:targets.bzl", "kernel_library")
load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "tables",
    hdrs = ["tables.h"],
    textual_hdrs = glob(["vector/*.h"]),
    deps = ["//src/base"],
)

kernel_library(
    name = "vector",
    srcs = glob(["vector/*.c"]),
    deps = [
        ":tables",
    ],
)

tp_library(
    name = "map",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = [
            "map.h",
            "parts.h",
            "tables.h",
        ],
    ),
    hdrs = [
        "map.h",
        "parts.h",
    ],
    visibility = [
        "//src/kernels/lower:__pkg__",
        "//src/kernels/pipeline:__pkg__",
        "//src/kernels/repair:__pkg__",
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":tables",
        ":vector",
        "//src/base",
        "//src/kernels:target",
    ],
    alwayslink = True,
)
