/* Cuts a box into batches of windows, and makes results of their totals. See reduce_batch.h.
 *
 * The order of a sum follows from the op, the source's dims and the layout. The box and the strides
 * decide only how many windows a batch has, and whether their taps are read in place. */
#include "src/kernels/fixed/reduce.h"

#include <math.h>
#include <string.h>

#include "src/kernels/fixed/reduce_batch.h"
#include "src/kernels/fp_flags.h"

#define DECLARE(name, isa, lanes) extern const tpi_reduce_table tpi_reduce_table_##name;
#define ADDRESS(name, isa, lanes) &tpi_reduce_table_##name,
TPI_EACH_TARGET(DECLARE)
const tpi_reduce_table *const tpi_reduce_tables[] = {TPI_EACH_TARGET(ADDRESS)};

enum {
    MAX_RANGES = 256, /* along one axis of a batch */
    /* Up to here a sum of bytes is exact in f32, and f32 tells its quotient from a tie. */
    MAX_F32_BYTE_TAPS = 65535,
    MAX_S32_BYTE_TAPS = 1 << 23,
    /* The taps in a piece of wide pixels. Each is a sequence of reads for prefetchers to follow. */
    MAX_WIDE_TAPS = 16,
    /* The additions that merge the unrolled vectors and the rest of their rows. */
    MERGE_ADDITIONS = 3,
    NO_AXIS = -1
};

typedef struct {
    tpi_totals totals;
    int32_t results[TPI_MAX_TOTALS]; /* on their way to a view that is not dense */
    tpi_tap_range ranges[TPI_SPATIAL][MAX_RANGES];
} reduce_workspace;

int64_t tpi_reduce_workspace(void) { return sizeof(reduce_workspace); }

/* Boxes count C in blocks here. */
typedef struct {
    const tpi_pool_op *op;
    const tpi_chunked_op *chunks; /* NULL for a whole pool */
    const tpi_view *source, *result, *indices;
    const tpi_box *box; /* the caller's, which counts channels */
    const tpi_reduce_table *table;
    reduce_workspace *memory;
    int64_t block, size;
    const int *order;      /* the axes, fastest first */
    int pixel_axes;        /* the first so many are kept, and make up a pixel */
    int axes[TPI_SPATIAL]; /* those of slices, rows and columns, or NO_AXIS */
    int64_t joined;        /* the pixels in each tap along the columns' axis */
    tpi_batch batch;
} reduction;

static const tpi_axis *window_axis(const reduction *self, int axis) {
    return &self->op->window.axes[axis - TPI_D];
}

static tpi_taps taps_at(const reduction *self, int axis, int64_t output) {
    if (self->chunks) return tpi_chunk_taps(self->chunks, axis, output);
    return axis < TPI_D ? (tpi_taps){output, 1, 0} : tpi_axis_taps(window_axis(self, axis), output);
}

static int64_t max_taps(const reduction *self, int axis) {
    if (axis == NO_AXIS) return 1;
    if (self->chunks) return self->chunks->lengths[axis];
    const tpi_axis *along = window_axis(self, axis);
    return tpi_min(along->kernel,
                   along->dilation == 1 ? along->in : tpi_ceil_div(along->in, along->dilation));
}

/* The cells from one tap to the next. It is of no use, and may be vast, if there is no next. */
static int64_t dilation_of(const reduction *self, int axis) {
    return axis < TPI_D || max_taps(self, axis) == 1 ? 1 : window_axis(self, axis)->dilation;
}

static bool is_kept(const reduction *self, int axis) {
    if (axis >= TPI_D) return tpi_axis_is_kept(window_axis(self, axis));
    return axis == TPI_C || !self->chunks || self->chunks->images == 1;
}

static bool is_covered(const reduction *self, int axis) {
    const tpi_axis *along = window_axis(self, axis);
    return along->out == 1 && along->inner_end > along->inner_begin && along->kernel == along->in &&
           max_taps(self, axis) == along->in;
}

