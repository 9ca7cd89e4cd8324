#!/bin/bash
# tools/install fills a prefix whose name has a space, over an earlier install, or else changes nothing.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"

need_debian pkgconf
install_library
: >"$prefix/include/tilepool.h"
touch --date=yesterday "$prefix/include/tilepool.h"
run_snippet Install

export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
[[ $("$prefix/bin/tilepool" --version) == "tilepool $(pkg-config --modversion tilepool)" ]]
"$root/tests/install/exports_test.sh" "$prefix"/{include/tilepool.h,lib/libtilepool.{so,a}}
! grep --recursive --files-with-matches --fixed-strings -e "$prefix" -e "$root" "$prefix" ||
    fail "these files name the prefix or the checkout"

# xargs undoes the escapes that pkg-config puts before spaces.
copy_example
pkg-config --cflags --libs tilepool | xargs cc -std=c11 -Wall -Wextra -Wpedantic -Werror -o app main.c
LD_LIBRARY_PATH=$prefix/lib check_example ./app

mkdir blocked
touch blocked/lib
! prefix=$PWD/blocked run_snippet Install 2>errors || fail "a file served as the directory lib"
grep "cannot write to $PWD/blocked/lib" errors
[[ $(find blocked -type f) == blocked/lib ]]
