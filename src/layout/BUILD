load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "layout",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/graph",
        "//src/kernels:target",
        "//src/kernels/lower",
    ],
    alwayslink = True,
)
