/* Cuts a box into batches of windows, and makes results of their totals. See reduce_batch.h.
 *
 * The order of a sum follows from the op, the source's dims and the layout. The box and the strides
 * decide only how many windows a batch has, and whether their taps are read in place. */
#include "src/kernels/fixed/reduce.h"

#include <math.h>
#include <string.h>

#include "src/kernels/fixed/reduce_batch.h"
#include "src/kernels/fp_flags.h"

enum {
    /* Up to here a sum of bytes is under 2^23, so f32 tells any quotient of it from a tie. */
    MAX_F32_BYTE_TAPS = 1 << 15,
    MAX_F32_16_BIT_TAPS = 255,
    MAX_S32_BYTE_TAPS = 1 << 23,
    /* A piece of wide pixels is read a site at a time, so it should fit L1. Each tap of a large
     * pixel is a sequence of reads, of which prefetchers follow only so many. */
    WIDE_PIECE_BYTES = 16 << 10,
    MIN_WIDE_TAPS = 16,
    /* Up to here a window's vectors are not worth merging, unless they hold many pixels. */
    MAX_SMALL_TAPS = 16,
    /* Up to here the steps of a window are too few to pay for unrolling its rows. */
    MAX_ROLLED_STEPS = 64,
    /* The steps of what unrolling leaves of a row. */
    LEFTOVER_STEPS = TPI_UNROLL + 2,
    /* The additions that merge the unrolled vectors and the rest of their rows. */
    MERGE_ADDITIONS = 4,
    NO_AXIS = -1
};

int64_t tpi_reduce_workspace(void) { return sizeof(tpi_batch_memory); }

