#!/bin/bash
# The documented pkg-config commands work, and a fully static link lacks libudev alone.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"

need_debian pkgconf
# A shell splits pkg-config's output at spaces. install.sh has a prefix with one.
prefix=$PWD/prefix
install_library
copy_example

run_snippet 'Link with pkg-config'
[[ $(needed_by app) == *libtilepool.so.0* ]]
check_example ./app
[[ $(needed_by app_static) != *libtilepool* ]]
check_example ./app_static

read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --static --cflags --libs tilepool)
if LC_ALL=C cc -static main.c "${flags[@]}" 2>errors; then
    fail "-static links, yet docs/building.md says that it does not"
fi
diff <(echo udev) <(sed -n 's/.*undefined reference to .\([a-z]*\).*/\1/p' errors | sort -u)
