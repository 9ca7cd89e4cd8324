load("//tools/bazel:defs.bzl", "tp_test")

[tp_test(
    name = name,
    srcs = [name + ".c"],
    deps = [
        "//src/kernels/backward",
        "//src/kernels/backward:table",
        "//src/plan",
        "//tests/kernels/simd:targets",
        "//tests/support",
        "//tests/support:cases",
    ],
) for name in [
    "entries_test",
    "extremes_test",
]]
