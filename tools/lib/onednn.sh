# shellcheck shell=bash
# Source this file after packages.sh.

# need_onednn: installs the oneDNN that the benchmark and tests/onednn use, and shows it to Bazel.
need_onednn() {
    TILEPOOL_ONEDNN=$(conda_prefix onednn 'onednn=3.13.*=omp*') || exit
    export TILEPOOL_ONEDNN
}
