load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "lower",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//src/layout:__pkg__",
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/base:kinds",
        "//src/kernels:target",
        "//src/kernels/backward",
        "//src/kernels/map",
        "//src/kernels/pool",
        "//src/kernels/repair",
    ],
    alwayslink = True,
)
