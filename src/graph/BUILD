load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "graph",
    srcs = glob(["**/*.c"]),
    hdrs = glob(["**/*.h"]),
    linkopts = ["-lm"],
    visibility = [
        "//src/layout:__pkg__",
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/base:kinds",
    ],
    alwayslink = True,
)
