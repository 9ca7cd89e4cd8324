load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

# The oracle. It shares only the public header with the library.
tp_library(
    name = "reference",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-lm"],
    deps = ["//include:header"],
)

tp_test(
    name = "reference_test",
    srcs = glob(["*_test.c"]),
    deps = [
        ":reference",
        "//tests/support:cases",
    ],
)
