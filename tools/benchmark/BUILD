load("//tools/bazel:defs.bzl", "tp_binary", "tp_library")

# Everything here needs oneDNN, which tools/bench and tests/onednn/run install.

# One job, run by tilepool and by oneDNN, and compared.
tp_library(
    name = "differential",
    srcs = [
        "buffer.c",
        "onednn_desc.c",
        "onednn_runner.c",
        "oracle.c",
        "problem.c",
        "tilepool_runner.c",
    ],
    hdrs = [
        "buffer.h",
        "onednn_desc.h",
        "onednn_runner.h",
        "oracle.h",
        "problem.h",
        "runner.h",
        "tilepool_runner.h",
    ],
    tags = ["manual"],
    visibility = ["//tests/onednn:__pkg__"],
    deps = [
        "//:tilepool",
        "//tools/graphs",
        "@onednn",
    ],
)

tp_binary(
    name = "bench",
    srcs = [name + extension for name in [
        "argument",
        "cell",
        "cell_list",
        "chain",
        "chain_runner",
        "compile_time",
        "floor",
        "floor_moves",
        "graph_operands",
        "help",
        "layers",
        "measure",
        "openmp_team",
        "options",
        "random_layers",
        "recipes",
        "report",
        "route",
        "sides",
        "table",
        "timing",
        "twins",
    ] for extension in [
        ".c",
        ".h",
    ]] + [
        "crowd_time.c",
        "graph_report.c",
        "launch_time.c",
        "layer_report.c",
        "main.c",
        "policy_report.c",
        "runtime.h",
        "scaling_report.c",
        "twin_report.c",
    ],
    copts = ["-fopenmp"],
    linkopts = [
        "-fopenmp",
        "-lhwloc",
        "-lpthreadpool",
    ],
    tags = ["manual"],
    deps = [
        ":differential",
        "//:tilepool",
        "//tools/graphs",
        "@onednn",
    ],
)
