load("//tools/bazel:defs.bzl", "tp_test")

tp_test(
    name = "faults_test",
    timeout = "long",  # under ThreadSanitizer
    srcs = glob([
        "*.c",
        "*.h",
    ]),
    linkopts = ["-Wl,--wrap=" + call for call in [
        "get_mempolicy",
        "madvise",
        "mbind",
        "mmap",
        "move_pages",
        "munmap",
        "pthread_create",
    ]],
    tags = ["threads"],
    deps = [
        "//:tilepool",
        "//src/plan",
        "//tests/support",
        "//tests/support:census",
    ],
)
