load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "ir",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//src/kernels:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/kernels:target",
    ],
    alwayslink = True,
)
