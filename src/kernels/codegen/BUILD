load("//tools/bazel:defs.bzl", "tp_library")

package(default_visibility = [
    "//src/kernels:__subpackages__",
    "//tests:__subpackages__",
])

tp_library(
    name = "backend",
    srcs = ["assembly.c"],
    hdrs = ["backend.h"],
    deps = ["//src/kernels/ir"],
    alwayslink = True,
)

tp_library(
    name = "generate",
    srcs = [
        "generate.c",
        "interleave.c",
    ],
    hdrs = [
        "generate.h",
        "interleave.h",
    ],
    deps = [
        ":backend",
        "//src/base",
        "//src/kernels/ir",
    ],
    alwayslink = True,
)

tp_library(
    name = "codegen",
    srcs = ["code.c"],
    hdrs = ["code.h"],
    visibility = [
        "//src/kernels:__subpackages__",
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":generate",
        "//src/base",
        "//src/kernels/ir",
    ] + select({
        "@platforms//cpu:aarch64": ["//src/kernels/arm"],
        "@platforms//cpu:x86_64": ["//src/kernels/x86"],
        "//conditions:default": [],
    }),
    alwayslink = True,
)
