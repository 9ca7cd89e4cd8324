/* Reduces windows along one axis, in whichever of three ways takes the fewest taps. None subtracts,
 * so a NaN or a huge value stays in its own windows.
 *
 * A short kernel takes every tap. A longer one is built from levels, each of which reduces three
 * places of the level below. For 11 taps:
 *
 *     level 0   x x x x x x x x x x x
 *     level 1   [---] [---] [---]          a sum takes these three and the last two taps
 *                               [---]      a maximum takes this one for those two
 *
 * Each level has all of the source's places. Decimation reduces segments that do not overlap, so
 * its work and storage for each place are bounded, whatever the kernel. Neighbouring windows share
 * a core of whole segments, as in van Herk's method, and each adds a head and a tail of its own:
 *
 *     segments          [-----] [-----] [-----]
 *     phase 0     h h h [--------core---------] t          The cores are windows over the
 *     phase 1       h h [--------core---------] t t        segments, and are reduced in any
 *     phase 2         h [--------core---------] t t t      of the three ways.
 *     phase 3           [--------core---------] t t t t
 */
#include "src/kernels/lower/window.h"

#include <stdlib.h>

#include "src/kernels/cpu.h"
#include "src/kernels/lower/formulas.h"
#include "src/kernels/lower/taps.h"

enum { RADIX = 3, MAX_LEVELS = 14, MAX_SEGMENT = 8 };

enum {
    /* Levels and margins have places for the padding too, so there may be few where no window has
     * a real tap, and not many more in all than the source has. */
    MAX_EMPTY_PLACES = 256,
    MAX_PADDING_RATIO = 4,
    MAX_SPAN = 1 << 23 /* in elements along W, where taps are offsets in a program */
};

/* ---- Levels ---- */

static int64_t size_of_level(int level) {
    int64_t size = 1;
    while (level-- > 0) size *= RADIX;
    return size;
}

static int64_t span_of(const tpi_axis *axis, int64_t taps) {
    return (taps - 1) * axis->dilation + 1;
}

/* Counts what a window takes from its top level and those below. */
static int64_t pieces_of(const tpi_axis_windows *windows, int levels) {
    const int64_t size = size_of_level(levels), kernel = windows->axis.kernel;
    if (!windows->is_sum) return tpi_ceil_div(kernel, size);
    int64_t pieces = kernel / size;
    for (int64_t rest = kernel % size; rest; rest /= RADIX) pieces += rest % RADIX;
    return pieces;
}

/* What is stored in rows of wide pixels goes through L2, which takes as long as many taps. */
static double store_taps(const tpi_axis_windows *windows) {
    return windows->pixel < TPI_MAX_LANES ? 2 : 4;
}

/* Gives the places that the windows read, for each window. With few windows, that is far more than
 * their stride. */
static double places_per_window(const tpi_axis *axis) {
    const int64_t places = tpi_min(axis->in, (axis->out - 1) * axis->stride + tpi_axis_span(axis));
    return fmax((double)places / (double)axis->out, (double)axis->stride);
}

/* Counts the taps for each window. A level is computed at every place, whatever the stride. */
static double taps_with_levels(const tpi_axis_windows *windows, int levels) {
    return (double)pieces_of(windows, levels) +
           levels * (RADIX + store_taps(windows)) * places_per_window(&windows->axis);
}

/* Gives a negative number if the kernel is too long. */
static int levels_of(const tpi_axis_windows *windows) {
    const tpi_axis *axis = &windows->axis;
    int best = -1;
    double least = INFINITY;
    for (int levels = 0; levels <= MAX_LEVELS && size_of_level(levels) <= axis->kernel; levels++) {
        const double taps = taps_with_levels(windows, levels);
        const bool fits = tpi_ceil_div(axis->kernel, size_of_level(levels)) <= TPI_MAX_TAPS;
        if (fits && taps < least) least = taps, best = levels;
    }
    return best;
}

/* ---- Decimation ---- */

typedef struct {
    int64_t segment;        /* its places, or 0 for no decimation */
    int64_t phases;         /* the windows that share a core */
    int64_t first;          /* the place at which segment 0 begins */
    int64_t edges;          /* the taps of a head and a tail together */
    tpi_axis_windows cores; /* over the segments */
    double taps;            /* for each window, apart from those of the cores */
} decimation;

/* Whether one vector has several places, and so several phases. */
static bool has_mixed_phases(const tpi_axis_windows *windows) {
    return windows->along == TPI_W && windows->pixel * windows->lane_bytes < 32;
}

