/* The caller's own kernels. */
#include "tests/sched/runtime.h"

TestSuite(kernel, .timeout = 50);

typedef struct {
    int64_t dims[TP_MAX_GRID_RANK]; /* 1 past the rank */
    tally counts;
} grid;

static int count_in_grid(void *context, const tp_tile *tile) {
    grid *self = context;
    int64_t number = 0;
    for (int axis = 0; axis < TP_MAX_GRID_RANK; axis++) {
        if (tile->index[axis] < 0 || tile->index[axis] >= self->dims[axis]) return 1;
        number = number * self->dims[axis] + tile->index[axis];
    }
    self->counts.runs[number]++;
    return 0;
}

typedef struct {
    int rank;
    int64_t dims[TP_MAX_GRID_RANK];
} shape;

static void cover(tp_device *device, tp_stream *stream, shape given) {
    grid self = {.dims = {1, 1, 1}};
    tp_kernel kernel = {.run_tile = count_in_grid, .context = &self, .rank = given.rank};
    for (int axis = 0; axis < given.rank; axis++)
        kernel.dims[axis] = self.dims[axis] = given.dims[axis];
    OK(tp_run_kernel(device, &kernel));
    OK(tp_launch_kernel(stream, &kernel));
    memset(&kernel, 0, sizeof kernel);
    OK(tp_stream_wait(stream));
    cr_assert(each_ran(&self.counts, self.dims[0] * self.dims[1] * self.dims[2], 2));
}

Test(kernel, each_index_of_any_grid_comes_once) {
    static const shape grids[] = {{1, {1}},    {1, {1000}},     {2, {7, 13}},
                                  {2, {1, 5}}, {3, {3, 5, 11}}, {3, {9, 1, 2}},
                                  {1, {0}},    {3, {4, 0, 4}},  {2, {0, INT64_MAX}}};
    for (int pool = 0; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, 4);
        tp_stream *stream = stream_of(device);
        for (size_t i = 0; i < sizeof grids / sizeof *grids; i++) cover(device, stream, grids[i]);
        tp_stream_destroy(stream);
        tp_device_destroy(device);
    }
}

static int expect_in_order(void *next, const tp_tile *tile) {
    return (tile->index[0] * 3 + tile->index[1]) * 4 + tile->index[2] != (*(int *)next)++;
}

Test(kernel, the_last_axis_varies_fastest) {
    tp_device *device = create_device(1);
    int next = 0;
    OK(tp_run_kernel(
        device,
        &(tp_kernel){.run_tile = expect_in_order, .context = &next, .rank = 3, .dims = {2, 3, 4}}));
    cr_assert_eq(next, 24);
    tp_device_destroy(device);
}

enum { THREADS = 5 };

typedef struct {
    size_t bytes;
    atomic_int busy[THREADS + 1], used[THREADS + 1];
} scratch_check;

static int sit(void *context, const tp_tile *tile) {
    scratch_check *self = context;
    unsigned char *bytes = tile->scratch, mark = (unsigned char)tile->index[0];
    if (tile->worker < 0 || tile->worker > THREADS) return 1;
    if (self->busy[tile->worker]++ != 0) return 2;
    if ((uintptr_t)bytes % 64 != 0) return 3;
    self->used[tile->worker] = true;
    memset(bytes, mark, self->bytes);
    sleep_us(20);
    self->busy[tile->worker]--;
    return bytes[0] == mark && memcmp(bytes, bytes + 1, self->bytes - 1) == 0 ? 0 : 4;
}

Test(kernel, tiles_at_one_time_share_no_worker_and_no_scratch) {
    for (int pool = 0; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, THREADS);
        tp_stream *stream = stream_of(device);
        for (size_t bytes = 1; bytes < 1000000; bytes *= 23) {
            scratch_check launched = {.bytes = bytes}, run = {.bytes = bytes};
            tp_kernel kernel = kernel_of(sit, &launched, 40);
            kernel.scratch_bytes = bytes;
            OK(tp_launch_kernel(stream, &kernel));
            kernel.context = &run;
            OK(tp_run_kernel(device, &kernel));
            OK(tp_stream_wait(stream));
        }
        tp_stream_destroy(stream);
        tp_device_destroy(device);
    }
}

static void check_team(int pool, int most) {
    tp_device *device = device_on(pool, THREADS);
    scratch_check self = {.bytes = 1};
    tp_kernel kernel = kernel_of(sit, &self, 60);
    kernel.scratch_bytes = 1;
    kernel.max_threads = most;
    OK(tp_run_kernel(device, &kernel));
    int used = 0;
    for (int worker = 0; worker <= THREADS; worker++) used += self.used[worker];
    cr_assert_leq(used, most);

    meeting state = {.expected = most < THREADS ? most : THREADS};
    kernel = meeting_kernel(&state, 60);
    kernel.max_threads = most;
    OK(tp_run_kernel(device, &kernel));
    cr_assert_eq(state.missed, 0);
    tp_device_destroy(device);
}

Test(kernel, max_threads_is_the_size_of_the_team) {
    for (int most = 1; most <= THREADS + 1; most++) {
        check_team(NO_POOL, most);
        check_team(THREADED_POOL, most);
    }
}

static int feed_back(void *context, const tp_tile *tile) {
    adder *sum = context;
    const int64_t part = ADDER_ELEMENTS / 8;
    for (int64_t i = tile->index[0] * part; i < (tile->index[0] + 1) * part; i++)
        sum->in[i] = sum->out[i] + 1;
    return 0;
}

Test(kernel, events_order_it_against_a_plan_both_ways) {
    enum { ROUNDS = 60 };
    for (int pool = 0; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, 3);
        tp_stream *streams[] = {stream_of(device), stream_of(device)};
        tp_event *event = event_of(device);
        adder *sum = new_adder(device);
        const tp_kernel kernel = kernel_of(feed_back, sum, 8);
        for (int step = 0; step < 2 * ROUNDS; step++) {
            tp_stream *stream = streams[step % 2];
            OK(tp_stream_wait_event(stream, event));
            OK(step % 2 ? tp_launch_kernel(stream, &kernel) : launch_adder(stream, sum));
            OK(tp_event_record(event, stream));
        }
        OK(tp_event_wait(event));
        cr_assert(all_equal(sum->in, 3 * ROUNDS));
        free_adder(sum);
        tp_event_destroy(event);
        destroy_streams(streams, 2);
        tp_device_destroy(device);
    }
}
