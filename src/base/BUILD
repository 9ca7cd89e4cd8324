load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "base",
    srcs = glob(["*.c"]),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "chunks.h",
            "custom.h",
            "kinds.h",
        ],
    ),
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

# It stands apart so that a new kind of node does not rebuild the vector kernels.
tp_library(
    name = "kinds",
    hdrs = [
        "chunks.h",
        "custom.h",
        "kinds.h",
    ],
    visibility = ["//src:__subpackages__"],
    deps = [":base"],
)
