/* A window is reduced one axis at a time: D, then H, then W. A short kernel takes every tap. A
 * longer one is built from levels, each of which reduces three places of the level below. For 11
 * taps:
 *
 *     level 0   x x x x x x x x x x x
 *     level 1   [---] [---] [---]          a sum takes these three and the last two taps
 *                               [---]      a maximum takes this one for those two
 *
 * Nothing is subtracted, so a NaN or a huge value stays in its own windows. */
#include "src/kernels/lower/window.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "src/kernels/lower/elements.h"

enum { RADIX = 3, MAX_LEVELS = 4 };

enum {
    MAX_STRIDE = 64,
    MAX_SPAN_BYTES = 1 << 26, /* of a window along W, whose taps are offsets in a program */
    /* Up to here a sum of bytes, less their zero point, is exact in f32, and a product of
     * reciprocals is near enough for the quotient. */
    MAX_SUMMED_TAPS = 1 << 15
};

static const int64_t max_dim = INT64_C(1) << 40;

/* In cycles for each vector. A tap along W straddles cache lines, unless a pixel is whole vectors.
 */
static const double aligned_tap = 0.7, straddling_tap = 1.1, tap_in_register = 0.4,
                    store_cycles = 1.5;
static const double shuffle_cycles = 0.5, row_cycles = 3, quotient_cycles = 1.5;

static int64_t size_of_level(int level) {
    int64_t size = 1;
    while (level-- > 0) size *= RADIX;
    return size;
}

/* Counts what a window takes from its top level and those below. */
static int64_t pieces_of(const tpi_axis *axis, int levels, bool is_sum) {
    const int64_t size = size_of_level(levels);
    if (!is_sum) return tpi_ceil_div(axis->kernel, size);
    int64_t pieces = axis->kernel / size;
    for (int64_t rest = axis->kernel % size; rest; rest /= RADIX) pieces += rest % RADIX;
    return pieces;
}

/* Counts the elements that lie side by side at each place. */
static int64_t pixel_of(tp_layout layout, const tpi_tensor *tensor) {
    return layout == TP_NSPC ? tensor->dims[TPI_C] : tpi_layout_block(layout);
}

/* A level is computed at every place, whatever the stride, and is stored. Rows of wide pixels then
 * go through L2, which takes as long as many taps. Gives a negative number if the kernel is too
 * long. */
static int levels_of(const tpi_axis *axis, bool is_sum, int64_t pixel) {
    const int64_t level_taps = RADIX + (pixel < TPI_MAX_LANES ? 2 : 8);
    int best = -1;
    int64_t least = INT64_MAX;
    for (int levels = 0; levels <= MAX_LEVELS && size_of_level(levels) <= axis->kernel; levels++) {
        const int64_t pieces = pieces_of(axis, levels, is_sum);
        const int64_t taps = pieces + levels * level_taps * axis->stride;
        if (pieces <= TPI_MAX_TAPS && taps < least) least = taps, best = levels;
    }
    return best;
}

static int64_t span_of(const tpi_axis *axis, int64_t taps) {
    return (taps - 1) * axis->dilation + 1;
}

static bool is_even(const tpi_pool_op *op, int spatial) {
    const int64_t last = op->window.axes[spatial].out - 1, kernel = op->window.axes[spatial].kernel;
    return op->divisor || last == 0 ||
           (tpi_pool_divisor(op, spatial, 0) == kernel &&
            tpi_pool_divisor(op, spatial, last) == kernel);
}

