/* tp_reduce against the reference's global pool of the same elements. */
#include <criterion/criterion.h>

#include "tables/types.h"
#include "tests/support/checked_graph.h"
#include "tests/support/refusal.h"
#include "tests/support/suite.h"

static tp_reduction draw_reduction(random_source *source) {
    return (tp_reduction)random_int(source, TP_REDUCE_SUM, TP_REDUCE_MIN);
}

static tp_type draw_type_for(random_source *source, tp_reduction reduction) {
    for (;;) {
        const tp_type type = (tp_type)random_int(source, TP_F32, TPI_TYPES - 1);
        if (reduction >= TP_REDUCE_MAX || !ref_is_long(type)) return type;
    }
}

/* The source is stored, computed, or a view of either. */
static int draw_source(checked_graph *g, int value) {
    random_source *source = &g->scenario->random;
    if (random_percent(source, 20)) value = checked_drawn_view(g, value);
    if (random_percent(source, 35)) value = checked_drawn_pool(g, value);
    if (random_percent(source, 20)) value = checked_drawn_view(g, value);
    return random_percent(source, 25) ? checked_binary(g, value, value, TP_MAX) : value;
}

static unsigned draw_axes(checked_graph *g, int value) {
    if (random_percent(&g->scenario->random, 12)) return 1U << 1;
    return (unsigned)random_int(&g->scenario->random, 0, (1 << shape_at(g, value)->rank) - 1);
}

static void any_reduction(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_reduction reduction = draw_reduction(&s->random);
    const tp_tensor shape = draw_dims(&s->random, draw_type_for(&s->random, reduction), 5000);
    ref_array numbers = ref_array_create(&shape, shape.type, TP_F32);
    fill_data(&s->random, &numbers,
              RANDOM_PICK(&s->random, data_kind, DATA_RANDOM, DATA_RANDOM, DATA_TIES, DATA_OFFSET));
    if (!ref_is_integer(shape.type) && random_percent(&s->random, 15))
        numbers.at[random_int(&s->random, 0, ref_count(&shape) - 1)] = ref_exactly(NAN);
    const int x = draw_source(g, checked_input(g, draw_storage(&s->random, shape), numbers));
    const tp_type type =
        random_percent(&s->random, 60) ? TP_TYPE_AUTO : draw_type_for(&s->random, reduction);
    checked_drawn_output(g, checked_reduce(g, x, reduction, draw_axes(g, x), type));
    checked_run_drawn(g);
}

Test(reduce, any_axes_of_any_type) { for_each_seed(1200, any_reduction); }

/* The rounding errors of these sums do not cancel, and several tiles must share each. */
static void long_reduction(scenario *s) {
    static const struct {
        int64_t dims[3];
        unsigned axes;
    } cases[] = {{{400000, 1, 1}, 1},
                 {{1, 400000, 1}, 2},
                 {{130000, 3, 1}, 1},
                 {{50, 80, 100}, 7},
                 {{400, 2, 500}, 5}};
    const size_t which = (size_t)random_int(&s->random, 0, COUNT_OF(cases) - 1);
    const int64_t *dims = cases[which].dims;
    const tp_tensor shape = {TP_F32, .rank = 3, .dims = {dims[0], dims[1], dims[2]}};
    checked_graph *g = checked_create(s);
    ref_array numbers = ref_array_create(&shape, shape.type, TP_F32);
    fill_data(&s->random, &numbers, RANDOM_PICK(&s->random, data_kind, DATA_FLAT, DATA_OFFSET));
    const int x = checked_input(g, shape, numbers);
    checked_output(
        g, checked_reduce(g, x, draw_reduction(&s->random), cases[which].axes, TP_TYPE_AUTO), NULL);
    cr_expect_gt(checked_run(g).tiles, 1, "case %zu", which);
}

Test(reduce, long_ones_are_accurate_and_shared) { for_each_seed(15, long_reduction); }

