/* Reduces windows along one axis. A short kernel takes every tap. A longer one is built from
 * levels, each of which reduces three places of the level below. For 11 taps:
 *
 *     level 0   x x x x x x x x x x x
 *     level 1   [---] [---] [---]          a sum takes these three and the last two taps
 *                               [---]      a maximum takes this one for those two
 *
 * Nothing is subtracted, so a NaN or a huge value stays in its own windows. */
#include "src/kernels/lower/window.h"

#include <stdlib.h>

#include "src/kernels/lower/formulas.h"

enum { RADIX = 3, MAX_LEVELS = 14, TYPICAL_L2_BYTES = 1 << 20 };

enum {
    MAX_STRIDE = 64,
    /* Levels and margins have places for the padding too, so there may be few where no window has
     * a real tap, and not many more in all than the source has. */
    MAX_EMPTY_PLACES = 256,
    MAX_PADDING_RATIO = 4,
    MAX_SPAN = 1 << 23 /* in elements along W, where taps are offsets in a program */
};

static const int64_t max_dim = INT64_C(1) << 40;

static int64_t size_of_level(int level) {
    int64_t size = 1;
    while (level-- > 0) size *= RADIX;
    return size;
}

static int64_t span_of(const tpi_axis *axis, int64_t taps) {
    return (taps - 1) * axis->dilation + 1;
}

/* Counts what a window takes from its top level and those below. */
static int64_t pieces_of(const tpi_slide *slide, int levels) {
    const int64_t size = size_of_level(levels), kernel = slide->axis.kernel;
    if (!slide->is_sum) return tpi_ceil_div(kernel, size);
    int64_t pieces = kernel / size;
    for (int64_t rest = kernel % size; rest; rest /= RADIX) pieces += rest % RADIX;
    return pieces;
}

/* A level is computed at every place, whatever the stride, and is stored. Rows of wide pixels then
 * go through L2, which takes as long as many taps. */
static int64_t level_taps(const tpi_slide *slide) {
    return RADIX + (slide->pixel < TPI_MAX_LANES ? 2 : 4);
}

/* Gives a negative number if the kernel is too long. */
static int levels_of(const tpi_slide *slide) {
    const tpi_axis *axis = &slide->axis;
    int best = -1;
    int64_t least = INT64_MAX;
    for (int levels = 0; levels <= MAX_LEVELS && size_of_level(levels) <= axis->kernel; levels++) {
        const int64_t pieces = pieces_of(slide, levels);
        const int64_t taps = pieces + levels * level_taps(slide) * axis->stride;
        const bool fits = tpi_ceil_div(axis->kernel, size_of_level(levels)) <= TPI_MAX_TAPS;
        if (fits && taps < least) least = taps, best = levels;
    }
    return best;
}

bool tpi_slide_fits(const tpi_slide *slide) {
    const tpi_axis *axis = &slide->axis;
    if (axis->adaptive || axis->stride > MAX_STRIDE || tpi_max(axis->in, axis->out) > max_dim ||
        span_of(axis, axis->kernel) > MAX_SPAN || llabs(axis->pad_begin) > MAX_SPAN)
        return false;
    const int64_t span = span_of(axis, axis->kernel);
    const int64_t padding =
        tpi_max(axis->pad_begin, tpi_axis_origin(axis, axis->out - 1) + span - axis->in);
    if (padding > tpi_min(span, MAX_PADDING_RATIO * axis->in) + MAX_EMPTY_PLACES) return false;
    const int64_t reach =
        tpi_max(span, llabs(axis->pad_begin)) + TPI_MAX_LANES * (axis->stride - 1);
    return levels_of(slide) >= 0 &&
           (slide->along != TPI_W || tpi_mul_saturated(reach, slide->pixel) <= MAX_SPAN);
}

bool tpi_slide_has_border(const tpi_slide *slide) {
    const tpi_axis *axis = &slide->axis;
    return axis->pad_begin > 0 ||
           tpi_axis_origin(axis, axis->out - 1) + span_of(axis, axis->kernel) > axis->in;
}

int64_t tpi_slide_additions(const tpi_slide *slide) {
    const int levels = levels_of(slide);
    const int64_t pieces = pieces_of(slide, levels);
    return tpi_min(pieces - 1, (pieces + 1) / 2) + levels * (RADIX - 1);
}

