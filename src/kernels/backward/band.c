#include "src/kernels/backward/band.h"

enum {
    ROUNDING = 2 * TPI_MAX_LANES, /* the most that a row grows by, to hold whole vectors */
    BAND_CELLS = 6 << 10,         /* of values and indices together */
    BAND_RESULTS = 24 << 10,      /* so that a band's results fit a detour */
    STEPS_PER_HALO = 4,           /* so that little is staged twice */
    LEAST_ROW_CELLS = 1 << 8      /* so that memory is read and written in long runs */
};

static int64_t reach_of(const tpi_axis *axis) { return (axis->kernel - 1) * axis->dilation; }

int64_t tpi_most_covers(const tpi_axis *axis) {
    return tpi_ceil_div(axis->kernel, axis->stride / tpi_gcd(axis->stride, axis->dilation));
}

int64_t tpi_most_halo(const tpi_axis *axis) { return tpi_ceil_div(reach_of(axis), axis->stride); }

static int64_t least_steps(const tpi_axis *axis, int64_t extent) {
    const int64_t shared = tpi_mul_saturated(reach_of(axis) / axis->stride, STEPS_PER_HALO);
    return tpi_clamp(shared, 1, tpi_ceil_div(extent, axis->stride));
}

static int64_t least_staged(const tpi_axis *axis, int64_t extent) {
    return tpi_add_saturated(least_steps(axis, extent), tpi_most_halo(axis));
}

static int64_t least_rows(const tpi_window *window, int64_t extent) {
    return tpi_mul_saturated(least_staged(&window->axes[TPI_HEIGHT], extent),
                             tpi_most_covers(&window->axes[TPI_DEPTH]));
}

/* The cells that a row may have, before it is rounded up, where halos need more than the budget. */
static int64_t longest_row(const tpi_backward_request *request) {
    const tpi_window *window = &request->op->window;
    const int64_t cells =
        request->op->kind == TP_POOL_MAX ? TPI_MOST_INDEXED : 2 * TPI_MOST_INDEXED;
    return cells / least_rows(window, window->axes[TPI_HEIGHT].in) - ROUNDING;
}

static int64_t most_lanes(const tpi_backward_request *request) {
    const tpi_axis *width = &request->op->window.axes[TPI_WIDTH];
    return longest_row(request) / least_staged(width, width->in);
}

bool tpi_band_fits(const tpi_backward_request *request) {
    return most_lanes(request) >=
               tpi_min(tpi_lanes_of(request->layout, request->channels), TPI_MAX_LANES) &&
           most_lanes(request) > 0;
}

static int64_t budget_of(const tpi_backward_request *request) {
    const tpi_axis *axes = request->op->window.axes;
    const int64_t cells = request->op->kind == TP_POOL_MAX ? BAND_CELLS / 2 : BAND_CELLS;
    const int64_t phases = axes[TPI_HEIGHT].stride * axes[TPI_WIDTH].stride;
    /* Each phase takes a sweep of its own, so with few a smaller band pays. */
    return tpi_min(cells, BAND_RESULTS / (phases <= 4 ? 3 * phases : phases));
}

static int64_t lanes_of(const tpi_backward_request *request, int64_t channels) {
    const int64_t lanes = tpi_lanes_of(request->layout, channels), most = most_lanes(request);
    return tpi_max(lanes <= most ? lanes : most / TPI_MAX_LANES * TPI_MAX_LANES, 1);
}

/* The size of the fewest even parts that are no larger than `most`. */
static int64_t even_part(int64_t all, int64_t most) {
    return most >= all ? all : tpi_ceil_div(all, tpi_ceil_div(all, most));
}

tpi_band tpi_band_for(const tpi_backward_request *request, const int64_t extents[TPI_AXES],
                      int64_t halo_rows, int64_t halo_columns) {
    const tpi_axis *axes = request->op->window.axes;
    const tpi_axis *height = &axes[TPI_HEIGHT], *width = &axes[TPI_WIDTH];
    const int64_t slices = tpi_most_covers(&axes[TPI_DEPTH]), budget = budget_of(request) / slices;
    const int64_t rows = tpi_ceil_div(extents[TPI_H], height->stride);
    const int64_t columns = tpi_ceil_div(extents[TPI_W], width->stride);
    tpi_band band = {.groups = 1, .lanes = lanes_of(request, extents[TPI_C])};
    const int64_t row =
        tpi_min(tpi_max(budget / least_staged(height, extents[TPI_H]), LEAST_ROW_CELLS),
                longest_row(request));
    band.columns = even_part(
        columns, tpi_max(row / band.lanes - halo_columns, least_steps(width, extents[TPI_W])));
    if (band.lanes == 1 && band.columns < columns)
        band.columns = tpi_round_up(band.columns, TPI_MAX_LANES);
    band.row = (band.columns + halo_columns) * band.lanes;
    if (halo_columns) band.row = tpi_round_up(band.row, TPI_MAX_LANES);
    band.rows = even_part(
        rows, tpi_max(budget / band.row - halo_rows, least_steps(height, extents[TPI_H])));
    band.group = (band.rows + halo_rows) * band.row;
    if (band.rows == rows && band.columns == columns && request->layout != TP_NSPC)
        band.groups = tpi_clamp(budget / band.group, 1, tpi_ceil_div(extents[TPI_C], band.lanes));
    band.slice = band.groups * band.group;
    band.cells = slices * band.slice;
    return band;
}

int64_t tpi_band_most_cells(const tpi_backward_request *request, const int64_t extents[TPI_AXES]) {
    const tpi_window *window = &request->op->window;
    const int64_t rows = least_rows(window, extents[TPI_H]);
    const int64_t lanes =
        tpi_min(tpi_lanes_of(request->layout, extents[TPI_C]), most_lanes(request));
    const int64_t row = least_staged(&window->axes[TPI_WIDTH], extents[TPI_W]) * lanes;
    return tpi_max(budget_of(request), rows * tpi_max(row, LEAST_ROW_CELLS)) + rows * ROUNDING;
}
