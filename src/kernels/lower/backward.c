/* The lowerings of backward pools, unpool and pick. */
#include "src/kernels/fixed/indices.h"
#include "src/kernels/lower/window.h"

static bool scatters(const tpi_backward_kernel *kernel) {
    return kernel->is_unpool || kernel->op->kind == TP_POOL_MAX;
}

static tpi_kernel choose(const tpi_kernel_request *request, bool is_unpool) {
    tpi_backward_kernel kernel = {.op = &request->op->pool,
                                  .is_unpool = is_unpool,
                                  .values = request->source->type,
                                  .result = request->result->type,
                                  .layout = request->layout,
                                  .channels = request->result->dims[TPI_C],
                                  .target = request->target};
    (scatters(&kernel) ? tpi_scatter_prepare : tpi_spread_prepare)(&kernel);
    return (tpi_kernel){kernel.target, scatters(&kernel) ? "scatter" : "spread",
                        .backward = kernel};
}

static tpi_kernel choose_backward(const tpi_kernel_request *request) {
    return choose(request, false);
}

static tpi_kernel choose_unpool(const tpi_kernel_request *request) { return choose(request, true); }

static double backward_cycles(const tpi_kernel_request *request) {
    return (double)request->result->dims[TPI_N] * choose_backward(request).backward.cycles;
}

static double unpool_cycles(const tpi_kernel_request *request) {
    return (double)request->result->dims[TPI_N] * choose_unpool(request).backward.cycles;
}

static int64_t workspace(const tpi_kernel *kernel, const tpi_op *op, tp_layout layout,
                         const int64_t extents[TPI_AXES], bool at_worst) {
    (void)op, (void)layout;
    const tpi_backward_kernel *own = &kernel->backward;
    return scatters(own) ? tpi_scatter_workspace(own, extents, at_worst)
                         : tpi_spread_workspace(own, extents);
}

static void run(const tpi_kernel_call *call) {
    const tpi_backward_kernel *kernel = &call->kernel->backward;
    const tpi_view *values = call->operands[0], *indices = call->operands[1];
    if (scatters(kernel)) {
        tpi_scatter_run(kernel, call->result, values, indices, call->box, call->workspace);
    } else {
        tpi_spread_run(kernel, call->result, values, call->box, call->workspace);
    }
}

static void legalize_backward(const tpi_kernel_request *request, tp_type *source, tp_type *result) {
    (void)request;
    if (*source == TP_F64 || *result == TP_F64) *source = *result = TP_F64;
}

const tpi_lowering tpi_lowering_backward = {
    .define = tpi_define_backward,
    .pipeline_cycles = tpi_backward_pipeline_cycles,
    .run = run,
    .choose = choose_backward,
    .cycles = backward_cycles,
    .legalize_types = legalize_backward,
    .workspace = workspace,
};

/* Unpool moves bits, so its values must have the result's type. */
static void legalize_unpool(const tpi_kernel_request *request, tp_type *source, tp_type *result) {
    *source = *result = request->result->type;
}

const tpi_lowering tpi_lowering_unpool = {
    .run = run,
    .choose = choose_unpool,
    .cycles = unpool_cycles,
    .legalize_types = legalize_unpool,
    .workspace = workspace,
};

static void run_pick(const tpi_kernel_call *call) {
    tpi_pick_run(&call->op->pool, call->result, call->operands[0], call->operands[1], call->box);
}

const tpi_lowering tpi_lowering_pick = {.run = run_pick, .method = "pick"};
