/* Which place of its source each place of a padded axis copies. */
#ifndef TILEPOOL_BASE_BORDER_H
#define TILEPOOL_BASE_BORDER_H

#include "src/base/tensor.h"

/* A pad, forward or backward. */
typedef struct {
    int64_t origin[TPI_AXES];    /* of the source in the padded tensor */
    tp_border borders[TPI_AXES]; /* TP_BORDER_NONE stands for the constant too */
    uint64_t constant;           /* the bits of one element */
} tpi_pad_op;

/* Padded places whose sources are evenly spaced. With a pad of 5, a reflected a b c has four:
 *
 *     b | a b | c b | a b c
 */
typedef struct {
    int64_t begin, count;
    int64_t source; /* of the first place, or negative for the constant */
    int64_t step;   /* 1, -1 or 0 */
} tpi_segment;

/* Gives the segment that starts at padded place `begin`, as far as `end`. The source has `dim`
 * places along that axis. */
tpi_segment tpi_segment_at(const tpi_pad_op *op, int axis, int64_t dim, int64_t begin, int64_t end);

/* The short pads of an axis that mirror it once. A pipeline can take their gradient, which folds
 * them back onto the places that they repeat. */
typedef struct {
    tp_border border; /* reflected or symmetric, or none if the pads are not such */
    int before, after;
} tpi_fold;

static inline tpi_fold tpi_fold_of(const tpi_pad_op *op, int axis, int64_t dim, int64_t padded) {
    enum { MAX_FOLDED = 16 };
    const tp_border border = op->borders[axis];
    const int64_t before = op->origin[axis], after = padded - dim - before;
    const int64_t longest = tpi_max(before, after);
    if ((border != TP_BORDER_REFLECT && border != TP_BORDER_SYMMETRIC) || longest > MAX_FOLDED ||
        longest >= dim)
        return (tpi_fold){TP_BORDER_NONE, 0, 0};
    return (tpi_fold){border, (int)before, (int)after};
}

/* A place x of the gradient reads the padded places from x + first to x + last, at most. One of
 * those two is outside wherever a pad folds onto x. */
static inline int64_t tpi_fold_first(tpi_fold fold) { return fold.before ? -fold.before - 1 : 0; }
static inline int64_t tpi_fold_last(tpi_fold fold) {
    return fold.before + (fold.after ? 2 * fold.after + 1 : 0);
}

#endif
