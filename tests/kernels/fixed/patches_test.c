/* Scatter and spread against the reference, on every target and for any pool, whether or not a plan
 * would pick them. No cut into boxes and patches may change a bit. */
#include <criterion/criterion.h>

#include "src/graph/pooling.h"
#include "src/kernels/fixed/backward.h"
#include "src/kernels/fixed/reorder.h"
#include "tests/kernels/simd/targets.h"
#include "tests/reference/window.h"
#include "tests/support/draw.h"
#include "tests/support/reversal.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static void finish_redrawing(random_source *random, reversal *r, tp_pool_kind kind) {
    set_kind(random, &r->pooling, kind);
    ref_geometry geometry;
    cr_assert(ref_geometry_of(&r->src, &r->pooling, &geometry));
    r->result = with_type(geometry.result, r->result.type);
}

/* One long axis, with many windows that may overlap, or with uneven adaptive ones. */
static void draw_long_windows(scenario *s, reversal *r) {
    random_source *random = &s->random;
    const int rank = r->src.rank = (int)random_int(random, 3, 5);
    const int longest = (int)random_int(random, 0, rank - 3);
    const tp_pool_kind kind = r->pooling.kind;
    r->pooling = (tp_pooling){.window_rule = random_percent(random, 30) ? TP_WINDOW_ADAPTIVE
                                                                        : TP_WINDOW_PADDED};
    r->src.dims[3] = r->src.dims[4] = 0;
    r->src.dims[0] = random_int(random, 1, 2);
    r->src.dims[1] = RANDOM_PICK(random, int64_t, 1, 1, 3, 8, 17, 70);
    for (int i = 0; i < rank - 2; i++) {
        const int64_t in = r->src.dims[2 + i] = random_int(random, 1, i == longest ? 90 : 3);
        if (r->pooling.window_rule == TP_WINDOW_ADAPTIVE) {
            r->pooling.output_size[i] = random_int(random, 1, i == longest || rank == 4 ? 40 : 3);
            continue;
        }
        r->pooling.kernel[i] = random_int(random, 1, i == longest ? 45 : 2);
        r->pooling.stride[i] = RANDOM_PICK(random, int64_t, 1, 1, 2, 3, 4, 20);
        r->pooling.dilation[i] = RANDOM_PICK(random, int64_t, 1, 1, 1, 2, 3, 6);
        const int64_t span = (r->pooling.kernel[i] - 1) * r->pooling.dilation[i] + 1;
        r->pooling.pad_begin[i] = random_int(random, 0, i == longest ? span : 1);
        r->pooling.pad_end[i] = tpi_max(span - in - r->pooling.pad_begin[i], 0) +
                                random_int(random, 0, i == longest ? 30 : 1);
    }
    if (kind != TP_POOL_MAX && random_percent(random, 30))
        r->pooling.divisor = random_int(random, 1, 3);
    finish_redrawing(random, r, kind);
}

/* Planes, pixels or batches too large for one patch, under small windows or a few large ones. */
static void draw_many_patches(scenario *s, reversal *r) {
    random_source *random = &s->random;
    r->src = (tp_tensor){.type = r->src.type, .rank = 4};
    int64_t *dims = r->src.dims;
    dims[1] = RANDOM_PICK(random, int64_t, 1, 3, 20, 300, 1100);
    dims[2] = random_int(random, 1, 9);
    const int64_t rest = random_int(random, 40000, 80000) / (dims[1] * dims[2]);
    dims[3] = random_percent(random, 60) ? rest : random_int(random, 1, 9);
    dims[0] = tpi_ceil_div(rest, dims[3]);
    const tp_pool_kind kind = r->pooling.kind;
    if (random_percent(random, 40)) {
        r->pooling = draw_pooling(random, &r->src, WINDOWS_SMALL);
    } else if (random_percent(random, 50)) {
        r->pooling = (tp_pooling){.window_rule = TP_WINDOW_GLOBAL};
    } else {
        r->pooling =
            (tp_pooling){.window_rule = TP_WINDOW_ADAPTIVE,
                         .output_size = {random_int(random, 1, 3), random_int(random, 1, 7)}};
    }
    finish_redrawing(random, r, kind);
}

static tpi_view view_of(const buffer *b) {
    tpi_view view = {.data = (char *)b->data};
    cr_assert_eq(tpi_tensor_import(&b->tensor, &view.tensor), TP_OK);
    view.held = tpi_whole_box(&view.tensor);
    return view;
}

/* The views are the values, any indices, and the result. The workspace ends at a guard page. */
static void run_box(const tpi_backward_kernel *kernel, const tpi_view *views, size_t count,
                    const tpi_box *box) {
    const bool scatters = count == 3;
    int64_t extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(box, axis);
    const int64_t bytes = scatters ? tpi_scatter_workspace(kernel, extents, true)
                                   : tpi_spread_workspace(kernel, extents);
    buffer workspace = buffer_create(
        &(tp_tensor){.type = TP_U8, .layout = TP_NCSP, .rank = 3, .dims = {1, 1, bytes}},
        AGAINST_END);
    if (scatters) {
        tpi_scatter_run(kernel, &views[2], &views[0], &views[1], box, workspace.data);
    } else {
        tpi_spread_run(kernel, &views[1], &views[0], box, workspace.data);
    }
    tpi_zero_padding(kernel->target, &views[count - 1], box);
    buffer_destroy(&workspace);
}

