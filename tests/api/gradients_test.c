/* tp_gradients against finite differences of the reference, in one plan and in two. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "tests/support/draw.h"
#include "tests/support/enums.h"
#include "tests/support/suite.h"
#include "tests/support/tangle.h"
#include "tests/support/trial.h"

enum { MAX_PORTS = 256, PROBES = 4 };

/* A graph and the buffers of its plan. */
typedef struct {
    tp_graph *graph;
    size_t count;
    tp_binding bindings[MAX_PORTS];
} side;

typedef struct {
    scenario *s;
    side forward, separate, *backward;
    int buffer_count;
    buffer buffers[2 * MAX_PORTS];
    size_t inputs, outputs;
    int input_nodes[MAX_NODES], output_nodes[MAX_NODES];
    ref_array weights[MAX_NODES]; /* the gradient of each output */
    const buffer *gradients[MAX_NODES];
} exam;

static int probes_checked, probes_skipped;

static void bind(side *to, tp_value value, const buffer *b) {
    cr_assert_lt(to->count, MAX_PORTS);
    to->bindings[to->count++] = (tp_binding){.value = value, .data = b->data, .bytes = b->bytes};
}

static const buffer *add_buffer(exam *e, side *to, tp_value value, const ref_array *values) {
    tp_tensor tensor;
    cr_assert_eq(tp_describe(to->graph, value, &tensor), TP_OK, "%s", tp_last_error());
    buffer *b = &e->buffers[e->buffer_count++];
    *b = buffer_create(&tensor, AGAINST_END);
    if (values) buffer_write(b, values);
    bind(to, value, b);
    return b;
}

static tp_value add_weights(exam *e, int node) {
    tp_tensor shape = shape_of(e->s, node);
    ref_array *weights = &e->weights[e->outputs];
    *weights = ref_array_create(&shape, shape.type, TP_F32);
    const bool ones = random_percent(&e->s->random, 15);
    for (int64_t i = 0; i < ref_count(&shape); i++)
        weights->at[i] = ref_exactly(
            ones ? 1
                 : ref_round(random_real(&e->s->random, -1, 1), shape.type, TP_OVERFLOW_SPECIAL));
    if (ones) return (tp_value){0};
    shape.layout = draw_dense_layout(&e->s->random);
    tp_value input = tp_input(e->backward->graph, &shape);
    add_buffer(e, e->backward, input, weights);
    return input;
}

static void share_saved_values(exam *e) {
    tp_saved_value saved[MAX_PORTS];
    size_t count = 0;
    cr_assert_eq(tp_saved_values(e->separate.graph, saved, MAX_PORTS, &count), TP_OK);
    for (size_t i = 0; i < count; i++) {
        if (saved[i].is_new_output) add_buffer(e, &e->forward, saved[i].forward, NULL);
        const tp_binding *known = e->forward.bindings;
        while (known->value.id != saved[i].forward.id) known++;
        bind(&e->separate, saved[i].backward,
             &(buffer){.data = known->data, .bytes = known->bytes});
    }
}

static void build(exam *e) {
    tp_value values[MAX_NODES], inputs[MAX_NODES], outputs[MAX_NODES], seeds[MAX_NODES],
        gradients[MAX_NODES];
    e->forward.graph = build_graph(e->s, values);
    for (int n = 0; n < e->s->count; n++) {
        const ref_op op = e->s->nodes[n].op;
        if (op == REF_INPUT || op == REF_OUTPUT)
            add_buffer(e, &e->forward, values[n], op == REF_INPUT ? &e->s->values[n] : NULL);
        if (op == REF_INPUT) inputs[e->inputs] = values[n], e->input_nodes[e->inputs++] = n;
        if (op != REF_OUTPUT) continue;
        seeds[e->outputs] = add_weights(e, n);
        outputs[e->outputs] = values[n], e->output_nodes[e->outputs++] = n;
    }
    tp_gradient_request request = {outputs, seeds,     e->outputs,
                                   inputs,  e->inputs, .backward = e->separate.graph};
    if (e->separate.graph)
        request.saving = (uint64_t)random_int(&e->s->random, TP_SAVE_ALL, TP_SAVE_NONE);
    cr_assert_eq(tp_gradients(e->forward.graph, &request, gradients), TP_OK, "%s", tp_last_error());
    for (size_t i = 0; i < e->inputs; i++)
        e->gradients[i] =
            add_buffer(e, e->backward, tp_output(e->backward->graph, gradients[i], NULL), NULL);
    if (e->separate.graph) share_saved_values(e);
}

