/* The backward kernels of one target. */
#include "src/kernels/backward/vector/fill.h"
#include "src/kernels/backward/vector/gather.h"
#include "src/kernels/backward/vector/locate.h"
#include "src/kernels/backward/vector/stage.h"
#include "src/kernels/backward/vector/sum.h"

#define EACH_TYPE(X, loop, max) X(loop, max, F32) X(loop, max, BF16) X(loop, max, F16)
#define EACH_KIND(X, loop) EACH_TYPE(X, loop, 0) EACH_TYPE(X, loop, 1)
#define EACH_GATHER(X)                                                                             \
    EACH_KIND(X, FLAT) EACH_KIND(X, PAIRS) EACH_KIND(X, NARROW) EACH_KIND(X, PIXELS)

#define FUNCTION(loop, max, type)                                                                  \
    static void gather_##loop##_##max##_##type(const tpi_gather *gather) {                         \
        gather_band((variant){TPI_GATHER_##loop, max, TP_##type}, gather);                         \
    }
#define ENTRY(loop, max, type)                                                                     \
    [TPI_GATHER_##loop][max][TP_##type - TP_F32] = gather_##loop##_##max##_##type,

EACH_GATHER(FUNCTION)

const tpi_backward_table TARGET_SYMBOL(tpi_backward_table) = {
    .stage = stage,
    .stage_shares = stage_shares,
    .stage_quotients = stage_quotients,
    .stage_flat = stage_flat,
    .emit = emit,
    .fill = fill,
    .gather = {EACH_GATHER(ENTRY)},
    .sum_runs = {sum_floats, sum_integers},
    .locate = locate};
