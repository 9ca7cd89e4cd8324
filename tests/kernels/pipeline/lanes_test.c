/* Pipelines whose lanes are narrower or wider than 32 bits, and their exact quotients. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/draw.h"
#include "tests/support/draw_pipeline.h"
#include "tests/support/explanation.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

/* Whether the scenario's plan, with its programs, has these words. */
static bool plan_has(scenario *s, const char *words) {
    tp_device *device = create_device(1);
    trial t = {.scenario = s};
    trial_compile(&t, device);
    char *text = explanation_of(t.plan, TP_EXPLAIN_PROGRAMS);
    const bool found = strstr(text, words);
    free(text);
    tp_plan_destroy(t.plan);
    tp_device_destroy(device);
    return found;
}

static tp_tensor draw_image(random_source *source, tp_type type) {
    return (tp_tensor){type, .rank = 4,
                       .dims = {1, RANDOM_PICK(source, int64_t, 1, 1, 3, 8, 21, 70),
                                random_int(source, 1, 12),
                                random_int(source, 1, RANDOM_PICK(source, int64_t, 9, 90))}};
}

static tp_pooling draw_same_window(random_source *source, tp_pool_kind kind) {
    return (tp_pooling){
        kind,
        {random_int(source, 1, 5), random_int(source, 1, RANDOM_PICK(source, int64_t, 5, 30))},
        .stride = {1, 1},
        .window_rule = TP_WINDOW_SAME_UPPER};
}

static void check_in_some_tiles(scenario *s) {
    for (int turn = 0; turn < 2; turn++) {
        draw_pipeline_variant(s, draw_dense_layout(&s->random));
        check_on_every_isa(s);
    }
}

/* A window that slides along a row of noise meets most remainders, and ties among them. The noise
 * often lies at one end of the type, where a quotient has the fewest bits to spare. */
static void exact_average(scenario *s) {
    random_source *source = &s->random;
    const tp_type type =
        RANDOM_PICK(source, tp_type, TP_U8, TP_U8, TP_U16, TP_U16, TP_S16, TP_S8, TP_BOOL);
    const int64_t height = RANDOM_PICK(source, int64_t, 1, 1, 2, 3, 17);
    const int64_t width =
        random_int(source, 2, RANDOM_PICK(source, int64_t, 8, 20, 300) / (height > 3 ? 4 : 1));
    const int x =
        add_input(s, (tp_tensor){type, .rank = 4, .dims = {1, 1, height, 900}}, DATA_RANDOM);
    const int64_t low = (int64_t)ref_lowest(type), high = (int64_t)ref_highest(type);
    const int64_t first = RANDOM_PICK(source, int64_t, low, low, high - 1);
    const int64_t last = random_percent(source, 30) ? first + 1 : high;
    random_source noise = {.state = source->state};
    for (int64_t i = 0; i < height * 900; i++)
        s->values[x].at[i] = ref_exactly((double)random_int(&noise, first, last));
    tp_pooling mean = {
        RANDOM_PICK(source, tp_pool_kind, TP_POOL_AVG_INCLUDE_PAD, TP_POOL_AVG_EXCLUDE_PAD),
        {height, width},
        .stride = {1, 1}};
    if (random_percent(source, 30)) mean.pad_begin[1] = width - 1;
    if (random_percent(source, 25))
        mean.divisor = RANDOM_PICK(source, int64_t, 1, 3, 6, 1000, 70001);
    if (random_percent(source, 25))
        mean.type = RANDOM_PICK(source, tp_type, TP_S32, TP_U16, TP_F32, TP_F64);
    add_output(s, add_pool(s, x, mean));
    check_on_every_isa(s);
}

Test(lanes, averages_of_small_integers_round_half_to_even) { for_each_seed(250, exact_average); }

/* The taps alternate between the two highest values, so each mean is a tie or lies beside one. */
static void sum_past_s32(scenario *s) {
    const tp_type type = RANDOM_PICK(&s->random, tp_type, TP_U16, TP_S16, TP_S32);
    const int64_t kernel = random_int(&s->random, 33000, 33003), length = kernel + 20;
    const int x = add_input(s, (tp_tensor){type, .rank = 3, .dims = {1, 1, length}}, DATA_FLAT);
    for (int64_t i = 0; i < length; i++)
        s->values[x].at[i] = ref_exactly(ref_highest(type) - (double)(i % 2));
    add_output(s, add_pool(s, x, (tp_pooling){TP_POOL_AVG_EXCLUDE_PAD, .kernel = {kernel}}));
    check_on_every_isa(s);
    cr_expect(plan_has(s, "f64"));
}

