/* Any max backward, and unpool. The values that may reach a patch come a batch at a time, in
 * row-major order. Vectors turn their indices into places, and a scalar loop adds or stores each
 * value there, so its cost does not depend on the window. Sums that are wider than the result live
 * in a ring of rows, which slides down the patch with the windows. */
#include <math.h>
#include <string.h>

#include "src/kernels/fixed/indices.h"
#include "src/kernels/fixed/patch.h"

enum {
    BATCH = 2048,
    PATCH_BYTES = 256 << 10,
    SUMS_BYTES = 64 << 10, /* of a patch whose sums are in scratch */
    MIN_RING_ROWS = 4,
    RINGS_IN_PATCH = 64,
    /* Vectors count in 32 bits, and estimate their quotients in f32. */
    MAX_VECTOR_NUMBER = 1 << 30,
    MAX_SMALL_NUMBER = 1 << 20
};

#define DECLARE(name, isa, lanes) extern const tpi_scatter_table tpi_scatter_table_##name;
#define ADDRESS(name, isa, lanes) &tpi_scatter_table_##name,
TPI_EACH_TARGET(DECLARE)
static const tpi_scatter_table *const tables[] = {TPI_EACH_TARGET(ADDRESS)};

typedef struct {
    char values[(BATCH + TPI_MAX_LANES) * sizeof(double)];
    int32_t indices[BATCH + TPI_MAX_LANES];
    int32_t places[BATCH + TPI_MAX_LANES], windows[TPI_SPATIAL][2][BATCH + TPI_MAX_LANES];
    char sums[];
} scatter_scratch;

typedef struct {
    const tpi_backward_kernel *kernel;
    const tpi_scatter_table *table;
    const tpi_view *values, *indices;
    tpi_numbering numbering;
    scatter_scratch *scratch;
    const tpi_box *patch;
    tpi_shape shape; /* of the patch */
    tpi_array result, sums;
    int64_t sums_bytes; /* in scratch, the places for misses come after these */
    /* Along the sliding axis, rows are zeroed just before a window reaches them, and stored once
     * all have passed. These count from the patch's first row. */
    int axis;
    int64_t zeroed, stored;
    int64_t row_mask; /* folds a row into the ring of sums */
} scatter;

static bool has_no_windows(const tpi_backward_kernel *kernel) {
    return kernel->is_unpool && kernel->op->format != TP_INDEX_WINDOW;
}

static bool sums_in_result(const tpi_backward_kernel *kernel) {
    return kernel->sum == TPI_SUM_NONE || kernel->result == TP_F64 ||
           (kernel->sum == TPI_SUM_F32 && kernel->result == TP_F32);
}

/* The outermost spatial axis with several inputs or outputs. */
static int sliding_axis(const tpi_backward_kernel *kernel) {
    int spatial = 0;
    const tpi_axis *axes = kernel->op->window.axes;
    while (spatial < TPI_WIDTH && axes[spatial].in == 1 && axes[spatial].out == 1) spatial++;
    return TPI_D + spatial;
}

static tpi_sum_type sum_type(const tpi_backward_kernel *kernel) {
    if (kernel->is_unpool) return TPI_SUM_NONE;
    int64_t terms = 1;
    for (int i = 0; i < TPI_SPATIAL; i++)
        terms *= tpi_axis_max_outputs(&kernel->op->window.axes[i], 1);
    if (terms == 1 && kernel->values == kernel->result) return TPI_SUM_NONE;
    if (kernel->result == TP_S32) return TPI_SUM_S64;
    return terms - 1 > TPI_MAX_ADDITIONS || kernel->result == TP_F64 ? TPI_SUM_F64 : TPI_SUM_F32;
}

static int64_t patch_bytes(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES]) {
    const tpi_shape shape = tpi_shape_of_extents(kernel->layout, extents);
    return tpi_mul_saturated(tpi_shape_elements(&shape), sums_in_result(kernel)
                                                             ? tpi_type_bytes(kernel->result)
                                                             : tpi_sum_bytes(kernel->sum));
}

/* The figures are fitted to timings in cache. Neighbouring windows often share their maximum, and
 * with groups of one channel their additions then queue. */
