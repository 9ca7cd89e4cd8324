/* The lowerings of maps and sums. */
#include <string.h>

#include "src/kernels/fixed/sum.h"
#include "src/kernels/lower/elements.h"
#include "src/kernels/lower/lower.h"

static int define_map(tpi_funcs *funcs, const tpi_definition *node) {
    tpi_func map = {TPI_FUNC_MAP, node->result->type,
                    .argument_count = tpi_map_operands(&node->op->map), .map = node->op->map};
    memcpy(map.dims, node->result->dims, sizeof map.dims);
    memcpy(map.extents, node->extents, sizeof map.extents);
    memcpy(map.arguments, node->operands, sizeof node->operands);
    return tpi_func_add(funcs, &map);
}

/* A core runs two vector instructions in a cycle, and one is added for a load. */
static double map_cycles(const tpi_kernel_request *request) {
    const tpi_map_op *op = &request->op->map;
    const int instructions =
        1 + tpi_map_instructions(op, request->result->type, request->operand_types);
    return tpi_vector_count(request->result, tpi_layout_block(request->layout), request->target) *
           instructions * tpi_map_lane_bytes(op, request->result->type, request->operand_types) / 8;
}

const tpi_lowering tpi_lowering_map = {.define = define_map, .pipeline_cycles = map_cycles};

static void run_sum(const tpi_kernel_call *call) {
    tpi_sum_run(call->target, call->layout, call->result, call->operands[0], &call->op->sum,
                call->box, call->workspace);
}

/* Unless planes are dense, a sum over channels transposes its terms first. */
static double sum_cycles(const tpi_kernel_request *request) {
    const double vectors =
        tpi_vector_count(request->source, tpi_layout_block(request->layout), request->target);
    const bool transposes = request->op->sum.axis == TPI_C && request->layout != TP_NCSP;
    return transposes ? 2 * vectors : vectors;
}

static int64_t sum_workspace(const tpi_kernel *kernel, const tpi_op *op, tp_layout layout,
                             const int64_t extents[TPI_AXES], bool at_worst) {
    (void)kernel, (void)op;
    return tpi_sum_workspace(layout, extents, at_worst);
}

const tpi_lowering tpi_lowering_sum = {
    .run = run_sum,
    .method = "elementwise",
    .is_vectorized = true,
    .cycles = sum_cycles,
    .workspace = sum_workspace,
};
