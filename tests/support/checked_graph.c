#include "tests/support/checked_graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/reference/ops.h"
#include "tests/support/draw.h"
#include "tests/support/explanation.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

bool next_place(const tp_tensor *shape, int64_t *place) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (++place[axis] < shape->dims[axis]) return true;
        place[axis] = 0;
    }
    return false;
}

int64_t index_of(const tp_tensor *shape, const int64_t *place) {
    int64_t index = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        index = index * shape->dims[axis] + (shape->dims[axis] == 1 ? 0 : place[axis]);
    return index;
}

static void draw_order(random_source *source, int rank, int *order) {
    for (int axis = 0; axis < rank; axis++) {
        const int other = (int)random_int(source, 0, axis);
        order[axis] = axis;
        order[axis] = order[other];
        order[other] = axis;
    }
}

tp_tensor draw_dims(random_source *source, tp_type type, int64_t elements) {
    tp_tensor shape = {type, .rank = (int)random_int(source, 3, 5)};
    int order[TP_MAX_RANK];
    draw_order(source, shape.rank, order);
    for (int i = 0; i < shape.rank; i++) {
        int64_t dim = RANDOM_PICK(source, int64_t, 1, 1, 2, 3, 3, 4, 6, 8, 17, 24, 35, 70, 150);
        if (dim > elements) dim = elements;
        shape.dims[order[i]] = dim;
        elements /= dim;
    }
    return shape;
}

tp_tensor draw_storage(random_source *source, tp_tensor shape) {
    shape.layout = random_percent(source, 40) ? TP_NCSP : draw_dense_layout(source);
    if (random_percent(source, 5)) shape.layout = TP_LAYOUT_ANY;
    if (random_percent(source, 55)) return shape;
    if (random_percent(source, 50)) {
        draw_view(source, &shape);
    } else {
        const bool is_nspc = random_percent(source, 50);
        int64_t stride = 1;
        for (int i = shape.rank - 1; i >= 0; i--) {
            const int axis = !is_nspc || i == 0 ? i : i == shape.rank - 1 ? 1 : i + 1;
            shape.strides[axis] = stride;
            stride *= shape.dims[axis];
        }
        shape.layout = TP_STRIDED;
    }
    for (int axis = 0; axis < shape.rank; axis++)
        if (random_percent(source, 30)) shape.strides[axis] *= -1;
    return shape;
}

ref_array draw_numbers(random_source *source, const tp_tensor *shape) {
    ref_array numbers = ref_array_create(shape, shape->type, TP_F32);
    for (int64_t i = 0; i < ref_count(shape); i++) {
        const double number = (double)random_int(source, shape->type == TP_BOOL ? -1 : -120,
                                                 shape->type == TP_BOOL ? 1 : 120);
        const double kept = ref_round(ref_lowest(shape->type) == 0 ? fabs(number) : number,
                                      numbers.shape.type, TP_OVERFLOW_SATURATE);
        numbers.at[i] = ref_exactly(kept);
    }
    return numbers;
}

checked_graph *checked_create(scenario *s) {
    checked_graph *g = ref_allocate(1, sizeof *g);
    g->scenario = s;
    g->graph = create_graph();
    return g;
}

int checked_add(checked_graph *g, tp_value value, ref_array expected) {
    tp_tensor tensor;
    REQUIRE(g->count < MAX_VALUES, "too many values");
    REQUIRE(tp_describe(g->graph, value, &tensor) == TP_OK, "seed %" PRIu64 ": %s",
            g->scenario->seed, tp_last_error());
    REQUIRE(tensor.type == expected.shape.type && tensor.rank == expected.shape.rank &&
                !memcmp(tensor.dims, expected.shape.dims, sizeof tensor.dims),
            "seed %" PRIu64 ": value %d has another type or shape", g->scenario->seed, g->count);
    g->at[g->count] = (checked_value){.value = value, .expected = expected};
    return g->count++;
}

int checked_input(checked_graph *g, tp_tensor tensor, ref_array numbers) {
    const int input = checked_add(g, tp_input(g->graph, &tensor), numbers);
    g->at[input].is_input = true;
    return input;
}

int checked_drawn_input(checked_graph *g, tp_tensor shape) {
    const tp_tensor tensor = draw_storage(&g->scenario->random, shape);
    return checked_input(g, tensor, draw_numbers(&g->scenario->random, &shape));
}