static double estimate_cycles(const tpi_backward_kernel *kernel, const tpi_shape *image) {
    const tpi_axis *axes = kernel->op->window.axes, *width = &axes[TPI_WIDTH];
    const int64_t vector = tpi_target_lanes(kernel->target), group_size = image->group_size;
    const bool queues = group_size == 1 && kernel->sum != TPI_SUM_NONE && width->out > 1;
    const double k = (double)width->kernel, s = (double)width->stride;
    const double shared = queues && k > s ? (k - s) / (k + s) : 0;
    const double locating = 17 + (axes[TPI_DEPTH].kernel > 1 ? 11 : 0) +
                            (kernel->op->format != TP_INDEX_WINDOW ? 6 : 0);
    const double vectors = group_size <= vector / 2
                               ? (double)tpi_ceil_div(width->out, vector / tpi_max(group_size, 1))
                               : (double)width->out * (double)tpi_ceil_div(group_size, vector);
    const double rows = (double)axes[TPI_DEPTH].out * (double)axes[TPI_HEIGHT].out;
    const double values = rows * (double)width->out * (double)group_size;
    const double plane =
        values * (1.85 + 5 * pow(shared, 4)) +
        (values == 1 ? locating / (double)vector : rows * (13 + vectors * locating));
    const double input = sums_in_result(kernel) ? 0.4 * (double)tpi_type_bytes(kernel->result)
                                                : 0.5 * (double)tpi_sum_bytes(kernel->sum) + 3.3;
    return (double)image->counts[TPI_C] * plane +
           (double)tpi_shape_elements(image) / (double)vector * input;
}

/* A ring holds a window, and its rows are a power of 2. Windows may be too long for one. */
static bool is_ring(const tpi_backward_kernel *kernel, int64_t rows) {
    const tpi_axis *axis = &kernel->op->window.axes[sliding_axis(kernel) - TPI_D];
    return !(rows & (rows - 1)) && rows >= tpi_axis_max_inputs(axis, 1);
}

/* Along the sliding axis, the kernel's patch gives the rows of the ring if there is one. */
void tpi_scatter_prepare(tpi_backward_kernel *kernel) {
    const tpi_axis *axes = kernel->op->window.axes;
    const int64_t dims[] = {1, kernel->channels, axes[0].in, axes[1].in, axes[2].in};
    const tpi_shape image = tpi_shape_of_extents(kernel->layout, dims);
    kernel->sum = sum_type(kernel);
    kernel->cycles = estimate_cycles(kernel, &image);
    tpi_start_patch(kernel);
    int64_t *rows = &kernel->patch[sliding_axis(kernel)], ring = 1;
    while (ring <= *rows / 2 && (ring < MIN_RING_ROWS || !is_ring(kernel, ring))) ring *= 2;
    if (is_ring(kernel, ring)) *rows = ring;
    tpi_grow_patch(kernel, sums_in_result(kernel) ? PATCH_BYTES : SUMS_BYTES, patch_bytes);
    if (has_no_windows(kernel)) memcpy(&kernel->patch[TPI_D], &dims[TPI_D], 3 * sizeof *dims);
}

int64_t tpi_scatter_workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                              bool at_worst) {
    int64_t patch[TPI_AXES], bytes = at_worst ? sizeof(scatter_scratch) : 0;
    for (int axis = 0; axis < TPI_AXES; axis++)
        patch[axis] = tpi_min(extents[axis], kernel->patch[axis]);
    const tpi_shape shape = tpi_shape_of_extents(kernel->layout, patch);
    if (!sums_in_result(kernel))
        tpi_reserve(&bytes, tpi_shape_elements(&shape), tpi_sum_bytes(kernel->sum));
    return bytes;
}

/* Gives a batch as dense words of 32 bits: in `spare`, or where it lies if that may be read. */
static const char *load_batch(const scatter *self, void *spare, const tpi_view *view,
                              const tpi_box *batch, const tpi_shape *shape, tp_type type,
                              int64_t base) {
    const tpi_array from = tpi_array_in_view(view, batch), to = tpi_dense_array(spare, 4, shape);
    tpi_nest nest = tpi_nest_of_arrays(&to, &from, shape);
    /* Indices are read a whole vector at a time, and so past their end. */
    if (spare == self->scratch->values && from.size == 4 && nest.loops[1].count == 1)
        return from.data;
    do {
        self->table->load(&nest, type, base);
    } while (tpi_nest_advance(&nest));
    return spare;
}

