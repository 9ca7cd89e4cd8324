load("//src/kernels:targets.bzl", "kernel_library")
load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

package(default_testonly = True)

tp_library(
    name = "targets",
    srcs = ["targets.c"],
    hdrs = ["targets.h"],
    visibility = ["//tests/kernels:__subpackages__"],
    deps = [
        "//src/kernels:target",
        "//tests/support",
    ],
)

kernel_library(
    name = "checks",
    srcs = ["checks.c"],
    deps = ["//tests/support:cases"],
)

tp_test(
    name = "simd_test",
    size = "small",
    srcs = ["simd_test.c"],
    deps = [
        ":checks",
        ":targets",
        "//tests/support",
    ],
)