static ref_array copy_as(const ref_array *array, const tp_tensor *shape) {
    const ref_array copy = ref_array_create(shape, array->shape.type, TP_F32);
    if (ref_count(shape)) memcpy(copy.at, array->at, (size_t)ref_count(shape) * sizeof *copy.at);
    return copy;
}

int checked_permute(checked_graph *g, int src, const int *order) {
    const ref_array *from = &g->at[src].expected;
    tp_tensor shape = from->shape;
    for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = from->shape.dims[order[axis]];
    const ref_array to = ref_array_create(&shape, shape.type, TP_F32);
    int64_t place[TP_MAX_RANK] = {0}, theirs[TP_MAX_RANK] = {0};
    for (int64_t i = 0; i < ref_count(&shape); i++, next_place(&shape, place)) {
        for (int axis = 0; axis < shape.rank; axis++) theirs[order[axis]] = place[axis];
        to.at[i] = from->at[index_of(&from->shape, theirs)];
    }
    return checked_add(g, tp_permute(g->graph, g->at[src].value, order), to);
}

int checked_reshape(checked_graph *g, int src, int rank, const int64_t *dims) {
    tp_tensor shape = {.rank = rank};
    memcpy(shape.dims, dims, (size_t)rank * sizeof *dims);
    return checked_add(g, tp_reshape(g->graph, g->at[src].value, rank, dims),
                       copy_as(&g->at[src].expected, &shape));
}

int checked_pool(checked_graph *g, int src, tp_pooling pooling) {
    return checked_add(g, tp_pool(g->graph, g->at[src].value, &pooling),
                       ref_pool(&g->at[src].expected, &pooling));
}

int checked_binary(checked_graph *g, int a, int b, tp_binary_op op) {
    return checked_add(g, tp_binary(g->graph, g->at[a].value, g->at[b].value, op),
                       ref_binary(&g->at[a].expected, &g->at[b].expected, op));
}

/* It gathers the elements of each result into a row, for the reference's global pool. */
int checked_reduce(checked_graph *g, int src, tp_reduction reduction, unsigned axes, tp_type type) {
    const ref_array *from = &g->at[src].expected;
    tp_tensor kept = from->shape, reduced = from->shape;
    for (int axis = 0; axis < kept.rank; axis++)
        (axes >> axis & 1 ? &kept : &reduced)->dims[axis] = 1;
    const tp_tensor table = {.rank = 3, .dims = {1, ref_count(&kept), ref_count(&reduced)}};
    ref_array rows = ref_array_create(&table, from->shape.type, TP_F32);
    int64_t place[TP_MAX_RANK] = {0};
    for (int64_t i = 0; i < ref_count(&table); i++, next_place(&from->shape, place))
        rows.at[index_of(&kept, place) * table.dims[2] + index_of(&reduced, place)] = from->at[i];
    const tp_pool_kind kinds[] = {[TP_REDUCE_SUM] = TP_POOL_SUM,
                                  [TP_REDUCE_MEAN] = TP_POOL_AVG_EXCLUDE_PAD,
                                  [TP_REDUCE_MAX] = TP_POOL_MAX,
                                  [TP_REDUCE_MIN] = TP_POOL_MIN};
    ref_array pooled = ref_pool(
        &rows, &(tp_pooling){kinds[reduction], .type = type, .window_rule = TP_WINDOW_GLOBAL});
    const ref_array expected = copy_as(&pooled, &kept);
    ref_array_destroy(&rows);
    ref_array_destroy(&pooled);
    return checked_add(g, tp_reduce(g->graph, g->at[src].value, reduction, axes, type), expected);
}

int checked_drawn_view(checked_graph *g, int src) {
    random_source *source = &g->scenario->random;
    const tp_tensor shape = *shape_at(g, src);
    int order[TP_MAX_RANK];
    draw_order(source, shape.rank, order);
    if (random_percent(source, 55)) return checked_permute(g, src, order);
    /* Factors go to the new axes in order: whole dims, or else their primes. */
    const int rank = (int)random_int(source, 3, 5);
    const bool splits = random_percent(source, 50);
    int64_t dims[TP_MAX_RANK] = {1, 1, 1, 1, 1};
    int to = random_percent(source, 40);
    for (int axis = 0; axis < shape.rank; axis++) {
        for (int64_t rest = shape.dims[axis], factor = splits ? 2 : rest; rest > 1;) {
            while (rest % factor) factor++;
            dims[to] *= factor, rest /= factor;
            if (to + 1 < rank && (!splits || random_percent(source, 40))) to++;
        }
    }
    return checked_reshape(g, src, rank, dims);
}

