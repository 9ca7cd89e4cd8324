/* Windowed losses and their gradients: long graphs with many outputs. Their numbers are small and
 * whole, so any plan must give what each node gives in a pass of its own. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/buffer.h"
#include "tests/support/explanation.h"
#include "tests/support/suite.h"

enum { MAX_PORTS = 32 };

typedef struct {
    scenario *scenario;
    random_source *random;
    tp_graph *graph;
    tp_tensor shape;
    int port_count, first_output;
    buffer buffers[MAX_PORTS];
    tp_binding bindings[MAX_PORTS];
} loss;

static loss begin(scenario *s) {
    random_source *r = &s->random;
    loss self = {s, r, create_graph(),
                 .shape = {.type = TP_F32, .rank = RANDOM_PICK(r, int, 4, 4, 5)}};
    int64_t *dims = self.shape.dims;
    self.shape.layout = RANDOM_PICK(r, tp_layout, TP_NCSP, TP_NCSP, TP_NSPC, TP_BLOCKED8);
    dims[0] = random_int(r, 1, 2), dims[1] = RANDOM_PICK(r, int64_t, 1, 3);
    for (int axis = 2; axis < self.shape.rank; axis++)
        dims[axis] = random_int(r, 8, self.shape.rank == 4 ? 40 : 10);
    dims[self.shape.rank - 1] = RANDOM_PICK(r, int64_t, 9, 37, 128, 150);
    return self;
}

static void end(loss *self) {
    for (int p = 0; p < self->port_count; p++) buffer_destroy(&self->buffers[p]);
    tp_graph_destroy(self->graph);
}

static buffer *add_port(loss *self, tp_value value, const tp_tensor *tensor) {
    cr_assert_lt(self->port_count, MAX_PORTS);
    buffer *b = &self->buffers[self->port_count];
    *b = buffer_create(tensor,
                       RANDOM_PICK(self->random, buffer_placement, AGAINST_END, AGAINST_START));
    self->bindings[self->port_count++] = (tp_binding){value, b->data, b->bytes, 0};
    return b;
}

/* All inputs come before the outputs. */
static tp_value new_input(loss *self, const tp_tensor *tensor, int64_t largest) {
    ref_array values = ref_array_create(tensor, TP_F32, TP_F32);
    for (int64_t i = 0; i < ref_count(tensor); i++)
        values.at[i] = ref_exactly((double)random_int(self->random, 0, largest));
    const tp_value input = tp_input(self->graph, tensor);
    buffer_write(add_port(self, input, tensor), &values);
    ref_array_destroy(&values);
    self->first_output = self->port_count;
    return input;
}

static void new_output(loss *self, tp_value value) {
    (void)add_port(self, tp_output(self->graph, value, &self->shape), &self->shape);
}

static tp_value saved_at_times(loss *self, tp_value value) {
    if (random_percent(self->random, 60)) new_output(self, value);
    return value;
}

static tp_plan *compile(const loss *self, const tp_compile_options *options) {
    return must_compile(self->graph, options);
}

static void run(const loss *self, tp_plan *plan) {
    cr_assert_eq(tp_run(plan, self->bindings, (size_t)self->port_count), TP_OK, "%s",
                 tp_last_error());
}

static void check(loss *self, const ref_array *expected, tp_isa isa) {
    random_source *r = self->random;
    tp_plan *plan = compile(
        self, &(tp_compile_options){.layout_policy = RANDOM_PICK(
                                        r, tp_layout_policy, TP_POLICY_AUTO, TP_POLICY_AS_GIVEN),
                                    .max_isa = isa,
                                    .tile_bytes = RANDOM_PICK(r, size_t, 0, 0, 40000, 200000),
                                    .no_jit = random_percent(r, 20)});
    run(self, plan);
    for (int p = self->first_output; p < self->port_count; p++) {
        const buffer_fault fault = buffer_verify(&self->buffers[p], &expected[p]);
        cr_assert(!*fault.text, "seed %" PRIu64 ", port %d: %s\n%s", self->scenario->seed, p,
                  fault.text, explanation_of(plan, TP_EXPLAIN_TEXT));
    }
    tp_plan_destroy(plan);
}

static void output_gradient(loss *self, tp_value result, tp_value seed, tp_value x) {
    new_output(self, gradient_of_sum(self->graph, result, seed, x));
}