/* The same for values of 64 bits, which stay as they are. */
static const char *load_long_values(const scatter *self, const tpi_box *batch,
                                    const tpi_shape *shape) {
    const tpi_array from = tpi_array_in_view(self->values, batch),
                    to = tpi_dense_array(self->scratch->values, from.size, shape);
    tpi_nest nest = tpi_nest_of_arrays(&to, &from, shape);
    const tpi_loop rows = nest.loops[1];
    if (rows.count == 1) return from.data;
    do {
        for (int64_t row = 0; row < rows.count; row++)
            memcpy(nest.at[0] + row * rows.strides[0], nest.at[1] + row * rows.strides[1],
                   (size_t)(nest.loops[0].count * from.size));
    } while (tpi_nest_advance(&nest));
    return to.data;
}

static int64_t loaded_bytes(const tpi_backward_kernel *kernel) {
    return tpi_max(tpi_type_bytes(kernel->values), 4);
}

/* Without a sum, values are loaded as a type of their size whose bits survive. */
static tp_type loaded_type(const tpi_backward_kernel *kernel) {
    const int64_t size = tpi_type_bytes(kernel->values);
    if (kernel->sum != TPI_SUM_NONE || size == 4) return kernel->values;
    return size == 2 ? TP_BF16 : TP_U8;
}

#define FOR_EACH_PLACE(type, update)                                                               \
    _Pragma("GCC unroll 8") for (int64_t i = 0; i < count;                                         \
                                 i++) if (!has_misses ||                                           \
                                          places[i] >= 0)((type *)sums)[places[i]] update

static inline __attribute__((always_inline)) void deliver_as(bool has_misses, const scatter *self,
                                                             void *sums, const int32_t *places,
                                                             const void *values, int64_t count) {
    const uint32_t *bits = values;
    switch (self->kernel->sum) {
    case TPI_SUM_F32: FOR_EACH_PLACE(float, += ((const float *)values)[i]); return;
    case TPI_SUM_F64:
        if (self->kernel->values == TP_F64) {
            FOR_EACH_PLACE(double, += ((const double *)values)[i]);
        } else {
            FOR_EACH_PLACE(double, += ((const float *)values)[i]);
        }
        return;
    case TPI_SUM_S64: FOR_EACH_PLACE(int64_t, += ((const int32_t *)values)[i]); return;
    case TPI_SUM_NONE: break;
    }
    switch (self->sums.size) {
    case 1: FOR_EACH_PLACE(uint8_t, = (uint8_t)bits[i]); return;
    case 2: FOR_EACH_PLACE(uint16_t, = (uint16_t)(bits[i] >> 16)); return;
    case 8: FOR_EACH_PLACE(uint64_t, = ((const uint64_t *)values)[i]); return;
    default: FOR_EACH_PLACE(uint32_t, = bits[i]); return;
    }
}

/* The result has no spare places for the values that miss it, so theirs are negative. */
static void deliver(const scatter *self, bool has_misses, void *sums, const int32_t *places,
                    const void *values, int64_t count) {
    has_misses ? deliver_as(true, self, sums, places, values, count)
               : deliver_as(false, self, sums, places, values, count);
}

static int64_t span_of(const tpi_axis *axis, int64_t output) {
    return axis->adaptive ? tpi_axis_taps(axis, output).count : tpi_axis_span(axis);
}

/* The sum that the index at `at` names, or NULL. A gradient's flat index must lie within its
 * window's span, or the patch would decide whether it counts. */
static char *locate_one(const scatter *self, const int64_t at[TPI_AXES], char *plane) {
    const tpi_pool_op *op = self->kernel->op;
    int64_t named[TPI_AXES];
    memcpy(named, at, sizeof named);
    if (!tpi_follow_index(op, &self->numbering, self->kernel->channels,
                          tpi_index_at(self->indices, at), named))
        return NULL;
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        const tpi_axis *along = &op->window.axes[axis - TPI_D];
        const int64_t origin = tpi_axis_origin(along, at[axis]), x = named[axis];
        if (x < self->patch->begin[axis] || x >= self->patch->end[axis]) return NULL;
        if (!self->kernel->is_unpool && (x < origin || x - origin >= span_of(along, at[axis])))
            return NULL;
        plane += ((x - self->patch->begin[axis]) & (axis == self->axis ? self->row_mask : -1)) *
                 self->sums.strides[axis];
    }
    return plane;
}

/* The offset in the sums of a plane that starts a group. */
static int64_t group_offset(const scatter *self, const int64_t at[TPI_AXES], int64_t group_size) {
    return (at[TPI_N] - self->patch->begin[TPI_N]) * self->sums.strides[TPI_N] +
           (at[TPI_C] - self->patch->begin[TPI_C]) / group_size * self->sums.strides[TPI_C];
}

