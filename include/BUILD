load("@rules_cc//cc:defs.bzl", "cc_library")

exports_files(["tilepool.h"])

cc_library(
    name = "header",
    hdrs = ["tilepool.h"],
    includes = ["."],
    visibility = ["//visibility:public"],
)
