/* The separable method's first half: reduces the depth and the height into a line of scratch.
 * See ../separable.h. */
#include "src/kernels/pool/separable.h"

enum { MOST_FOLDED = 8 };

/* Scratch is cells of 32 bits. An acc's extras lie `extras` cells after its values. */
INLINE acc cells_load(const float *from, int64_t extras) {
    return (acc){vf_load(from), USES_EXTRA ? (vi)vf_load(from + extras) : vi_splat(0)};
}

INLINE void cells_store(float *to, int64_t extras, acc a, int64_t n) {
    store_bytes(to, (vi)a.value, 4 * n);
    if (USES_EXTRA) store_bytes(to + extras, a.extra, 4 * n);
}

/* The real part of a line, as it lies in the source: runs of dense elements. */
typedef struct {
    int64_t runs, run_length, run_bytes;
    int64_t extras;
} line_source;

/* Source rows that wait to be reduced together, and the number of each one's first tap. */
typedef struct {
    const char *from[MOST_FOLDED];
    int64_t taps[MOST_FOLDED];
    int count;
} row_list;

INLINE void fold_vector(state *s, const row_list *rows, int count, int64_t offset,
                        const float *carry, float *to, int64_t extras, int64_t n) {
    acc total = at_tap(acc_load(s, rows->from[0] + offset, n), rows->taps[0]);
    if (count == 1) watch(s, total, total);
    for (int i = 1; i < count; i++) {
        acc tap = acc_load(s, rows->from[i] + offset, n);
        watch(s, total, tap);
        total = combine(s, total, at_tap(tap, rows->taps[i]));
    }
    if (carry) total = combine(s, cells_load(carry, extras), total);
    cells_store(to, extras, total, n);
}

INLINE void fold_counted(state *s, line_source line, const row_list *rows, int count,
                         const float *carry, float *to) {
    for (int64_t run = 0; run < line.runs; run++) {
        int64_t offset = run * line.run_bytes, cell = run * line.run_length, left = line.run_length;
        for (; left >= LANES; left -= LANES, cell += LANES, offset += LANES * source_bytes(s)) {
            fold_vector(s, rows, count, offset, carry ? carry + cell : NULL, to + cell, line.extras,
                        LANES);
        }
        if (left)
            fold_vector(s, rows, count, offset, carry ? carry + cell : NULL, to + cell, line.extras,
                        left);
    }
}

/* Sets the line `to` to the rows, combined with the line `carry` unless that is NULL. */
static void fold_rows(state *shared, const line_source *line, const row_list *listed,
                      const float *carry, float *to) {
    state s = *shared;
    const row_list rows = *listed;
    switch (rows.count) {
    case 1: fold_counted(&s, *line, &rows, 1, carry, to); break;
    case 2: fold_counted(&s, *line, &rows, 2, carry, to); break;
    case 3: fold_counted(&s, *line, &rows, 3, carry, to); break;
    default: fold_counted(&s, *line, &rows, rows.count, carry, to); break;
    }
    shared->nans = s.nans;
}

/* May run on for less than a vector. */
INLINE void fill_cells(const state *s, float *to, int64_t extras, int64_t cells) {
    for (int64_t i = 0; i < cells; i += LANES) cells_store(to + i, extras, identity(s), LANES);
}

/* The planes that one output depth reads, and the state of a scan down them. */
typedef struct {
    const tpi_pool_call *call;
    line_source line;
    const char *from; /* the line's start in row 0 of the first */
    tpi_span depth;
    float *prefix, *suffixes; /* of the blocks that the window's last and first rows are in */
    int64_t pitch;
    int64_t prefix_end, suffix_end;
} slab;

/* Reduces `count` rows from row y, at every depth, into `to`. Row y has tap number `tap`. */
static void reduce_rows(state *s, const slab *planes, int64_t y, int64_t count, int64_t tap,
                        const float *carry, float *to) {
    const tpi_axis *axes = planes->call->op->window.axes;
    const tpi_pixels *source = &planes->call->source;
    row_list rows;
    rows.count = 0;
    for (int64_t d = 0; d < planes->depth.count; d++) {
        for (int64_t h = 0; h < count; h++) {
            if (rows.count == MOST_FOLDED) {
                fold_rows(s, &planes->line, &rows, carry, to);
                carry = to;
                rows.count = 0;
            }
            rows.from[rows.count] = planes->from + d * axes[TPI_DEPTH].dilation * source->depth +
                                    (y + h * axes[TPI_HEIGHT].dilation) * source->row;
            uint64_t number = (uint64_t)((planes->depth.skipped + d) * axes[TPI_HEIGHT].kernel) +
                              (uint64_t)(tap + h);
            rows.taps[rows.count++] = (uint32_t)(number * (uint64_t)axes[TPI_WIDTH].kernel);
        }
    }
    fold_rows(s, &planes->line, &rows, carry, to);
}

/* Blocks of a kernel's height are anchored at row 0, so a window is the end of one and the start
 * of the next, or just one of these. Taps are numbered from row 0. Windows come in order. */
static void scan_rows(state *s, slab *planes, const tpi_span *window, float *to) {
    const tpi_axis *height = &planes->call->op->window.axes[TPI_HEIGHT];
    const int64_t end = window->first + window->count;
    const int64_t split =
        window->first + (height->kernel - window->first % height->kernel) % height->kernel;
    const float *suffix = NULL, *prefix = NULL;
    if (window->first < split) {
        int64_t last = tpi_min(split, end) - 1;
        for (int64_t y = last; planes->suffix_end != split && y >= window->first; y--) {
            float *line = planes->suffixes + (last - y) * planes->pitch;
            reduce_rows(s, planes, y, 1, y, y == last ? NULL : line - planes->pitch, line);
        }
        planes->suffix_end = split;
        suffix = planes->suffixes + (last - window->first) * planes->pitch;
    }
    if (split < end) {
        for (int64_t y = tpi_max(planes->prefix_end, split); y < end; y++) {
            reduce_rows(s, planes, y, 1, y, y == split ? NULL : planes->prefix, planes->prefix);
        }
        planes->prefix_end = end;
        prefix = planes->prefix;
    }
    const int64_t cells = planes->line.runs * planes->line.run_length, extras = planes->line.extras;
    for (int64_t i = 0; i < cells; i += LANES) {
        acc total = suffix ? cells_load(suffix + i, extras) : identity(s);
        if (prefix) total = combine(s, total, cells_load(prefix + i, extras));
        cells_store(to + i, extras, total, LANES);
    }
}
