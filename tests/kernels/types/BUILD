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
