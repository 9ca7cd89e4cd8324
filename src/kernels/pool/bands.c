#include "src/kernels/pool/bands.h"
#include "src/kernels/cpu.h"

enum {
    /* Neighbouring strips share cache lines, so what lies between two uses of one stays in L1. */
    BAND_BYTES = 24 << 10,
    WIDTH_BAND_BYTES = 8 << 10,
    /* Rows that lie whole pages apart share the sets of L1, whose ways hold this many. */
    PAGE_BYTES = 4096,
    ROWS_PER_SET = 4,
    /* A rolled band reduces the rows above it again, so it has many. */
    LEAST_ROLLED_ROWS = 4,
    LEAST_NEAR_ROWS = 8, /* L2 gives a line again for less than a strip's start costs */
    AMPLE_ROLLED_ROWS = 32,
    /* Memory serves a few pages at a time best, and each long row is in a page of its own. */
    FAR_BAND_BYTES = 40 << 10,
    LEAST_FAR_ROWS = 8,
    SCATTERED_BAND_PARTS = 16,
    SMALL_SLICE_BYTES = 32 << 10,
    PREFETCH_BYTES = 2048, /* where strips go in the order of memory */
    /* Across channels, a narrow strip is over before the next one's lines could arrive. */
    STRIPS_AHEAD_BYTES = 1536,
    MOST_STRIPS_AHEAD = 4
};

/* Whether going down a strip goes along memory. */
static bool goes_sideways(const tpi_pool_entry *entry, const tpi_pool_call *call) {
    return !entry->along_width && call->source.row < call->source.pixel;
}

/* The source rows of a rolled band. */
static int64_t rolled_rows(const tpi_pool_entry *entry, const tpi_pool_call *call, int64_t row_step,
                           int64_t row_bytes) {
    int64_t pixel_bytes = call->lanes * tpi_type_bytes(call->source_type);
    if (goes_sideways(entry, call))
        return tpi_max(BAND_BYTES / (pixel_bytes * entry->kernel), LEAST_ROLLED_ROWS);
    int64_t rows = entry->along_width ? tpi_max(WIDTH_BAND_BYTES / row_bytes, AMPLE_ROLLED_ROWS / 2)
                                      : tpi_min(BAND_BYTES / (pixel_bytes * entry->kernel),
                                                tpi_max(BAND_BYTES / row_bytes, AMPLE_ROLLED_ROWS));
    if (call->outgrows_caches && !entry->along_width)
        rows = tpi_min(rows, tpi_max(FAR_BAND_BYTES / row_bytes, LEAST_FAR_ROWS));
    int64_t apart = row_step | PAGE_BYTES;
    int64_t sets = PAGE_BYTES >> __builtin_ctzll((uint64_t)apart);
    const bool is_near = !call->streams && !entry->along_width;
    return tpi_max(tpi_min(rows, sets * ROWS_PER_SET),
                   is_near ? LEAST_NEAR_ROWS : LEAST_ROLLED_ROWS);
}

int64_t tpi_rows_in_band(const tpi_pool_entry *entry, const tpi_pool_call *call, int64_t row_step) {
    const tpi_axis *height = &call->op->window.axes[TPI_HEIGHT];
    int64_t row_bytes = tpi_max(call->end_column - call->first_column, 1) * call->lanes *
                        tpi_type_bytes(call->source_type);
    if (entry->method == TPI_POOL_DIRECT) {
        int64_t rows = WIDTH_BAND_BYTES / row_bytes;
        return tpi_max(rows / tpi_max(height->stride, height->kernel), 1);
    }
    int64_t rows = tpi_ceil_div(rolled_rows(entry, call, row_step, row_bytes), height->stride);
    int64_t outputs = tpi_ceil_div(call->extent[TPI_HEIGHT], height->dilation);
    return rows >= outputs ? rows : tpi_ceil_div(outputs, (outputs + rows / 2) / rows);
}

/* Narrow strips down several slices ask memory for lines far out of order, at half its speed. */
int64_t tpi_band_parts(const tpi_pool_entry *entry, const tpi_pool_call *call, int64_t items) {
    const bool scatters = entry->method == TPI_POOL_DIRECT && entry->along_width &&
                          items < TPI_MAX_LANES && call->op->window.axes[TPI_DEPTH].kernel > 1;
    return (call->read_quirks & TPI_QUIRK_SLOW_SCATTERED_READS) && scatters ? SCATTERED_BAND_PARTS
                                                                            : 1;
}

/* Along the width, a band ahead. Across channels, some strips ahead, if the CPU's own prefetchers
 * cannot follow: they want one stream in a page. */
tpi_strip_step tpi_strips_ahead(const tpi_pool_entry *entry, const tpi_pool_call *call,
                                int64_t rows, tpi_strip_step strip) {
    const tpi_axis *height = &call->op->window.axes[TPI_HEIGHT];
    if (entry->along_width) {
        if (height->in == 1) return (tpi_strip_step){PREFETCH_BYTES, PREFETCH_BYTES / 2, 0};
        /* A band ahead of a small slice is the next slice, which the same windows are reading. */
        const tpi_axis *depth = &call->op->window.axes[TPI_DEPTH];
        if (depth->kernel > 1 && call->source.depth <= SMALL_SLICE_BYTES)
            return (tpi_strip_step){tpi_step_bytes(depth, depth->stride, call->source.depth),
                                    call->result.depth, 0};
        return (tpi_strip_step){rows * tpi_step_bytes(height, height->stride, call->source.row),
                                rows * call->result.row, 0};
    }
    const bool is_dense = call->source.pixel == call->lanes * tpi_type_bytes(call->source_type);
    if (!call->streams || !is_dense) return (tpi_strip_step){0};
    const int64_t strips =
        tpi_min(tpi_ceil_div(STRIPS_AHEAD_BYTES, tpi_max(strip.from, 1)), MOST_STRIPS_AHEAD);
    return (tpi_strip_step){strips * strip.from, call->bypasses ? 0 : strips * strip.value, 0};
}