/* Gives the elements of a pixel that no box has cut. */
static int64_t choose_pixel(reduction *self, const int64_t dims[TPI_AXES], int64_t lanes) {
    const bool sums_images = !is_kept(self, TPI_N);
    const bool is_nspc = self->order[0] == TPI_C;
    int64_t pixel = is_nspc ? dims[TPI_C] : self->block;
    for (self->pixel_axes = is_nspc;; self->pixel_axes++) {
        const int axis = self->order[self->pixel_axes];
        if (!is_kept(self, axis) || (!sums_images && (axis == TPI_D || pixel > lanes))) break;
        pixel *= axis == TPI_C ? tpi_ceil_div(dims[axis], self->block) : dims[axis];
    }
    return pixel;
}

/* Narrow pixels fill their vectors better if whole rows are joined. */
static void choose_axes(reduction *self, bool is_narrow) {
    int columns = self->order[self->pixel_axes];
    self->joined = 1;
    while (is_narrow && columns > TPI_D && is_covered(self, columns) &&
           dilation_of(self, columns - 1) == 1)
        self->joined *= window_axis(self, columns--)->in;
    for (int i = TPI_COLUMNS, axis = columns; i >= 0; i--, axis--)
        self->axes[i] = axis >= TPI_D || i == TPI_COLUMNS ? axis : NO_AXIS;
}

static void choose_pieces(reduction *self, int64_t additions, int64_t steps) {
    tpi_batch *batch = &self->batch;
    const int64_t rows = max_taps(self, self->axes[TPI_ROWS]);
    const int64_t columns = max_taps(self, self->axes[TPI_COLUMNS]) * self->joined;
    if (batch->vector_pixels > 0) {
        batch->piece_columns = tpi_min(columns, steps * TPI_UNROLL * batch->vector_pixels);
        const int64_t vectors =
            batch->piece_columns >> __builtin_ctzll((uint64_t)batch->vector_pixels);
        batch->piece_rows =
            steps / tpi_max(vectors / TPI_UNROLL, tpi_clamp(vectors, 1, TPI_UNROLL - 1));
        return;
    }
    const int64_t taps = tpi_min(additions + 1, MAX_WIDE_TAPS);
    batch->piece_columns = tpi_min(columns, taps);
    batch->piece_rows = tpi_min(rows, taps / batch->piece_columns);
    const int64_t pieces = max_taps(self, self->axes[TPI_SLICES]) *
                           tpi_ceil_div(rows, batch->piece_rows) *
                           tpi_ceil_div(columns, batch->piece_columns);
    batch->sums_in_f64 = batch->piece_rows * batch->piece_columns + pieces - 2 > additions;
}

static tpi_reduction choose_reduction(const reduction *self, tp_type type, bool has_indices) {
    const bool is_integer = tpi_type_is_integer(type);
    if (has_indices) return is_integer ? TPI_ARGMAX_INTS : TPI_ARGMAX_FLOATS;
    if (self->op->kind == TP_POOL_MAX) return is_integer ? TPI_MAX_INTS : TPI_MAX_FLOATS;
    if (!is_integer) return TPI_SUM_FLOATS;
    const int64_t taps = max_taps(self, TPI_D) * max_taps(self, TPI_H) * max_taps(self, TPI_W);
    return type == TP_S32 || taps > MAX_S32_BYTE_TAPS ? TPI_SUM_WIDE : TPI_SUM_BYTES;
}

