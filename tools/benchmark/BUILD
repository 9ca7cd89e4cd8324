load("//tools/bazel:defs.bzl", "tp_binary", "tp_library")

exports_files(["README.md"])

# oneDNN comes from conda-forge: tools/bench and tests/onednn/run install it.

# One job, run by tilepool and by oneDNN, and compared.
tp_library(
    name = "differential",
    srcs = [
        "buffer.c",
        "cliff_graphs.c",
        "lookup_graphs.c",
        "onednn.c",
        "oracle.c",
        "problem.c",
        "tilepool.c",
    ],
    hdrs = glob(["*.h"]),
    tags = ["manual"],
    visibility = ["//tests/onednn:__pkg__"],
    deps = [
        "//:tilepool",
        "//tools/graphs",
        "@onednn",
    ],
)

tp_binary(
    name = "timer",
    srcs = [
        "floor.c",
        "recipes.c",
        "special.c",
        "timer.c",
    ],
    copts = ["-fopenmp"],
    linkopts = [
        "-fopenmp",
        "-ldl",
        "-lhwloc",
        "-lpthreadpool",
    ],
    tags = ["manual"],
    deps = [":differential"],
)

# checkout.so holds the library, and release.so leaves its calls to one that the timer loads.
# Calls are bound lazily, since an older release lacks those of some suites.
[tp_binary(
    name = name,
    srcs = glob(["*.h"]) + [
        "buffer.c",
        "cliff_graphs.c",
        "lookup_graphs.c",
        "problem.c",
        "tilepool.c",
        "//tools/graphs:sources",
    ],
    linkopts = ["-Wl,-Bsymbolic,-z,lazy"],
    linkshared = True,
    tags = ["manual"],
    deps = [library],
) for name, library in [
    ("checkout.so", "//:tilepool"),
    ("release.so", "//include:header"),
]]

filegroup(
    name = "python",
    srcs = glob(["*.py"]),
    visibility = ["//tests/benchmark:__pkg__"],
)
