/* How long building and compiling take: one pool against oneDNN, and graphs of growing size. */
#ifndef TOOLS_BENCHMARK_COMPILE_TIME_H
#define TOOLS_BENCHMARK_COMPILE_TIME_H

#include "tools/benchmark/cell.h"
#include "tools/benchmark/measure.h"

void time_compiling_pools(const cell *cells, size_t count, const method *how,
                          const tilepool_setup *setup, bool tsv, FILE *notes);
void time_compiling_graphs(const method *how, const tilepool_setup *setup, bool tsv);

#endif
