/* The lowerings of the kinds that only hold or move elements. */
#include "src/kernels/lower/lower.h"
#include "src/kernels/map/parts.h"

static const int64_t corner[TPI_AXES];

/* These values are there before the first stage, so nothing runs. */
const tpi_lowering tpi_lowering_input = {.run = NULL};
const tpi_lowering tpi_lowering_constant = {.run = NULL};

static void run_copy(const tpi_kernel_call *call) {
    (call->cache.nontemporal ? tpi_stream_run : tpi_reorder_run)(call->target, call->result,
                                                                 call->operands[0], call->box);
}

const tpi_lowering tpi_lowering_output = {run_copy, "reorder", .is_vectorized = true};
const tpi_lowering tpi_lowering_reorder = {run_copy, "reorder", .is_vectorized = true};

static void run_slice(const tpi_kernel_call *call) {
    tpi_copy_between(call->target, call->result, corner, call->operands[0], call->op->origin,
                     call->box, false);
}

const tpi_lowering tpi_lowering_slice = {run_slice, "reorder", .is_vectorized = true};

/* The box counts from the part's origin, and the result is the whole concat. */
static void run_concat(const tpi_kernel_call *call) {
    const int64_t *origin = call->op->origin;
    tpi_copy_between(call->target, call->result, origin, call->operands[0], corner, call->box,
                     call->cache.nontemporal);
    tpi_box in_whole = *call->box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        in_whole.begin[axis] += origin[axis];
        in_whole.end[axis] += origin[axis];
    }
    tpi_zero_padding(call->target, call->result, &in_whole);
}

static bool always(const tpi_kernel *kernel) {
    (void)kernel;
    return true;
}

const tpi_lowering tpi_lowering_concat = {run_concat, "reorder", .is_vectorized = true,
                                          .zeroes_padding = always};
