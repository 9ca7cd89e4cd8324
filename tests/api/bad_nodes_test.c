/* Window rules, indices, gradients and conversions that must be refused. */
#include <criterion/criterion.h>

#include <math.h>

#include "tests/support/enums.h"
#include "tests/support/refusal.h"
#include "tests/support/suite.h"

#define POOL(...) compile_pool(&SRC, &(tp_pooling){__VA_ARGS__})

static const tp_tensor SRC = {.rank = 3, .dims = {2, 3, 8}};
static const tp_pooling MAX = {.kernel = {2}, .stride = {2}};
static const tp_pooling AVERAGE = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .kernel = {2}, .stride = {2}};

static tp_graph *graph;

static void start_graph(void) { graph = create_graph(); }
static void drop_graph(void) { tp_graph_destroy(graph); }

TestSuite(bad_nodes, .init = start_graph, .fini = drop_graph);

static tp_value input(tp_type type, int64_t width) {
    return tp_input(graph, &(tp_tensor){.type = type, .rank = 3, .dims = {2, 3, width}});
}

static tp_status compile_value(tp_value value) {
    tp_output(graph, value, NULL);
    tp_status status = compile_and_destroy(graph, NULL);
    start_graph();
    return status;
}

Test(bad_nodes, fields_that_a_rule_does_not_read) {
    EXPECT_INVALID(POOL(.window_rule = TP_WINDOW_SAME_UPPER, .kernel = {2}, .pad_end = {1}),
                   "pad_end");
    EXPECT_INVALID(POOL(.window_rule = TP_WINDOW_SAME_LOWER, .kernel = {2}, .ceil_mode = true),
                   "ceil_mode");
    EXPECT_INVALID(POOL(.window_rule = TP_WINDOW_GLOBAL, .kernel = {8}), "kernel");
    EXPECT_INVALID(POOL(.window_rule = TP_WINDOW_ADAPTIVE, .output_size = {2}, .stride = {1}),
                   "stride");
}

Test(bad_nodes, fields_that_a_kind_or_a_rank_does_not_read) {
    EXPECT_INVALID(POOL(.kind = TP_POOL_LP, .kernel = {2}, .nan = TP_NAN_IGNORE), "nan");
    EXPECT_INVALID(POOL(.kernel = {2, 2}), "kernel");
    EXPECT_INVALID(POOL(.kernel = {2}, .stride = {2, 0, 2}), "stride");
    EXPECT_INVALID(POOL(.kernel = {2}, .dilation = {1, 2}), "dilation");
    EXPECT_INVALID(POOL(.kernel = {2}, .pad_begin = {0, 1}), "pad_begin");
    EXPECT_INVALID(POOL(.kernel = {2}, .pad_end = {0, 0, -1}), "pad_end");
    EXPECT_INVALID(POOL(.window_rule = TP_WINDOW_ADAPTIVE, .output_size = {2, 2}), "output_size");
}

Test(bad_nodes, sizes_divisors_and_powers) {
    EXPECT_INVALID(POOL(.window_rule = TP_WINDOW_ADAPTIVE), "output_size");
    EXPECT_INVALID(POOL(.window_rule = TP_WINDOW_ADAPTIVE, .output_size = {INT64_MAX}),
                   "output_size|dims");
    EXPECT_INVALID(POOL(.kind = TP_POOL_AVG_INCLUDE_PAD, .kernel = {2}, .divisor = -1), "divisor");
    EXPECT_INVALID(POOL(.kind = TP_POOL_LP, .kernel = {2}, .p = -1), "p");
    EXPECT_INVALID(POOL(.kind = TP_POOL_LP, .kernel = {2}, .p = -INFINITY), "p");
    EXPECT_INVALID(POOL(.kind = TP_POOL_SUM, .kernel = {2}, .divisor = 2), "divisor");
    EXPECT_INVALID(POOL(.kind = TP_POOL_SUM, .kernel = {2}, .min_count = 2), "min_count");
    EXPECT_INVALID(POOL(.kernel = {2}, .nan = TP_NAN_IGNORE, .min_count = 2), "min_count");
    EXPECT_INVALID(POOL(.kind = TP_POOL_SUM, .kernel = {2}, .nan = TP_NAN_IGNORE, .min_count = -1),
                   "min_count");
    EXPECT_INVALID(POOL(.kind = TP_POOL_LP, .kernel = {2}, .p = NAN), "p");
}