/* Decides all that the bits of a sum depend on, and gives the elements of a whole pixel. */
static int64_t choose_method(reduction *self, tpi_target target, tp_layout layout,
                             const tpi_tensor *source, bool has_indices) {
    tpi_batch *batch = &self->batch;
    self->block = tpi_layout_block(layout), self->size = tpi_type_bytes(source->type);
    self->order = tpi_fastest_first(layout == TP_NSPC);
    batch->type = source->type;
    batch->reduction = choose_reduction(self, source->type, has_indices);
    const int64_t lanes = tpi_target_lanes(target), pixel = choose_pixel(self, source->dims, lanes);
    int shift = 0;
    while (pixel <= lanes >> (shift + 1)) shift++;
    const bool rounds = batch->reduction == TPI_SUM_FLOATS;
    const int64_t allowed = rounds && self->op->max_additions ? self->op->max_additions : INT32_MAX;
    const int64_t additions = tpi_min(allowed, TPI_MAX_ADDITIONS);
    const int64_t steps = rounds ? tpi_min(additions + 1 - shift - MERGE_ADDITIONS, TPI_MAX_STEPS)
                                 : TPI_MAX_STEPS * (4 / self->size);
    const bool is_narrow = pixel <= lanes && steps >= TPI_UNROLL - 1 &&
                           dilation_of(self, self->order[self->pixel_axes]) == 1;
    batch->vector_pixels = is_narrow ? (int64_t)1 << shift : 0;
    choose_axes(self, is_narrow);
    choose_pieces(self, additions, steps);
    return pixel;
}

/* The taps of the axes inside this one, by which its own are numbered. */
static uint32_t inner_taps(const reduction *self, int axis) {
    uint32_t taps = 1;
    for (int inner = TPI_W; inner > axis && inner >= TPI_D; inner--)
        taps *= (uint32_t)window_axis(self, inner)->kernel;
    return taps;
}

static void describe_source(reduction *self) {
    tpi_batch *batch = &self->batch;
    const tpi_view *source = self->source;
    const int64_t *strides = source->tensor.strides;
    int64_t last[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) last[axis] = source->held.end[axis] - 1;
    last[TPI_C] |= self->block - 1;
    batch->source_end = tpi_view_at(source, last) + self->size;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const int axis = self->axes[i];
        batch->ranges[i] = self->memory->ranges[i];
        batch->joined_counts[i] = INT64_MAX;
        if (axis == NO_AXIS) continue;
        batch->steps[i] = strides[axis] * dilation_of(self, axis);
        batch->tap_steps[i] = i == TPI_COLUMNS ? 1 : inner_taps(self, axis);
    }
    /* An axis of one cell has any stride, and is left out. */
    int count = 0;
    for (int axis = self->order[self->pixel_axes]; axis >= self->axes[TPI_COLUMNS]; axis--) {
        if (max_taps(self, axis) == 1 && axis != self->axes[TPI_COLUMNS]) continue;
        if (axis != self->axes[TPI_COLUMNS])
            batch->joined_counts[count] = window_axis(self, axis)->in;
        batch->joined_steps[count++] = strides[axis] * dilation_of(self, axis);
    }
    batch->steps[TPI_COLUMNS] = batch->joined_steps[0];
    /* An axis that goes on where the one inside it ends is part of that one. */
    while (count > 1 &&
           (batch->joined_steps[1] == batch->joined_counts[0] * batch->joined_steps[0] ||
            (count == 2 && max_taps(self, self->axes[TPI_COLUMNS]) == 1))) {
        batch->joined_counts[0] =
            tpi_mul_saturated(batch->joined_counts[0], batch->joined_counts[1]);
        batch->joined_counts[1] = INT64_MAX, batch->joined_steps[1] = batch->joined_steps[2];
        count--;
    }
}

static void list_ranges(reduction *self, int i, const tpi_box *part) {
    const int axis = self->axes[i];
    const int64_t joined = i == TPI_COLUMNS ? self->joined : 1, given = self->op->divisor;
    const int64_t count = axis == NO_AXIS ? 1 : tpi_box_extent(part, axis);
    const bool counts_taps = self->op->kind != TP_POOL_MAX && !given && !self->chunks;
    const uint32_t tap_step = inner_taps(self, axis);
    tpi_tap_range *ranges = self->memory->ranges[i];
    self->batch.range_counts[i] = count;
    for (int64_t k = 0; k < count; k++) {
        ranges[k] = (tpi_tap_range){.count = 1, .divisor = given && i == TPI_SLICES ? given : 1};
        if (axis == NO_AXIS) return;
        const int64_t output = part->begin[axis] + k;
        const tpi_taps taps = taps_at(self, axis, output);
        const int64_t cells = taps.count ? taps.first - self->source->held.begin[axis] : 0;
        ranges[k].offset = cells * self->source->tensor.strides[axis];
        ranges[k].count = taps.count * joined;
        ranges[k].first_tap = (uint32_t)taps.skipped * tap_step;
        if (!counts_taps) continue;
        const bool has_pads =
            self->op->kind == TP_POOL_AVG_INCLUDE_PAD && !window_axis(self, axis)->adaptive;
        ranges[k].divisor = joined * (has_pads ? tpi_pool_divisor(self->op, axis - TPI_D, output)
                                               : tpi_max(taps.count, 1));
    }
}

