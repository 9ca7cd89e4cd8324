/* Pads, borders, footprints and weighted windows as plain loops, with their gradients. A pad is a
 * window of one tap. Values are exact, so sums must be of small whole numbers. */
#ifndef TESTS_FILTERS_MODEL_H
#define TESTS_FILTERS_MODEL_H

#include "tests/reference/array.h"

typedef enum { FILTER_PAD, FILTER_POOL, FILTER_CORRELATE } filter_kind;

typedef struct {
    filter_kind kind;
    tp_pooling window; /* has every kernel, stride and dilation */
    tp_border borders[TP_MAX_SPATIAL];
    ref_array weights;
} filter;

ref_array model_forward(const filter *f, const ref_array *source);

/* Gives the gradient of the source. Of equal taps, the first wins. */
ref_array model_backward(const filter *f, const ref_array *source, const ref_array *gradient);

#endif
