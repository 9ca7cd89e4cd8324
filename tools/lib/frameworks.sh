# shellcheck shell=bash
# Source this file after packages.sh.
# shellcheck disable=SC2034

# need_frameworks: sets `python` to an interpreter that has the benchmark's peers and models.
need_frameworks() {
    python=$(conda_prefix frameworks python=3.11 'pytorch=2.13.*=cpu*' 'onnxruntime=1.24.*=*cpu' \
        onnx ml_dtypes timm)/bin/python
}