static bool has_funcs(const tpi_kernel_request *request) {
    const tpi_pool_op *op = &request->op->pool;
    const tp_type source = request->source->type;
    const bool is_sum = op->kind != TP_POOL_MAX;
    if (request->has_indices || tpi_window_may_be_empty(&op->window)) return false;
    const int64_t pixel = pixel_of(request->layout, request->result);
    int64_t additions = 0;
    for (const tpi_axis *axis = op->window.axes; axis != op->window.axes + TPI_SPATIAL; axis++) {
        if (axis->adaptive || axis->stride > MAX_STRIDE || axis->in > max_dim) return false;
        const int levels = levels_of(axis, is_sum, pixel);
        if (levels < 0 || span_of(axis, axis->kernel) > MAX_SPAN_BYTES) return false;
        const int64_t pieces = pieces_of(axis, levels, is_sum);
        additions += tpi_min(pieces - 1, (pieces + 1) / 2) + levels * (RADIX - 1);
    }
    if (is_sum && tpi_max(op->window.taps, op->divisor) > MAX_SUMMED_TAPS) return false;
    if (is_sum && tpi_type_is_integer(source) &&
        (source == TP_S32 || request->result->type == TP_S32))
        return false;
    if (op->max_additions && !tpi_type_is_integer(source) && additions > op->max_additions)
        return false;
    const tpi_axis *width = &op->window.axes[TPI_WIDTH];
    return tpi_mul_saturated(span_of(width, width->kernel), pixel) <= MAX_SPAN_BYTES / 8;
}

/* How the rows of a pool fill vectors. */
typedef struct {
    double input, output; /* the vectors of a row before the window along W, and after it */
    double tap;           /* the cycles for a vector of one tap along W */
    bool is_unrolled;
} row_shape;

static row_shape shape_of_rows(const tpi_kernel_request *request) {
    const tpi_pool_op *op = &request->op->pool;
    const tpi_axis *width = &op->window.axes[TPI_WIDTH];
    const bool is_sum = op->kind != TP_POOL_MAX;
    const bool are_bytes = !is_sum && tpi_type_bytes(request->source->type) == 1;
    const int64_t pixel = pixel_of(request->layout, request->result),
                  words = tpi_target_lanes(request->target);
    const double lanes = (double)words * (are_bytes ? 4 : 1), out = (double)width->out;
    row_shape rows = {ceil((double)width->in * (double)pixel / lanes),
                      out * ceil((double)pixel / lanes),
                      pixel % words ? straddling_tap : aligned_tap, false};
    if (pixel == 1 && !tpi_stride_is_shuffled(width->stride)) {
        rows.tap = aligned_tap;
        return rows;
    }
    rows.is_unrolled = !are_bytes && !tpi_axis_is_kept(width) &&
                       (pixel == 1 ? rows.input <= TPI_MAX_ROW_VECTORS
                                   : pixel >= words && pixel <= TPI_MAX_ROW_CHANNELS &&
                                         width->in <= TPI_MAX_ROW_PIXELS);
    if (rows.is_unrolled) rows.tap = tap_in_register;
    if (pixel == 1 && width->stride > 1) {
        rows.output = ceil(out / (double)words);
        rows.tap += shuffle_cycles * (double)(width->stride - 1);
    } else if (width->stride == 1 && (!is_sum || is_even(op, TPI_WIDTH) || pixel < words)) {
        rows.output = ceil(out * (double)pixel / lanes);
    }
    return rows;
}

/* Estimates a vector's way to f32, or back. A maximum of integers needs none. */
static double conversion_cycles(const tpi_pool_op *op, tp_type from, tp_type to) {
    if (op->kind == TP_POOL_MAX && (tpi_type_is_integer(from) || tpi_type_is_integer(to))) return 0;
    return tpi_map_instructions(&(tpi_map_op){.kind = TPI_MAP_CONVERT}, to, &from) / 2.0;
}

