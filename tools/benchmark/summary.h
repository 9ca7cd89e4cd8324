/* Geometric means over groups of cells, and the cells that tilepool loses. */
#ifndef TOOLS_BENCHMARK_SUMMARY_H
#define TOOLS_BENCHMARK_SUMMARY_H

#include "tools/benchmark/cell.h"

void print_summary(FILE *file, const cell *cells, size_t count);

#endif
