/* Any max backward, and unpool. A patch is zeroed, and the values that may reach it come a batch
 * at a time, in row-major order. Vectors turn their indices into places, and a scalar loop adds or
 * stores each value there. So the cost for each value does not depend on the window. */
#include <string.h>

#include "src/kernels/fixed/indices.h"
#include "src/kernels/fixed/patch.h"

enum {
    BATCH = 1024,
    PATCH_BYTES = 64 << 10,
    /* Vectors count in 32 bits, and estimate their quotients in f32. */
    MAX_VECTOR_NUMBER = 1 << 30,
    MAX_VECTOR_DIGIT = 1 << 21
};

typedef struct {
    int32_t values[BATCH + TPI_MAX_LANES], indices[BATCH + TPI_MAX_LANES];
    int32_t places[BATCH + TPI_MAX_LANES], windows[TPI_SPATIAL][2][BATCH + TPI_MAX_LANES];
    char sums[];
} scatter_scratch;

typedef struct {
    const tpi_backward_kernel *kernel;
    const tpi_backward_table *table;
    const tpi_view *values, *indices;
    tpi_numbering numbering;
    scatter_scratch *scratch;
    const tpi_box *patch;
    tpi_array sums; /* of the patch */
} scatter;

static bool has_no_windows(const tpi_backward_kernel *kernel) {
    return kernel->is_unpool && kernel->op->format != TP_INDEX_WINDOW;
}

static bool sums_in_result(const tpi_backward_kernel *kernel) {
    return kernel->sum == TPI_SUM_NONE || (kernel->sum == TPI_SUM_F32 && kernel->result == TP_F32);
}

static tpi_sum_type sum_type(const tpi_backward_kernel *kernel) {
    if (kernel->is_unpool) return TPI_SUM_NONE;
    int64_t terms = 1;
    for (int i = 0; i < TPI_SPATIAL; i++)
        terms *= tpi_axis_max_outputs(&kernel->op->window.axes[i], 1);
    if (terms == 1 && kernel->values == kernel->result) return TPI_SUM_NONE;
    if (kernel->result == TP_S32) return TPI_SUM_S64;
    return terms - 1 > TPI_MAX_ADDITIONS ? TPI_SUM_F64 : TPI_SUM_F32;
}

static int64_t patch_bytes(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES]) {
    const tpi_shape shape = tpi_shape_of_extents(kernel->layout, extents);
    return tpi_mul_saturated(tpi_shape_elements(&shape), sums_in_result(kernel)
                                                             ? tpi_type_bytes(kernel->result)
                                                             : tpi_sum_bytes(kernel->sum));
}

/* Neighbouring windows often share their maximum, and with one lane their additions then queue. */
static double estimate_cycles(const tpi_backward_kernel *kernel, const tpi_shape *image) {
    const tpi_axis *axes = kernel->op->window.axes, *width = &axes[TPI_WIDTH];
    const int64_t vector = tpi_target_lanes(kernel->target), lanes = image->lanes;
    const bool queues =
        lanes == 1 && kernel->sum != TPI_SUM_NONE && width->kernel / 2 > width->stride;
    const double vectors = lanes == 1 ? (double)tpi_ceil_div(width->out, vector)
                                      : (double)width->out * (double)tpi_ceil_div(lanes, vector);
    const double row = (double)width->out * (double)lanes * (queues ? 3 : 1.3) + vectors * 10;
    const double rows = (double)axes[TPI_DEPTH].out * (double)axes[TPI_HEIGHT].out;
    return (double)image->counts[TPI_C] * rows * row +
           (double)tpi_shape_elements(image) / (double)vector * (sums_in_result(kernel) ? 1.5 : 5);
}

void tpi_scatter_prepare(tpi_backward_kernel *kernel) {
    const tpi_axis *axes = kernel->op->window.axes;
    const int64_t dims[] = {1, kernel->channels, axes[0].in, axes[1].in, axes[2].in};
    const tpi_shape image = tpi_shape_of_extents(kernel->layout, dims);
    if (image.lanes > 1) kernel->target = tpi_target_fitting(kernel->target, image.lanes);
    kernel->sum = sum_type(kernel);
    tpi_choose_patch(kernel, PATCH_BYTES, patch_bytes);
    if (has_no_windows(kernel)) memcpy(&kernel->patch[TPI_D], &dims[TPI_D], 3 * sizeof *dims);
    kernel->cycles = estimate_cycles(kernel, &image);
}

int64_t tpi_scatter_workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES]) {
    int64_t patch[TPI_AXES], bytes = sizeof(scatter_scratch);
    for (int axis = 0; axis < TPI_AXES; axis++)
        patch[axis] = tpi_min(extents[axis], kernel->patch[axis]);
    const tpi_shape shape = tpi_shape_of_extents(kernel->layout, patch);
    if (!sums_in_result(kernel))
        tpi_reserve(&bytes, tpi_shape_elements(&shape), tpi_sum_bytes(kernel->sum));
    return bytes;
}

