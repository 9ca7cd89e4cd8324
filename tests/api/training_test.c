/* Indices, backward and unpool. */
#include <criterion/criterion.h>

#include "tests/reference/ops.h"
#include "tests/reference/window.h"
#include "tests/support/draw.h"
#include "tests/support/hard_cases.h"
#include "tests/support/reversal.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

Test(training, hard_cases) { for_each_hard_graph(check_every_combination); }

static void forward(scenario *s) {
    tp_tensor shape = draw_typed_shape(
        &s->random, random_percent(&s->random, 40) ? TP_F32 : draw_any_type(&s->random));
    tp_pooling pooling = draw_pooling_of(s, &shape, TP_POOL_MAX);
    if (random_percent(&s->random, 15)) pooling.type = draw_any_type(&s->random);
    int src = add_any_input(s, shape);
    int pool = add_pool_with_indices(s, src, pooling, draw_format(s));
    int64_t unused = random_int(&s->random, 0, 9);
    if (unused != 0)
        add_output(s, random_percent(&s->random, 20) ? add_drawn_post_op(s, pool) : pool);
    if (unused != 1) add_output(s, pool + 1);
    check_variants(s);
}

Test(training, indices_in_every_format_and_nan_rule) { for_each_seed(800, forward); }

static void check_backward(scenario *s, tp_pool_kind kind, int wild_percent) {
    reversal r = draw_reversal(s, kind);
    int grad = add_any_input(s, r.result);
    int indices = kind == TP_POOL_MAX ? add_wild_indices(s, &r, wild_percent) : REF_NONE;
    int back = add_backward(s, grad, indices, r.format, r.src, r.pooling);
    add_output(s, random_percent(&s->random, 10) ? add_drawn_post_op(s, back) : back);
    s->views = random_percent(&s->random, 10);
    check_variants(s);
}

static void max_backward(scenario *s) { check_backward(s, TP_POOL_MAX, 0); }
static void wild_backward(scenario *s) { check_backward(s, TP_POOL_MAX, 30); }
static void average_backward(scenario *s) { check_backward(s, draw_average(&s->random), 0); }

Test(training, max_backward) { for_each_seed(500, max_backward); }
Test(training, max_backward_with_wild_indices) { for_each_seed(200, wild_backward); }
Test(training, average_backward) { for_each_seed(500, average_backward); }

static void unpool(scenario *s) {
    reversal r = draw_reversal(s, TP_POOL_MAX);
    int values = add_any_input(s, with_type(r.result, draw_any_type(&s->random)));
    int indices = add_wild_indices(s, &r, RANDOM_PICK(&s->random, int, 0, 30));
    add_output(s, add_unpool(s, values, indices, r.format, r.src, r.pooling));
    s->views = random_percent(&s->random, 10);
    check_variants(s);
}

Test(training, unpool) { for_each_seed(300, unpool); }

/* Node 0 is x and node 1 is g; the outputs are forward(x), then backward(g). */
static void add_both_directions(scenario *s, tp_pool_kind kind, data_kind data) {
    reversal r = draw_reversal(s, kind);
    r.pooling.nan = TP_NAN_PROPAGATE;
    r.src.type = TP_F32;
    int x = add_input(s, r.src, data);
    int g = add_input(s, with_type(r.result, TP_F32), data);
    bool max = kind == TP_POOL_MAX;
    int pool = max ? add_pool_with_indices(s, x, r.pooling, r.format) : add_pool(s, x, r.pooling);
    add_output(s, pool);
    add_output(s, add_backward(s, g, max ? pool + 1 : REF_NONE, r.format, r.src, r.pooling));
}

static void both_directions(scenario *s) {
    add_both_directions(s, TP_POOL_MAX, draw_data_kind(&s->random));
    check_variants(s);
}

Test(training, indices_that_never_leave_the_plan) { for_each_seed(200, both_directions); }

/* The -inf of a window with no tap takes no part. */
static double dot(const buffer *a, const buffer *b) {
    ref_array x = buffer_read(a);
    ref_array y = buffer_read(b);
    double sum = 0;
    for (int64_t i = 0; i < ref_count(&x.shape); i++)
        if (x.at[i].low != -INFINITY) sum += x.at[i].low * y.at[i].low;
    ref_array_destroy(&x);
    ref_array_destroy(&y);
    return sum;
}

/* This uses none of the reference's values. Positive data keeps the sums from cancelling. */
static void adjoint(scenario *s) {
    add_both_directions(s, random_percent(&s->random, 40) ? TP_POOL_MAX : draw_average(&s->random),
                        DATA_POSITIVE);
    ref_geometry geometry;
    cr_assert(ref_geometry_of(&s->values[0].shape, &s->nodes[2].pooling, &geometry));
    double tolerance = (double)(2 * ref_window_taps(&geometry) + 16) * 0x1p-24; /* two f32 sums */
    for (int i = 0; i < test_isas()->count; i++) {
        draw_layouts(s, draw_dense_layout(&s->random));
        draw_options(s);
        s->options.max_isa = test_isas()->at[i];
        trial *t = trial_open(s, test_device());
        trial_run(t);
        double forward_sum = dot(&t->buffers[2], &t->buffers[1]);
        double backward_sum = dot(&t->buffers[0], &t->buffers[3]);
        trial_require(t, fabs(forward_sum - backward_sum) <= tolerance * forward_sum,
                      "sum(forward(x) * g) is not sum(x * backward(g))");
        trial_close(t);
    }
}

Test(training, backward_is_the_adjoint_of_forward) { for_each_seed(300, adjoint); }
