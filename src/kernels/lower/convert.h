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

/* Whether the lanes of a type's elements are f32. */
static inline bool tpi_has_f32_lanes(const tpi_ir_features *features, tp_type type) {
    return type == TP_F32 || (type == TP_F16 && features->has_f16);
}

#endif