/* Boxes count C in blocks here. */
typedef struct {
    const tpi_pool_op *op;
    const tpi_chunked_op *chunks; /* NULL for a whole pool */
    const tpi_view *source, *result, *indices;
    const tpi_box *box; /* the caller's, which counts channels */
    const tpi_reduce_table *table;
    int64_t block;
    int64_t halves;        /* 2 for elements of 64 bits, and else 1 */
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

/* The places from one tap to the next. It is of no use, and may be vast, if there is no next. */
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
    int64_t pixel = (is_nspc ? dims[TPI_C] : self->block) * self->halves;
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

/* A sum has two chains of additions, so the steps of a row count in pairs. */
static int64_t row_steps(int64_t columns, int64_t step) {
    return tpi_round_up(columns / step, 2) + (columns % step ? 2 : 0);
}

/* Unrolling costs a merge and a second call, so it is for long rows, or to keep elements packed.
 */
static void choose_narrow_pieces(reduction *self, int64_t rows, int64_t columns, int64_t steps) {
    tpi_batch *batch = &self->batch;
    batch->piece_columns = tpi_min(columns, steps * TPI_UNROLL * batch->vector_pixels);
    const int64_t unrolled = batch->piece_columns / (TPI_UNROLL * batch->vector_pixels);
    const int64_t rolled = row_steps(batch->piece_columns, batch->vector_pixels);
    const bool is_long = rolled * rows > tpi_min(steps, MAX_ROLLED_STEPS);
    batch->unrolls_rows = unrolled > 0 && (is_long || (self->batch.size < 4 && unrolled > 1));
    const int64_t each =
        batch->unrolls_rows ? tpi_max(row_steps(unrolled, 1), LEFTOVER_STEPS) : rolled;
    batch->piece_rows = tpi_max(tpi_min(rows, steps / each), 1);
}

static int64_t count_pieces(const reduction *self) {
    const int64_t columns = max_taps(self, self->axes[TPI_COLUMNS]) * self->joined;
    return max_taps(self, self->axes[TPI_SLICES]) *
           tpi_ceil_div(max_taps(self, self->axes[TPI_ROWS]), self->batch.piece_rows) *
           tpi_ceil_div(columns, self->batch.piece_columns);
}

/* No loop over a piece takes more than `steps`, which is even. */
static void choose_pieces(reduction *self, int64_t pixel, int64_t additions, int64_t steps) {
    tpi_batch *batch = &self->batch;
    const int64_t rows = max_taps(self, self->axes[TPI_ROWS]);
    const int64_t columns = max_taps(self, self->axes[TPI_COLUMNS]) * self->joined;
    if (batch->vector_pixels > 0) {
        choose_narrow_pieces(self, rows, columns, steps);
    } else {
        const int64_t taps = tpi_max(WIDE_PIECE_BYTES / (pixel * self->batch.size), MIN_WIDE_TAPS);
        batch->piece_columns = tpi_min(columns, tpi_min(taps, steps));
        const int64_t fitting =
            tpi_min(taps / batch->piece_columns, steps / row_steps(batch->piece_columns, 1));
        batch->piece_rows = tpi_max(tpi_min(rows, fitting), 1);
    }
    const int64_t pieces = count_pieces(self);
    const int64_t chain = batch->piece_rows * tpi_ceil_div(batch->piece_columns, 2) + pieces - 1;
    batch->sums_in_f64 = batch->reduction == TPI_TOTAL_SUM_FLOATS && pieces > 1 &&
                         (batch->vector_pixels > 0 || chain > additions);
}

/* Chunks are summed as accurately as a global pool, whatever their op. */
static int64_t max_additions(const reduction *self) {
    const int asked = self->op->max_additions;
    if (self->batch.reduction != TPI_TOTAL_SUM_FLOATS || (!asked && !self->chunks))
        return TPI_MAX_STEPS;
    return asked ? asked : TPI_MAX_ADDITIONS;
}

static tpi_total_kind choose_reduction(const reduction *self, tp_type type, bool has_indices) {
    const bool is_integer = tpi_type_is_integer(type);
    if (self->halves == 2) {
        if (has_indices) return is_integer ? TPI_TOTAL_ARGMAX_LONGS : TPI_TOTAL_ARGMAX_DOUBLES;
        return is_integer                      ? TPI_TOTAL_MAX_LONGS
               : self->op->kind == TP_POOL_MAX ? TPI_TOTAL_MAX_DOUBLES
                                               : TPI_TOTAL_SUM_DOUBLES;
    }
    if (has_indices) return is_integer ? TPI_TOTAL_ARGMAX_INTS : TPI_TOTAL_ARGMAX_FLOATS;
    if (self->op->kind == TP_POOL_MAX)
        return is_integer ? TPI_TOTAL_MAX_INTS : TPI_TOTAL_MAX_FLOATS;
    if (!is_integer) return TPI_TOTAL_SUM_FLOATS;
    const int64_t taps = max_taps(self, TPI_D) * max_taps(self, TPI_H) * max_taps(self, TPI_W);
    return tpi_type_bytes(type) > 1 || taps > MAX_S32_BYTE_TAPS ? TPI_TOTAL_SUM_WIDE
                                                                : TPI_TOTAL_SUM_BYTES;
}

static void choose_kernel_type(tpi_batch *batch, tp_type source) {
    static const struct {
        tp_type type;
        uint64_t flip;
    } others[TPI_TYPES] = {[TP_BOOL] = {TP_U8, 0},
                           [TP_S16] = {TP_U16, 0x8000800080008000},
                           [TP_U32] = {TP_S32, 0x8000000080000000},
                           [TP_U64] = {TP_S64, 0x8000000000000000}};
    batch->type = others[source].type ? others[source].type : source;
    batch->flip = others[source].flip;
}

static uint64_t lowest_bits(const tpi_pool_op *op, tp_type type) {
    const float narrow = (float)op->lowest;
    uint64_t bits = 0;
    if (op->kind != TP_POOL_MAX) return 0;
    if (type == TP_F64) {
        memcpy(&bits, &op->lowest, sizeof bits);
        return bits;
    }
    if (tpi_type_bytes(type) == 8) return (uint64_t)INT64_MIN;
    if (tpi_type_is_float(type)) {
        memcpy(&bits, &narrow, sizeof narrow);
    } else {
        bits = (uint32_t)(type == TP_U32 ? INT32_MIN : (int32_t)op->lowest);
    }
    return bits << 32 | bits;
}

/* Decides all that the bits of a sum depend on, and gives the elements of a whole pixel. */
static int64_t choose_method(reduction *self, tpi_target target, tp_layout layout,
                             const tpi_tensor *source, bool has_indices) {
    tpi_batch *batch = &self->batch;
    self->block = tpi_layout_block(layout), self->halves = 1 + (tpi_type_bytes(source->type) == 8);
    self->order = tpi_fastest_first(layout == TP_NSPC);
    batch->target = target, batch->size = tpi_type_bytes(source->type) / self->halves;
    choose_kernel_type(batch, source->type);
    batch->reduction = choose_reduction(self, source->type, has_indices);
    const int64_t lanes = tpi_target_lanes(target), pixel = choose_pixel(self, source->dims, lanes);
    int shift = 0;
    while (pixel <= lanes >> (shift + 1)) shift++;
    const int64_t additions = max_additions(self),
                  narrow_steps = 2 * (additions - shift - MERGE_ADDITIONS);
    const bool is_worth_merging =
        pixel <= 2 || self->op->window.taps > MAX_SMALL_TAPS || self->chunks;
    const bool is_narrow = pixel <= lanes && is_worth_merging && narrow_steps >= LEFTOVER_STEPS &&
                           dilation_of(self, self->order[self->pixel_axes]) == 1;
    batch->vector_pixels = is_narrow ? (int64_t)1 << shift : 0;
    choose_axes(self, is_narrow);
    choose_pieces(self, pixel, additions,
                  tpi_min(is_narrow ? narrow_steps : 2 * additions, TPI_MAX_STEPS));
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
    batch->source_end = tpi_view_at(source, last) + batch->size * self->halves;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const int axis = self->axes[i];
        batch->joined_counts[i] = INT64_MAX;
        if (axis == NO_AXIS) continue;
        batch->steps[i] = strides[axis] * dilation_of(self, axis);
        batch->tap_steps[i] = i == TPI_COLUMNS ? 1 : inner_taps(self, axis);
    }
    /* An axis of one place has any stride, and is left out. */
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
    tpi_tap_range *ranges = self->batch.memory->ranges[i];
    self->batch.range_counts[i] = count;
    for (int64_t k = 0; k < count; k++) {
        ranges[k] = (tpi_tap_range){.count = 1, .divisor = given && i == TPI_SLICES ? given : 1};
        if (axis == NO_AXIS) return;
        const int64_t output = part->begin[axis] + k;
        const tpi_taps taps = taps_at(self, axis, output);
        const int64_t places = taps.count ? taps.first - self->source->held.begin[axis] : 0;
        ranges[k].offset = places * self->source->tensor.strides[axis];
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
            if (batch->memory->ranges[i][k].divisor != batch->memory->ranges[i]->divisor)
                return false;
        }
    }
    return true;
}

