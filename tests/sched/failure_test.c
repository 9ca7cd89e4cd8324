/* Where the failure of a kernel goes, and what it skips. */
#include "tests/sched/runtime.h"

TestSuite(failure, .timeout = 50);

static int fail_at_one_place(void *tiles, const tp_tile *tile) {
    ++*(int *)tiles;
    return tile->index[0] == 1 && tile->index[1] == 2 && tile->index[2] == 3 ? -7 : 0;
}

Test(failure, it_names_the_tile_and_skips_those_that_have_not_started) {
    tp_device *device = create_device(1);
    int tiles = 0;
    const tp_kernel kernel = {
        .run_tile = fail_at_one_place, .context = &tiles, .rank = 3, .dims = {9, 4, 5}};
    cr_assert_eq(tp_run_kernel(device, &kernel), TP_KERNEL_FAILED);
    cr_assert_str_eq(tp_last_error(), "tile (1, 2, 3) of a kernel returned -7");
    cr_assert_eq(tiles, 20 + 10 + 3 + 1);
    tp_device_destroy(device);
}

Test(failure, a_name_puts_no_control_character_in_the_message) {
    tp_device *device = create_device(1);
    tp_kernel kernel = failing_kernel();
    kernel.name = "a\n\033b";
    cr_assert_eq(tp_run_kernel(device, &kernel), TP_KERNEL_FAILED);
    cr_assert_str_eq(tp_last_error(), "tile (5) of the kernel a\\x0a\\x1bb returned 42");
    tp_device_destroy(device);
}

static int fail_with_index(void *context, const tp_tile *tile) {
    meet_tile(NULL, context, 0, NULL);
    return 10 + (int)tile->index[0];
}

Test(failure, of_tiles_that_fail_at_once_one_is_named_with_its_own_result) {
    tp_device *device = create_device(4);
    meeting state = {.expected = 4};
    const tp_kernel kernel = kernel_of(fail_with_index, &state, 4);
    cr_assert_eq(tp_run_kernel(device, &kernel), TP_KERNEL_FAILED);
    const char *message = tp_last_error();
    cr_assert_eq(message[strlen("tile (")], message[strlen(message) - 1], "%s", message);
    tp_device_destroy(device);
}

static void count_if_told(void *calls, tp_status status) {
    if (is_that_failure(status)) count_call(calls, status);
}

static void check_skipping(tp_stream *stream, adder *sum) {
    tally before = {0}, behind = {0};
    atomic_int told = 0;
    fill(sum->out, 0);
    launch_counting(stream, &before, 9);
    OK(tp_launch_callback(stream, count_if_told, &told));
    launch_failing(stream);
    launch_counting(stream, &behind, 9);
    OK(launch_adder(stream, sum));
    for (int i = 0; i < 2; i++) OK(tp_launch_callback(stream, count_if_told, &told));
    cr_assert(is_that_failure(tp_stream_wait(stream)), "%s", tp_last_error());
    cr_assert(each_ran(&before, 9, 1) && each_ran(&behind, 9, 0) && all_equal(sum->out, 0));
    cr_assert_eq(told, 2);

    OK(tp_stream_wait(stream));
    launch_counting(stream, &behind, 9);
    OK(launch_adder(stream, sum));
    OK(tp_stream_wait(stream));
    cr_assert(each_ran(&behind, 9, 1) && all_equal(sum->out, 2));
}

Test(failure, it_skips_the_work_behind_it_until_a_wait_reports_it) {
    for (int pool = 0; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, 3);
        tp_stream *stream = stream_of(device);
        adder *sum = new_adder(device);
        for (int round = 0; round < 3; round++) check_skipping(stream, sum);
        free_adder(sum);
        tp_stream_destroy(stream);
        tp_device_destroy(device);
    }
}

static void check_crossing(tp_stream *streams[3], tp_event *early, tp_event *late) {
    tally spared = {0}, skipped = {0};
    OK(tp_event_record(early, streams[0]));
    launch_failing(streams[0]);
    OK(tp_event_record(late, streams[0]));
    OK(tp_stream_wait_event(streams[1], late));
    launch_counting(streams[1], &skipped, 9);
    OK(tp_stream_wait_event(streams[2], early));
    launch_counting(streams[2], &spared, 9);
    for (int i = 0; i < 2; i++) cr_assert(is_that_failure(tp_stream_wait(streams[i])));
    OK(tp_stream_wait(streams[2]));
    cr_assert(each_ran(&skipped, 9, 0) && each_ran(&spared, 9, 1));

    OK(tp_event_wait(early));
    cr_assert(is_reached(late) && is_that_failure(tp_event_wait(late)));
    OK(tp_stream_wait_event(streams[2], late));
    cr_assert(is_that_failure(tp_stream_wait(streams[2])));
    OK(tp_event_record(late, streams[1]));
    OK(tp_event_wait(late));
}

Test(failure, an_event_carries_it_until_it_is_recorded_again) {
    for (int pool = 0; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, 3);
        tp_stream *streams[] = {stream_of(device), stream_of(device), stream_of(device)};
        tp_event *early = event_of(device), *late = event_of(device);
        for (int round = 0; round < 3; round++) check_crossing(streams, early, late);
        tp_event_destroy(early);
        tp_event_destroy(late);
        destroy_streams(streams, 3);
        tp_device_destroy(device);
    }
}

Test(failure, a_call_that_succeeds_keeps_the_message_of_the_last_that_failed) {
    for (int pool = 0; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, 2);
        tp_stream *stream = stream_of(device);
        atomic_int told = 0;
        cr_assert_neq(tp_stream_wait(NULL), TP_OK);
        launch_failing(stream);
        OK(tp_launch_callback(stream, count_if_told, &told));
        tp_stream_destroy(stream);
        cr_assert_eq(told, 1);
        cr_assert_str_eq(tp_last_error(), "tp_stream_wait: stream is NULL");
        tp_device_destroy(device);
    }
}
