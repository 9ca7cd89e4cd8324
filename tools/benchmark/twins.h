/* Pairs of jobs that differ in one respect, and the most that this may cost. */
#ifndef TOOLS_BENCHMARK_TWINS_H
#define TOOLS_BENCHMARK_TWINS_H

#include "tools/benchmark/cell.h"

const char *twin_kind_name(twin_kind kind);

/* Gives the cell its twin, and may change its own job. False if it has no twin of this kind. */
bool pair_up(cell *subject, twin_kind kind, const tp_device_info *machine);

#endif
