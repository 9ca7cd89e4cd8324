/* The lowerings of the steps that end an Lp pool and its derivatives. Each copies what the fast
 * nodes gave, and repairs what left its type's range. See src/graph/ops/lp.c. */
#include "src/kernels/fixed/lp_repair.h"
#include "src/kernels/fixed/reorder.h"
#include "src/kernels/lower/lower.h"

static void run_lp(const tpi_kernel_call *call) {
    tpi_reorder_run(call->target, call->result, call->operands[TPI_LP_FAST], call->box);
    tpi_repair_lp(call->target, &call->op->pool, call->result, call->operands[TPI_LP_SOURCE],
                  call->box);
}

const tpi_lowering tpi_lowering_lp = {
    .run = run_lp, .method = "elementwise", .is_vectorized = true};

static void run_lp_gradient(const tpi_kernel_call *call) {
    const tpi_view *const *operands = call->operands;
    tpi_reorder_run(call->target, call->result, operands[TPI_LP_FAST], call->box);
    tpi_repair_lp_gradient(call->target, &call->op->pool, call->result, operands[TPI_LP_SOURCE],
                           operands[TPI_LP_NORMS], operands[TPI_LP_VECTOR], call->box);
}

const tpi_lowering tpi_lowering_lp_gradient = {
    .run = run_lp_gradient, .method = "elementwise", .is_vectorized = true};

static void run_lp_tangent(const tpi_kernel_call *call) {
    const tpi_view *const *operands = call->operands;
    tpi_reorder_run(call->target, call->result, operands[TPI_LP_FAST], call->box);
    tpi_repair_lp_tangent(call->target, &call->op->pool, call->result, operands[TPI_LP_SOURCE],
                          operands[TPI_LP_NORMS], operands[TPI_LP_VECTOR], call->box);
}

const tpi_lowering tpi_lowering_lp_tangent = {
    .run = run_lp_tangent, .method = "elementwise", .is_vectorized = true};
