load("//tools/bazel:defs.bzl", "tp_test")

tp_test(
    name = "encodings_test",
    size = "small",
    srcs = [
        "accesses.c",
        "cases.h",
        "encodings_test.c",
        "listing.c",
        "listing.h",
        "ops.c",
        "scalars.c",
    ],
    linkopts = ["-Wl,--wrap=tpi_arm_encode,--wrap=tpi_arm_emit"],
    deps = [
        "//src/kernels/arm",
        "//tests/kernels/ir:ops",
        "//tests/kernels/simd:targets",
        "//tests/support",
        "//tests/support:disassembly",
    ],
)

tp_test(
    name = "reach_test",
    size = "small",
    srcs = ["reach_test.c"],
    deps = [
        "//src/kernels/codegen",
        "//src/kernels/ir",
        "//tests/kernels/ir:random_programs",
        "//tests/kernels/simd:targets",
        "//tests/support",
    ],
)
