load("//tools/bazel:defs.bzl", "tp_test")

package(default_testonly = True)

tp_test(
    name = "lanes_test",
    size = "small",
    srcs = ["lanes_test.c"],
    deps = [
        "//tests/reference",
        "//tests/support",
    ],
)

tp_test(
    name = "map_test",
    size = "small",
    srcs = ["map_test.c"],
    deps = [
        "//src/kernels/pipeline",
        "//tests/kernels/elements:flat",
        "//tests/kernels/fixed:harness",
        "//tests/support:cases",
    ],
)
