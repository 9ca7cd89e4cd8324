load("//tools/bazel:defs.bzl", "tp_test")

# Run by tests/onednn/run, which installs oneDNN.
tp_test(
    name = "onednn_test",
    srcs = [
        "onednn_test.c",
        "oracle_test.c",
        "shapes.c",
        "shapes.h",
    ],
    tags = [
        "external",  # Bazel cannot see the file of shapes change, so it must cache no result.
        "manual",
    ],
    deps = [
        "//:tilepool",
        "//tests/support:shape_table",
        "//tools/benchmark:differential",
    ],
)
