#!/bin/bash
# Usage: copy_files.sh SOURCES BUILT PREFIX
# Lays out //tools/package:files, from the source tree and the built tree, under PREFIX.
set -euo pipefail
umask 022

sources=$1 built=$2 prefix=$3
version=$(sed -n 's/^#define TP_VERSION "\(.*\)"$/\1/p' "$sources/include/tilepool.h")
soname=libtilepool.so.0
dependencies='-lhwloc -lnuma -lm -pthread'

# A prefix that is only partly writable must not get new headers beside old libraries.
for directory in "$prefix"/{bin,include,lib,lib/cmake/tilepool,lib/pkgconfig}; do
    if ! mkdir -p "$directory" || [[ ! -w $directory ]]; then
        echo "cannot write to $directory: choose another prefix, or install as root" >&2
        exit 1
    fi
done

install -m 755 "$built/tools/cli/tilepool" "$prefix/bin"
install -m 644 "$sources/include/tilepool.h" "$prefix/include"
install -m 644 "$built/tools/package/libtilepool.a" "$prefix/lib"
install -m 644 "$built/$soname" "$prefix/lib/libtilepool.so.$version"
ln -sf "libtilepool.so.$version" "$prefix/lib/$soname"
ln -sf "$soname" "$prefix/lib/libtilepool.so"
for file in pkgconfig/tilepool.pc cmake/tilepool/tilepoolConfig{,Version}.cmake; do
    sed -e "s/@VERSION@/$version/" -e "s/@SONAME@/$soname/" -e "s/@DEPENDENCIES@/$dependencies/" \
        "$sources/tools/package/${file##*/}.in" >"$prefix/lib/$file"
done
