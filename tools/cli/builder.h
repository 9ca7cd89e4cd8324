/* What the parts of a job's graph share while it is built. */
#ifndef TILEPOOL_CLI_BUILDER_H
#define TILEPOOL_CLI_BUILDER_H

#include "tools/cli/array.h"
#include "tools/cli/options.h"

/* The input, the weights of each axis, the operands, then the output. */
enum { MAX_BINDINGS = 1 + TP_MAX_SPATIAL + MAX_POST_OPS + 1 };

typedef struct {
    tp_plan *plan;
    tp_tensor input, output;
    tp_binding bindings[MAX_BINDINGS];
    bool is_mapped[MAX_BINDINGS];
    size_t binding_count;
} job;

typedef struct {
    const options *flags;
    tp_graph *graph;
    job *work;
} builder;

/* Fails with the graph's first error, if it has one. */
tp_tensor describe(const builder *b, tp_value value);

/* The job takes the array's data. With no array, the value gets its memory before the run. */
tp_value bind_value(const builder *b, tp_value value, const array *contents);

#endif
