"""Debian's cross GCC, with the arm64 libraries under --define=arm64_root=DIRECTORY."""

load("@rules_cc//cc:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")

_TRIPLE = "aarch64-linux-gnu"
_TOOLS = ["ar", "cpp", "gcc", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]

# What Bazel gives an optimized build on an Arm machine itself, so that this one stands for it.
_COMPILING = [
    "-O2",
    "-DNDEBUG",
    "-D_FORTIFY_SOURCE=1",
    "-fdata-sections",
    "-ffunction-sections",
    "-fno-omit-frame-pointer",
    "-fstack-protector",
]

# Likewise, but for --gc-sections: these come last, and it would drop Criterion's tests.
_LINKING = ["-fuse-ld=gold", "-Wl,-z,relro,-z,now", "-lm"]

def _flags(name, actions, flags):
    return feature(
        name = name,
        enabled = True,
        flag_sets = [flag_set(actions = actions, flag_groups = [flag_group(flags = flags)])],
    )

def _config(ctx):
    root = ctx.var.get("arm64_root", "")
    headers = [root + "/usr/include", root + "/usr/include/" + _TRIPLE]
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = "arm64",
        host_system_name = "local",
        target_system_name = _TRIPLE,
        target_cpu = "aarch64",
        target_libc = "glibc",
        compiler = "gcc",
        abi_version = "local",
        abi_libc_version = "local",
        tool_paths = [tool_path(name = t, path = "/usr/bin/%s-%s" % (_TRIPLE, t)) for t in _TOOLS],
        cxx_builtin_include_directories = headers + ["/usr/" + _TRIPLE, "/usr/lib/gcc-cross"],
        features = [
            feature(name = "supports_pic", enabled = True),
            _flags("default_compile_flags", ["c-compile"], _COMPILING + ["-isystem" + d for d in headers]),
            _flags(
                "linking",
                ["c++-link-executable", "c++-link-dynamic-library"],
                _LINKING + ["-L%s/usr/lib/%s" % (root, _TRIPLE)],
            ),
        ],
    )

arm64_config = rule(implementation = _config)
