workspace(name = "tilepool")

load("//python/native:headers.bzl", "python_headers")
load("//tools/benchmark:peer.bzl", "onednn_repository", "onnxruntime_repository", "pytorch_repository")

python_headers(name = "python_headers")

# Only the benchmark and tests/onednn use these.
onednn_repository(
    name = "onednn",
    libraries = ["dnnl"],
    script = "tools/bench or tests/onednn/run",
)

onnxruntime_repository(
    name = "onnxruntime",
    libraries = ["onnxruntime"],
)

pytorch_repository(
    name = "pytorch",
    headers = [
        "include/ATen",
        "include/c10",
        "include/torch/headeronly",
    ],
    libraries = [
        "torch_cpu",
        "c10",
        "omp",
    ],
)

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
