/* Those that are timed against each other. A new peer is a runner and a row in `sides`. */
#ifndef TOOLS_BENCHMARK_SIDES_H
#define TOOLS_BENCHMARK_SIDES_H

#include "tools/benchmark/floor.h"
#include "tools/benchmark/tilepool_runner.h"

typedef enum { TILEPOOL, ONEDNN, ROUTED, BARE, FLOOR, SIDES } side_id;

enum { MAX_VARIANTS = FLOOR_VARIANTS };

typedef struct {
    const char *name;
    int variants; /* ways to do the job, of which the fastest counts */
    bool uses_openmp;
    bool is_detour; /* runs only where oneDNN's direct primitive is a fallback */
    /* NULL if it refuses. */
    runner *(*open)(const tilepool_setup *setup, const problem *job, const operands *data,
                    int variant);
} side;

extern const side sides[SIDES];

#endif