double tpi_pool_pipeline_cycles(const tpi_kernel_request *request) {
    if (!has_funcs(request)) return INFINITY;
    const tpi_pool_op *op = &request->op->pool;
    const tpi_axis *width = &op->window.axes[TPI_WIDTH];
    const bool is_sum = op->kind != TP_POOL_MAX;
    const int64_t *dims = request->source->dims;
    const int64_t pixel = pixel_of(request->layout, request->result);
    const row_shape row = shape_of_rows(request);
    const double stored_row = row.input * store_cycles + row_cycles;
    double rows = (double)dims[TPI_N] * (double)tpi_ceil_div(dims[TPI_C], pixel) *
                  (double)dims[TPI_D] * (double)dims[TPI_H];
    const tpi_axis *height = &op->window.axes[TPI_HEIGHT];
    const double reads = fmin((double)height->kernel / (double)height->stride, RADIX);
    const double widening =
        rows * row.input * reads * conversion_cycles(op, request->source->type, TP_F32);
    double cycles = 0;
    for (const tpi_axis *axis = op->window.axes; axis != width; axis++) {
        if (tpi_axis_is_kept(axis)) continue;
        const int levels = levels_of(axis, is_sum, pixel);
        cycles += rows * levels * (row.input * RADIX * aligned_tap + stored_row);
        rows *= (double)axis->out / (double)axis->in;
        cycles +=
            rows * (row.input * (double)pieces_of(axis, levels, is_sum) * aligned_tap + stored_row);
    }
    cycles = fmax(cycles, rows * stored_row) + widening +
             rows * row.output * conversion_cycles(op, TP_F32, request->result->type);
    if (tpi_axis_is_kept(width)) return cycles;

    /* An unrolled row is not stored before its last window. */
    const int levels = levels_of(width, is_sum, pixel);
    const double tap_cycles = (double)pieces_of(width, levels, is_sum) * row.tap;
    cycles += rows * (levels * row.input * RADIX * row.tap +
                      row.output * (tap_cycles + store_cycles + is_sum * quotient_cycles));
    return cycles + rows * (row.is_unrolled ? -stored_row : levels * stored_row + row_cycles);
}

typedef struct {
    tpi_funcs *funcs;
    const tpi_pool_op *op;
    const int64_t *extents; /* of the result */
    int first;              /* the first func that is this pool's own */
    int64_t pixel;
} definer;

static const tpi_func *func_at(const definer *self, int f) { return &self->funcs->at[f]; }

static uint32_t identity_of(tpi_reduction reduction, tp_type type) {
    if (reduction == TPI_REDUCE_SUM || type == TP_U8) return 0;
    return type == TP_F32 ? 0xff800000 : type == TP_S32 ? 0x80000000 : 0x80;
}

/* Starts a window with no taps, which is like x but along one axis. */
static tpi_func window_over(const definer *self, int x, tpi_reduction reduction, int spatial) {
    const tpi_func *source = func_at(self, x);
    const bool widens = reduction == TPI_REDUCE_SUM && source->type != TP_F32;
    tpi_func window = {TPI_FUNC_WINDOW, widens ? TP_S32 : source->type,
                       .window = {reduction, TPI_D + spatial, .stride = 1,
                                  .dilation = self->op->window.axes[spatial].dilation}};
    memcpy(window.dims, source->dims, sizeof window.dims);
    memcpy(window.extents, source->extents, sizeof window.extents);
    return window;
}

static void add_tap(const definer *self, tpi_func *window, int argument, int64_t offset) {
    tpi_func *source = &self->funcs->at[argument];
    if (window->window.axis == TPI_W)
        source->margin = identity_of(window->window.reduction, source->type);
    if (window->type == TP_S32 && window->window.reduction == TPI_REDUCE_SUM)
        window->window.bytes_summed += source->type == TP_S32 ? source->window.bytes_summed : 1;
    window->window.offsets[window->argument_count] = offset;
    window->arguments[window->argument_count++] = argument;
}

/* A level's place 0 starts this far before the source's, at the first that has a real tap. */
static int64_t shift_of(const tpi_axis *axis, int level) {
    return tpi_min(axis->pad_begin, span_of(axis, size_of_level(level)) - 1);
}

