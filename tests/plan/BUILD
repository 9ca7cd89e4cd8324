load("//tools/bazel:defs.bzl", "tp_test")

[tp_test(
    name = name,
    size = "small",
    srcs = [name + ".c"],
    deps = [
        "//src/plan",
        "//tests/support",
        "//tests/support:cases",
    ],
) for name in [
    "aliasing_test",
    "explain_test",
    "long_chains_test",
    "scratch_test",
    "tiles_test",
]]

tp_test(
    name = "placement_test",
    size = "small",
    srcs = ["placement_test.c"],
    linkopts = ["-Wl,--wrap=tpi_buffer_create"],
    deps = [
        "//src/plan",
        "//src/sched",
        "//tests/support",
    ],
)
