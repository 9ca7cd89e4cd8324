/* What the calls of filters refuse, what their plans hold, and the cases that chains leave out. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/explanation.h"
#include "tests/support/refusal.h"
#include "tests/support/suite.h"

#define POOL(...) compile_pool(&ROW, &(tp_pooling){__VA_ARGS__})
#define EXPECT_UNSUPPORTED(call, fields) EXPECT_STATUS(call, TP_UNSUPPORTED, fields)

static const tp_tensor ROW = {.rank = 3, .dims = {1, 2, 4}};
static const uint8_t GAP[] = {1, 0, 1};

static tp_graph *graph;
static tp_binding bindings[4];
static size_t binding_count;

static void start_graph(void) { graph = create_graph(), binding_count = 0; }
static void drop_graph(void) { tp_graph_destroy(graph); }

TestSuite(filters, .init = start_graph, .fini = drop_graph);

static tp_value bound(tp_value value, const void *data) {
    tp_tensor tensor;
    cr_assert_eq(tp_describe(graph, value, &tensor), TP_OK, "%s", tp_last_error());
    bindings[binding_count++] = (tp_binding){value, (void *)data, tp_tensor_bytes(&tensor), 0};
    return value;
}

static tp_value row_of(tp_type type, int64_t length, const void *data) {
    return bound(tp_input(graph, &(tp_tensor){.type = type, .rank = 3, .dims = {1, 1, length}}),
                 data);
}

/* The plan outlives its graph. */
static tp_plan *compile(tp_value value, void *result, const tp_compile_options *options) {
    (void)bound(tp_output(graph, value, NULL), result);
    tp_plan *plan = must_compile(graph, options);
    tp_graph_destroy(graph);
    graph = create_graph();
    return plan;
}

static void run(tp_value value, void *result, const tp_compile_options *options) {
    tp_plan *plan = compile(value, result, options);
    cr_assert_eq(tp_run(plan, bindings, binding_count), TP_OK, "%s", tp_last_error());
    tp_plan_destroy(plan);
    binding_count = 0;
}

#define EXPECT_ROW(value, ...)                                                                     \
    do {                                                                                           \
        const float wanted[] = {__VA_ARGS__};                                                      \
        float got[COUNT_OF(wanted)] = {0};                                                         \
        run(value, got, NULL);                                                                     \
        for (size_t i = 0; i < COUNT_OF(wanted); i++)                                              \
            cr_expect_eq(got[i], wanted[i], "place %zu is %g", i, got[i]);                         \
    } while (0)

static tp_status status_of(tp_value value) {
    tp_output(graph, value, NULL);
    const tp_status status = compile_and_destroy(graph, NULL);
    start_graph();
    return status;
}

static tp_status pad(tp_padding padding) {
    return status_of(tp_pad(graph, tp_input(graph, &ROW), &padding));
}

static tp_status correlate(tp_tensor weights, tp_pooling window) {
    return status_of(
        tp_correlate(graph, tp_input(graph, &ROW), tp_input(graph, &weights), &window));
}

Test(filters, bad_pads_are_refused) {
    EXPECT_INVALID(status_of(tp_pad(graph, tp_input(graph, &ROW), NULL)), "padding");
    EXPECT_INVALID(pad((tp_padding){.pad_end = {-1}}), "pad_end");
    EXPECT_INVALID(pad((tp_padding){.pad_begin = {0, 1}}), "pad_begin");
    EXPECT_INVALID(pad((tp_padding){.border = {(tp_border)6}}), "border");
    EXPECT_INVALID(pad((tp_padding){.pad_end = {1}, .border_value = 1}), "border_value");
    EXPECT_INVALID(pad((tp_padding){.reserved = {1}}), "reserved");
    EXPECT_INVALID(pad((tp_padding){.pad_begin = {INT64_MAX}, .pad_end = {INT64_MAX}}), "overflow");
    EXPECT_UNSUPPORTED(pad((tp_padding){.pad_end = {TP_MAX_TENSOR_BYTES}}), "TP_MAX_TENSOR_BYTES");
    EXPECT_INVALID(POOL(.kernel = {2}, .border = (tp_border)6), "border");
    EXPECT_INVALID(POOL(.kernel = {2}, .border = TP_BORDER_EDGE, .border_value = 1),
                   "border_value");
}

