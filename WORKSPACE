workspace(name = "tilepool")

load("//python/native:headers.bzl", "python_headers")
load("//tools/bazel:stand_ins.bzl", "stand_in_for_rule_sets")
load("//tools/benchmark:peer.bzl", "onednn_repository", "onnxruntime_repository", "pytorch_repository")

stand_in_for_rule_sets()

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
