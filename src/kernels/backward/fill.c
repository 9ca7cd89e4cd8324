/* The average of a whole plane gives every element the same share. */
#include <math.h>

#include "src/kernels/backward/job.h"

static double cycles(const tpi_backward_kernel *kernel, int64_t lanes, int64_t vector) {
    const tpi_backward_request *request = &kernel->request;
    if (request->op->kind == TP_POOL_MAX || request->result == TP_S32) return INFINITY;
    int64_t elements = lanes;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &request->op->window.axes[i];
        if (axis->out != 1 || tpi_axis_taps(axis, 0).count != axis->in) return INFINITY;
        elements *= axis->in;
    }
    return tpi_vectors(elements, vector) + 5;
}

static int64_t workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                         bool at_worst) {
    (void)at_worst;
    int64_t bytes = 0;
    tpi_reserve(&bytes, tpi_lanes_of(kernel->request.layout, extents[TPI_C]), sizeof(float));
    return bytes;
}

static void run(const tpi_backward_job *job) {
    double divisor = 1;
    for (int i = 0; i < TPI_SPATIAL; i++) divisor *= (double)tpi_pool_divisor(job->op, i, 0);
    const int64_t depth_stride = job->result->tensor.strides[TPI_D];
    for (tpi_box part = {0}; tpi_next_channels(job, INT64_MAX, &part);) {
        const tpi_box pixel = tpi_window_outputs(&job->op->window, &part);
        const tpi_patch from = tpi_patch_of(job, job->values, &pixel);
        tpi_patch to = tpi_patch_of(job, job->result, &part);
        int64_t depths = tpi_box_extent(&part, TPI_D);
        if (depth_stride == tpi_mul_saturated(to.rows, to.row)) {
            to.rows *= depths;
            depths = 1;
        }
        for (char *first = to.data; depths-- > 0;) {
            to.data = first + depths * depth_stride;
            job->table->fill(&to, &from, (float)(1 / divisor), (float *)job->workspace,
                             job->streams);
        }
    }
}

const tpi_method tpi_fill_method = {
    cycles, workspace, run, {"fill across channels", "fill along width"}};
