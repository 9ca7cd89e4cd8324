#!/bin/bash
# A wheel that a newer Python has built runs on Debian's 3.11, as its tag promises.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/venv.sh"

newer=$(conda_prefix newer-python python=3.14 pip)
"$newer/bin/python" -m pip wheel --no-deps --wheel-dir dist "$checkout"
pip install dist/tilepool-*.whl
check_installed check_package.py
