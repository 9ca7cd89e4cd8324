#include "tests/support/hard_cases.h"

#include <criterion/criterion.h>

typedef struct {
    int64_t count;
    double at[10];
} list;

#define LIST(...)                                                                                  \
    {                                                                                              \
        COUNT_OF(((double[]){__VA_ARGS__})), { __VA_ARGS__ }                                       \
    }
#define ROW(width)                                                                                 \
    {                                                                                              \
        .rank = 3, .dims = { 1, 1, width }                                                         \
    }
#define PLANE(height, width)                                                                       \
    {                                                                                              \
        .rank = 4, .dims = { 1, 1, height, width }                                                 \
    }

typedef struct {
    const char *name;
    tp_tensor src;
    list data; /* repeated; if empty, the source counts up from `first` */
    double first;
    tp_pooling pooling;
    int64_t result_count;
    list answer; /* the result's first values */
} pool_case;

/* clang-format off */
static const pool_case PADDED_POOLS[] = {
    {.name = "ceil mode adds no window past the input", .src = PLANE(6, 7),
     .pooling = {.kernel = {1, 1}, .stride = {2, 2}, .ceil_mode = true},
     .result_count = 12, .answer = LIST(0, 2, 4, 6, 14)},
    {.name = "ceil mode adds no window in the padding", .src = {.rank = 4, .dims = {1, 3, 17, 17}},
     .pooling = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .kernel = {2, 2}, .stride = {2, 2},
                 .pad_begin = {1, 1}, .pad_end = {1, 1}, .ceil_mode = true},
     .result_count = 243, .answer = LIST(0, 1.5, 3.5)},
    {.name = "ceil mode with a kernel beyond the input", .src = ROW(16),
     .pooling = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .kernel = {32}, .stride = {32}, .ceil_mode = true},
     .result_count = 1, .answer = LIST(7.5)},
    {.name = "the overhang is no part of the divisor", .src = PLANE(4, 4), .first = 1,
     .pooling = {.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {3, 3}, .stride = {2, 2},
                 .pad_begin = {1, 1}, .pad_end = {1, 1}, .ceil_mode = true},
     .result_count = 9, .answer = LIST(14.0 / 9, 10.0 / 3, 2, 19.0 / 3, 11, 6, 4.5, 7.5, 4)},
    {.name = "padding on one side", .src = PLANE(2, 2), .data = LIST(1),
     .pooling = {.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {2, 2}, .pad_end = {1, 1}},
     .result_count = 4, .answer = LIST(1, 0.5, 0.5, 0.25)},
    {.name = "a negative pad changes no divisor", .src = ROW(4), .first = 1,
     .pooling = {.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {2}, .stride = {2}, .pad_end = {-1},
                 .ceil_mode = true},
     .result_count = 2, .answer = LIST(1.5, 3.5)},
    {.name = "all NaN", .src = PLANE(3, 3), .data = LIST(NAN), .pooling = {.kernel = {3, 3}},
     .result_count = 1, .answer = LIST(NAN)},
    {.name = "a NaN in every lane", .src = {.rank = 4, .dims = {1, 17, 2, 2}},
     .data = LIST(1, NAN, 3, 2), .pooling = {.kernel = {2, 2}},
     .result_count = 17, .answer = LIST(NAN, NAN)},
    {.name = "NaN ignored", .src = ROW(4), .data = LIST(1, NAN, -INFINITY, NAN),
     .pooling = {.kernel = {2}, .stride = {2}, .nan = TP_NAN_IGNORE},
     .result_count = 2, .answer = LIST(1, -0x1.fffffep127)},
    {.name = "all -inf", .src = PLANE(2, 2), .data = LIST(-INFINITY), .pooling = {.kernel = {2, 2}},
     .result_count = 1, .answer = LIST(-INFINITY)},
    {.name = "padding is not a value", .src = ROW(2), .data = LIST(-3, -2),
     .pooling = {.kernel = {2}, .pad_begin = {1}, .pad_end = {1}},
     .result_count = 3, .answer = LIST(-3, -2, -2)},
    {.name = "no real tap", .src = ROW(2),
     .pooling = {.kernel = {2}, .dilation = {3}, .pad_begin = {1}, .pad_end = {1}},
     .result_count = 1, .answer = LIST(-INFINITY)},
    {.name = "a tail of 3 channels", .src = {.rank = 3, .dims = {1, 3, 2}},
     .pooling = {.kernel = {2}}, .result_count = 3, .answer = LIST(1, 3, 5)},
    {.name = "three axes", .src = {.rank = 5, .dims = {2, 3, 3, 4, 4}},
     .pooling = {.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {2, 2, 2}, .stride = {2, 2, 2}},
     .result_count = 24, .answer = LIST(10.5, 12.5, 18.5, 20.5, 58.5)},
};

