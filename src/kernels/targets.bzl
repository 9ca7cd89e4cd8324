"""Builds one kernel text for each instruction set."""

load("//tools/bazel:defs.bzl", "tp_library")

# Each target's CPU family and flags. As in target.h. With its generic tuning, GCC spills addresses
# to vector registers, through the ports that the arithmetic needs.
TARGETS = {
    "portable": (None, []),
    "sse42": ("x86_64", ["-msse4.2"]),
    "avx2": ("x86_64", ["-mavx2", "-mfma", "-mf16c", "-mtune=skylake"]),
    "avx512": ("x86_64", ["-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mbmi2", "-mtune=icelake-server"]),
    "neon": ("aarch64", []),
    "sve256": ("aarch64", ["-march=armv8.2-a+sve", "-msve-vector-bits=256"]),
    "sve512": ("aarch64", ["-march=armv8.2-a+sve", "-msve-vector-bits=512"]),
}

# Kernels are short leaves that need every register.
KERNEL_COPTS = ["-fomit-frame-pointer", "-fno-stack-protector"]

# The vector vocabulary is inline functions, which rely on constants being folded.
OPTIMIZED_WHEN_DEBUGGING = select({
    "//tools/bazel:dbg": ["-O2"],
    "//conditions:default": [],
})

# As IS_BUILT_FOR_SIZE in simd/portable.h.
PORTABLE_FOR_SIZE = select({
    "@platforms//cpu:aarch64": ["-Os"],
    "@platforms//cpu:x86_64": ["-Os"],
    "//conditions:default": [],
})

# A flag for one file cannot tell one target's build of it from another's.
INSTRUMENTED_UNDER_TSAN = select({
    "//tools/bazel:tsan": ["-fsanitize=thread", "-g1", "-w"],
    "//conditions:default": [],
})

def kernel_library(name, srcs, deps = [], local_defines = [], **attributes):
    """Compiles `srcs` against simd.h once for each target of the CPU family.

    Args:
      name: of the library that holds them all. Each target's own is name_target.
      srcs: the kernel text.
      deps: what it includes besides the vector vocabulary.
      local_defines: for every target.
      **attributes: of the library that holds them all.
    """
    by_cpu = {}
    for target, (cpu, flags) in TARGETS.items():
        tp_library(
            name = name + "_" + target,
            srcs = srcs,
            copts = KERNEL_COPTS + OPTIMIZED_WHEN_DEBUGGING + flags + ([] if cpu else PORTABLE_FOR_SIZE + INSTRUMENTED_UNDER_TSAN),
            local_defines = local_defines + [
                "TPI_TARGET=" + target,
                "TPI_SIMD_HEADER=\\\"src/kernels/simd/%s.h\\\"" % target,
            ],
            target_compatible_with = ["@platforms//cpu:" + cpu] if cpu else [],
            deps = deps + ["//src/kernels:simd"],
            alwayslink = True,
        )
        if cpu:
            by_cpu.setdefault("@platforms//cpu:" + cpu, []).append(name + "_" + target)
    by_cpu["//conditions:default"] = []
    tp_library(name = name, deps = [name + "_portable"] + select(by_cpu), **attributes)
