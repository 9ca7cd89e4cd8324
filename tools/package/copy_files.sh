#!/bin/bash
# Usage: copy_files.sh SOURCES BUILT PREFIX
# Lays out //tools/package:files, from the source tree and the built tree, under PREFIX.
set -euo pipefail
umask 022

sources=$1 built=$2 prefix=$3
version=$(sed -n 's/^#define TP_VERSION "\(.*\)"$/\1/p' "$sources/include/tilepool.h")
soname=libtilepool.so.0

# A prefix that is only partly writable must not get new headers beside old libraries.
for directory in "$prefix"/{bin,include,lib,lib/pkgconfig}; do
    if ! mkdir -p "$directory" || [[ ! -w $directory ]]; then
        echo "cannot write to $directory: choose another prefix, or install as root" >&2
        exit 1
    fi
done

install -m 755 "$built/tools/cli/tilepool" "$prefix/bin"
install -m 644 "$sources/include/tilepool.h" "$prefix/include"
install -m 644 "$built/static/libtilepool.a" "$prefix/lib"
install -m 644 "$built/$soname" "$prefix/lib/libtilepool.so.$version"
ln -sf "libtilepool.so.$version" "$prefix/lib/$soname"
ln -sf "$soname" "$prefix/lib/libtilepool.so"
sed "s/@VERSION@/$version/" "$sources/tools/package/tilepool.pc.in" >"$prefix/lib/pkgconfig/tilepool.pc"
