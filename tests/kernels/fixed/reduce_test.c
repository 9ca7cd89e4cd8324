/* tpi_reduce_pool on any pool, whether or not a plan would choose it. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "src/base/alloc.h"
#include "src/graph/graph.h"
#include "src/kernels/fixed/reduce.h"
#include "tests/kernels/fixed/part.h"
#include "tests/kernels/simd/targets.h"
#include "tests/support/draw.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

/* The scenario's nodes. */
enum { SOURCE, RESULT, INDICES };

enum { MAX_BOXES = 8 };

typedef struct {
    scenario *s;
    tpi_pool_op op;
    tp_layout layout;
    tpi_tensor tensors[3];
    buffer workspace;
} pool_case;

/* Holds a whole tensor in the case's layout, now and then with gaps after some axes. */
static part draw_storage(const pool_case *c, int node) {
    random_source *random = &c->s->random;
    const tpi_tensor *whole = &c->tensors[node];
    const int64_t gap = random_percent(random, 30) ? 3 : 0;
    tp_tensor stored = {whole->type, c->layout, .rank = TPI_AXES};
    for (int axis = 0; axis < TPI_AXES; axis++)
        stored.dims[axis] = whole->dims[axis] + (axis && random_percent(random, 40) ? gap : 0);
    part p = whole_part(&stored, (buffer_placement)random_int(random, 0, ELEMENT_ALIGNED));
    memcpy(p.view.tensor.dims, whole->dims, sizeof whole->dims);
    p.view.held = tpi_whole_box(whole);
    return p;
}

static part store_source(const pool_case *c) {
    const ref_array *values = &c->s->values[SOURCE];
    part p = draw_storage(c, SOURCE);
    for (int64_t i = 0; i < ref_count(&values->shape); i++)
        ref_store_exactly(values->shape.type, part_element(&p, &p.view.held, i), values->at[i]);
    buffer_make_read_only(&p.memory);
    return p;
}

/* Computes the result in so many boxes at most, which are cut at random. */
static void run(const pool_case *c, tpi_target target, const part parts[], int max_boxes) {
    random_source *random = &c->s->random;
    tpi_box boxes[MAX_BOXES] = {tpi_whole_box(&c->tensors[RESULT])};
    int count = 1;
    for (int i = 1; i < max_boxes; i++) {
        tpi_box *box = &boxes[random_int(random, 0, count - 1)];
        const int axis = (int)random_int(random, 0, TPI_W);
        const int64_t block = axis == TPI_C ? tpi_layout_block(c->layout) : 1;
        const int64_t before = tpi_box_extent(box, axis) * random_int(random, 0, 99) / 100;
        const int64_t at = box->begin[axis] + before / block * block;
        if (at == box->begin[axis]) continue;
        boxes[count] = *box;
        box->end[axis] = boxes[count++].begin[axis] = at;
    }
    for (int i = 0; i < count; i++) {
        tpi_reduce_pool(target, &c->op, c->layout, &parts[RESULT].view,
                        c->s->count > INDICES ? &parts[INDICES].view : NULL, &parts[SOURCE].view,
                        &boxes[i], c->workspace.data);
    }
}

static void verify(const pool_case *c, tpi_target target, int node, part *whole, part *cut) {
    const ref_array *expected = &c->s->values[node];
    const tpi_box *box = &whole->view.held;
    for (int64_t i = 0; i < ref_count(&expected->shape); i++) {
        const ref_range x = ref_load_exactly(expected->shape.type, part_element(whole, box, i));
        const ref_range y = ref_load_exactly(expected->shape.type, part_element(cut, box, i));
        if (ref_admits_exactly(expected->at[i], x) && ref_admits_exactly(ref_either_zero(x), y))
            continue;
        scenario_print(c->s, stderr);
        cr_assert_fail("seed %" PRIu64 ", %s, %s: element %" PRId64 " of node %d is %.10g, and "
                       "%.10g in parts, for [%.10g, %.10g]",
                       c->s->seed, tpi_target_name(target), tp_layout_name(c->layout), i, node,
                       x.low, y.low, expected->at[i].low, expected->at[i].high);
    }
    /* The padding of a block may be written. */
    if (tpi_layout_block(c->layout) == 1) part_wipe(whole, box), part_wipe(cut, box);
}