Test(filters, bad_footprints_are_refused) {
    static uint8_t dashes[2 * TP_MAX_FOOTPRINT_RUNS + 1];
    for (size_t i = 0; i < sizeof dashes; i += 2) dashes[i] = 1;
    EXPECT_INVALID(POOL(.kind = TP_POOL_SUM, .kernel = {3}, .footprint = GAP), "footprint");
    EXPECT_INVALID(POOL(.window_rule = TP_WINDOW_GLOBAL, .footprint = GAP), "footprint");
    EXPECT_INVALID(POOL(.kernel = {1}, .footprint = GAP + 1), "footprint");
    EXPECT_UNSUPPORTED(POOL(.kernel = {3}, .stride = {65}, .pad_end = {99}, .footprint = GAP),
                       "footprint");
    EXPECT_UNSUPPORTED(
        POOL(.kernel = {sizeof dashes}, .pad_end = {sizeof dashes}, .footprint = dashes),
        "TP_MAX_FOOTPRINT_RUNS");
    cr_expect_eq(
        POOL(.kernel = {sizeof dashes - 1}, .pad_end = {sizeof dashes}, .footprint = dashes),
        TP_OK);
}

Test(filters, bad_correlations_are_refused) {
    const tp_tensor three = {.rank = 3, .dims = {1, 1, 3}};
    EXPECT_INVALID(correlate((tp_tensor){.rank = 3, .dims = {1, 3, 3}}, (tp_pooling){0}),
                   "weights");
    EXPECT_INVALID(correlate((tp_tensor){.rank = 3, .dims = {2, 1, 3}}, (tp_pooling){0}),
                   "weights");
    EXPECT_INVALID(correlate((tp_tensor){.rank = 4, .dims = {1, 1, 1, 3}}, (tp_pooling){0}),
                   "weights");
    EXPECT_INVALID(
        correlate((tp_tensor){.type = TP_S8, .rank = 3, .dims = {1, 1, 3}}, (tp_pooling){0}),
        "weights");
    EXPECT_INVALID(correlate(three, (tp_pooling){.kernel = {2}}), "kernel");
    EXPECT_INVALID(correlate(three, (tp_pooling){.kernel = {3, 1}}), "kernel");
    EXPECT_INVALID(correlate(three, (tp_pooling){.divisor = 3}), "divisor");
    EXPECT_INVALID(correlate(three, (tp_pooling){.type = (tp_type)99}), "type");
    EXPECT_INVALID(correlate(three, (tp_pooling){.window_rule = TP_WINDOW_GLOBAL}), "rule");

    tp_value weights = tp_input(graph, &three), gradient;
    const tp_value y = tp_correlate(graph, tp_input(graph, &ROW), weights, NULL);
    const tp_gradient_request request = {
        .outputs = &y, .output_count = 1, .inputs = &weights, .input_count = 1};
    EXPECT_UNSUPPORTED(tp_gradients(graph, &request, &gradient), "weights");
}

Test(filters, indices_and_backward_pools_refuse_what_they_cannot_express) {
    const tp_pooling bordered = {.kernel = {3}, .pad_begin = {2}, .border = TP_BORDER_WRAP};
    const tp_pooling gapped = {.kernel = {3}, .footprint = GAP};
    tp_value indices = {0};
    EXPECT_UNSUPPORTED(
        status_of(tp_pool_backward(graph, tp_input(graph, &ROW), indices, 0, &ROW, &bordered)),
        "border");
    EXPECT_UNSUPPORTED(status_of(tp_pool_with_indices(graph, tp_input(graph, &ROW), &bordered,
                                                      TP_INDEX_PLANE, &indices)),
                       "border");
    EXPECT_UNSUPPORTED(status_of(tp_pool_with_indices(graph, tp_input(graph, &ROW), &gapped,
                                                      TP_INDEX_WINDOW, &indices)),
                       "footprint");
}

static tp_value pool_of(const float x[4], tp_pooling pooling) {
    return tp_pool(graph, row_of(TP_F32, 4, x), &pooling);
}

