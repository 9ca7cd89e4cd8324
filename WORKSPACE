workspace(name = "tilepool")

load("//tools/benchmark:onednn.bzl", "onednn_repository")

# Only the benchmark and tests/onednn use it.
onednn_repository(name = "onednn")

# Bazel's built-in workspace would download these rule sets. The stand-in forwards to the native
# rules, so that Debian's Bazel builds with no network.
[local_repository(
    name = name,
    path = "tools/bazel/offline",
) for name in [
    "bazel_skylib",
    "remote_coverage_tools",
    "rules_cc",
    "rules_java",
    "rules_python",
    "rules_shell",
]]
