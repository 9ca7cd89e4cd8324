/* Picks a method and a target, and hands a box to them. */
#include <math.h>

#include "src/kernels/backward/job.h"

#define DECLARE(name, isa, lanes) extern const tpi_backward_table tpi_backward_table_##name;
#define TABLE(name, isa, lanes) &tpi_backward_table_##name,
TPI_EACH_TARGET(DECLARE)
static const tpi_backward_table *const tables[] = {TPI_EACH_TARGET(TABLE)};

static const tpi_method *const methods[] = {[TPI_BACKWARD_FILL] = &tpi_fill_method,
                                            [TPI_BACKWARD_GATHER] = &tpi_gather_method,
                                            [TPI_BACKWARD_ROLL] = &tpi_roll_method,
                                            [TPI_BACKWARD_SPREAD] = &tpi_spread_method,
                                            [TPI_BACKWARD_SCATTER] = &tpi_scatter_method};

/* The layout pass weighs a kernel against conversions. A kernel's arithmetic overlaps its wait for
 * memory, and a conversion's adds to it. */
static const double overlap = 0.55;

tpi_backward_kernel tpi_backward_weigh(const tpi_backward_request *request,
                                       tpi_backward_method method, tpi_target target) {
    const int64_t lanes = tpi_max(tpi_lanes_of(request->layout, request->channels), 1);
    tpi_backward_kernel kernel = {*request, method, target, tables[target], 0};
    kernel.cycles = methods[method]->cycles(&kernel, lanes, tpi_target_lanes(target)) * overlap *
                    tpi_vectors(tpi_max(request->channels, 1), lanes);
    return kernel;
}

/* Across channels, a narrower target may fill its vectors where the widest does not. */
tpi_backward_kernel tpi_backward_choose(const tpi_backward_request *request, tpi_target most) {
    const int64_t lanes = tpi_lanes_of(request->layout, request->channels);
    const tpi_target targets[] = {lanes == 1 ? most : tpi_target_fitting(most, lanes), most};
    tpi_backward_kernel best = {.cycles = INFINITY};
    for (int i = 0; i < 2; i++) {
        for (tpi_backward_method method = 0; method < TPI_BACKWARD_METHODS; method++) {
            tpi_backward_kernel kernel = tpi_backward_weigh(request, method, targets[i]);
            if (kernel.cycles < best.cycles) best = kernel;
        }
    }
    return best;
}

const char *tpi_backward_kernel_name(const tpi_backward_kernel *kernel) {
    return methods[kernel->method]->names[kernel->request.layout == TP_NCSP];
}

int64_t tpi_backward_workspace(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                               bool at_worst) {
    return methods[kernel->method]->workspace(kernel, extents, at_worst);
}

void tpi_backward_run(const tpi_backward_kernel *kernel, const tpi_backward_views *views,
                      const tpi_box *box, void *workspace) {
    const tpi_pool_op *op = kernel->request.op;
    tpi_backward_job job = {.kernel = kernel,
                            .op = op,
                            .table = kernel->table,
                            .values = views->values,
                            .indices = views->indices,
                            .result = views->result,
                            .streams = views->streams,
                            .box = *box,
                            .outputs = *box,
                            .workspace = workspace};
    if (kernel->request.unpool && op->format != TP_INDEX_WINDOW) {
        for (int i = 0; i < TPI_SPATIAL; i++) {
            job.outputs.begin[TPI_D + i] = 0;
            job.outputs.end[TPI_D + i] = op->window.axes[i].out;
        }
    } else {
        job.outputs = tpi_window_outputs(&op->window, box);
    }
    methods[kernel->method]->run(&job);
    if (job.streams) job.table->finish_streams();
}
