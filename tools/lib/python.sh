# shellcheck shell=bash
# Source this file after checkout.sh.
# shellcheck disable=SC2154

# need_python: sets `python` to an interpreter that has the package's extras, what its tests and its
# benchmark import, and mypy. Most are from conda-forge, whose PyTorch brings no CUDA.
need_python() {
    local prefix
    prefix=$(conda_prefix python python=3.11 'pytorch=2.13.*=cpu*' 'onnx=1.22' 'mypy=2.3' \
        'numpy>=2.2' 'zarr>=3' dask-core distributed matplotlib-base ml_dtypes pip \
        pytest threadpoolctl timm)
    python=$prefix/bin/python
    # On conda-forge, SciPy lacks its own tests, and scikit-image's codecs conflict with the rest.
    [[ -d $prefix/lib/python3.11/site-packages/skimage ]] ||
        flock "$prefix/.complete" "$python" -m pip install --quiet --root-user-action=ignore \
            'scikit-image==0.26.*' 'scipy==1.17.*' hypothesis >&2 ||
        fail "could not install SciPy and scikit-image"
    need_torch_libraries
}

# need_torch_libraries: adds the ONNX exporter's helper, and libraries of windowed losses, to `python`.
need_torch_libraries() {
    [[ -d "${python%/bin/*}/lib/python3.11/site-packages/pytorch_msssim" ]] ||
        flock "${python%/bin/*}/.complete" "$python" -m pip install --quiet --root-user-action=ignore \
            'kornia==0.10.*' 'onnxscript==0.7.*' 'pytorch-msssim==1.0.*' >&2 ||
        fail "could not install onnxscript, kornia and pytorch-msssim"
}

# need_oldest_torch: sets `python` to one with the oldest PyTorch that pyproject.toml allows.
need_oldest_torch() {
    local version
    version=$(grep -oP '"torch>=\K[0-9.]+' "$root/pyproject.toml")
    python=$(conda_prefix torch-oldest python=3.11 "pytorch=$version.*=cpu*" ml_dtypes pytest timm)
    python+=/bin/python
}

# need_newest_torch: sets `python` to one with the newest PyTorch on PyPI, which conda-forge trails.
# That build cannot load without its 3 GB of CUDA libraries, and uv unpacks them faster than pip.
need_newest_torch() {
    local prefix
    prefix=$(conda_prefix torch-newest python=3.14 uv)
    python=$prefix/bin/python
    "$prefix/bin/uv" pip install --quiet --no-cache --compile-bytecode --python "$python" \
        --upgrade torch captum ml_dtypes pytest timm >&2 ||
        fail "could not install the newest PyTorch"
}

# use_checkout_package: builds the native module in place, and lets `python` import the package.
# Unless `python` is set, it calls need_python.
use_checkout_package() {
    [[ -v python ]] || need_python
    "$root/python/build_native" "$python"
    export PYTHONPATH=$root/python
}
