load("//tools/bazel:defs.bzl", "tp_test")

# Black-box suites: the public header against the plain reference.
DEPS = [
    "//:tilepool",
    "//tests/reference",
    "//tests/support",
    "//tests/support:cases",
]

[tp_test(
    name = name,
    srcs = [name + ".c"],
    linkopts = ["-pthread"],
    deps = DEPS,
) for name in [
    "accuracy_test",
    "bad_call_test",
    "bad_graph_test",
    "bad_nodes_test",
    "bad_parts_test",
    "chunks_test",
    "convert_test",
    "describe_test",
    "dlpack_test",
    "fields_test",
    "forward_test",
    "fusion_test",
    "gradients_test",
    "graphs_test",
    "hard_cases_test",
    "kinks_test",
    "long_sums_test",
    "names_test",
    "pipelines_test",
    "saving_test",
    "slice_gradients_test",
    "tangles_test",
    "training_test",
    "types_test",
    "views_test",
    "windows_test",
]]

tp_test(
    name = "concurrency_test",
    srcs = ["concurrency_test.c"],
    linkopts = ["-pthread"],
    tags = ["threads"],
    deps = DEPS,
)

tp_test(
    name = "jit_test",
    srcs = ["jit_test.c"],
    linkopts = ["-pthread"],
    tags = ["threads"],
    deps = DEPS + [
        "//tests/support:census",
        "//tests/support:code_watch",
        "//tests/support:sandbox",
    ],
)

# It compares even the signs of NaNs, which are not promised, and vary in the build for gcov.
tp_test(
    name = "determinism_test",
    srcs = ["determinism_test.c"],
    tags = ["no-coverage"],
    deps = DEPS + ["//tests/sched:host_pools"],
)

# A sanitizer's shadow memory would not fit under its cap.
tp_test(
    name = "limits_test",
    srcs = ["limits_test.c"],
    tags = ["no-sanitizers"],
    deps = DEPS,
)

# A sanitizer's frames are larger.
tp_test(
    name = "stack_test",
    srcs = ["stack_test.c"],
    tags = ["no-sanitizers"],
    deps = DEPS + ["//tests/sched:host_pools"],
)

tp_test(
    name = "memory_test",
    srcs = ["memory_test.c"],
    linkopts = ["-Wl,--wrap=" + allocator for allocator in [
        "aligned_alloc",
        "calloc",
        "malloc",
        "mmap",
        "posix_memalign",
        "realloc",
        "reallocarray",
    ]],
    deps = DEPS,
)

tp_test(
    name = "shapes_test",
    srcs = ["shapes_test.c"],
    deps = DEPS + ["//tests/support:shape_table"],
)
