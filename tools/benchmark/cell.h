/* A layer in one type, layout and direction, or a graph in one layout, and what each side takes for
 * it. */
#ifndef TOOLS_BENCHMARK_CELL_H
#define TOOLS_BENCHMARK_CELL_H

#include "tools/benchmark/sides.h"
#include "tools/benchmark/table.h"

/* A smaller ratio of two times may be noise. */
#define NOTICEABLE 1.1

typedef struct {
    double seconds;  /* NaN if the side did not run, so ratios with it are NaN too */
    char kernel[64]; /* of its fastest variant */
} timing;

typedef enum { NO_TWINS, NARROW_TWINS, FUSED_TWINS, BATCH_TWINS, WINDOW_TWINS } twin_kind;

/* A second job for tilepool, which takes turns with a cell's own. */
typedef struct {
    twin_kind kind;
    problem job;
    bool is_in_cache;
    double limit; /* of the cost */
    double seconds;
    double cost; /* the cell's time over the twin's: the median of the rounds' ratios */
} twin;

typedef struct {
    const char *name;
    problem job;              /* of a graph, only src.layout */
    const named_graph *graph; /* NULL for a layer */
    twin twin;
    timing timings[SIDES];
    tp_layout input_layout; /* a graph may fix it, whatever the cell's layout */
    bool onednn_is_jit;
    double rerun_standing; /* NaN if there was no rerun */
} cell;

typedef struct {
    char text[128];
} cell_label;

cell_label label_of(const cell *self);

/* The side's time over tilepool's. */
double speedup_over(const cell *self, side_id other);

/* Of those that do all of a layer's job; ONEDNN if none ran. */
side_id fastest_peer(const cell *self);

typedef struct {
    figure of[SIDES];
} side_figures;

/* In microseconds. */
side_figures times_of(const cell *self);

#endif
