/* A chunk is a sequence of pixels, in row-major order. The lanes of a pixel are elements that lie
 * side by side in memory and have partials of their own: the channels in NSPC, or the whole image
 * in a sum over N. Narrow pixels go several to a segment, which fills the vectors. Each element of
 * a segment has a total, and the totals of its pixels are folded at the end:
 *
 *     pixels    | a b c  a b c | a b c  a b c | a b c        3 lanes, and 2 pixels to a segment
 *     totals      a b c  a b c
 *     folded      a b c
 *
 * A tree of segments that straddles a gap in memory is gathered first. So the order in which a
 * total meets its taps depends on the source's dims and layout, and not on the box or the strides.
 */
#include "src/kernels/reduce/reduce.h"

#include <math.h>
#include <string.h>

#include "src/kernels/reduce/table.h"

/* These count elements. MAX_SEGMENT holds TPI_MAX_LANES of the pixels that share segments. */
enum { MIN_SEGMENT = 64, MAX_SEGMENT = MIN_SEGMENT * TPI_MAX_LANES };

#define DECLARE(name, isa, lanes) extern const tpi_reduce_table tpi_reduce_table_##name;
#define ADDRESS(name, isa, lanes) &tpi_reduce_table_##name,
TPI_EACH_TARGET(DECLARE)
static const tpi_reduce_table *const tables[] = {TPI_EACH_TARGET(ADDRESS)};

typedef union {
    double sums[MAX_SEGMENT + TPI_MAX_LANES];
    float floats[MAX_SEGMENT];
    int32_t integers[MAX_SEGMENT];
} segment_totals;

typedef struct {
    segment_totals totals;
    float gathered[TPI_TREE * MAX_SEGMENT];
} partials_workspace;

int64_t tpi_partials_workspace(void) { return sizeof(partials_workspace); }

typedef struct {
    const tpi_chunked_op *op;
    const tpi_reduce_table *table;
    const tpi_view *source;
    segment_totals *totals;
    char *gathered;
    bool is_max;
    int64_t size;    /* of an element */
    int64_t pixels;  /* in a segment: a power of 2 */
    int64_t lanes;   /* of each pixel that this pass over the chunk takes */
    int64_t waiting; /* the pixels that have been gathered */
    /* The axes along which a chunk has several taps, innermost first. C pads the list. */
    int axes[TPI_SPATIAL];
} reducer;

/* Moves to the next place of a box, with its axes in this order, if there is one. */
static bool advance(int64_t at[TPI_AXES], const tpi_box *box, const int *order) {
    for (int i = 0; i < TPI_AXES; i++) {
        if (++at[order[i]] < box->end[order[i]]) return true;
        at[order[i]] = box->begin[order[i]];
    }
    return false;
}

static void clear_totals(const reducer *self) {
    const int64_t count = self->pixels * self->lanes;
    const float lowest = self->op->pool.lowest;
    segment_totals *totals = self->totals;
    if (!self->is_max) {
        memset(totals->sums, 0, (size_t)(count + TPI_MAX_LANES) * sizeof *totals->sums);
    } else if (self->op->of_integers) {
        for (int64_t i = 0; i < count; i++) totals->integers[i] = (int32_t)lowest;
    } else {
        for (int64_t i = 0; i < count; i++) totals->floats[i] = lowest;
    }
}

/* Takes `count` pixels that lie `step` bytes apart. Those of one segment are dense. */
static void add_pixels(const reducer *self, const char *first, int64_t count, int64_t step) {
    const tp_type type = self->source->tensor.type;
    tpi_segment_kernel *kernel = (self->is_max ? self->table->max : self->table->sum)[type];
    const int64_t pixels = self->pixels, rest = count & (pixels - 1);
    const tpi_segments whole = {first, count >> __builtin_ctzll((uint64_t)pixels), pixels * step,
                                pixels * self->lanes};
    kernel(self->totals, &whole, self->op->pool.nan);
    if (rest == 0) return;
    const tpi_segments last = {first + (count - rest) * step, 1, 0, rest * self->lanes};
    kernel(self->totals, &last, self->op->pool.nan);
}