static void check_target(const pool_case *c, tpi_target target) {
    part whole[3] = {store_source(c)}, cut[3] = {store_source(c)};
    for (int n = RESULT; n < c->s->count; n++)
        whole[n] = draw_storage(c, n), cut[n] = draw_storage(c, n);
    run(c, target, whole, 1);
    run(c, target, cut, MAX_BOXES);
    for (int n = RESULT; n < c->s->count; n++) verify(c, target, n, &whole[n], &cut[n]);
    for (int n = 0; n < c->s->count; n++)
        buffer_destroy(&whole[n].memory), buffer_destroy(&cut[n].memory);
    const double cycles = tpi_reduce_pool_cycles(target, &c->op, c->layout, &c->tensors[SOURCE],
                                                 c->s->count > INDICES);
    cr_assert(isfinite(cycles) && cycles > 0, "seed %" PRIu64, c->s->seed);
}

/* Takes the op and the tensors from the graph that the scenario builds. */
static pool_case describe_case(scenario *s) {
    pool_case c = {s, .layout = draw_dense_layout(&s->random)};
    tp_value values[MAX_NODES];
    tp_graph *graph = build_graph(s, values);
    for (int n = 0, node; n < s->count; n++) {
        cr_assert_eq(tpi_built_node(graph, values[n], &node), TP_OK, "%s", tp_last_error());
        c.tensors[n] = *tpi_graph_tensor(graph, node);
        if (n != RESULT) continue;
        cr_assert_eq(graph->nodes.at[node].kind->id, TPI_KIND_pool);
        c.op = graph->nodes.at[node].op.pool;
    }
    tp_graph_destroy(graph);
    /* Lp pools and nested ones ask for shorter chains. */
    if (c.op.kind != TP_POOL_MAX && random_percent(&s->random, 20))
        c.op.max_additions = (int)random_int(&s->random, TPI_MIN_ADDITIONS, TPI_MAX_ADDITIONS);
    return c;
}

/* Those that the kernel gives by itself. */
static tp_type draw_result_type(random_source *random, tp_type source, tp_pool_kind kind) {
    if (source == TP_F64 || ref_is_long(source)) return source;
    if (kind != TP_POOL_MAX && ref_is_integer(source) &&
        (source == TP_BOOL || random_percent(random, 25)))
        return RANDOM_PICK(random, tp_type, TP_F32, TP_F64, TP_S32, TP_U32, TP_S64, TP_U64);
    return random_percent(random, 25) ? TP_F32 : source;
}

static void check_every_target(scenario *s) {
    pool_case c = describe_case(s);
    const int64_t bytes = tpi_round_up(tpi_reduce_workspace(), TPI_CACHE_LINE);
    c.workspace = buffer_create(&(tp_tensor){TP_U8, .rank = 3, .dims = {1, 1, bytes}}, AGAINST_END);
    FOR_EACH_TARGET(target) check_target(&c, target);
    buffer_destroy(&c.workspace);
}

static void check_pool(scenario *s, tp_tensor shape, tp_pooling pooling) {
    random_source *random = &s->random;
    shape.type = RANDOM_PICK(random, tp_type, TP_F32, TP_F32, TP_BF16, TP_F16, TP_S32, TP_S8, TP_U8,
                             TP_U16, TP_S16, TP_F64, TP_F64, TP_BOOL, TP_U32, TP_S64, TP_U64);
    if (pooling.kind != TP_POOL_MAX && ref_is_long(shape.type)) shape.type = TP_F64;
    if (pooling.kind != TP_POOL_MAX) pooling.nan = TP_NAN_PROPAGATE;
    pooling.type = draw_result_type(random, shape.type, pooling.kind);
    const int source = add_any_input(s, shape);
    if (pooling.kind == TP_POOL_MAX && random_percent(random, 50)) {
        add_pool_with_indices(s, source, pooling, TP_INDEX_WINDOW);
    } else {
        add_pool(s, source, pooling);
    }
    /* No tile is empty. */
    if (ref_count(&shape) > 0 && ref_count(&s->values[RESULT].shape) > 0) check_every_target(s);
}

