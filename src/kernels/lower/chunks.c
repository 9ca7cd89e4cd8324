/* The lowerings of the two halves of a long reduction. */
#include "src/kernels/fixed/reduce.h"
#include "src/kernels/lower/lower.h"

static void run_partials(const tpi_kernel_call *call) {
    tpi_reduce_chunks(call->target, &call->op->chunked, call->result, call->operands[0], call->box,
                      call->workspace);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the lowering fixes the signature. */
static void legalize_partials(const tpi_kernel_request *request, tp_type *source, tp_type *result) {
    (void)request, (void)result;
    if (tpi_type_is_f8(*source)) *source = TP_F32;
}

/* Most chunks touch little of their workspace. */
static int64_t partials_workspace(const tpi_kernel *kernel, const tpi_op *op, tp_layout layout,
                                  const int64_t extents[TPI_AXES], bool at_worst) {
    (void)kernel, (void)op, (void)layout, (void)extents;
    return at_worst ? tpi_reduce_workspace() : 0;
}

const tpi_lowering tpi_lowering_partials = {
    .run = run_partials,
    .method = "chunks",
    .is_vectorized = true,
    .legalize_types = legalize_partials,
    .workspace = partials_workspace,
};

static void run_combine(const tpi_kernel_call *call) {
    tpi_combine_chunks(&call->op->chunked, call->result, call->indices, call->operands[0],
                       call->box);
}

/* A maximum of integers stays exact until it is converted, and so does their rounded average. */
/* NOLINTNEXTLINE(readability-non-const-parameter): the lowering fixes the signature. */
static void legalize_combine(const tpi_kernel_request *request, tp_type *source, tp_type *result) {
    (void)source;
    const tpi_chunked_op *op = &request->op->chunked;
    const tp_type type = op->type;
    if (tpi_type_is_float(type)) {
        *result = type == TP_F64 ? TP_F64 : TP_F32;
    } else if (op->pool.kind == TP_POOL_MAX) {
        *result = tpi_type_bytes(type) < 4 ? TP_S32 : type;
    } else if (tpi_type_bytes(*result) < 4) {
        *result = tpi_type_is_integer(*result) ? TP_S32 : TP_F32;
    }
}

const tpi_lowering tpi_lowering_combine = {
    .run = run_combine,
    .method = "combine",
    .legalize_types = legalize_combine,
};
