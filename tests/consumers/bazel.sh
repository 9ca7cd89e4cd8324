# shellcheck shell=bash
# Workspaces that depend on tilepool. Source this file after case.sh.
# shellcheck disable=SC2154

# Every workspace and Bazel version preprocesses to the same text, so ccache compiles it once.
share_compiled_objects() {
    cat <<END
build --repo_env=CC=/usr/lib/ccache/gcc --action_env=CCACHE_DIR=$tilepool_cache/ccache
build --spawn_strategy=processwrapper-sandbox
END
}

# check_optimized MODE TARGET: all that the target's name matches is compiled with -O2 or -Os.
check_optimized() {
    "$bazel" aquery --compilation_mode="$1" --output=jsonproto \
        "mnemonic(CppCompile,filter('$2',deps(@tilepool//:tilepool)))" |
        jq --exit-status '[.actions[].arguments | map(select(startswith("-O"))) | last]
            | unique == ["-O2", "-Os"]'
}

# check_workspace RULE: builds and runs the example in a workspace that gets tilepool by that rule.
# All workspaces have -ffast-math, since one with other flags could not share the others' objects.
check_workspace() (
    mkdir "$1"
    cd "$1" || exit
    copy_example
    {
        snippet "WORKSPACE, with $1" | sed -e "s|/path/to/tilepool|$source|" -e "s|COMMIT|$commit|"
        snippet 'WORKSPACE, to build with no network'
    } >WORKSPACE
    cp "$root/tests/consumers/nan_results.c" .
    {
        snippet 'BUILD, for a program'
        echo 'cc_binary(name = "nan_results", srcs = ["nan_results.c"], deps = ["@tilepool"])'
    } >BUILD
    {
        echo "startup --output_base=$PWD.output"
        # So brief a server would spend half its time in Java's optimizing compiler.
        echo 'startup --host_jvm_args=-XX:TieredStopAtLevel=1'
        echo 'common --experimental_repository_disable_download'
        echo 'build --copt=-ffast-math'
        share_compiled_objects
        echo "$own_flags"
    } >.bazelrc
    trap '"$bazel" clean --expunge' EXIT

    "$bazel" build //:app //:nan_results \
        @tilepool//:libtilepool.so.0 @tilepool//:archive @tilepool//tools/cli:tilepool
    check_example bazel-bin/app
    bazel-bin/nan_results
    check_optimized fastbuild //src/
    check_optimized opt //src/
    check_optimized dbg '_(portable|sse42|avx2|avx512|neon|sve256|sve512)$'
)

# check_bazel COMMAND [BAZELRC]
check_bazel() {
    bazel=$1 own_flags=${2:-}
    need_build_packages ccache git jq
    commit_work_tree repository
    commit=$(git -C repository rev-parse HEAD)
    source=$root check_workspace local_repository
    source=$PWD/repository check_workspace git_repository
}
