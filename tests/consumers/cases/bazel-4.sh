#!/bin/bash
# Debian's Bazel builds workspaces that depend on tilepool.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/bazel.sh"

check_bazel /usr/bin/bazel
