load("//tools/bazel:defs.bzl", "tp_library")

ELEMENT_HEADERS = [
    "convert.h",
    "elements.h",
    "formulas.h",
]

ELEMENT_SOURCES = [
    "convert.c",
    "convert64.c",
    "map.c",
    "map.h",
    "map64.c",
    "map_narrow.c",
    "transcendental.c",
    "transcendental.h",
]

tp_library(
    name = "elements",
    srcs = ELEMENT_SOURCES,
    hdrs = ELEMENT_HEADERS,
    # Inlined, each call of the builder fills in a whole instruction, and the code is four times as large.
    copts = ["-Os"],
    visibility = [
        "//src/kernels:__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//src/base",
        "//src/kernels/ir",
    ],
    alwayslink = True,
)

tp_library(
    name = "lower",
    srcs = glob(
        ["*.c"],
        exclude = ELEMENT_SOURCES,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ELEMENT_SOURCES + ELEMENT_HEADERS,
    ),
    visibility = [
        "//src/layout:__pkg__",
        "//src/plan:__pkg__",
        "//tests:__subpackages__",
    ],
    deps = [
        ":elements",
        "//src/base",
        "//src/base:kinds",
        "//src/kernels:target",
        "//src/kernels/fixed",
        "//src/kernels/pipeline",
    ],
    alwayslink = True,
)