static void add_row(reducer *self, const char *from, int64_t count, bool ends_chunk) {
    const int64_t step = self->source->tensor.strides[self->axes[0]];
    const int64_t bytes = self->lanes * self->size, tree = TPI_TREE * self->pixels;
    const bool reads_in_place = step == bytes || self->pixels == 1;
    for (int64_t taken; count > 0; count -= taken, from += taken * step) {
        if (reads_in_place && self->waiting == 0 && (count >= tree || ends_chunk)) {
            taken = ends_chunk ? count : count & -tree;
            add_pixels(self, from, taken, step);
            continue;
        }
        taken = tpi_min(count, tree - self->waiting);
        const int64_t dense = step == bytes ? taken : 1;
        for (int64_t i = 0; i < taken; i += dense) {
            memcpy(self->gathered + (self->waiting + i) * bytes, from + i * step,
                   (size_t)(dense * bytes));
        }
        self->waiting += taken;
        if (self->waiting == tree || (ends_chunk && taken == count)) {
            add_pixels(self, self->gathered, self->waiting, bytes);
            self->waiting = 0;
        }
    }
}

static void fold_pixels(const reducer *self) {
    segment_totals *totals = self->totals;
    tpi_segment_kernel *max = self->table->max[self->op->of_integers ? TP_S32 : TP_F32];
    for (int64_t half = self->pixels * self->lanes / 2, left = self->pixels; left > 1;
         left /= 2, half /= 2) {
        if (self->is_max) {
            max(totals, &(tpi_segments){(const char *)&totals->floats[half], 1, 0, half},
                self->op->pool.nan);
        } else {
            self->table->add_totals(totals->sums, totals->sums + half, half);
        }
    }
}

/* Leaves the partial at `at`, and those of the following lanes, in the first totals. */
static void reduce_chunk(reducer *self, const int64_t at[TPI_AXES]) {
    const int64_t *strides = self->source->tensor.strides;
    int64_t corner[TPI_AXES], counts[TPI_AXES];
    clear_totals(self);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const tpi_taps taps = tpi_chunk_taps(self->op, axis, at[axis]);
        if (taps.count == 0) return;
        corner[axis] = taps.first, counts[axis] = taps.count;
    }
    const char *first = tpi_view_at(self->source, corner);
    const int *axes = self->axes;
    int64_t columns = counts[axes[0]], rows = counts[axes[1]], slices = counts[axes[2]];
    /* Rows that follow each other are one long row, and so are slices. */
    if (strides[axes[1]] == columns * strides[axes[0]]) columns *= rows, rows = 1;
    if (rows == 1 && strides[axes[2]] == columns * strides[axes[0]]) columns *= slices, slices = 1;
    for (int64_t z = 0; z < slices; z++) {
        for (int64_t y = 0; y < rows; y++) {
            add_row(self, first + z * strides[axes[2]] + y * strides[axes[1]], columns,
                    z == slices - 1 && y == rows - 1);
        }
    }
    fold_pixels(self);
}

static double total_of(const reducer *self, int64_t lane) {
    if (!self->is_max) return self->totals->sums[lane];
    return self->op->of_integers ? (double)self->totals->integers[lane]
                                 : (double)self->totals->floats[lane];
}

static bool is_kept(const tpi_chunked_op *op, int axis) {
    if (axis < TPI_D) return axis == TPI_C || op->images == 1;
    return tpi_axis_is_kept(&op->pool.window.axes[axis - TPI_D]);
}

/* The box lies within one block, if the source has them. Its lanes are the innermost axes that are
 * kept, as far as they are dense in memory. */
static void reduce_box(reducer *self, const tpi_view *partials, const tpi_box *box,
                       const int *order) {
    const tpi_tensor *source = &self->source->tensor;
    int64_t lanes = 1, at[TPI_AXES];
    for (int inner = 0; is_kept(self->op, order[inner]); inner++) {
        const int axis = order[inner];
        const bool in_block = axis == TPI_C && source->block > 1;
        if (tpi_box_extent(box, axis) > 1 && !in_block &&
            source->strides[axis] != lanes * self->size)
            break;
        lanes *= tpi_box_extent(box, axis);
    }
    memcpy(at, box->begin, sizeof at);
    bool more = true;
    for (int64_t done = 0; more; done = done + self->lanes < lanes ? done + self->lanes : 0) {
        self->lanes = tpi_min(lanes - done, MAX_SEGMENT);
        reduce_chunk(self, at);
        for (int64_t lane = 0; lane < self->lanes; lane++) {
            const double total = total_of(self, lane);
            memcpy(tpi_view_at(partials, at), &total, sizeof total);
            more = advance(at, box, order);
        }
    }
}

/* It goes by the whole pixel, and not by the lanes that the box has of it. */
static int64_t pixels_in_segment(const tpi_tensor *source, const int *order, int row_axis) {
    int64_t lanes = 1, pixels = 1;
    for (const int *axis = order; *axis != row_axis; axis++)
        lanes *= *axis == TPI_C && source->block > 1 ? source->block : source->dims[*axis];
    while (lanes < MIN_SEGMENT && (pixels * lanes < MIN_SEGMENT || pixels * lanes % TPI_MAX_LANES))
        pixels *= 2;
    return pixels;
}

