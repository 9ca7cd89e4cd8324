/* Small inputs that other pooling libraries got wrong, with the right answers. */
#ifndef TESTS_SUPPORT_HARD_CASES_H
#define TESTS_SUPPORT_HARD_CASES_H

#include "tests/support/scenario.h"

/* Each builds its cases one by one, asserts that the reference gives the right answer, and hands
 * the scenario to `check`. */

/* Max and averages over padded windows. The answers are for f32; in another type the reference
 * alone is the judge. */
void for_each_hard_pool(tp_type type, void (*check)(scenario *));

/* Other window rules, Lp, integers, indices, gradients and quantization. */
void for_each_hard_graph(void (*check)(scenario *));

/* Hands over tensors and poolings that must be refused. */
void for_each_impossible_pool(void (*check)(const tp_tensor *, const tp_pooling *));

#endif