Test(filters, a_border_counts_in_every_kind_of_pool) {
    const float x[] = {3, 6, NAN, 12}, y[] = {3, 4, 0, 12};
    EXPECT_ROW(pool_of(x, (tp_pooling){TP_POOL_AVG_EXCLUDE_PAD, .kernel = {3},
                                       .window_rule = TP_WINDOW_SAME_UPPER, .nan = TP_NAN_IGNORE,
                                       .border = TP_BORDER_WRAP}),
               7, 4.5F, 9, 7.5F);
    EXPECT_ROW(
        pool_of(y, (tp_pooling){TP_POOL_LP, .kernel = {2}, .stride = {2}, .pad_begin = {1},
                                .pad_end = {1}, .border = TP_BORDER_CONSTANT, .border_value = 0}),
        3, 4, 12);
    EXPECT_ROW(pool_of(y, (tp_pooling){TP_POOL_LP, .kernel = {2}, .stride = {2}, .pad_begin = {1},
                                       .border = TP_BORDER_REFLECT}),
               5, 4);
    /* The last window has a real tap, one of the border, and one that ceil_mode adds. */
    EXPECT_ROW(
        pool_of(y, (tp_pooling){TP_POOL_AVG_INCLUDE_PAD, .kernel = {4}, .stride = {2},
                                .pad_end = {1}, .ceil_mode = true, .border = TP_BORDER_EDGE}),
        4.75F, 8);
    EXPECT_ROW(pool_of(x, (tp_pooling){TP_POOL_MIN, .kernel = {3}, .nan = TP_NAN_IGNORE,
                                       .footprint = GAP}),
               3, 6);
}

Test(filters, a_window_index_may_name_a_cell_of_the_border) {
    const tp_pooling pooling = {
        .kernel = {3}, .window_rule = TP_WINDOW_SAME_UPPER, .border = TP_BORDER_REFLECT};
    tp_value indices;
    (void)tp_pool_with_indices(graph, row_of(TP_F32, 4, (const float[]){1, 5, 2, 9}), &pooling,
                               TP_INDEX_WINDOW, &indices);
    EXPECT_ROW(tp_convert(graph, indices, TP_F32, 0), 0, 1, 2, 1);
}

Test(filters, a_constant_is_converted_as_any_number_is) {
    const double numbers[] = {0,       -0.0,   0.5,      1.5,       -2.5,   1e-3,   3e-6,
                              1e-41,   2e-46,  127.5,    255.5,     464,    465,    61440,
                              65519.9, 65520,  0x1p31,   -0x1p31,   0x1p63, 0x1p64, 3.4e38,
                              1e39,    -1e300, INFINITY, -INFINITY, NAN};
    for (tp_type type = TP_F32; tp_type_name(type); type++) {
        for (const double *number = numbers; number != numbers + COUNT_OF(numbers); number++) {
            uint64_t source = 0, got[2];
            const tp_padding padding = {
                .pad_begin = {1}, .border = {TP_BORDER_CONSTANT}, .border_value = *number};
            run(tp_pad(graph, row_of(type, 1, &source), &padding), got, NULL);
            const ref_range wanted =
                ref_round_range(ref_exactly(*number), type, TP_OVERFLOW_SPECIAL);
            cr_expect(ref_admits_exactly(ref_is_integer(type) ? ref_either_zero(wanted) : wanted,
                                         ref_load_exactly(type, got)),
                      "%g as %s is %g", *number, tp_type_name(type), ref_load(type, got));
        }
    }
}

static tp_value gradient_of(tp_value y, tp_value x) {
    return gradient_of_sum(graph, y, (tp_value){0}, x);
}

/* With A for the filter, half the sum of (A x)^2 has the gradient A'A x, whose sum has A'A 1. */
Test(filters, a_gradient_has_a_gradient) {
    const tp_value x = row_of(TP_F32, 4, (const float[]){1, 2, 3, 4});
    const tp_pooling window = {.stride = {2}, .pad_begin = {1}, .border = TP_BORDER_REFLECT};
    const tp_value y = tp_correlate(graph, x, row_of(TP_F32, 2, (const float[]){1, 2}), &window);
    const tp_value half =
        tp_eltwise(graph, tp_eltwise(graph, y, TP_SQUARE, 0, 0), TP_LINEAR, 0.5F, 0);
    EXPECT_ROW(gradient_of(gradient_of(half, x), x), 6, 6, 6, 0);
}

