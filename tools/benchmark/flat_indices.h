/* The frameworks' indices, which count along a plane, and ours, which count within a window. */
#ifndef TOOLS_BENCHMARK_FLAT_INDICES_H
#define TOOLS_BENCHMARK_FLAT_INDICES_H

#include "tools/benchmark/problem.h"

/* `flat` has the result's dims, in NCSP or NSPC. It may count whole planes too. */
void flatten_indices(const problem *job, const buffer *taps, int64_t *flat, tp_layout flat_layout);
void unflatten_indices(const problem *job, const int64_t *flat, tp_layout flat_layout,
                       buffer *taps);

#endif
