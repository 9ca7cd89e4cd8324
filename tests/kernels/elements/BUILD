load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

package(default_testonly = True)

tp_library(
    name = "flat",
    srcs = ["flat.c"],
    hdrs = ["flat.h"],
    visibility = ["//tests/kernels:__subpackages__"],
    deps = [
        "//src/graph",
        "//src/kernels/codegen",
        "//src/kernels/lower:elements",
        "//tests/kernels/ir:runner",
        "//tests/kernels/simd:targets",
        "//tests/reference",
        "//tests/support",
    ],
)

[
    tp_test(
        name = source[:-2],
        size = "small",
        srcs = [source],
        deps = [":flat"],
    )
    for source in glob(["*_test.c"])
]
