/* The lowerings of forward pools and their indices. */
#include "src/kernels/fixed/indices.h"
#include "src/kernels/fixed/lp_repair.h"
#include "src/kernels/fixed/reduce.h"
#include "src/kernels/fixed/reorder.h"
#include "src/kernels/lower/lower.h"
#include "src/kernels/lower/window.h"

/* A result has the source's type or f32. A maximum is found before it is converted, and the exact
 * average of integers goes through s32. */
static void legalize_pool(const tpi_kernel_request *request, tp_type *source, tp_type *result) {
    const tpi_pool_op *op = &request->op->pool;
    if (tpi_type_is_f8(*source)) *source = TP_F32;
    if (*result == *source || *result == TP_F32) return;
    const bool is_exact =
        tpi_type_is_integer(*result) && tpi_needs_exact_division(op, *source, *result);
    *result = op->kind == TP_POOL_MAX ? *source : is_exact ? TP_S32 : TP_F32;
}

static double pool_cycles(const tpi_kernel_request *request) {
    return tpi_reduce_pool_cycles(request->target, &request->op->pool, request->layout,
                                  request->source, request->has_indices);
}

/* Most pools touch little of it. */
static int64_t pool_workspace(const tpi_kernel *kernel, const tpi_op *op, tp_layout layout,
                              const int64_t extents[TPI_AXES], bool at_worst) {
    (void)kernel, (void)op, (void)layout, (void)extents;
    return at_worst ? tpi_reduce_workspace() : 0;
}

static void run_pool(const tpi_kernel_call *call) {
    tpi_reduce_pool(call->target, &call->op->pool, call->layout, call->result, call->indices,
                    call->operands[0], call->box, call->workspace);
}

const tpi_lowering tpi_lowering_pool = {
    .define = tpi_define_pool,
    .pipeline_cycles = tpi_pool_pipeline_cycles,
    .run = run_pool,
    .method = "a window at a time",
    .is_vectorized = true,
    .cycles = pool_cycles,
    .legalize_types = legalize_pool,
    .workspace = pool_workspace,
};

/* The pool's kernel writes the indices too. */
const tpi_lowering tpi_lowering_indices = {.run = NULL};

static void run_flat_indices(const tpi_kernel_call *call) {
    tpi_flatten_run(&call->op->pool, call->layout, call->result, call->operands[0], call->box);
}

static double flat_indices_cycles(const tpi_kernel_request *request) {
    return tpi_flatten_cycles(&request->op->pool, request->layout, request->result->dims);
}

const tpi_lowering tpi_lowering_flat_indices = {.define = tpi_define_flat_indices,
                                                .pipeline_cycles = tpi_flat_indices_pipeline_cycles,
                                                .run = run_flat_indices,
                                                .method = "flatten",
                                                .cycles = flat_indices_cycles};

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
