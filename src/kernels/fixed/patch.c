#include "src/kernels/fixed/patch.h"

#include <string.h>

#include "src/base/alloc.h"

enum { OVERLAPS_IN_PATCH = 8, MAX_PATCH_LANES = 1024 };

#define DECLARE(name, isa, lanes) extern const tpi_backward_table tpi_backward_table_##name;
#define ADDRESS(name, isa, lanes) &tpi_backward_table_##name,
TPI_EACH_TARGET(DECLARE)

const tpi_backward_table *tpi_backward_table_of(tpi_target target) {
    static const tpi_backward_table *const tables[] = {TPI_EACH_TARGET(ADDRESS)};
    return tables[target];
}

tpi_shape tpi_shape_of_extents(tp_layout layout, const int64_t extents[TPI_AXES]) {
    tpi_shape shape = {.lanes = layout == TP_NSPC ? extents[TPI_C] : tpi_layout_block(layout)};
    memcpy(shape.counts, extents, sizeof shape.counts);
    shape.counts[TPI_C] = layout == TP_NSPC ? 1 : tpi_ceil_div(extents[TPI_C], shape.lanes);
    return shape;
}

tpi_shape tpi_shape_of(tp_layout layout, const tpi_box *box) {
    int64_t extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(box, axis);
    return tpi_shape_of_extents(layout, extents);
}

int64_t tpi_shape_elements(const tpi_shape *shape) {
    int64_t elements = shape->lanes;
    for (int axis = 0; axis < TPI_AXES; axis++)
        elements = tpi_mul_saturated(elements, shape->counts[axis]);
    return elements;
}

tpi_array tpi_array_in_view(const tpi_view *view, const tpi_box *box) {
    tpi_array array = {tpi_view_at(view, box->begin), tpi_type_bytes(view->tensor.type), {0}};
    memcpy(array.strides, view->tensor.strides, sizeof array.strides);
    return array;
}

tpi_array tpi_dense_array(void *data, int64_t size, const tpi_shape *shape) {
    tpi_array array = {data, size, {[TPI_W] = size * shape->lanes}};
    for (int axis = TPI_W; axis > 0; axis--)
        array.strides[axis - 1] = array.strides[axis] * shape->counts[axis];
    return array;
}

tpi_nest tpi_nest_of_arrays(const tpi_array *to, const tpi_array *from, const tpi_shape *shape) {
    tpi_nest nest;
    nest.at[0] = to->data;
    nest.at[1] = from->data;
    memset(nest.turns, 0, sizeof nest.turns);
    nest.loops[0] = (tpi_loop){shape->lanes, {to->size, from->size}};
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

void tpi_load_box(const tpi_backward_kernel *kernel, int32_t *to, const tpi_view *view,
                  const tpi_box *box, tp_type type, int64_t base) {
    const tpi_shape shape = tpi_shape_of(kernel->layout, box);
    const tpi_array dense = tpi_dense_array(to, sizeof *to, &shape);
    const tpi_array from = tpi_array_in_view(view, box);
    tpi_nest nest = tpi_nest_of_arrays(&dense, &from, &shape);
    do {
        tpi_backward_table_of(kernel->target)->load(&nest, type, base);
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

void tpi_choose_patch(tpi_backward_kernel *kernel, int64_t budget,
                      int64_t (*bytes)(const tpi_backward_kernel *, const int64_t[TPI_AXES])) {
    const bool channels_last = kernel->layout == TP_NSPC;
    const int64_t granule = channel_granule(kernel->layout);
    int64_t *patch = kernel->patch;
    int64_t limits[TPI_AXES] = {INT32_MAX, tpi_round_up(tpi_max(kernel->channels, 1), granule)};
    if (channels_last) limits[TPI_C] = tpi_min(limits[TPI_C], MAX_PATCH_LANES);
    patch[TPI_N] = 1;
    patch[TPI_C] = granule;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &kernel->op->window.axes[i];
        const int64_t span = (axis->kernel - 1) * axis->dilation + 1;
        const int64_t overlap = axis->out > 1 ? tpi_max(span - axis->stride, 0) : 0;
        limits[TPI_D + i] = axis->in;
        patch[TPI_D + i] = tpi_clamp(tpi_mul_saturated(overlap, OVERLAPS_IN_PATCH), 1, axis->in);
    }
    for (int i = 0; i < TPI_AXES; i++) {
        const int axis = tpi_fastest_first(channels_last)[i];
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
