# shellcheck shell=bash
# Source this file after packages.sh, which sets tilepool_cache.
# shellcheck disable=SC2154

# Apt with a state of its own, so that the machine's packages and architectures stay as they are.
unpack_arm64_packages() {
    local into=$1 state=$1/apt packages
    mkdir -p "$state"/{lists/partial,cache/archives/partial}
    touch "$state/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64
        -o APT::Sandbox::User="$(id -un)" -o Dir::State::Lists="$state/lists"
        -o Dir::State::status="$state/status" -o Dir::Cache="$state/cache")
    # One stale source fails the update, yet the download may still work.
    "${apt[@]}" update || true
    # The headers' own dependencies would bring a second C library for the compiler to find.
    packages=$("${apt[@]}" install --simulate --no-install-recommends libcriterion3 libhwloc15 libnuma1 |
        awk '/^Inst/ { print $2 }') || return
    # shellcheck disable=SC2086
    (cd "$state" && "${apt[@]}" download libcriterion-dev libdlpack-dev libhwloc-dev libnuma-dev $packages) || return
    printf '%s\0' "$state"/*.deb | xargs -0 -I{} dpkg --extract {} "$into" || return
    rm -r "$state"
}

# need_arm64: installs the cross compiler, and sets arm64_root to a directory that holds Debian's
# arm64 builds of hwloc, libnuma and Criterion, and arm64_flags to Bazel's flags for building against it.
need_arm64() {
    need_build_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross
    arm64_root=$tilepool_cache/arm64
    # shellcheck disable=SC2034
    arm64_flags=(--config=arm64 --define=arm64_root="$arm64_root")
    [[ ! -e $arm64_root/.complete ]] || return 0
    echo "${0##*/}: unpacking arm64 libraries into $arm64_root" >&2
    rm -rf "$arm64_root"
    unpack_arm64_packages "$arm64_root" </dev/null >&2 || fail "could not get them"
    touch "$arm64_root/.complete"
}
