/* The average of any number of floats, one window at a time.
 *
 * A window is cut into segments of dense elements. Eight segments are added as a tree in f32, and
 * then to a total in f64 for each element, so the error does not grow with the window. A segment is
 * one pixel, or a run of pixels if they are narrow; the totals of those are folded at the end. The
 * order depends on the window and the layout, and never on the box. */
#include "src/kernels/wide.h"

enum { TREE = 1 << TPI_MIN_ADDITIONS, MIN_RUN = 64, MAX_SEGMENT = 256 };

/* Segments of one length that wait for their tree. */
typedef struct {
    const char *from[TREE];
    int count;
} segments;

INLINE vf sum_pair(const state *s, const char *const *from, int64_t at, int64_t n) {
    return load_source(s, from[0] + at * source_bytes(s), n) +
           load_source(s, from[1] + at * source_bytes(s), n);
}

/* `count` is 2 or 8. */
INLINE vf sum_tree(const state *s, const char *const from[TREE], int count, int64_t at, int64_t n) {
    if (count == 2) return sum_pair(s, from, at, n);
    return (sum_pair(s, from, at, n) + sum_pair(s, from + 2, at, n)) +
           (sum_pair(s, from + 4, at, n) + sum_pair(s, from + 6, at, n));
}

INLINE void add_tree(const state *s, const char *const from[TREE], int count, int64_t length,
                     double *totals) {
    int64_t at = 0;
    for (; at + LANES <= length; at += LANES)
        add_to_doubles(totals + at, sum_tree(s, from, count, at, LANES));
    if (at < length) add_to_doubles(totals + at, sum_tree(s, from, count, at, length - at));
}

/* Zeros stand in for the segments that a last tree lacks. */
static void add_waiting(const state *s, segments *waiting, int64_t length, double *totals) {
    static _Alignas(VECTOR_BYTES) const float zeros[MAX_SEGMENT];
    const char *from[TREE];
    UNROLLED
    for (int i = 0; i < TREE; i++)
        from[i] = i < waiting->count ? waiting->from[i] : (const char *)zeros;
    if (waiting->count <= 2) {
        add_tree(s, from, 2, length, totals);
    } else {
        add_tree(s, from, TREE, length, totals);
    }
    waiting->count = 0;
}

/* Takes `count` segments that are `step` bytes apart. */
INLINE void add_segments(const state *s, segments *waiting, const char *first, int64_t step,
                         int64_t count, int64_t length, double *totals) {
    for (; count >= TREE; count -= TREE, first += TREE * step) {
        const char *from[TREE];
        UNROLLED
        for (int i = 0; i < TREE; i++) from[i] = first + i * step;
        add_tree(s, from, TREE, length, totals);
    }
    for (; count > 0; count--, first += step) {
        waiting->from[waiting->count++] = first;
        if (waiting->count == TREE) add_waiting(s, waiting, length, totals);
    }
}

/* The real taps of one window, for some lanes of each pixel. */
typedef struct {
    const char *first;
    int64_t count[TPI_SPATIAL], step[TPI_SPATIAL];
    int64_t lanes, pixels; /* of a segment; the pixels are a power of 2 */
} window_taps;

/* Adds the totals of a segment's pixels into those of its first. */
INLINE void fold_pixels(double *totals, int64_t length, int64_t lanes) {
    for (; length > lanes && length % LANES == 0; length /= 2) {
        for (int64_t i = 0; i < length / 2; i += LANES / 2)
            *(unaligned_half *)(totals + i) += *(const unaligned_half *)(totals + i + length / 2);
    }
    for (int64_t lane = 0; length > lanes && lane < lanes; lane++) {
        double sum = 0;
        for (int64_t i = lane; i < length; i += lanes) sum += totals[i];
        totals[lane] = sum;
    }
}

/* Leaves the sum of each lane in the first totals. */
static void sum_window(const state *s, const window_taps *taps, double *totals) {
    const int64_t lanes = taps->lanes, length = taps->pixels * lanes;
    const int64_t whole = taps->count[TPI_WIDTH] >> __builtin_ctzll((uint64_t)taps->pixels);
    const int64_t rest = taps->count[TPI_WIDTH] * lanes - whole * length;
    const int64_t step = taps->pixels * taps->step[TPI_WIDTH];
    for (int64_t at = 0; at < length; at += LANES) total_store(totals + at, (f64_total){0});
    segments full, last;
    full.count = last.count = 0;
    for (int64_t z = 0; z < taps->count[TPI_DEPTH]; z++) {
        const char *row = taps->first + z * taps->step[TPI_DEPTH];
        for (int64_t y = 0; y < taps->count[TPI_HEIGHT]; y++, row += taps->step[TPI_HEIGHT]) {
            add_segments(s, &full, row, step, whole, length, totals);
            if (rest) add_segments(s, &last, row + whole * step, 0, 1, rest, totals);
        }
    }
    if (full.count) add_waiting(s, &full, length, totals);
    if (last.count) add_waiting(s, &last, rest, totals);
    fold_pixels(totals, length, lanes);
}

