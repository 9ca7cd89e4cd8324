/* What each node of tilepool.h computes, in the plainest way. Arguments must be valid. The caller
 * destroys each result. */
#ifndef TESTS_REFERENCE_OPS_H
#define TESTS_REFERENCE_OPS_H

#include "tests/reference/array.h"

ref_array ref_pool(const ref_array *src, const tp_pooling *pooling);
ref_array ref_pool_indices(const ref_array *src, const tp_pooling *pooling, tp_index_format format);

/* `indices` is NULL for an average. */
ref_array ref_pool_backward(const ref_array *grad, const ref_array *indices, tp_index_format format,
                            const tp_tensor *src, const tp_pooling *pooling);
ref_array ref_unpool(const ref_array *values, const ref_array *indices, tp_index_format format,
                     const tp_tensor *dst, const tp_pooling *pooling);

ref_array ref_eltwise(const ref_array *src, tp_eltwise_op op, float alpha, float beta);
ref_array ref_binary(const ref_array *a, const ref_array *b, tp_binary_op op);
ref_array ref_select(const ref_array *condition, const ref_array *a, const ref_array *b);

ref_array ref_concat(const ref_array *const *parts, int count, int axis);
ref_array ref_slice(const ref_array *src, int axis, int64_t begin, int64_t end);

ref_array ref_convert(const ref_array *src, tp_type type, tp_overflow overflow);

/* `zero_point` may be NULL. */
ref_array ref_quantize(const ref_array *src, const ref_array *scale, const ref_array *zero_point,
                       tp_type type);
ref_array ref_dequantize(const ref_array *src, const ref_array *scale, const ref_array *zero_point);

#endif
