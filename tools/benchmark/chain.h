/* A list of oneDNN primitives that run one after another. Each call appends to the list. */
#ifndef TOOLS_BENCHMARK_CHAIN_H
#define TOOLS_BENCHMARK_CHAIN_H

#include "tools/benchmark/onednn_desc.h"

typedef struct chain_step chain_step;

typedef struct {
    chain_step *steps;
    size_t count;
    bool is_refused;    /* oneDNN lacks one of the primitives, or is known to get it wrong */
    bool has_reference; /* one of them runs a reference loop */
} chain;

/* A post-op: binary if it has an operand, else eltwise. */
typedef struct {
    dnnl_alg_kind_t op;
    const buffer *operand;
    float alpha, beta;
} fused_op;

#define THEN(...) ((const fused_op[]){__VA_ARGS__, {0}})

/* The same along both spatial axes. Averages exclude the padding. */
typedef struct {
    bool is_max;
    int64_t kernel, stride, pad;
} square_window;

/* `then` may be NULL. */
void chain_pool(chain *self, buffer dst, buffer src, square_window window, const fused_op *then);
void chain_binary(chain *self, buffer dst, buffer a, dnnl_alg_kind_t op, buffer b,
                  const fused_op *then);

void chain_reorder(chain *self, buffer dst, buffer src);
void chain_reduce(chain *self, buffer dst, buffer src, dnnl_alg_kind_t op);
void chain_concat_channels(chain *self, buffer dst, const buffer *parts, int count);

/* relu(src * scale + bias), as a batch normalization. `unit` holds its means, then its variances.
 */
void chain_normalize(chain *self, buffer dst, buffer src, buffer scale, buffer bias, float *unit);

void chain_pool_with_indices(chain *self, buffer dst, buffer indices, buffer src,
                             square_window window);
void chain_pool_backward(chain *self, buffer dst, buffer grad, buffer indices,
                         square_window window);
void chain_relu_backward(chain *self, buffer dst, buffer grad, buffer result);

void chain_run(const chain *self, dnnl_stream_t stream);
void chain_destroy(chain *self);

#endif