/* Shrinks the patch, and cuts the result into a few boxes. */
static void run_in_pieces(random_source *random, tpi_backward_kernel kernel, const tpi_view *views,
                          size_t count) {
    tpi_box rest = views[count - 1].held;
    const int64_t granule = kernel.layout == TP_NCSP ? 1 : 16;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t extent =
            RANDOM_PICK(random, int64_t, 2, 4, 8, 16, 32, random_int(random, 1, 40));
        if (random_percent(random, 60))
            kernel.patch[axis] =
                tpi_min(kernel.patch[axis], axis == TPI_C ? tpi_round_up(extent, granule) : extent);
    }
    for (int cuts = 0; cuts < 3; cuts++) {
        const int axis = (int)random_int(random, 0, TPI_W);
        const int64_t cut = tpi_round_up(random_int(random, rest.begin[axis], rest.end[axis]),
                                         axis == TPI_C ? granule : 1);
        if (cut <= rest.begin[axis] || cut >= rest.end[axis]) continue;
        tpi_box piece = rest;
        if (random_percent(random, 50)) {
            piece.end[axis] = rest.begin[axis] = cut;
        } else {
            piece.begin[axis] = rest.end[axis] = cut;
        }
        run_box(&kernel, views, count, &piece);
    }
    run_box(&kernel, views, count, &rest);
}

static void check_kernel(trial *t, const reversal *r, tp_layout layout, bool is_unpool) {
    tpi_view views[3] = {0}, *result = views;
    for (size_t i = 0; i < t->count; i++) {
        views[i] = view_of(&t->buffers[i]);
        result = &views[i];
    }
    if (tpi_box_is_empty(&result->held)) return;
    tpi_pool_op op;
    cr_assert_eq(tpi_pooling_import(&r->pooling, &result->tensor, &op), TP_OK);
    op.format = r->format;
    FOR_EACH_TARGET(target) {
        tpi_backward_kernel kernel = {.op = &op,
                                      .is_unpool = is_unpool,
                                      .values = views[0].tensor.type,
                                      .result = result->tensor.type,
                                      .layout = layout,
                                      .channels = result->tensor.dims[TPI_C],
                                      .target = target};
        (op.kind == TP_POOL_MAX ? tpi_scatter_prepare : tpi_spread_prepare)(&kernel);
        run_box(&kernel, views, t->count, &result->held);
        const uint64_t whole = trial_digest(t);
        trial_verify(t);
        run_in_pieces(&t->scenario->random, kernel, views, t->count);
        trial_require(t, trial_digest(t) == whole, "the bits depend on the boxes or patches");
        trial_verify(t);
    }
}

static void check_drawn(scenario *s, tp_pool_kind kind, bool is_unpool) {
    random_source *random = &s->random;
    reversal r = draw_reversal(s, kind);
    if (random_percent(random, 8)) {
        draw_many_patches(s, &r);
    } else if (random_percent(random, 60)) {
        draw_long_windows(s, &r);
    }
    if (is_unpool) {
        r.src.type = r.result.type = (tp_type)random_int(random, TP_F32, TPI_TYPES - 1);
    } else if (r.src.type == TP_F64 || r.result.type == TP_F64 || random_percent(random, 15)) {
        r.src.type = r.result.type = TP_F64;
    }
    const int values =
        random_percent(random, 25) ? add_input(s, r.result, DATA_FLAT) : add_any_input(s, r.result);
    const int indices =
        kind == TP_POOL_MAX ? add_wild_indices(s, &r, RANDOM_PICK(random, int, 0, 10)) : REF_NONE;
    add_output(
        s, (is_unpool ? add_unpool : add_backward)(s, values, indices, r.format, r.src, r.pooling));
    const tp_layout layout = draw_dense_layout(random);
    for (int n = 0; n < s->count; n++) s->nodes[n].tensor.layout = layout;
    trial *t = trial_open(s, test_device());
    check_kernel(t, &r, layout, is_unpool);
    trial_close(t);
}

static void max_backward(scenario *s) { check_drawn(s, TP_POOL_MAX, false); }
static void unpool(scenario *s) { check_drawn(s, TP_POOL_MAX, true); }

static void average_backward(scenario *s) {
    check_drawn(
        s, RANDOM_PICK(&s->random, tp_pool_kind, TP_POOL_AVG_INCLUDE_PAD, TP_POOL_AVG_EXCLUDE_PAD),
        false);
}

Test(patches, of_max_backward) { for_each_seed(500, max_backward); }
Test(patches, of_unpool) { for_each_seed(250, unpool); }
Test(patches, of_average_backward) { for_each_seed(600, average_backward); }
