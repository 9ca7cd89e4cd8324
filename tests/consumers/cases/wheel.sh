#!/bin/bash
# The wheel of tools/wheel installs, and needs none of the system's hwloc, libnuma or libudev.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/venv.sh"

run_snippet 'Build a wheel, and install it'
check_installed check_bundle.py
check_installed check_package.py