static bool has_one_divisor(const tpi_batch *batch) {
    for (int i = TPI_ROWS; i <= TPI_COLUMNS; i++) {
        for (int64_t k = 1; k < batch->range_counts[i]; k++) {
            if (batch->ranges[i][k].divisor != batch->ranges[i]->divisor) return false;
        }
    }
    return true;
}

/* Gives the extents of a batch: as much of the box as fits, from its fastest axis on. The axes of a
 * pixel must be dense in the source, and those of the planes evenly spaced. */
static void choose_extents(const reduction *self, const tpi_box *box, int64_t extents[TPI_AXES]) {
    const int64_t *strides = self->source->tensor.strides;
    int64_t totals = self->block, next_stride = self->block * self->size;
    bool is_whole = true;
    for (int i = 0; i < TPI_AXES; i++) {
        const int axis = self->order[i];
        const bool in_pixel = i < self->pixel_axes;
        const bool has_ranges = !in_pixel && (axis >= TPI_D || !is_kept(self, axis));
        if (i == self->pixel_axes) is_whole = true, next_stride = -1;
        int64_t limit = TPI_MAX_TOTALS / totals;
        if (has_ranges) {
            limit = axis == self->axes[TPI_SLICES] ? 1 : tpi_min(limit, MAX_RANGES);
        } else if (!is_whole || (next_stride >= 0 && strides[axis] != next_stride)) {
            limit = 1;
        }
        const int64_t extent = tpi_box_extent(box, axis);
        /* Even parts leave no short one at the end. */
        extents[axis] =
            extent <= limit ? extent : tpi_ceil_div(extent, tpi_ceil_div(extent, limit));
        totals *= extents[axis];
        if (has_ranges) continue;
        is_whole &= extents[axis] == extent;
        if (extents[axis] > 1) next_stride = strides[axis] * extents[axis];
    }
}

/* Aims the batch at a part of the box, and gives the count of its totals. */
static int64_t aim_batch(reduction *self, const tpi_box *part, const tpi_box *previous) {
    tpi_batch *batch = &self->batch;
    const tpi_view *source = self->source;
    const int64_t old_pixel = batch->pixel, old_planes = batch->planes;
    int64_t corner[TPI_AXES], windows = 1;
    bool has_moved = false;
    batch->pixel = self->block, batch->planes = 1;
    for (int i = 0; i < TPI_AXES; i++) {
        const int axis = self->order[i];
        const int64_t extent = tpi_box_extent(part, axis);
        corner[axis] = axis == TPI_C ? part->begin[axis] * self->block : part->begin[axis];
        if (i < self->pixel_axes) {
            batch->pixel *= extent;
        } else if (axis >= TPI_D || !is_kept(self, axis)) {
            corner[axis] = source->held.begin[axis];
        } else {
            if (batch->planes == 1) batch->plane_step = source->tensor.strides[axis];
            batch->planes *= extent;
        }
    }
    batch->source = tpi_view_at(source, corner);
    batch->has_gaps =
        batch->joined_counts[0] != INT64_MAX ||
        (batch->steps[TPI_COLUMNS] != batch->pixel * self->size && batch->piece_columns > 1);
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const int axis = self->axes[i];
        if (!previous || (axis != NO_AXIS && part->begin[axis] != previous->begin[axis])) {
            list_ranges(self, i, part);
            has_moved = true;
        }
        windows *= batch->range_counts[i];
    }
    if (self->op->kind != TP_POOL_MAX && !self->chunks &&
        (has_moved || batch->pixel != old_pixel || batch->planes > old_planes)) {
        batch->shares_divisor = has_one_divisor(batch);
        self->table->spread_divisors(batch);
    }
    return batch->planes * windows * batch->pixel;
}

