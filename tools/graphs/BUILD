load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "graphs",
    srcs = ["graphs.c"],
    hdrs = ["graphs.h"],
    visibility = ["//visibility:public"],
    deps = ["//:tilepool"],
)

# For the benchmark, which also links them with another build of the library.
filegroup(
    name = "sources",
    srcs = [
        "graphs.c",
        "graphs.h",
    ],
    visibility = ["//tools/benchmark:__pkg__"],
)
