load("//tools/bazel:defs.bzl", "tp_test")

tp_test(
    name = "regions_test",
    srcs = ["regions_test.c"],
    tags = ["threads"],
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
    deps = [
        "//:tilepool",
        "//tests/support",
        "//tests/support:cases",
    ],
) for name in [
    "gradients_test",
    "refusals_test",
    "tiles_test",
]]

tp_test(
    name = "runs_test",
    size = "small",
    srcs = ["runs_test.c"],
    tags = ["threads"],
    deps = [
        "//:tilepool",
        "//tests/sched:host_pools",
        "//tests/support",
        "//tests/support:cases",
    ],
)
