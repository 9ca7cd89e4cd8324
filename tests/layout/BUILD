load("//tools/bazel:defs.bzl", "tp_test")

tp_test(
    name = "layout_test",
    size = "small",
    srcs = ["layout_test.c"],
    deps = [
        "//src/graph",
        "//src/layout",
    ],
)
