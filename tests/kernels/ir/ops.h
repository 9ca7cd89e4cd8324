/* Which ops a target has, and which immediates they take. */
#ifndef TESTS_KERNELS_IR_OPS_H
#define TESTS_KERNELS_IR_OPS_H

#include "src/kernels/ir/program.h"

/* Whether a back end with these features is asked to compute the op. */
static inline bool is_computed(tpi_ir_op op, tpi_ir_features features) {
    switch (op) {
    case TPI_IR_fma_f32:
    case TPI_IR_fma_f64:
    case TPI_IR_fnma_f32: return features.has_fma;
    case TPI_IR_round_to_f16: return features.has_f16;
    case TPI_IR_maximum_f64:
    case TPI_IR_maximum_f32: return features.has_maximum;
    case TPI_IR_blend_i32: return features.has_blend;
    case TPI_IR_lookup_i32: return features.group_bytes < features.vector_bytes;
    case TPI_IR_even_runs:
    case TPI_IR_odd_runs: return !features.has_lookup2;
    case TPI_IR_lookup2_i32:
    case TPI_IR_lookup2_i16: return features.has_lookup2;
    default: return !tpi_ir_is_constant(op) && !tpi_ir_has_access(op);
    }
}

typedef struct {
    int first, last;
} immediates;

static inline immediates immediates_of(tpi_ir_op op, tpi_ir_features features) {
    switch (op) {
    case TPI_IR_shl_i32:
    case TPI_IR_shr_u32:
    case TPI_IR_shr_s32: return (immediates){1, 31};
    case TPI_IR_slide_i32: return (immediates){1, features.vector_bytes / 4 - 1};
    case TPI_IR_slide_i8: return (immediates){1, features.group_bytes - 1};
    case TPI_IR_blend_i32: return (immediates){1, (1 << features.vector_bytes / 4) - 1};
    case TPI_IR_even_runs:
    case TPI_IR_odd_runs:
        return (immediates){4, features.vector_bytes == 2 * features.group_bytes ? 16 : 8};
    case TPI_IR_select:
    case TPI_IR_f32_to_f64:
    case TPI_IR_s32_to_f64: return (immediates){0, 1};
    default: return (immediates){0, 0};
    }
}

static inline int next_immediate(tpi_ir_op op, int immediate) {
    return op == TPI_IR_even_runs || op == TPI_IR_odd_runs ? 2 * immediate : immediate + 1;
}

static inline bool same_features(tpi_ir_features a, tpi_ir_features b) {
    return a.vector_bytes == b.vector_bytes && a.group_bytes == b.group_bytes &&
           a.has_fma == b.has_fma && a.has_f16 == b.has_f16 && a.has_maximum == b.has_maximum &&
           a.has_blend == b.has_blend && a.has_lookup2 == b.has_lookup2;
}

#endif
