load("//tools/bazel:defs.bzl", "tp_test")

tp_test(
    name = "encodings_test",
    size = "small",
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    linkopts = ["-Wl,--wrap=tpi_x86_encode"],
    deps = [
        "//src/kernels/x86",
        "//tests/kernels/ir:ops",
        "//tests/kernels/simd:targets",
        "//tests/support",
        "//tests/support:disassembly",
    ],
)
