/* The backward kernels of one target. */
#include "src/kernels/backward/vector/descend.h"
#include "src/kernels/backward/vector/fill.h"
#include "src/kernels/backward/vector/locate.h"
#include "src/kernels/backward/vector/roll.h"
#include "src/kernels/backward/vector/stage.h"
#include "src/kernels/backward/vector/stream.h"
#include "src/kernels/backward/vector/sum.h"
#include "src/kernels/backward/vector/sweep.h"

/* clang-format off */
/* Sweepers are X(item, max, lone), descenders X(max, in_place, kernel, stride) and rollers X(how, max, kernel,
 * stride). Old CPUs get fewer, and the oldest only the general ones. */
#ifndef IS_OUTCLASSED
#define LONE_SWEEPERS(X, max) X(ZIP, max, 1) X(NARROW, max, 1)
#define STRIDED_ROLLERS(X, max) X(SUMS, max, 3, 2)
#else
#define LONE_SWEEPERS(X, max)
#define STRIDED_ROLLERS(X, max)
#endif
#if VECTOR_BYTES > 16
#define DESCENDERS(X, max, in_place) X(max, in_place, 2, 2) X(max, in_place, 3, 1) X(max, in_place, 3, 2)
#define FAST_ROLLERS(X, max) X(LONE, max, 2, 2) X(SUMS, max, 2, 1) X(SUMS, max, 3, 1)
#define WIDE_ROLLERS(X) X(SUMS, 1, 5, 1) X(SUMS, 1, 4, 0) X(SUMS, 1, 7, 0) X(SUMS, 1, 9, 0) \
    X(SUMS, 1, 15, 0) X(SUMS, 0, 4, 0)
#else
#define DESCENDERS(X, max, in_place)
#define FAST_ROLLERS(X, max)
#define WIDE_ROLLERS(X) X(SUMS, 1, 5, 0)
#endif
#define SWEEPERS(X, max) \
    LONE_SWEEPERS(X, max) X(PAIR, max, 0) X(ZIP, max, 0) X(NARROW, max, 0) X(SINGLE, max, 0)
#define ROLLERS(X, max) FAST_ROLLERS(X, max) X(LONE, max, 0, 0) STRIDED_ROLLERS(X, max) X(SUMS, max, 3, 0)
#define EACH_SWEEPER(X) SWEEPERS(X, 1) SWEEPERS(X, 0)
#ifdef HAS_MASKED_LOAD
#define EACH_DESCENDER(X) DESCENDERS(X, 1, 1) DESCENDERS(X, 1, 0) DESCENDERS(X, 0, 0)
#else
#define EACH_DESCENDER(X) DESCENDERS(X, 1, 0) DESCENDERS(X, 0, 0)
#endif
#define EACH_ROLLER(X) ROLLERS(X, 1) ROLLERS(X, 0) WIDE_ROLLERS(X) X(SCAN, 0, 0, 0)

#define FUNCTION(name, type, argument, body, shape, ...) \
    static void name##_##type(const argument *work) { body((shape){__VA_ARGS__, TP_##type}, work); }
#define FUNCTIONS(name, ...) \
    FUNCTION(name, F32, __VA_ARGS__) FUNCTION(name, BF16, __VA_ARGS__) FUNCTION(name, F16, __VA_ARGS__)
#define ENTRY(name, ...) {__VA_ARGS__, {name##_F32, name##_BF16, name##_F16}},

#define SWEEPER(item, max, lone) \
    FUNCTIONS(sweep_##item##_##max##_##lone, tpi_sweep, sweep_items, variant, TPI_ITEM_##item, max, lone)
#define SWEEPER_ENTRY(item, max, lone) ENTRY(sweep_##item##_##max##_##lone, TPI_ITEM_##item, max, lone)
#define DESCENDER(max, in_place, k, s) \
    FUNCTIONS(descend_##max##_##in_place##_##k##_##s, tpi_descent, descend, square, max, in_place, k, s)
#define DESCENDER_ENTRY(max, in_place, k, s) ENTRY(descend_##max##_##in_place##_##k##_##s, max, in_place, k, s)
#define ROLLER(how, max, k, s) \
    FUNCTIONS(roll_##how##_##max##_##k##_##s, tpi_roll, roll_group, rolled, TPI_ROLL_##how, max, k, s)
#define ROLLER_ENTRY(how, max, k, s) ENTRY(roll_##how##_##max##_##k##_##s, TPI_ROLL_##how, max, k, s)

EACH_SWEEPER(SWEEPER)
EACH_DESCENDER(DESCENDER)
EACH_ROLLER(ROLLER)
static const tpi_sweeper sweepers[] = {EACH_SWEEPER(SWEEPER_ENTRY){0}};
static const tpi_descender descenders[] = {EACH_DESCENDER(DESCENDER_ENTRY){0}};
static const tpi_roller rollers[] = {EACH_ROLLER(ROLLER_ENTRY){0}};
/* clang-format on */

const tpi_backward_table TARGET_SYMBOL(tpi_backward_table) = {
    .stage = stage,
    .stage_shares = stage_shares,
    .stage_quotients = stage_quotients,
    .stage_flat = stage_flat,
    .emit = emit,
    .fill = fill,
    .sweepers = sweepers,
    .descenders = descenders,
    .rollers = rollers,
    .stream = stream,
    .clear = clear,
    .finish_streams = finish_streams,
    .sum_runs = {sum_floats, sum_integers},
    .round_doubles = round_doubles,
    .locate = locate};
