/* The backward kernels of one target. */
#include "src/kernels/backward/vector/fill.h"
#include "src/kernels/backward/vector/locate.h"
#include "src/kernels/backward/vector/roll.h"
#include "src/kernels/backward/vector/stage.h"
#include "src/kernels/backward/vector/stream.h"
#include "src/kernels/backward/vector/sum.h"
#include "src/kernels/backward/vector/sweep.h"

enum { ANY = TPI_ANY_TERMS };

/* X(item, max, terms, terms, side): the counts that pay for code of their own, then the rest.
 * Old CPUs get fewer. */
/* clang-format off */
#if VECTOR_BYTES > 16
#define OVERLAPPING(X) \
    X(SINGLE, 0, 9, 0, 3) X(SINGLE, 1, 9, 0, 3) X(ZIP, 1, 2, 1, 0) X(ZIP, 1, 4, 2, 0)
#else
#define OVERLAPPING(X)
#endif
#define OTHERS(X, max) \
    X(PAIR, max, 1, 1, 0) X(ZIP, max, 1, 1, 0) X(NARROW, max, 1, 0, 0) \
    X(PAIR, max, ANY, ANY, 0) X(ZIP, max, ANY, ANY, 0) X(NARROW, max, ANY, 0, 0) \
    X(SINGLE, max, ANY, 0, 0)
#define EACH_SWEEPER(X) OVERLAPPING(X) OTHERS(X, 1) OTHERS(X, 0)

#define NAME(type, item, max, a, b, side) sweep_##item##_##max##_##a##_##b##_##side##_##type
#define FUNCTION(type, item, max, a, b, side) \
    static void NAME(type, item, max, a, b, side)(const tpi_sweep *sweep) { \
        sweep_items((variant){TPI_ITEM_##item, max, {a, b}, side, TP_##type}, sweep); \
    }
#define FUNCTIONS(...) FUNCTION(F32, __VA_ARGS__) FUNCTION(BF16, __VA_ARGS__) FUNCTION(F16, __VA_ARGS__)
#define NAMES(...) {NAME(F32, __VA_ARGS__), NAME(BF16, __VA_ARGS__), NAME(F16, __VA_ARGS__)}
#define ENTRY(item, max, a, b, side) \
    {TPI_ITEM_##item, max, {a, b}, side, NAMES(item, max, a, b, side)},
/* clang-format on */

EACH_SWEEPER(FUNCTIONS)
static const tpi_sweeper sweepers[] = {EACH_SWEEPER(ENTRY){0}};

/* X(max, kernel, stride) */
/* clang-format off */
#define EACH_ROLLER(X) X(1, 2, 2) X(1, 3, 1) X(1, 3, 2) X(1, 5, 1) X(0, 2, 2) X(0, 3, 1) X(0, 3, 2)
#define ROLL(type, max, kernel, stride) roll_##max##_##kernel##_##stride##_##type
#define ROLLER(type, ...) \
    static void ROLL(type, __VA_ARGS__)(const tpi_roll *roll) { \
        roll_group((rolled){__VA_ARGS__, TP_##type}, roll); \
    }
#define ROLLERS(...) ROLLER(F32, __VA_ARGS__) ROLLER(BF16, __VA_ARGS__) ROLLER(F16, __VA_ARGS__)
#define ROLLER_ENTRY(...) \
    {__VA_ARGS__, {ROLL(F32, __VA_ARGS__), ROLL(BF16, __VA_ARGS__), ROLL(F16, __VA_ARGS__)}},
/* clang-format on */

EACH_ROLLER(ROLLERS)
static const tpi_roller rollers[] = {EACH_ROLLER(ROLLER_ENTRY){0}};

const tpi_backward_table TARGET_SYMBOL(tpi_backward_table) = {
    .stage = stage,
    .stage_shares = stage_shares,
    .stage_quotients = stage_quotients,
    .stage_flat = stage_flat,
    .emit = emit,
    .fill = fill,
    .sweepers = sweepers,
    .rollers = rollers,
    .stream = stream,
    .finish_streams = finish_streams,
    .sum_runs = {sum_floats, sum_integers},
    .locate = locate};
