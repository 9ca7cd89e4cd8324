/* oneDNN on a layer or on a named graph, as a chain: primitives that run one after another in one
 * layout. A runner is NULL where oneDNN cannot do the work. */
#ifndef TOOLS_BENCHMARK_ONEDNN_H
#define TOOLS_BENCHMARK_ONEDNN_H

#include "tools/benchmark/problem.h"

#include <dnnl.h>

typedef enum { AT_WAKE, AT_RUN, AT_COLLECT } phase; /* the runner's call that executes a step */
typedef struct chain_step chain_step;

typedef struct {
    runner base; /* its kernel is that of the last pool */
    tp_layout layout;
    operands given; /* in any layout */
    buffer staged[MAX_OUTPUTS];
    dnnl_stream_t stream;
    chain_step *steps;
    size_t count, scratch_used;
    bool is_refused;    /* oneDNN lacks one of the primitives, or is known to get it wrong */
    bool has_reference; /* one of them runs a reference loop */
} chain;

/* A post-op: binary if it has an operand, else eltwise. A list of them ends with a zeroed one. */
typedef struct {
    dnnl_alg_kind_t op;
    const buffer *operand;
    float alpha, beta;
} fused_op;

chain *chain_create(tp_layout layout);
runner *chain_finish(chain *self); /* destroys a refused chain, and then returns NULL */

/* Room in the chain's layout. All chains share this memory, since they never run at once. */
buffer chain_scratch(chain *self, tp_tensor tensor);
bool chain_owns(buffer value); /* whether it is scratch, which a primitive may overwrite */

/* The buffer itself if it has the chain's layout, or else scratch. chain_input adds the reorder
 * into that, and chain_store_outputs those out of it. */
buffer chain_staged(chain *self, buffer given);
buffer chain_input(chain *self, int index);
buffer chain_output(chain *self, int index);
void chain_store_outputs(chain *self);

/* Each of these appends a primitive. `indices` and `then` may be NULL. */
void chain_pool(chain *self, direction way, buffer dst, buffer src, const buffer *indices,
                const tp_pooling *window, const fused_op *then);
void chain_binary(chain *self, buffer dst, buffer a, dnnl_alg_kind_t op, buffer b,
                  const fused_op *then);
void chain_reorder(chain *self, buffer dst, buffer src, phase when);
void chain_reduce(chain *self, buffer dst, buffer src, dnnl_alg_kind_t op);
void chain_concat_channels(chain *self, buffer dst, const buffer *parts, int count);
void chain_relu_backward(chain *self, buffer dst, buffer grad, buffer result);

/* relu(src * scale + bias), as a batch normalization. `unit` has its means, then its variances. */
void chain_normalize(chain *self, buffer dst, buffer src, buffer scale, buffer bias, float *unit);

enum { MAX_RECIPES = 4, CHAIN_LAYOUTS = 3, CHAIN_VARIANTS = 2 * MAX_RECIPES * CHAIN_LAYOUTS };

/* The pool runs in `layout`, between reorders if the buffers have another. */
runner *onednn_open(const problem *job, const operands *data, tp_layout layout);

/* A variant is by hand if it rewrites the graph or slices the batch. NULL if it is of the other
 * sort, or needs a reference loop. Variant 0 is the first recipe, in NSPC, on the whole batch. */
runner *onednn_open_graph(const char *graph, const operands *data, int variant, bool by_hand);

double graph_tolerance(const char *graph);

#endif
