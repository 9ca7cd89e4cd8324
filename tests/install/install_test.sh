#!/bin/bash
# Installs into a scratch prefix, and uses the result as a program outside the checkout would.
set -euo pipefail
trap 'echo "failed at line $LINENO: $BASH_COMMAND" >&2' ERR

prefix="$TEST_TMPDIR/a prefix"
program=$TEST_TMPDIR/program
export PKG_CONFIG_PATH=$prefix/lib/pkgconfig

# xargs undoes the escapes that pkg-config puts before spaces.
compile() {
    xargs cc -std=c11 -Wall -Wextra -Wpedantic -Werror -o "$program" examples/bias_relu.c
}

needed_by() {
    readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'
}

defined_by() {
    nm --defined-only --extern-only "$@" | awk 'NF == 3 { print $3 }' | sort
}

tools/package/copy_files.sh . . "$prefix"
tools/package/copy_files.sh . . "$prefix" # over an earlier install

[[ $("$prefix/bin/tilepool" --version) == "tilepool $(pkg-config --modversion tilepool)" ]]

# Both libraries define the header's functions and nothing else.
declared=$(sed -n 's/^TP_API .*[ *]\(tp_[a-z_]*\)(.*/\1/p' "$prefix/include/tilepool.h" | sort)
grep -qx tp_run <<<"$declared"
diff <(echo "$declared") <(defined_by --dynamic "$prefix/lib/libtilepool.so")
diff <(echo "$declared") <(defined_by "$prefix/lib/libtilepool.a")
[[ $(needed_by "$prefix/lib/libtilepool.so") != *libstdc++* ]]

pkg-config --cflags --libs tilepool | compile
[[ $(needed_by "$program") == *libtilepool.so.0* ]]
LD_LIBRARY_PATH=$prefix/lib tests/install/example_test.sh "$program"

pkg-config --static --cflags --libs tilepool | sed 's/-ltilepool/-l:libtilepool.a/' | compile
[[ $(needed_by "$program") != *libtilepool* ]]
tests/install/example_test.sh "$program"
