/* Values for inputs. */
#ifndef TESTS_SUPPORT_DATA_H
#define TESTS_SUPPORT_DATA_H

#include "tests/reference/array.h"
#include "tests/support/random.h"

typedef enum {
    DATA_RANDOM,
    DATA_NEGATIVE,
    DATA_TIES,      /* a few small whole numbers, and -0 */
    DATA_SPRINKLED, /* one to many of NaN, infinities, huge values, denormals and -0 */
    DATA_TINY,      /* denormals and their neighbours */
    DATA_POSITIVE,
    /* The rounding errors of a sum of these do not cancel. */
    DATA_FLAT,  /* one value */
    DATA_OFFSET /* a large mean, and a little noise */
} data_kind;

data_kind draw_data_kind(random_source *source);
void fill_data(random_source *source, ref_array *array, data_kind kind);

/* Repeats the values until the array is full. */
void fill_cycle(ref_array *array, const double *values, int64_t count);

#endif
