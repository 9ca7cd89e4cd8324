#include "src/kernels/backward/job.h"

#include "src/kernels/backward/flatten.h"

tpi_patch tpi_patch_of(const tpi_backward_job *job, const tpi_view *view, const tpi_box *part) {
    const tp_layout layout = job->kernel->request.layout;
    const tpi_tensor *tensor = &view->tensor;
    const int64_t channels = tpi_box_extent(part, TPI_C), lanes = tpi_lanes_of(layout, channels);
    const int64_t columns = tpi_box_extent(part, TPI_W);
    const bool dense = layout == TP_NCSP || columns == 1;
    return (tpi_patch){
        .type = tensor->type,
        .data = tpi_view_at(view, part->begin),
        .group = tensor->strides[TPI_C],
        .row = tensor->strides[TPI_H],
        .pixel = dense ? lanes * tpi_type_bytes(tensor->type) : tensor->strides[TPI_W],
        .groups =
            ((channels - 1) >> (layout == TP_NSPC ? 63 : __builtin_ctzll((uint64_t)lanes))) + 1,
        .rows = tpi_box_extent(part, TPI_H),
        .columns = columns,
        .lanes = lanes};
}

bool tpi_next_channels(const tpi_backward_job *job, int64_t channels, tpi_box *part) {
    const tpi_box *box = &job->box;
    int64_t image = part->begin[TPI_N], channel = part->end[TPI_C];
    if (channel == 0 || channel == box->end[TPI_C]) {
        image = channel ? image + 1 : box->begin[TPI_N];
        channel = box->begin[TPI_C];
    }
    *part = *box;
    part->begin[TPI_N] = image;
    part->end[TPI_N] = image + 1;
    part->begin[TPI_C] = channel;
    part->end[TPI_C] = channel + tpi_min(channels, box->end[TPI_C] - channel);
    return image < box->end[TPI_N];
}

int64_t tpi_divisor_bytes(const tpi_window *window, const int64_t extents[TPI_AXES]) {
    int64_t rows = tpi_axis_max_outputs(&window->axes[TPI_HEIGHT], extents[TPI_H]);
    int64_t columns = tpi_axis_max_outputs(&window->axes[TPI_WIDTH], extents[TPI_W]);
    int64_t floats = tpi_mul_saturated(tpi_add_saturated(columns, TPI_MAX_LANES), 2);
    return tpi_mul_saturated(tpi_add_saturated(floats, rows), sizeof(float));
}

static bool are_alike(const tpi_pool_op *op, int spatial, const tpi_box *outputs) {
    const tpi_axis *axis = &op->window.axes[spatial];
    const int64_t begin = outputs->begin[TPI_D + spatial], end = outputs->end[TPI_D + spatial];
    if (op->divisor || (begin >= axis->inner_begin && end <= axis->inner_end)) return true;
    return op->kind == TP_POOL_AVG_INCLUDE_PAD && !axis->adaptive &&
           tpi_pool_divisor(op, spatial, end - 1) == axis->kernel;
}

tpi_divisors tpi_tabulate_divisors(const tpi_backward_job *job, void *tables) {
    const tpi_pool_op *op = job->op;
    const tpi_box *outputs = &job->outputs;
    if (tpi_box_is_empty(outputs)) return (tpi_divisors){0};
    const int64_t begin = outputs->begin[TPI_W], end = outputs->end[TPI_W];
    const int64_t step = !are_alike(op, TPI_WIDTH, outputs), count = step ? end - begin : 1;
    float *rows = tables, *columns = rows + tpi_box_extent(outputs, TPI_H);
    float *reciprocals = columns + count + TPI_MAX_LANES;
    const tpi_axis *axes = op->window.axes;
    const float usual =
        (float)(op->divisor ? op->divisor : axes[TPI_DEPTH].kernel * axes[TPI_HEIGHT].kernel);
    const float depth = (float)tpi_pool_divisor(op, TPI_DEPTH, outputs->begin[TPI_D]);
    bool uniform = !step && are_alike(op, TPI_DEPTH, outputs);
    for (int64_t y = 0; y < tpi_box_extent(outputs, TPI_H); y++) {
        rows[y] = (float)tpi_pool_divisor(op, TPI_HEIGHT, outputs->begin[TPI_H] + y);
        uniform &= depth * rows[y] == usual;
    }
    for (int64_t x = 0; x < count + TPI_MAX_LANES; x++) {
        columns[x] = x < count ? (float)tpi_pool_divisor(op, TPI_WIDTH, begin + x) : columns[0];
        bool same = x > 0 && columns[x] == columns[x - 1];
        reciprocals[x] = same ? reciprocals[x - 1] : 1 / (usual * columns[x]);
    }
    return (tpi_divisors){.usual = usual,
                          .rows = uniform ? NULL : rows,
                          .columns = columns,
                          .reciprocals = reciprocals,
                          .step = step};
}

void tpi_stage_shares(const tpi_backward_job *job, const tpi_divisors *all, const tpi_box *part,
                      const tpi_cells *to) {
    const tpi_patch from = tpi_patch_of(job, job->values, part);
    const int64_t column = (part->begin[TPI_W] - job->outputs.begin[TPI_W]) * all->step;
    tpi_divisors own = *all;
    own.depth = (float)tpi_pool_divisor(job->op, TPI_DEPTH, part->begin[TPI_D]);
    if (own.rows) own.rows += part->begin[TPI_H] - job->outputs.begin[TPI_H];
    const tpi_axis *width = &job->op->window.axes[TPI_WIDTH];
    own.inner_begin = own.step ? tpi_max(width->inner_begin - part->begin[TPI_W], 0) : 0;
    own.inner_end =
        own.step ? tpi_min(width->inner_end - part->begin[TPI_W], from.columns) : from.columns;
    own.columns += column;
    own.reciprocals += column;
    job->table->stage_shares(&from, to, &own);
}

void tpi_stage_indices(const tpi_backward_job *job, const tpi_box *part, const tpi_cells *to,
                       bool relative) {
    const tpi_patch from = tpi_patch_of(job, job->indices, part);
    if (job->op->format == TP_INDEX_WINDOW) {
        job->table->stage(&from, to);
        return;
    }
    const tpi_numbering flat = tpi_numbering_of(job->op);
    const int64_t plane = part->begin[TPI_N] * job->result->tensor.dims[TPI_C] + part->begin[TPI_C];
    uint64_t first = (uint64_t)(plane * flat.plane), steps[TPI_SPATIAL] = {0};
    for (int i = 0; relative && i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &job->op->window.axes[i];
        first += (uint64_t)tpi_axis_origin(axis, part->begin[TPI_D + i]) * (uint64_t)flat.unit[i];
        steps[i] = (uint64_t)axis->stride * (uint64_t)flat.unit[i];
    }
    const tpi_origins origins = {first, (uint64_t)flat.plane * (uint64_t)from.lanes,
                                 steps[TPI_HEIGHT], steps[TPI_WIDTH], (uint64_t)flat.plane};
    job->table->stage_flat(&from, to, &origins);
}
