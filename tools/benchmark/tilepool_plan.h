/* A plan of tilepool's as a runner, which is NULL where the library answers TP_UNSUPPORTED. */
#ifndef TOOLS_BENCHMARK_TILEPOOL_PLAN_H
#define TOOLS_BENCHMARK_TILEPOOL_PLAN_H

#include "tools/benchmark/problem.h"
#include "tools/graphs/graphs.h"

typedef struct {
    tp_device *device;
    tp_compile_options options;
    bool explain; /* prints each plan to standard error */
} tilepool_setup;

/* Ends the program, with the library's message, unless the status is TP_OK. */
void tilepool_require(tp_status status);

runner *tilepool_open(const tilepool_setup *setup, const problem *job, const operands *data);

/* Destroys the model's graph. */
runner *tilepool_compile(const tilepool_setup *setup, const model *source, const operands *data);

#endif
