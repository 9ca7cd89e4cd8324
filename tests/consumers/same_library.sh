# shellcheck shell=bash
# Compares a build by CMake with the checkout's build by Bazel. Source this file after case.sh.
# shellcheck disable=SC2154

need_build_packages jq

# Prints the name and the digest of each object file that standard input lists.
digests() {
    xargs --delimiter='\n' sha256sum | sed -E 's|^(\w+) .*/([^/.]+)[^/]*$|\2 \1|' | sort
}

bazel_objects() (
    cd "$root" || exit
    bazel aquery --output=jsonproto 'mnemonic(CppCompile, deps(//tools/cli:tilepool))' |
        jq --raw-output '.actions[].arguments | .[index("-o") + 1]' | digests
)

# What the dynamic linker sees: the soname, the libraries needed, the flags, the symbols defined, and
# how many functions run on loading, which a link with fast math raises.
linkage() {
    readelf --dynamic --wide "$1" | grep -E '\((SONAME|NEEDED|FLAGS|INIT_ARRAYSZ)\)' | sort
    readelf --segments --wide "$1" | awk '/GNU_(STACK|RELRO)/ { print $1 } /GNU_STACK/ { print $7 }' | sort
    nm --dynamic --defined-only --extern-only "$1" | cut -d' ' -f2- | sort
}

# check_same_library DIRECTORY: where CMake has built the library and the command.
check_same_library() {
    build //:libtilepool.so.0 //tools/cli:tilepool
    bazel_objects >bazel.txt
    find "$1/CMakeFiles" -name '*.c.o' | digests >cmake.txt
    linkage "$root/bazel-bin/libtilepool.so.0" >>bazel.txt
    linkage "$1/libtilepool.so.0" >>cmake.txt
    diff bazel.txt cmake.txt || fail "the builds of Bazel (<) and CMake (>) differ"
}