static char *block_at(const reduction *self, const tpi_view *view, const int64_t at[TPI_AXES]) {
    const int64_t place[] = {at[TPI_N], at[TPI_C] * self->block, at[TPI_D], at[TPI_H], at[TPI_W]};
    return tpi_view_at(view, place);
}

/* Stores the batch's results or indices. A view that is not dense takes them a run at a time. */
static void store_totals(const reduction *self, const tpi_view *view, const tpi_box *part,
                         tpi_reduction of, int64_t count) {
    const tp_type type = view->tensor.type;
    int64_t run = self->block * tpi_type_bytes(type), at[TPI_AXES];
    int dense = 0;
    for (; dense < TPI_AXES; dense++) {
        const int64_t extent = tpi_box_extent(part, self->order[dense]);
        if (extent > 1 && view->tensor.strides[self->order[dense]] != run) break;
        run *= extent;
    }
    char *to =
        dense == TPI_AXES ? block_at(self, view, part->begin) : (char *)self->memory->results;
    if (view == self->indices) {
        self->table->store_indices(&self->batch, count, type, to);
    } else {
        self->table->store(&self->batch, of, count, type, to);
    }
    if (dense == TPI_AXES) return;
    memcpy(at, part->begin, sizeof at);
    do {
        memcpy(block_at(self, view, at), to, (size_t)run);
        to += run;
    } while (tpi_box_advance(part, at, self->order, dense));
}

static int64_t integer_total(const tpi_batch *batch, int64_t i) {
    const tpi_totals *totals = batch->totals;
    if (batch->reduction != TPI_SUM_WIDE) return totals->values[i];
    return (int64_t)((uint64_t)(uint32_t)totals->extras[i] << 32 | (uint32_t)totals->values[i]);
}

bool tpi_needs_exact_division(const tpi_pool_op *op, tp_type source, tp_type result) {
    return op->kind != TP_POOL_MAX && tpi_type_is_integer(source) &&
           (source == TP_S32 || result == TP_S32 ||
            tpi_max(op->window.taps, op->divisor) > MAX_F32_BYTE_TAPS);
}

/* Under a divisor of 2^20, a double tells every quotient within int32 from a tie. */
static int32_t exact_average(int64_t sum, int64_t divisor, tp_type type) {
    const double mean = (double)sum / (double)divisor;
    if (type == TP_F32) {
        const float rounded = (float)mean;
        int32_t bits;
        memcpy(&bits, &rounded, sizeof bits);
        return bits;
    }
    const int64_t whole = divisor < 1 << 20 && fabs(mean) < 0x1p50
                              ? (int64_t)((mean + 0x1.8p52) - 0x1.8p52)
                              : tpi_rounded_quotient(sum, divisor);
    const int64_t max = type == TP_S32 ? INT32_MAX : type == TP_S8 ? INT8_MAX : UINT8_MAX;
    return (int32_t)tpi_clamp(whole, type == TP_U8 ? 0 : -max - 1, max);
}

static void divide_exactly(const tpi_batch *batch, tp_type type) {
    const tpi_tap_range *rows = batch->ranges[TPI_ROWS], *columns = batch->ranges[TPI_COLUMNS];
    const int64_t height = batch->range_counts[TPI_ROWS];
    for (int64_t y = 0, i = 0; y < batch->planes * height; y++) {
        const int64_t outer = batch->ranges[TPI_SLICES]->divisor * rows[y % height].divisor;
        for (int64_t x = 0; x < batch->range_counts[TPI_COLUMNS]; x++) {
            for (const int64_t end = i + batch->pixel; i < end; i++) {
                batch->totals->values[i] =
                    exact_average(integer_total(batch, i), outer * columns[x].divisor, type);
            }
        }
    }
}