Test(lanes, sliding_sums_that_outgrow_s32_are_exact_in_f64) { for_each_seed(6, sum_past_s32); }

/* The sum is 301 * 40001 + 150. Its quotient is just under a tie, which f32 would round it to. */
static void large_quotient(scenario *s) {
    enum { SIDE = 220, TAPS = SIDE * SIDE, DIVISOR = 301, SUM = DIVISOR * 40001 + DIVISOR / 2 };
    const int x =
        add_input(s, (tp_tensor){TP_U8, .rank = 4, .dims = {1, 1, SIDE, SIDE}}, DATA_FLAT);
    for (int i = 0; i < TAPS; i++) {
        const int share = (SUM + i) / TAPS;
        s->values[x].at[i] = ref_exactly(share);
    }
    const int mean = add_pool(
        s, x,
        (tp_pooling){TP_POOL_AVG_INCLUDE_PAD, {SIDE, SIDE}, .divisor = DIVISOR, .type = TP_U16});
    cr_assert(ref_is_exact(s->values[mean].at[0]) && s->values[mean].at[0].low == 40001);
    add_output(s, mean);
    check_on_every_isa(s);
}

Test(lanes, a_quotient_of_bytes_in_16_bits_is_rounded_once) { for_each_seed(1, large_quotient); }

static void narrow_morphology(scenario *s) {
    random_source *source = &s->random;
    const tp_type type = RANDOM_PICK(source, tp_type, TP_U8, TP_S8, TP_BOOL, TP_U16, TP_S16);
    const tp_tensor shape = draw_image(source, type);
    const int x = add_any_input(s, shape);
    int y = add_pool(s, x, draw_same_window(source, TP_POOL_MIN));
    y = add_pool(s, y,
                 draw_same_window(source, random_percent(source, 70) ? TP_POOL_MAX
                                                                     : TP_POOL_AVG_INCLUDE_PAD));
    y = add_binary(s, x, y, RANDOM_PICK(source, tp_binary_op, TP_SUB, TP_SUB_WRAP, TP_XOR));
    const tp_type other = RANDOM_PICK(source, tp_type, type, type, TP_BOOL, TP_U8, TP_S16);
    const int z = add_any_input(s, with_type(draw_broadcast(source, shape), other));
    const int mixed = add_binary(s, y, z, (tp_binary_op)random_int(source, TP_ADD, TP_XOR));
    add_output(s, add_convert(s, mixed, RANDOM_PICK(source, tp_type, TP_BOOL, TP_U8, TP_U16), 0));
    add_output(s, add_node(s, (ref_node){.op = REF_SELECT, .operands = {mixed, y, z}}));
    check_in_some_tiles(s);
}

Test(lanes, maps_and_windows_mix_8_and_16_bits) { for_each_seed(60, narrow_morphology); }

static void top_hat(scenario *s) {
    static const tp_type types[] = {TP_U8, TP_S8, TP_BOOL, TP_U16, TP_S16};
    const tp_pooling least = {
        TP_POOL_MIN, {3, 3}, .stride = {1, 1}, .window_rule = TP_WINDOW_SAME_UPPER};
    tp_pooling most = least;
    most.kind = TP_POOL_MAX;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        const int x =
            add_input(s, (tp_tensor){types[i], .rank = 4, .dims = {1, 1, 9, 512}}, DATA_RANDOM);
        const int hat = add_binary(s, x, add_pool(s, add_pool(s, x, least), most), TP_SUB);
        add_output(s, add_binary(s, hat, x, TP_LT));
        cr_expect(plan_has(s, ref_type_bytes(types[i]) == 1 ? "min_u8" : "min_u16"), "%s",
                  tp_type_name(types[i]));
        cr_expect(!plan_has(s, "_s32") && !plan_has(s, "a window at a time"), "%s",
                  tp_type_name(types[i]));
        check_on_every_isa(s);
        scenario_truncate(s, 0);
    }
}

Test(lanes, a_top_hat_stays_narrow) { for_each_seed(1, top_hat); }