static const pool_case OTHER_POOLS[] = {
    {.name = "SAME lower", .src = ROW(5), .first = 1,
     .pooling = {.kernel = {2}, .stride = {2}, .window_rule = TP_WINDOW_SAME_LOWER},
     .result_count = 3, .answer = LIST(1, 3, 5)},
    {.name = "SAME with dilation", .src = ROW(5), .first = 1,
     .pooling = {.kernel = {2}, .dilation = {2}, .window_rule = TP_WINDOW_SAME_UPPER},
     .result_count = 5, .answer = LIST(2, 3, 4, 5, 4)},
    {.name = "adaptive windows overlap", .src = ROW(5), .first = 1,
     .pooling = {.kind = TP_POOL_AVG_INCLUDE_PAD, .window_rule = TP_WINDOW_ADAPTIVE, .output_size = {3}},
     .result_count = 3, .answer = LIST(1.5, 3, 4.5)},
    {.name = "a tie rounds to even", .src = {.type = TP_S8, .rank = 3, .dims = {1, 1, 14}},
     .data = LIST(6, 7), .pooling = {.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {14}},
     .result_count = 1, .answer = LIST(6)},
    {.name = "an s32 sum does not wrap", .src = {.type = TP_S32, .rank = 3, .dims = {1, 1, 2}},
     .data = LIST(2000000000), .pooling = {.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {2}},
     .result_count = 1, .answer = LIST(2000000000)},
    {.name = "an s32 max skips f32", .src = {.type = TP_S32, .rank = 3, .dims = {1, 1, 2}},
     .data = LIST(16777217, 0), .pooling = {.kernel = {2}},
     .result_count = 1, .answer = LIST(16777217)},
    {.name = "Lp takes magnitudes", .src = ROW(2), .data = LIST(-1, -2),
     .pooling = {.kind = TP_POOL_LP, .kernel = {2}, .p = 1}, .result_count = 1, .answer = LIST(3)},
};
/* clang-format on */

/* The range must also be narrow, or any answer would do. */
static void expect(scenario *s, int node, list answer, const char *name) {
    const ref_array *result = &s->values[node];
    cr_assert_geq(ref_count(&result->shape), answer.count, "%s", name);
    for (int64_t i = 0; i < answer.count; i++) {
        ref_range r = result->at[i];
        double x = result->shape.type == TP_F32 ? (float)answer.at[i] : answer.at[i];
        bool narrow =
            ref_is_exact(r) || (result->shape.type == TP_F32 && r.high - r.low < 1e-5 * fabs(x));
        cr_assert(ref_admits(r, x) && narrow, "%s: [%g, %g] for %g", name, r.low, r.high, x);
    }
    add_output(s, node);
}

static int add_list(scenario *s, tp_tensor tensor, list data) {
    return add_literal(s, tensor, data.at, data.count);
}

static void check_pool_case(const pool_case *c, tp_type type, void (*check)(scenario *)) {
    scenario *s = scenario_create(1);
    tp_tensor tensor = c->src;
    if (!tensor.type) tensor.type = type;
    int src = add_list(s, tensor, c->data.count ? c->data : (list)LIST(0));
    for (int64_t i = 0; !c->data.count && i < ref_count(&tensor); i++)
        s->values[src].at[i] =
            ref_exactly(ref_round(c->first + (double)i, type, TP_OVERFLOW_SATURATE));
    int pool = add_pool(s, src, c->pooling);
    cr_assert_eq(ref_count(&s->values[pool].shape), c->result_count, "%s", c->name);
    expect(s, pool, type == TP_F32 ? c->answer : (list){0}, c->name);
    check(s);
    scenario_destroy(s);
}

void for_each_hard_pool(tp_type type, void (*check)(scenario *)) {
    for (size_t i = 0; i < COUNT_OF(PADDED_POOLS); i++)
        check_pool_case(&PADDED_POOLS[i], type, check);
}

/* Adds a max pool of node 0 and its backward, and returns the gradient of the source. */
static int add_round_trip(scenario *s, tp_pooling pooling, list gradients, list indices) {
    int pool = add_pool_with_indices(s, 0, pooling, TP_INDEX_PLANE);
    expect(s, pool + 1, indices, "indices");
    int grad = add_list(s, shape_of(s, pool), gradients);
    return add_backward(s, grad, pool + 1, TP_INDEX_PLANE, shape_of(s, 0), pooling);
}

