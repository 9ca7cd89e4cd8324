# For Bazel without Bzlmod, such as Debian's. MODULE.bazel declares the same repositories.
workspace(name = "tilepool")

load("//python/native:headers.bzl", "python_headers")
load("//tools/bazel:stand_ins.bzl", "stand_in_for_rule_sets")
load("//tools/benchmark:onednn.bzl", "onednn_repository")

stand_in_for_rule_sets()

python_headers(name = "python_headers")

# Only the benchmark and tests/onednn use it.
onednn_repository(name = "onednn")
