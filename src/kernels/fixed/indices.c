#include "src/kernels/fixed/indices.h"

#include <string.h>

tpi_numbering tpi_numbering_of(const tpi_pool_op *op) {
    tpi_numbering numbering = {.count = 1};
    for (int i = 0; i < TPI_SPATIAL; i++) {
        int axis = op->format == TP_INDEX_TENSOR_REVERSED ? i : TPI_WIDTH - i;
        const tpi_axis *along = &op->window.axes[axis];
        numbering.radix[axis] = op->format == TP_INDEX_WINDOW ? along->kernel : along->in;
        numbering.unit[axis] = numbering.count;
        numbering.count *= numbering.radix[axis];
    }
    bool whole = op->format == TP_INDEX_TENSOR || op->format == TP_INDEX_TENSOR_REVERSED;
    numbering.plane = whole ? numbering.count : 0;
    return numbering;
}

bool tpi_follow_index(const tpi_pool_op *op, const tpi_numbering *numbering, int64_t channels,
                      int64_t index, int64_t at[TPI_AXES]) {
    const int64_t first = (at[TPI_N] * channels + at[TPI_C]) * numbering->plane;
    if (index < first || index - first >= numbering->count) return false;
    index -= first;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const int axis = op->format == TP_INDEX_TENSOR_REVERSED ? i : TPI_WIDTH - i;
        int64_t digit = index % numbering->radix[axis];
        index /= numbering->radix[axis];
        if (op->format == TP_INDEX_WINDOW) {
            const tpi_taps taps = tpi_axis_taps(&op->window.axes[axis], at[TPI_D + axis]);
            if (digit < taps.skipped || digit - taps.skipped >= taps.count) return false;
            digit = taps.first + (digit - taps.skipped) * op->window.axes[axis].dilation;
        }
        at[TPI_D + axis] = digit;
    }
    return true;
}

void tpi_pick_run(const tpi_pool_op *op, const tpi_view *result, const tpi_view *source,
                  const tpi_view *indices, const tpi_box *box) {
    const tpi_numbering numbering = tpi_numbering_of(op);
    const double zero = 0;
    tpi_box next = *box;
    int64_t *at = next.begin;
    do {
        tpi_box named = next;
        const bool is_found = tpi_follow_index(op, &numbering, source->tensor.dims[TPI_C],
                                               tpi_index_at(indices, at), named.begin);
        const void *from = is_found ? (const void *)tpi_view_at(source, named.begin) : &zero;
        if (result->tensor.type == TP_F64) {
            memcpy(tpi_view_at(result, at), from, sizeof(double));
        } else {
            memcpy(tpi_view_at(result, at), from, sizeof(float));
        }
    } while (tpi_box_advance(box, at, tpi_fastest_first(false), 0));
}

/* Sums wrap, since a window may start far out in padding. */
typedef struct {
    const tpi_axis *axes;
    tpi_numbering flat;
    const tpi_view *to, *from;
    uint64_t taps[UINT8_MAX + 1]; /* for u8 indices: from a window's origin to each tap */
} flattener;

static uint64_t origin_of(const flattener *f, int spatial, int64_t output) {
    return (uint64_t)tpi_axis_origin(&f->axes[spatial], output) * (uint64_t)f->flat.unit[spatial];
}

/* `count` dense elements, whose windows' origins are `step` apart. */
static inline void flatten_run(const flattener *f, uint64_t *restrict to, const void *from,
                               int64_t count, uint64_t origin, uint64_t step) {
    if (f->from->tensor.type == TP_U8) {
#pragma GCC unroll 4
        for (int64_t i = 0; i < count; i++, origin += step)
            to[i] = origin + f->taps[((const uint8_t *)from)[i]];
    } else {
        for (int64_t i = 0; i < count; i++, origin += step)
            to[i] = origin + tpi_tap_distance(f->axes, &f->flat, ((const int32_t *)from)[i]);
    }
}

