# shellcheck shell=bash
# Installs what a script needs. Source this file; its functions print to standard error alone.

# Downloads live outside the checkout, where every clone shares them.
tilepool_cache=${TILEPOOL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tilepool}

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# need_debian PACKAGE...: installs those that are missing. Elsewhere than on Debian it names them
# and goes on, since they may be there under other names.
need_debian() {
    if ! grep -qsx 'ID=debian' /etc/os-release; then
        echo "${0##*/}: this needs your system's equivalents of Debian's $*" >&2
        return
    fi
    local package missing=()
    for package; do
        dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -qx installed || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "${0##*/}: installing ${missing[*]}" >&2
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
    # One stale source fails the update, yet the install may still work.
    as_root "${apt[@]}" update </dev/null >&2 || true
    as_root "${apt[@]}" install --no-install-recommends "${missing[@]}" </dev/null >/dev/null ||
        fail "could not install them; as root, run: apt-get install ${missing[*]}"
}

# need_build_packages [PACKAGE...]: what Bazel builds the library with, and any others given.
# shellcheck disable=SC2120
need_build_packages() {
    need_debian bazel-bootstrap libhwloc-dev libnuma-dev "$@"
}

# need_cmake_packages [PACKAGE...]: the same, for a build through CMake.
# shellcheck disable=SC2120
need_cmake_packages() {
    need_debian cmake gcc libc6-dev libhwloc-dev libnuma-dev make "$@"
}

# create_conda_prefix DIRECTORY SPEC...: scripts that run side by side take turns.
create_conda_prefix() (
    local prefix=$1
    shift
    mkdir -p "$tilepool_cache" && exec 9>"$tilepool_cache/conda.lock" && flock 9 || exit
    [[ ! -e $prefix/.complete ]] || exit 0
    command -v micromamba >/dev/null ||
        fail "install micromamba, which is needed to get $* from conda-forge"
    echo "${0##*/}: installing $* into $prefix" >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels \
        --channel conda-forge "$@" </dev/null >&2 || fail "could not install $*"
    touch "$prefix/.complete"
)

# conda_prefix NAME SPEC...: prints the directory of an environment that holds these conda-forge
# packages, and makes it the first time. Use as: prefix=$(conda_prefix onednn 'onednn=3.13')
conda_prefix() {
    local name=$1 digest
    shift
    digest=$(cksum <<<"$*")
    local prefix=$tilepool_cache/$name-${digest%% *}
    [[ -e $prefix/.complete ]] || create_conda_prefix "$prefix" "$@" || exit
    echo "$prefix"
}
