#!/bin/bash
# A project fetches tilepool, and none of its own settings changes the library's code.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tests/consumers/same_library.sh"

need_debian git
commit_work_tree repository
copy_example
cp "$root/tests/consumers/nan_results.c" .
cat >settings.cmake <<'END'
set(CMAKE_C_STANDARD 99)
set(CMAKE_C_VISIBILITY_PRESET default)
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
set(CMAKE_UNITY_BUILD ON)
add_compile_options(-Ofast -ffast-math -ffp-contract=fast -flto -Werror=declaration-after-statement)
add_link_options(-Ofast -ffast-math -funsafe-math-optimizations)
END
{
    snippet 'CMakeLists.txt, with FetchContent' |
        sed -e "s|/path/to/tilepool|$PWD/repository|" -e "s|COMMIT|$(git -C repository rev-parse HEAD)|" \
            -e '/^project(/a include(settings.cmake)'
    echo 'add_executable(nan_results nan_results.c)'
    echo 'target_link_libraries(nan_results PRIVATE tilepool::static)'
    echo 'set_property(TARGET app nan_results PROPERTY C_STANDARD 11)'
    echo 'set_property(TARGET app nan_results APPEND PROPERTY COMPILE_OPTIONS -w)'
} >CMakeLists.txt

cmake -S . -B build -DCMAKE_BUILD_TYPE=Release
cmake --build build
[[ $(needed_by build/app) == *libtilepool.so.0* ]]
check_example build/app
build/nan_results
check_same_library build/_deps/tilepool-build
