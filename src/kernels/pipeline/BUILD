load("//tools/bazel:defs.bzl", "tp_library")

tp_library(
    name = "pipeline",
    srcs = glob(["*.c"]) + [
        "bounds.h",
        "emitter.h",
        "row_ends.h",
        "schedule.h",
    ],
    hdrs = [
        "func.h",
        "options.h",
        "pipeline.h",
    ],
    visibility = [
        "//src/kernels/lower:__pkg__",
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/kernels:fp_flags",
        "//src/kernels/codegen",
        "//src/kernels/fixed",
        "//src/kernels/interp",
        "//src/kernels/ir",
        "//src/kernels/lower:elements",
    ],
    alwayslink = True,
)
