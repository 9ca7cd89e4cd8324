#include "src/kernels/pool/cost.h"

#include <math.h>

#include "src/kernels/pool/folds.h"
#include "src/kernels/pool/separable.h"
#include "src/kernels/pool/strips.h"

/* A tap that is a whole vector of a pixel, one that straddles cache lines, and a result. */
static const double aligned_tap = 0.7, straddling_tap = 1.1, result_cycles = 1.5;
/* A tap or an output of a scan. */
static const double scanned_tap = 3;
/* One that comes in the order of memory: in a whole plane, or in a line of scratch. */
static const double orderly_tap = 0.5;
/* Rolling across channels is set up for each image, and folds once for all. */
static const double rolled_image = 100;

/* Rolling forms addresses of taps in padding, so they must not be far off. */
enum { FARTHEST_ROLLED = 1 << 12 };
enum { LONGEST_SCAN = 128 };

typedef struct {
    const tpi_axis *depth, *height, *width;
    int64_t lanes, items;
    bool has_empty_windows;
} pool_shape;

static double real_taps(const tpi_axis *axis) {
    return (double)tpi_min(axis->kernel, tpi_ceil_div(axis->in, axis->dilation));
}

static double vectors(int64_t elements, int64_t items) {
    return (double)tpi_ceil_div(elements, items);
}

static bool has_shape(const tpi_axis *axis, const tpi_pool_entry *entry) {
    return !axis->adaptive && axis->kernel == entry->kernel && axis->stride == entry->stride &&
           axis->dilation <= (axis->stride == 1 ? FARTHEST_ROLLED : 1) &&
           axis->pad_begin <= FARTHEST_ROLLED && axis->pad_end <= FARTHEST_ROLLED;
}

/* The source rows that are reduced for each row of output. */
static double reduced_rows(const tpi_pool_entry *entry, const pool_shape *pool) {
    if (!has_shape(pool->width, entry)) return INFINITY;
    if (entry->method == TPI_POOL_ROLLING) {
        bool fits = has_shape(pool->height, entry) && pool->depth->kernel == 1 &&
                    (entry->along_width || !pool->has_empty_windows);
        return fits ? entry->stride + (entry->kernel - entry->stride) / 4.0 : INFINITY;
    }
    double rows = real_taps(pool->depth) * real_taps(pool->height);
    return rows <= TPI_MOST_STRIP_ROWS ? rows + 0.5 : INFINITY;
}

/* For one row of output. */
static double folds_cycles(const tpi_pool_request *request, const pool_shape *pool) {
    if (pool->lanes < pool->items) return INFINITY;
    const bool blocks = tpi_folds_blocks(&request->op->window);
    const double rows =
        real_taps(pool->depth) * (blocks ? (double)pool->height->stride : real_taps(pool->height));
    const double kept =
        blocks ? (double)pool->height->kernel / (double)pool->height->stride + 3 : 0;
    return (double)pool->width->out * vectors(pool->lanes, pool->items) *
           (rows * real_taps(pool->width) * aligned_tap + kept * orderly_tap + result_cycles + 1);
}

static bool covers_axis(const tpi_axis *axis) {
    return axis->out == 1 && axis->kernel == axis->in && axis->inner_end > axis->inner_begin;
}

static double planes_cycles(const pool_shape *pool) {
    if (!covers_axis(pool->depth) || !covers_axis(pool->height) || !covers_axis(pool->width)) {
        return INFINITY;
    }
    const int64_t pixels = pool->depth->in * pool->height->in * pool->width->in;
    if (pool->lanes == 1) return vectors(pixels, pool->items) + 5;
    if (pool->lanes < pool->items) return INFINITY;
    return vectors(pool->lanes, pool->items) * ((double)pixels * orderly_tap + 20);
}

