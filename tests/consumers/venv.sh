# shellcheck shell=bash
# A clean Python environment. Source this file after case.sh.
# shellcheck disable=SC2154

need_debian git python3-dev python3-venv
unset PYTHONPATH
/usr/bin/python3 -m venv venv
PATH=$PWD/venv/bin:$PATH

# check_installed SCRIPT: runs one of this directory's checks, which must pass in silence.
check_installed() {
    local printed
    printed=$(venv/bin/python -I -W error "$root/tests/consumers/$1" 2>&1) || fail "$printed"
    [[ -z $printed ]] || fail "$1 printed: $printed"
}
