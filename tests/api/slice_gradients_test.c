/* The gradient of many slices of one value: its elements, and the memory that it takes. */
#include <criterion/criterion.h>
#include <inttypes.h>

#include "tests/reference/sum.h"
#include "tests/support/buffer.h"
#include "tests/support/draw.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

enum { MAX_SLICES = 128 };

typedef struct {
    int64_t begin[TP_MAX_RANK], end[TP_MAX_RANK];
} box;

/* Each slice is scaled and has a seed of its own, so that its gradient is computed. */
typedef struct {
    tp_tensor shape;
    int count;
    box boxes[MAX_SLICES];
    tp_value x, seeds[MAX_SLICES], gradient;
} slicing;

static box *add_box(slicing *self) {
    cr_assert_lt(self->count, MAX_SLICES);
    box *whole = &self->boxes[self->count++];
    for (int axis = 0; axis < self->shape.rank; axis++) whole->end[axis] = self->shape.dims[axis];
    return whole;
}

static tp_tensor shape_of_slice(const slicing *self, int i) {
    tp_tensor shape = self->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = self->boxes[i].end[axis] - self->boxes[i].begin[axis];
    return shape;
}

static tp_plan *compile(slicing *self, const tp_compile_options *options) {
    tp_graph *graph = create_graph();
    tp_value results[MAX_SLICES];
    self->x = tp_input(graph, &self->shape);
    for (int i = 0; i < self->count; i++) {
        const tp_tensor shape = shape_of_slice(self, i);
        tp_value slice = self->x;
        for (int axis = 0; axis < shape.rank; axis++)
            slice =
                tp_slice(graph, slice, axis, self->boxes[i].begin[axis], self->boxes[i].end[axis]);
        results[i] = tp_eltwise(graph, slice, TP_LINEAR, 2, 0);
        self->seeds[i] = tp_input(graph, &shape);
    }
    const tp_gradient_request request = {results, self->seeds, (size_t)self->count, &self->x,
                                         .input_count = 1};
    REQUIRE_OK(tp_gradients(graph, &request, &self->gradient));
    self->gradient = tp_output(graph, self->gradient, NULL);
    tp_plan *plan = must_compile(graph, options);
    tp_graph_destroy(graph);
    return plan;
}

/* The seeds are small whole numbers, so every sum is exact. */
static buffer draw_seed(random_source *random, const slicing *self, int i, ref_array *sums) {
    const tp_tensor shape = shape_of_slice(self, i);
    ref_array seed = ref_array_create(&shape, TP_F32, TP_F32);
    for (int64_t element = 0; element < ref_count(&shape); element++) {
        int64_t place = 0, step = 1, rest = element;
        for (int axis = shape.rank - 1; axis >= 0; rest /= shape.dims[axis--]) {
            place += (self->boxes[i].begin[axis] + rest % shape.dims[axis]) * step;
            step *= self->shape.dims[axis];
        }
        seed.at[element] = ref_exactly((double)random_int(random, 1, 99));
        sums->at[place] = ref_exactly(sums->at[place].low + 2 * seed.at[element].low);
    }
    buffer written = buffer_create(&shape, AGAINST_END);
    buffer_write(&written, &seed);
    ref_array_destroy(&seed);
    return written;
}

/* Short slices leave gaps, long ones overlap, and those on a grid line up with each other. */
static void draw_box(random_source *random, slicing *self, unsigned axes, int64_t percent,
                     bool on_grid) {
    box *drawn = add_box(self);
    for (int axis = 0; axis < self->shape.rank; axis++) {
        if (!(axes >> axis & 1)) continue;
        const int64_t dim = self->shape.dims[axis], longest = (dim * percent + 99) / 100;
        const int64_t length = on_grid ? longest : random_int(random, (longest + 1) / 2, longest);
        drawn->begin[axis] = random_int(random, 0, dim - length);
        if (on_grid && percent <= 50) drawn->begin[axis] -= drawn->begin[axis] % length;
        drawn->end[axis] = drawn->begin[axis] + length;
    }
}

