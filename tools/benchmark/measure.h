/* Checks and times the sides on one cell. */
#ifndef TOOLS_BENCHMARK_MEASURE_H
#define TOOLS_BENCHMARK_MEASURE_H

#include "tools/benchmark/cell.h"

typedef struct {
    int rounds;
    double turn_seconds;
    double fallback_seconds; /* an untuned loop gets no more turns once it has used this much */
    bool skip_rerouted;      /* leave out a reference loop where a JIT route exists */
    bool timed[SIDES];
    bool unchecked;
} method;

/* Fills in the timings. False, with a message and no timings, if a side's results are wrong. */
bool measure(cell *subject, const method *how, const tilepool_setup *setup);

#endif
