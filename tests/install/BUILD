load("@rules_shell//shell:sh_test.bzl", "sh_test")

INSTALLED = [
    "//include:tilepool.h",
    "//:libtilepool.so.0",
    "//:archive",
]

sh_test(
    name = "example_test",
    size = "small",
    srcs = ["example_test.sh"],
    args = ["$(rootpath //examples:bias_relu)"],
    data = ["//examples:bias_relu"],
)

sh_test(
    name = "exports_test",
    size = "small",
    srcs = ["exports_test.sh"],
    args = ["$(rootpath %s)" % file for file in INSTALLED],
    data = INSTALLED,
    tags = ["no-sanitizers"],
)
