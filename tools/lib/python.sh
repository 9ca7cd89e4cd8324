# shellcheck shell=bash
# Source this file after checkout.sh.
# shellcheck disable=SC2154

# need_python: sets `python` to an interpreter that has the package's extras, what its tests and its
# benchmark import, and mypy. They are from conda-forge, whose PyTorch brings no CUDA.
need_python() {
    python=$(conda_prefix python python=3.11 'pytorch=2.13.*=cpu*' 'onnx=1.22' 'mypy=2.3' \
        hatchling ml_dtypes pip pytest timm)/bin/python
}

# use_checkout_package: builds the native module in place, and lets `python` import the package.
use_checkout_package() {
    need_python
    "$root/python/build_native" "$python"
    export PYTHONPATH=$root/python
}
