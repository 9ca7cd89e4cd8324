/* The driver: turns views and a box into calls of a vector kernel. */
#include <stdatomic.h>

#include "src/base/alloc.h"
#include "src/kernels/fp_flags.h"
#include "src/kernels/pool/folds.h"
#include "src/kernels/pool/scans.h"
#include "src/kernels/pool/separable.h"
#include "src/kernels/pool/strips.h"

/* Where the parts of a workspace begin, in bytes. The rows' spans are first. */
typedef struct {
    int64_t column_notes, kernel;
} offsets;

static int64_t after(int64_t offset, int64_t count, size_t size) {
    return tpi_add_saturated(offset,
                             tpi_round_up(tpi_mul_saturated(count, (int64_t)size), TPI_CACHE_LINE));
}

static offsets offsets_for(const int64_t extents[TPI_AXES]) {
    offsets at = {.column_notes = after(0, extents[TPI_H], sizeof(tpi_span))};
    at.kernel = after(at.column_notes, extents[TPI_W] + TPI_MAX_LANES, sizeof(float));
    return at;
}

/* A box may be narrower than the extents, and then take wider chunks. */
static int64_t separable_bytes(const tpi_pool_kernel *kernel, const tpi_pool_op *op,
                               const int64_t extents[TPI_AXES]) {
    const tpi_axis *width = &op->window.axes[TPI_WIDTH];
    int64_t lanes = tpi_pixel_lanes(kernel->layout, extents[TPI_C]);
    bool narrow = 2 * lanes <= tpi_target_lanes(kernel->target);
    int64_t columns = tpi_line_columns(width, narrow, extents[TPI_W]);
    int64_t chunked =
        tpi_add_saturated(tpi_mul_saturated(columns, 2 * (int64_t)TPI_MAX_LANES), TPI_BATCH_CELLS);
    int64_t line = tpi_min(tpi_mul_saturated(columns, lanes), chunked);
    int64_t cells =
        tpi_separable_scratch_for(&op->window, tpi_ladder_rungs(width, narrow), line).cells;
    return after(0, tpi_add_saturated(tpi_mul_saturated(cells, 2), TPI_MAX_LANES), sizeof(float));
}

static int64_t scans_bytes(const tpi_pool_kernel *kernel, const tpi_pool_op *op,
                           const int64_t extents[TPI_AXES]) {
    int64_t accs = tpi_scans_scratch_for(&op->window, extents[TPI_W]).accs;
    const int64_t block = tpi_layout_block(kernel->layout);
    const int64_t vectors = block > 1 && extents[TPI_C] > block
                                ? tpi_ceil_div(extents[TPI_C], block)
                                : tpi_max(extents[TPI_C], block) / kernel->items;
    const int abreast = kernel->fast->abreast;
    return after(0, accs,
                 (size_t)kernel->fast->acc_bytes *
                     (size_t)(vectors < abreast && block <= kernel->items ? 1 : abreast));
}

static int64_t workspace_bytes(const tpi_pool_kernel *kernel, const tpi_pool_op *op,
                               const int64_t extents[TPI_AXES], bool at_worst) {
    bool separable = kernel->fast->method == TPI_POOL_SEPARABLE ||
                     (at_worst && kernel->exact && kernel->exact->method == TPI_POOL_SEPARABLE);
    int64_t own =
        tpi_max(separable ? separable_bytes(kernel, op, extents) : 0,
                kernel->fast->method == TPI_POOL_SCANS ? scans_bytes(kernel, op, extents) : 0);
    if (kernel->fast->fold) own = tpi_max(own, tpi_folds_workspace(kernel->fast, &op->window));
    return tpi_add_saturated(offsets_for(extents).kernel, own);
}

static tpi_pixels pixels_of(const tpi_view *view, const int64_t at[TPI_AXES], tp_layout layout) {
    const int64_t *strides = view->tensor.strides;
    return (tpi_pixels){tpi_view_at(view, at),
                        strides[TPI_N],
                        strides[TPI_C],
                        strides[TPI_D],
                        strides[TPI_H],
                        layout == TP_NCSP ? tpi_type_bytes(view->tensor.type) : strides[TPI_W]};
}

