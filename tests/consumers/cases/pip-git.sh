#!/bin/bash
# pip installs the package from a git URL.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/venv.sh"

# pip's clone borrows the checkout's output base, where Bazel finds the kernels compiled.
need_build_packages
commit_work_tree repository
cat >repository/user.bazelrc <<END
startup --output_base='$(cd "$root" && bazel info output_base)'
try-import '$root/user.bazelrc'
END
git -C repository add user.bazelrc
commit_index repository
trap 'cd "$root" && bazel shutdown' EXIT

checkout=$PWD/repository run_snippet 'Install from a git URL'
check_installed check_package.py