static void check_with_gradient(loss *self, tp_value result, tp_value seed, tp_value x) {
    output_gradient(self, result, seed, x);
    tp_plan *plain =
        compile(self, &(tp_compile_options){.no_fusion = true, .skip_passes = TP_PASS_EPILOGUES});
    run(self, plain);
    tp_plan_destroy(plain);
    ref_array expected[MAX_PORTS];
    for (int p = self->first_output; p < self->port_count; p++) {
        expected[p] = buffer_read(&self->buffers[p]);
        (void)buffer_consume(&self->buffers[p], &expected[p]);
    }
    for (int i = 0; i < test_isas()->count; i++) check(self, expected, test_isas()->at[i]);
    for (int p = self->first_output; p < self->port_count; p++) ref_array_destroy(&expected[p]);
    end(self);
}

static tp_value apply(const loss *self, tp_value a, tp_binary_op op, tp_value b) {
    return tp_binary(self->graph, a, b, op);
}

static tp_value excess(const loss *self, tp_value a, tp_value b) {
    return tp_eltwise(self->graph, apply(self, a, TP_SUB, b), TP_RELU, 0, 0);
}

/* ---- The moments of SSIM ---- */

typedef struct {
    tp_value weights[TP_MAX_SPATIAL];
    tp_pooling windows[TP_MAX_SPATIAL];
} blur;

static blur draw_blur(loss *self) {
    blur drawn = {0};
    for (int i = 0; i < self->shape.rank - 2; i++) {
        tp_tensor kernel = {
            .type = TP_F32, .rank = self->shape.rank, .dims = {1, self->shape.dims[1], 1, 1}};
        if (kernel.rank == 5) kernel.dims[4] = 1;
        const int64_t taps = kernel.dims[2 + i] = random_int(self->random, 2, 7);
        drawn.weights[i] = new_input(self, &kernel, 1);
        drawn.windows[i].border =
            RANDOM_PICK(self->random, tp_border, TP_BORDER_NONE, TP_BORDER_EDGE, TP_BORDER_REFLECT,
                        TP_BORDER_REFLECT, TP_BORDER_SYMMETRIC);
        drawn.windows[i].pad_begin[i] = taps / 2, drawn.windows[i].pad_end[i] = (taps - 1) / 2;
    }
    return drawn;
}

static tp_value blurred(loss *self, const blur *by, tp_value x) {
    for (int i = self->shape.rank - 3; i >= 0; i--)
        x = tp_correlate(self->graph, x, by->weights[i], &by->windows[i]);
    return saved_at_times(self, x);
}

static void moments(scenario *s) {
    loss self = begin(s);
    const tp_value x = new_input(&self, &self.shape, 1), y = new_input(&self, &self.shape, 1);
    const tp_value seed = new_input(&self, &self.shape, 1);
    const blur by = draw_blur(&self);
    const tp_value mean_x = blurred(&self, &by, x), mean_y = blurred(&self, &by, y);
    const tp_value xx = blurred(&self, &by, apply(&self, x, TP_MUL, x));
    const tp_value xy = blurred(&self, &by, apply(&self, x, TP_MUL, y));
    const tp_value variance = apply(&self, xx, TP_SUB, apply(&self, mean_x, TP_MUL, mean_x));
    const tp_value covariance = apply(&self, xy, TP_SUB, apply(&self, mean_x, TP_MUL, mean_y));
    const tp_value result = saved_at_times(&self, apply(&self, variance, TP_ADD, covariance));
    check_with_gradient(&self, result, seed, x);
}

Test(losses, moments) { for_each_seed(30, moments); }

static void *bytes_with_tiles(const loss *self, size_t tile_bytes) {
    tp_plan *plan = compile(self, &(tp_compile_options){.tile_bytes = tile_bytes});
    const buffer *result = &self->buffers[self->first_output];
    run(self, plan);
    tp_plan_destroy(plan);
    return memcpy(ref_allocate((int64_t)result->bytes, 1), result->data, result->bytes);
}

static void check_bits(loss *self, size_t tile_bytes) {
    void *first = bytes_with_tiles(self, 0), *second = bytes_with_tiles(self, tile_bytes);
    cr_assert(!memcmp(first, second, self->buffers[self->first_output].bytes), "seed %" PRIu64,
              self->scenario->seed);
    free(first), free(second);
    end(self);
}

