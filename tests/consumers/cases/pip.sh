#!/bin/bash
# pip installs the package from the checkout.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/venv.sh"

run_snippet 'Install from a checkout'
check_installed check_package.py
