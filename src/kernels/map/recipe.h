/* The kernels that carry out an op on given types. */
#ifndef TILEPOOL_KERNELS_MAP_RECIPE_H
#define TILEPOOL_KERNELS_MAP_RECIPE_H

#include "src/kernels/map/nest.h"
#include "src/kernels/map/tables.h"
#include "src/kernels/target.h"

typedef struct {
    int views;
    tpi_run_kernel compute;                 /* on 32-bit elements; NULL for a conversion */
    tpi_run_kernel convert[TPI_NEST_VIEWS]; /* to the result's type, then from each operand's */
} tpi_recipe;

/* `views` holds the result, then the operands. */
void tpi_recipe_for_op(tpi_target target, const tpi_map_op *op, const tpi_view *const *views,
                       tpi_recipe *recipe);

const tpi_binary_table *tpi_binary_kernels(tpi_target target);

#endif