static int add_level(const definer *self, int below, tpi_reduction reduction, int spatial,
                     int level) {
    const tpi_axis *axis = &self->op->window.axes[spatial];
    const int64_t size = size_of_level(level), shift = shift_of(axis, level);
    const int64_t reach = span_of(axis, axis->kernel - size + 1);
    const int along = TPI_D + spatial;
    tpi_func window = window_over(self, below, reduction, spatial);
    window.dims[along] = tpi_min(axis->in, tpi_axis_origin(axis, axis->out - 1) + reach) + shift;
    window.extents[along] =
        tpi_min((self->extents[along] - 1) * axis->stride + reach, window.dims[along]);
    for (int i = 0; i < RADIX; i++)
        add_tap(self, &window, below,
                i * size / RADIX * axis->dilation + shift_of(axis, level - 1) - shift);
    return tpi_func_add(self->funcs, &window);
}

static int reduce_along(const definer *self, int x, tpi_reduction reduction, int spatial) {
    const tpi_axis *axis = &self->op->window.axes[spatial];
    const bool is_sum = reduction == TPI_REDUCE_SUM;
    const int top = levels_of(axis, is_sum, self->pixel);
    /* A func has one margin, so no other pool may share it. */
    if (spatial == TPI_WIDTH && x < self->first)
        x = tpi_func_convert(self->funcs, x, func_at(self, x)->type);
    int levels[MAX_LEVELS + 1] = {x};
    for (int level = 1; level <= top; level++)
        levels[level] = add_level(self, levels[level - 1], reduction, spatial, level);
    tpi_func window = window_over(self, x, reduction, spatial);
    window.window.stride = axis->stride;
    window.dims[TPI_D + spatial] = axis->out;
    window.extents[TPI_D + spatial] = self->extents[TPI_D + spatial];
    int level = top;
    for (int64_t tap = 0; tap < axis->kernel; tap += size_of_level(level)) {
        while (is_sum && tap + size_of_level(level) > axis->kernel) level--;
        tap = tpi_min(tap, axis->kernel - size_of_level(level));
        add_tap(self, &window, levels[level],
                tap * axis->dilation - axis->pad_begin + shift_of(axis, level));
    }
    return tpi_func_add(self->funcs, &window);
}

static int reduce(const definer *self, int x, tpi_reduction reduction) {
    for (int spatial = 0; spatial < TPI_SPATIAL; spatial++) {
        const tpi_axis *axis = &self->op->window.axes[spatial];
        if (!tpi_axis_is_kept(axis) || axis->out != axis->in)
            x = reduce_along(self, x, reduction, spatial);
    }
    return x;
}

static int as_f32(const definer *self, int x) {
    return func_at(self, x)->type == TP_F32 ? x : tpi_func_convert(self->funcs, x, TP_F32);
}

static bool is_never_nan(const definer *self, int x) {
    const tpi_func *func = func_at(self, x);
    if (func->kind == TPI_FUNC_WINDOW) return func->window.reduction == TPI_REDUCE_MAX_OF_NUMBERS;
    return func->kind == TPI_FUNC_MAP && func->map.kind == TPI_MAP_BINARY &&
           tpi_binary_info_of(func->map.binary)->is_comparison;
}

static int maximum(const definer *self, int x) {
    if (tpi_type_is_integer(func_at(self, x)->type)) return reduce(self, x, TPI_REDUCE_MAX);
    x = as_f32(self, x);
    if (self->op->nan == TP_NAN_PROPAGATE)
        return reduce(self, x, is_never_nan(self, x) ? TPI_REDUCE_MAX_OF_NUMBERS : TPI_REDUCE_MAX);
    const int lowest = tpi_func_constant(self->funcs, self->op->lowest);
    const int counts = tpi_func_binary(self->funcs, x, TP_GT, lowest);
    return reduce(self, tpi_func_select(self->funcs, counts, x, lowest), TPI_REDUCE_MAX_OF_NUMBERS);
}

