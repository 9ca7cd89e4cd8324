/* f32 graphs of several nodes. */
#include <criterion/criterion.h>

#include "tests/support/draw.h"
#include "tests/support/enums.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static int add_post_ops(scenario *s, int value, int64_t most) {
    for (int64_t left = random_int(&s->random, 1, most); left > 0; left--)
        value = add_drawn_post_op(s, value);
    return value;
}

static int add_pool_of(scenario *s, int src) {
    tp_tensor shape = shape_of(s, src);
    return add_pool(s, src, draw_pooling(&s->random, &shape, WINDOWS_ANY));
}

static void post_ops(scenario *s) {
    add_output(s, add_post_ops(s, add_drawn_pool(s, WINDOWS_ANY), 5));
    check_variants(s);
}

Test(graphs, post_op_chains) { for_each_seed(400, post_ops); }

static int add_channel_op(scenario *s, int value, tp_binary_op op) {
    tp_tensor shape = per_channel(shape_of(s, value));
    if (random_percent(&s->random, 15)) shape.dims[1] = 1;
    int other = add_any_input(s, shape);
    return random_percent(&s->random, 70) ? add_binary(s, value, other, op)
                                          : add_binary(s, other, value, op);
}

static void epilogue(scenario *s) {
    int value = add_drawn_pool(s, WINDOWS_ANY);
    if (random_percent(&s->random, 70)) value = add_channel_op(s, value, TP_MUL);
    if (random_percent(&s->random, 70)) value = add_channel_op(s, value, TP_ADD);
    if (random_percent(&s->random, 80))
        value =
            add_drawn_eltwise(s, value, RANDOM_PICK(&s->random, tp_eltwise_op, TP_RELU, TP_CLIP));
    if (random_percent(&s->random, 20)) value = add_drawn_post_op(s, value);
    add_output(s, value);
    check_variants(s);
}

Test(graphs, scale_bias_and_clamp) { for_each_seed(500, epilogue); }

static void every_eltwise(scenario *s) {
    int src = add_any_input(s, draw_shape(&s->random));
    FOR_EACH_ELTWISE_OP (op) {
        add_output(s, add_drawn_eltwise(s, src, op));
        check_variants(s);
        scenario_truncate(s, 1);
    }
}

Test(graphs, each_eltwise_op_alone) { for_each_seed(20, every_eltwise); }

static void binary(scenario *s) {
    tp_tensor shape = draw_shape(&s->random);
    int a = add_any_input(s, random_percent(&s->random, 50) ? shape
                                                            : draw_broadcast(&s->random, shape));
    int b = add_any_input(s, draw_broadcast(&s->random, shape));
    add_output(s, add_binary(s, a, b, (tp_binary_op)random_int(&s->random, TP_ADD, TP_GE)));
    check_variants(s);
}

Test(graphs, binary_ops_alone) { for_each_seed(400, binary); }

static void every_broadcast(scenario *s) {
    tp_tensor shape = {
        .rank = 5, .dims = {2, random_int(&s->random, 2, 20), 3, 2, random_int(&s->random, 2, 20)}};
    int pool = add_pool(s, add_any_input(s, shape),
                        (tp_pooling){.kernel = {1, 1, 2}, .pad_end = {0, 0, 1}});
    for (int cut = 0; cut < 1 << TP_MAX_RANK; cut++) {
        tp_tensor small = shape;
        for (int axis = 0; axis < TP_MAX_RANK; axis++)
            if (cut >> axis & 1) small.dims[axis] = 1;
        int other = add_input(s, small, DATA_RANDOM);
        add_output(s, random_percent(&s->random, 50) ? add_binary(s, pool, other, TP_SUB)
                                                     : add_binary(s, other, pool, TP_SUB));
        check_variants(s);
        scenario_truncate(s, other);
    }
}

Test(graphs, every_broadcast_after_a_pool) { for_each_seed(4, every_broadcast); }

/* The pool is the operand that broadcasts, as in a squeeze-and-excite block. */
static void gate(scenario *s) {
    tp_tensor shape = draw_shape(&s->random);
    tp_pooling pooling = {
        .kind = RANDOM_PICK(&s->random, tp_pool_kind, TP_POOL_MAX, TP_POOL_AVG_INCLUDE_PAD)};
    for (int i = 0; i < shape.rank - 2; i++)
        pooling.kernel[i] = random_percent(&s->random, 75) ? shape.dims[2 + i] : 1;
    int src = add_any_input(s, shape);
    int weights = add_eltwise(s, add_pool(s, src, pooling), TP_LINEAR, 0.5F, 1);
    add_output(s, random_percent(&s->random, 50) ? add_binary(s, src, weights, TP_MUL)
                                                 : add_binary(s, weights, src, TP_MUL));
    check_variants(s);
}

