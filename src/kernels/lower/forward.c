/* The lowerings of forward pools and their indices. */
#include "src/kernels/fixed/indices.h"
#include "src/kernels/fixed/reorder.h"
#include "src/kernels/lower/lower.h"
#include "src/kernels/lower/window.h"
#include "src/kernels/repair/repair.h"

static tpi_pool_request pool_request(const tpi_kernel_request *request) {
    return (tpi_pool_request){.op = &request->op->pool,
                              .source = request->source->type,
                              .result = request->result->type,
                              .indices = request->has_indices,
                              .layout = request->layout,
                              .channels = request->result->dims[TPI_C]};
}

static void legalize_pool(const tpi_kernel_request *request, tp_type *source, tp_type *result) {
    tpi_pool_request pool = pool_request(request);
    tpi_pool_settle_types(&pool);
    *source = pool.source;
    *result = pool.result;
}

static tpi_kernel choose_pool(const tpi_kernel_request *request) {
    const tpi_pool_request pool = pool_request(request);
    const tpi_pool_kernel kernel = tpi_pool_choose(&pool, request->target);
    return (tpi_kernel){kernel.target, tpi_pool_kernel_name(&kernel), .pool = kernel};
}

static double pool_cycles(const tpi_kernel_request *request) {
    return (double)request->result->dims[TPI_N] * choose_pool(request).pool.cycles;
}

static int64_t pool_workspace(const tpi_kernel *kernel, const tpi_op *op, tp_layout layout,
                              const int64_t extents[TPI_AXES], bool at_worst) {
    (void)layout;
    return tpi_pool_workspace(&kernel->pool, &op->pool, extents, at_worst);
}

static void run_pool(const tpi_kernel_call *call) {
    const tpi_pool_views views = {call->operands[0],
                                  call->result,
                                  call->indices,
                                  .streams = call->cache.exceeds_l2,
                                  .bypasses = call->cache.nontemporal,
                                  .read_quirks = call->cache.read_quirks};
    tpi_pool_and_repair(&call->kernel->pool, &call->op->pool, &views, call->box, call->workspace);
}

const tpi_lowering tpi_lowering_pool = {
    .define = tpi_define_pool,
    .pipeline_cycles = tpi_pool_pipeline_cycles,
    .run = run_pool,
    .choose = choose_pool,
    .cycles = pool_cycles,
    .legalize_types = legalize_pool,
    .workspace = pool_workspace,
};

/* The pool's kernel writes the indices too. */
const tpi_lowering tpi_lowering_indices = {.run = NULL};

static void run_flat_indices(const tpi_kernel_call *call) {
    tpi_flatten_run(&call->op->pool, call->layout, call->result, call->operands[0], call->box);
}

const tpi_lowering tpi_lowering_flat_indices = {.run = run_flat_indices, .method = "flatten"};

static void run_lp(const tpi_kernel_call *call) {
    tpi_reorder_run(call->target, call->result, call->operands[TPI_LP_FAST], call->box);
    tpi_repair_lp(call->target, &call->op->pool, call->result, call->operands[TPI_LP_SOURCE],
                  call->box);
}

const tpi_lowering tpi_lowering_lp = {
    .run = run_lp, .method = "elementwise", .is_vectorized = true};

static void run_lp_tangent(const tpi_kernel_call *call) {
    const tpi_view *const *operands = call->operands;
    tpi_reorder_run(call->target, call->result, operands[TPI_LP_FAST], call->box);
    tpi_repair_lp_tangent(call->target, &call->op->pool, call->result, operands[TPI_LP_SOURCE],
                          operands[TPI_LP_NORMS], operands[TPI_LP_VECTOR], call->box);
}

const tpi_lowering tpi_lowering_lp_tangent = {
    .run = run_lp_tangent, .method = "elementwise", .is_vectorized = true};
