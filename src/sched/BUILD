load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "sched",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-lhwloc",
        "-lnuma",
        "-pthread",
    ],
    visibility = [
        "//:__pkg__",
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//include:header",
        "//src/base",
    ],
    alwayslink = True,
)
