load("//src/kernels:targets.bzl", "kernel_library")
load("//tools/bazel:defs.bzl", "tp_library")

FLOATS = [
    "f32",
    "bf16",
    "f16",
]

BYTES = [
    "s8",
    "u8",
]

# Each header of reductions/, and the source types that it is built for. As in call.h.
REDUCTIONS = {
    "argmax": FLOATS,
    "max": FLOATS + BYTES,
    "packed": FLOATS[1:] + BYTES,
    "packed_sum": BYTES,
    "packed_sum_pairs": ["bf16"],
    "rank": ["any"],
    "sum": FLOATS + BYTES,
    "tagged": BYTES,
    "wide_sum": ["any"],
}

tp_library(
    name = "call",
    hdrs = [
        "call.h",
        "folds.h",
        "pool.h",
        "scans.h",
        "separable.h",
        "strips.h",
    ],
    textual_hdrs = glob([
        "reductions/*.h",
        "vector/*.h",
    ]),
    deps = [
        "//src/base",
        "//src/kernels:simd",
        "//src/kernels:target",
    ],
)

[kernel_library(
    name = reduction + "_" + type,
    srcs = ["vector/table.c"],
    local_defines = [
        "POOL_REDUCTION=\\\"src/kernels/pool/reductions/%s.h\\\"" % reduction,
        "POOL_TABLE=tpi_pool_%s_%s" % (reduction, type),
    ] + ([] if type == "any" else ["POOL_SOURCE=TP_" + type.upper()]) + (["POOL_OF_FLOATS"] if type in FLOATS else []),
    deps = [":call"],
) for reduction, types in REDUCTIONS.items() for type in types]

tp_library(
    name = "pool",
    srcs = glob(["*.c"]) + [
        "bands.h",
        "cost.h",
    ],
    hdrs = [
        "call.h",
        "choose.h",
        "pool.h",
    ],
    linkopts = ["-lm"],
    visibility = [
        "//src/kernels/lower:__pkg__",
        "//src/kernels/repair:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":call",
        "//src/kernels:fp_flags",
    ] + [reduction + "_" + type for reduction, types in REDUCTIONS.items() for type in types],
    alwayslink = True,
)