/* Flat indices are made in 32 bits, and here share a loop with values of 64. */
static void long_extremes(scenario *s) {
    random_source *source = &s->random;
    const tp_tensor shape =
        draw_image(source, RANDOM_PICK(source, tp_type, TP_U32, TP_S64, TP_U64, TP_F64));
    const int x = add_any_input(s, shape);
    tp_pooling window =
        draw_same_window(source, random_percent(source, 50) ? TP_POOL_MAX : TP_POOL_MIN);
    if (random_percent(source, 30)) window.stride[0] = window.stride[1] = 2;
    const tp_index_format format =
        RANDOM_PICK(source, tp_index_format, TP_INDEX_WINDOW, TP_INDEX_PLANE, TP_INDEX_TENSOR);
    const bool has_indices = random_percent(source, 50);
    const int pool =
        has_indices ? add_pool_with_indices(s, x, window, format) : add_pool(s, x, window);
    const int other = has_indices
                          ? pool + 1
                          : add_any_input(s, with_type(draw_broadcast(source, shape_of(s, pool)),
                                                       draw_any_type(source)));
    add_output(s, add_binary(s, pool, other, (tp_binary_op)random_int(source, TP_MAX, TP_XOR)));
    add_output(s,
               add_convert(s, random_percent(source, 50) ? other : pool, draw_any_type(source), 0));
    if (has_indices && random_percent(source, 50)) add_output(s, other);
    if (has_indices && shape.type == TP_F64)
        add_output(
            s, add_backward(s, add_any_input(s, shape_of(s, pool)), other, format, shape, window));
    check_in_some_tiles(s);
}

Test(lanes, extremes_and_indices_of_64_bits_are_exact) { for_each_seed(100, long_extremes); }

static void flat_indices(scenario *s) {
    const int x = add_input(s, (tp_tensor){TP_F32, .rank = 4, .dims = {1, 1, 8, 256}}, DATA_RANDOM);
    const int pool = add_pool_with_indices(s, x, (tp_pooling){.kernel = {2, 2}, .stride = {2, 2}},
                                           TP_INDEX_PLANE);
    add_output(s, pool + 1);
    s->options.max_isa = TP_ISA_PORTABLE;
    cr_expect(plan_has(s, "load 4 x i32") && !plan_has(s, "load 2 x i32"));
    check_on_every_isa(s);
}

Test(lanes, flat_indices_alone_keep_lanes_of_32_bits) { for_each_seed(1, flat_indices); }

/* This looks like an average of dequantized bytes, but its products are in f64. */
static void scale_in_f64(scenario *s) {
    const tp_tensor shape = {TP_U8, .rank = 4, .dims = {1, 3, 8, 70}};
    const int x = add_convert(s, add_input(s, shape, DATA_RANDOM), TP_F32, 0);
    const int scale = add_input(s, with_type(per_channel(shape), TP_F64), DATA_RANDOM);
    add_output(s, add_pool(s, add_binary(s, x, scale, TP_MUL),
                           draw_same_window(&s->random, TP_POOL_AVG_INCLUDE_PAD)));
    check_in_some_tiles(s);
}

Test(lanes, bytes_may_be_scaled_in_f64_before_an_average) { for_each_seed(4, scale_in_f64); }

static void expect_refusal(tp_type a, tp_type b, int op, tp_status status, const char *words) {
    tp_graph *graph = NULL;
    cr_assert_eq(tp_graph_create(&graph), TP_OK);
    const tp_value x = tp_input(graph, &(tp_tensor){a, .rank = 3, .dims = {1, 1, 8}});
    const tp_value y = tp_input(graph, &(tp_tensor){b, .rank = 3, .dims = {1, 1, 8}});
    const tp_value result = op < TP_ADD ? tp_eltwise(graph, x, (tp_eltwise_op)op, 2.5F, 3)
                                        : tp_binary(graph, x, y, (tp_binary_op)op);
    cr_expect_eq(tp_describe(graph, result, &(tp_tensor){0}), status, "%s", words);
    cr_expect_not_null(strstr(tp_last_error(), words), "%s", tp_last_error());
    tp_graph_destroy(graph);
}

Test(lanes, an_op_that_a_type_lacks_is_refused_by_name) {
    expect_refusal(TP_F64, TP_F64, TP_TANH, TP_UNSUPPORTED, "tanh has no form in f64");
    expect_refusal(TP_F64, TP_F64, TP_POW, TP_UNSUPPORTED, "not 2.5");
    expect_refusal(TP_U32, TP_U32, TP_ABS, TP_INVALID_ARGUMENT, "src has type u32");
    expect_refusal(TP_S64, TP_S32, TP_ADD, TP_INVALID_ARGUMENT, "no add");
    expect_refusal(TP_F64, TP_U64, TP_MUL, TP_INVALID_ARGUMENT, "b has type u64");
    expect_refusal(TP_S32, TP_U8, TP_SUB_WRAP, TP_INVALID_ARGUMENT, "not s32 and u8");
    expect_refusal(TP_F32, TP_F32, TP_SUB_WRAP, TP_INVALID_ARGUMENT, "two integers of one type");
}
