#!/bin/bash
# For Arm, CMake and Bazel compile the same sources for the same instruction sets. This compares their
# commands, which takes no build.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"
source "$root/tools/lib/arm64.sh"

need_arm64
need_debian jq
# shellcheck disable=SC2016
summary='[(.[index("-c") + 1] | ltrimstr($root + "/")), (map(select(startswith("-O"))) | last)]
    + (map(select(test("^-(m|DTPI_TARGET)"))) | sort) | join(" ")'

(cd "$root" && bazel aquery "${arm64_flags[@]:?}" --output=jsonproto \
    'mnemonic(CppCompile, deps(//tools/cli:tilepool))') |
    jq --raw-output --arg root "$root" ".actions[].arguments | $summary" | sort >bazel.txt

cmake -S "$root" -B build -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_FIND_ROOT_PATH="${arm64_root:?}" \
    -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
jq --raw-output --arg root "$root" '.[] | ["-c", .file] + (.command | split(" ")) | '"$summary" \
    build/compile_commands.json | sort >cmake.txt

grep sve512 cmake.txt
diff bazel.txt cmake.txt || fail "the commands of Bazel (<) and CMake (>) differ"
