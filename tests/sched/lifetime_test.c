/* Objects are destroyed in every order while their work is in flight. The sanitizers see a leak or
 * a use after free. */
#include <stdlib.h>
#include <sys/mman.h>

#include "tests/sched/runtime.h"

/* Reading the real machine for each of thousands of devices would take most of the time. */
static void use_small_machine(void) { cr_assert_eq(setenv("HWLOC_SYNTHETIC", "pu:3", 1), 0); }

TestSuite(lifetime, .init = use_small_machine, .timeout = 50);

enum { PLAN, EVENT, BUFFER, TRACE, STREAMS, DEVICE, KINDS, ORDERS = 720 };

typedef struct {
    tp_device *device;
    tp_stream *streams[2];
    tp_event *event;
    tp_buffer *buffer;
    tp_trace *trace;
    adder *sum;
    void *middle; /* the buffer's memory */
    int order;
    gate start;
    atomic_int ended;
} world;

static void destroy_one(world *self, int kind) {
    if (kind == PLAN) tp_plan_destroy(self->sum->plan);
    if (kind == EVENT) tp_event_destroy(self->event);
    if (kind == BUFFER) tp_buffer_destroy(self->buffer);
    if (kind == TRACE) tp_trace_destroy(self->trace);
    if (kind == DEVICE) tp_device_destroy(self->device);
    if (kind != STREAMS) return;
    self->start.open = true; /* the host's call waits */
    tp_stream_destroy(self->streams[self->order % 2]);
    tp_stream_destroy(self->streams[1 - self->order % 2]);
}

static void destroy_all(world *self) {
    int kinds[KINDS] = {PLAN, EVENT, BUFFER, TRACE, STREAMS, DEVICE};
    for (int left = KINDS, rest = self->order; left > 0; rest /= left--) {
        destroy_one(self, kinds[rest % left]);
        kinds[rest % left] = kinds[left - 1];
    }
}

/* One stream writes the buffer, and the other reads it after an event. */
static void queue_work(world *self) {
    tp_binding first[2], second[2];
    memcpy(first, self->sum->bindings, sizeof first);
    memcpy(second, first, sizeof second);
    first[1].data = second[0].data = self->middle;
    self->ended += tp_launch(self->streams[0], self->sum->plan, first, 2) == TP_OK &&
                   tp_event_record(self->event, self->streams[0]) == TP_OK &&
                   tp_stream_wait_event(self->streams[1], self->event) == TP_OK &&
                   tp_launch(self->streams[1], self->sum->plan, second, 2) == TP_OK &&
                   tp_launch_callback(self->streams[1], count_call, &self->ended) == TP_OK;
}

static void from_host(world *self) {
    OK(tp_launch_callback(self->streams[0], wait_at_gate, &self->start));
    queue_work(self);
    destroy_all(self);
}

static void queue_and_destroy(void *context, tp_status status) {
    (void)status;
    queue_work(context);
    destroy_all(context);
}

static void from_callback(world *self) {
    OK(tp_launch_callback(self->streams[0], queue_and_destroy, self));
}

static int destroy_in_last_tile(void *context, const tp_tile *tile) {
    if (tile->index[0] == 2) queue_and_destroy(context, TP_OK);
    return 0;
}

static void from_tile(world *self) {
    const tp_kernel kernel = kernel_of(destroy_in_last_tile, self, 3);
    OK(tp_launch_kernel(self->streams[0], &kernel));
}

static void check_order(void (*destroy)(world *), int pool, int order) {
    tp_device *device = device_on(pool, 1 + (int)(next_random() % 3));
    world self = {.device = device,
                  .streams = {stream_of(device), stream_of(device)},
                  .event = event_of(device),
                  .sum = new_adder(device),
                  .order = order};
    OK(tp_buffer_create(device, &(tp_buffer_options){.bytes = ADDER_BYTES}, &self.buffer));
    OK(tp_trace_start(device, 100, &self.trace));
    self.middle = tp_buffer_data(self.buffer);
    destroy(&self);
    cr_assert(await_count(&self.ended, 2) && all_equal(self.sum->out, 4), "order %d", order);
    cr_assert(await_no_workers(), "order %d", order);
    free(self.sum);
}

/* A step that shares no factor with ORDERS spreads a scaled run over them all. */
static void check_orders(void (*destroy)(world *), int pool) {
    for (int i = 0; i < scaled(ORDERS); i++) check_order(destroy, pool, i * 77 % ORDERS);
}

Test(lifetime, any_order_from_the_host) { check_orders(from_host, NO_POOL); }
Test(lifetime, any_order_from_a_callback) { check_orders(from_callback, NO_POOL); }
Test(lifetime, any_order_from_a_tile) { check_orders(from_tile, NO_POOL); }
Test(lifetime, any_order_on_an_executor) { check_orders(from_callback, SERIAL_POOL); }

static bool is_mapped(void *page) { return mincore(page, 1, &(unsigned char){0}) == 0; }

Test(lifetime, a_buffer_goes_when_the_work_that_was_queued_before_has_ended) {
    tp_device *device = create_device(2);
    tp_stream *streams[] = {stream_of(device), stream_of(device)};
    tp_buffer *buffer = NULL;
    gate before = {0}, after = {0};
    OK(tp_buffer_create(device, &(tp_buffer_options){.bytes = 1}, &buffer));
    void *data = tp_buffer_data(buffer);
    hold(streams[0], &before);
    tp_buffer_destroy(buffer);
    hold(streams[1], &after);
    cr_assert(is_mapped(data));
    before.open = true;
    OK(tp_stream_wait(streams[0]));
    cr_assert_not(is_mapped(data));
    after.open = true;
    destroy_streams(streams, 2);
    tp_device_destroy(device);
}
