/* The lowerings of backward pools, unpool, and the kinds that only gradients have. */
#include "src/kernels/lower/lower.h"
#include "src/kernels/map/parts.h"
#include "src/kernels/repair/repair.h"

static tpi_kernel choose(const tpi_kernel_request *request, bool unpool) {
    const tpi_backward_request backward = {.op = &request->op->pool,
                                           .unpool = unpool,
                                           .values = request->source->type,
                                           .result = request->result->type,
                                           .layout = request->layout,
                                           .channels = request->result->dims[TPI_C]};
    const tpi_backward_kernel kernel = tpi_backward_choose(&backward, request->target);
    return (tpi_kernel){kernel.target, tpi_backward_kernel_name(&kernel), .backward = kernel};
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
    return tpi_backward_workspace(&kernel->backward, extents, at_worst);
}

static bool zeroes_padding(const tpi_kernel *kernel) {
    return tpi_backward_zeroes_padding(&kernel->backward);
}

static void run(const tpi_kernel_call *call) {
    const tpi_backward_views views = {call->operands[0], call->operands[1], call->result,
                                      call->cache.nontemporal};
    tpi_backward_run(&call->kernel->backward, &views, call->box, call->workspace);
}

const tpi_lowering tpi_lowering_backward = {
    .run = run,
    .choose = choose_backward,
    .cycles = backward_cycles,
    .workspace = workspace,
    .zeroes_padding = zeroes_padding,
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
    .zeroes_padding = zeroes_padding,
};

static void run_pick(const tpi_kernel_call *call) {
    tpi_pick_run(&call->op->pool, call->result, call->operands[0], call->operands[1], call->box);
}

const tpi_lowering tpi_lowering_pick = {.run = run_pick, .method = "pick"};

static void run_lp_gradient(const tpi_kernel_call *call) {
    const tpi_view *const *operands = call->operands;
    tpi_reorder_run(call->target, call->result, operands[TPI_LP_FAST], call->box);
    tpi_repair_lp_gradient(call->target, &call->op->pool, call->result, operands[TPI_LP_SOURCE],
                           operands[TPI_LP_NORMS], operands[TPI_LP_VECTOR], call->box);
}

const tpi_lowering tpi_lowering_lp_gradient = {
    .run = run_lp_gradient, .method = "elementwise", .is_vectorized = true};
