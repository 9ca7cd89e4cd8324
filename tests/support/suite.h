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

/* The ISAs under test, lowest first. */
const isa_list *test_isas(void);

uint64_t number_from_environment(const char *name, uint64_t fallback);

/* `count` by TILEPOOL_TEST_SCALE, and at least 1. */
int scaled(int count);

/* Calls `body` with scaled(count) empty scenarios, seeded from the test's name. */
void for_each_seed(int count, void (*body)(scenario *));

/* Names the scenario to print if the process faults, or NULL. */
void watch_scenario(const scenario *s);

#endif