static double taps_around_cores(const tpi_axis_windows *windows, const decimation *parts) {
    const double stride = (double)windows->axis.stride, segment = (double)parts->segment;
    const double phases = (double)parts->phases, edges = (double)parts->edges;
    const double segments = places_per_window(&windows->axis) * (1 + store_taps(windows) / segment);
    const double cores = phases > 1 ? 1 + store_taps(windows) / phases : 0;
    /* Along D and H each phase has a pass of its own, whose calls are short. */
    if (!has_mixed_phases(windows))
        return segments + cores + edges + (windows->along != TPI_W && phases > 1 ? 4 : 0);
    /* A vector of mixed phases takes the longest head and the longest tail, and blends them. */
    const double longest = edges + (phases - 1) * stride;
    return segments + stride * segment / 2 + cores + longest * (stride + 1) / 2 + 3 * (phases - 1);
}

/* Segments that no window has a real tap of are left out, and the cores take them for padding. */
static decimation decimate_by(const tpi_axis_windows *windows, int64_t segment) {
    const tpi_axis *axis = &windows->axis;
    const int64_t phases = tpi_max(segment / axis->stride, 1), head = (phases - 1) * axis->stride;
    const int64_t begin = head - axis->pad_begin, skipped = tpi_max(-begin, 0) / segment;
    decimation parts = {segment, phases, begin + skipped * segment, .cores = *windows};
    tpi_axis *cores = &parts.cores.axis;
    *cores = (tpi_axis){.out = tpi_ceil_div(axis->out, phases),
                        .kernel = (axis->kernel - head) / segment,
                        .stride = tpi_max(axis->stride / segment, 1),
                        .dilation = 1,
                        .pad_begin = skipped};
    const int64_t last = tpi_axis_origin(cores, cores->out - 1);
    cores->in = tpi_min(tpi_ceil_div(axis->in - parts.first, segment), last + cores->kernel);
    parts.cores.extent = tpi_ceil_div(windows->extent - 1, phases) + 1;
    parts.cores.largest *= segment;
    parts.cores.sharers = tpi_max(windows->sharers, 1) * phases;
    parts.edges = axis->kernel - cores->kernel * segment;
    parts.taps = taps_around_cores(windows, &parts);
    const bool has_empty_core = skipped >= cores->kernel || last >= cores->in;
    if (cores->kernel < 2 || cores->in < 1 || parts.edges > TPI_MAX_TAPS ||
        (has_empty_core && !windows->is_sum))
        parts.segment = 0;
    return parts;
}

static bool is_power_of_2(int64_t n) { return (n & (n - 1)) == 0; }

/* There are 1, 2 or 4 phases, so that the periods of several windows divide each other. Shuffles
 * across segments are cheap for powers of 2. A short axis is mostly unrolled whole, and its levels
 * then stay in registers. */
static bool suits(const tpi_axis_windows *windows, int64_t segment) {
    enum { MIN_PLACES = 32 };
    const int64_t stride = windows->axis.stride;
    if (has_mixed_phases(windows) && segment != stride && !is_power_of_2(segment)) return false;
    if (segment <= stride) return stride % segment == 0;
    return (segment == 2 * stride || segment == 4 * stride) && windows->axis.in >= MIN_PLACES;
}

static decimation decimation_of(const tpi_axis_windows *windows) {
    const tpi_axis *axis = &windows->axis;
    decimation best = {0};
    if (axis->kernel <= 2 * RADIX || axis->dilation > 1 || windows->has_positions) return best;
    /* Each phase adds code, which is not worth it for cores that are a small part of the work. */
    double least = taps_with_levels(windows, levels_of(windows)) - (double)windows->sharers;
    for (int64_t segment = 2; segment <= MAX_SEGMENT; segment++) {
        if (!suits(windows, segment)) continue;
        const decimation parts = decimate_by(windows, segment);
        if (!parts.segment) continue;
        const double taps = parts.taps + taps_with_levels(&parts.cores, levels_of(&parts.cores)) /
                                             (double)parts.phases;
        if (taps < least) least = taps, best = parts;
    }
    return best;
}

/* ---- Estimates ---- */

