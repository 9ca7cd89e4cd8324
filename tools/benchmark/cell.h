/* A layer in one type, layout and direction, and what each side takes for it. */
#ifndef TOOLS_BENCHMARK_CELL_H
#define TOOLS_BENCHMARK_CELL_H

#include "tools/benchmark/sides.h"

typedef struct {
    double seconds;  /* NaN if the side did not run, so ratios with it are NaN too */
    char kernel[64]; /* of its fastest variant */
} timing;

typedef struct {
    const char *layer;
    problem job;
    timing timings[SIDES];
    bool onednn_is_jit;
    double rerun_speedup; /* NaN if there was no rerun */
} cell;

typedef struct {
    char text[96];
} cell_label;

cell_label label_of(const cell *self);

/* The side's time over tilepool's. */
double speedup_over(const cell *self, side_id other);

/* Over the faster of oneDNN's direct and routed ways, which do all of the same job. */
double speedup(const cell *self);

/* More than 10% slower. */
bool is_behind(double ratio);

#endif