/* Tiles decide whether rows are unrolled, and so how borders and folds are run. The seed has
 * fractions, so the order of each sum shows. */
static void bits(scenario *s) {
    loss self = begin(s);
    const tp_value x = new_input(&self, &self.shape, 1), whole = new_input(&self, &self.shape, 9);
    const blur by = draw_blur(&self);
    tp_value seed = tp_eltwise(self.graph, whole, TP_LINEAR, 0.37F, -1), result = x;
    tp_padding padding = {0};
    for (int i = self.shape.rank - 3; i >= 0; i--) {
        result = tp_correlate(self.graph, result, by.weights[i], &by.windows[i]);
        padding.pad_begin[i] = random_int(self.random, 0, 2),
        padding.pad_end[i] = random_int(self.random, 0, 2);
        padding.border[i] =
            RANDOM_PICK(self.random, tp_border, TP_BORDER_REFLECT, TP_BORDER_SYMMETRIC);
    }
    if (random_percent(self.random, 50))
        result = tp_pad(self.graph, x, &padding), seed = tp_pad(self.graph, seed, &padding);
    output_gradient(&self, result, seed, x);
    check_bits(&self, RANDOM_PICK(self.random, size_t, 600, 5000));
}

Test(losses, tiles_change_no_bit) { for_each_seed(60, bits); }

/* Every term is -0. A short row is unrolled unless tiles cut it, and has a pad at one end alone. */
static void zeros(scenario *s) {
    loss self = begin(s);
    self.shape = (tp_tensor){.type = TP_F32, .layout = TP_NCSP, .rank = 4, .dims = {1, 1, 2, 64}};
    const tp_value x = new_input(&self, &self.shape, 0), seed = new_input(&self, &self.shape, 0);
    const tp_tensor kernel = {.type = TP_F32, .layout = TP_NCSP, .rank = 4, .dims = {1, 1, 1, 7}};
    const tp_value zero = new_input(&self, &kernel, 0);
    const tp_value weights = tp_eltwise(self.graph, zero, TP_LINEAR, 1, -1);
    tp_padding padding = {.border[1] = TP_BORDER_REFLECT};
    (random_percent(self.random, 50) ? padding.pad_begin : padding.pad_end)[1] = 6;
    const tp_value padded = tp_pad(self.graph, x, &padding);
    output_gradient(&self, tp_correlate(self.graph, padded, weights, NULL), seed, x);
    check_bits(&self, 100);
}

Test(losses, tiles_change_no_sign_of_a_folded_zero) { for_each_seed(4, zeros); }

/* ---- A soft skeleton ---- */

/* The window lies along one axis, or along all if that is negative. */
static tp_value extreme(const loss *self, tp_value x, tp_pool_kind kind, int axis) {
    tp_pooling pooling = {.kind = kind};
    for (int i = 0; i < self->shape.rank - 2; i++) {
        pooling.pad_begin[i] = pooling.pad_end[i] = axis < 0 || i == axis;
        pooling.kernel[i] = 2 * pooling.pad_begin[i] + 1, pooling.stride[i] = 1;
    }
    return tp_pool(self->graph, x, &pooling);
}

static tp_value eroded(loss *self, tp_value x) {
    tp_value least = extreme(self, x, TP_POOL_MIN, 0);
    for (int axis = 1; axis < self->shape.rank - 2; axis++)
        least = apply(self, least, TP_MIN, extreme(self, x, TP_POOL_MIN, axis));
    return saved_at_times(self, least);
}

static void skeleton(scenario *s) {
    loss self = begin(s);
    const tp_value first = new_input(&self, &self.shape, 3),
                   seed = new_input(&self, &self.shape, 1);
    tp_value x = first, result = seed;
    for (int64_t rounds = random_int(self.random, 2, 4); rounds > 0; rounds--) {
        const tp_value next = eroded(&self, x);
        const tp_value opened = saved_at_times(&self, extreme(&self, next, TP_POOL_MAX, -1));
        const tp_value ridge = excess(&self, x, opened);
        result =
            apply(&self, result, TP_ADD, excess(&self, ridge, apply(&self, result, TP_MUL, ridge)));
        result = saved_at_times(&self, result), x = next;
    }
    check_with_gradient(&self, result, seed, first);
}

Test(losses, skeleton) { for_each_seed(12, skeleton); }
