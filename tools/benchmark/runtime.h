/* The runtime beside other thread pools: what a launch costs, what idling costs, and how a layer
 * fares on a crowded machine. */
#ifndef TOOLS_BENCHMARK_RUNTIME_H
#define TOOLS_BENCHMARK_RUNTIME_H

#include "tools/benchmark/cell.h"
#include "tools/benchmark/measure.h"

void time_launches(const method *how, const tilepool_setup *setup, bool tsv);
void time_in_crowds(const cell *cells, size_t count, const method *how, const tilepool_setup *setup,
                    bool tsv);

#endif
