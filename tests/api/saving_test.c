/* What tp_gradients saves, and that no choice changes a gradient. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "tests/support/refusal.h"
#include "tests/support/suite.h"

enum { CHANNELS = 3, SIDE = 12, ELEMENTS = CHANNELS * SIDE * SIDE, MAX_PORTS = 200 };

static const tp_tensor image = {.rank = 4, .dims = {1, CHANNELS, SIDE, SIDE}};
static const tp_pooling same_max = {.kernel = {3, 3}, .window_rule = TP_WINDOW_SAME_UPPER};

typedef struct {
    tp_graph *graph;
    size_t count;
    tp_binding bindings[MAX_PORTS];
} pass;

typedef struct {
    pass forward, backward;
    tp_value x, weights, y;
    size_t saved_count, new_bytes;
    tp_saved_value saved[MAX_PORTS];
    float gradient[ELEMENTS];
} step;

static tp_value attach(pass *to, tp_value value, void *data) {
    cr_assert_lt(to->count, MAX_PORTS);
    to->bindings[to->count++] = (tp_binding){.value = value, .data = data, .bytes = SIZE_MAX};
    return value;
}

/* The inputs are small whole numbers, so ties abound and no sum is rounded. */
static step *begin(void) {
    static float x[ELEMENTS], weights[] = {1, -1, 2};
    for (int i = 0; i < ELEMENTS; i++) x[i] = (float)(i * i % 101 % 5 - 2);
    step *s = calloc(1, sizeof *s);
    cr_assert_not_null(s);
    tp_graph *graph = s->forward.graph = create_graph();
    s->x = attach(&s->forward, tp_input(graph, &image), x);
    s->weights = attach(&s->forward, tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 1, 1, 3}}),
                        weights);
    return s;
}

/* The seed is a slice. This may be called again, for a new backward graph. */
static void differentiate(step *s, tp_saving saving) {
    static float seeds[2 * ELEMENTS];
    for (int i = 0; i < 2 * ELEMENTS; i++) seeds[i] = (float)(i % 3 + 1);
    tp_graph_destroy(s->backward.graph);
    s->backward.count = 0;
    tp_graph *graph = s->backward.graph = create_graph();
    tp_tensor pair = image;
    pair.dims[0] = 2;
    const tp_value seed =
        tp_slice(graph, attach(&s->backward, tp_input(graph, &pair), seeds), 0, 1, 2);
    const tp_gradient_request request = {&s->y, &seed, 1, &s->x, 1, graph, .saving = saving};
    tp_value gradient;
    cr_assert_eq(tp_gradients(s->forward.graph, &request, &gradient), TP_OK, "%s", tp_last_error());
    attach(&s->backward, tp_output(graph, gradient, NULL), s->gradient);
    cr_assert_eq(tp_saved_values(graph, s->saved, MAX_PORTS, &s->saved_count), TP_OK);
    s->new_bytes = 0;
    for (const tp_saved_value *saved = s->saved; saved != s->saved + s->saved_count; saved++) {
        tp_tensor tensor;
        cr_assert_eq(tp_describe(graph, saved->backward, &tensor), TP_OK);
        if (saved->is_new_output) {
            s->new_bytes += tp_tensor_bytes(&tensor);
            attach(&s->forward, saved->forward, malloc(tp_tensor_bytes(&tensor)));
        }
        const tp_binding *known = s->forward.bindings;
        while (known->value.id != saved->forward.id) known++;
        attach(&s->backward, saved->backward, known->data);
    }
}

static void run(pass *p) {
    tp_plan *plan = must_compile(p->graph, NULL);
    cr_assert_eq(tp_run(plan, p->bindings, p->count), TP_OK, "%s", tp_last_error());
    tp_plan_destroy(plan);
}

/* The forward graph is gone before the backward one is compiled. */
static void finish(step *s, float *gradient) {
    attach(&s->forward, tp_output(s->forward.graph, s->y, NULL), malloc(sizeof s->gradient));
    run(&s->forward);
    tp_graph_destroy(s->forward.graph);
    run(&s->backward);
    tp_graph_destroy(s->backward.graph);
    for (int i = 0; gradient && i < ELEMENTS; i++) gradient[i] = s->gradient[i];
    for (size_t i = 2; i < s->forward.count; i++) free(s->forward.bindings[i].data);
    free(s);
}