static void fill_column_notes(const tpi_pool_call *call, float *notes) {
    const tpi_axis *width = &call->op->window.axes[TPI_WIDTH];
    const int64_t begin = call->begin[TPI_WIDTH], count = call->extent[TPI_WIDTH];
    const int64_t inner_end = tpi_min(width->inner_end - begin, count);
    int64_t x = 0;
    while (x < count) {
        float note = (float)tpi_span_of(call->op, TPI_WIDTH, begin + x).note;
        int64_t end = begin + x >= width->inner_begin ? tpi_max(inner_end, x + 1) : x + 1;
        while (x < end) notes[x++] = note;
    }
    while (x < count + TPI_MAX_LANES) notes[x++] = 1;
}

static void find_readable(const tpi_view *source, tpi_pool_call *call) {
    int64_t last[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) last[axis] = source->held.end[axis] - 1;
    call->readable_begin = source->data;
    call->readable_end = tpi_view_at(source, last) + tpi_type_bytes(source->tensor.type);
}

/* Such stores pay only if they fill each cache line at once, and nothing comes back to it. */
static bool may_bypass(const tpi_pool_kernel *kernel, const tpi_pool_call *call,
                       const tpi_box *box) {
    const tpi_pixels *result = &call->result;
    const int64_t stored = kernel->items * call->result_bytes;
    const int64_t run = call->lanes == 1 ? tpi_box_extent(box, TPI_W) : call->lanes;
    const int64_t all = (int64_t)(uintptr_t)result->data | result->image |
                        (call->groups > 1 ? result->group : 0) | result->depth | result->row |
                        run * call->result_bytes | (call->lanes > 1 ? result->pixel : 0);
    const bool in_order = kernel->fast->fold && result->pixel == call->lanes * call->result_bytes;
    return tpi_box_extent(box, TPI_C) % call->lanes == 0 && all % stored == 0 &&
           (in_order || stored == TPI_CACHE_LINE);
}

static tpi_pool_call describe(const tpi_pool_kernel *kernel, const tpi_pool_op *op,
                              const tpi_pool_views *views, const tpi_box *box) {
    const int64_t plane[TPI_AXES] = {box->begin[TPI_N], box->begin[TPI_C]};
    const int64_t channels = tpi_box_extent(box, TPI_C);
    const tpi_box inputs = tpi_window_inputs(&op->window, box);
    tpi_pool_call call = {.op = op,
                          .source_type = views->source->tensor.type,
                          .result_type = views->result->tensor.type,
                          .source = pixels_of(views->source, plane, kernel->layout),
                          .result = pixels_of(views->result, box->begin, kernel->layout),
                          .result_bytes = tpi_type_bytes(views->result->tensor.type),
                          .lanes = tpi_pixel_lanes(kernel->layout, channels),
                          .first_column = inputs.begin[TPI_W],
                          .end_column = inputs.end[TPI_W]};
    call.layout = kernel->layout;
    call.groups = tpi_ceil_div(channels, call.lanes);
    call.images = tpi_box_extent(box, TPI_N);
    call.lowest = op->lowest;
    call.streams = views->streams, call.read_quirks = (uint8_t)views->read_quirks;
    call.outgrows_caches = views->bypasses;
    call.bypasses = views->bypasses && may_bypass(kernel, &call, box);
    call.plain = tpi_pool_is_plain(op, call.source_type, call.result_type);
    /* With no indices, an address that never moves and is never written. */
    call.indices = views->indices ? pixels_of(views->indices, box->begin, kernel->layout)
                                  : (tpi_pixels){.data = call.result.data};
    call.index_bytes = views->indices ? tpi_type_bytes(views->indices->tensor.type) : 0;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        call.begin[i] = box->begin[TPI_D + i];
        call.extent[i] = tpi_box_extent(box, TPI_D + i);
    }
    find_readable(views->source, &call);
    return call;
}

static bool run_method(const tpi_pool_kernel *kernel, const tpi_pool_call *call) {
    if (kernel->fast->whole) return kernel->fast->whole(call);
    return (kernel->fast->fold ? tpi_pool_in_folds : tpi_pool_in_strips)(kernel->fast,
                                                                         kernel->items, call);
}

/* False if the results are to be redone. */
static bool run_fast(const tpi_pool_kernel *kernel, const tpi_pool_call *call) {
    if (!kernel->fast->flags_nan) return run_method(kernel, call);
    (void)tpi_take_fp_flag(FE_INVALID);
    return run_method(kernel, call) && !tpi_take_fp_flag(FE_INVALID);
}

/* Images of one group each go as the groups of one image, so that small ones fill bundles. */
static bool fold_all_images(const tpi_pool_kernel *kernel, tpi_pool_call call) {
    if (call.groups == 1) {
        call.groups = call.images, call.images = 1, call.groups_are_images = true;
        call.source.group = call.source.image, call.result.group = call.result.image;
        call.indices.group = call.indices.image;
    }
    return run_fast(kernel, &call);
}

