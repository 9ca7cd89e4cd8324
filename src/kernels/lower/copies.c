/* The lowerings of the kinds that only hold or move elements. */
#include <math.h>

#include "src/kernels/fixed/reorder.h"
#include "src/kernels/lower/lower.h"

static const int64_t corner[TPI_AXES];

/* These values are there before the first stage, so nothing runs. */
const tpi_lowering tpi_lowering_input = {.run = NULL};
const tpi_lowering tpi_lowering_constant = {.run = NULL};

/* A permute or a reshape is its operand's memory. */
const tpi_lowering tpi_lowering_permute = {.run = NULL};
const tpi_lowering tpi_lowering_reshape = {.run = NULL};

static void run_copy(const tpi_kernel_call *call) {
    (call->nontemporal ? tpi_reorder_nontemporal : tpi_reorder_run)(call->target, call->result,
                                                                    call->operands[0], call->box);
}

const tpi_lowering tpi_lowering_output = {
    .run = run_copy, .method = "reorder", .is_vectorized = true};
const tpi_lowering tpi_lowering_reorder = {
    .run = run_copy, .method = "reorder", .is_vectorized = true};

static void run_slice(const tpi_kernel_call *call) {
    tpi_copy_between(call->target, call->result, corner, call->operands[0], call->op->origin,
                     call->box, false);
}

const tpi_lowering tpi_lowering_slice = {
    .run = run_slice, .method = "reorder", .is_vectorized = true};

/* The box counts from the part's origin, and the result is the whole concat. */
static void run_concat(const tpi_kernel_call *call) {
    const int64_t *origin = call->op->origin;
    tpi_copy_between(call->target, call->result, origin, call->operands[0], corner, call->box,
                     call->nontemporal);
    tpi_box in_whole = *call->box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        in_whole.begin[axis] += origin[axis];
        in_whole.end[axis] += origin[axis];
    }
    tpi_zero_padding(call->target, call->result, &in_whole);
}

static int define_concat(tpi_funcs *funcs, const tpi_definition *node) {
    (void)funcs;
    return node->operands[0];
}

/* A pipeline stores whole blocks, and does not keep the bits of an f16 NaN. Alone it is no better
 * than a copy. */
static double concat_pipeline_cycles(const tpi_kernel_request *request) {
    const tpi_tensor *part = request->source, *whole = request->result;
    const int64_t begin = request->op->origin[TPI_C], end = begin + part->dims[TPI_C];
    const bool fits = part->layout == whole->layout && part->layout != TP_STRIDED &&
                      begin % whole->block == 0 &&
                      (end % whole->block == 0 || end == whole->dims[TPI_C]);
    if (!fits || part->type == TP_F16 || part->type == TP_S64) return INFINITY;
    return tpi_vector_count(part, whole->block, request->target);
}

const tpi_lowering tpi_lowering_concat = {.define = define_concat,
                                          .pipeline_cycles = concat_pipeline_cycles,
                                          .run = run_concat,
                                          .method = "reorder",
                                          .is_vectorized = true,
                                          .zeroes_padding = true};
