/* Graphs of any number of nodes, whose pipelines differ, so that few share their code. */
#ifndef TESTS_ENDURANCE_LARGE_GRAPHS_H
#define TESTS_ENDURANCE_LARGE_GRAPHS_H

#include "tilepool.h"

typedef enum {
    LARGE_CHAIN,  /* pools and maps in turn */
    LARGE_FAN,    /* sibling pools of the input, and a tree that joins them */
    LARGE_LADDER, /* diamonds, with a pool on each side */
    LARGE_SHAPES
} large_shape;

/* Of the input, and of the output. The probe is a place whose windows have no padding. */
enum { LARGE_ELEMENTS = 2 * 16 * 64, LARGE_PROBE = 8 * 64 + 32 };

typedef struct {
    tp_graph *graph; /* the caller's to destroy; NULL if memory ran out */
    tp_value input, output;
    float expected; /* at the probe, for an input of ones */
} large_graph;

large_graph build_large_graph(large_shape shape, int nodes);

const char *large_shape_name(large_shape shape);

#endif
