/* oneDNN, through its public API. Each call gives NULL where oneDNN has no such primitive. */
#ifndef TOOLS_BENCHMARK_ONEDNN_RUNNER_H
#define TOOLS_BENCHMARK_ONEDNN_RUNNER_H

#include "tools/benchmark/runner.h"

/* Must come before any other use of oneDNN. */
void onednn_cap_isa(tp_isa isa);

/* The primitive that oneDNN picks for the buffers as they are. */
runner *onednn_open(const problem *job, const operands *data);

/* A JIT kernel in another layout, between reorders from and to the buffers. Indices are private
 * to a network's forward and backward, so their reorders are not timed. */
runner *onednn_open_routed(const problem *job, const operands *data, tp_layout layout);

/* The same with no reorder timed. */
runner *onednn_open_bare(const problem *job, const operands *data, tp_layout layout);

#endif
