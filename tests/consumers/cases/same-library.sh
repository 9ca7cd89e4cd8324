#!/bin/bash
# CMake compiles the very objects that Bazel does and links them alike, and installs for a distribution.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/same_library.sh"

need_debian pkgconf
run_snippet 'Stage a package with CMake'
check_same_library build

# Debian's libraries lie one directory deeper than others'.
copy_example
libraries=stage/usr/lib/$(cc -print-multiarch)
PKG_CONFIG_PATH=$libraries/pkgconfig pkg-config --cflags --libs tilepool | xargs cc -o app main.c
LD_LIBRARY_PATH=$libraries check_example ./app