/* Only f32 and bf16 overflow, and the bits of a bf16 are the high half of an f32's. */
static double sum_in_f64(const reduction *self, const int64_t output[TPI_AXES]) {
    tpi_box taps = {{0}, {0}};
    int64_t first[TPI_AXES], tap[TPI_AXES] = {0}, at[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const tpi_taps along = taps_at(self, axis, output[axis]);
        first[axis] = along.first, taps.end[axis] = along.count;
    }
    double sum = 0;
    do {
        for (int axis = 0; axis < TPI_AXES; axis++)
            at[axis] = first[axis] + tap[axis] * dilation_of(self, axis);
        const void *from = tpi_view_at(self->source, at);
        const uint32_t bits = self->size == 2 ? (uint32_t) * (const uint16_t *)from << 16 : 0;
        float x;
        memcpy(&x, self->size == 2 ? &bits : from, sizeof x);
        sum += x;
    } while (tpi_box_advance(&taps, tap, self->order, 0));
    return sum;
}

/* The rounding of a larger partial could carry its window's sum out of f32's range. */
static const float max_partial = 0x1p64F;

/* Stores a partial, or puts the average of an overflowed sum in its place, over a divisor of 1. */
static void finish_total(const reduction *self, const int64_t at[TPI_AXES], int64_t i,
                         bool has_overflowed) {
    const tpi_batch *batch = &self->batch;
    float x;
    memcpy(&x, &batch->totals->values[i], sizeof x);
    const bool is_redone = batch->reduction == TPI_SUM_FLOATS &&
                           (isfinite(x) ? self->chunks && fabsf(x) > max_partial : has_overflowed);
    double total = is_redone ? sum_in_f64(self, at) : x;
    if (self->chunks) {
        if (self->chunks->of_integers) total = (double)integer_total(batch, i);
        memcpy(tpi_view_at(self->result, at), &total, sizeof total);
    } else if (is_redone) {
        int64_t divisor = 1;
        for (int k = 0; k < TPI_SPATIAL; k++)
            divisor *= tpi_pool_divisor(self->op, k, at[TPI_D + k]);
        x = (float)(total / (double)divisor);
        memcpy(&batch->totals->values[i], &x, sizeof x);
        batch->totals->divisors[i] = 1;
    }
}

static void finish_each_total(const reduction *self, const tpi_box *part, bool has_overflowed) {
    int64_t at[TPI_AXES], i = 0;
    memcpy(at, part->begin, sizeof at);
    do {
        int64_t place[] = {at[TPI_N], at[TPI_C] * self->block, at[TPI_D], at[TPI_H], at[TPI_W]};
        for (const int64_t end = i + self->block; i < end; i++, place[TPI_C]++) {
            if (place[TPI_C] >= self->box->begin[TPI_C] && place[TPI_C] < self->box->end[TPI_C])
                finish_total(self, place, i, has_overflowed);
        }
    } while (tpi_box_advance(part, at, self->order, 0));
}

/* Returns whether the divisors are still those of the batch's windows. */
static bool reduce_batch(reduction *self, const tpi_box *part, int64_t count) {
    tpi_batch *batch = &self->batch;
    const tp_type type = self->result->tensor.type;
    tpi_reduction of = batch->reduction;
    self->table->reduce(batch);
    const bool has_overflowed = of == TPI_SUM_FLOATS && tpi_take_fp_flag(FE_OVERFLOW);
    if (has_overflowed && !self->chunks) {
        batch->shares_divisor = false;
        self->table->spread_divisors(batch);
    }
    if (has_overflowed || self->chunks) finish_each_total(self, part, has_overflowed);
    if (self->chunks) return true;
    if (tpi_needs_exact_division(self->op, batch->type, type)) {
        divide_exactly(batch, type);
        of = type == TP_F32 ? TPI_MAX_FLOATS : TPI_MAX_INTS; /* which are stored as they are */
    }
    store_totals(self, self->result, part, of, count);
    if (self->indices) store_totals(self, self->indices, part, of, count);
    return !has_overflowed;
}

