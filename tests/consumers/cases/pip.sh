#!/bin/bash
# pip installs the package from a checkout and leaves nothing behind, or says which headers it lacks.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/venv.sh"

commit_work_tree repository
git -C repository checkout --quiet .
checkout=$PWD/repository

# With its search for headers rooted in an empty directory, CMake finds none.
mkdir empty
! CMAKE_ARGS="-DCMAKE_FIND_ROOT_PATH=$PWD/empty -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY" \
    run_snippet 'Install from a checkout' &>errors || fail "the build needed no headers"
advice=$(grep --only-matching --max-count=1 'sudo apt install [a-z -]*[a-z]' errors)
grep --fixed-strings "$advice" "$root/README.md"

mkdir temporary
TMPDIR=$PWD/temporary run_snippet 'Install from a checkout'
check_installed check_package.py
rmdir temporary
[[ -z $(git -C repository status --porcelain --ignored) ]]
