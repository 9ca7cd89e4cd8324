/* The kernels that carry out an op on given types. */
#ifndef TILEPOOL_KERNELS_MAP_RECIPE_H
#define TILEPOOL_KERNELS_MAP_RECIPE_H

#include "src/kernels/map/nest.h"
#include "src/kernels/map/tables.h"
#include "src/kernels/target.h"

/* `compute` works on 32-bit elements. Any kernel may be NULL, when there is nothing to do. */
typedef struct {
    tpi_run_kernel compute;
    tpi_run_kernel convert[TPI_NEST_VIEWS]; /* to the result's type, then from each operand's */
} tpi_recipe;

static inline int tpi_map_operands(const tpi_map_op *op) {
    return op->kind == TPI_MAP_SELECT ? 3 : op->kind == TPI_MAP_BINARY ? 2 : 1;
}

/* `views` holds the result, then the operands. */
tpi_recipe tpi_recipe_for(tpi_target target, const tpi_map_op *op, const tpi_view *const *views);

#endif
