load("@rules_shell//shell:sh_test.bzl", "sh_test")

sh_test(
    name = "example_test",
    size = "small",
    srcs = ["example_test.sh"],
    args = ["$(rootpath //examples:bias_relu)"],
    data = ["//examples:bias_relu"],
)

sh_test(
    name = "install_test",
    size = "small",
    srcs = ["install_test.sh"],
    data = [
        "example_test.sh",
        "//examples:bias_relu.c",
        "//tools/package:files",
    ],
    tags = ["no-sanitizers"],
)
