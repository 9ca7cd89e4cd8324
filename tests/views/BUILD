load("//tools/bazel:defs.bzl", "tp_test")

[tp_test(
    name = name,
    size = "small",
    srcs = [name + ".c"],
    deps = [
        "//tests/reference",
        "//tests/support",
        "//tests/support:cases",
    ],
) for name in [
    "halo_test",
    "reduce_test",
    "strides_test",
    "views_test",
]]