static bool is_constant(const tpi_pool_op *op, tpi_table_kind kind, int spatial) {
    const tpi_axis *axis = &op->window.axes[spatial];
    if (kind != TPI_TABLE_OF_TAPS) return is_even(op, spatial);
    return axis->out == 1 || axis->inner_end - axis->inner_begin == axis->out;
}

/* Multiplies `factor`, unless it is negative, by the tables of all axes. The outer axes come first,
 * so that their product is taken once a row. */
static int product_of_tables(const definer *self, tpi_table_kind kind, int factor) {
    const tpi_table_kind whole = kind == TPI_TABLE_OF_RECIPROCALS ? TPI_TABLE_OF_DIVISORS : kind;
    float constant = 1;
    for (int spatial = 0; spatial < TPI_SPATIAL; spatial++) {
        if (is_constant(self->op, kind, spatial))
            constant *= tpi_table_entry(&(tpi_func_table){whole, self->op, TPI_D + spatial}, 0);
    }
    int product = tpi_func_constant(self->funcs, kind == whole ? constant : 1 / constant);
    if (factor >= 0) product = tpi_func_binary(self->funcs, factor, TP_MUL, product);
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        if (is_constant(self->op, kind, axis - TPI_D)) continue;
        tpi_func table = {TPI_FUNC_TABLE, TP_F32, .dims = {1, 1, 1, 1, 1},
                          .extents = {1, 1, 1, 1, 1}, .table = {kind, self->op, axis}};
        table.dims[axis] = self->op->window.axes[axis - TPI_D].out;
        table.extents[axis] = self->extents[axis];
        product = tpi_func_binary(self->funcs, product, TP_MUL, tpi_func_add(self->funcs, &table));
    }
    return product;
}

static int divide(const definer *self, int sum, bool is_finite) {
    const int divisor = product_of_tables(self, TPI_TABLE_OF_DIVISORS, -1);
    const int reciprocal = product_of_tables(self, TPI_TABLE_OF_RECIPROCALS, -1);
    int exponent;
    if (func_at(self, divisor)->kind == TPI_FUNC_CONSTANT &&
        frexpf(func_at(self, divisor)->constant, &exponent) == 0.5F)
        return tpi_func_binary(self->funcs, sum, TP_MUL, reciprocal);
    return tpi_func_pointwise(self->funcs,
                              (tpi_func){TPI_FUNC_QUOTIENT, TP_F32, .argument_count = 3,
                                         .arguments = {sum, divisor, reciprocal},
                                         .sum_is_finite = is_finite});
}

static int times(const definer *self, int x, float factor) {
    return tpi_func_binary(self->funcs, x, TP_MUL, tpi_func_constant(self->funcs, factor));
}

/* A select takes any number but 0 for true, and x - x is NaN unless x is finite. */
static int if_finite(const definer *self, int x, int then, int otherwise) {
    return tpi_func_select(self->funcs, tpi_func_binary(self->funcs, x, TP_SUB, x), otherwise,
                           then);
}

/* An Lp pool mends its own sums. */
static int average_of_floats(const definer *self, int x) {
    const bool may_overflow = func_at(self, x)->type != TP_F16 && self->op->p == 0;
    x = as_f32(self, x);
    const int fast = divide(self, reduce(self, x, TPI_REDUCE_SUM), false);
    self->funcs->may_overflow |= may_overflow;
    if (!may_overflow || !self->funcs->avoids_overflow) return fast;
    const float scale = 2 * MAX_SUMMED_TAPS, limit = FLT_MAX / scale;
    int small = divide(self, reduce(self, times(self, x, 1 / scale), TPI_REDUCE_SUM), false);
    /* A mean is within its taps' range, but for its rounding. */
    if (!self->op->divisor || self->op->divisor >= self->op->window.taps)
        small = if_finite(self, small, tpi_func_eltwise(self->funcs, small, TP_CLIP, -limit, limit),
                          small);
    return if_finite(self, fast, fast, times(self, small, scale));
}

