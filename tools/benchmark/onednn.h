/* oneDNN on a layer or on a named graph. A runner is NULL where oneDNN cannot do the work. */
#ifndef TOOLS_BENCHMARK_ONEDNN_H
#define TOOLS_BENCHMARK_ONEDNN_H

#include "tools/benchmark/problem.h"

enum { MAX_RECIPES = 4, CHAIN_LAYOUTS = 3, CHAIN_VARIANTS = 2 * MAX_RECIPES * CHAIN_LAYOUTS };

/* The pool runs in `layout`, between reorders if the buffers have another. */
runner *onednn_open(const problem *job, const operands *data, tp_layout layout);

/* A variant is by hand if it rewrites the graph or slices the batch. NULL if it is of the other
 * sort, or needs a reference loop. Variant 0 is the first recipe, in NSPC, on the whole batch. */
runner *onednn_open_graph(const char *graph, const operands *data, int variant, bool by_hand);

double graph_tolerance(const char *graph);

#endif
