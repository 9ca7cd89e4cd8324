load("//tools/bazel:defs.bzl", "tp_library")

# A test takes a line out of it, to show that the loss is noticed.
exports_files(
    ["worker.c"],
    visibility = ["//tests/sched:__pkg__"],
)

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
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//include:header",
        "//src/base",
    ],
    alwayslink = True,
)
