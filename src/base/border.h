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

/* Gives the bits of the element that a number converts to. */
uint64_t tpi_element_bits(tp_type type, double number);

#endif
