load("@rules_shell//shell:sh_test.bzl", "sh_test")
load("//tools/bazel:defs.bzl", "tp_test")

tp_test(
    name = "overlap_test",
    size = "small",
    srcs = ["overlap_test.c"],
    deps = [
        "//src/base",
        "//tests/support:cases",
    ],
)

sh_test(
    name = "tables_test",
    size = "small",
    srcs = ["tables_test.py"],
    data = [
        "//include:tilepool.h",
        "//tables:sources",
    ],
    tags = ["no-sanitizers"],
)
