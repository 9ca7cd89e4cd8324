load("@rules_cc//cc:defs.bzl", "cc_binary")
load("//tools/bazel:defs.bzl", "tp_binary", "tp_library")

# The peers come from conda-forge: tools/bench and tests/onednn/run install them.

tp_library(
    name = "problem",
    srcs = [
        "buffer.c",
        "problem.c",
    ],
    hdrs = [
        "buffer.h",
        "problem.h",
        "runner.h",
    ],
    tags = ["manual"],
    deps = ["//:tilepool"],
)

# One job, run by tilepool and by oneDNN, and compared.
tp_library(
    name = "differential",
    srcs = [
        "onednn_desc.c",
        "onednn_runner.c",
        "oracle.c",
        "tilepool_runner.c",
    ],
    hdrs = [
        "onednn_desc.h",
        "onednn_runner.h",
        "oracle.h",
        "tilepool_runner.h",
    ],
    tags = ["manual"],
    visibility = ["//tests/onednn:__pkg__"],
    deps = [
        ":problem",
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
        "-ldl",
        "-lhwloc",
        "-lpthreadpool",
    ],
    tags = ["manual"],
    deps = [
        ":differential",
        ":framework",
        ":problem",
        "//:tilepool",
        "//tools/graphs",
        "@onednn",
    ],
)

tp_library(
    name = "framework",
    srcs = ["flat_indices.c"],
    hdrs = [
        "flat_indices.h",
        "framework.h",
    ],
    tags = ["manual"],
    deps = [":problem"],
)

# The modules that `bench --peers` loads.
tp_binary(
    name = "onnxruntime.so",
    srcs = [
        "onnx_model.c",
        "onnx_model.h",
        "onnxruntime_module.c",
    ],
    linkshared = True,
    tags = ["manual"],
    deps = [
        ":framework",
        "@onnxruntime",
    ],
)

cc_binary(
    name = "pytorch.so",
    srcs = ["pytorch/module.cc"],
    copts = [
        "-std=c++20",
        "-fopenmp",
    ],
    linkopts = ["-lstdc++"],
    linkshared = True,
    tags = ["manual"],
    deps = [
        ":framework",
        "//:tilepool",
        "@pytorch",
    ],
)