static void send_one_by_one(const scatter *self, const tpi_box *batch, const tpi_shape *shape,
                            const char *values) {
    for (int64_t i = 0, count = tpi_shape_elements(shape); i < count; i++) {
        int64_t at[TPI_AXES], channel = i % shape->group_size, rest = i / shape->group_size;
        for (int axis = TPI_W; axis >= 0; rest /= shape->counts[axis--])
            at[axis] = batch->begin[axis] +
                       rest % shape->counts[axis] * (axis == TPI_C ? shape->group_size : 1);
        char *plane =
            self->sums.data + group_offset(self, at, shape->group_size) + channel * self->sums.size;
        at[TPI_C] += channel;
        char *sum = at[TPI_C] < batch->end[TPI_C] ? locate_one(self, at, plane) : NULL;
        if (sum)
            deliver(self, false, sum, &(int32_t){0}, values + loaded_bytes(self->kernel) * i, 1);
    }
}

/* Sets what is the same for all batches of a patch. Returns false if vectors cannot locate it. */
static bool start_locator(const scatter *self, tpi_locator *locator) {
    const tpi_pool_op *op = self->kernel->op;
    const tpi_numbering *numbering = &self->numbering;
    const int64_t *counts = self->shape.counts,
                  image_unit = numbering->plane * self->kernel->channels;
    int64_t strides[TPI_AXES], places = self->shape.group_size;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        strides[axis] = self->sums.strides[axis] >> __builtin_ctzll((uint64_t)self->sums.size);
        places += (counts[axis] - 1) * strides[axis];
    }
    const bool is_flat = op->format != TP_INDEX_WINDOW,
               is_reversed = op->format == TP_INDEX_TENSOR_REVERSED;
    *locator = (tpi_locator){.is_flat = is_flat,
                             .is_reversed = is_reversed,
                             .is_simple = !is_reversed && numbering->radix[TPI_DEPTH] == 1 &&
                                          (is_flat || numbering->count < MAX_SMALL_NUMBER),
                             .count = (uint32_t)numbering->count,
                             .image_unit = (uint32_t)image_unit,
                             .channel_unit = (uint32_t)numbering->plane,
                             .image_stride = (uint32_t)strides[TPI_N],
                             .group_stride = (uint32_t)strides[TPI_C],
                             .channel_stride = 1};
    const double indices =
        (double)(counts[TPI_N] - 1) * (double)image_unit +
        (double)(counts[TPI_C] * self->shape.group_size) * (double)numbering->plane;
    bool fits =
        indices < MAX_VECTOR_NUMBER && tpi_max(numbering->count, places) < MAX_VECTOR_NUMBER;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &op->window.axes[i];
        locator->digits[i] =
            (tpi_digit){.origins = self->scratch->windows[i][0],
                        .lasts = self->scratch->windows[i][1],
                        .last = (int32_t)(counts[TPI_D + i] - 1),
                        .unit = (uint32_t)numbering->unit[i],
                        .reciprocal = 1 / (float)numbering->unit[i],
                        .dilation = (uint32_t)axis->dilation,
                        .mask = TPI_D + i == self->axis ? (uint32_t)self->row_mask : UINT32_MAX,
                        .stride = (uint32_t)strides[TPI_D + i]};
        locator->is_simple &= is_flat || axis->dilation == 1;
        const bool is_lowest = i == (is_reversed ? TPI_DEPTH : TPI_WIDTH);
        fits &= (axis->kernel - 1) * axis->dilation < MAX_VECTOR_NUMBER &&
                (is_lowest || (is_flat ? counts[TPI_D + i] : axis->kernel) < MAX_SMALL_NUMBER);
    }
    return fits;
}

static void tabulate_windows(const scatter *self, const tpi_box *batch, int spatial,
                             const tpi_digit *digit) {
    const tpi_axis *axis = &self->kernel->op->window.axes[spatial];
    const int64_t first = batch->begin[TPI_D + spatial],
                  begin = self->patch->begin[TPI_D + spatial];
    const int64_t count = tpi_box_extent(batch, TPI_D + spatial);
    const bool is_anywhere = has_no_windows(self->kernel);
    if (axis->adaptive && !is_anywhere) {
        for (int64_t o = 0; o < count; o++) {
            const tpi_taps taps = tpi_axis_taps(axis, first + o);
            digit->origins[o] = (int32_t)(taps.first - begin);
            digit->lasts[o] = (int32_t)(taps.first - begin + taps.count - 1);
        }
        return;
    }
    const int64_t origin = is_anywhere ? 0 : tpi_axis_origin(axis, first) - begin;
    const int64_t last = is_anywhere ? digit->last : origin + span_of(axis, first) - 1;
    const uint32_t step = is_anywhere ? 0 : (uint32_t)axis->stride;
    self->table->ramp(digit->origins, count, (uint32_t)origin, step);
    self->table->ramp(digit->lasts, count, (uint32_t)last, step);
}