static void gradient_of_minus_infinity(scenario *s) {
    add_list(s, (tp_tensor)PLANE(2, 2), (list)LIST(-INFINITY));
    int back = add_round_trip(s, (tp_pooling){.kernel = {2, 2}}, (list)LIST(5), (list)LIST(0));
    expect(s, back, (list)LIST(5, 0, 0, 0), __func__);
}

static void gradient_of_no_tap(scenario *s) {
    add_list(s, (tp_tensor)ROW(2), (list)LIST(1, 2));
    tp_pooling pooling = {.kernel = {2}, .dilation = {3}, .pad_begin = {1}, .pad_end = {1}};
    expect(s, add_round_trip(s, pooling, (list)LIST(5), (list)LIST(-1)), (list)LIST(0, 0),
           __func__);
}

static void narrow_gradients_sum_in_f32(scenario *s) {
    add_list(s, (tp_tensor){.type = TP_BF16, .rank = 3, .dims = {1, 1, 5}},
             (list)LIST(0, 0, 9, 0, 0));
    int back =
        add_round_trip(s, (tp_pooling){.kernel = {3}}, (list)LIST(256, 1, 1), (list)LIST(2, 2, 2));
    expect(s, back, (list)LIST(0, 0, 258, 0, 0), __func__);
}

static void window_indices_widen_at_256_taps(scenario *s) {
    int src = add_list(s, (tp_tensor)ROW(256), (list)LIST(0));
    s->values[src].at[255] = ref_exactly(1);
    int narrow = add_pool_with_indices(s, src, (tp_pooling){.kernel = {255}}, TP_INDEX_WINDOW) + 1;
    int wide = add_pool_with_indices(s, src, (tp_pooling){.kernel = {256}}, TP_INDEX_WINDOW) + 1;
    cr_assert(shape_of(s, narrow).type == TP_U8 && shape_of(s, wide).type == TP_S32);
    expect(s, narrow, (list)LIST(0, 254), __func__);
    expect(s, wide, (list)LIST(255), __func__);
}

static void quantized_padding_is_real_zero(scenario *s) {
    int src = add_list(s, (tp_tensor){.type = TP_U8, .rank = 3, .dims = {1, 1, 2}}, (list)LIST(14));
    int scale = add_list(s, (tp_tensor)ROW(1), (list)LIST(0.5));
    int zero =
        add_list(s, (tp_tensor){.type = TP_U8, .rank = 3, .dims = {1, 1, 1}}, (list)LIST(10));
    int real = add_node(s, (ref_node){.op = REF_DEQUANTIZE, .operands = {src, scale, zero}});
    int pool = add_pool(s, real,
                        (tp_pooling){.kind = TP_POOL_AVG_INCLUDE_PAD,
                                     .kernel = {2},
                                     .stride = {2},
                                     .pad_begin = {1},
                                     .pad_end = {1}});
    ref_node quantize = {.op = REF_QUANTIZE, .operands = {pool, scale, zero}, .tensor.type = TP_U8};
    expect(s, add_node(s, quantize), (list)LIST(12, 12), __func__);
}

void for_each_hard_graph(void (*check)(scenario *)) {
    for (size_t i = 0; i < COUNT_OF(OTHER_POOLS); i++)
        check_pool_case(&OTHER_POOLS[i], TP_F32, check);
    void (*const builders[])(scenario *) = {
        gradient_of_minus_infinity, gradient_of_no_tap, narrow_gradients_sum_in_f32,
        window_indices_widen_at_256_taps, quantized_padding_is_real_zero};
    for (size_t i = 0; i < COUNT_OF(builders); i++) {
        scenario *s = scenario_create(1);
        builders[i](s);
        check(s);
        scenario_destroy(s);
    }
}

void for_each_impossible_pool(void (*check)(const tp_tensor *, const tp_pooling *)) {
    check(&(tp_tensor)ROW(4), &(tp_pooling){.kernel = {3}, .stride = {2}, .dilation = {2}});
    check(&(tp_tensor)ROW(8), &(tp_pooling){.kernel = {1LL << 32}, .dilation = {1LL << 32}});
    check(&(tp_tensor){.rank = 5, .dims = {1, 1, 1, 1, 1}},
          &(tp_pooling){.kernel = {536870912, 536870912, 536870912},
                        .dilation = {1879048192, 1879048192, 1879048192},
                        .ceil_mode = true});
}