static tp_status compile_indices(const tp_pooling *pooling, tp_index_format format) {
    tp_value indices = {1};
    tp_pool_with_indices(graph, input(TP_F32, 8), pooling, format, &indices);
    return compile_value(indices);
}

Test(bad_nodes, indices) {
    EXPECT_INVALID(compile_indices(&(tp_pooling){TP_POOL_LP, {2}, .p = INFINITY}, 0),
                   "TP_POOL_MAX");
    tp_pooling vast = {.kernel = {1LL << 32}, .pad_end = {(1LL << 32) - 8}};
    EXPECT_INVALID(compile_indices(&AVERAGE, TP_INDEX_PLANE), "kind");
    EXPECT_INVALID(compile_indices(&MAX, TP_INDEX_TENSOR_REVERSED + 1), "format");
    EXPECT_STATUS(compile_indices(&vast, TP_INDEX_WINDOW), TP_UNSUPPORTED, "kernel|taps");
    EXPECT_INVALID(
        compile_value(tp_pool_with_indices(graph, input(TP_F32, 8), &MAX, TP_INDEX_PLANE, NULL)),
        "indices");
}

static tp_status compile_backward(tp_value grad, tp_value indices, const tp_tensor *src,
                                  const tp_pooling *pooling) {
    return compile_value(tp_pool_backward(graph, grad, indices, TP_INDEX_WINDOW, src, pooling));
}

Test(bad_nodes, backward) {
    const tp_value none = {0};
    tp_tensor floats = SRC;
    floats.type = TP_F32;
    EXPECT_INVALID(compile_backward(input(TP_F32, 5), none, &SRC, &AVERAGE), "grad|dims");
    EXPECT_INVALID(compile_backward(input(TP_S32, 4), none, &floats, &AVERAGE), "type");
    EXPECT_INVALID(compile_backward(input(TP_F32, 4), none, NULL, &AVERAGE), "src");
    EXPECT_INVALID(compile_backward(input(TP_F32, 4), none, &SRC, NULL), "pooling");
    EXPECT_INVALID(compile_backward(input(TP_F32, 4), none, &SRC, &MAX), "indices");
    EXPECT_INVALID(compile_backward(input(TP_F32, 4), input(TP_U8, 4), &SRC, &AVERAGE), "indices");
    EXPECT_INVALID(compile_backward(input(TP_F32, 4), input(TP_S64, 4), &SRC, &MAX), "indices");
    EXPECT_INVALID(compile_backward(input(TP_F32, 4), input(TP_U8, 3), &SRC, &MAX), "indices");
    const tp_pooling lp = {.kind = TP_POOL_LP, .kernel = {2}, .stride = {2}};
    EXPECT_STATUS(compile_backward(input(TP_F32, 4), none, &SRC, &lp), TP_UNSUPPORTED, "kind");
    tp_pooling skipping = AVERAGE;
    skipping.nan = TP_NAN_IGNORE;
    EXPECT_STATUS(compile_backward(input(TP_F32, 4), none, &SRC, &skipping), TP_UNSUPPORTED, "nan");
}

static tp_status compile_unpool(tp_value indices, tp_index_format format, const tp_tensor *dst) {
    return compile_value(tp_unpool(graph, input(TP_F32, 4), indices, format, dst, NULL));
}

Test(bad_nodes, unpool) {
    tp_tensor other_channels = {.rank = 3, .dims = {2, 4, 8}};
    EXPECT_INVALID(compile_unpool(input(TP_U8, 4), TP_INDEX_WINDOW, &SRC), "pooling");
    EXPECT_INVALID(compile_unpool(input(TP_S32, 4), TP_INDEX_PLANE, &SRC), "indices");
    EXPECT_INVALID(compile_unpool(input(TP_S64, 3), TP_INDEX_PLANE, &SRC), "indices");
    EXPECT_INVALID(compile_unpool(input(TP_S64, 4), TP_INDEX_PLANE, NULL), "dst");
    EXPECT_INVALID(compile_unpool(input(TP_S64, 4), TP_INDEX_PLANE, &other_channels), "dst|dims");
}

