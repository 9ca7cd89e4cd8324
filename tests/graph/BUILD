load("//tools/bazel:defs.bzl", "tp_test")

[tp_test(
    name = name,
    size = "small",
    srcs = [name + ".c"],
    deps = [
        "//src/base",
        "//src/graph",
        "//src/kernels/lower",
        "//tests/support",
        "//tests/support:cases",
    ],
) for name in [
    "bounds_test",
    "kinds_test",
    "merge_test",
    "min_cut_test",
    "prune_test",
]]
