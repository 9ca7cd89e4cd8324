/* Cuts a box into the lines that vector/correlate.c takes. */
#include "src/kernels/fixed/correlate.h"

#include <string.h>

#define DECLARE(name, isa, lanes) tpi_correlate_kernel tpi_correlate_##name;
#define KERNEL(name, isa, lanes) tpi_correlate_##name,
TPI_EACH_TARGET(DECLARE)
static tpi_correlate_kernel *const kernels[] = {TPI_EACH_TARGET(KERNEL)};

/* Fills in the taps, with the axes that have one first. Returns the offset of the first weight. */
static int64_t list_taps(const tpi_window *window, bool is_flipped, const tpi_tensor *source,
                         const tpi_tensor *weights, tpi_correlation *work) {
    int64_t first = 0;
    int slot = TPI_SPATIAL;
    for (int i = TPI_WIDTH; i >= 0; i--) {
        const tpi_axis *axis = &window->axes[i];
        const int64_t pitch = weights->strides[TPI_D + i];
        if (axis->kernel == 1) continue;
        work->taps[--slot] = axis->kernel;
        work->from_tap[slot] = axis->dilation * source->strides[TPI_D + i];
        work->weight_tap[slot] = is_flipped ? -pitch : pitch;
        if (is_flipped) first += (axis->kernel - 1) * pitch;
    }
    return first;
}

/* Whether a row of pixels is one dense line, whose elements all have the same weights. */
static bool has_dense_rows(const tpi_window *window, const tpi_view *result, const tpi_view *source,
                           int64_t pixel_bytes) {
    return window->axes[TPI_WIDTH].stride == 1 && result->tensor.strides[TPI_W] == pixel_bytes &&
           source->tensor.strides[TPI_W] == pixel_bytes;
}

void tpi_correlate_run(tpi_target target, const tpi_window *window, bool is_flipped,
                       tp_layout layout, const tpi_view *result, const tpi_view *source,
                       const tpi_view *weights, const tpi_box *box) {
    const int64_t size = tpi_type_bytes(result->tensor.type);
    const int64_t channels = layout == TP_NSPC ? tpi_box_extent(box, TPI_C) : result->tensor.block;
    const bool is_shared = weights->tensor.dims[TPI_C] == 1;
    tpi_correlation work = {size, .from_column = size, .taps = {1, 1, 1},
                            .weighs_columns = !is_shared && layout != TP_NCSP};
    const int64_t first = list_taps(window, is_flipped, &source->tensor, &weights->tensor, &work);
    const bool takes_rows =
        layout == TP_NCSP ||
        (!work.weighs_columns && has_dense_rows(window, result, source, channels * size));
    const bool takes_planes =
        takes_rows && window->axes[TPI_DEPTH].kernel == window->taps && window->taps > 1;
    const int along = takes_planes ? TPI_D : takes_rows ? TPI_H : TPI_W;
    work.columns = takes_rows ? channels * tpi_box_extent(box, TPI_W) : channels;
    if (layout == TP_NCSP) work.from_column *= window->axes[TPI_WIDTH].stride;
    work.lines = tpi_box_extent(box, along);
    work.to_line = result->tensor.strides[along];
    work.from_line = source->tensor.strides[along] * window->axes[along - TPI_D].stride;

    tpi_box starts = *box;
    starts.end[along] = starts.begin[along] + 1, starts.end[TPI_W] = starts.begin[TPI_W] + 1;
    starts.end[TPI_C] = starts.begin[TPI_C] + tpi_ceil_div(tpi_box_extent(box, TPI_C), channels);
    int64_t start[TPI_AXES], at[TPI_AXES], from[TPI_AXES], weight[TPI_AXES] = {0};
    memcpy(start, starts.begin, sizeof start);
    do {
        memcpy(at, start, sizeof at);
        at[TPI_C] = box->begin[TPI_C] + (start[TPI_C] - box->begin[TPI_C]) * channels;
        for (int axis = 0; axis < TPI_AXES; axis++)
            from[axis] = axis < TPI_D ? at[axis] : at[axis] * window->axes[axis - TPI_D].stride;
        weight[TPI_C] = is_shared ? 0 : at[TPI_C];
        kernels[target](tpi_view_at(result, at), tpi_view_at(source, from),
                        tpi_view_at(weights, weight) + first, &work);
    } while (tpi_box_advance(&starts, start, tpi_fastest_first(false), 0));
}