static void reduce_box(reduction *self, tpi_target target, tp_layout layout) {
    choose_method(self, target, layout, &self->source->tensor, self->indices != NULL);
    self->table = tpi_reduce_tables[target];
    self->batch.totals = &self->memory->totals;
    self->batch.lowest = self->op->lowest;
    self->batch.propagates_nan = self->op->nan == TP_NAN_PROPAGATE;
    describe_source(self);
    tpi_box box = *self->box, grid = {{0}, {0}}, part, previous;
    box.begin[TPI_C] /= self->block, box.end[TPI_C] = tpi_ceil_div(box.end[TPI_C], self->block);
    int64_t extents[TPI_AXES], cell[TPI_AXES] = {0};
    choose_extents(self, &box, extents);
    for (int axis = 0; axis < TPI_AXES; axis++)
        grid.end[axis] = tpi_ceil_div(tpi_box_extent(&box, axis), extents[axis]);
    (void)tpi_take_fp_flag(FE_OVERFLOW);
    bool is_aimed = false;
    do {
        for (int axis = 0; axis < TPI_AXES; axis++) {
            part.begin[axis] = box.begin[axis] + cell[axis] * extents[axis];
            part.end[axis] = tpi_min(part.begin[axis] + extents[axis], box.end[axis]);
        }
        is_aimed = reduce_batch(self, &part, aim_batch(self, &part, is_aimed ? &previous : NULL));
        previous = part;
    } while (tpi_box_advance(&grid, cell, self->order, 0));
}

void tpi_reduce_pool(tpi_target target, const tpi_pool_op *op, tp_layout layout,
                     const tpi_view *result, const tpi_view *indices, const tpi_view *source,
                     const tpi_box *box, void *workspace) {
    reduction self = {op, NULL, source, result, indices, box, .memory = workspace};
    reduce_box(&self, target, layout);
}

void tpi_reduce_chunks(tpi_target target, const tpi_chunked_op *op, const tpi_view *partials,
                       const tpi_view *source, const tpi_box *box, void *workspace) {
    const tpi_tensor *tensor = &source->tensor;
    reduction self = {&op->pool, op, source, partials, NULL, box, .memory = workspace};
    reduce_box(&self, target,
               tensor->block > 1                      ? tensor->layout
               : tpi_tensor_walks_as(tensor, TP_NSPC) ? TP_NSPC
                                                      : TP_NCSP);
}

double tpi_reduce_pool_cycles(tpi_target target, const tpi_pool_op *op, tp_layout layout,
                              const tpi_tensor *source, bool has_indices) {
    reduction self = {.op = op};
    if (tpi_tensor_elements(source) == 0) return 0;
    const double pixel = (double)choose_method(&self, target, layout, source, has_indices);
    const double lanes = (double)tpi_target_lanes(target),
                 pixels = (double)self.batch.vector_pixels;
    const double rows = (double)max_taps(&self, self.axes[TPI_SLICES]) *
                        (double)max_taps(&self, self.axes[TPI_ROWS]);
    const double columns = (double)max_taps(&self, self.axes[TPI_COLUMNS]) * (double)self.joined;
    const double tap = has_indices ? 1.8 : 1, vectors = ceil(pixel / lanes);
    double results =
        (double)source->dims[TPI_N] * (double)tpi_round_up(source->dims[TPI_C], self.block);
    for (int i = 0; i < TPI_SPATIAL; i++) results *= (double)op->window.axes[i].out;
    const double window = pixels > 0 ? (rows * ceil(columns / pixels) + 12) * tap
                                     : (rows * columns * 0.7 * tap + 4) * vectors + 20;
    return results / pixel * window;
}
