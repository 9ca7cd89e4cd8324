# shellcheck shell=bash
# The start of a case, which runs in an empty directory of its own.
# shellcheck source=tools/lib/checkout.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../tools/lib/checkout.sh"
set -E
trap 'echo "failed at ${BASH_SOURCE[0]##*/}:$LINENO: $BASH_COMMAND" >&2' ERR

# The snippets' variables.
export checkout=$root prefix="$PWD/a prefix"

# All builds through CMake with the same flags compile the library once between them.
need_cmake_packages ccache
export CMAKE_C_COMPILER_LAUNCHER=$root/tests/consumers/ccache CCACHE_DIR=$tilepool_cache/ccache
CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
export CMAKE_BUILD_PARALLEL_LEVEL

# snippet TITLE: prints the block of the manual whose first line is "# TITLE".
snippet() {
    awk -v title="# $1" '
        previous ~ /^```./ && $0 == title { inside = found = 1 }
        /^```/ { inside = 0 }
        inside
        { previous = $0 }
        END { exit !found }' "$root"/docs/*.md || fail "the manual has no snippet \"$1\""
}

run_snippet() {
    local commands
    commands=$(snippet "$1")
    bash -euxo pipefail -c "$commands"
}

# Fills $prefix. The cases of a run share one install, which also shows that the tree can be moved.
install_library() {
    if [[ ! -d ../installed ]]; then
        prefix=$PWD/staged run_snippet Install
        mv staged ../installed
    fi
    cp --archive ../installed "$prefix"
}

copy_example() {
    cp "$root/examples/bias_relu.c" main.c
}

# check_example PROGRAM: a build of main.c must print the right results.
check_example() {
    "$root/tests/install/example_test.sh" "$1"
}

needed_by() {
    readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
}

# commit_work_tree DIRECTORY: makes a git repository of the checkout's files, as they are now.
commit_work_tree() {
    git init --quiet --initial-branch=main "$1"
    git -C "$1" --work-tree="$root" add --all
    commit_index "$1"
}

commit_index() {
    git -C "$1" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
        commit --quiet --message=Snapshot
}