bool tpi_axis_windows_fit(const tpi_axis_windows *windows) {
    const tpi_axis *axis = &windows->axis;
    if (axis->adaptive || axis->stride > TPI_MAX_STRIDE ||
        tpi_max(axis->in, axis->out) > TPI_MAX_DIM || llabs(axis->pad_begin) > MAX_SPAN)
        return false;
    const int64_t span = tpi_axis_span(axis);
    if (span > MAX_SPAN) return false;
    const int64_t padding =
        tpi_max(axis->pad_begin, tpi_axis_origin(axis, axis->out - 1) + span - axis->in);
    if (padding > tpi_min(span, MAX_PADDING_RATIO * axis->in) + MAX_EMPTY_PLACES) return false;
    const int64_t reach =
        tpi_max(span, llabs(axis->pad_begin)) + TPI_MAX_LANES * (axis->stride - 1);
    return levels_of(windows) >= 0 &&
           (windows->along != TPI_W || tpi_mul_saturated(reach, windows->pixel) <= MAX_SPAN);
}

/* Whether a window has a tap outside the source. */
static bool has_border(const tpi_axis_windows *windows) {
    const tpi_axis *axis = &windows->axis;
    return axis->pad_begin > 0 ||
           tpi_axis_origin(axis, axis->out - 1) + tpi_axis_span(axis) > axis->in;
}

static int64_t additions_in_pairs(int64_t taps) { return tpi_min(taps - 1, (taps + 1) / 2); }

/* A tap goes through the segments of some decimations, and then into an edge or the levels. */
int64_t tpi_axis_windows_additions(const tpi_axis_windows *windows) {
    tpi_axis_windows inner = *windows;
    int64_t outer = 0, most = 0;
    for (decimation parts; (parts = decimation_of(&inner)).segment; inner = parts.cores) {
        most = tpi_max(most, outer + additions_in_pairs(parts.edges) + 2);
        outer += additions_in_pairs(parts.segment) + 1;
    }
    const int levels = levels_of(&inner);
    return tpi_max(most,
                   outer + additions_in_pairs(pieces_of(&inner, levels)) + levels * (RADIX - 1));
}

/* Where a vector has several places of a row, a strided tap gathers them from as many vectors. */
static double taps_of_levels(const tpi_axis_windows *windows, double vectors, int64_t lanes) {
    const tpi_axis *axis = &windows->axis;
    const int levels = levels_of(windows);
    const int64_t places = windows->along == TPI_W ? tpi_ceil_div(lanes, windows->pixel) : 1;
    const double shuffles = places > 1 ? 0.5 * (double)tpi_min(tpi_axis_period(axis), places) : 0;
    const double results = vectors * (double)axis->out / (double)axis->in;
    const double ring_bytes = 4.0 * levels * (double)tpi_axis_span(axis) * (double)windows->pixel;
    const double level = (RADIX + 2) * (ring_bytes > TPI_TYPICAL_L2_BYTES ? 3 : 1);
    return vectors * levels * level + results * (double)pieces_of(windows, levels) * (1 + shuffles);
}

double tpi_axis_windows_cycles(const tpi_axis_windows *windows, double vectors, int64_t lanes,
                               double tap) {
    if (tpi_axis_windows_change_nothing(windows)) return 0;
    tpi_axis_windows inner = *windows;
    double taps = 0;
    for (decimation parts; (parts = decimation_of(&inner)).segment; inner = parts.cores) {
        vectors /= (double)inner.axis.in;
        taps += vectors * (double)inner.axis.out * parts.taps;
        vectors *= (double)parts.cores.axis.in;
    }
    return tap * (taps + taps_of_levels(&inner, vectors, lanes));
}

/* ---- Funcs ---- */

/* Starts a window with no taps, which is like x but along one axis. It is to reduce that many of
 * the source's places. */
static tpi_func window_over(const tpi_funcs *funcs, const tpi_axis_windows *windows, int x,
                            int64_t size) {
    const tpi_func *source = &funcs->at[x];
    const tpi_reduction reduction = windows->is_sum ? TPI_REDUCE_SUM : TPI_REDUCE_MAX;
    tpi_func window = {
        TPI_FUNC_WINDOW,
        windows->largest ? tpi_type_of_sum(source->type, windows->largest * size) : source->type,
        .window = {reduction, windows->along, .has_no_nan = windows->has_no_nan,
                   .stride = windows->axis.stride, .dilation = windows->axis.dilation}};
    memcpy(window.dims, source->dims, sizeof window.dims);
    memcpy(window.extents, source->extents, sizeof window.extents);
    window.dims[windows->along] = windows->axis.out;
    window.extents[windows->along] = tpi_min(windows->extent, windows->axis.out);
    return window;
}