static void run_images(const tpi_pool_kernel *kernel, const tpi_pool_op *op,
                       const tpi_pool_views *views, const tpi_box *box, void *workspace) {
    tpi_pool_call call = describe(kernel, op, views, box);
    const int64_t extents[TPI_AXES] = {1, tpi_box_extent(box, TPI_C), call.extent[TPI_DEPTH],
                                       call.extent[TPI_HEIGHT], call.extent[TPI_WIDTH]};
    const offsets at = offsets_for(extents);
    tpi_span *rows = workspace;
    float *notes = (float *)((char *)workspace + at.column_notes);
    call.rows = rows, call.column_notes = notes;
    call.workspace = (char *)workspace + at.kernel;
    for (int64_t y = 0; y < extents[TPI_H]; y++)
        rows[y] = tpi_span_of(op, TPI_HEIGHT, box->begin[TPI_H] + y);
    /* A max reads notes only on its exact path. */
    if ((op->kind != TP_POOL_MAX || !kernel->exact) && !kernel->fast->fold)
        fill_column_notes(&call, notes);
    if (kernel->fast->fold && call.images > 1 && fold_all_images(kernel, call)) return;
    call.images = 1;
    for (int64_t n = tpi_box_extent(box, TPI_N);;) {
        if (!run_fast(kernel, &call) && kernel->exact) {
            fill_column_notes(&call, notes);
            (void)kernel->exact->whole(&call);
        }
        if (--n == 0) break;
        call.source.data += call.source.image, call.result.data += call.result.image;
        call.indices.data += call.indices.image;
    }
}

/* In blocks, a kernel that takes the width for the height rolls along memory. At a stride it reads
 * too few rows at once to keep the prefetchers busy, and indices need the width reduced first. */
static bool may_turn(const tpi_pool_kernel *kernel, const tpi_pool_op *op) {
    return kernel->fast->method == TPI_POOL_ROLLING && kernel->fast->stride == 1 &&
           tpi_layout_block(kernel->layout) > 1 && op->window.axes[TPI_WIDTH].dilation == 1;
}

static void turn(int64_t axes[TPI_AXES]) {
    int64_t height = axes[TPI_H];
    axes[TPI_H] = axes[TPI_W];
    axes[TPI_W] = height;
}

static tpi_pool_op turned_op(const tpi_pool_op *op) {
    tpi_pool_op turned = *op;
    turned.window.axes[TPI_HEIGHT] = op->window.axes[TPI_WIDTH];
    turned.window.axes[TPI_WIDTH] = op->window.axes[TPI_HEIGHT];
    return turned;
}

static tpi_box turned_box(tpi_box box) {
    turn(box.begin);
    turn(box.end);
    return box;
}

static tpi_view turned_view(tpi_view view) {
    view.held = turned_box(view.held);
    turn(view.tensor.dims);
    turn(view.tensor.strides);
    return view;
}

int64_t tpi_pool_workspace(const tpi_pool_kernel *kernel, const tpi_pool_op *op,
                           const int64_t extents[TPI_AXES], bool at_worst) {
    const int64_t upright = workspace_bytes(kernel, op, extents, at_worst);
    if (!may_turn(kernel, op)) return upright;
    const tpi_pool_op turned = turned_op(op);
    const int64_t turned_extents[] = {extents[TPI_N], extents[TPI_C], extents[TPI_D],
                                      extents[TPI_W], extents[TPI_H]};
    return tpi_max(upright, workspace_bytes(kernel, &turned, turned_extents, at_worst));
}

void tpi_pool_run(const tpi_pool_kernel *kernel, const tpi_pool_op *op, const tpi_pool_views *views,
                  const tpi_box *box, void *workspace) {
    if (may_turn(kernel, op) && !views->indices) {
        const tpi_pool_op turned = turned_op(op);
        const tpi_view source = turned_view(*views->source), result = turned_view(*views->result);
        const tpi_box part = turned_box(*box);
        tpi_pool_views all = *views;
        all.source = &source, all.result = &result;
        run_images(kernel, &turned, &all, &part, workspace);
    } else {
        run_images(kernel, op, views, box, workspace);
    }
    /* A release alone does not order the stores that bypass the caches. */
    if (views->bypasses) atomic_thread_fence(memory_order_seq_cst);
}