static void random_slices(scenario *s) {
    random_source *random = &s->random;
    slicing self = {{TP_F32, draw_dense_layout(random), .rank = (int)random_int(random, 3, 5)},
                    .count = 0};
    for (int axis = 0; axis < self.shape.rank; axis++)
        self.shape.dims[axis] = random_int(random, 1, 5);
    self.shape.dims[random_int(random, 0, self.shape.rank - 1)] = random_int(random, 17, 150);
    self.shape.dims[random_int(random, 1, self.shape.rank - 1)] += 16;
    const bool on_grid = random_percent(random, 50), alike = random_percent(random, 70);
    unsigned axes = 0;
    int64_t percent = 0;
    for (int64_t left = random_int(random, 1, 24); left > 0; left--) {
        if (!alike || !axes) {
            axes = (unsigned)random_int(random, 1, (1 << self.shape.rank) - 1);
            percent = RANDOM_PICK(random, int64_t, 1, 10, 25, 50, 90);
        }
        draw_box(random, &self, axes, percent, on_grid);
    }
    draw_options(s);
    tp_plan *plan = compile(&self, &s->options);

    ref_array sums = ref_array_create(&self.shape, TP_F32, TP_F32);
    for (int64_t i = 0; i < ref_count(&self.shape); i++) sums.at[i] = ref_exactly(0);
    buffer buffers[MAX_SLICES + 2];
    tp_binding bindings[MAX_SLICES + 2];
    for (int i = 0; i < self.count + 2; i++) {
        const tp_value value = i == 0 ? self.gradient : i == 1 ? self.x : self.seeds[i - 2];
        buffers[i] = i < 2 ? buffer_create(&self.shape, AGAINST_END)
                           : draw_seed(random, &self, i - 2, &sums);
        bindings[i] = (tp_binding){value, buffers[i].data, .bytes = buffers[i].bytes};
    }
    REQUIRE_OK(tp_run(plan, bindings, (size_t)self.count + 2));
    const buffer_fault fault = buffer_verify(&buffers[0], &sums);
    cr_assert(!fault.text[0], "TILEPOOL_TEST_SEED=%" PRIu64 ": %s", s->seed, fault.text);
    for (int i = 0; i < self.count + 2; i++) buffer_destroy(&buffers[i]);
    ref_array_destroy(&sums);
    tp_plan_destroy(plan);
}

Test(slice_gradients, of_random_slices) { for_each_seed(600, random_slices); }

/* Both limits count copies of the value. Reading the seeds is not counted as moving bytes. */
static void expect_cost(slicing *self, double max_arena, double max_moved) {
    tp_plan *plan = compile(self, NULL);
    const tp_plan_info info = plan_info_of(plan);
    const double copy = (double)tp_tensor_bytes(&self->shape), arena = (double)info.arena_bytes;
    double moved = (double)info.bytes_moved;
    for (int i = 0; i < self->count; i++) {
        const tp_tensor seed = shape_of_slice(self, i);
        moved -= (double)tp_tensor_bytes(&seed);
    }
    const tp_tensor first = shape_of_slice(self, 0);
    cr_expect(arena <= max_arena * copy && moved <= max_moved * copy,
              "%d slices of %ldx%ldx%ldx%ld, %s: an arena of %.2f copies, and %.2f moved",
              self->count, first.dims[0], first.dims[1], first.dims[2], first.dims[3],
              tp_layout_name(self->shape.layout), arena / copy, moved / copy);
    tp_plan_destroy(plan);
}

/* The slices start `step` apart along one axis, and come in a scrambled order. */
static void expect_cost_along(int axis, int64_t length, int64_t step, int count, double max_arena,
                              double max_moved) {
    for (tp_layout layout = TP_NCSP; layout <= TP_NSPC; layout++) {
        slicing self = {{TP_F32, layout, .rank = 4, .dims = {4, 16, 32, 32}}, .count = 0};
        self.shape.dims[axis] = length + step * (count - 1);
        for (int64_t i = 0; i < count; i++) {
            box *slice = add_box(&self);
            slice->begin[axis] = i * 37 % count * step;
            slice->end[axis] = slice->begin[axis] + length;
        }
        expect_cost(&self, max_arena, max_moved);
    }
}

Test(slice_gradients, disjoint_slices_take_one_copy_at_most) {
    for (int axis = 0; axis < 4; axis++) {
        expect_cost_along(axis, 1, 1, 64, 1, 3);
        expect_cost_along(axis, 2, 5, 64, 1, 3);
    }
}

Test(slice_gradients, and_so_does_a_grid_of_patches) {
    slicing self = {{TP_F32, TP_NCSP, .rank = 4, .dims = {2, 3, 256, 256}}, .count = 0};
    for (int64_t i = 0; i < 64; i++) {
        box *patch = add_box(&self);
        patch->begin[2] = i % 8 * 32, patch->begin[3] = i / 8 * 32;
        patch->end[2] = patch->begin[2] + 32, patch->end[3] = patch->begin[3] + 30;
    }
    expect_cost(&self, 1, 3);
}

Test(slice_gradients, frames_take_as_many_copies_as_overlap_in_one_place) {
    for (int axis = 0; axis < 4; axis++) expect_cost_along(axis, 5, 2, 64, 3, 8);
}

/* A stage has room for only so many nodes, so a long stencil keeps partial sums. */
Test(slice_gradients, a_stencil_keeps_few_of_its_terms) {
    for (int axis = 1; axis < 4; axis++) {
        expect_cost_along(axis, 256, 1, 11, 1, 11);
        expect_cost_along(axis, 256, 1, 64, 64 / 4.0, 64);
    }
}