/* Adds the window, and the one that finds its positions among those of `below`. */
static tpi_reduced add_window(tpi_funcs *funcs, const tpi_axis_windows *windows, tpi_func window,
                              tpi_reduced below) {
    const int taps = window.window.tap_count;
    for (int tap = 0; windows->along == TPI_W && tap < taps; tap++) {
        tpi_func *source = &funcs->at[window.arguments[tap]];
        if (tpi_tap_may_be_outside(funcs, &window, tap))
            source->margin = windows->is_sum ? 0 : tpi_least_of(source);
    }
    tpi_reduced reduced = {tpi_func_add(funcs, &window), -1, false};
    if (below.positions < 0) return reduced;
    window.type = TP_S32;
    window.window.reduction = below.is_ordered ? TPI_REDUCE_ORDERED_ARGMAX : TPI_REDUCE_ARGMAX;
    for (int tap = 0; tap < taps; tap++)
        window.arguments[window.argument_count++] = below.positions;
    reduced.positions = tpi_func_add(funcs, &window);
    return reduced;
}

/* A level's place 0 starts this far before the source's, at the first that has a real tap. */
static int64_t shift_of(const tpi_axis *axis, int level) {
    return tpi_clamp(axis->pad_begin, 0, span_of(axis, size_of_level(level)) - 1);
}

static tpi_reduced add_level(tpi_funcs *funcs, const tpi_axis_windows *windows, tpi_reduced below,
                             int level) {
    const tpi_axis *axis = &windows->axis;
    const int64_t size = size_of_level(level), shift = shift_of(axis, level);
    const int64_t reach = span_of(axis, axis->kernel - size + 1);
    const int64_t end = tpi_min(axis->in, tpi_axis_origin(axis, axis->out - 1) + reach);
    tpi_func window = window_over(funcs, windows, below.values, size);
    window.window.stride = 1;
    window.dims[windows->along] = tpi_max(end + shift, 1);
    window.extents[windows->along] =
        tpi_min((windows->extent - 1) * axis->stride + reach, window.dims[windows->along]);
    for (int i = 0; i < RADIX; i++)
        tpi_add_tap(&window, below.values,
                    i * size / RADIX * axis->dilation + shift_of(axis, level - 1) - shift);
    return add_window(funcs, windows, window, below);
}

static tpi_reduced reduce_by_levels(tpi_funcs *funcs, const tpi_axis_windows *windows,
                                    tpi_reduced x) {
    const tpi_axis *axis = &windows->axis;
    const int top = levels_of(windows);
    tpi_reduced levels[MAX_LEVELS + 1] = {x};
    for (int level = 1; level <= top; level++)
        levels[level] = add_level(funcs, windows, levels[level - 1], level);
    tpi_func window = window_over(funcs, windows, x.values, axis->kernel);
    int level = top, earlier = -1;
    for (int64_t tap = 0; tap < axis->kernel; tap += size_of_level(level)) {
        /* A long sum has more pieces than one func takes. */
        if (window.window.tap_count == TPI_MAX_TAPS) {
            earlier =
                tpi_merge_windows(funcs, earlier, add_window(funcs, windows, window, x).values);
            window.window.tap_count = window.argument_count = 0;
        }
        while (windows->is_sum && tap + size_of_level(level) > axis->kernel) level--;
        tap = tpi_min(tap, axis->kernel - size_of_level(level));
        tpi_add_tap(&window, levels[level].values,
                    tap * axis->dilation - axis->pad_begin + shift_of(axis, level));
    }
    tpi_reduced reduced = add_window(funcs, windows, window, levels[top]);
    reduced.values = tpi_merge_windows(funcs, earlier, reduced.values);
    return reduced;
}

/* Adds a window of consecutive taps, with the stride and dims of `windows`. */
static int add_run(tpi_funcs *funcs, const tpi_axis_windows *windows, int x, int64_t first,
                   int64_t taps) {
    tpi_func window = window_over(funcs, windows, x, taps);
    for (int64_t tap = 0; tap < taps; tap++) tpi_add_tap(&window, x, first + tap);
    return add_window(funcs, windows, window, (tpi_reduced){.positions = -1}).values;
}

static int add_segments(tpi_funcs *funcs, const tpi_axis_windows *windows, const decimation *parts,
                        int x) {
    const tpi_axis *cores = &parts->cores.axis;
    tpi_axis_windows segments = *windows;
    segments.axis.stride = parts->segment, segments.axis.out = cores->in;
    segments.extent = (parts->cores.extent - 1) * cores->stride + cores->kernel;
    return add_run(funcs, &segments, x, parts->first, parts->segment);
}

