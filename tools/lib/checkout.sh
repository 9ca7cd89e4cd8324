# shellcheck shell=bash
# The start of a script: strict mode, the checkout's root, and the package installers.
set -euo pipefail

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
source "$root/tools/lib/packages.sh"

# build TARGET...: builds into bazel-bin, printing progress and errors alone, to standard error.
build() {
    (cd "$root" && bazel build --ui_event_filters=-info --show_result=0 "$@") </dev/null >&2
}

# Points TILEPOOL_ONEDNN_SHAPES at the table of oneDNN's test geometries, if there is one.
export_onednn_shapes() {
    local shapes=${TILEPOOL_ONEDNN_SHAPES:-$root/../shared/cases/onednn_shapes.tsv}
    if [[ -f $shapes ]]; then
        TILEPOOL_ONEDNN_SHAPES=$(realpath "$shapes")
        export TILEPOOL_ONEDNN_SHAPES
    elif [[ -n ${TILEPOOL_ONEDNN_SHAPES:-} ]]; then
        fail "TILEPOOL_ONEDNN_SHAPES names $shapes, which is not a file"
    fi
}

# export_python_headers PYTHON: shows Bazel that interpreter's headers.
export_python_headers() {
    TILEPOOL_PYTHON_HEADERS=$("$1" -c 'import sysconfig; print(sysconfig.get_path("include"))')
    [[ -f $TILEPOOL_PYTHON_HEADERS/Python.h ]] ||
        fail "$1 has no Python.h in $TILEPOOL_PYTHON_HEADERS; on Debian, install python3-dev"
    export TILEPOOL_PYTHON_HEADERS
}
