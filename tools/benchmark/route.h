/* The buffers of a oneDNN chain that works in one layout, whatever the graph's own. */
#ifndef TOOLS_BENCHMARK_ROUTE_H
#define TOOLS_BENCHMARK_ROUTE_H

#include "tools/benchmark/chain.h"

typedef struct {
    chain *steps;
    tp_layout layout;
    operands given; /* the graph's, or those of some of its images */
    buffer staged[MAX_OUTPUTS];
    size_t scratch_used;
} route;

/* Room for a tensor in the route's layout. All routes share this memory, as they never run at once,
 * so it keeps nothing from one run to the next. */
buffer route_scratch(route *self, tp_tensor tensor);

/* The operand itself, or its twin in the route's layout. route_finish reorders those of outputs. */
buffer route_input(route *self, int index);
buffer route_output(route *self, int index);
void route_finish(route *self);

/* Whether `value` is scratch, which a primitive may overwrite. */
bool route_owns(buffer value);

#endif