int checked_drawn_pool(checked_graph *g, int src) {
    tp_pooling pooling = {.window_rule = TP_WINDOW_SAME_UPPER};
    for (int i = 0; i < shape_at(g, src)->rank - 2; i++)
        pooling.kernel[i] = random_int(&g->scenario->random, 1, 3);
    return checked_pool(g, src, pooling);
}

void checked_output(checked_graph *g, int src, const tp_tensor *as) {
    const ref_array expected = copy_as(&g->at[src].expected, shape_at(g, src));
    g->at[checked_add(g, tp_output(g->graph, g->at[src].value, as), expected)].is_output = true;
}

void checked_drawn_output(checked_graph *g, int src) {
    const tp_tensor as = draw_storage(&g->scenario->random, *shape_at(g, src));
    checked_output(g, src, random_percent(&g->scenario->random, 20) ? NULL : &as);
}

static tp_plan_info run_and_verify(const checked_graph *g) {
    const uint64_t seed = g->scenario->seed;
    if (getenv("TILEPOOL_TEST_VERBOSE")) (void)fprintf(stderr, "seed %" PRIu64 "\n", seed);
    tp_plan *plan;
    REQUIRE(tp_compile(test_device(), g->graph, &g->scenario->options, &plan) == TP_OK,
            "seed %" PRIu64 ": %s", seed, tp_last_error());
    char *text = explanation_of(plan, TP_EXPLAIN_TEXT);
    if (getenv("TILEPOOL_TEST_VERBOSE")) (void)fputs(text, stderr);
    buffer *buffers = ref_allocate(MAX_VALUES, sizeof *buffers);
    tp_binding bindings[MAX_VALUES];
    size_t count = 0;
    for (int v = 0; v < g->count; v++) {
        if (!g->at[v].is_input && !g->at[v].is_output) continue;
        tp_tensor tensor;
        REQUIRE_OK(tp_plan_describe(plan, g->at[v].value, &tensor));
        buffers[v] = buffer_create(&tensor, RANDOM_PICK(&g->scenario->random, buffer_placement,
                                                        AGAINST_END, AGAINST_START));
        REQUIRE(buffers[v].bytes == tp_tensor_bytes(&tensor), "seed %" PRIu64 ": bytes", seed);
        bindings[count++] = (tp_binding){g->at[v].value, buffers[v].data, buffers[v].bytes, 0};
        if (!g->at[v].is_input) continue;
        buffer_write(&buffers[v], &g->at[v].expected);
        buffer_make_read_only(&buffers[v]);
    }
    REQUIRE_OK(tp_run(plan, bindings, count));
    for (int v = 0; v < g->count; v++) {
        if (g->at[v].is_output) {
            const buffer_fault fault = buffer_verify(&buffers[v], &g->at[v].expected);
            REQUIRE(!fault.text[0], "seed %" PRIu64 ", value %d: %s\n%s", seed, v, fault.text,
                    text);
        }
        if (g->at[v].is_input || g->at[v].is_output) buffer_destroy(&buffers[v]);
    }
    const tp_plan_info info = plan_info_of(plan);
    tp_plan_destroy(plan);
    free(buffers), free(text);
    return info;
}

static void destroy(checked_graph *g) {
    for (int v = 0; v < g->count; v++) ref_array_destroy(&g->at[v].expected);
    tp_graph_destroy(g->graph);
    free(g);
}

tp_plan_info checked_run(checked_graph *g) {
    const tp_plan_info info = run_and_verify(g);
    destroy(g);
    return info;
}

void checked_run_on_every_isa(checked_graph *g) {
    for (int i = 0; i < test_isas()->count; i++) {
        draw_options(g->scenario);
        g->scenario->options.max_isa = test_isas()->at[i];
        (void)run_and_verify(g);
    }
    destroy(g);
}

void checked_run_drawn(checked_graph *g) {
    scenario *s = g->scenario;
    draw_options(s);
    s->options.max_isa = draw_isa(&s->random);
    if (random_percent(&s->random, 12)) s->options.skip_passes |= TP_PASS_VIEWS;
    if (random_percent(&s->random, 10)) s->options.skip_passes |= TP_PASS_MERGE;
    (void)checked_run(g);
}