static void check_any_window(scenario *s) {
    const tp_tensor shape = draw_shape(&s->random);
    check_pool(s, shape, draw_any_rule(&s->random, &shape));
}

Test(reduce, any_window) { for_each_seed(2200, check_any_window); }

static void check_vast_window(scenario *s) {
    const tp_tensor shape = draw_shape(&s->random);
    check_pool(s, shape, draw_vast_pooling(&s->random, &shape, INT32_MAX));
}

Test(reduce, vast_windows) { for_each_seed(200, check_vast_window); }

/* Its elements are spread unevenly over the axes, so that any of them may be long. */
static tp_tensor draw_large_shape(random_source *random) {
    tp_tensor shape = {.rank = (int)random_int(random, 3, 5), .dims = {random_int(random, 1, 2)}};
    shape.dims[1] = RANDOM_PICK(random, int64_t, 1, 1, 2, 3, 5, 8, 16, 20, 32, 64, 150, 700, 4200);
    int64_t room = 40000 / (shape.dims[0] * tpi_max(shape.dims[1], 4));
    for (int axis = shape.rank - 1; axis >= 2; axis--) {
        const int64_t max = axis == 2 ? room : RANDOM_PICK(random, int64_t, 8, 40, 150, 3000);
        shape.dims[axis] = random_int(random, 1, tpi_min(max, room));
        room /= shape.dims[axis];
    }
    return shape;
}

/* These have many pieces or many batches. */
static void check_large_pool(scenario *s) {
    random_source *random = &s->random;
    const tp_tensor shape = draw_large_shape(random);
    tp_pooling pooling = {.window_rule = RANDOM_PICK(random, tp_window_rule, TP_WINDOW_GLOBAL,
                                                     TP_WINDOW_ADAPTIVE, TP_WINDOW_PADDED)};
    for (int i = 0; i < shape.rank - 2; i++) {
        const int64_t in = shape.dims[2 + i];
        const int64_t windows = random_percent(random, 80) ? random_int(random, 1, 7) : in / 2 + 1;
        if (pooling.window_rule == TP_WINDOW_ADAPTIVE) pooling.output_size[i] = windows;
        if (pooling.window_rule != TP_WINDOW_PADDED) continue;
        pooling.stride[i] = tpi_ceil_div(in, windows);
        pooling.kernel[i] = tpi_clamp(pooling.stride[i] * random_int(random, 1, 32) / 16, 1, in);
        pooling.pad_begin[i] = pooling.kernel[i] * random_int(random, 0, 4) / 8;
        pooling.pad_end[i] = pooling.kernel[i] * random_int(random, 0, 4) / 8;
    }
    set_kind(random, &pooling,
             RANDOM_PICK(random, tp_pool_kind, TP_POOL_MAX, TP_POOL_MAX, TP_POOL_AVG_INCLUDE_PAD,
                         TP_POOL_AVG_EXCLUDE_PAD));
    if (pooling.kind == TP_POOL_MAX && random_percent(random, 30)) pooling.nan = TP_NAN_IGNORE;
    check_pool(s, shape, pooling);
}

Test(reduce, global_adaptive_and_large_windows) { for_each_seed(900, check_large_pool); }

/* Storing a sum that is too large for f16 raises the overflow flag, which the next batch finds. */
static void check_f16_overflow(scenario *s) {
    enum { WINDOWS = 600 };
    static const double windows[][2] = {{60000, 60000}, {INFINITY, -INFINITY}, {NAN, 1}};
    const int x =
        add_input(s, (tp_tensor){TP_F16, .rank = 3, .dims = {1, 1, 2 * WINDOWS}}, DATA_FLAT);
    for (int i = 0; i < 2 * WINDOWS; i++)
        s->values[x].at[i] = ref_exactly(windows[i / 2 % 3][i % 2]);
    add_pool(s, x, (tp_pooling){TP_POOL_AVG_INCLUDE_PAD, {2}, .stride = {2}, .divisor = 1});
    check_every_target(s);
}

Test(reduce, an_f16_sum_that_overflows_leaves_later_nans_alone) {
    for_each_seed(4, check_f16_overflow);
}