/* Without a sum, values are loaded as a type of their size whose bits survive. */
static tp_type loaded_type(const tpi_backward_kernel *kernel) {
    const int64_t size = tpi_type_bytes(kernel->values);
    if (kernel->sum != TPI_SUM_NONE || size == 4) return kernel->values;
    return size == 2 ? TP_BF16 : TP_U8;
}

static inline float float_at(const int32_t *bits) {
    float number;
    memcpy(&number, bits, sizeof number);
    return number;
}

#define FOR_EACH_PLACE(type, update)                                                               \
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) {                                  \
        if (__builtin_expect(places[i] >= 0, 1)) ((type *)sums)[places[i]] update;                 \
    }

static void deliver(const scatter *self, void *sums, const int32_t *places, const int32_t *values,
                    int64_t count) {
    switch (self->kernel->sum) {
    case TPI_SUM_F32: FOR_EACH_PLACE(float, += float_at(&values[i])) return;
    case TPI_SUM_F64: FOR_EACH_PLACE(double, += float_at(&values[i])) return;
    case TPI_SUM_S64: FOR_EACH_PLACE(int64_t, += values[i]) return;
    case TPI_SUM_NONE: break;
    }
    switch (self->sums.size) {
    case 1: FOR_EACH_PLACE(uint8_t, = (uint8_t)values[i]) return;
    case 2: FOR_EACH_PLACE(uint16_t, = (uint16_t)((uint32_t)values[i] >> 16)) return;
    default: FOR_EACH_PLACE(int32_t, = values[i]) return;
    }
}

static int64_t span_of(const tpi_axis *axis, int64_t output) {
    return axis->adaptive ? tpi_axis_taps(axis, output).count
                          : (axis->kernel - 1) * axis->dilation + 1;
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
        plane += (x - self->patch->begin[axis]) * self->sums.strides[axis];
    }
    return plane;
}

/* The offset in the sums of a plane that starts a group. */
static int64_t group_offset(const scatter *self, const int64_t at[TPI_AXES], int64_t lanes) {
    return (at[TPI_N] - self->patch->begin[TPI_N]) * self->sums.strides[TPI_N] +
           (at[TPI_C] - self->patch->begin[TPI_C]) / lanes * self->sums.strides[TPI_C];
}

static void send_one_by_one(const scatter *self, const tpi_box *batch, const tpi_shape *shape) {
    for (int64_t i = 0, count = tpi_shape_elements(shape); i < count; i++) {
        int64_t at[TPI_AXES], lane = i % shape->lanes, rest = i / shape->lanes;
        for (int axis = TPI_W; axis >= 0; rest /= shape->counts[axis--])
            at[axis] = batch->begin[axis] +
                       rest % shape->counts[axis] * (axis == TPI_C ? shape->lanes : 1);
        char *plane =
            self->sums.data + group_offset(self, at, shape->lanes) + lane * self->sums.size;
        at[TPI_C] += lane;
        char *sum = at[TPI_C] < batch->end[TPI_C] ? locate_one(self, at, plane) : NULL;
        if (sum) deliver(self, sum, &(int32_t){0}, &self->scratch->values[i], 1);
    }
}

/* Sets what is the same for all batches of a patch. Returns false if vectors cannot locate it. */
static bool start_locator(const scatter *self, const tpi_shape *shape, tpi_locator *locator) {
    const tpi_pool_op *op = self->kernel->op;
    const tpi_numbering *numbering = &self->numbering;
    const int64_t image_unit = numbering->plane * self->kernel->channels;
    *locator = (tpi_locator){.is_flat = op->format != TP_INDEX_WINDOW,
                             .is_reversed = op->format == TP_INDEX_TENSOR_REVERSED,
                             .image_unit = (uint32_t)image_unit,
                             .channel_unit = (uint32_t)numbering->plane};
    locator->is_deep = locator->is_reversed || numbering->radix[TPI_DEPTH] > 1;
    int64_t last_place = shape->lanes;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t stride =
            self->sums.strides[axis] >> __builtin_ctzll((uint64_t)self->sums.size);
        locator->strides[axis] = (uint32_t)stride;
        last_place += (shape->counts[axis] - 1) * stride;
    }
    const double indices = (double)(shape->counts[TPI_N] - 1) * (double)image_unit +
                           (double)(shape->counts[TPI_C] * shape->lanes) * (double)numbering->plane;
    bool fits =
        indices < MAX_VECTOR_NUMBER && tpi_max(numbering->count, last_place) < MAX_VECTOR_NUMBER;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &op->window.axes[i];
        const int64_t extent = shape->counts[TPI_D + i];
        locator->digits[i] =
            (tpi_digit){self->scratch->windows[i][0], self->scratch->windows[i][1],
                        (uint32_t)numbering->unit[i],
                        locator->is_flat ? 1 : (uint32_t)axis->dilation, (uint32_t)extent};
        const bool is_lowest = i == (locator->is_reversed ? TPI_DEPTH : TPI_WIDTH);
        fits &= (axis->kernel - 1) * axis->dilation < MAX_VECTOR_NUMBER &&
                (is_lowest || (locator->is_flat ? extent : axis->kernel) < MAX_VECTOR_DIGIT);
    }
    return fits;
}

