/* What the lowerings of maps share. map.c computes in lanes of 32 bits and routes each node,
 * map_narrow.c in lanes of 8 or 16, and map64.c in lanes of 64. */
#ifndef TILEPOOL_KERNELS_LOWER_MAP_H
#define TILEPOOL_KERNELS_LOWER_MAP_H

#include "src/kernels/lower/convert.h"
#include "tables/types.h"

/* The operands after this one are conditions. */
static inline int tpi_last_value_operand(const tpi_map_op *op) {
    return op->kind == TPI_MAP_BINARY || op->kind == TPI_MAP_SELECT;
}

/* Gives `one` or 0. The type is f32, f64, s32 or s64. */
vec tpi_lower_compare(tpi_ir_builder *ir, tp_binary_op op, tp_type type, vec a, vec b, vec one);

/* Whether the node can be computed in lanes of 1 or 2 bytes. */
bool tpi_fits_narrow_lanes(const tpi_map_op *op, tp_type type, const tp_type *operands,
                           int lane_bytes);
vec tpi_lower_narrow_map(tpi_ir_builder *ir, const tpi_map_op *op, tp_type type,
                         const tpi_elements *operands, int lane_bytes);

/* Takes arithmetic and comparisons that have an f64, a u32, an s64 or a u64. */
vec tpi_lower_long_map(tpi_ir_builder *ir, const tpi_map_op *op, tp_type type,
                       const tpi_elements *operands);

#endif