/* Where a vector has several places of a row, a strided tap gathers them from as many vectors. */
double tpi_slide_cycles(const tpi_slide *slide, double vectors, int64_t lanes, double tap) {
    if (tpi_slide_changes_nothing(slide)) return 0;
    const tpi_axis *axis = &slide->axis;
    const int levels = levels_of(slide);
    const int64_t places = slide->along == TPI_W ? tpi_ceil_div(lanes, slide->pixel) : 1;
    const double shuffles = places > 1 ? 0.5 * (double)tpi_min(tpi_axis_period(axis), places) : 0;
    const double results = vectors * (double)axis->out / (double)axis->in;
    const double ring_bytes =
        4.0 * levels * (double)span_of(axis, axis->kernel) * (double)slide->pixel;
    const double level = (RADIX + 2) * (ring_bytes > TYPICAL_L2_BYTES ? 3 : 1);
    return tap *
           (vectors * levels * level + results * (double)pieces_of(slide, levels) * (1 + shuffles));
}

/* ---- Funcs ---- */

static uint32_t identity_of(const tpi_slide *slide, const tpi_func *source) {
    if (slide->is_sum || source->type == TP_U8) return 0;
    return source->type == TP_F32 ? 0xff800000 : UINT32_C(1) << (8 * tpi_func_bytes(source) - 1);
}

/* Starts a window with no taps, which is like x but along one axis. It is to reduce that many of
 * the source's places. */
static tpi_func window_over(const tpi_funcs *funcs, const tpi_slide *slide, int x, int64_t size) {
    const tpi_func *source = &funcs->at[x];
    const tpi_reduction reduction = slide->is_sum ? TPI_REDUCE_SUM : TPI_REDUCE_MAX;
    tpi_func window = {TPI_FUNC_WINDOW, slide->bytes_summed ? TP_S32 : source->type,
                       slide->bytes_summed ? slide->bytes_summed * size <= INT16_MAX / UINT8_MAX
                                           : source->is_s16,
                       .window = {reduction, slide->along, .has_no_nan = slide->has_no_nan,
                                  .stride = slide->axis.stride, .dilation = slide->axis.dilation}};
    memcpy(window.dims, source->dims, sizeof window.dims);
    memcpy(window.extents, source->extents, sizeof window.extents);
    window.dims[slide->along] = slide->axis.out;
    window.extents[slide->along] = tpi_min(slide->extent, slide->axis.out);
    return window;
}

static void add_tap(tpi_func *window, int argument, int64_t offset) {
    window->window.offsets[window->window.tap_count++] = offset;
    window->arguments[window->argument_count++] = argument;
}

