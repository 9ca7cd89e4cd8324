#include "src/kernels/fixed/patch.h"

#include <string.h>

#include "src/base/alloc.h"

enum {
    OVERLAPS_IN_PATCH = 8,
    MIN_PATCH_ROW = 4096,
    MIN_PATCH_CHANNELS = 64,
    MAX_PATCH_CHANNELS = 1024,
    MAX_BYTES_FOR_LONG_RUNS =
        1 << 20 /* beyond this, fewer channels that stay in the cache are faster */
};

int64_t tpi_shape_elements(const tpi_shape *shape) {
    int64_t elements = shape->group_size;
    for (int axis = 0; axis < TPI_AXES; axis++)
        elements = tpi_mul_saturated(elements, shape->counts[axis]);
    return elements;
}

tpi_nest tpi_nest_of_arrays(const tpi_array *to, const tpi_array *from, const tpi_shape *shape) {
    tpi_nest nest;
    nest.at[0] = to->data;
    nest.at[1] = from->data;
    memset(nest.turns, 0, sizeof nest.turns);
    nest.loops[0] = (tpi_loop){shape->group_size, {to->size, from->size}};
    nest.loops[1] = (tpi_loop){1, {0, 0}};
    tpi_loop *last = nest.loops;
    for (int axis = TPI_W; axis >= 0; axis--) {
        const tpi_loop loop = {shape->counts[axis], {to->strides[axis], from->strides[axis]}};
        if (loop.strides[0] == last->count * last->strides[0] &&
            loop.strides[1] == last->count * last->strides[1]) {
            last->count *= loop.count;
        } else if (loop.count > 1) {
            *++last = loop;
        }
    }
    nest.depth = (int)tpi_max(last - nest.loops + 1, 2);
    return nest;
}

void tpi_clear_array(const tpi_array *array, const tpi_shape *shape) {
    tpi_nest nest = tpi_nest_of_arrays(array, array, shape);
    const size_t bytes = (size_t)(nest.loops[0].count * array->size);
    do {
        for (int64_t row = 0; row < nest.loops[1].count; row++)
            memset(nest.at[0] + row * nest.loops[1].strides[0], 0, bytes);
    } while (tpi_nest_advance(&nest));
}

int64_t tpi_reserve(int64_t *bytes, int64_t count, int64_t size) {
    const int64_t offset = *bytes;
    const int64_t own = tpi_mul_saturated(tpi_add_saturated(count, TPI_MAX_LANES), size);
    *bytes = tpi_add_saturated(offset, tpi_round_up(own, TPI_CACHE_LINE));
    return offset;
}

static int64_t channel_granule(tp_layout layout) {
    return layout == TP_NSPC ? TPI_MAX_LANES : tpi_layout_block(layout);
}

static int64_t max_channels(const tpi_backward_kernel *kernel) {
    const int64_t all =
        tpi_round_up(tpi_max(kernel->channels, 1), tpi_layout_block(kernel->layout));
    return kernel->layout == TP_NSPC ? tpi_min(all, MAX_PATCH_CHANNELS) : all;
}

void tpi_start_patch(tpi_backward_kernel *kernel) {
    int64_t *patch = kernel->patch;
    patch[TPI_N] = 1;
    patch[TPI_C] = kernel->layout == TP_NSPC ? tpi_min(max_channels(kernel), MIN_PATCH_CHANNELS)
                                             : tpi_layout_block(kernel->layout);
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &kernel->op->window.axes[i];
        const int64_t span = tpi_axis_span(axis);
        /* A cut goes through a window even if none overlap. */
        const int64_t overlap = tpi_max(axis->out > 1 ? span - axis->stride : 0, span > 1 ? 2 : 0);
        const int64_t least = i == TPI_WIDTH ? MIN_PATCH_ROW / patch[TPI_C] : 1;
        patch[TPI_D + i] =
            tpi_clamp(tpi_mul_saturated(overlap, OVERLAPS_IN_PATCH), least, axis->in);
    }
}

void tpi_grow_patch(tpi_backward_kernel *kernel, int64_t budget,
                    int64_t (*bytes)(const tpi_backward_kernel *, const int64_t[TPI_AXES])) {
    const tpi_axis *axes = kernel->op->window.axes;
    const int64_t limits[] = {INT32_MAX, max_channels(kernel), axes[0].in, axes[1].in, axes[2].in};
    int64_t *patch = kernel->patch;
    while (patch[TPI_C] >= 2 * TPI_MAX_LANES && bytes(kernel, patch) > MAX_BYTES_FOR_LONG_RUNS)
        patch[TPI_C] = tpi_round_up(patch[TPI_C] / 2, TPI_MAX_LANES);
    for (int i = 0; i < TPI_AXES; i++) {
        const int axis = tpi_fastest_first(kernel->layout == TP_NSPC)[i];
        while (patch[axis] < limits[axis] && bytes(kernel, patch) <= budget / 2)
            patch[axis] = tpi_min(tpi_mul_saturated(patch[axis], 2), limits[axis]);
    }
}

static void start_part(tpi_box_cutter *cutter, int axis, int64_t begin) {
    cutter->part.begin[axis] = begin;
    cutter->part.end[axis] = begin + tpi_min(cutter->steps[axis], cutter->whole.end[axis] - begin);
}

tpi_box_cutter tpi_first_part(tp_layout layout, const tpi_box *box,
                              const int64_t limits[TPI_AXES]) {
    tpi_box_cutter cutter = {*box, *box, {0}};
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t extent = cutter.steps[axis] = tpi_box_extent(box, axis);
        if (extent <= limits[axis]) continue;
        cutter.steps[axis] = tpi_round_up(tpi_ceil_div(extent, tpi_ceil_div(extent, limits[axis])),
                                          axis == TPI_C ? channel_granule(layout) : 1);
        start_part(&cutter, axis, box->begin[axis]);
    }
    return cutter;
}

bool tpi_next_part(tpi_box_cutter *cutter) {
    static const int order[] = {TPI_C, TPI_N, TPI_W, TPI_H, TPI_D};
    for (int i = 0; i < TPI_AXES; i++) {
        const int axis = order[i];
        const bool has_more = cutter->part.end[axis] < cutter->whole.end[axis];
        start_part(cutter, axis, has_more ? cutter->part.end[axis] : cutter->whole.begin[axis]);
        if (has_more) return true;
    }
    return false;
}
