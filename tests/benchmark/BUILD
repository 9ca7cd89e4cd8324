load("@rules_shell//shell:sh_test.bzl", "sh_test")

sh_test(
    name = "method_test",
    size = "small",
    srcs = ["method_test.py"],
    data = ["//tools/benchmark:python"],
    tags = ["no-sanitizers"],
)
