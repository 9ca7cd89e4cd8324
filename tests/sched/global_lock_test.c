/* Another thread holds the process-wide lock throughout, so a call that takes it never returns. */
#include "src/sched/process.h"
#include "tests/sched/runtime.h"

TestSuite(global_lock, .timeout = 50);

static void *hold_global_lock(void *argument) {
    gate *at = argument;
    tpi_global_lock();
    at->entered = true;
    while (!at->open) sleep_us(200);
    tpi_global_unlock();
    return NULL;
}

/* The first round starts the workers and allocates, and the others are warm. */
static void launch_and_run(tp_device *device) {
    tp_stream *stream = stream_of(device);
    tp_event *event = event_of(device);
    adder *sum = new_adder(device);
    tally counts = {0};
    const tp_kernel kernel = counting_kernel(&counts, 16);
    for (int round = 1; round <= 3; round++) {
        fill(sum->in, (float)round);
        OK(tp_run(sum->plan, sum->bindings, 2));
        OK(tp_run_kernel(device, &kernel));
        OK(launch_adder(stream, sum));
        OK(tp_launch_kernel(stream, &kernel));
        OK(tp_event_record(event, stream));
        OK(tp_event_wait(event));
        OK(tp_stream_wait(stream));
        cr_assert(all_equal(sum->out, (float)round + 2) && each_ran(&counts, 16, 2 * round));
    }
    free_adder(sum);
    tp_event_destroy(event);
    tp_stream_destroy(stream);
}

Test(global_lock, no_launch_or_run_takes_it) {
    for (int pool = NO_POOL; pool <= SERIAL_POOL; pool++) {
        tp_device *device = device_on(pool, 3);
        gate held = {0};
        pthread_t holder;
        cr_assert_eq(pthread_create(&holder, NULL, hold_global_lock, &held), 0);
        cr_assert(await_count(&held.entered, 1));
        launch_and_run(device);
        held.open = true;
        cr_assert_eq(pthread_join(holder, NULL), 0);
        tp_device_destroy(device);
    }
}
