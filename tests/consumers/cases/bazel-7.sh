#!/bin/bash
# Bazel 7 builds workspaces that depend on tilepool.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/bazel.sh"

installed=$(conda_prefix bazel bazel=7.7)
flags=$(snippet '.bazelrc, for Bazel 7')
export JAVA_HOME=$installed/lib/jvm
check_bazel "$installed/bin/bazel" "$flags"
