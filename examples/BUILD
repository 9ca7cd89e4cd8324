load("@rules_cc//cc:defs.bzl", "cc_binary")

exports_files(["bias_relu.c"])

cc_binary(
    name = "bias_relu",
    srcs = ["bias_relu.c"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//:tilepool"],
)
