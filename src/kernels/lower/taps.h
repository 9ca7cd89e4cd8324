/* The pieces from which lowerings build window funcs. */
#ifndef TILEPOOL_KERNELS_LOWER_TAPS_H
#define TILEPOOL_KERNELS_LOWER_TAPS_H

#include "src/kernels/lower/lower.h"

/* Starts a window with no taps. It is like func x, but has the node's places along one axis. */
static inline tpi_func tpi_empty_window(const tpi_funcs *funcs, const tpi_definition *node, int x,
                                        tpi_reduction reduction, int along) {
    const tpi_axis *axis = &node->op->pool.window.axes[along - TPI_D];
    tpi_func window = funcs->at[x];
    window.kind = TPI_FUNC_WINDOW, window.argument_count = 0, window.margin = 0;
    window.margin_border = TP_BORDER_NONE, window.needs_ring = false;
    window.window = (tpi_func_window){
        .reduction = reduction, .axis = along, .stride = axis->stride, .dilation = axis->dilation};
    window.dims[along] = axis->out;
    window.extents[along] = tpi_min(node->extents[along], axis->out);
    return window;
}

static inline void tpi_add_tap(tpi_func *window, int argument, int64_t offset) {
    window->window.offsets[window->window.tap_count++] = offset;
    window->arguments[window->argument_count++] = argument;
}

/* Reduces two windows of one kind into one. `earlier` is negative if there is none. */
static inline int tpi_merge_windows(tpi_funcs *funcs, int earlier, int later) {
    if (earlier < 0 || funcs->has_failed) return later;
    tpi_func merge = funcs->at[later];
    merge.kind = TPI_FUNC_MERGE, merge.argument_count = merge.window.tap_count = 0;
    merge.window.stride = merge.window.divisor = 1, merge.window.weights = 0;
    tpi_add_tap(&merge, earlier, 0);
    tpi_add_tap(&merge, later, 0);
    return tpi_func_add(funcs, &merge);
}

/* Gives the maximum of x over the taps of the node's mask. */
int tpi_reduce_footprint(tpi_funcs *funcs, const tpi_definition *node, int x, bool has_no_nan);

#endif
