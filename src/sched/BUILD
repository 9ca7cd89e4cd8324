load("//tools/bazel:defs.bzl", "tp_library")

# The parts, from the lowest up. Each can include only those that it depends on.

# A test takes a line out of it, to show that the loss is noticed.
exports_files(
    ["thread_pool.c"],
    visibility = ["//tests/sched:__pkg__"],
)

tp_library(
    name = "machine",
    srcs = [
        "arena.c",
        "cgroup.c",
        "pages.c",
        "process.c",
        "topology.c",
        "wait.c",
    ],
    hdrs = [
        "arena.h",
        "cgroup.h",
        "pages.h",
        "process.h",
        "topology.h",
        "wait.h",
    ],
    linkopts = [
        "-lhwloc",
        "-lnuma",
        "-pthread",
    ],
    deps = [
        "//include:header",
        "//src/base",
    ],
    alwayslink = True,
)

tp_library(
    name = "threads",
    srcs = [
        "parallel_loop.c",
        "partition.c",
        "placement.c",
        "thread_pool.c",
        "thread_state.c",
        "timeline.c",
    ],
    hdrs = [
        "parallel_loop.h",
        "partition.h",
        "placement.h",
        "thread_pool.h",
        "thread_state.h",
        "timeline.h",
        "work.h",
    ],
    deps = [":machine"],
)

tp_library(
    name = "jobs",
    srcs = [
        "job.c",
        "kernel.c",
    ],
    hdrs = [
        "fp_mode.h",
        "job.h",
        "kernel.h",
    ],
    deps = [":threads"],
)

tp_library(
    name = "queues",
    srcs = ["queue.c"],
    hdrs = ["queue.h"],
    deps = [":jobs"],
)

tp_library(
    name = "scheduler",
    srcs = ["scheduler.c"],
    hdrs = ["scheduler.h"],
    deps = [":queues"],
    alwayslink = True,
)

# The objects that a caller creates on a device.
tp_library(
    name = "sched",
    srcs = [
        "buffer.c",
        "stream.c",
        "trace.c",
    ],
    hdrs = [
        "buffer.h",
        "stream.h",
    ],
    visibility = [
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [":scheduler"],
    alwayslink = True,
)
