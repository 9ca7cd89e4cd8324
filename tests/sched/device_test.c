/* A device's options and counts, and how it shares its threads. */
#include <stdlib.h>

#include "tests/sched/runtime.h"

TestSuite(device, .timeout = 50);

static int threads_given(const char *variable, int option) {
    cr_assert_eq(variable ? setenv("TILEPOOL_THREADS", variable, 1) : unsetenv("TILEPOOL_THREADS"),
                 0);
    tp_device *device = create_device(option);
    tp_device_info info;
    OK(tp_device_query(device, &info));
    tp_device_destroy(device);
    return info.threads;
}

Test(device, the_environment_sets_the_default_count) {
    const int usual = threads_given(NULL, 0);
    cr_assert_eq(threads_given("7", 0), 7);
    cr_assert_eq(threads_given(" 13\r\n", 0), 13);
    cr_assert_eq(threads_given("7", 3), 3);
    cr_assert_eq(threads_given("", 0), usual);
    cr_assert_eq(threads_given("0", 0), usual);
    static const char *const bad[] = {"many", "-1", "4x", "2,2", "1.5", "99999999999999999999"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        tp_device *device = NULL;
        cr_assert_eq(threads_given(bad[i], 3), 3);
        EXPECT_INVALID(tp_device_create(NULL, &device), "TILEPOOL_THREADS");
    }
}

Test(device, a_worker_sleeps_only_after_spin_us) {
    const int64_t began = now_ns();
    tp_device *patient = device_with((tp_device_options){.threads = 1, .spin_us = 200000});
    tp_stream *stream = stream_of(patient);
    while (worker_of(patient, 1).sleeps == 0) sleep_us(2000);
    cr_assert_geq(now_ns() - began, 200000000);
    tp_stream_destroy(stream);
    tp_device_destroy(patient);
}

Test(device, with_no_spin_a_worker_sleeps_after_each_launch) {
    tp_device *device = device_with((tp_device_options){.threads = 1, .spin_us = TP_NO_SPIN});
    tp_stream *stream = stream_of(device);
    atomic_int calls = 0;
    for (uint64_t launches = 0; launches < 20; launches++) {
        while (worker_of(device, 1).sleeps <= launches) sleep_us(50);
        cr_assert_eq(worker_of(device, 1).sleeps, launches + 1);
        OK(tp_launch_callback(stream, count_call, &calls));
    }
    tp_stream_destroy(stream);
    cr_assert_eq(calls, 20);
    tp_device_destroy(device);
}

enum { THREADS = 4 };

static int count_by_worker(void *tiles, const tp_tile *tile) {
    ((atomic_int *)tiles)[tile->worker]++;
    if (tile->index[0] % 16 == 0) sleep_us(50);
    return 0;
}

Test(device, each_workers_count_is_that_of_the_tiles_it_ran) {
    for (int pool = 0; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, THREADS);
        tp_stream *stream = stream_of(device);
        atomic_int tiles[THREADS + 1] = {0};
        for (int count = 1; count <= 40; count++) {
            const tp_kernel kernel = kernel_of(count_by_worker, tiles, count);
            OK(tp_launch_kernel(stream, &kernel));
            OK(tp_run_kernel(device, &kernel));
        }
        tp_stream_destroy(stream);
        for (int worker = 0; worker <= THREADS; worker++) {
            const tp_worker_info info = worker_of(device, worker);
            cr_assert_eq(info.tiles, (uint64_t)tiles[worker]);
            cr_assert_leq(info.local_steals + info.remote_steals, info.tiles);
            cr_assert_eq(info.is_running, pool == NO_POOL && worker > 0);
        }
        cr_assert_eq(all_workers(device).tiles, 40 * 41);
        tp_device_destroy(device);
    }
}

Test(device, the_tiles_of_a_worker_that_is_stuck_count_as_stolen) {
    tp_device *device = create_device(2);
    tp_stream *streams[] = {stream_of(device), stream_of(device)};
    gate gates[2] = {0};
    tally counts = {0};
    const tp_kernel kernel = counting_kernel(&counts, 100);
    for (int i = 0; i < 2; i++) hold(streams[i], &gates[i]);
    OK(tp_run_kernel(device, &kernel));
    const tp_worker_info caller = worker_of(device, 0);
    cr_assert(caller.tiles == 100 && caller.local_steals + caller.remote_steals == 50);
    for (int i = 0; i < 2; i++) gates[i].open = true;
    destroy_streams(streams, 2);
    tp_device_destroy(device);
}

static bool adds_its_own_data(void *shared) {
    const adder *sum = shared;
    float in[ADDER_ELEMENTS], out[ADDER_ELEMENTS];
    tp_binding bindings[] = {sum->bindings[0], sum->bindings[1]};
    bindings[0].data = in;
    bindings[1].data = out;
    for (int round = 0; round < 20; round++) {
        const float value = (float)(next_random() % 100000);
        fill(in, value);
        if (tp_run(sum->plan, bindings, 2) != TP_OK || !all_equal(out, value + 2)) return false;
    }
    return true;
}

Test(device, many_threads_run_one_plan) {
    for (int pool = 0; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, 3);
        adder *sum = new_adder(device);
        cr_assert_eq(on_threads(12, adds_its_own_data, sum), 12);
        free_adder(sum);
        tp_device_destroy(device);
    }
}
