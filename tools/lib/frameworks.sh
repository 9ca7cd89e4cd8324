# shellcheck shell=bash
# Source this file after packages.sh.
# shellcheck disable=SC2034

# need_frameworks: sets `python` to an interpreter that has the benchmark's peers and models.
need_frameworks() {
    python=$(conda_prefix frameworks python=3.11 'pytorch=2.13.*=cpu*' 'onnxruntime=1.24.*=*cpu' \
        onnx ml_dtypes timm)/bin/python
}

# need_halide: adds Halide, which its makers publish on PyPI, to the interpreter of need_frameworks.
need_halide() {
    "$python" -m pip install --quiet --root-user-action=ignore --no-deps 'halide==21.*' >&2 ||
        fail "could not install Halide"
}

# need_inductor: gives torch.compile a C++ compiler and a lasting cache. It compiles in the calling
# process, since a pool of workers would start up during other sides' turns.
need_inductor() {
    need_debian g++
    export TORCHINDUCTOR_CACHE_DIR=${tilepool_cache:?}/inductor TORCHINDUCTOR_COMPILE_THREADS=1
    # Its probe for vectors cannot find conda-forge's separate SLEEF, so it would write scalar code.
    export TORCHINDUCTOR_VEC_ISA_OK=1
}

# need_image_peers: adds the peers of the image filters, as their makers publish them on PyPI, to the
# interpreter of need_frameworks.
need_image_peers() {
    "$python" -m pip install --quiet --root-user-action=ignore --no-deps 'scipy==1.17.*' \
        'opencv-python-headless==5.*' 'diplib==3.6.*' 'tinybrain==1.7.*' 'bottleneck==1.6.*' >&2 ||
        fail "could not install the peers of the image filters"
}
