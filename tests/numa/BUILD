load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

# What any machine can check. The suites that need real nodes are in guest/.
tp_library(
    name = "described",
    testonly = True,
    srcs = ["described.c"],
    hdrs = ["described.h"],
    deps = ["//src/sched"],
)

[
    tp_test(
        name = suite + "_test",
        size = "small",
        srcs = [suite + "_test.c"],
        deps = [":described"],
    )
    for suite in [
        "discovery",
        "domains",
        "partition",
    ]
]

tp_test(
    name = "placement_test",
    size = "small",
    srcs = ["placement_test.c"],
    linkopts = ["-Wl,--wrap=move_pages,--wrap=tpi_now_ns"],
    deps = [":described"],
)

tp_test(
    name = "buffer_test",
    size = "small",
    srcs = ["buffer_test.c"],
    deps = [
        "//:tilepool",
        "//tests/support",
    ],
)

tp_test(
    name = "tiles_test",
    size = "small",
    srcs = ["tiles_test.c"],
    deps = ["//src/plan"],
)
