load("//tools/bazel:defs.bzl", "tp_library", "tp_test")

tp_library(
    name = "fault",
    testonly = True,
    srcs = ["fault.c"],
    hdrs = ["fault.h"],
    linkopts = ["-Wl,--wrap=" + call for call in [
        "get_mempolicy",
        "madvise",
        "mbind",
        "mmap",
        "move_pages",
        "munmap",
        "pthread_create",
    ]],
    deps = [
        "//:tilepool",
        "//tests/support",
        "//tests/support:census",
    ],
    alwayslink = True,
)

tp_test(
    name = "compile_test",
    srcs = ["compile_test.c"],
    deps = [
        ":fault",
        "//src/plan",
    ],
)

tp_test(
    name = "life_test",
    srcs = [
        "life_test.c",
        "placement_test.c",
    ],
    tags = ["threads"],
    deps = [":fault"],
)