static bool is_byte(const tpi_func *func) { return func->type == TP_U8 || func->type == TP_S8; }

/* Whether it is the op of a tensor with its own dims, and of one that is the same at each place. */
static bool applies_parameter(const definer *self, const tpi_func *func, tp_binary_op op) {
    if (func->kind != TPI_FUNC_MAP || func->type != TP_F32 || func->map.kind != TPI_MAP_BINARY ||
        func->map.binary != op)
        return false;
    return !tpi_has_places(func_at(self, func->arguments[1])) &&
           !memcmp(func_at(self, func->arguments[0])->dims, func->dims, sizeof func->dims);
}

/* The funcs of (bytes - zero_point) * scale. */
typedef struct {
    int bytes, scale;
    int zero_point; /* negative if there is none */
} dequantized;

static bool is_dequantized(const definer *self, int x, dequantized *parts) {
    const tpi_func *func = func_at(self, x);
    if (!tpi_has_places(func) || !applies_parameter(self, func, TP_MUL)) return false;
    *parts = (dequantized){.scale = func->arguments[1], .zero_point = -1};
    func = func_at(self, func->arguments[0]);
    if (applies_parameter(self, func, TP_SUB) && is_byte(func_at(self, func->arguments[1]))) {
        parts->zero_point = func->arguments[1];
        func = func_at(self, func->arguments[0]);
    }
    if (func->kind != TPI_FUNC_MAP || func->map.kind != TPI_MAP_CONVERT || func->type != TP_F32)
        return false;
    parts->bytes = func->arguments[0];
    return is_byte(func_at(self, parts->bytes));
}

/* Sums the integers, and scales once. Where one tap alone might leave f32's range, the scale
 * becomes NaN by way of an overflow, and the taps are scaled one by one after all. */
static int average_of_dequantized(const definer *self, int x, dequantized parts) {
    enum { LARGEST_DIFFERENCE = 512 };
    tpi_funcs *funcs = self->funcs;
    int sum = as_f32(self, reduce(self, parts.bytes, TPI_REDUCE_SUM));
    if (parts.zero_point >= 0)
        sum = tpi_func_binary(funcs, sum, TP_SUB,
                              product_of_tables(self, TPI_TABLE_OF_TAPS, parts.zero_point));
    const int largest = times(
        self, tpi_func_eltwise(funcs, parts.scale, TP_CLIP, -FLT_MAX, FLT_MAX), LARGEST_DIFFERENCE);
    const int scale = tpi_func_binary(funcs, parts.scale, TP_SUB,
                                      tpi_func_binary(funcs, largest, TP_SUB, largest));
    const int fast = divide(self, tpi_func_binary(funcs, sum, TP_MUL, scale), true);
    funcs->may_overflow = true;
    return funcs->avoids_overflow ? if_finite(self, fast, fast, average_of_floats(self, x)) : fast;
}

static int average(const definer *self, int x) {
    dequantized parts;
    if (is_byte(func_at(self, x)))
        return divide(self, as_f32(self, reduce(self, x, TPI_REDUCE_SUM)), true);
    return is_dequantized(self, x, &parts) ? average_of_dequantized(self, x, parts)
                                           : average_of_floats(self, x);
}

int tpi_define_pool(tpi_funcs *funcs, const tpi_definition *node) {
    const definer self = {funcs, &node->op->pool, node->extents, funcs->count,
                          pixel_of(node->result->layout, node->result)};
    const int x = node->operands[0];
    const int result = self.op->kind == TP_POOL_MAX ? maximum(&self, x) : average(&self, x);
    const tp_type type = node->result->type;
    return funcs->at[result].type == type ? result : tpi_func_convert(funcs, result, type);
}
