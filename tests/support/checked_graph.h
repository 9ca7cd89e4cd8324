/* A graph whose values come with what plain loops make of them. */
#ifndef TESTS_SUPPORT_CHECKED_GRAPH_H
#define TESTS_SUPPORT_CHECKED_GRAPH_H

#include "tests/support/buffer.h"
#include "tests/support/scenario.h"

enum { MAX_VALUES = 96 };

typedef struct {
    tp_value value;
    ref_array expected;
    bool is_input, is_output;
} checked_value;

typedef struct {
    scenario *scenario; /* for its seed, random numbers and options */
    tp_graph *graph;
    int count;
    checked_value at[MAX_VALUES];
} checked_graph;

/* Steps through the places of a shape in row-major order. Returns false after the last. */
bool next_place(const tp_tensor *shape, int64_t *place);
int64_t index_of(const tp_tensor *shape, const int64_t *place);

/* Up to about this many elements. Some axes have one, and some are longer than a tile's least. */
tp_tensor draw_dims(random_source *source, tp_type type, int64_t elements);

/* Gives the shape a dense layout, or any strides with either sign. */
tp_tensor draw_storage(random_source *source, tp_tensor shape);

/* Small whole numbers, whose sums are exact. The caller destroys them. */
ref_array draw_numbers(random_source *source, const tp_tensor *shape);

checked_graph *checked_create(scenario *s);

/* Each of these gives the position of a new value. The graph takes the arrays. */
int checked_add(checked_graph *g, tp_value value, ref_array expected);
int checked_input(checked_graph *g, tp_tensor tensor, ref_array numbers);
int checked_drawn_input(checked_graph *g, tp_tensor shape);
int checked_permute(checked_graph *g, int src, const int *order);
int checked_reshape(checked_graph *g, int src, int rank, const int64_t *dims);
int checked_pool(checked_graph *g, int src, tp_pooling pooling);
int checked_binary(checked_graph *g, int a, int b, tp_binary_op op);
int checked_reduce(checked_graph *g, int src, tp_reduction reduction, unsigned axes, tp_type type);

/* A permute, a reshape that only adds or drops axes of size 1, or any reshape. */
int checked_drawn_view(checked_graph *g, int src);

/* A small max pool that keeps the dims. */
int checked_drawn_pool(checked_graph *g, int src);

void checked_output(checked_graph *g, int src, const tp_tensor *as);
void checked_drawn_output(checked_graph *g, int src);

/* Compiles with the scenario's options, runs, compares every output, and destroys the graph. */
tp_plan_info checked_run(checked_graph *g);

/* The same with drawn options, on a drawn ISA or on each. */
void checked_run_drawn(checked_graph *g);
void checked_run_on_every_isa(checked_graph *g);

static inline const tp_tensor *shape_at(const checked_graph *g, int value) {
    return &g->at[value].expected.shape;
}

#endif
