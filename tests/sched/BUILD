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
        tags = ["threads"],
        deps = [":harness"],
    )
    for suite in [
        "host",
        "run",
        "stop",
        "stream",
        "topology",
    ]
]

tp_test(
    name = "resources_test",
    size = "small",
    srcs = ["resources_test.c"],
    linkopts = ["-Wl,--wrap=calloc,--wrap=posix_memalign,--wrap=reallocarray,--wrap=pthread_create"],
    tags = ["threads"],
    deps = [":runtime"],
)

tp_library(
    name = "host_pools",
    testonly = True,
    srcs = ["host_pools.c"],
    hdrs = ["host_pools.h"],
    linkopts = ["-pthread"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//include:header"],
)

tp_library(
    name = "runtime",
    testonly = True,
    srcs = ["runtime.c"],
    hdrs = ["runtime.h"],
    deps = [
        ":harness",
        ":host_pools",
        "//:tilepool",
        "//tests/support",
    ],
)

# The runtime through the public header. One program, since each links all the kernels.
tp_test(
    name = "runtime_test",
    srcs = [suite + "_test.c" for suite in [
        "callback",
        "device",
        "event",
        "executor",
        "failure",
        "fork",
        "kernel",
        "lifetime",
        "misuse",
        "trace",
    ]],
    tags = ["threads"],
    deps = [":runtime"],
)

tp_test(
    name = "stress_test",
    srcs = ["stress_test.c"],
    tags = ["threads"],
    deps = [":runtime"],
)

tp_test(
    name = "arena_test",
    srcs = ["arena_test.c"],
    tags = ["threads"],
    deps = [":runtime"],
)

tp_test(
    name = "global_lock_test",
    size = "small",
    srcs = ["global_lock_test.c"],
    tags = ["threads"],
    deps = [":runtime"],
)

tp_test(
    name = "cpu_test",
    srcs = ["cpu_test.c"],
    deps = [
        "//src/plan",
        "//tests/support",
    ],
)

# Exclusive, because its two threads need a core each to meet at the threshold.
tp_test(
    name = "wake_test",
    srcs = ["wake_test.c"],
    args = ["--jobs=1"],
    tags = ["exclusive"],
    deps = [":runtime"],
)

genrule(
    name = "thread_pool_without_recheck",
    srcs = ["//src/sched:thread_pool.c"],
    outs = ["thread_pool_without_recheck.c"],
    cmd = "sed 's/came_meanwhile = [^;]*;/came_meanwhile = false;/' $< >$@ && ! cmp -s $< $@",
)

# The same suite must lose a wake-up with that pool, which the linker meets first.
tp_test(
    name = "wake_without_recheck_test",
    srcs = [
        "wake_test.c",
        ":thread_pool_without_recheck",
    ],
    args = ["--jobs=1"],
    copts = ["-DWITHOUT_RECHECK"],
    linkopts = ["-Wl,--allow-multiple-definition"],
    tags = [
        "exclusive",
        "no-sanitizers",
    ],
    deps = [
        ":runtime",
        "//src/sched",
    ],
)
