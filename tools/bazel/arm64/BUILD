# Cross-compiles for 64-bit Arm with Debian's GCC. --config=arm64 picks it.
load("@rules_cc//cc:defs.bzl", "cc_toolchain")
load(":config.bzl", "arm64_config")

ARM64 = [
    "@platforms//cpu:aarch64",
    "@platforms//os:linux",
]

platform(
    name = "platform",
    constraint_values = ARM64,
)

arm64_config(name = "config")

# The tools are the system's, so no action needs files of its own.
filegroup(name = "no_files")

cc_toolchain(
    name = "gcc",
    all_files = ":no_files",
    compiler_files = ":no_files",
    dwp_files = ":no_files",
    linker_files = ":no_files",
    objcopy_files = ":no_files",
    strip_files = ":no_files",
    toolchain_config = ":config",
)

toolchain(
    name = "toolchain",
    target_compatible_with = ARM64,
    toolchain = ":gcc",
    toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
)
