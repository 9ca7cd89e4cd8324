/* The backward kernels of one target. */
#include "src/kernels/backward/vector/fill.h"
#include "src/kernels/backward/vector/locate.h"
#include "src/kernels/backward/vector/stage.h"
#include "src/kernels/backward/vector/sum.h"
#include "src/kernels/backward/vector/sweep.h"

enum { ANY = TPI_ANY_TERMS };

/* X(item, max, terms, terms, side, gap): the counts that pay for code of their own, then the rest.
 * Old CPUs get fewer. */
/* clang-format off */
#if VECTOR_BYTES > 16
#define SQUARES(X, max, terms, side) X(SINGLE, max, terms, 0, side, 1) X(SINGLE, max, terms, 0, side, 16)
#define OVERLAPPING(X) \
    SQUARES(X, 0, 9, 3) SQUARES(X, 1, 9, 3) SQUARES(X, 1, 25, 5) \
    X(SINGLE, 0, 9, 0, 0, 0) X(SINGLE, 1, 9, 0, 0, 0) \
    X(PAIR, 1, 2, 1, 0, 0) X(PAIR, 1, 4, 2, 0, 0) X(ZIP, 1, 2, 1, 0, 0) X(ZIP, 1, 4, 2, 0, 0)
#else
#define OVERLAPPING(X)
#endif
#define OTHERS(X, max) \
    X(PAIR, max, 1, 1, 0, 0) X(ZIP, max, 1, 1, 0, 0) X(NARROW, max, 1, 0, 0, 0) \
    X(PAIR, max, ANY, ANY, 0, 0) X(ZIP, max, ANY, ANY, 0, 0) X(NARROW, max, ANY, 0, 0, 0) \
    X(SINGLE, max, ANY, 0, 0, 0)
#define EACH_SWEEPER(X) OVERLAPPING(X) OTHERS(X, 1) OTHERS(X, 0)

#define NAME(type, item, max, a, b, side, gap) sweep_##item##_##max##_##a##_##b##_##gap##_##type
#define FUNCTION(type, item, max, a, b, side, gap) \
    static void NAME(type, item, max, a, b, side, gap)(const tpi_sweep *sweep) { \
        sweep_items((variant){TPI_ITEM_##item, max, {a, b}, side, gap, TP_##type}, sweep); \
    }
#define FUNCTIONS(...) FUNCTION(F32, __VA_ARGS__) FUNCTION(BF16, __VA_ARGS__) FUNCTION(F16, __VA_ARGS__)
#define NAMES(...) {NAME(F32, __VA_ARGS__), NAME(BF16, __VA_ARGS__), NAME(F16, __VA_ARGS__)}
#define ENTRY(item, max, a, b, side, gap) \
    {TPI_ITEM_##item, max, {a, b}, side, gap, NAMES(item, max, a, b, side, gap)},
/* clang-format on */

EACH_SWEEPER(FUNCTIONS)
static const tpi_sweeper sweepers[] = {EACH_SWEEPER(ENTRY){0}};

static void finish_streams(void) { stream_fence(); }

const tpi_backward_table TARGET_SYMBOL(tpi_backward_table) = {
    .stage = stage,
    .stage_shares = stage_shares,
    .stage_quotients = stage_quotients,
    .stage_flat = stage_flat,
    .emit = emit,
    .fill = fill,
    .sweepers = sweepers,
    .finish_streams = finish_streams,
    .sum_runs = {sum_floats, sum_integers},
    .locate = locate};
