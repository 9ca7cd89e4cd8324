/* SAME, global and adaptive windows, given divisors, minima, sums, Lp, and averages that skip NaNs.
 */
#include <criterion/criterion.h>

#include "tests/support/draw.h"
#include "tests/support/reversal.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static void rules(scenario *s) {
    tp_tensor shape = draw_typed_shape(
        &s->random, random_percent(&s->random, 50) ? TP_F32 : draw_type(&s->random));
    int src = add_any_input(s, shape);
    int pool = add_pool(s, src, draw_any_rule(&s->random, &shape));
    add_output(s, random_percent(&s->random, 15) ? add_drawn_post_op(s, pool) : pool);
    check_variants(s);
}

Test(windows, every_rule_and_divisor) { for_each_seed(700, rules); }

static void vast(scenario *s) {
    add_vast_round_trip(s);
    check_variants(s);
}

Test(windows, vast_on_a_small_tensor) { for_each_seed(400, vast); }

/* Some have indices and a backward pool, and some are the first half of an opening. */
static void minima(scenario *s) {
    const tp_tensor shape = draw_typed_shape(&s->random, draw_any_type(&s->random));
    tp_pooling pooling = draw_pooling_of(s, &shape, TP_POOL_MIN);
    if (random_percent(&s->random, 20)) pooling.type = draw_any_type(&s->random);
    const int src = add_any_input(s, shape);
    const tp_index_format format = draw_format(s);
    const bool has_indices = random_percent(&s->random, 40);
    int pool =
        has_indices ? add_pool_with_indices(s, src, pooling, format) : add_pool(s, src, pooling);
    const tp_tensor pooled = shape_of(s, pool);
    if (has_indices) {
        add_output(s, pool + 1);
        const int grad = add_any_input(s, with_type(pooled, TP_F32));
        add_output(s, add_backward(s, grad, pool + 1, format, with_type(shape, TP_F32), pooling));
    } else if (random_percent(&s->random, 40)) {
        pool = add_pool(
            s, pool,
            draw_pooling_of(s, &pooled,
                            RANDOM_PICK(&s->random, tp_pool_kind, TP_POOL_MAX, TP_POOL_MIN)));
    }
    add_output(s, pool);
    check_variants(s);
}

Test(windows, minima) { for_each_seed(300, minima); }

static void sums(scenario *s) {
    const tp_tensor shape = draw_typed_shape(&s->random, draw_type(&s->random));
    tp_pooling pooling = draw_pooling_of(s, &shape, TP_POOL_SUM);
    if (random_percent(&s->random, 50))
        pooling.type = RANDOM_PICK(&s->random, tp_type, TP_S32, TP_F32, TP_F64, TP_S64, TP_U64);
    const int pool = add_pool(s, add_any_input(s, shape), pooling);
    add_output(s, pool);
    const int grad = add_any_input(s, with_type(shape_of(s, pool), TP_F32));
    add_output(s, add_backward(s, grad, REF_NONE, 0, with_type(shape, TP_F32), pooling));
    check_variants(s);
}

Test(windows, sums) { for_each_seed(100, sums); }

static void lp(scenario *s) {
    tp_tensor shape = draw_typed_shape(
        &s->random, RANDOM_PICK(&s->random, tp_type, TP_F32, TP_F32, TP_BF16, TP_F16, TP_F64));
    tp_pooling pooling = draw_pooling_of(s, &shape, TP_POOL_LP);
    pooling.p = RANDOM_PICK(&s->random, float, 0, 1, 2, 3, 0.5F, 2.5F, 20, INFINITY);
    if (random_percent(&s->random, 10)) pooling.type = TP_F64;
    if (shape.type == TP_F64 || pooling.type == TP_F64)
        pooling.p = RANDOM_PICK(&s->random, float, 1, 2, 2, INFINITY);
    add_output(s, add_pool(s, add_any_input(s, shape), pooling));
    check_variants(s);
}

Test(windows, lp) { for_each_seed(170, lp); }

