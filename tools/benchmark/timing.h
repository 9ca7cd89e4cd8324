/* How long one run takes. All times are in seconds. */
#ifndef TOOLS_BENCHMARK_TIMING_H
#define TOOLS_BENCHMARK_TIMING_H

#include "tools/benchmark/runner.h"

double now(void);

/* Sorts the values. */
double median_of(double *values, size_t count);

/* Warms up, then runs for about `duration`, and at least three times. Returns the median. */
double time_turn(runner *contender, double duration);

#endif
