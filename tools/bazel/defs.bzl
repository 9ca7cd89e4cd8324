"""The C rules with the flags that all of the project's code needs."""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# Warnings are in .bazelrc, so that a consumer's newer compiler cannot break its build.
COPTS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-fvisibility=hidden",
    # These come after a consumer's --copt, so they undo its -ffast-math or -Ofast.
    "-fno-fast-math",
    "-fno-math-errno",
    # A contracted multiply and add would round differently fused and unfused.
    "-ffp-contract=off",
    # A frame that outgrows its stack then meets the guard page, and cannot jump it.
    "-fstack-clash-protection",
]

# A workspace that depends on tilepool has no .bazelrc of ours, and Bazel's default mode is -O0.
_OPTIMIZED_BY_DEFAULT = select({
    "//tools/bazel:fastbuild": ["-O2"],
    "//conditions:default": [],
})

def tp_library(name, copts = [], **attributes):
    cc_library(name = name, copts = COPTS + _OPTIMIZED_BY_DEFAULT + copts, linkstatic = True, **attributes)

def tp_binary(name, copts = [], **attributes):
    cc_binary(name = name, copts = COPTS + copts, **attributes)

def tp_test(name, copts = [], deps = [], linkopts = [], **attributes):
    """A Criterion suite."""
    cc_test(
        name = name,
        copts = COPTS + copts,
        deps = deps + ["//tests/support:emulation"],
        # Nothing refers to Criterion's sections, so the linker would drop every test.
        linkopts = ["-lcriterion", "-Wl,--no-gc-sections"] + linkopts,
        linkstatic = True,
        **attributes
    )