/* Sites of several vectors keep narrow elements packed, and need less of a list. */
static int64_t site_elements(const tpi_batch *batch, int64_t pixel) {
    const int64_t lanes = tpi_target_lanes(batch->target), unrolled = TPI_UNROLL * lanes;
    const int64_t size = batch->size;
    if (size == 4) return pixel % unrolled == 0 || pixel > 4 * unrolled ? unrolled : lanes;
    return pixel <= lanes ? lanes : size == 2 && pixel <= 2 * lanes ? 2 * lanes : unrolled;
}

/* Gives the extents of a batch: as much of the box as fits, from its fastest axis on. The axes of a
 * pixel must be dense in the source, and those of the planes evenly spaced. */
static void choose_extents(reduction *self, const tpi_box *box, int64_t extents[TPI_AXES]) {
    const int64_t *strides = self->source->tensor.strides;
    const tpi_batch *batch = &self->batch;
    const int64_t room = tpi_min(TPI_MAX_TOTALS >> batch->sums_in_f64,
                                 TPI_MAX_SITES * tpi_target_lanes(batch->target));
    int64_t totals = self->block * self->halves, next_stride = totals * batch->size;
    bool is_whole = true;
    for (int i = 0; i < TPI_AXES; i++) {
        const int axis = self->order[i];
        const bool in_pixel = i < self->pixel_axes;
        const bool has_ranges = !in_pixel && (axis >= TPI_D || !is_kept(self, axis));
        if (i == self->pixel_axes) {
            is_whole = true, next_stride = -1;
            self->batch.site_elements = site_elements(batch, totals);
            totals = tpi_round_up(totals, batch->site_elements);
        }
        int64_t limit = room / totals;
        if (has_ranges) {
            limit = axis == self->axes[TPI_SLICES] ? 1 : tpi_min(limit, TPI_MAX_RANGES);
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

/* Aims the batch at a part of the box. What the previous part listed is kept where it still holds.
 */
static void aim_batch(reduction *self, const tpi_box *part, const tpi_box *previous) {
    tpi_batch *batch = &self->batch;
    const tpi_view *source = self->source;
    const int64_t old_pixel = batch->pixel, old_planes = batch->planes;
    int64_t corner[TPI_AXES];
    bool has_moved = false;
    batch->pixel = self->block * self->halves, batch->planes = 1;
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
    batch->has_gaps = batch->vector_pixels > 0 &&
                      (batch->joined_counts[0] != INT64_MAX ||
                       (batch->steps[TPI_COLUMNS] != batch->pixel * self->batch.size &&
                        batch->piece_columns > 1));
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const int axis = self->axes[i];
        if (!previous || (axis != NO_AXIS && part->begin[axis] != previous->begin[axis])) {
            list_ranges(self, i, part);
            has_moved = true;
        }
    }
    if (!has_moved && batch->pixel == old_pixel && batch->planes == old_planes) return;
    batch->pitch = tpi_round_up(batch->pixel, batch->site_elements);
    tpi_list_sites(batch);
    if (self->op->kind != TP_POOL_MAX && !self->chunks) {
        batch->shares_divisor = has_one_divisor(batch);
        self->table->spread_divisors(batch);
    }
}

static char *block_at(const reduction *self, const tpi_view *view, const int64_t at[TPI_AXES]) {
    const int64_t place[] = {at[TPI_N], at[TPI_C] * self->block, at[TPI_D], at[TPI_H], at[TPI_W]};
    return tpi_view_at(view, place);
}

static int64_t integer_total(const tpi_batch *batch, int64_t i) {
    const tpi_batch_memory *totals = batch->memory;
    if (batch->reduction != TPI_TOTAL_SUM_WIDE) return totals->values[i];
    return (int64_t)((uint64_t)(uint32_t)totals->extras[i] << 32 | (uint32_t)totals->values[i]);
}

bool tpi_needs_exact_division(const tpi_pool_op *op, tp_type source, tp_type result) {
    const int64_t size = tpi_type_bytes(source);
    return op->kind != TP_POOL_MAX && tpi_type_is_integer(source) &&
           (size > 2 || (tpi_type_bytes(result) > 2 && result != TP_F32) ||
            tpi_max(op->window.taps, op->divisor) >
                (size == 1 ? MAX_F32_BYTE_TAPS : MAX_F32_16_BIT_TAPS));
}

static void divide_exactly(const tpi_batch *batch, tp_type type, char *to) {
    const tpi_tap_range *rows = batch->memory->ranges[TPI_ROWS],
                        *columns = batch->memory->ranges[TPI_COLUMNS];
    const int64_t height = batch->range_counts[TPI_ROWS], size = tpi_type_bytes(type);
    for (int64_t y = 0, i = 0; y < batch->planes * height; y++) {
        const int64_t outer = batch->memory->ranges[TPI_SLICES]->divisor * rows[y % height].divisor;
        for (int64_t x = 0; x < batch->range_counts[TPI_COLUMNS]; x++) {
            for (const int64_t end = i + batch->pixel; i < end; i++)
                tpi_store_quotient(to + i * size, type, integer_total(batch, i),
                                   outer * columns[x].divisor);
        }
    }
}

/* Stores the batch's results or indices. A view that is not dense takes them a run at a time. */
static void store_totals(const reduction *self, const tpi_view *view, const tpi_box *part) {
    const int64_t count = tpi_batch_windows(&self->batch) * self->batch.pixel;
    const tp_type type = view->tensor.type;
    int64_t run = self->block * tpi_type_bytes(type), at[TPI_AXES];
    tpi_batch_memory *memory = self->batch.memory;
    int dense = 0;
    for (; dense < TPI_AXES; dense++) {
        const int64_t extent = tpi_box_extent(part, self->order[dense]);
        if (extent > 1 && view->tensor.strides[self->order[dense]] != run) break;
        run *= extent;
    }
    char *to = dense == TPI_AXES ? block_at(self, view, part->begin) : (char *)memory->bounce;
    if (view == self->indices) {
        self->table->store_indices(&self->batch, count, type, to);
    } else if (tpi_needs_exact_division(self->op, self->batch.type, type)) {
        divide_exactly(&self->batch, type, to);
    } else {
        /* A short sum of 16 bits lies in its low half. */
        const tpi_total_kind of = self->batch.reduction;
        self->table->store(&self->batch, of == TPI_TOTAL_SUM_WIDE ? TPI_TOTAL_SUM_BYTES : of, count,
                           type, to);
    }
    if (dense == TPI_AXES) return;
    memcpy(at, part->begin, sizeof at);
    do {
        memcpy(block_at(self, view, at), to, (size_t)run);
        to += run;
    } while (tpi_box_advance(part, at, self->order, dense));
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
        const uint32_t bits = self->batch.size == 2 ? (uint32_t) * (const uint16_t *)from << 16 : 0;
        float x;
        memcpy(&x, self->batch.size == 2 ? &bits : from, sizeof x);
        sum += x;
    } while (tpi_box_advance(&taps, tap, self->order, 0));
    return sum;
}

/* The rounding of a larger partial could carry its window's sum out of f32's range. */
static const float max_partial = 0x1p64F;

static void store_winner(const reduction *self, const int64_t at[TPI_AXES], int64_t i) {
    tpi_winner winner = {self->batch.memory->values[i], self->batch.memory->extras[i]};
    for (int axis = TPI_D; winner.tap == 0 && axis < TPI_AXES; axis++) {
        if (taps_at(self, axis, at[axis]).count == 0) winner.tap = INT32_MAX;
    }
    memcpy(tpi_view_at(self->result, at), &winner, sizeof winner);
}

/* Stores a partial, or puts the average of an overflowed sum in its place, over a divisor of 1. */
static void finish_total(const reduction *self, const int64_t at[TPI_AXES], int64_t i,
                         bool has_overflowed) {
    const tpi_batch *batch = &self->batch;
    if (self->chunks && self->chunks->has_indices) {
        store_winner(self, at, i);
        return;
    }
    if (self->halves == 2 || tpi_type_is_integer(batch->type)) {
        const int64_t integer = integer_total(batch, i);
        const void *partial =
            self->halves == 2 ? (const void *)&batch->memory->values[2 * i] : &integer;
        memcpy(tpi_view_at(self->result, at), partial, sizeof integer);
        return;
    }
    float x;
    memcpy(&x, &batch->memory->values[i], sizeof x);
    const bool is_redone = batch->reduction == TPI_TOTAL_SUM_FLOATS &&
                           (isfinite(x) ? self->chunks && fabsf(x) > max_partial : has_overflowed);
    double total = is_redone ? sum_in_f64(self, at) : x;
    if (self->chunks) {
        memcpy(tpi_view_at(self->result, at), &total, sizeof total);
    } else if (is_redone) {
        int64_t divisor = 1;
        for (int k = 0; k < TPI_SPATIAL; k++)
            divisor *= tpi_pool_divisor(self->op, k, at[TPI_D + k]);
        x = (float)(total / (double)divisor);
        memcpy(&batch->memory->values[i], &x, sizeof x);
        batch->memory->divisors[i] = 1;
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
static bool reduce_batch(reduction *self, const tpi_box *part) {
    tpi_batch *batch = &self->batch;
    tpi_reduce_batch(batch);
    /* No sum of f16 overflows in f32. The flag could come only from storing an earlier batch. */
    const bool has_overflowed = batch->reduction == TPI_TOTAL_SUM_FLOATS && batch->type != TP_F16 &&
                                tpi_take_fp_flag(FE_OVERFLOW);
    if (has_overflowed && !self->chunks) {
        batch->shares_divisor = false;
        self->table->spread_divisors(batch);
    }
    if (has_overflowed || self->chunks) finish_each_total(self, part, has_overflowed);
    if (self->chunks) return true;
    store_totals(self, self->result, part);
    if (self->indices) store_totals(self, self->indices, part);
    return !has_overflowed;
}

/* Batches that differ only in their planes have the same sites, and the next rows the same columns.
 */
static const int batch_order[TPI_AXES] = {TPI_C, TPI_N, TPI_H, TPI_D, TPI_W};

static void reduce_box(reduction *self, tpi_target target, tp_layout layout) {
    choose_method(self, target, layout, &self->source->tensor,
                  self->chunks ? self->chunks->has_indices : self->indices != NULL);
    self->table = tpi_reduce_tables[target];
    self->batch.lowest = lowest_bits(self->op, self->source->tensor.type);
    self->batch.propagates_nan = self->op->nan == TP_NAN_PROPAGATE;
    describe_source(self);
    tpi_box box = *self->box, grid = {{0}, {0}}, part, previous;
    box.begin[TPI_C] /= self->block, box.end[TPI_C] = tpi_ceil_div(box.end[TPI_C], self->block);
    int64_t extents[TPI_AXES], part_number[TPI_AXES] = {0};
    choose_extents(self, &box, extents);
    for (int axis = 0; axis < TPI_AXES; axis++)
        grid.end[axis] = tpi_ceil_div(tpi_box_extent(&box, axis), extents[axis]);
    (void)tpi_take_fp_flag(FE_OVERFLOW);
    bool is_aimed = false;
    do {
        for (int axis = 0; axis < TPI_AXES; axis++) {
            part.begin[axis] = box.begin[axis] + part_number[axis] * extents[axis];
            part.end[axis] = tpi_min(part.begin[axis] + extents[axis], box.end[axis]);
        }
        aim_batch(self, &part, is_aimed ? &previous : NULL);
        is_aimed = reduce_batch(self, &part);
        previous = part;
    } while (tpi_box_advance(&grid, part_number, batch_order, 0));
}

void tpi_reduce_pool(tpi_target target, const tpi_pool_op *op, tp_layout layout,
                     const tpi_view *result, const tpi_view *indices, const tpi_view *source,
                     const tpi_box *box, void *workspace) {
    reduction self = {op, NULL, source, result, indices, box, .batch.memory = workspace};
    reduce_box(&self, target, layout);
}

void tpi_reduce_chunks(tpi_target target, const tpi_chunked_op *op, const tpi_view *partials,
                       const tpi_view *source, const tpi_box *box, void *workspace) {
    const tpi_tensor *tensor = &source->tensor;
    reduction self = {&op->pool, op, source, partials, NULL, box, .batch.memory = workspace};
    reduce_box(&self, target,
               tensor->block > 1                      ? tensor->layout
               : tpi_tensor_walks_as(tensor, TP_NSPC) ? TP_NSPC
                                                      : TP_NCSP);
}

/* These cycles were fitted to random pools with AVX2. Those of a tap, a row and a piece are for
 * each vector, and a piece's include its share of listing sites and storing results. */
static const double tap_cycles = 0.75, argmax_tap_cycles = 1.8, packed_byte_share = 0.32;
static const double row_cycles = 0.7, merge_cycles = 6;
static const double piece_cycles = 9, argmax_piece_cycles = 6, unrolled_piece_cycles = 20;
static const double call_cycles = 1500, range_cycles = 25;

static double window_cycles(const reduction *self, int64_t pixel, bool has_indices) {
    const tpi_batch *batch = &self->batch;
    const int64_t lanes = tpi_target_lanes(batch->target), pixels = batch->vector_pixels;
    const int64_t site = site_elements(batch, pixel);
    const bool is_unrolled = pixels ? batch->unrolls_rows : site > lanes;
    const double tap = (has_indices ? argmax_tap_cycles : tap_cycles) *
                       (is_unrolled && self->batch.size == 1 ? packed_byte_share : 1);
    const double piece = piece_cycles + (has_indices ? argmax_piece_cycles : 0) +
                         (pixels && is_unrolled ? unrolled_piece_cycles : 0);
    const int64_t rows =
        max_taps(self, self->axes[TPI_SLICES]) * max_taps(self, self->axes[TPI_ROWS]);
    const int64_t loads =
        tpi_ceil_div(max_taps(self, self->axes[TPI_COLUMNS]) * self->joined, tpi_max(pixels, 1));
    const double vector = (double)rows * ((double)loads * tap + (is_unrolled ? 0 : row_cycles)) +
                          (double)count_pieces(self) * piece;
    const double merges = pixels && pixels < lanes ? __builtin_ctzll((uint64_t)pixels) : 0;
    return vector * (double)tpi_round_up(pixel, site) / (double)lanes + merges * merge_cycles;
}

double tpi_reduce_pool_cycles(tpi_target target, const tpi_pool_op *op, tp_layout layout,
                              const tpi_tensor *source, bool has_indices) {
    reduction self = {.op = op};
    if (tpi_tensor_elements(source) == 0) return 0;
    const int64_t pixel = choose_method(&self, target, layout, source, has_indices);
    double results =
        (double)source->dims[TPI_N] * (double)tpi_round_up(source->dims[TPI_C], self.block);
    for (int i = 0; i < TPI_SPATIAL; i++) results *= (double)op->window.axes[i].out;
    const double ranges = (double)window_axis(&self, self.axes[TPI_COLUMNS])->out;
    return call_cycles + ranges * range_cycles +
           results / (double)pixel * window_cycles(&self, pixel, has_indices);
}