static void store_rows(const scatter *self, const tpi_array *sums, const tpi_shape *shape) {
    tpi_array to = self->result;
    to.data += self->stored * to.strides[self->axis];
    tpi_nest nest = tpi_nest_of_arrays(&to, sums, shape);
    do {
        self->table->store(&nest, self->kernel->sum, self->kernel->result);
    } while (tpi_nest_advance(&nest));
}

/* Stores the rows before `begin`, and zeroes those before `end`. */
static void slide_to(scatter *self, int64_t begin, int64_t end) {
    const int64_t ring = self->row_mask < 0 ? INT64_MAX : self->row_mask + 1;
    tpi_shape shape = self->shape;
    while (self->stored < begin || self->zeroed < end) {
        const bool stores = self->stored < tpi_min(begin, self->zeroed);
        int64_t *row = stores ? &self->stored : &self->zeroed;
        const int64_t rows = (stores ? tpi_min(begin, self->zeroed) : end) - *row;
        const int64_t folded = *row & self->row_mask;
        const int64_t room = ring - tpi_max(folded, *row - self->stored);
        tpi_array sums = self->sums;
        sums.data += folded * sums.strides[self->axis];
        shape.counts[self->axis] = tpi_min(rows, room);
        if (!stores) tpi_clear_array(&sums, &shape);
        if (stores && !sums_in_result(self->kernel)) store_rows(self, &sums, &shape);
        *row += shape.counts[self->axis];
    }
}

static void slide_to_batch(scatter *self, const tpi_box *batch) {
    const tpi_axis *axis = &self->kernel->op->window.axes[self->axis - TPI_D];
    const int64_t begin = self->patch->begin[self->axis], end = self->patch->end[self->axis];
    const int64_t last = batch->end[self->axis] - 1;
    slide_to(self, tpi_clamp(tpi_axis_origin(axis, batch->begin[self->axis]), begin, end) - begin,
             tpi_clamp(tpi_axis_origin(axis, last) + span_of(axis, last), begin, end) - begin);
}

/* Planes of one value would leave a vector's other lanes empty, so they take their place. */
static void turn_planes_into_channels(tpi_locator *locator) {
    int64_t *counts = locator->shape.counts;
    if (locator->shape.group_size * counts[TPI_D] * counts[TPI_H] * counts[TPI_W] > 1) return;
    if (counts[TPI_C] == 1) {
        locator->group_stride = locator->image_stride;
        locator->channel_unit = locator->image_unit;
    }
    locator->shape.group_size = counts[TPI_C];
    locator->channel_stride = locator->group_stride;
    if (locator->image_stride == counts[TPI_C] * locator->group_stride &&
        locator->image_unit == counts[TPI_C] * locator->channel_unit) {
        locator->shape.group_size *= counts[TPI_N];
        counts[TPI_N] = 1;
    }
    counts[TPI_C] = 1;
}

/* Flat indices are loaded as distances from the patch's corner in the batch's first plane. */
static void send_by_vector(scatter *self, const tpi_box *batch, tpi_locator *locator,
                           const char *values) {
    scatter_scratch *scratch = self->scratch;
    int64_t base = (batch->begin[TPI_N] * self->kernel->channels + batch->begin[TPI_C]) *
                   self->numbering.plane;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        if (locator->is_flat) base += self->patch->begin[TPI_D + i] * self->numbering.unit[i];
        tabulate_windows(self, batch, i, &locator->digits[i]);
    }
    load_batch(self, scratch->indices, self->indices, batch, &locator->shape,
               self->indices->tensor.type, base);
    const int64_t offset = group_offset(self, batch->begin, locator->shape.group_size);
    const bool has_spare_places = !sums_in_result(self->kernel);
    locator->nowhere =
        has_spare_places ? (int32_t)((self->sums_bytes - offset) / self->sums.size) : INT32_MIN;
    tpi_locator turned = *locator;
    turn_planes_into_channels(&turned);
    const tpi_located found = self->table->locate(&turned, scratch->indices, scratch->places);
    if (has_no_windows(self->kernel)) {
        /* Such indices mostly ascend, so their rows are still in the cache from being zeroed. */
        const int64_t row = tpi_max(locator->digits[self->axis - TPI_D].stride, 1);
        slide_to(self, 0, tpi_min(found.furthest / row + 1, self->shape.counts[self->axis]));
    }
    deliver(self, found.has_misses && !has_spare_places, self->sums.data + offset, scratch->places,
            values, tpi_shape_elements(&locator->shape));
}

