load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "simd",
    textual_hdrs = glob(["simd/*.h"]) + [
        "lanes.h",
        "nontemporal.h",
        "simd.h",
        "wide.h",
    ],
    visibility = [
        ":__subpackages__",
        "//tests/kernels:__subpackages__",
    ],
    deps = ["//src/base"],
)

tp_library(
    name = "target",
    srcs = [
        "cpu.c",
        "target.c",
    ],
    hdrs = [
        "cpu.h",
        "target.h",
    ],
    visibility = [
        ":__subpackages__",
        "//src/layout:__pkg__",
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = ["//src/base"],
    alwayslink = True,
)

tp_library(
    name = "fp_flags",
    hdrs = ["fp_flags.h"],
    visibility = [":__subpackages__"],
)
