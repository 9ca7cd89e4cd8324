/* What the suites that use the runtime through the public header share. */
#ifndef TILEPOOL_TESTS_SCHED_RUNTIME_H
#define TILEPOOL_TESTS_SCHED_RUNTIME_H

#include <string.h>

#include "tests/sched/harness.h"
#include "tests/sched/host_pools.h"
#include "tests/support/refusal.h"
#include "tests/support/suite.h"

#define OK(call) cr_assert_eq((call), TP_OK, "%s", tp_last_error())

tp_device *device_with(tp_device_options options);
tp_device *device_on(int pool, int threads);
tp_stream *stream_of(tp_device *device);
tp_event *event_of(tp_device *device);
void destroy_streams(tp_stream **streams, int count);
bool is_reached(const tp_event *event);
tp_worker_info worker_of(const tp_device *device, int worker);

/* The counts of all workers, summed. */
tp_worker_info all_workers(const tp_device *device);

/* Stops the trace. The caller frees the text. */
char *json_of(tp_trace *trace);
int occurrences(const char *text, const char *part);

typedef struct {
    atomic_int entered, open;
} gate;

tp_callback wait_at_gate;

/* Returns once a worker is stuck in the stream, where it stays until the gate is open. */
void hold(tp_stream *stream, gate *at);

/* Adds 1 to an atomic_int. */
tp_callback count_call;

tp_kernel kernel_of(int (*run_tile)(void *, const tp_tile *), void *context, int64_t tiles);
tp_kernel counting_kernel(tally *counts, int64_t tiles);
tp_kernel meeting_kernel(meeting *state, int64_t tiles);
void launch_counting(tp_stream *stream, tally *counts, int64_t tiles);

/* Its tile 5 of 8 returns 42. */
tp_kernel failing_kernel(void);
void launch_failing(tp_stream *stream);
bool is_that_failure(tp_status status);

enum { ADDER_ELEMENTS = 4096, ADDER_BYTES = ADDER_ELEMENTS * sizeof(float) };

/* A plan of two stages of several tiles, with an arena: out = in + 2. */
typedef struct {
    tp_plan *plan;
    tp_binding bindings[2];
    float in[ADDER_ELEMENTS], out[ADDER_ELEMENTS];
} adder;

adder *new_adder(tp_device *device);
void free_adder(adder *sum);
tp_status launch_adder(tp_stream *stream, const adder *sum);
void fill(float *elements, float value);
bool all_equal(const float *elements, float value);

#endif
