/* A scenario put to the library: compiled, bound to guarded buffers, run and compared. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "tests/support/buffer.h"
#include "tests/support/scenario.h"

typedef struct {
    scenario *scenario;
    tp_plan *plan;
    size_t count; /* of inputs and outputs, which are in the scenario's order */
    int nodes[MAX_NODES];
    buffer buffers[MAX_NODES];
    tp_binding bindings[MAX_NODES];
} trial;

/* Makes the scenario's builder calls; `values` gets one for each node. */
void add_to_graph(tp_graph *graph, const scenario *s, tp_value *values);
tp_graph *build_graph(const scenario *s, tp_value *values);

trial *trial_open(scenario *s, tp_device *device);
void trial_close(trial *t);

/* Replaces the plan and keeps the buffers. */
void trial_compile(trial *t, tp_device *device);

/* The same plan with buffers of its own, for `twin`, which differs only in its data. Close it with
 * trial_unbind. */
trial *trial_rebind(const trial *t, scenario *twin);
void trial_unbind(trial *t);

/* Unless `ok`, ends the test with the problem, the scenario and its plan. */
void trial_require(const trial *t, bool ok, const char *problem);

void trial_run(trial *t);
tp_plan_info trial_info(const trial *t);

/* Compares every output with the reference, and leaves it garbage for another run. */
void trial_verify(trial *t);

/* A hash of the outputs' values that is blind to NaN payloads and the signs of zeros. */
uint64_t trial_digest(const trial *t);

/* Elements that count as equal although their bytes differ. */
typedef enum { EXCEPT_NOTHING, EXCEPT_NANS, EXCEPT_NANS_AND_ZEROS } byte_exceptions;

/* Compares the outputs of two trials of one scenario. `other` names what `expected` ran with. */
void trial_require_same_bytes(const trial *t, const trial *expected, byte_exceptions exceptions,
                              const char *other);

/* Runs and verifies the scenario as it stands. */
void check_once(scenario *s);

/* The same on every ISA. */
void check_on_every_isa(scenario *s);

/* On every ISA with each dense layout for the first input; all else is drawn. */
void check_variants(scenario *s);

/* On every ISA and policy, with every pair of a dense layout for inputs and one for outputs. */
void check_every_combination(scenario *s);

#endif