static void tabulate_windows(const scatter *self, const tpi_box *batch, int spatial,
                             const tpi_digit *digit) {
    const tpi_axis *axis = &self->kernel->op->window.axes[spatial];
    const int64_t first = batch->begin[TPI_D + spatial],
                  begin = self->patch->begin[TPI_D + spatial];
    const int64_t count = tpi_box_extent(batch, TPI_D + spatial);
    if (has_no_windows(self->kernel)) {
        self->table->ramp(digit->origins, count, 0, 0);
        self->table->ramp(digit->lengths, count, digit->extent, 0);
    } else if (axis->adaptive) {
        for (int64_t o = 0; o < count; o++) {
            const tpi_taps taps = tpi_axis_taps(axis, first + o);
            digit->origins[o] = (int32_t)(taps.first - begin);
            digit->lengths[o] = (int32_t)taps.count;
        }
    } else {
        const bool counts_taps = self->kernel->op->format == TP_INDEX_WINDOW;
        self->table->ramp(digit->origins, count, (uint32_t)(tpi_axis_origin(axis, first) - begin),
                          (uint32_t)axis->stride);
        self->table->ramp(digit->lengths, count,
                          (uint32_t)(counts_taps ? axis->kernel : span_of(axis, first)), 0);
    }
}

/* Flat indices are loaded as distances from the patch's corner in the batch's first plane. */
static void send_by_vector(const scatter *self, const tpi_box *batch, tpi_locator *locator) {
    scatter_scratch *scratch = self->scratch;
    int64_t base = (batch->begin[TPI_N] * self->kernel->channels + batch->begin[TPI_C]) *
                   self->numbering.plane;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        if (locator->is_flat) base += self->patch->begin[TPI_D + i] * self->numbering.unit[i];
        tabulate_windows(self, batch, i, &locator->digits[i]);
    }
    tpi_load_box(self->kernel, scratch->indices, self->indices, batch, self->indices->tensor.type,
                 base);
    self->table->locate(locator, scratch->indices, scratch->places);
    deliver(self, self->sums.data + group_offset(self, batch->begin, locator->shape.lanes),
            scratch->places, scratch->values, tpi_shape_elements(&locator->shape));
}

static void send_values(const scatter *self, const tpi_shape *patch_shape) {
    const tpi_backward_kernel *kernel = self->kernel;
    tpi_box outputs = tpi_window_outputs(&kernel->op->window, self->patch);
    for (int axis = TPI_D; has_no_windows(kernel) && axis < TPI_AXES; axis++) {
        outputs.begin[axis] = 0;
        outputs.end[axis] = self->values->tensor.dims[axis];
    }
    if (tpi_box_is_empty(&outputs)) return;
    const tpi_shape all = tpi_shape_of(kernel->layout, &outputs);
    int64_t limits[TPI_AXES], room = BATCH / all.lanes;
    for (int axis = TPI_W; axis >= 0; axis--) {
        limits[axis] = room * (axis == TPI_C ? all.lanes : 1);
        room = tpi_max(room / all.counts[axis], 1);
    }
    tpi_locator locator;
    const bool by_vector = start_locator(self, patch_shape, &locator);
    tpi_box_cutter batches = tpi_first_part(kernel->layout, &outputs, limits);
    do {
        const tpi_box *batch = &batches.part;
        locator.shape = tpi_shape_of(kernel->layout, batch);
        tpi_load_box(kernel, self->scratch->values, self->values, batch, loaded_type(kernel), 0);
        if (by_vector) {
            send_by_vector(self, batch, &locator);
        } else {
            send_one_by_one(self, batch, &locator.shape);
        }
    } while (tpi_next_part(&batches));
}

void tpi_scatter_run(const tpi_backward_kernel *kernel, const tpi_view *result,
                     const tpi_view *values, const tpi_view *indices, const tpi_box *box,
                     void *workspace) {
    tpi_box_cutter patches = tpi_first_part(kernel->layout, box, kernel->patch);
    scatter self = {.kernel = kernel,
                    .table = tpi_backward_table_of(kernel->target),
                    .values = values,
                    .indices = indices,
                    .numbering = tpi_numbering_of(kernel->op),
                    .scratch = workspace,
                    .patch = &patches.part};
    do {
        const tpi_shape shape = tpi_shape_of(kernel->layout, self.patch);
        const tpi_array to = tpi_array_in_view(result, self.patch);
        self.sums = sums_in_result(kernel)
                        ? to
                        : tpi_dense_array(self.scratch->sums, tpi_sum_bytes(kernel->sum), &shape);
        tpi_clear_array(&self.sums, &shape);
        send_values(&self, &shape);
        if (sums_in_result(kernel)) continue;
        tpi_nest nest = tpi_nest_of_arrays(&to, &self.sums, &shape);
        do {
            self.table->store(&nest, kernel->sum, kernel->result);
        } while (tpi_nest_advance(&nest));
    } while (tpi_next_part(&patches));
}