Test(graphs, a_pool_that_broadcasts) { for_each_seed(80, gate); }

static void layout_only(scenario *s) {
    add_output(s, add_any_input(s, draw_shape(&s->random)));
    check_every_combination(s);
}

Test(graphs, a_change_of_layout_alone) { for_each_seed(30, layout_only); }

static void chain(scenario *s) {
    int value = add_any_input(s, draw_shape(&s->random));
    for (int64_t pools = random_int(&s->random, 2, 3); pools > 0; pools--) {
        if (random_percent(&s->random, 30)) value = add_drawn_post_op(s, value);
        value = add_pool_of(s, value);
        if (pools == 1 || random_percent(&s->random, 20)) add_output(s, value);
    }
    check_variants(s);
}

Test(graphs, chains_of_pools) { for_each_seed(250, chain); }

static bool broadcasts_with(tp_tensor a, tp_tensor b) {
    for (int axis = 0; axis < a.rank; axis++)
        if (a.dims[axis] != b.dims[axis] && b.dims[axis] != 1) return false;
    return true;
}

static int add_consumer(scenario *s) {
    int a = (int)random_int(&s->random, 0, s->count - 1);
    int b = (int)random_int(&s->random, 0, s->count - 1);
    if (random_percent(&s->random, 60) && broadcasts_with(shape_of(s, a), shape_of(s, b)))
        return add_binary(s, a, b, (tp_binary_op)random_int(&s->random, TP_ADD, TP_MIN));
    return random_percent(&s->random, 45) ? add_pool_of(s, a) : add_drawn_post_op(s, a);
}

/* Outputs may repeat a value or an input, and some nodes and inputs reach none. */
static void branches(scenario *s) {
    int last = add_drawn_pool(s, WINDOWS_SMALL);
    for (int64_t left = random_int(&s->random, 2, 8); left > 0; left--) last = add_consumer(s);
    add_output(s, last);
    for (int64_t left = random_int(&s->random, 1, 4); left > 0; left--)
        add_output(s, (int)random_int(&s->random, 0, last));
    check_variants(s);
}

Test(graphs, shared_values_and_several_outputs) { for_each_seed(250, branches); }

static void window_indices(scenario *s) {
    tp_tensor shape = draw_shape(&s->random);
    tp_pooling pooling = draw_pooling(&s->random, &shape, WINDOWS_ANY);
    set_kind(&s->random, &pooling, TP_POOL_MAX);
    int maxima = add_pool_with_indices(s, add_any_input(s, shape), pooling, TP_INDEX_WINDOW);
    if (random_percent(&s->random, 50)) add_output(s, maxima);
    if (random_percent(&s->random, 30)) add_output(s, add_drawn_post_op(s, maxima));
    add_output(s, maxima + 1);
    check_variants(s);
}

Test(graphs, maxima_with_window_indices) { for_each_seed(300, window_indices); }

/* The chains of quantization. Quotients lie at and beside ties. */
static void affine_chains(scenario *s) {
    const tp_tensor shape = {.rank = 3, .dims = {1, 3, 700}};
    const double scale = RANDOM_PICK(&s->random, float, 0.1F, 3, -0.7F, 1e-38F, 1e36F, 0.25F);
    const int x = add_any_input(s, shape);
    for (int64_t i = 0; i < ref_count(&shape); i += random_int(&s->random, 1, 40)) {
        const float tie = (float)(scale * ((double)random_int(&s->random, -130, 130) + 0.5));
        s->values[x].at[i] =
            ref_exactly(nextafterf(tie, RANDOM_PICK(&s->random, float, tie, 0, INFINITY)));
    }
    const int scales = random_percent(&s->random, 70)
                           ? add_literal(s, draw_broadcast(&s->random, shape), &scale, 1)
                           : add_any_input(s, draw_broadcast(&s->random, shape));
    const int zero = add_input(s, per_channel(shape), DATA_TIES);
    const int rounded = add_eltwise(s, add_binary(s, x, scales, TP_DIV), TP_ROUND, 0, 0);
    add_output(s, add_binary(s, rounded, zero, TP_ADD));
    const int real = add_binary(s, add_binary(s, x, zero, TP_SUB), scales, TP_MUL);
    add_output(s, add_binary(s, add_binary(s, add_binary(s, real, zero, TP_ADD), x, TP_MUL), scales,
                             TP_ADD));
    check_variants(s);
}

Test(graphs, quantizing_and_affine_chains) { for_each_seed(100, affine_chains); }
