/* One op on one dense row of chosen values. */
#ifndef TESTS_KERNELS_MAP_FLAT_H
#define TESTS_KERNELS_MAP_FLAT_H

#include "src/kernels/map/map.h"
#include "tests/reference/array.h"
#include "tests/support/random.h"

/* The caller destroys the arrays that these return. */
ref_array flat_array(tp_type type, int64_t count);
ref_array flat_values(tp_type type, const double *values, int64_t count);

/* The values at which arithmetic in f32 or s32 changes its behaviour, then `extra` random ones. */
ref_array flat_extremes(random_source *source, tp_type type, int64_t extra);

/* What the reference allows. `type` matters to a conversion alone. */
ref_array map_reference(const tpi_map_op *op, const ref_array *operands, tp_type type);

/* One for the whole process, against a guard page. */
void *map_workspace(void);

/* What one target computes, between guard pages. */
ref_array flat_run(tpi_target target, const tpi_map_op *op, const ref_array *operands,
                   tp_type type);

/* Fails the test unless every target's results are within `expected`, which it destroys. */
void flat_expect(const tpi_map_op *op, const ref_array *operands, ref_array expected);

/* The same, against the reference. */
void flat_check(const tpi_map_op *op, const ref_array *operands, tp_type type);

int operand_count(const tpi_map_op *op);

#endif
