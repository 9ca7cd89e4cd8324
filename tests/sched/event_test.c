#include "tests/sched/runtime.h"

TestSuite(event, .timeout = 50);

static tp_device *device;
static tp_stream *streams[3];
static tp_event *event, *other;

static void set_up(void) {
    device = create_device(3);
    for (int i = 0; i < 3; i++) streams[i] = stream_of(device);
    event = event_of(device);
    other = event_of(device);
}

static void tear_down(void) {
    destroy_streams(streams, 3);
    tp_event_destroy(event);
    tp_event_destroy(other);
    tp_device_destroy(device);
}

#define EVENT_TEST(name) Test(event, name, .init = set_up, .fini = tear_down)

EVENT_TEST(one_that_was_never_recorded_has_been_reached) {
    atomic_int calls = 0;
    cr_assert(is_reached(event));
    OK(tp_event_wait(event));
    OK(tp_stream_wait_event(streams[0], event));
    OK(tp_launch_callback(streams[0], count_call, &calls));
    OK(tp_stream_wait(streams[0]));
    cr_assert_eq(calls, 1);
}

EVENT_TEST(it_stands_for_the_work_before_it_and_none_after) {
    gate before = {0}, after = {0};
    tally counts = {0};
    OK(tp_event_record(other, streams[0]));
    hold(streams[0], &before);
    launch_counting(streams[0], &counts, 50);
    OK(tp_event_record(event, streams[0]));
    OK(tp_launch_callback(streams[0], wait_at_gate, &after));
    cr_assert(is_reached(other) && !is_reached(event));
    before.open = true;
    OK(tp_event_wait(event));
    cr_assert(is_reached(event) && each_ran(&counts, 50, 1));
    after.open = true;
    OK(tp_stream_wait(streams[0]));
}

EVENT_TEST(recording_again_changes_nothing_for_earlier_waits) {
    gate first = {0}, second = {0};
    atomic_int calls = 0;
    hold(streams[0], &first);
    OK(tp_event_record(event, streams[0]));
    OK(tp_stream_wait_event(streams[2], event));
    OK(tp_launch_callback(streams[2], count_call, &calls));

    OK(tp_event_record(event, streams[1]));
    cr_assert(is_reached(event));
    hold(streams[1], &second);
    OK(tp_event_record(event, streams[1]));
    sleep_us(2000);
    cr_assert_eq(calls, 0);

    first.open = true;
    OK(tp_stream_wait(streams[2]));
    cr_assert(calls == 1 && !is_reached(event));
    second.open = true;
    OK(tp_stream_wait(streams[1]));
    cr_assert(is_reached(event));
}

static void doze(void *context, tp_status status) {
    (void)context, (void)status;
    sleep_us(5000);
}

EVENT_TEST(elapsed_is_the_time_between_two_that_were_reached) {
    gate start = {0};
    double seconds = -1, backward = 0;
    const int64_t began = now_ns();
    OK(tp_event_record(event, streams[0]));
    EXPECT_INVALID(tp_event_elapsed(event, other, &seconds), "to\" has not been recorded");
    hold(streams[0], &start);
    OK(tp_launch_callback(streams[0], doze, NULL));
    OK(tp_event_record(other, streams[0]));
    EXPECT_INVALID(tp_event_elapsed(other, event, &seconds), "from\" has not been reached");
    cr_assert_eq(seconds, -1);
    start.open = true;
    OK(tp_event_wait(other));
    const double at_most = (double)(now_ns() - began) * 1e-9;
    OK(tp_event_elapsed(event, other, &seconds));
    OK(tp_event_elapsed(other, event, &backward));
    cr_assert(seconds >= 0.005 && seconds <= at_most && backward == -seconds);
}

static bool waits_for_the_tiles(void *counts) {
    return tp_event_wait(event) == TP_OK && each_ran(counts, 50, 1);
}

EVENT_TEST(many_threads_sleep_on_one) {
    tally counts = {0};
    for (int i = 0; i < 4; i++) OK(tp_launch_callback(streams[0], doze, NULL));
    launch_counting(streams[0], &counts, 50);
    OK(tp_event_record(event, streams[0]));
    cr_assert_eq(on_threads(8, waits_for_the_tiles, &counts), 8);
}

typedef struct {
    int *next;
    int number;
} turn;

static void take_turn(void *context, tp_status status) {
    const turn *mine = context;
    if (status == TP_OK && *mine->next == mine->number) ++*mine->next;
}

/* The one worker comes to the blocked stream long before the other has got to the event. */
Test(event, a_parked_stream_holds_no_thread) {
    enum { TURNS = 10 };
    device = create_device(1);
    for (int i = 0; i < 2; i++) streams[i] = stream_of(device);
    event = event_of(device);
    gate start = {0};
    int next = 0;
    turn turns[TURNS + 1];
    for (int i = 0; i <= TURNS; i++) turns[i] = (turn){&next, i};
    hold(streams[0], &start);
    for (int i = 0; i < TURNS; i++) OK(tp_launch_callback(streams[0], take_turn, &turns[i]));
    OK(tp_event_record(event, streams[0]));
    OK(tp_stream_wait_event(streams[1], event));
    OK(tp_launch_callback(streams[1], take_turn, &turns[TURNS]));
    start.open = true;
    OK(tp_stream_wait(streams[1]));
    cr_assert(next == TURNS + 1 && count_workers(false) == 1);
    tear_down();
}

EVENT_TEST(a_long_chain_between_three_streams_keeps_its_order) {
    enum { LINKS = 3000 };
    static turn turns[LINKS];
    gate start = {0};
    int next = 0;
    hold(streams[0], &start);
    for (int i = 0; i < LINKS; i++) {
        tp_stream *stream = streams[i % 3];
        turns[i] = (turn){&next, i};
        OK(tp_stream_wait_event(stream, event));
        OK(tp_launch_callback(stream, take_turn, &turns[i]));
        OK(tp_event_record(event, stream));
    }
    start.open = true;
    OK(tp_event_wait(event));
    cr_assert_eq(next, LINKS);
}

/* One thread passes the whole chain at once, and a failure with it. */
EVENT_TEST(a_chain_of_events_alone_runs_through_many_streams) {
    enum { LINKS = 5000 };
    static tp_stream *links[LINKS];
    gate start = {0};
    bool queued = true;
    hold(streams[0], &start);
    launch_failing(streams[0]);
    OK(tp_event_record(event, streams[0]));
    for (int i = 0; i < LINKS && queued; i++) {
        queued = tp_stream_create(device, &links[i]) == TP_OK &&
                 tp_stream_wait_event(links[i], event) == TP_OK &&
                 tp_event_record(event, links[i]) == TP_OK;
    }
    cr_assert(queued && !is_reached(event));
    start.open = true;
    cr_assert(is_that_failure(tp_event_wait(event)));
    destroy_streams(links, LINKS);
}

EVENT_TEST(streams_that_one_event_sets_free_overlap) {
    gate start = {0};
    meeting state = {.expected = 3};
    const tp_kernel kernel = meeting_kernel(&state, 1);
    hold(streams[0], &start);
    OK(tp_event_record(event, streams[0]));
    for (int i = 0; i < 3; i++) {
        OK(tp_stream_wait_event(streams[i], event));
        OK(tp_launch_kernel(streams[i], &kernel));
    }
    sleep_us(2000);
    start.open = true;
    for (int i = 0; i < 3; i++) OK(tp_stream_wait(streams[i]));
    cr_assert(state.arrived == 3 && state.missed == 0);
}
