load("//tools/bazel:defs.bzl", "tp_binary", "tp_library")

# They need --config=fuzz: see tools/fuzz.
package(default_testonly = True)

tp_library(
    name = "engine",
    srcs = ["feedback.c"],
    linkopts = [
        "-Wl,--wrap=__sanitizer_cov_trace_pc",
        "/usr/lib/llvm-16/lib/libFuzzer.a",
        "-lstdc++",
    ],
    tags = ["manual"],
    alwayslink = True,
)

tp_library(
    name = "fuzzer",
    srcs = ["fuzzer.c"],
    hdrs = ["fuzzer.h"],
    tags = ["manual"],
    deps = [
        ":engine",
        "//tests/support:trials",
    ],
    alwayslink = True,
)

[tp_binary(
    name = name,
    srcs = [name + ".c"] + others,
    tags = ["manual"],
    deps = [":fuzzer"],
) for name, others in {
    "calls": [
        "calls.h",
        "calls_builders.c",
        "hostile.c",
        "hostile.h",
    ],
    "graphs": [],
    "indices": [],
}.items()]

tp_binary(
    name = "npy",
    srcs = [
        "npy.c",
        "//tools/cli:npy_reader",
    ],
    local_defines = ["free=tracked_free"],
    tags = ["manual"],
    deps = [
        ":engine",
        "//:tilepool",
        "//tables",
    ],
)
