load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

package(default_testonly = True)

tp_library(
    name = "harness",
    srcs = ["part.c"],
    hdrs = ["part.h"],
    visibility = ["//tests/kernels/pipeline:__pkg__"],
    deps = [
        "//src/graph",
        "//src/kernels/fixed",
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
        deps = [
            ":harness",
            "//tests/support:cases",
        ],
    )
    for source in glob(["*_test.c"])
]
