/* Elementwise ops and conversions, as instructions of a row program. */
#ifndef TILEPOOL_KERNELS_LOWER_ELEMENTS_H
#define TILEPOOL_KERNELS_LOWER_ELEMENTS_H

#include "src/base/op.h"
#include "src/kernels/ir/builder.h"

/* A vector of elements of one type, as a load of tpi_element_of(type) gives them and a store takes
 * them: an integer's value, an f16's value as an f32 where the target has_f16, and else the bits. A
 * lane of 8 bytes has a narrower element in each half, as a lane of 4 would have it. */
typedef struct {
    tpi_ir_value value;
    tp_type type;
} tpi_elements;

/* Gives what loads and stores move for a type. One of 8 bytes takes two such elements. */
tpi_ir_element tpi_element_of(const tpi_ir_features *features, tp_type type);

/* Exact, except for an s32 beyond 2^24. Neither this nor the next takes f64, u32, s64 or u64. */
tpi_ir_value tpi_lower_to_f32(tpi_ir_builder *ir, tpi_elements x);

/* Rounds as docs/semantics.md says. `overflow` matters to f8 alone. */
tpi_elements tpi_lower_from_f32(tpi_ir_builder *ir, tpi_ir_value x, tp_type type,
                                tp_overflow overflow);

/* `lane_bytes` is at least tpi_map_lane_bytes. */
tpi_elements tpi_lower_map(tpi_ir_builder *ir, const tpi_map_op *op, tp_type type,
                           const tpi_elements *operands, int lane_bytes);

/* The narrowest lanes in which the op can be computed. */
int tpi_map_lane_bytes(const tpi_map_op *op, tp_type type, const tp_type *operands);

/* Estimates, without building them, the instructions that tpi_lower_map adds. */
int tpi_map_instructions(const tpi_map_op *op, tp_type type, const tp_type *operands);

#endif
