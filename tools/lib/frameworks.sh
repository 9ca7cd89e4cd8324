# shellcheck shell=bash
# Source this file after packages.sh.

# need_frameworks [OPTION...]: installs the benchmark's ONNX Runtime and PyTorch, with these options
# of micromamba, and shows them to Bazel. Each has a prefix of its own, as their dependencies differ.
# shellcheck disable=SC2120
need_frameworks() {
    TILEPOOL_ONNXRUNTIME=$(conda_prefix onnxruntime "$@" 'onnxruntime-cpp=1.24.*=*cpu') || exit
    TILEPOOL_PYTORCH=$(conda_prefix pytorch "$@" 'libtorch=2.14.*=cpu*') || exit
    export TILEPOOL_ONNXRUNTIME TILEPOOL_PYTORCH
}
