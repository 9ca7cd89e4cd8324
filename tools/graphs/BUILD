load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "graphs",
    srcs = ["graphs.c"],
    hdrs = ["graphs.h"],
    visibility = ["//visibility:public"],
    deps = ["//:tilepool"],
)
