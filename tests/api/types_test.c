/* Pools, eltwise and binary nodes in every type. */
#include <criterion/criterion.h>

#include "tests/support/draw.h"
#include "tests/support/enums.h"
#include "tests/support/hard_cases.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static int add_typed_pool(scenario *s, tp_type from, tp_type to) {
    tp_tensor shape = draw_typed_shape(&s->random, from);
    tp_pooling pooling = draw_pooling(&s->random, &shape, WINDOWS_ANY);
    pooling.type = to;
    if (ref_is_long(from))
        set_kind(&s->random, &pooling,
                 RANDOM_PICK(&s->random, tp_pool_kind, TP_POOL_MAX, TP_POOL_MIN));
    return add_pool(s, add_any_input(s, shape), pooling);
}

static void same_type(scenario *s) {
    add_output(s, add_typed_pool(s, (tp_type)random_int(&s->random, TP_BF16, TPI_TYPES - 1),
                                 TP_TYPE_AUTO));
    check_variants(s);
}

Test(types, pools_that_keep_their_type) { for_each_seed(800, same_type); }

static void every_pair(scenario *s) {
    TPI_FOR_EACH_TYPE (from) {
        TPI_FOR_EACH_TYPE (to) {
            add_output(s, add_typed_pool(s, from, to));
            check_variants(s);
            scenario_truncate(s, 0);
        }
    }
}

Test(types, every_pair_of_source_and_result) { for_each_seed(2, every_pair); }

Test(types, hard_cases) {
    FOR_EACH_ARITHMETIC_TYPE (type) {
        if (type != TP_F32) for_each_hard_pool(type, check_variants);
    }
}

/* The bits themselves are bound, since the reference would store one NaN for all. The window before
 * each pair is empty. */
Test(types, f8_maximum_of_every_pair) {
    enum { BYTES = 2 << 16 };
    static uint8_t bits[BYTES];
    for (int i = 0; i < BYTES; i++) bits[i] = (uint8_t)(i % 2 ? i >> 1 : i >> 9);
    for (tp_type type = TP_F8_E4M3; type <= TP_F8_E5M2; type++) {
        scenario *s = scenario_create(1);
        int src = add_input(s, (tp_tensor){type, .rank = 3, .dims = {1, BYTES / 2, 2}}, DATA_TIES);
        for (int i = 0; i < BYTES; i++)
            s->values[src].at[i] = ref_exactly(ref_load(type, &bits[i]));
        add_output(s,
                   add_pool(s, src, (tp_pooling){.kernel = {2}, .stride = {2}, .pad_begin = {2}}));
        for (int i = 0; i < test_isas()->count; i++) {
            s->options.max_isa = test_isas()->at[i];
            trial *t = trial_open(s, test_device());
            t->bindings[0].data = bits;
            trial_run(t);
            trial_verify(t);
            trial_close(t);
        }
        scenario_destroy(s);
    }
}

/* Sums at the type's limits, where a narrow accumulator wraps and an f32 one rounds. */
static void extreme_integers(scenario *s) {
    tp_type type = RANDOM_PICK(&s->random, tp_type, TP_S32, TP_S32, TP_S8, TP_U8, TP_S16, TP_U16);
    tp_tensor shape = draw_typed_shape(&s->random, type);
    double values[7];
    bool high = random_percent(&s->random, 60);
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        double inset = (double)random_int(&s->random, 0, 2);
        values[i] = high ? ref_highest(type) - inset : ref_lowest(type) + inset;
    }
    int src = add_literal(s, shape, values, COUNT_OF(values));
    add_output(s, add_pool(s, src, draw_pooling(&s->random, &shape, WINDOWS_ANY)));
    check_variants(s);
}

Test(types, integers_at_their_limits) { for_each_seed(150, extreme_integers); }

/* Every sum of s8 taps meets every divisor, so every tie does. */
Test(types, integer_averages_round_half_to_even) {
    scenario *s = scenario_create(1);
    for (int64_t taps = 2; taps <= 49; taps += scaled(100) < 100 ? 6 : 1) {
        int64_t sums = 255 * taps + 1;
        int src =
            add_input(s, (tp_tensor){.type = TP_S8, .rank = 3, .dims = {1, sums, taps}}, DATA_TIES);
        for (int64_t i = 0; i < sums * taps; i++) {
            int64_t share = (i / taps + i % taps) / taps;
            s->values[src].at[i] = ref_exactly((double)(INT8_MIN + share));
        }
        add_output(
            s, add_pool(s, src, (tp_pooling){.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {taps}}));
        s->nodes[src].tensor.layout = (tp_layout)(TP_NCSP + taps / 2 % 4);
        check_on_every_isa(s);
        scenario_truncate(s, 0);
    }
    scenario_destroy(s);
}