static tp_value add_exact_node(const step *s, random_source *random, tp_value a, tp_value b) {
    static const uint8_t cross[] = {0, 1, 0, 1, 1, 1, 0, 1, 0};
    tp_graph *g = s->forward.graph;
    tp_pooling window = same_max;
    const int axis = (int)random_int(random, 1, 3);
    switch (random_int(random, 0, 12)) {
    case 0: return tp_eltwise(g, a, RANDOM_PICK(random, tp_eltwise_op, TP_RELU, TP_ABS), 0, 0);
    case 1: return tp_binary(g, a, tp_eltwise(g, b, TP_CLIP, -1, 1), TP_MUL);
    case 2: return tp_select(g, tp_binary(g, a, s->x, TP_GT), a, b);
    case 3: window.kind = TP_POOL_MIN; return tp_pool(g, a, &window);
    case 4: window.footprint = cross; return tp_pool(g, a, &window);
    case 5: return tp_pool(g, a, &window);
    case 6:
        window.kind = TP_POOL_SUM, window.kernel[1] = 1, window.border = TP_BORDER_REFLECT;
        return tp_pool(g, a, &window);
    case 7:
        return tp_correlate(g, a, s->weights, &(tp_pooling){.window_rule = TP_WINDOW_SAME_UPPER});
    case 8: return tp_permute(g, a, (int[]){0, 1, 3, 2});
    case 9: {
        const tp_value parts[] = {tp_slice(g, a, axis, 1, image.dims[axis]),
                                  tp_slice(g, b, axis, 0, 1)};
        return tp_concat(g, parts, 2, axis);
    }
    case 10: return tp_binary(g, a, tp_reduce(g, b, TP_REDUCE_MAX, 1U << axis, TP_F32), TP_SUB);
    default:
        return tp_binary(g, a, b,
                         RANDOM_PICK(random, tp_binary_op, TP_ADD, TP_SUB, TP_MAX, TP_MIN));
    }
}

static step *draw_step(random_source random) {
    enum { MAX_VALUES = 9 };
    step *s = begin();
    tp_value values[MAX_VALUES] = {s->x};
    for (int64_t n = 1, count = random_int(&random, 2, MAX_VALUES); n < count; n++) {
        const tp_value other = values[random_int(&random, 0, n - 1)];
        s->y = values[n] = add_exact_node(s, &random, values[n - 1], other);
    }
    return s;
}

static void compare_choices(scenario *seeded) {
    static float expected[ELEMENTS], got[ELEMENTS];
    step *s = draw_step(seeded->random);
    differentiate(s, TP_SAVE_ALL);
    finish(s, expected);
    for (int choice = 0; choice < 3; choice++) {
        s = draw_step(seeded->random);
        if (choice != 0) differentiate(s, TP_SAVE_BY_COST);
        if (choice != 1) differentiate(s, TP_SAVE_NONE);
        cr_assert(choice == 1 || s->new_bytes == 0);
        finish(s, got);
        for (int i = 0; i < ELEMENTS; i++)
            cr_assert(got[i] == expected[i], "choice %d: %g, not %g", choice, got[i], expected[i]);
    }
}

Test(saving, never_changes_a_gradient) { for_each_seed(150, compare_choices); }

Test(saving, recomputes_a_cheap_chain_from_its_input) {
    step *s = begin();
    tp_graph *g = s->forward.graph;
    s->y = tp_eltwise(g, tp_eltwise(g, tp_binary(g, s->x, s->x, TP_MUL), TP_SQUARE, 0, 0),
                      TP_SQUARE, 0, 0);
    differentiate(s, TP_SAVE_BY_COST);
    cr_expect(s->saved_count == 1 && s->saved[0].forward.id == s->x.id);
    finish(s, NULL);
}

Test(saving, keeps_a_byte_each_for_a_max_pool_and_a_relu) {
    step *s = begin();
    tp_graph *g = s->forward.graph;
    s->y = tp_eltwise(g, tp_pool(g, s->x, &same_max), TP_RELU, 0, 0);
    differentiate(s, TP_SAVE_BY_COST);
    cr_expect(s->saved_count == 2 && s->new_bytes == 2 * (size_t)ELEMENTS);
    differentiate(s, TP_SAVE_NONE);
    cr_expect(s->saved_count == 2 && s->saved[0].forward.id != s->x.id &&
              s->saved[1].forward.id != s->x.id);
    finish(s, NULL);
}

/* The maximum is an output already, and the sum is cheap, but the two must have the same bits. */
Test(saving, never_pairs_a_recomputed_sum_with_its_saved_maximum) {
    step *s = begin();
    tp_graph *g = s->forward.graph;
    tp_pooling box = same_max;
    box.kind = TP_POOL_SUM;
    const tp_value sum = tp_pool(g, s->x, &box), peak = tp_pool(g, sum, &same_max);
    const tp_value stored =
        attach(&s->forward, tp_output(g, peak, NULL), malloc(sizeof s->gradient));
    s->y = tp_binary(g, s->x, tp_binary(g, sum, peak, TP_EQ), TP_MUL);
    differentiate(s, TP_SAVE_NONE);
    cr_expect(s->saved_count == 1 && s->saved[0].forward.id != stored.id);
    finish(s, NULL);
}

static tp_status request_saving(uint64_t saving, bool is_separate) {
    tp_graph *graph = create_graph(), *backward = is_separate ? create_graph() : NULL;
    tp_value x = tp_input(graph, &image), gradient;
    const tp_status status = tp_gradients(
        graph, &(tp_gradient_request){&x, NULL, 1, &x, 1, backward, .saving = saving}, &gradient);
    tp_graph_destroy(graph), tp_graph_destroy(backward);
    return status;
}

Test(saving, is_checked) {
    cr_expect_eq(request_saving(TP_SAVE_BY_COST, true), TP_OK);
    EXPECT_INVALID(request_saving(TP_SAVE_NONE + 1, true), "saving");
    EXPECT_INVALID(request_saving(TP_SAVE_BY_COST, false), "saving");
}
