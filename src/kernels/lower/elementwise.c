/* The lowerings of maps and sums. */
#include "src/kernels/lower/lower.h"
#include "src/kernels/map/parts.h"

/* Where every operand has the result's blocks, an elementwise kernel runs over their padding too,
 * which is zeroed afterwards. Its runs are then dense, and need no gathering. */
static tpi_box box_with_padding(const tpi_kernel_call *call) {
    const int64_t channels = call->result->tensor.dims[TPI_C], block = call->result->tensor.block;
    tpi_box box = *call->box;
    if (box.end[TPI_C] != channels || channels == 1) return box;
    for (int i = 0; i < TPI_OPERANDS && call->operands[i]; i++) {
        const tpi_tensor *operand = &call->operands[i]->tensor;
        if (operand->dims[TPI_C] > 1 && operand->block != block) return box;
    }
    box.end[TPI_C] = (channels + block - 1) & -block;
    return box;
}

static tpi_far_views uncached_views(const tpi_kernel_call *call) {
    return call->cache.prefetch_operands << 1 | call->cache.nontemporal;
}

static void run_map(const tpi_kernel_call *call) {
    const tpi_box box = box_with_padding(call);
    tpi_map_run(call->target, &call->op->map, call->result, call->operands, &box,
                uncached_views(call), call->workspace);
}

/* A map takes about a cycle for each vector. */
static double map_cycles(const tpi_kernel_request *request) {
    return tpi_vector_count(request->result, tpi_layout_block(request->layout), request->target);
}

/* Most maps touch few of their buffers. */
static int64_t map_workspace(const tpi_kernel *kernel, const tpi_op *op, tp_layout layout,
                             const int64_t extents[TPI_AXES], bool at_worst) {
    (void)kernel, (void)op, (void)layout, (void)extents;
    return at_worst ? tpi_map_workspace() : 0;
}

const tpi_lowering tpi_lowering_map = {
    .run = run_map,
    .method = "elementwise",
    .is_vectorized = true,
    .cycles = map_cycles,
    .workspace = map_workspace,
};

static void run_sum(const tpi_kernel_call *call) {
    tpi_sum_run(call->target, call->layout, call->result, call->operands[0], call->op->axis,
                call->box, call->workspace);
}

/* Unless planes are dense, a sum over channels takes its terms one element at a time. */
static double sum_cycles(const tpi_kernel_request *request) {
    const double vectors =
        tpi_vector_count(request->source, tpi_layout_block(request->layout), request->target);
    const bool is_scalar = request->op->axis == TPI_C && request->layout != TP_NCSP;
    return is_scalar ? vectors * (double)tpi_target_lanes(request->target) : vectors;
}

static int64_t sum_workspace(const tpi_kernel *kernel, const tpi_op *op, tp_layout layout,
                             const int64_t extents[TPI_AXES], bool at_worst) {
    (void)kernel, (void)op, (void)at_worst;
    return tpi_sum_workspace(layout, extents);
}

const tpi_lowering tpi_lowering_sum = {
    .run = run_sum,
    .method = "elementwise",
    .is_vectorized = true,
    .cycles = sum_cycles,
    .workspace = sum_workspace,
};
