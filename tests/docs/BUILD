load("@rules_shell//shell:sh_test.bzl", "sh_test")

sh_test(
    name = "manual_test",
    size = "small",
    srcs = ["manual_test.py"],
    data = [
        "//:libtilepool.so.0",
        "//:manual",
        "//include:tilepool.h",
    ],
    tags = ["no-sanitizers"],
)