Test(bad_nodes, a_second_gradient_through_flat_indices) {
    const tp_value x = input(TP_F32, 4);
    const tp_value spread = tp_unpool(graph, x, input(TP_S64, 4), TP_INDEX_PLANE, &SRC, NULL);
    tp_value y = tp_eltwise(graph, spread, TP_SQUARE, 0, 0), gradient;
    const tp_gradient_request request = {&y, NULL, 1, &x, .input_count = 1};
    cr_assert_eq(tp_gradients(graph, &request, &gradient), TP_OK);
    y = gradient;
    EXPECT_STATUS(tp_gradients(graph, &request, &gradient), TP_UNSUPPORTED, "TP_INDEX_WINDOW");
}

Test(bad_nodes, long_integers_have_no_arithmetic) {
    const tp_value none = {0};
    for (const tp_type *type = (tp_type[]){TP_U32, TP_S64, TP_U64, 0}; *type; type++) {
        const char *name = tp_type_name(*type);
        for (const tp_pool_kind *kind =
                 (tp_pool_kind[]){TP_POOL_AVG_INCLUDE_PAD, TP_POOL_SUM, TP_POOL_LP, 0};
             *kind; kind++)
            EXPECT_INVALID(
                compile_value(tp_pool(graph, input(*type, 8), &(tp_pooling){*kind, .kernel = {2}})),
                name);
        EXPECT_INVALID(compile_value(tp_eltwise(graph, input(*type, 8), TP_RELU, 0, 0)), name);
        EXPECT_INVALID(compile_value(tp_binary(graph, input(TP_F32, 8), input(*type, 8), TP_ADD)),
                       name);
        EXPECT_INVALID(compile_backward(input(*type, 4), none, &SRC, &AVERAGE), name);
        EXPECT_INVALID(compile_value(tp_dequantize(graph, input(*type, 8), input(TP_F32, 8), none)),
                       name);
    }
}

Test(bad_nodes, f64_is_refused_where_it_would_pass_through_f32) {
    const tp_value none = {0};
    const tp_pooling cubes = {TP_POOL_LP, .kernel = {2}, .p = 3};
    EXPECT_STATUS(compile_value(tp_pool(graph, input(TP_F64, 8), &cubes)), TP_UNSUPPORTED, "p");
    EXPECT_STATUS(POOL(TP_POOL_LP, .kernel = {2}, .p = 3, .type = TP_F64), TP_UNSUPPORTED, "p");
    EXPECT_STATUS(compile_value(tp_eltwise(graph, input(TP_F64, 8), TP_TANH, 0, 0)), TP_UNSUPPORTED,
                  "tanh");
    EXPECT_STATUS(
        compile_value(tp_quantize(graph, input(TP_F64, 8), input(TP_F32, 8), none, TP_U8)),
        TP_UNSUPPORTED, "src");
    EXPECT_STATUS(compile_value(tp_dequantize(graph, input(TP_U8, 8), input(TP_F64, 8), none)),
                  TP_UNSUPPORTED, "scale");
}

Test(bad_nodes, conversions_and_select) {
    const tp_value none = {0};
    const tp_tensor one = {.rank = 3, .dims = {1, 1, 1}};
    EXPECT_INVALID(compile_value(tp_convert(graph, input(TP_F32, 8), (tp_type)TPI_TYPES, 0)),
                   "type");
    EXPECT_INVALID(compile_value(tp_convert(graph, input(TP_F32, 8), TP_F16, 2)), "overflow");
    EXPECT_INVALID(
        compile_value(tp_quantize(graph, input(TP_F32, 8), tp_input(graph, &one), none, TP_F16)),
        "type");
    EXPECT_INVALID(compile_value(tp_quantize(graph, input(TP_F32, 8), none, none, TP_S8)), "scale");
    EXPECT_INVALID(compile_value(tp_dequantize(graph, input(TP_U8, 1), input(TP_F32, 8), none)),
                   "scale");
    EXPECT_INVALID(compile_value(tp_dequantize(graph, input(TP_U8, 8), input(TP_F32, 3), none)),
                   "scale");
    EXPECT_INVALID(compile_value(tp_dequantize(graph, input(TP_U8, 8), tp_input(graph, &one),
                                               input(TP_U8, 3))),
                   "zero_point");
    EXPECT_INVALID(
        compile_value(tp_select(graph, input(TP_U8, 3), input(TP_F32, 8), input(TP_F32, 8))),
        "condition|dims");
}
