load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

tp_library(
    name = "checked_graph",
    testonly = True,
    srcs = ["checked_graph.c"],
    hdrs = ["checked_graph.h"],
    visibility = ["//tests/custom:__pkg__"],
    deps = [
        "//tests/reference",
        "//tests/support",
        "//tests/support:cases",
    ],
)

[tp_test(
    name = name,
    size = "small",
    srcs = [name + ".c"],
    deps = [":checked_graph"],
) for name in [
    "halo_test",
    "reduce_test",
    "strides_test",
    "views_test",
]]
