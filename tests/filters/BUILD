load("//tools/bazel:defs.bzl", "tp_test")

DEPS = [
    "//:tilepool",
    "//tests/reference",
    "//tests/support",
    "//tests/support:cases",
]

tp_test(
    name = "chains_test",
    srcs = [
        "chains_test.c",
        "model.c",
        "model.h",
    ],
    deps = DEPS,
)

[tp_test(
    name = name,
    srcs = [name + ".c"],
    deps = DEPS,
) for name in [
    "calls_test",
    "losses_test",
]]