static void huge_mean(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_tensor shape = draw_dims(&s->random, TP_F32, 2000);
    ref_array numbers = ref_array_create(&shape, TP_F32, TP_F32);
    fill_cycle(&numbers, (double[]){0x1.8p127, 0x1p127, 0x1.4p127}, 3);
    const int x = draw_source(g, checked_input(g, draw_storage(&s->random, shape), numbers));
    checked_drawn_output(g, checked_reduce(g, x, TP_REDUCE_MEAN, draw_axes(g, x), TP_TYPE_AUTO));
    checked_run_drawn(g);
}

Test(reduce, a_mean_is_finite_where_the_sum_is_not) { for_each_seed(100, huge_mean); }

/* A maximum's gradient goes to the first of its equals in row-major order. */
static ref_array expected_gradient(const ref_array *x, const ref_array *y, const ref_array *seed,
                                   tp_reduction reduction) {
    const ref_array gradient = ref_array_create(&x->shape, TP_F32, TP_F32);
    ref_array is_taken = ref_array_create(&y->shape, TP_F32, TP_F32);
    const double count = (double)ref_count(&x->shape) / (double)ref_count(&y->shape);
    int64_t place[TP_MAX_RANK] = {0};
    for (int64_t i = 0; i < ref_count(&x->shape); i++, next_place(&x->shape, place)) {
        const int64_t at = index_of(&y->shape, place);
        double share = reduction == TP_REDUCE_MEAN ? 1 / count : 1;
        if (reduction >= TP_REDUCE_MAX) {
            share = x->at[i].low == y->at[at].low && is_taken.at[at].low == 0;
            is_taken.at[at].low += share;
        }
        const double exact = share * seed->at[at].low;
        gradient.at[i] = ref_either_zero(ref_between(exact * (1 - 1e-6), exact * (1 + 1e-6)));
    }
    ref_array_destroy(&is_taken);
    return gradient;
}

/* After a permute, any of equal elements may take the gradient. */
static int without_ties(checked_graph *g, int value) {
    const tp_tensor shape = *shape_at(g, value);
    const ref_array offsets = ref_array_create(&shape, TP_F32, TP_F32);
    for (int64_t i = 0; i < ref_count(&shape); i++) offsets.at[i] = ref_exactly((double)i / 4096);
    return checked_binary(g, value, checked_input(g, shape, offsets), TP_ADD);
}

static void gradient_of_reduction(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_reduction reduction = draw_reduction(&s->random);
    const tp_tensor shape = draw_dims(&s->random, TP_F32, 2500);
    int x = checked_drawn_input(g, shape);
    if (random_percent(&s->random, 50)) {
        x = without_ties(g, draw_source(g, x));
    } else if (random_percent(&s->random, 50)) {
        x = checked_drawn_pool(g, x);
    }
    const int y = checked_reduce(g, x, reduction, draw_axes(g, x), TP_TYPE_AUTO);
    const int seed = checked_drawn_input(g, *shape_at(g, y));
    const tp_value gradient =
        gradient_of_sum(g->graph, g->at[y].value, g->at[seed].value, g->at[x].value);
    const ref_array expected =
        expected_gradient(&g->at[x].expected, &g->at[y].expected, &g->at[seed].expected, reduction);
    checked_drawn_output(g, checked_add(g, gradient, expected));
    checked_run_drawn(g);
}

Test(reduce, gradients) { for_each_seed(400, gradient_of_reduction); }

/* Whatever the order of its axes, a pool's result is not stored. */
static void reduction_of_a_pool(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_tensor shape = {TP_F32, .rank = 4, .dims = {2, 3, 40, 50}};
    const int pooled =
        checked_drawn_pool(g, checked_input(g, shape, draw_numbers(&s->random, &shape)));
    const int x = checked_permute(g, pooled, (int[]){0, 2, 3, 1});
    const unsigned axes = RANDOM_PICK(&s->random, unsigned, 6, 7, 8, 14, 15);
    checked_output(g, checked_reduce(g, x, TP_REDUCE_MEAN, axes, TP_TYPE_AUTO), NULL);
    cr_expect_leq(checked_run(g).arena_bytes, 256, "axes %u", axes);
}

