/* tilepool, through its public API. */
#ifndef TOOLS_BENCHMARK_TILEPOOL_RUNNER_H
#define TOOLS_BENCHMARK_TILEPOOL_RUNNER_H

#include "tools/benchmark/runner.h"
#include "tools/graphs/graphs.h"

#include <stdio.h>

typedef struct {
    tp_device *device;
    tp_device *lone_device; /* with one thread */
    tp_compile_options options;
    FILE *explain; /* gets each plan's description; may be NULL */
} tilepool_setup;

/* Ends the program, with the library's message, unless the status is TP_OK. */
void tilepool_require(tp_status status);

/* NULL where tilepool answers TP_UNSUPPORTED; tp_last_error says why. */
runner *tilepool_open(const tilepool_setup *setup, const problem *job, const operands *data);
runner *tilepool_open_graph(const tilepool_setup *setup, const named_graph *graph, tp_layout layout,
                            const operands *data);

#endif
