load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "plan",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/graph",
        "//src/kernels:target",
        "//src/kernels/codegen",
        "//src/kernels/fixed",
        "//src/kernels/lower",
        "//src/kernels/pipeline",
        "//src/layout",
        "//src/sched",
    ],
    alwayslink = True,
)
