load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "base",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//src:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//include:header",
        "//tables",
    ],
    alwayslink = True,
)
