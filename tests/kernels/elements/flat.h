/* One op on one dense row of chosen values. */
#ifndef TESTS_KERNELS_ELEMENTS_FLAT_H
#define TESTS_KERNELS_ELEMENTS_FLAT_H

#include "src/kernels/lower/elements.h"
#include "tests/support/buffer.h"
#include "tests/support/random.h"

/* The caller destroys the arrays that these return. */
ref_array flat_array(tp_type type, int64_t count);
ref_array flat_values(tp_type type, const double *values, int64_t count);

/* The values at which arithmetic in a type changes its behaviour, then `extra` random ones. */
ref_array flat_extremes(random_source *source, tp_type type, int64_t extra);

/* What the reference allows. `type` matters to a conversion alone. */
ref_array map_reference(const tpi_map_op *op, const ref_array *operands, tp_type type);

enum { FLAT_MAX_OPERANDS = 4 };

/* Makes a result from the operands' elements. */
typedef struct {
    tpi_elements (*lower)(tpi_ir_builder *ir, const tpi_elements *operands, const void *context);
    const void *context;
    int operand_count, lane_bytes;
} flat_formula;

/* One node. */
typedef struct {
    const tpi_map_op *op;
    tp_type type;
    int lane_bytes;
} flat_node;

flat_formula formula_of(const flat_node *node);

/* The fewest elements that fill a vector of any target. */
enum { FLAT_MIN_COUNT = 4 * TPI_MAX_LANES };

/* The caller destroys it. */
buffer flat_buffer(tp_type type, int64_t count);

/* Interprets the formula on buffers of at least FLAT_MIN_COUNT elements. Fails the test unless
 * generated code, if the target has any, gives the same bits, but for those of a NaN. */
void flat_compute(tpi_target target, flat_formula formula, const buffer *operands, buffer *result);

/* The same on arrays of any length. */
ref_array flat_apply(tpi_target target, flat_formula formula, const ref_array *operands,
                     tp_type type);

/* What one target computes, between guard pages. */
ref_array flat_run(tpi_target target, const tpi_map_op *op, const ref_array *operands,
                   tp_type type);

/* Fails the test unless every target's results are within `expected`, which it destroys, in lanes
 * of each width that the op may meet. */
void flat_expect(const tpi_map_op *op, const ref_array *operands, ref_array expected);

/* The same, against the reference. */
void flat_check(const tpi_map_op *op, const ref_array *operands, tp_type type);

#endif
