/* The lowerings of forward pools and their indices. */
#include <math.h>

#include "src/base/mask.h"
#include "src/kernels/fixed/indices.h"
#include "src/kernels/fixed/reduce.h"
#include "src/kernels/lower/convert.h"
#include "src/kernels/lower/lower.h"
#include "src/kernels/lower/window.h"

/* Row programs give an average of integers no result that is wider than s32. For such a result, and
 * for sliding sums that outgrow s32, they take their sums in f64, where that is exact. Long windows
 * that share no taps are faster on the prebuilt kernel, which reads the integers themselves. */
static bool sums_as_f64(const tpi_pool_op *op, tp_type source) {
    enum { MIN_LONG_TAPS = 64, EXACT_BITS = 50 };
    return ldexp((double)op->window.taps, 8 * (int)tpi_type_bytes(source) - EXACT_BITS) < 1 &&
           (op->window.taps < MIN_LONG_TAPS || tpi_windows_overlap(&op->window));
}

/* Most results have the source's type or f32. A maximum is found before it is converted, and the
 * exact average of integers goes through s32. */
static void legalize_pool(const tpi_kernel_request *request, tp_type *source, tp_type *result) {
    const tpi_pool_op *op = &request->op->pool;
    if (tpi_type_is_f8(*source)) *source = TP_F32;
    if (op->kind == TP_POOL_MAX) {
        if (*result != TP_F32 || tpi_is_long(*source)) *result = *source;
    } else if (tpi_type_is_float(*source)) {
        if (*result != *source) *result = *source == TP_F64 ? TP_F64 : TP_F32;
    } else if (*result == TP_BOOL) {
        *result = TP_S32;
    } else if ((tpi_is_long(*result) ||
                (!tpi_sums_fit_s32(op, *source) && tpi_windows_overlap(&op->window))) &&
               sums_as_f64(op, *source)) {
        *source = *result = TP_F64;
    } else if (*result != *source && !tpi_is_long(*result)) {
        const bool is_exact =
            tpi_type_is_integer(*result) && tpi_needs_exact_division(op, *source, *result);
        *result = is_exact ? TP_S32 : TP_F32;
    }
}

static double pool_cycles(const tpi_kernel_request *request) {
    return tpi_reduce_pool_cycles(request->target, &request->op->pool, request->layout,
                                  request->source, request->has_indices);
}

/* Most pools touch little of their workspace. */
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
    .is_direct = true,
};

/* Each run of a footprint takes a tap, and some are stored. */
static double footprint_cycles(const tpi_kernel_request *request) {
    const int64_t lanes =
        tpi_target_lanes(request->target) * 4 / tpi_type_bytes(request->source->type);
    return tpi_vectors_in(request->source, request->layout, lanes) *
           (2 + 1.5 * (double)request->op->pool.mask->runs);
}

const tpi_lowering tpi_lowering_footprint = {.define = tpi_define_pool,
                                             .pipeline_cycles = footprint_cycles};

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
