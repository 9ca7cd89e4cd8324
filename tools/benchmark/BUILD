load("//tools/bazel:defs.bzl", "tp_binary", "tp_library")

# Everything here needs oneDNN, which tools/bench and tests/onednn/run install.

# One job, run by tilepool and by oneDNN, and compared.
tp_library(
    name = "differential",
    srcs = [
        "buffer.c",
        "onednn_desc.c",
        "onednn_desc.h",
        "onednn_runner.c",
        "oracle.c",
        "problem.c",
        "tilepool_runner.c",
    ],
    hdrs = [
        "buffer.h",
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
        "@onednn",
    ],
)

tp_binary(
    name = "bench",
    srcs = [name + extension for name in [
        "cell",
        "floor",
        "floor_moves",
        "layers",
        "measure",
        "openmp_team",
        "options",
        "report",
        "sides",
        "summary",
        "timing",
    ] for extension in [
        ".c",
        ".h",
    ]] + ["main.c"],
    copts = ["-fopenmp"],
    linkopts = [
        "-fopenmp",
        "-lhwloc",
    ],
    tags = ["manual"],
    deps = [
        ":differential",
        "//:tilepool",
        "@onednn",
    ],
)
