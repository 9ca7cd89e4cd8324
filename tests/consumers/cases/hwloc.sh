#!/bin/bash
# The scheduler, which alone calls hwloc, passes its suites on an old hwloc and on a new one, and
# names the minimum to one that is too old.
# shellcheck source=tests/consumers/case.sh
source "$(dirname "$0")/../case.sh"

need_build_packages libcriterion-dev
flags=(-std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror -I"$root" -I"$root/include")

check_suites() {
    local hwloc
    hwloc=$(conda_prefix hwloc "libhwloc=$1")
    cc "${flags[@]}" -isystem "$hwloc/include" -o suites "$root"/src/{base,sched}/*.c \
        "$root"/tests/sched/{harness,host_test,topology_test}.c \
        "$root"/tests/numa/{described,discovery_test,domains_test}.c \
        "$hwloc/lib/libhwloc.so" -Wl,-rpath,"$hwloc/lib" -lcriterion -lnuma -lm -pthread
    ldd suites | grep -F "$hwloc/lib/libhwloc.so"
    TEST_TMPDIR=$PWD ./suites 2>&1 | tee log
    grep -q 'Synthesis: Tested: [1-9]' log
}

check_suites 2.4
check_suites 2.15

too_old=$(conda_prefix hwloc libhwloc=2.0)
if cc "${flags[@]}" -isystem "$too_old/include" -fsyntax-only "$root/src/sched/topology.c" 2>log; then
    fail "hwloc 2.0 was accepted"
fi
grep -m1 error log | grep -F 'needs hwloc 2.1 or later'
