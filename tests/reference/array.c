#include "tests/reference/array.h"

#include <stdlib.h>

void *ref_allocate(int64_t count, size_t bytes) {
    void *memory = calloc(count > 0 ? (size_t)count : 1, bytes);
    if (!memory) abort();
    return memory;
}

ref_array ref_array_create(const tp_tensor *shape, tp_type type, tp_type fallback) {
    ref_array array = {.shape = {.type = type ? type : fallback, .rank = shape->rank}};
    for (int axis = 0; axis < shape->rank; axis++) array.shape.dims[axis] = shape->dims[axis];
    array.at = ref_allocate(ref_count(shape), sizeof *array.at);
    return array;
}

void ref_array_destroy(ref_array *array) {
    free(array->at);
    array->at = NULL;
}

int64_t ref_planes(const tp_tensor *shape) { return shape->dims[0] * shape->dims[1]; }

int64_t ref_plane_size(const tp_tensor *shape) {
    int64_t size = 1;
    for (int axis = 2; axis < shape->rank; axis++) size *= shape->dims[axis];
    return size;
}

int64_t ref_count(const tp_tensor *shape) { return ref_planes(shape) * ref_plane_size(shape); }

void ref_broadcast_shape(tp_tensor *shape, const tp_tensor *other) {
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == 1) shape->dims[axis] = other->dims[axis];
}

ref_range ref_broadcast_at(const ref_array *array, const tp_tensor *shape, int64_t index) {
    int64_t offset = 0;
    int64_t stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (array->shape.dims[axis] > 1) offset += index % shape->dims[axis] * stride;
        stride *= array->shape.dims[axis];
        index /= shape->dims[axis];
    }
    return array->at[offset];
}