/* For one row of output. */
static double separable_cycles(const tpi_window *window, const pool_shape *pool) {
    const tpi_axis *width = pool->width;
    const bool narrow = 2 * pool->lanes <= pool->items, padded = tpi_pads_lines(width, narrow);
    const double per_column =
        narrow ? (double)pool->lanes / (double)pool->items : vectors(pool->lanes, pool->items);
    const double tap = narrow ? straddling_tap : aligned_tap;
    const double line = ceil((double)tpi_line_columns(width, narrow, width->out) * per_column);
    const double rows =
        tpi_scans_rows(window) ? 3.0 * (double)pool->height->stride + 1 : real_taps(pool->height);
    const int rungs = tpi_ladder_rungs(width, narrow);
    double down =
        ceil((double)width->in * per_column) * (real_taps(pool->depth) * rows * tap + 1.5);
    double ladder = line * rungs * (TPI_RUNG_TAPS * tap + 0.5);
    double pieces = padded ? (double)(width->kernel >> (2 * rungs)) + rungs : real_taps(width);
    if (!padded && pool->lanes == 1 && width->dilation == 1)
        pieces = fmin(pieces, pieces / (double)pool->items + 10);
    double results = narrow && padded
                         ? ceil((double)width->out * (double)width->stride * per_column)
                         : (double)width->out * ceil(per_column);
    return 60 + down + ladder + results * (pieces * tap + result_cycles + 3);
}

/* A column's note is a float, which counts exactly up to 2^24. */
static bool is_scannable(const tpi_axis *axis) {
    return !axis->adaptive && axis->stride == 1 && axis->dilation == 1 && axis->kernel < 1 << 24;
}

/* The lines of a longer axis outgrow the cache, so it is cut, and each part scans its halo. */
static double with_halos(const tpi_axis *axis) {
    return axis->out > LONGEST_SCAN ? 1 + (double)(axis->kernel - 1) / LONGEST_SCAN : 1;
}

/* For one row of output. */
static double scans_cycles(const pool_shape *pool) {
    const bool one_row = pool->height->kernel == 1;
    if (pool->lanes < pool->items || pool->depth->kernel != 1 || !is_scannable(pool->width) ||
        !(one_row || is_scannable(pool->height))) {
        return INFINITY;
    }
    double across = (double)(pool->width->in + pool->width->out) * scanned_tap + 10;
    double rows = one_row ? 1 : (double)pool->height->in / (double)pool->height->out;
    double down = one_row ? 0 : (rows + 1) * scanned_tap;
    double repeated = one_row ? 1 : with_halos(pool->height) * with_halos(pool->width);
    return vectors(pool->lanes, pool->items) * repeated *
           (across * rows + (double)pool->width->out * (down + result_cycles));
}

/* For one row of output. */
static double f64_sums_cycles(const tpi_pool_request *request, const pool_shape *pool) {
    const double rows = real_taps(pool->depth) * real_taps(pool->height);
    if (pool->lanes == 1 && tpi_axis_is_kept(pool->width))
        return 100 + vectors(pool->width->out, pool->items) * ((rows + 4) * straddling_tap + 12);
    const bool runs = (request->layout != TP_NSPC || 2 * pool->lanes <= pool->items) &&
                      pool->width->dilation == 1;
    /* Whole rows that follow each other are summed as one. */
    const double joined =
        covers_axis(pool->width) && pool->height->dilation == 1 ? real_taps(pool->height) : 1;
    const double pixel = vectors(pool->lanes, pool->items),
                 columns = real_taps(pool->width) * joined;
    const double row =
        runs ? ceil(columns * (double)pool->lanes / (double)pool->items) : columns * pixel;
    return (double)pool->width->out *
           (rows / joined * (row * aligned_tap + 3) + pixel * 12 + (runs ? 150 : 80));
}

/* For one row of output. */
static double strip_cycles(const tpi_pool_entry *entry, const pool_shape *pool) {
    if (entry->along_width) {
        return vectors(pool->width->out, pool->items) *
               (reduced_rows(entry, pool) * entry->kernel * straddling_tap + result_cycles);
    }
    if (pool->lanes < pool->items) return INFINITY;
    double strips = (double)pool->width->out * vectors(pool->lanes, pool->items);
    return strips * (reduced_rows(entry, pool) * entry->kernel * aligned_tap + result_cycles);
}

/* Chains of vectors, those that are left over, and the trees that join the chains and the lanes. */
static double planes_additions(const pool_shape *pool) {
    const double pixels = (double)(pool->height->in * pool->width->in),
                 slices = (double)pool->depth->in;
    if (pool->lanes > 1) return slices * ceil(pixels / 8) + 2;
    const double loads = ceil(slices * pixels / (double)pool->items);
    enum { CHAINS = 4, MAX_CHAIN = 8 }; /* as in vector/planes.h */
    const double chained = fmin(floor(loads / CHAINS), MAX_CHAIN) + 1;
    return (loads <= 16 ? loads : chained + floor(loads / (CHAINS * MAX_CHAIN)) + CHAINS) +
           log2((double)pool->items);
}