Test(reduce, fuses_with_its_producer) { for_each_seed(20, reduction_of_a_pool); }

/* The terms are tiny, or the sum of the first few leaves f32's range. */
static void extreme_channels(scenario *s) {
    checked_graph *g = checked_create(s);
    const tp_tensor shape = {TP_F32, .rank = 3, .dims = {2, random_int(&s->random, 20, 300), 37}};
    const bool is_tiny = random_percent(&s->random, 40);
    const ref_array numbers = ref_array_create(&shape, TP_F32, TP_F32);
    for (int64_t i = 0; i < ref_count(&shape); i++) {
        const int64_t channel = i / 37 % shape.dims[1];
        const double huge = i % 37 % 3 && channel < 16 ? (channel < 8 ? 0x1p127 : -0x1p127) : 0;
        const double units = (double)random_int(&s->random, 1, 9999);
        numbers.at[i] = ref_exactly(is_tiny ? units * 0x1p-149 : i % 37 == 5 ? units : huge);
    }
    const int x = checked_input(g, draw_storage(&s->random, shape), numbers);
    const int computed = checked_binary(g, x, x, TP_MAX);
    for (tp_reduction reduction = TP_REDUCE_SUM; reduction <= TP_REDUCE_MEAN; reduction++)
        checked_drawn_output(g, checked_reduce(g, computed, reduction, 1U << 1, TP_TYPE_AUTO));
    checked_run_drawn(g);
}

Test(reduce, channels_neither_underflow_nor_overflow) { for_each_seed(40, extreme_channels); }

static void empty_axis(scenario *s) {
    const tp_tensor shape = {TP_F32, .rank = 3, .dims = {0, 2, 5}},
                    kept = {TP_F32, .rank = 3, .dims = {1, 2, 5}};
    checked_graph *g = checked_create(s);
    const tp_value x = g->at[checked_input(g, shape, draw_numbers(&s->random, &shape))].value;
    for (tp_reduction reduction = TP_REDUCE_SUM; reduction <= TP_REDUCE_MEAN; reduction++) {
        ref_array expected = ref_array_create(&kept, TP_F32, TP_F32);
        fill_cycle(&expected, (double[]){reduction == TP_REDUCE_SUM ? 0 : NAN}, 1);
        checked_output(g, checked_add(g, tp_reduce(g->graph, x, reduction, 1, TP_F32), expected),
                       NULL);
    }
    checked_run_drawn(g);
}

Test(reduce, nothing_sums_to_0_and_has_no_mean) { for_each_seed(4, empty_axis); }

static tp_status try_reduce(tp_type source, int64_t images, int reduction, unsigned axes,
                            int type) {
    tp_graph *graph = create_graph();
    const tp_value x = tp_input(graph, &(tp_tensor){source, .rank = 3, .dims = {images, 3, 4}});
    tp_output(graph, tp_reduce(graph, x, (tp_reduction)reduction, axes, (tp_type)type), NULL);
    return compile_and_destroy(graph, NULL);
}

Test(reduce, refuses_bad_calls) {
    EXPECT_INVALID(try_reduce(TP_F32, 2, 4, 1, 0), "reduction");
    EXPECT_INVALID(try_reduce(TP_F32, 2, TP_REDUCE_SUM, 8, 0), "axes");
    EXPECT_INVALID(try_reduce(TP_F32, 2, TP_REDUCE_SUM, 1, 99), "type");
    EXPECT_INVALID(try_reduce(TP_F32, 0, TP_REDUCE_MAX, 1, 0), "empty");
    EXPECT_INVALID(try_reduce(TP_S64, 2, TP_REDUCE_SUM, 1, 0), "s64");
    cr_expect_eq(try_reduce(TP_F32, 0, TP_REDUCE_MAX, 6, 0), TP_OK);
    cr_expect_eq(tp_reduce(NULL, (tp_value){0}, TP_REDUCE_SUM, 0, TP_F32).id, 0);
}
