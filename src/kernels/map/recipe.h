/* The kernels that carry out an op, or a chain of them, on given types. */
#ifndef TILEPOOL_KERNELS_MAP_RECIPE_H
#define TILEPOOL_KERNELS_MAP_RECIPE_H

#include "src/kernels/map/nest.h"
#include "src/kernels/map/tables.h"
#include "src/kernels/target.h"

/* Works on 32-bit elements. */
typedef struct {
    const tpi_map_op *op;
    tpi_run_kernel compute;            /* NULL for a conversion */
    tpi_run_kernel narrow, widen;      /* round an inner link's result to its type; NULL for f32 */
    uint8_t sources[TPI_MAP_OPERANDS]; /* as in tpi_link */
    uint8_t spare;                     /* the buffer that takes an inner link's result */
} tpi_recipe_step;

/* A later link reads at most three results, so at most two thirds of the links wait at once. */
enum { TPI_SPARE_BUFFERS = 2 * TPI_CHAIN_LINKS / 3 };

typedef struct {
    int views, count;
    tpi_run_kernel convert[TPI_NEST_VIEWS]; /* to the result's type, then from each operand's */
    tpi_recipe_step steps[TPI_CHAIN_LINKS];
} tpi_recipe;

/* `views` holds the result, then the operands. */
void tpi_recipe_for_op(tpi_target target, const tpi_map_op *op, const tpi_view *const *views,
                       tpi_recipe *recipe);
void tpi_recipe_for_chain(tpi_target target, const tpi_chain *chain, const tpi_view *const *views,
                          tpi_recipe *recipe);

const tpi_binary_table *tpi_binary_kernels(tpi_target target);

#endif