/* In NCSP, the evenly spaced windows make one run. */
static void flatten_row(const flattener *f, const int64_t at[TPI_AXES], int64_t end,
                        int64_t group_size, bool dense) {
    const tpi_axis *width = &f->axes[TPI_WIDTH];
    const int64_t plane = at[TPI_N] * f->to->tensor.dims[TPI_C] + at[TPI_C];
    const uint64_t row = (uint64_t)(plane * f->flat.plane) + origin_of(f, TPI_DEPTH, at[TPI_D]) +
                         origin_of(f, TPI_HEIGHT, at[TPI_H]);
    const bool real = tpi_axis_taps(&f->axes[TPI_DEPTH], at[TPI_D]).count &&
                      tpi_axis_taps(&f->axes[TPI_HEIGHT], at[TPI_H]).count;
    const uint64_t step = dense ? (uint64_t)width->stride * (uint64_t)f->flat.unit[TPI_WIDTH]
                                : (uint64_t)f->flat.plane;
    char *to = tpi_view_at(f->to, at);
    const char *from = tpi_view_at(f->from, at);
    for (int64_t x = at[TPI_W], columns; x < end; x += columns) {
        bool inner = dense && x >= width->inner_begin;
        columns = inner ? tpi_max(tpi_min(width->inner_end, end) - x, 1) : 1;
        uint64_t *run = (uint64_t *)(to + (x - at[TPI_W]) * f->to->tensor.strides[TPI_W]);
        if (real && tpi_axis_taps(width, x).count) {
            flatten_run(f, run, from + (x - at[TPI_W]) * f->from->tensor.strides[TPI_W],
                        columns * group_size, row + origin_of(f, TPI_WIDTH, x), step);
        } else {
            for (int64_t i = 0; i < columns * group_size; i++) run[i] = UINT64_MAX;
        }
    }
}

void tpi_flatten_run(const tpi_pool_op *op, tp_layout layout, const tpi_view *flat,
                     const tpi_view *window, const tpi_box *box) {
    flattener f = {op->window.axes, tpi_numbering_of(op), flat, window, {0}};
    for (int64_t i = 0; window->tensor.type == TP_U8 && i < op->window.taps; i++)
        f.taps[i] = tpi_tap_distance(f.axes, &f.flat, i);
    const int64_t group = layout == TP_NSPC ? tpi_box_extent(box, TPI_C) : tpi_layout_block(layout);
    const int64_t *begin = box->begin, *end = box->end;
    for (int64_t n = begin[TPI_N]; n < end[TPI_N]; n++)
        for (int64_t c = begin[TPI_C]; c < end[TPI_C]; c += group)
            for (int64_t d = begin[TPI_D]; d < end[TPI_D]; d++)
                for (int64_t h = begin[TPI_H]; h < end[TPI_H]; h++)
                    flatten_row(&f, (int64_t[]){n, c, d, h, begin[TPI_W]}, end[TPI_W],
                                tpi_min(group, end[TPI_C] - c), layout == TP_NCSP);
}

double tpi_flatten_cycles(const tpi_pool_op *op, tp_layout layout, const int64_t dims[TPI_AXES]) {
    const double per_row = 30, per_run = 6,
                 per_index = tpi_window_index_type(&op->window) == TP_U8 ? 1 : 20;
    const tpi_axis *width = &op->window.axes[TPI_WIDTH];
    const int64_t groups =
        layout == TP_NSPC ? 1 : tpi_ceil_div(dims[TPI_C], tpi_layout_block(layout));
    const int64_t runs =
        dims[TPI_W] - (layout == TP_NCSP ? width->inner_end - width->inner_begin : 0);
    const double row = (double)groups * (per_row + per_run * (double)runs) +
                       per_index * (double)dims[TPI_C] * (double)dims[TPI_W];
    return (double)dims[TPI_N] * (double)dims[TPI_D] * (double)dims[TPI_H] * row;
}
