#!/bin/bash
# pip installs the package from a git URL.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/venv.sh"

commit_work_tree repository
checkout=$PWD/repository run_snippet 'Install from a git URL'
check_installed check_package.py
