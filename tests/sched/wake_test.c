/* Work that only a worker can do arrives just as that worker goes to sleep. With WITHOUT_RECHECK
 * the worker lacks its last look for work, and these tests must see it lose a wake-up. */
#include <sched.h>
#include <stdlib.h>

#include "tests/sched/runtime.h"

TestSuite(wake, .timeout = 280);

enum { BATCH = 64, ASLEEP_IN_BATCH = 8, STEP_NS = 100, LONGEST_PAUSE_NS = 20000 };

static tp_device *device;
static tp_stream *stream;
static atomic_int done;

/* Lost means that the one worker stays asleep with the work undone. A slow one is waited for. */
static bool worker_comes(int launch) {
    for (int turn = 0; turn < 20000 && done < launch; turn++) {
        if (turn > 2000) (void)sched_yield();
    }
    for (int seen_asleep = 0; done < launch && seen_asleep < 200;) {
        sleep_us(1000);
        seen_asleep = count_workers(true) == 1 ? seen_asleep + 1 : 0;
    }
    return done >= launch;
}

static bool launch_on_stream(int launch) {
    return tp_launch_callback(stream, count_call, &done) == TP_OK && worker_comes(launch);
}

/* The caller stays in its tile, so it cannot steal the worker's. */
static int wait_for_worker(void *launch, const tp_tile *tile) {
    if (tile->worker == 0) return !worker_comes(*(int *)launch);
    done = *(int *)launch;
    return 0;
}

static bool run_with_worker(int launch) {
    const tp_kernel kernel = kernel_of(wait_for_worker, &launch, 2);
    return tp_run_kernel(device, &kernel) == TP_OK;
}

/* The pause between launches follows the threshold, where some find the worker asleep. Returns the
 * launch that was lost, or 0. */
static int find_loss(bool (*launch_one)(int), int launches) {
    int64_t pause_ns = STEP_NS;
    uint64_t sleeps = 0;
    for (int launch = 1; launch <= launches; launch++) {
        if (!launch_one(launch)) return launch;
        spin_ns(pause_ns / 2 + next_random() % (pause_ns / 2 + 1));
        if (launch % BATCH != 0) continue;
        const uint64_t before = sleeps;
        sleeps = all_workers(device).sleeps;
        if (sleeps - before > ASLEEP_IN_BATCH) {
            pause_ns -= pause_ns / 16;
        } else if (pause_ns < LONGEST_PAUSE_NS) {
            pause_ns += STEP_NS;
        }
    }
    cr_log_info("%llu sleeps, pause %lld ns", (unsigned long long)sleeps, (long long)pause_ns);
    cr_assert_gt(sleeps, 0, "the launches never came near the threshold");
    return 0;
}

static void check(bool (*launch_one)(int), int launches) {
#ifdef WITHOUT_RECHECK
    const int lost = find_loss(launch_one, launches);
    cr_log_info("launch %d was lost", lost);
    cr_assert_neq(lost, 0, "the missing recheck went unnoticed");
#else
    const int lost = find_loss(launch_one, scaled(launches));
    cr_assert_eq(lost, 0, "launch %d did not wake the worker", lost);
    tp_stream_destroy(stream);
    tp_device_destroy(device);
#endif
}

Test(wake, a_million_launches_on_a_stream) {
    device = device_with((tp_device_options){.threads = 1, .spin_us = 1});
    stream = stream_of(device);
    check(launch_on_stream, 1000000);
}

Test(wake, runs_that_need_the_worker) {
    /* On several nodes, a second worker would start. */
    cr_assert_eq(setenv("HWLOC_SYNTHETIC", "pu:2", 1), 0);
    device = device_with((tp_device_options){.threads = 2, .spin_us = 1});
    check(run_with_worker, 200000);
}
