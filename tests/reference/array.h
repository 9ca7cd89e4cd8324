/* A tensor's values with no layout: row-major over N, C and the spatial axes. */
#ifndef TESTS_REFERENCE_ARRAY_H
#define TESTS_REFERENCE_ARRAY_H

#include "tests/reference/range.h"

typedef struct {
    tp_tensor shape; /* type, rank and dims alone */
    ref_range *at;
} ref_array;

/* Zeroed memory; aborts if there is none. */
void *ref_allocate(int64_t count, size_t bytes);

/* Zeros with the dims of `shape`, of `type` or, if that is TP_TYPE_AUTO, of `fallback`. */
ref_array ref_array_create(const tp_tensor *shape, tp_type type, tp_type fallback);
void ref_array_destroy(ref_array *array);

int64_t ref_planes(const tp_tensor *shape);
int64_t ref_plane_size(const tp_tensor *shape);
int64_t ref_count(const tp_tensor *shape);

/* Grows the size-1 axes of `shape` to those of `other`. */
void ref_broadcast_shape(tp_tensor *shape, const tp_tensor *other);

/* The element of `array` that element `index` of the broadcast shape reads. */
ref_range ref_broadcast_at(const ref_array *array, const tp_tensor *shape, int64_t index);

#endif