static void send_values(scatter *self) {
    const tpi_backward_kernel *kernel = self->kernel;
    tpi_box outputs = tpi_window_outputs(&kernel->op->window, self->patch);
    for (int axis = TPI_D; has_no_windows(kernel) && axis < TPI_AXES; axis++) {
        outputs.begin[axis] = 0;
        outputs.end[axis] = self->values->tensor.dims[axis];
    }
    if (tpi_box_is_empty(&outputs)) return;
    const tpi_shape all = tpi_shape_of(kernel->layout, &outputs);
    int64_t limits[TPI_AXES], room = BATCH / all.group_size;
    for (int axis = TPI_W; axis >= 0; axis--) {
        limits[axis] = room * (axis == TPI_C ? all.group_size : 1);
        room = tpi_max(room / all.counts[axis], 1);
    }
    const tpi_axis *sliding = &kernel->op->window.axes[self->axis - TPI_D];
    limits[self->axis] = tpi_min(limits[self->axis], all.counts[self->axis]);
    while (self->row_mask >= 0 &&
           tpi_axis_max_inputs(sliding, limits[self->axis]) > self->row_mask + 1)
        limits[self->axis] /= 2;
    tpi_locator locator;
    const bool by_vector = start_locator(self, &locator);
    tpi_box_cutter batches = tpi_first_part(kernel->layout, &outputs, limits);
    do {
        const tpi_box *batch = &batches.part;
        if (!has_no_windows(kernel)) {
            slide_to_batch(self, batch);
        } else if (!by_vector) {
            slide_to(self, 0, self->shape.counts[self->axis]);
        }
        locator.shape = tpi_shape_of(kernel->layout, batch);
        const char *values = loaded_bytes(kernel) == 8
                                 ? load_long_values(self, batch, &locator.shape)
                                 : load_batch(self, self->scratch->values, self->values, batch,
                                              &locator.shape, loaded_type(kernel), 0);
        if (by_vector) {
            send_by_vector(self, batch, &locator, values);
        } else {
            send_one_by_one(self, batch, &locator.shape, values);
        }
    } while (tpi_next_part(&batches));
}

void tpi_scatter_run(const tpi_backward_kernel *kernel, const tpi_view *result,
                     const tpi_view *values, const tpi_view *indices, const tpi_box *box,
                     void *workspace) {
    const int axis = sliding_axis(kernel);
    const int64_t ring = kernel->patch[axis];
    int64_t limits[TPI_AXES];
    memcpy(limits, kernel->patch, sizeof limits);
    if (is_ring(kernel, ring)) limits[axis] = tpi_mul_saturated(ring, RINGS_IN_PATCH);
    tpi_box_cutter patches = tpi_first_part(kernel->layout, box, limits);
    scatter self = {.kernel = kernel,
                    .table = tables[kernel->target],
                    .values = values,
                    .indices = indices,
                    .numbering = tpi_numbering_of(kernel->op),
                    .scratch = workspace,
                    .patch = &patches.part,
                    .axis = axis};
    do {
        self.shape = tpi_shape_of(kernel->layout, self.patch);
        self.sums = self.result = tpi_array_in_view(result, self.patch);
        const int64_t rows = self.shape.counts[axis];
        self.row_mask = rows > ring && !sums_in_result(kernel) ? ring - 1 : -1;
        self.zeroed = self.stored = 0;
        if (!sums_in_result(kernel)) {
            tpi_shape folded = self.shape;
            folded.counts[axis] = tpi_min(rows, ring);
            self.sums = tpi_dense_array(self.scratch->sums, tpi_sum_bytes(kernel->sum), &folded);
            self.sums_bytes = tpi_shape_elements(&folded) * self.sums.size;
            memset(self.sums.data + self.sums_bytes, 0, (size_t)(TPI_MAX_LANES * self.sums.size));
        }
        /* Several planes are small, and one memset takes them all. */
        if (self.shape.counts[TPI_N] * self.shape.counts[TPI_C] > 1 && self.row_mask < 0)
            slide_to(&self, 0, rows);
        send_values(&self);
        slide_to(&self, rows, rows);
    } while (tpi_next_part(&patches));
}