static void skipping_nans(scenario *s) {
    const tp_tensor shape = draw_typed_shape(
        &s->random, random_percent(&s->random, 50) ? TP_F32 : draw_type(&s->random));
    const tp_pool_kind kind = RANDOM_PICK(&s->random, tp_pool_kind, TP_POOL_AVG_INCLUDE_PAD,
                                          TP_POOL_AVG_EXCLUDE_PAD, TP_POOL_SUM);
    tp_pooling pooling = draw_pooling_of(s, &shape, kind);
    pooling.nan = TP_NAN_IGNORE;
    if (!ref_is_integer(shape.type))
        pooling.min_count = RANDOM_PICK(&s->random, int64_t, 0, 0, 0, 0, 1, 2, 3, 7);
    const int src = add_any_input(s, shape), percent = RANDOM_PICK(&s->random, int, 2, 30, 90);
    for (int64_t i = 0; !ref_is_integer(shape.type) && i < ref_count(&shape); i++)
        if (random_percent(&s->random, percent)) s->values[src].at[i] = ref_exactly(NAN);
    add_output(s, add_pool(s, src, pooling));
    check_variants(s);
}

Test(windows, averages_that_skip_nans) { for_each_seed(400, skipping_nans); }

/* Planes large enough to be reduced in parts. */
static void large_planes(scenario *s) {
    tp_tensor shape = {.type = draw_type(&s->random), .rank = 4, .dims = {1, 1, 300, 300}};
    for (int axis = 1; axis < shape.rank; axis++) shape.dims[axis] += random_int(&s->random, 0, 3);
    int src = add_any_input(s, shape);
    tp_pooling pooling = {.window_rule = TP_WINDOW_GLOBAL};
    add_output(s, add_pool(s, src, pooling));
    add_output(s, add_pool_with_indices(s, src, pooling, TP_INDEX_PLANE) + 1);
    pooling.kind = TP_POOL_AVG_EXCLUDE_PAD;
    add_output(s, add_pool(s, src, pooling));
    check_variants(s);
}

Test(windows, global_over_a_large_plane) { for_each_seed(10, large_planes); }

/* A lone row is pooled in stretches, of which the inner ones repeat. */
static void long_rows(scenario *s) {
    random_source *random = &s->random;
    const int64_t channels = RANDOM_PICK(random, int64_t, 8, 16, 19, 40, 64, 150);
    tp_tensor shape = {.type = RANDOM_PICK(random, tp_type, TP_F32, TP_F32, TP_BF16, TP_U8),
                       .layout = (tp_layout)random_int(random, TP_NSPC, TP_BLOCKED16),
                       .rank = 3,
                       .dims = {random_int(random, 1, 2), channels, random_int(random, 300, 600)}};
    tp_pooling pooling = {.kernel = {random_int(random, 2, 11)},
                          .stride = {random_int(random, 1, 3)},
                          .pad_begin = {random_int(random, 0, 4)},
                          .pad_end = {random_int(random, 0, 4)}};
    int src = add_any_input(s, shape);
    add_output(s, add_pool_with_indices(s, src, pooling, TP_INDEX_WINDOW) + 1);
    pooling.kind = RANDOM_PICK(random, tp_pool_kind, TP_POOL_MAX, TP_POOL_AVG_EXCLUDE_PAD);
    add_output(s, add_pool(s, src, pooling));
    check_on_every_isa(s);
}

Test(windows, along_a_long_row) { for_each_seed(40, long_rows); }

/* Kernels keep blocks of rows, and so meet the taps of a window's slices out of order. */
static void tied_volume(scenario *s) {
    const tp_type type = RANDOM_PICK(&s->random, tp_type, TP_F32, TP_BF16, TP_S8);
    const int src = add_input(s, (tp_tensor){type, .rank = 5, .dims = {1, 16, 5, 9, 7}}, DATA_TIES);
    const tp_pooling pooling = {.kernel = {3, random_int(&s->random, 3, 5), 3},
                                .stride = {2, 2, 2},
                                .pad_begin = {1, random_int(&s->random, 0, 2), 1},
                                .pad_end = {1, 1, 1}};
    const int pool = add_pool_with_indices(s, src, pooling, TP_INDEX_WINDOW);
    add_output(s, pool);
    add_output(s, pool + 1);
    check_variants(s);
}

Test(windows, the_first_of_equal_taps_wins_in_overlapping_volumes) {
    for_each_seed(20, tied_volume);
}
