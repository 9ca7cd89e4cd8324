#!/bin/bash
# A newer Python builds a wheel from a source distribution, and it runs on 3.11, as its tag promises.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/venv.sh"

newer=$(conda_prefix newer-python python=3.14 pip python-build)
"$newer/bin/python" -m build --outdir dist "$checkout"
pip install dist/tilepool-*-cp311-abi3-*.whl
check_installed check_package.py
