/* The conversions that the lowerings of ops share. */
#ifndef TILEPOOL_KERNELS_LOWER_CONVERT_H
#define TILEPOOL_KERNELS_LOWER_CONVERT_H

#include "src/kernels/lower/formulas.h"

tpi_ir_value tpi_lower_convert(tpi_ir_builder *ir, tpi_elements x, tp_type type,
                               tp_overflow overflow);

/* As tpi_lower_from_f32, for values that the type holds. A NaN has bits in its upper half. */
tpi_ir_value tpi_lower_from_exact_f32(tpi_ir_builder *ir, vec x, tp_type type);

/* Saturates integers that are within the range of `from` to that of `to`. */
vec tpi_lower_saturate(tpi_ir_builder *ir, vec x, tp_type from, tp_type to);

/* From f8 to its s8 keys, or back. */
tpi_ir_value tpi_lower_rekey(tpi_ir_builder *ir, tpi_elements x, tp_type type, int lane_bytes);

/* The element 1. */
vec tpi_lower_one(tpi_ir_builder *ir, tp_type type);

/* Gives a where the condition is not 0, and b elsewhere. */
vec tpi_lower_choose(tpi_ir_builder *ir, tpi_elements condition, vec a, vec b);

static inline bool tpi_is_small_integer(tp_type type) {
    return tpi_type_is_integer(type) && tpi_type_bytes(type) <= 2;
}

/* Whether a type's maps take lanes of 8 bytes. A u32 does, since its ops are those of s64. */
static inline bool tpi_is_long(tp_type type) { return tpi_type_bytes(type) == 8 || type == TP_U32; }

/* These take lanes of 8 bytes. The first is exact, except for integers beyond 2^53. */
vec tpi_lower_to_f64(tpi_ir_builder *ir, tpi_elements x);
vec tpi_lower_from_f64(tpi_ir_builder *ir, vec x, tp_type type, tp_overflow overflow);
vec tpi_lower_convert_long(tpi_ir_builder *ir, tpi_elements x, tp_type type, tp_overflow overflow);

/* Whether the lanes of a type's elements are f32. */
static inline bool tpi_has_f32_lanes(const tpi_ir_features *features, tp_type type) {
    return type == TP_F32 || (type == TP_F16 && features->has_f16);
}

#endif
