load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

tp_library(
    name = "ops",
    hdrs = ["ops.h"],
    deps = ["//src/kernels/ir"],
)

tp_library(
    name = "runner",
    srcs = [
        "runner.c",
        "scalar.c",
    ],
    hdrs = ["runner.h"],
    deps = [
        "//src/kernels/interp",
        "//tests/reference",
        "//tests/support:cases",
    ],
)

tp_library(
    name = "random_programs",
    srcs = [
        "random_call.c",
        "random_program.c",
    ],
    hdrs = ["random_program.h"],
    deps = [
        ":ops",
        ":runner",
        "//src/base",
        "//src/kernels/ir",
        "//tests/support:cases",
    ],
)

[
    tp_test(
        name = source[:-2],
        size = "small",
        srcs = [source],
        deps = [
            ":random_programs",
            "//src/kernels/codegen",
            "//tests/kernels/simd:targets",
            "//tests/support",
        ],
    )
    for source in glob(["*_test.c"])
]
