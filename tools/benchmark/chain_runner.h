/* oneDNN on a named graph: each of its recipes, in each layout, on the whole batch or on slices. */
#ifndef TOOLS_BENCHMARK_CHAIN_RUNNER_H
#define TOOLS_BENCHMARK_CHAIN_RUNNER_H

#include "tools/benchmark/oracle.h"
#include "tools/benchmark/recipes.h"
#include "tools/benchmark/runner.h"

enum { CHAIN_LAYOUTS = 3, CHAIN_VARIANTS = 2 * MAX_RECIPES * CHAIN_LAYOUTS };

/* A variant is by hand if it rewrites the graph or slices the batch. NULL if it is of the other
 * sort, cannot be made, or needs a reference loop. */
runner *chain_open(const named_graph *graph, const operands *data, int variant, bool by_hand);

/* False if oneDNN refuses. */
bool chain_oracle_create(oracle *self, const named_graph *graph, const operands *data);

#endif
