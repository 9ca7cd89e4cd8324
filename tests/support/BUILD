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
        "enums.h",
        "hard_cases.h",
        "random.h",
        "scenario.h",
        "tangle.h",
    ],
    deps = [
        "//tables",
        "//tests/reference",
    ],
)

# Puts those cases to the library. Whoever links it defines fail_test.
tp_library(
    name = "trials",
    srcs = [
        "build.c",
        "checked_graph.c",
        "draw_pipeline.c",
        "explanation.c",
        "long_sum.c",
        "numbered_plan.c",
        "print.c",
        "reversal.c",
        "suite.c",
        "trial.c",
    ],
    hdrs = [
        "checked_graph.h",
        "draw_pipeline.h",
        "explanation.h",
        "long_sum.h",
        "numbered_plan.h",
        "require.h",
        "reversal.h",
        "suite.h",
        "trial.h",
    ],
    deps = [
        ":cases",
        "//:tilepool",
        "//tests/reference",
    ],
)

# The same, under Criterion.
tp_library(
    name = "support",
    srcs = [
        "refusal.c",
        "require.c",
        "seeds.c",
    ],
    hdrs = ["refusal.h"],
    deps = [
        ":skip",
        ":trials",
    ],
    alwayslink = True,
)

tp_library(
    name = "census",
    srcs = ["census.c"],
    hdrs = ["census.h"],
)

tp_library(
    name = "disassembly",
    srcs = ["disassembly.c"],
    hdrs = ["disassembly.h"],
)

tp_library(
    name = "skip",
    hdrs = ["skip.h"],
)

tp_library(
    name = "shape_table",
    srcs = ["shape_table.c"],
    hdrs = ["shape_table.h"],
    deps = [":skip"],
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

# Whoever links it has its calls of mmap and mprotect counted.
tp_library(
    name = "code_watch",
    srcs = ["code_watch.c"],
    hdrs = ["code_watch.h"],
    linkopts = ["-Wl,--wrap=mmap,--wrap=mprotect"],
)

tp_library(
    name = "sandbox",
    srcs = ["sandbox.c"],
    hdrs = ["sandbox.h"],
)
