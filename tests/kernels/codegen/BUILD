load("//tools/bazel:defs.bzl", "tp_test")

tp_test(
    name = "generate_test",
    size = "small",
    srcs = [
        "generate_test.c",
        "programs_test.c",
        "saved_registers.c",
        "saved_registers.h",
    ],
    deps = [
        "//src/kernels/codegen",
        "//src/kernels/codegen:generate",
        "//src/kernels/ir",
        "//tests/kernels/ir:random_programs",
        "//tests/kernels/simd:targets",
        "//tests/support",
    ],
)

tp_test(
    name = "cache_test",
    size = "small",
    srcs = ["cache_test.c"],
    linkopts = ["-Wl,--wrap=mmap,--wrap=mprotect,--wrap=munmap"],
    tags = ["threads"],
    deps = [
        "//src/kernels/codegen",
        "//tests/kernels/simd:targets",
        "//tests/support",
        "//tests/support:sandbox",
    ],
)