/* Adds the window, and the one that finds its positions among those of `below`. */
static tpi_reduced add_window(tpi_funcs *funcs, const tpi_slide *slide, tpi_func window,
                              tpi_reduced below) {
    const int taps = window.window.tap_count;
    for (int tap = 0; slide->along == TPI_W && tap < taps; tap++) {
        tpi_func *source = &funcs->at[window.arguments[tap]];
        if (tpi_tap_may_be_outside(funcs, &window, tap))
            source->margin = identity_of(slide, source);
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

static tpi_reduced add_level(tpi_funcs *funcs, const tpi_slide *slide, tpi_reduced below,
                             int level) {
    const tpi_axis *axis = &slide->axis;
    const int64_t size = size_of_level(level), shift = shift_of(axis, level);
    const int64_t reach = span_of(axis, axis->kernel - size + 1);
    const int64_t end = tpi_min(axis->in, tpi_axis_origin(axis, axis->out - 1) + reach);
    tpi_func window = window_over(funcs, slide, below.values, size);
    window.window.stride = 1;
    window.dims[slide->along] = tpi_max(end + shift, 1);
    window.extents[slide->along] =
        tpi_min((slide->extent - 1) * axis->stride + reach, window.dims[slide->along]);
    for (int i = 0; i < RADIX; i++)
        add_tap(&window, below.values,
                i * size / RADIX * axis->dilation + shift_of(axis, level - 1) - shift);
    return add_window(funcs, slide, window, below);
}

static int plus(tpi_funcs *funcs, int a, int b) {
    if (a < 0) return b;
    return tpi_func_pointwise(funcs, (tpi_func){TPI_FUNC_MAP, funcs->at[b].type,
                                                .argument_count = 2, .arguments = {a, b},
                                                .map = {TPI_MAP_BINARY, .binary = TP_ADD}});
}

tpi_reduced tpi_reduce_along(tpi_funcs *funcs, const tpi_slide *slide, tpi_reduced x) {
    const tpi_axis *axis = &slide->axis;
    if (tpi_slide_changes_nothing(slide)) return x;
    /* A func has one margin, so no other node may share it. */
    if (slide->along == TPI_W && x.values < slide->first_own && tpi_slide_has_border(slide))
        x.values = tpi_func_convert(funcs, x.values, funcs->at[x.values].type);
    const int top = levels_of(slide);
    tpi_reduced levels[MAX_LEVELS + 1] = {x};
    for (int level = 1; level <= top; level++)
        levels[level] = add_level(funcs, slide, levels[level - 1], level);
    tpi_func window = window_over(funcs, slide, x.values, axis->kernel);
    int level = top, earlier = -1;
    for (int64_t tap = 0; tap < axis->kernel; tap += size_of_level(level)) {
        /* A long sum has more pieces than one func takes. */
        if (window.window.tap_count == TPI_MAX_TAPS) {
            earlier = plus(funcs, earlier, add_window(funcs, slide, window, x).values);
            window.window.tap_count = window.argument_count = 0;
        }
        while (slide->is_sum && tap + size_of_level(level) > axis->kernel) level--;
        tap = tpi_min(tap, axis->kernel - size_of_level(level));
        add_tap(&window, levels[level].values,
                tap * axis->dilation - axis->pad_begin + shift_of(axis, level));
    }
    tpi_reduced reduced = add_window(funcs, slide, window, levels[top]);
    reduced.values = plus(funcs, earlier, reduced.values);
    return reduced;
}

int tpi_sum_along(tpi_funcs *funcs, const tpi_slide *slide, const int *sources) {
    if (tpi_slide_changes_nothing(slide)) return sources[0];
    tpi_func window = window_over(funcs, slide, sources[0], slide->axis.kernel);
    for (int tap = 0; tap < slide->axis.kernel; tap++)
        add_tap(&window, sources[tap], tap * slide->axis.dilation - slide->axis.pad_begin);
    return add_window(funcs, slide, window, (tpi_reduced){.positions = -1}).values;
}

static tpi_ir_value build_half(tpi_ir_builder *ir, const tpi_func *func, const tpi_ir_value *x) {
    return (func->formula.numbers[0] ? SAR((vec){x[0]}, 16) : AND((vec){x[0]}, UINT16_MAX)).value;
}

int tpi_half_of_s32(tpi_funcs *funcs, int x, bool is_high) {
    const tpi_formula half = {build_half, .instructions = 1, .keeps_zeros = true,
                              .numbers = {is_high}};
    return tpi_func_formula(funcs, TP_S32, half, x, -1, -1);
}

/* ---- Tables ---- */

static bool is_constant(const tpi_pool_op *op, tpi_table_kind kind, int spatial) {
    const tpi_axis *axis = &op->window.axes[spatial];
    if (axis->out == 1) return true;
    if (kind == TPI_TABLE_OF_TAPS) return axis->inner_end - axis->inner_begin == axis->out;
    return op->divisor || (tpi_pool_divisor(op, spatial, 0) == axis->kernel &&
                           tpi_pool_divisor(op, spatial, axis->out - 1) == axis->kernel);
}

/* The outer axes come first, so that their product is taken once a row. */
int tpi_product_of_tables(tpi_funcs *funcs, const tpi_pool_op *op, tpi_table_kind kind,
                          const int64_t *extents, int factor) {
    const tpi_table_kind whole = kind == TPI_TABLE_OF_TAPS ? kind : TPI_TABLE_OF_DIVISORS;
    float constant = 1;
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        const uint32_t bits = tpi_table_entry(&(tpi_func_table){whole, axis, .op = op}, 0);
        float entry;
        memcpy(&entry, &bits, sizeof entry);
        if (is_constant(op, kind, axis - TPI_D)) {
            constant *= entry;
        } else if (kind == TPI_TABLE_OF_RATIOS) {
            constant *= (float)op->window.axes[axis - TPI_D].kernel;
        }
    }
    int product = tpi_func_constant(funcs, kind == whole ? constant : 1 / constant);
    if (factor >= 0) product = tpi_func_binary(funcs, factor, TP_MUL, product);
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        if (is_constant(op, kind, axis - TPI_D)) continue;
        const int table = tpi_func_table_of(funcs, (tpi_func_table){kind, axis, .op = op},
                                            op->window.axes[axis - TPI_D].out, extents[axis]);
        product = tpi_func_binary(funcs, product, TP_MUL, table);
    }
    return product;
}
