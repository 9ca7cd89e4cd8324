/* What the environment asks of a suite:
 *   TILEPOOL_TEST_SCALE    the percentage of random cases to run
 *   TILEPOOL_TEST_ISA      the only ISA to test, which must be the device's best
 *   TILEPOOL_TEST_BITS     the length that its vectors must have
 *   TILEPOOL_TEST_SEED     the only seed to run, as a failure printed it
 *   TILEPOOL_TEST_VERBOSE  print each case first, to find one that kills a worker thread */
#ifndef TESTS_SUPPORT_SUITE_H
#define TESTS_SUPPORT_SUITE_H

#include "tests/support/scenario.h"

typedef struct {
    int count;
    tp_isa at[TP_ISA_SVE];
} isa_list;

/* A device of two threads that lives as long as the test. */
tp_device *test_device(void);

/* The caller destroys these. */
tp_device *create_device(int threads);
tp_graph *create_graph(void);

/* Compiles for test_device(), or ends the test. The caller destroys the plan. */
tp_plan *must_compile(const tp_graph *graph, const tp_compile_options *options);
tp_plan_info plan_info_of(const tp_plan *plan);

/* The gradient by x of the sum of y times `seed`, which may be no value. */
tp_value gradient_of_sum(tp_graph *graph, tp_value y, tp_value seed, tp_value x);

/* The ISAs under test, lowest first. */
const isa_list *test_isas(void);
tp_isa draw_isa(random_source *source);

uint64_t number_from_environment(const char *name, uint64_t fallback);

/* `count` by TILEPOOL_TEST_SCALE, and at least 1. */
int scaled(int count);

/* Calls `body` with scaled(count) empty scenarios, seeded from the test's name. */
void for_each_seed(int count, void (*body)(scenario *));

/* Names the scenario to print if the process faults, or NULL. */
void watch_scenario(const scenario *s);

#endif
