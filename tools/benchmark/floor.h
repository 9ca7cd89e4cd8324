/* The floor: a job's memory traffic with no arithmetic, on OpenMP's threads. */
#ifndef TOOLS_BENCHMARK_FLOOR_H
#define TOOLS_BENCHMARK_FLOOR_H

#include "tools/benchmark/runner.h"

/* Plain or streaming stores, and orders of access: which is fastest depends on the caches. */
enum { FLOOR_VARIANTS = 5 };

/* With no job, it reads all of every input. Its runs leave nonsense in the outputs. */
runner *floor_open(const problem *job, const operands *data, int variant);

#endif
