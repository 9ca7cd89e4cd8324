load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

tp_library(
    name = "harness",
    testonly = True,
    srcs = ["harness.c"],
    hdrs = ["harness.h"],
    deps = ["//src/sched"],
)

[
    tp_test(
        name = suite + "_test",
        size = "small",
        srcs = [suite + "_test.c"],
        deps = [":harness"],
    )
    for suite in [
        "host",
        "run",
        "stream",
        "topology",
    ]
]

tp_test(
    name = "resources_test",
    size = "small",
    srcs = ["resources_test.c"],
    linkopts = ["-Wl,--wrap=calloc,--wrap=posix_memalign,--wrap=reallocarray,--wrap=pthread_create"],
    deps = [":harness"],
)