/* The largest sums lie next to a tie, where f32 would round the quotient the wrong way. */
Test(types, averages_of_16_bits_round_half_to_even) {
    static const int64_t kernels[] = {2, 3, 6, 127, 128, 129, 254, 255, 256, 257, 258, 259, 1001};
    scenario *s = scenario_create(1);
    for (size_t k = 0; k < 2 * COUNT_OF(kernels); k++) {
        const tp_type type = k % 2 ? TP_S16 : TP_U16;
        const int64_t taps = kernels[k / 2], sums = 12;
        const int src = add_input(
            s,
            (tp_tensor){type, (tp_layout)(TP_NCSP + k / 2 % 4), .rank = 3, .dims = {1, sums, taps}},
            DATA_TIES);
        for (int64_t i = 0; i < sums * taps; i++) {
            const int64_t sum = i / taps, raised = taps / 2 - 1 + sum % 3;
            const int64_t inset = 1 + sum / 3 - (i % taps < raised);
            s->values[src].at[i] = ref_exactly(ref_highest(type) - (double)inset);
        }
        add_output(
            s, add_pool(s, src, (tp_pooling){.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {taps}}));
        check_on_every_isa(s);
        scenario_truncate(s, 0);
    }
    scenario_destroy(s);
}

static void post_ops(scenario *s) {
    int value = add_typed_pool(s, draw_type(&s->random),
                               RANDOM_PICK(&s->random, tp_type, TP_TYPE_AUTO, TP_F32));
    for (int64_t left = random_int(&s->random, 1, 3); left > 0; left--)
        value = add_drawn_post_op(s, value);
    if (random_percent(&s->random, 40))
        value = add_convert(s, value, draw_any_type(&s->random), TP_OVERFLOW_SATURATE);
    add_output(s, value);
    check_variants(s);
}

Test(types, fusion_keeps_each_node_s_rounding) { for_each_seed(300, post_ops); }

static void eltwise(scenario *s) {
    int src = add_any_input(s, draw_typed_shape(&s->random, draw_type(&s->random)));
    add_output(s, add_drawn_eltwise(s, src,
                                    (tp_eltwise_op)random_int(&s->random, 0, TPI_ELTWISE_OPS - 1)));
    check_variants(s);
}

Test(types, eltwise_ops) { for_each_seed(250, eltwise); }

static int add_operand(scenario *s, tp_tensor shape) {
    if (random_percent(&s->random, 50)) shape = draw_broadcast(&s->random, shape);
    return add_any_input(s, with_type(shape, draw_type(&s->random)));
}

static void binary(scenario *s) {
    tp_tensor shape = draw_shape(&s->random);
    int a = add_operand(s, shape);
    int b = add_operand(s, shape);
    add_output(s, add_binary(s, a, b, (tp_binary_op)random_int(&s->random, TP_ADD, TP_XOR)));
    check_variants(s);
}

static void exact_binary(scenario *s) {
    random_source *random = &s->random;
    const tp_tensor shape = draw_typed_shape(random, draw_any_type(random));
    const tp_type other = random_percent(random, 50) ? shape.type : draw_any_type(random);
    const int a = add_any_input(s, shape),
              b = add_any_input(s, with_type(draw_broadcast(random, shape), other));
    add_output(s, add_binary(s, a, b, (tp_binary_op)random_int(random, TP_MAX, TP_XOR)));
    add_output(s, add_node(s, (ref_node){.op = REF_SELECT, .operands = {b, a, b}}));
    add_output(s, add_eltwise(s, a, TP_NOT, 0, 0));
    if (other == shape.type && ref_is_integer(other))
        add_output(s, add_binary(s, a, b, TP_SUB_WRAP));
    check_variants(s);
}

Test(types, exact_ops_of_any_types) { for_each_seed(150, exact_binary); }

Test(types, binary_ops_of_mixed_types) { for_each_seed(300, binary); }

static void selection(scenario *s) {
    tp_tensor shape = draw_shape(&s->random);
    ref_node node = {.op = REF_SELECT};
    for (int i = 0; i < 3; i++) node.operands[i] = add_operand(s, shape);
    if (random_percent(&s->random, 70))
        fill_cycle(&s->values[0], (double[]){0, 1, -0.0, NAN, 0, -2, 0x1p-149}, 7);
    add_output(s, add_node(s, node));
    check_variants(s);
}

Test(types, select_of_mixed_types) { for_each_seed(150, selection); }

Test(types, s32_is_exact_and_saturates) {
    static const double edges[] = {
        INT32_MIN, INT32_MIN + 1, -16777217, -46341,        -7,       -1, 0, 1, 2, 3,
        46341,     16777216,      16777217,  INT32_MAX - 1, INT32_MAX};
    enum { EDGES = COUNT_OF(edges) };
    scenario *s = scenario_create(1);
    int a = add_literal(s, (tp_tensor){.type = TP_S32, .rank = 3, .dims = {1, EDGES, EDGES}}, edges,
                        EDGES);
    int b = add_literal(s, per_channel(shape_of(s, a)), edges, EDGES);
    FOR_EACH_BINARY_OP (op) add_output(s, add_binary(s, a, b, op));
    add_output(s, add_eltwise(s, a, TP_RELU, 0, 0));
    add_output(s, add_eltwise(s, a, TP_CLIP, -1e9F, 3e9F));
    check_every_combination(s);
    scenario_destroy(s);
}
