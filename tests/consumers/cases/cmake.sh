#!/bin/bash
# CMake finds a prefix that has been moved to a name with a space, in the right versions alone.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"

# finds REQUEST: whether find_package accepts the installed version, twice in one project.
finds() {
    local project
    project=$(mktemp -d -p .)
    cat >"$project/CMakeLists.txt" <<END
cmake_minimum_required(VERSION 3.19)
project(probe NONE)
find_package(tilepool $1 REQUIRED)
find_package(tilepool $1 REQUIRED)
END
    cmake -S "$project" -B "$project/build" -DCMAKE_PREFIX_PATH="$prefix"
}

install_library
copy_example
snippet 'CMakeLists.txt, for each library' >CMakeLists.txt

run_snippet 'Build with CMake'
[[ $(ldd build/app) == *"$prefix/lib/libtilepool.so.0"* ]]
check_example build/app
[[ $(needed_by build/app_static) != *libtilepool* ]]
check_example build/app_static

version=$("$prefix/bin/tilepool" --version)
version=${version#tilepool }
next=${version%.*}.$((${version##*.} + 1))
for request in '' 0.1 "${version%.*}" "$version EXACT" "0.1...$version" '0.1...<99'; do
    finds "$request" || fail "a request for \"$request\" was refused"
done
for request in '0.1.0 EXACT' "$next" 99 "0.1...<$version" "$next...99"; do
    ! finds "$request" || fail "a request for \"$request\" was met"
done
