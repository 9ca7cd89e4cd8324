load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

# What needs no library: data, buffers, and graphs with the reference's answers.
tp_library(
    name = "cases",
    srcs = [
        "buffer.c",
        "data.c",
        "draw_graph.c",
        "draw_window.c",
        "hard_cases.c",
        "scenario.c",
        "tangle.c",
    ],
    hdrs = [
        "buffer.h",
        "data.h",
        "draw.h",
        "hard_cases.h",
        "random.h",
        "scenario.h",
        "tangle.h",
    ],
    deps = ["//tests/reference"],
)

# Puts those cases to the library.
tp_library(
    name = "support",
    srcs = [
        "build.c",
        "print.c",
        "refusal.c",
        "suite.c",
        "trial.c",
    ],
    hdrs = [
        "refusal.h",
        "suite.h",
        "trial.h",
    ],
    deps = [
        ":cases",
        "//:tilepool",
        "//tests/reference",
    ],
)

# Every suite links this.
tp_library(
    name = "emulation",
    srcs = ["emulation.c"],
    alwayslink = True,
)

tp_test(
    name = "buffer_test",
    srcs = ["buffer_test.c"],
    deps = [":cases"],
)
