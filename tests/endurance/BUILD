load("//tools/bazel:defs.bzl", "tp_binary", "tp_library", "tp_test")

# It needs 14 GB of memory.
tp_test(
    name = "large_test",
    size = "enormous",
    srcs = ["large_test.c"],
    args = ["--jobs=1"],
    tags = ["manual"],
    deps = ["//tests/support"],
)

# These three count the C library's heap, which a sanitizer replaces.
tp_test(
    name = "soak_test",
    timeout = "long",
    srcs = ["soak_test.c"],
    linkopts = ["-pthread"],
    tags = ["no-sanitizers"],
    deps = [
        "//tests/support",
        "//tests/support:census",
    ],
)

tp_test(
    name = "code_test",
    timeout = "long",
    srcs = ["code_test.c"],
    linkopts = ["-pthread"],
    tags = ["no-sanitizers"],
    deps = [
        "//tests/support",
        "//tests/support:census",
        "//tests/support:code_watch",
    ],
)

tp_library(
    name = "large_graphs",
    testonly = True,
    srcs = ["large_graphs.c"],
    hdrs = ["large_graphs.h"],
    deps = ["//:tilepool"],
)

tp_binary(
    name = "compile_large",
    testonly = True,
    srcs = ["compile_large.c"],
    deps = [":large_graphs"],
)

tp_binary(
    name = "many_parts",
    testonly = True,
    srcs = ["many_parts.c"],
    deps = ["//:tilepool"],
)

# Valgrind cannot run a sanitizer's program.
tp_test(
    name = "scaling_test",
    timeout = "long",
    srcs = ["scaling_test.c"],
    data = [
        ":compile_large",
        ":many_parts",
    ],
    tags = [
        "no-coverage",
        "no-sanitizers",
    ],
    deps = [
        ":large_graphs",
        "//tests/support",
        "//tests/support:code_watch",
    ],
)

tp_binary(
    name = "plugin.so",
    testonly = True,
    srcs = ["plugin.c"],
    linkshared = True,
    deps = ["//:tilepool"],
)

tp_test(
    name = "unload_test",
    srcs = ["unload_test.c"],
    data = [
        ":plugin.so",
        "//:libtilepool.so.0",
    ],
    # Blocks in that cache count as in use.
    env = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"},
    tags = ["no-sanitizers"],
    deps = [
        "//include:header",
        "//tests/support:census",
    ],
)
