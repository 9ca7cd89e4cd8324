/* The buffers that a named graph runs on. */
#ifndef TOOLS_BENCHMARK_GRAPH_OPERANDS_H
#define TOOLS_BENCHMARK_GRAPH_OPERANDS_H

#include "tools/benchmark/problem.h"
#include "tools/graphs/graphs.h"

/* In the order of the model's inputs and outputs. */
operands graph_operands_create(const named_graph *graph, tp_layout layout);

#endif