/* Starts an interleave or a merge that has the type and dims of the whole windows. */
static tpi_func like_windows(const tpi_funcs *funcs, const tpi_axis_windows *windows, int x,
                             tpi_func_kind kind) {
    tpi_func func = window_over(funcs, windows, x, windows->axis.kernel);
    func.kind = kind, func.window.stride = func.window.divisor = 1;
    return func;
}

static int add_interleave(tpi_funcs *funcs, const tpi_func *phases) {
    return phases->argument_count == 1 ? phases->arguments[0] : tpi_func_add(funcs, phases);
}

/* Heads and tails are defined at every place, and not just at those of their phase. So the bounds
 * of their source are exactly those of the whole windows, wherever a tile begins. */
static int add_edges(tpi_funcs *funcs, const tpi_axis_windows *windows, const decimation *parts,
                     int x, int cores) {
    const tpi_axis *axis = &windows->axis;
    tpi_func merge = like_windows(funcs, windows, x, TPI_FUNC_MERGE);
    tpi_func heads = like_windows(funcs, windows, x, TPI_FUNC_INTERLEAVE), tails = heads;
    tpi_func repeated = heads;
    repeated.window.divisor = (int)parts->phases;
    while (repeated.argument_count < parts->phases)
        repeated.arguments[repeated.argument_count++] = cores;
    cores = add_interleave(funcs, &repeated);
    if (parts->edges == 0) return cores;
    const int nothing = windows->is_sum ? tpi_func_constant(funcs, 0) : cores;
    for (int64_t head = (parts->phases - 1) * axis->stride; head >= 0; head -= axis->stride) {
        const int64_t tail = parts->edges - head;
        heads.arguments[heads.argument_count++] =
            head ? add_run(funcs, windows, x, -axis->pad_begin, head) : nothing;
        tails.arguments[tails.argument_count++] =
            tail ? add_run(funcs, windows, x, axis->kernel - tail - axis->pad_begin, tail)
                 : nothing;
    }
    /* A sum adds its core last, since that has the most roundings behind it. A maximum keeps the
     * order of its taps, so that the same one of two equal zeros wins however borders are run. */
    if (parts->phases > 1) tpi_add_tap(&merge, add_interleave(funcs, &heads), 0);
    if (!windows->is_sum) tpi_add_tap(&merge, cores, 0);
    tpi_add_tap(&merge, add_interleave(funcs, &tails), 0);
    if (windows->is_sum) tpi_add_tap(&merge, cores, 0);
    return tpi_func_add(funcs, &merge);
}

// NOLINTNEXTLINE(misc-no-recursion): each call at least halves the kernel
tpi_reduced tpi_reduce_along(tpi_funcs *funcs, const tpi_axis_windows *windows, tpi_reduced x) {
    if (tpi_axis_windows_change_nothing(windows)) return x;
    /* A func has one margin, so no other node may share it. */
    if (windows->along == TPI_W && x.values < windows->first_own && has_border(windows))
        x.values = tpi_func_convert(funcs, x.values, funcs->at[x.values].type);
    const decimation parts = decimation_of(windows);
    if (!parts.segment) return reduce_by_levels(funcs, windows, x);
    const tpi_reduced segments = {add_segments(funcs, windows, &parts, x.values), -1, false};
    const int cores = tpi_reduce_along(funcs, &parts.cores, segments).values;
    return (tpi_reduced){add_edges(funcs, windows, &parts, x.values, cores), -1, false};
}

int tpi_sum_along(tpi_funcs *funcs, const tpi_axis_windows *windows, const int *sources) {
    if (tpi_axis_windows_change_nothing(windows)) return sources[0];
    tpi_func window = window_over(funcs, windows, sources[0], windows->axis.kernel);
    for (int tap = 0; tap < windows->axis.kernel; tap++)
        tpi_add_tap(&window, sources[tap], tap * windows->axis.dilation - windows->axis.pad_begin);
    return add_window(funcs, windows, window, (tpi_reduced){.positions = -1}).values;
}

static tpi_ir_value build_half(tpi_ir_builder *ir, const tpi_func *func, const tpi_ir_value *x) {
    return (func->formula.numbers[0] ? SAR((vec){x[0]}, 16) : AND((vec){x[0]}, UINT16_MAX)).value;
}

int tpi_half_of_s32(tpi_funcs *funcs, int x, bool is_high) {
    const tpi_formula half = {build_half, .instructions = 1, .keeps_zeros = true,
                              .numbers = {is_high}};
    return tpi_func_formula(funcs, TP_S32, half, x, -1, -1);
}
