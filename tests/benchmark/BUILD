load("@rules_shell//shell:sh_test.bzl", "sh_test")

[sh_test(
    name = name,
    size = "small",
    srcs = [name + ".py"],
    data = ["//tools/benchmark:python"],
    tags = ["no-sanitizers"],
) for name in [
    "method_test",
    "page_test",
]]