static void run(const exam *e, side *part) {
    if (!part->graph) return;
    tp_plan *plan = must_compile(part->graph, &e->s->options);
    cr_assert_eq(tp_run(plan, part->bindings, part->count), TP_OK, "%s", tp_last_error());
    tp_plan_destroy(plan);
    tp_graph_destroy(part->graph);
}

/* The weighted sum of the outputs, with one element of an input at `x`. NaN if a comparison of
 * inexact values leaves the reference in doubt. */
static double loss_at(const exam *e, ref_range *element, double x) {
    *element = ref_exactly((float)x);
    scenario_reevaluate(e->s);
    double loss = 0;
    for (size_t o = 0; o < e->outputs; o++) {
        const ref_array *y = &e->s->values[e->output_nodes[o]];
        for (int64_t i = 0; i < ref_count(&y->shape); i++) {
            if (y->at[i].high - y->at[i].low > 0.01) return NAN;
            loss += (y->at[i].low + y->at[i].high) / 2 * e->weights[o].at[i].low;
        }
    }
    return loss;
}

/* Where slopes over several steps disagree there is a kink or a jump, and nothing to compare. */
static void probe(const exam *e, int node, int64_t index, double got) {
    ref_range *element = &e->s->values[node].at[index];
    const double x = element->low, step = 0x1p-9, here = loss_at(e, element, x);
    double low = INFINITY, high = -INFINITY;
    static const double steps[] = {-1, -0.5, 0.5, 1};
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        const double there = (float)(x + steps[i] * step);
        const double slope = (loss_at(e, element, there) - here) / (there - x);
        low = slope < low || isnan(slope) ? slope : low;
        high = slope > high || isnan(slope) ? slope : high;
    }
    (void)loss_at(e, element, x);
    const double slack = 0.003 + 0.01 * fabs(high);
    if (!(high - low < 2 * slack)) {
        probes_skipped++;
        return;
    }
    probes_checked += high != 0;
    if (got >= low - slack && got <= high + slack) return;
    scenario_print(e->s, stderr);
    cr_assert_fail("element %d of %%%d has gradient %g, not %g to %g", (int)index, node, got, low,
                   high);
}

static void add_products(const ref_array *a, const ref_array *b, double sign, double sums[2]) {
    for (int64_t i = 0; i < ref_count(&a->shape); i++) {
        const double product = (a->at[i].low + a->at[i].high) / 2 * b->at[i].low;
        sums[0] += sign * product, sums[1] += fabs(product);
    }
}

/* By Euler's theorem, such a loss is the product of its inputs and their gradients. Unlike finite
 * differences, that shows one rounding to f32. */
static void check_euler_s_identity(const exam *e) {
    double sums[2] = {0, 0};
    for (size_t o = 0; o < e->outputs; o++)
        add_products(&e->s->values[e->output_nodes[o]], &e->weights[o], 1, sums);
    for (size_t i = 0; i < e->inputs; i++) {
        ref_array got = buffer_read(e->gradients[i]);
        cr_assert_eq(got.shape.type, TP_F64);
        add_products(&e->s->values[e->input_nodes[i]], &got, -1, sums);
        ref_array_destroy(&got);
    }
    if (fabs(sums[0]) <= 1e-13 * sums[1]) return;
    scenario_print(e->s, stderr);
    cr_assert_fail("the two sides are %g apart, in terms of %g", sums[0], sums[1]);
}

