load("//tools/bazel:defs.bzl", "tp_test")

[tp_test(
    name = name,
    size = "small",
    srcs = [name + ".c"],
    deps = [
        "//src/base",
        "//src/graph",
        "//tests/support:cases",
    ],
) for name in [
    "merge_test",
    "needs_test",
    "passes_test",
]]
