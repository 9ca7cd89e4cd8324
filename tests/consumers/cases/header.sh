#!/bin/bash
# The installed header compiles alone as C11 and as C++17, and C++ links to all its functions.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"

need_debian clang-16 g++
install_library

strict=(-Wall -Wextra -pedantic-errors -Wconversion -Wshadow -Wundef -Wcast-qual -Werror
    -I"$prefix/include")
echo '#include <tilepool.h>' | tee alone.c >alone.cc
for compiler in gcc clang-16; do
    "$compiler" -std=c11 "${strict[@]}" -Wstrict-prototypes -fsyntax-only alone.c
    "$compiler" -std=c++17 "${strict[@]}" -Wold-style-cast -Wzero-as-null-pointer-constant \
        -fsyntax-only alone.cc
done

nm --dynamic --defined-only --extern-only "$prefix/lib/libtilepool.so" >functions
cat >main.cc <<END
#include <tilepool.h>

$(awk '{ print "auto *keep_" $3 " = " $3 ";" }' functions)

int main() {
    tp_device *device = nullptr;
    const tp_status status = keep_tp_device_create(nullptr, &device);
    tp_device_destroy(device);
    return status != TP_OK;
}
END
g++ -std=c++17 "${strict[@]}" -o app main.cc -L"$prefix/lib" -ltilepool
LD_LIBRARY_PATH=$prefix/lib ./app
