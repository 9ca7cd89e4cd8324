load("//tools/bazel:defs.bzl", "tp_binary", "tp_library", "tp_test")

# These need the machines that tools/numa-guest boots, and fail on any other.
package(default_testonly = True)

tp_library(
    name = "support",
    srcs = [
        "confine.c",
        "machine.c",
        "watch.c",
    ],
    hdrs = [
        "confine.h",
        "machine.h",
        "watch.h",
    ],
    tags = ["manual"],
    deps = ["//:tilepool"],
)

tp_test(
    name = "even_test",
    srcs = [
        "buffers_test.c",
        "confined_test.c",
        "homes_test.c",
        "plans_test.c",
        "workers_test.c",
    ],
    linkopts = ["-Wl,--wrap=move_pages"],
    tags = ["manual"],
    deps = [":support"],
)

tp_test(
    name = "uneven_test",
    srcs = ["uneven_test.c"],
    tags = ["manual"],
    deps = [":support"],
)

tp_binary(
    name = "probe",
    srcs = ["probe.c"],
    tags = ["manual"],
    deps = ["//:tilepool"],
)