Test(filters, a_pad_has_its_gradient_under_another) {
    const float x[] = {1, 2, 3};
    const tp_padding zero = {.pad_begin = {1}};
    tp_value padded = tp_pad(graph, row_of(TP_F32, 2, x), &zero);
    EXPECT_ROW(gradient_of(tp_pad(graph, padded, &zero), padded), 1, 1, 1);
    padded = tp_pad(graph, row_of(TP_F32, 2, x), &zero);
    const tp_value y = tp_correlate(graph, padded, row_of(TP_F32, 3, x),
                                    &(tp_pooling){.window_rule = TP_WINDOW_SAME_UPPER});
    EXPECT_ROW(gradient_of(y, padded), 3, 6, 5);
}

Test(filters, a_slice_has_its_gradient_under_another) {
    for (int64_t end = 2; end <= 4; end += 2) {
        const tp_value outer = tp_slice(graph, row_of(TP_F32, 7, (const float[7]){0}), 2, 2, 7);
        const tp_value inner = tp_slice(graph, tp_slice(graph, outer, 2, 1, 5), 2, 1, end);
        const float rest = end == 4 ? 1 : 0;
        EXPECT_ROW(gradient_of(inner, outer), 0, 0, 1, rest, rest);
    }
}

Test(filters, weights_may_lie_far_apart) {
    enum { PITCH = 1 << 27 };
    float *weights = calloc(PITCH + 1, sizeof *weights);
    cr_assert(weights);
    weights[0] = 1, weights[PITCH] = 10;
    const tp_tensor image = {.rank = 4, .dims = {1, 1, 2, 2}};
    const tp_tensor column = {
        .layout = TP_STRIDED, .rank = 4, .dims = {1, 1, 2, 1}, .strides = {0, 0, PITCH, 1}};
    const tp_value x = bound(tp_input(graph, &image), (const float[]){1, 2, 3, 4});
    EXPECT_ROW(tp_correlate(graph, x, bound(tp_input(graph, &column), weights), NULL), 31, 42);
    free(weights);
}

/* The source of each border is computed in the same stage. */
static tp_value blur_twice(const tp_tensor *image, const void *data, const float *weights,
                           int64_t taps) {
    const tp_pooling window = {.window_rule = TP_WINDOW_SAME_UPPER, .border = TP_BORDER_SYMMETRIC};
    const tp_value down =
        bound(tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 1, taps, 1}}), weights);
    const tp_value along =
        bound(tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 1, 1, taps}}), weights);
    const tp_value x = tp_eltwise(graph, bound(tp_input(graph, image), data), TP_ABS, 0, 0);
    return tp_correlate(graph, tp_correlate(graph, x, down, &window), along, &window);
}

Test(filters, no_padded_copy_is_made) {
    const tp_tensor image = {.rank = 4, .dims = {1, 1, 4000, 4000}};
    for (tp_border border = TP_BORDER_CONSTANT; border <= TP_BORDER_WRAP + 1; border++) {
        const tp_pooling box = {TP_POOL_SUM, .kernel = {5, 5}, .window_rule = TP_WINDOW_SAME_UPPER,
                                .border = border};
        tp_plan *plan =
            compile(tp_border_name(border) ? tp_pool(graph, tp_input(graph, &image), &box)
                                           : blur_twice(&image, NULL, NULL, 5),
                    NULL, NULL);
        const tp_plan_info info = plan_info_of(plan);
        cr_expect(info.stages == 1 && info.arena_bytes == 0 &&
                      info.scratch_bytes < tp_tensor_bytes(&image) / 20,
                  "%s", explanation_of(plan, TP_EXPLAIN_TEXT));
        tp_plan_destroy(plan);
        binding_count = 0;
    }
}

Test(filters, tiles_and_the_interpreter_change_no_bit) {
    enum { HEIGHT = 70, WIDTH = 150, COUNT = 3 * HEIGHT * WIDTH };
    static float x[COUNT], first[COUNT], other[COUNT];
    random_source random = {.state = 17};
    for (int i = 0; i < COUNT; i++) x[i] = (float)random_real(&random, -1, 1);
    for (int64_t taps = 3; taps < 100; taps *= 3) {
        for (tp_layout layout = TP_NCSP; layout <= TP_NSPC; layout++) {
            const tp_tensor image = {.layout = layout, .rank = 4, .dims = {1, 3, HEIGHT, WIDTH}};
            const tp_compile_options small = {.tile_bytes = 3000, .no_jit = taps == 9};
            run(blur_twice(&image, x, x, taps), first, NULL);
            run(blur_twice(&image, x, x, taps), other, &small);
            cr_expect_arr_eq(first, other, sizeof first, "%d taps", (int)taps);
        }
    }
}