static double separable_additions(const tpi_window *window, const pool_shape *pool) {
    enum { FOLDED_ROWS = 8 }; /* as in vector/lines.h */
    const tpi_axis *width = pool->width;
    const bool narrow = 2 * pool->lanes <= pool->items, scans = tpi_scans_rows(window);
    const double rows = real_taps(pool->depth) * (scans ? 1 : real_taps(pool->height));
    const double down = fmin(rows, FOLDED_ROWS) - 2 +
                        ceil(rows / FOLDED_ROWS) * (scans ? real_taps(pool->height) : 1);
    const int rungs = tpi_ladder_rungs(width, narrow);
    if (tpi_pads_lines(width, narrow))
        return down + (double)(width->kernel >> (2 * rungs)) - 1 + 2 * rungs * (TPI_RUNG_TAPS - 1);
    const double taps = real_taps(width), items = (double)pool->items;
    if (pool->lanes > 1 || width->dilation > 1) return down + taps - 1;
    return down +
           fmax(fmin(taps, items / 2) - 1, taps < items / 2 ? 0 : ceil(taps / items) + log2(items));
}

/* The most f32 additions that a tap passes through on its way to a sum. */
static double additions(const tpi_pool_entry *entry, const tpi_window *window,
                        const pool_shape *pool) {
    const double slices = real_taps(pool->depth), rows = real_taps(pool->height),
                 columns = real_taps(pool->width);
    switch (entry->method) {
    case TPI_POOL_SEPARABLE: return separable_additions(window, pool);
    case TPI_POOL_PLANES: return planes_additions(pool);
    case TPI_POOL_FOLDS:
        if (!tpi_folds_blocks(window)) return slices * rows * columns - 1;
        return slices * (double)pool->height->stride * columns +
               floor((double)pool->height->kernel / (double)pool->height->stride);
    case TPI_POOL_DIRECT:
    case TPI_POOL_ROLLING:
    case TPI_POOL_SCANS: return slices * rows + columns - 2;
    case TPI_POOL_NO_METHOD:
    case TPI_POOL_F64_SUMS: break;
    }
    return TPI_MIN_ADDITIONS;
}

static bool is_accurate(const tpi_pool_entry *entry, const tpi_pool_request *request,
                        const pool_shape *pool) {
    const tpi_pool_op *op = request->op;
    return !op->max_additions || tpi_type_is_integer(request->source) ||
           additions(entry, &op->window, pool) <= op->max_additions;
}

double tpi_pool_cycles(const tpi_pool_entry *entry, const tpi_pool_request *request,
                       int64_t items) {
    const tpi_window *window = &request->op->window;
    const pool_shape pool = {&window->axes[TPI_DEPTH],
                             &window->axes[TPI_HEIGHT],
                             &window->axes[TPI_WIDTH],
                             tpi_pixel_lanes(request->layout, request->channels),
                             items,
                             tpi_window_may_be_empty(window)};
    bool ncsp = request->layout == TP_NCSP;
    if ((!ncsp && entry->along_width) || !is_accurate(entry, request, &pool)) return INFINITY;
    if (!ncsp && entry->method == TPI_POOL_PLANES &&
        (request->layout == TP_NSPC || request->indices || request->source == TP_S32)) {
        return INFINITY;
    }
    double row = entry->method == TPI_POOL_PLANES      ? planes_cycles(&pool)
                 : entry->method == TPI_POOL_SEPARABLE ? separable_cycles(window, &pool)
                 : entry->method == TPI_POOL_SCANS     ? scans_cycles(&pool)
                 : entry->method == TPI_POOL_F64_SUMS  ? f64_sums_cycles(request, &pool)
                 : entry->method == TPI_POOL_FOLDS     ? folds_cycles(request, &pool)
                                                       : strip_cycles(entry, &pool);
    const double start = !ncsp && entry->method == TPI_POOL_ROLLING ? rolled_image : 0;
    return start + row * (double)pool.depth->out * (double)pool.height->out *
                       vectors(request->channels, pool.lanes);
}
