/* Random graphs in which any value may feed any later node. */
#ifndef TESTS_SUPPORT_TANGLE_H
#define TESTS_SUPPORT_TANGLE_H

#include "tests/support/scenario.h"

typedef enum {
    TANGLE_ANYTHING, /* every op and type, on any data */
    TANGLE_EXACT,    /* ops that round nothing, on small whole numbers: every result is pinned */
    TANGLE_SMOOTH    /* small f32 tensors of moderate values, for finite differences */
} tangle_style;

/* Adds an input and then nodes until there are about `count`, but no output. */
void add_tangle(scenario *s, tangle_style style, int count);

/* A tangle of up to about 30 nodes, with some outputs. */
void add_tangled_graph(scenario *s, tangle_style style);

#endif
