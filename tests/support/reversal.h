/* Drawn pools, for backward and unpool to reverse. */
#ifndef TESTS_SUPPORT_REVERSAL_H
#define TESTS_SUPPORT_REVERSAL_H

#include "tests/support/scenario.h"

typedef struct {
    tp_tensor src;
    tp_tensor result;
    tp_pooling pooling;
    tp_index_format format;
} reversal;

tp_index_format draw_format(scenario *s);
tp_pooling draw_pooling_of(scenario *s, const tp_tensor *src, tp_pool_kind kind);
reversal draw_reversal(scenario *s, tp_pool_kind kind);

/* An input that holds the indices of a forward pass, with `wild_percent` of them spoiled. */
int add_wild_indices(scenario *s, const reversal *r, int wild_percent);

/* Outputs of a vast pool of a small tensor, and of its backward. */
void add_vast_round_trip(scenario *s);

#endif
