/* Random shapes, windows, nodes, layouts and options, weighted toward what kernels specialize. */
#ifndef TESTS_SUPPORT_DRAW_H
#define TESTS_SUPPORT_DRAW_H

#include "tests/support/scenario.h"

typedef enum {
    WINDOWS_SMALL,    /* kernels 2 and 3 at strides 1 and 2 */
    WINDOWS_DISJOINT, /* the stride is the kernel */
    WINDOWS_SLIDING,  /* kernels 4 to 31 at stride 1 */
    WINDOWS_WHOLE,    /* the whole plane, or nearly */
    WINDOWS_GENERAL,  /* dilation, gaps, and oversized or negative pads */
    WINDOWS_ANY
} window_family;

/* An f32 tensor of rank 3 to 5, now and then empty. */
tp_tensor draw_shape(random_source *source);

/* A max or an average with TP_WINDOW_PADDED that is valid for `src`. */
tp_pooling draw_pooling(random_source *source, const tp_tensor *src, window_family family);

/* As draw_pooling, with any window rule and now and then a divisor. */
tp_pooling draw_any_rule(random_source *source, const tp_tensor *src);

/* A max with few windows, whose kernel, stride, dilation and pads may be as large as is allowed. */
tp_pooling draw_vast_pooling(random_source *source, const tp_tensor *src, int64_t most_taps);

/* One of the two kinds of average. */
tp_pool_kind draw_average(random_source *source);

/* Makes the pooling one of `kind`, clearing the fields that the kind does not read. */
void set_kind(random_source *source, tp_pooling *pooling, tp_pool_kind kind);

/* Any type that has arithmetic. */
tp_type draw_type(random_source *source);

/* The same, or u32, s64 or u64. */
tp_type draw_any_type(random_source *source);

/* A drawn shape, of `type`. */
tp_tensor draw_typed_shape(random_source *source, tp_type type);

tp_tensor with_type(tp_tensor shape, tp_type type);

/* `shape` with some axes cut to size 1. */
tp_tensor draw_broadcast(random_source *source, tp_tensor shape);
tp_tensor per_channel(tp_tensor shape);

/* A new input, and a pool of it. */
int add_drawn_pool(scenario *s, window_family family);

/* An op that the type lacks becomes one that it has. */
int add_drawn_eltwise(scenario *s, int src, tp_eltwise_op op);

/* An eltwise node, or a binary one with a new input on either side. */
int add_drawn_post_op(scenario *s, int src);

tp_layout draw_dense_layout(random_source *source);

/* Makes `tensor` a view with permuted axes and gaps, in which no two elements overlap. */
void draw_view(random_source *source, tp_tensor *tensor);

/* Gives most inputs and outputs the layout `usual`, and the others any. */
void draw_layouts(scenario *s, tp_layout usual);

/* All but max_isa. */
void draw_options(scenario *s);

#endif