/* A box never cuts a block or a narrow pixel, so this is the same for every box. */
static int64_t pixels_in_segment(const state *s) {
    const tpi_pool_call *call = s->call;
    const bool runs = (call->layout != TP_NSPC || 2 * call->lanes <= LANES) &&
                      call->source.pixel == call->lanes * source_bytes(s) &&
                      call->op->window.axes[TPI_WIDTH].dilation == 1;
    int64_t pixels = 1;
    while (runs && (pixels * call->lanes < MIN_RUN || pixels * call->lanes % LANES)) pixels *= 2;
    return pixels;
}

static void emit_means(state *s, const double *totals, double divisor, spot to, int64_t lanes) {
    for (int64_t at = 0; at < lanes; at += LANES) {
        const f64_total sums = total_load(totals + at);
        const vf means = total_rounded((f64_total){sums.low / divisor, sums.high / divisor});
        emit_mean(s, means, spot_moved(to, lane_step(s), at), tpi_min(lanes - at, LANES));
    }
}

static void sum_row_of_windows(state *s, int64_t group, int64_t z, int64_t y) {
    const tpi_pool_call *call = s->call;
    const tpi_axis *axes = call->op->window.axes, *width = &axes[TPI_WIDTH];
    const tpi_span depth = tpi_span_of(call->op, TPI_DEPTH, call->begin[TPI_DEPTH] + z);
    const tpi_span height = call->rows[y];
    /* Windows of one column each lie side by side, so they can be the lanes of one pixel. */
    const bool columns = call->lanes == 1 && tpi_axis_is_kept(width);
    const int64_t lanes = columns ? call->extent[TPI_WIDTH] : call->lanes;
    window_taps taps = {
        .step = {tpi_step_bytes(&axes[TPI_DEPTH], axes[TPI_DEPTH].dilation, call->source.depth),
                 tpi_step_bytes(&axes[TPI_HEIGHT], axes[TPI_HEIGHT].dilation, call->source.row),
                 width->dilation == 1 ? call->source.pixel
                                      : tpi_step_bytes(width, width->dilation, call->source.pixel)},
        .pixels = columns ? 1 : pixels_in_segment(s)};
    _Alignas(VECTOR_BYTES) double totals[MAX_SEGMENT];
    for (int64_t x = 0; x < (columns ? 1 : call->extent[TPI_WIDTH]); x++) {
        const tpi_span across = tpi_span_of(call->op, TPI_WIDTH, call->begin[TPI_WIDTH] + x);
        const double divisor = (double)(depth.note * height.note * across.note);
        const char *first =
            tpi_pixel_at(&call->source, group, depth.first, height.first, across.first);
        const spot to = spot_moved(spot_of_row(call, group, z, y), pixel_step(call), x);
        /* Whole rows that follow each other are one long row. */
        const bool joins = !columns && across.count == width->in &&
                           taps.step[TPI_HEIGHT] == across.count * taps.step[TPI_WIDTH];
        taps.count[TPI_DEPTH] = depth.count;
        taps.count[TPI_HEIGHT] = joins ? 1 : height.count;
        taps.count[TPI_WIDTH] = across.count * (joins ? height.count : 1);
        for (int64_t lane = 0; lane < lanes; lane += MAX_SEGMENT) {
            taps.first = first + lane * source_bytes(s);
            taps.lanes = tpi_min(lanes - lane, MAX_SEGMENT);
            sum_window(s, &taps, totals);
            emit_means(s, totals, divisor, spot_moved(to, lane_step(s), lane), taps.lanes);
        }
    }
}

static bool f64_sums(const tpi_pool_call *call) {
    state s = state_of(call);
    for (int64_t group = 0; group < call->groups; group++) {
        for (int64_t z = 0; z < call->extent[TPI_DEPTH]; z++) {
            for (int64_t y = 0; y < call->extent[TPI_HEIGHT]; y++)
                sum_row_of_windows(&s, group, z, y);
        }
    }
    return true;
}