/* A graph in f64 must be homogeneous: its outputs scale with its inputs. */
static void examine(scenario *s) {
    draw_layouts(s, draw_dense_layout(&s->random));
    for (int n = 0; n < s->count; n++)
        if (s->nodes[n].tensor.layout == TP_LAYOUT_ANY) s->nodes[n].tensor.layout = TP_NCSP;
    draw_options(s);
    exam *e = ref_allocate(1, sizeof *e);
    e->s = s;
    e->separate.graph = random_percent(&s->random, 70) ? create_graph() : NULL;
    e->backward = e->separate.graph ? &e->separate : &e->forward;
    watch_scenario(s);
    build(e);
    run(e, &e->forward);
    run(e, &e->separate);
    const bool is_homogeneous = shape_of(s, 0).type == TP_F64;
    if (is_homogeneous) check_euler_s_identity(e);
    for (size_t i = 0; !is_homogeneous && i < e->inputs; i++) {
        ref_array got = buffer_read(e->gradients[i]);
        for (int p = 0; p < PROBES && ref_count(&got.shape) > 0; p++) {
            int64_t index = random_int(&s->random, 0, ref_count(&got.shape) - 1);
            probe(e, e->input_nodes[i], index, got.at[index].low);
        }
        ref_array_destroy(&got);
    }
    watch_scenario(NULL);
    for (size_t o = 0; o < e->outputs; o++) ref_array_destroy(&e->weights[o]);
    for (int b = 0; b < e->buffer_count; b++) buffer_destroy(&e->buffers[b]);
    free(e);
}

static void expect_most_probes_checked(int count, void (*body)(scenario *)) {
    for_each_seed(count, body);
    cr_expect_gt(probes_checked, 4 * probes_skipped, "%d checked, %d skipped", probes_checked,
                 probes_skipped);
}

/* sqrt and pow have no finite slope at 0, where 0 times it would be NaN. */
static bool has_steep_op(const scenario *s) {
    for (int n = 0; n < s->count; n++) {
        const ref_node *node = &s->nodes[n];
        if (node->op != REF_ELTWISE || (node->eltwise != TP_SQRT && node->eltwise != TP_POW))
            continue;
        const ref_array *x = &s->values[node->operands[0]];
        for (int64_t i = 0; i < ref_count(&x->shape); i++)
            if (x->at[i].low <= 0 && x->at[i].high >= 0) return true;
    }
    return false;
}

static void random_graph(scenario *s) {
    do {
        scenario_truncate(s, 0);
        add_tangle(s, TANGLE_SMOOTH, (int)random_int(&s->random, 2, 12));
    } while (has_steep_op(s));
    const int last = s->count - 1, other = (int)random_int(&s->random, 0, last);
    add_output(s, last);
    if (s->nodes[other].op != REF_INDICES) add_output(s, other);
    s->views = random_percent(&s->random, 20);
    examine(s);
}

Test(gradients, of_random_graphs) { expect_most_probes_checked(1000, random_graph); }

static int add_spread_input(scenario *s, tp_tensor shape, double low, double high) {
    int input = add_input(s, shape, DATA_RANDOM);
    for (int64_t i = 0; i < ref_count(&shape); i++)
        s->values[input].at[i] = ref_exactly((float)random_real(&s->random, low, high));
    return input;
}

static void each_eltwise(scenario *s) {
    FOR_EACH_ELTWISE_OP (op) {
        const bool positive = op == TP_SQRT || op == TP_LOG || op == TP_POW;
        scenario_truncate(s, 0);
        int x =
            add_spread_input(s, (tp_tensor){.rank = 3, .dims = {1, 3, 7}}, positive ? 0.5 : -4, 4);
        add_output(s, add_drawn_eltwise(s, x, op));
        examine(s);
    }
}

Test(gradients, of_each_eltwise_op) { expect_most_probes_checked(40, each_eltwise); }

static void each_broadcast(scenario *s) {
    const tp_tensor shape = {.rank = 4, .dims = {3, random_int(&s->random, 2, 19), 2, 3}};
    for (int cut = 0; cut < 1 << shape.rank; cut++) {
        tp_tensor small = shape;
        for (int axis = 0; axis < shape.rank; axis++)
            if (cut >> axis & 1) small.dims[axis] = 1;
        scenario_truncate(s, 0);
        int a = add_spread_input(s, shape, 1, 2), b = add_spread_input(s, small, 1, 2);
        const tp_binary_op op = (tp_binary_op)random_int(&s->random, TP_ADD, TP_MIN);
        add_output(s, random_percent(&s->random, 50) ? add_binary(s, a, b, op)
                                                     : add_binary(s, b, a, op));
        examine(s);
    }
}

Test(gradients, of_every_broadcast) { expect_most_probes_checked(15, each_broadcast); }