void tpi_partials_run(tpi_target target, const tpi_chunked_op *op, const tpi_view *partials,
                      const tpi_view *source, const tpi_box *box, void *workspace) {
    partials_workspace *memory = workspace;
    const tpi_tensor *tensor = &source->tensor;
    const int64_t block = tensor->block;
    const int *order = tpi_fastest_first(block > 1 || tpi_tensor_walks_as(tensor, TP_NSPC));
    reducer self = {.op = op,
                    .table = tables[target],
                    .source = source,
                    .totals = &memory->totals,
                    .gathered = (char *)memory->gathered,
                    .is_max = op->pool.kind == TP_POOL_MAX,
                    .size = tpi_type_bytes(tensor->type),
                    .axes = {TPI_C, TPI_C, TPI_C}};
    for (int axis = TPI_W, count = 0; axis >= 0; axis--) {
        if (op->lengths[axis] > 1) self.axes[count++] = axis;
    }
    self.pixels = pixels_in_segment(tensor, order, self.axes[0]);
    const int64_t end = box->end[TPI_C];
    for (tpi_box part = *box; part.begin[TPI_C] < end; part.begin[TPI_C] = part.end[TPI_C]) {
        part.end[TPI_C] = block > 1 ? tpi_min((part.begin[TPI_C] | (block - 1)) + 1, end) : end;
        reduce_box(&self, partials, &part, order);
    }
}

/* A sum of integers outgrows the 53 bits of an f64, so it has a total of its own. */
typedef struct {
    double real;
    uint64_t integer;
} window_total;

static window_total combine_window(const tpi_chunked_op *op, const tpi_view *partials,
                                   const int64_t counts[TPI_AXES], const int64_t output[TPI_AXES]) {
    const bool is_max = op->pool.kind == TP_POOL_MAX;
    window_total total = {is_max ? -INFINITY : 0, 0};
    tpi_box rows;
    int64_t at[TPI_AXES];
    int along = TPI_N;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        at[axis] = rows.begin[axis] = output[axis] * counts[axis];
        rows.end[axis] = at[axis] + counts[axis];
        if (counts[axis] > counts[along]) along = axis;
    }
    rows.end[along] = at[along] + 1;
    do {
        const char *row = tpi_view_at(partials, at);
        for (int64_t i = 0; i < counts[along]; i++) {
            double x;
            memcpy(&x, row + i * partials->tensor.strides[along], sizeof x);
            if (is_max) {
                if (x > total.real || isnan(x)) total.real = x;
            } else if (op->of_integers) {
                total.integer += (uint64_t)(int64_t)x;
            } else {
                total.real += x;
            }
        }
    } while (advance(at, &rows, tpi_fastest_first(false)));
    return total;
}

/* Rounds half to even, and saturates. */
static int32_t rounded_quotient(int64_t sum, int64_t divisor) {
    const int64_t below = sum % divisor < 0 ? sum % divisor + divisor : sum % divisor;
    const int64_t above = divisor - below, quotient = tpi_floor_div(sum, divisor);
    const bool rounds_up = below > above || (below == above && (quotient & 1));
    return (int32_t)tpi_clamp(quotient + rounds_up, INT32_MIN, INT32_MAX);
}

void tpi_combine_run(const tpi_chunked_op *op, const tpi_view *result, const tpi_view *partials,
                     const tpi_box *box) {
    const bool is_max = op->pool.kind == TP_POOL_MAX;
    int64_t at[TPI_AXES], counts[TPI_AXES];
    memcpy(at, box->begin, sizeof at);
    for (int axis = 0; axis < TPI_AXES; axis++) counts[axis] = tpi_chunk_count(op, axis);
    do {
        const window_total total = combine_window(op, partials, counts, at);
        int64_t divisor = 1;
        for (int i = 0; !is_max && i < TPI_SPATIAL; i++)
            divisor *= tpi_pool_divisor(&op->pool, i, at[TPI_D + i]);
        void *to = tpi_view_at(result, at);
        if (result->tensor.type == TP_S32) {
            *(int32_t *)to =
                is_max ? (int32_t)total.real : rounded_quotient((int64_t)total.integer, divisor);
        } else {
            const double sum =
                is_max || !op->of_integers ? total.real : (double)(int64_t)total.integer;
            *(float *)to = (float)(sum / (double)divisor);
        }
    } while (advance(at, box, tpi_fastest_first(false)));
}
