/* The reverse of unpool. Each element has a place of its own to read, so this is scalar. */
#include "src/kernels/map/parts.h"

/* These set the spatial axes of `place`, and are false for an index that points to nothing. */
static bool find_in_window(const tpi_window *window, int64_t index, int64_t place[TPI_AXES]) {
    if (index < 0 || index >= window->taps) return false;
    uint32_t rest = (uint32_t)index;
    for (int i = TPI_SPATIAL - 1; i >= 0; i--) {
        const tpi_axis *axis = &window->axes[i];
        const tpi_taps taps = tpi_axis_taps(axis, place[TPI_D + i]);
        const int64_t tap = rest % (uint32_t)axis->kernel - taps.skipped;
        if (tap < 0 || tap >= taps.count) return false;
        place[TPI_D + i] = taps.first + tap * axis->dilation;
        rest /= (uint32_t)axis->kernel;
    }
    return true;
}

static bool find_in_plane(tp_index_format format, const int64_t dims[TPI_AXES], int64_t index,
                          int64_t place[TPI_AXES]) {
    const int64_t plane = dims[TPI_D] * dims[TPI_H] * dims[TPI_W];
    const int64_t first =
        format == TP_INDEX_PLANE ? 0 : (place[TPI_N] * dims[TPI_C] + place[TPI_C]) * plane;
    if (index < first || index - first >= plane) return false;
    index -= first;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const int axis = format == TP_INDEX_TENSOR_REVERSED ? TPI_D + i : TPI_W - i;
        place[axis] = index % dims[axis];
        index /= dims[axis];
    }
    return true;
}

static float pick(const tpi_pool_op *op, const tpi_view *source, const tpi_view *indices,
                  const int64_t at[TPI_AXES]) {
    const void *stored = tpi_view_at(indices, at);
    const int64_t index = indices->tensor.type == TP_U8    ? *(const uint8_t *)stored
                          : indices->tensor.type == TP_S32 ? *(const int32_t *)stored
                                                           : *(const int64_t *)stored;
    int64_t place[TPI_AXES] = {at[TPI_N], at[TPI_C], at[TPI_D], at[TPI_H], at[TPI_W]};
    bool found = op->format == TP_INDEX_WINDOW
                     ? find_in_window(&op->window, index, place)
                     : find_in_plane(op->format, source->tensor.dims, index, place);
    return found ? *(const float *)tpi_view_at(source, place) : 0;
}

void tpi_pick_run(const tpi_pool_op *op, const tpi_view *result, const tpi_view *source,
                  const tpi_view *indices, const tpi_box *box) {
    tpi_box rest = *box;
    int64_t *at = rest.begin;
    for (int axis = 0; axis >= 0;) {
        *(float *)tpi_view_at(result, at) = pick(op, source, indices, at);
        for (axis = TPI_W; axis >= 0 && ++at[axis] == box->end[axis]; axis--)
            at[axis] = box->begin[axis];
    }
}
