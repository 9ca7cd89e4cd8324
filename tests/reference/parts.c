/* Concat and slice. */
#include "tests/reference/ops.h"

/* The elements of one step along an axis. */
static int64_t inner_size(const tp_tensor *shape, int axis) {
    int64_t size = 1;
    while (++axis < shape->rank) size *= shape->dims[axis];
    return size;
}

/* Where element `index` of a part that starts at `begin` lies in the whole. */
static int64_t place_in_whole(const tp_tensor *part, const tp_tensor *whole, int axis,
                              int64_t begin, int64_t index) {
    int64_t inner = inner_size(part, axis), run = part->dims[axis] * inner;
    return (index / run * whole->dims[axis] + begin) * inner + index % run;
}

ref_array ref_concat(const ref_array *const *parts, int count, int axis) {
    tp_tensor shape = parts[0]->shape;
    for (int p = 1; p < count; p++) shape.dims[axis] += parts[p]->shape.dims[axis];
    ref_array whole = ref_array_create(&shape, shape.type, shape.type);
    int64_t begin = 0;
    for (int p = 0; p < count; begin += parts[p++]->shape.dims[axis]) {
        for (int64_t i = 0; i < ref_count(&parts[p]->shape); i++)
            whole.at[place_in_whole(&parts[p]->shape, &shape, axis, begin, i)] = parts[p]->at[i];
    }
    return whole;
}

ref_array ref_slice(const ref_array *src, int axis, int64_t begin, int64_t end) {
    tp_tensor shape = src->shape;
    shape.dims[axis] = end - begin;
    ref_array part = ref_array_create(&shape, shape.type, shape.type);
    for (int64_t i = 0; i < ref_count(&shape); i++)
        part.at[i] = src->at[place_in_whole(&shape, &src->shape, axis, begin, i)];
    return part;
}
