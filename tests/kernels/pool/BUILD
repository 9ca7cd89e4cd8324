load("//tools/bazel:defs.bzl", "tp_test")

tp_test(
    name = "entries_test",
    srcs = ["entries_test.c"],
    deps = [
        "//src/kernels/pool",
        "//src/plan",
        "//tests/kernels/simd:targets",
        "//tests/support",
        "//tests/support:cases",
    ],
)