/* Windows that do not overlap give no index twice. */
static void unpooled(scenario *s) {
    const tp_tensor shape = {.rank = 5, .dims = {2, random_int(&s->random, 1, 18), 2, 3, 5}};
    const tp_pooling pooling = {
        .kernel = {2, 2, 3}, .stride = {2, 2, 3}, .pad_begin = {1, 0, 1}, .ceil_mode = true};
    const tp_index_format format =
        (tp_index_format)random_int(&s->random, 0, TP_INDEX_TENSOR_REVERSED);
    int pool = add_pool_with_indices(s, add_spread_input(s, shape, -9, 9), pooling, format);
    int values = add_binary(s, pool, add_spread_input(s, shape_of(s, pool), -1, 1), TP_MUL);
    add_output(s, add_unpool(s, values, pool + 1, format, shape, pooling));
    examine(s);
}

Test(gradients, of_unpool) { expect_most_probes_checked(60, unpooled); }

static int add_homogeneous_pool(scenario *s, int x) {
    const tp_tensor shape = shape_of(s, x);
    tp_pooling pooling = {.kind = (tp_pool_kind)random_int(&s->random, TP_POOL_MAX, TP_POOL_SUM),
                          .window_rule = RANDOM_PICK(&s->random, tp_window_rule,
                                                     TP_WINDOW_SAME_UPPER, TP_WINDOW_ADAPTIVE)};
    for (int i = 0; i < shape.rank - 2; i++) {
        const int64_t size = random_int(&s->random, 1, 5);
        if (pooling.window_rule == TP_WINDOW_ADAPTIVE) {
            pooling.output_size[i] = size;
        } else {
            pooling.kernel[i] = size, pooling.stride[i] = random_int(&s->random, 1, 2);
        }
    }
    if (pooling.kind == TP_POOL_LP) {
        pooling.p = RANDOM_PICK(&s->random, float, 1, 2, INFINITY);
    } else if (random_percent(&s->random, 30)) {
        pooling.nan = TP_NAN_IGNORE;
    }
    return add_pool(s, x, pooling);
}

static int add_homogeneous_node(scenario *s, int x) {
    random_source *random = &s->random;
    const tp_tensor shape = shape_of(s, x);
    const int axis = (int)random_int(random, 0, shape.rank - 1);
    const int64_t dim = shape.dims[axis], cut = random_int(random, 0, dim - 1);
    switch (random_int(random, 0, 5)) {
    case 0: return add_slice(s, x, axis, cut, dim);
    case 1:
        return add_concat(s, add_slice(s, x, axis, cut, dim), add_slice(s, x, axis, 0, 1), REF_NONE,
                          axis);
    case 2:
        return add_binary(s, x, add_input(s, draw_broadcast(random, shape), DATA_RANDOM),
                          RANDOM_PICK(random, tp_binary_op, TP_ADD, TP_SUB, TP_MAX));
    case 3:
        return add_eltwise(s, x, RANDOM_PICK(random, tp_eltwise_op, TP_RELU, TP_ABS, TP_LINEAR),
                           0.3F, 0);
    default: return add_homogeneous_pool(s, x);
    }
}

static void in_f64(scenario *s) {
    random_source *random = &s->random;
    const tp_tensor shape = {TP_F64, .rank = 4,
                             .dims = {random_int(random, 1, 3), random_int(random, 1, 19), 6,
                                      random_int(random, 2, 40)}};
    int x = add_input(s, shape, DATA_RANDOM);
    if (random_percent(random, 30)) {
        const tp_pooling pairs = {.kernel = {2, 2}, .stride = {2, 2}};
        const tp_index_format format =
            (tp_index_format)random_int(random, 0, TP_INDEX_TENSOR_REVERSED);
        x = add_pool_with_indices(s, x, pairs, format);
        x = (random_percent(random, 50) ? add_unpool : add_backward)(s, x, x + 1, format, shape,
                                                                     pairs);
    }
    for (int64_t left = random_int(random, 1, 4); left > 0; left--) x = add_homogeneous_node(s, x);
    add_output(s, x);
    examine(s);
}

Test(gradients, of_f64_values_keep_their_bits) { for_each_seed(400, in_f64); }
