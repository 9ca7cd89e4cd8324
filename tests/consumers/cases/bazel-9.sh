#!/bin/bash
# Bazel 9, which has only Bzlmod and no C rules of its own, analyzes the checkout and a module that
# depends on it. Mocks take the place of the registry's modules, so nothing is compiled.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"

need_build_packages git unzip
installed=$(conda_prefix bazel bazel=9.0)
work=$PWD

bazel() {
    JAVA_HOME=$installed/lib/jvm "$installed/bin/bazel-real" --nosystem_rc --nohome_rc \
        --output_user_root="$installed/share/bazel" --output_base="$work/output" \
        --host_jvm_args=-XX:TieredStopAtLevel=1 --bazelrc="$work/mocks.bazelrc" "$@"
}

# mock_file PATH SYMBOL...: a file that exports only those that the real one has.
mock_file() {
    local symbol
    mkdir -p "mocks/${1%/*}"
    touch "mocks/${1%/*}/BUILD"
    cp "$root/tests/consumers/mock_rules.bzl" "mocks/${1%%/*}"
    {
        for symbol in "${@:2}"; do echo "load('//:mock_rules.bzl', _$symbol = '$symbol')"; done
        for symbol in "${@:2}"; do echo "$symbol = _$symbol"; done
    } >"mocks/$1"
}

mock_registry() {
    local module
    mkdir registry
    echo "common --registry=file://$work/registry --repository_disable_download" >mocks.bazelrc
    # These are the modules that Bazel itself depends on, and so the only ones that tilepool may.
    for module in $(unzip -p "$installed/bin/bazel-real" embedded_tools/MODULE.bazel |
        grep -oP '^bazel_dep\(name = "\K[^"]++(?!.*repo_name = None)'); do
        mkdir -p "mocks/$module"
        echo "module(name = '$module')" >"mocks/$module/MODULE.bazel"
        touch "mocks/$module/BUILD"
        echo "common --override_module=$module=$work/mocks/$module" >>mocks.bazelrc
    done

    cp -rL /usr/share/bazel/platforms/{cpu,os} mocks/platforms
    mkdir mocks/platforms/host
    echo "HOST_CONSTRAINTS = ['@platforms//cpu:$(uname -m)', '@platforms//os:linux']" \
        >mocks/platforms/host/constraints.bzl
    echo "load(':constraints.bzl', 'HOST_CONSTRAINTS')
platform(name = 'host', constraint_values = HOST_CONSTRAINTS, visibility = ['//visibility:public'])" \
        >mocks/platforms/host/BUILD

    mock_file rules_cc/cc/defs.bzl cc_binary cc_library cc_test cc_toolchain
    mock_file rules_cc/cc/cc_library.bzl cc_library
    mock_file rules_cc/cc/cc_toolchain_config_lib.bzl feature flag_group flag_set tool_path
    mock_file rules_cc/cc/find_cc_toolchain.bzl find_cc_toolchain use_cc_toolchain
    mock_file rules_cc/cc/common/cc_common.bzl cc_common
    mock_file rules_cc/cc/common/cc_info.bzl CcInfo
    mock_file rules_shell/shell/sh_binary.bzl sh_binary
    mock_file rules_shell/shell/sh_test.bzl sh_test
    echo "filegroup(name = 'current_cc_toolchain', visibility = ['//visibility:public'])" \
        >mocks/rules_cc/cc/BUILD
}

check_checkout() (
    cd checkout
    trap 'bazel shutdown' EXIT
    local manual config
    mkdir "$work/include" && touch "$work/include/empty.h"
    export TILEPOOL_ONEDNN=$work TILEPOOL_PYTHON_HEADERS=$work/include
    mapfile -t manual < <(bazel query 'attr(tags, manual, //...)')
    ((${#manual[@]}))
    bazel build --nobuild //... "${manual[@]}"
    grep -oP '^\w+:\K\S+' .bazelrc | sort -u | while read -r config; do
        bazel build --nobuild --config="$config" //:libtilepool.so.0 </dev/null
    done
)

check_dependent_module() (
    mkdir app
    cd app
    trap 'bazel shutdown' EXIT
    copy_example
    snippet 'MODULE.bazel, for a program' | sed "s|/path/to/tilepool|$work/checkout|" >MODULE.bazel
    snippet 'BUILD, for a program' >BUILD
    bazel build --nobuild //:app @tilepool//:{libtilepool.so.0,archive} @tilepool//tools/cli:tilepool
)

mock_registry
commit_work_tree checkout
git -C checkout checkout --quiet .
check_checkout
check_dependent_module
