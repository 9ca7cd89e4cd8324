load("//tools/bazel:defs.bzl", "tp_test")

tp_test(
    name = "overlap_test",
    size = "small",
    srcs = ["overlap_test.c"],
    deps = [
        "//src/base",
        "//tests/support:cases",
    ],
)
