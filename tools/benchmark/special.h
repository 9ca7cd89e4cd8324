/* NaNs and infinities in the f32 source of a forward pool. */
#ifndef TOOLS_BENCHMARK_SPECIAL_H
#define TOOLS_BENCHMARK_SPECIAL_H

#include "tools/benchmark/oracle.h"

typedef enum {
    CLEAN,
    NANS,       /* one element in about 1,500 */
    INFINITIES, /* the same */
    EDGE,       /* -inf in the first columns */
    SPARE_NANS  /* in the padded channels of a block */
} special_data;

/* The oracle is made between these two calls. */
void plant_stand_ins(special_data data, buffer *source);
void reveal_special_values(special_data data, oracle *expected, buffer *source);

#endif
