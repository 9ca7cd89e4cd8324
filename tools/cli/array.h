/* Arrays as NumPy shapes them, and the tensors that they stand for. */
#ifndef TILEPOOL_CLI_ARRAY_H
#define TILEPOOL_CLI_ARRAY_H

#include "tilepool.h"

enum { ARRAY_MAX_RANK = 64 }; /* NumPy's own limit */

/* Dense, and in this machine's byte order. */
typedef struct {
    tp_type type;
    int rank;
    int64_t shape[ARRAY_MAX_RANK];
    bool is_fortran; /* the first axis is the fastest */
    bool is_mapped;  /* the data is a file's pages, and not the heap's */
    void *data;
} array;

/* How an array's axes stand for a tensor's. */
typedef struct {
    tp_layout value;
    const char *image_name; /* "nchw" or "nhwc", if it was given by such a name */
    const char *axes;       /* "hwc", say, for an array with no N; else NULL */
} array_layout;

size_t array_elements(const array *source);
void release_data(void *data, size_t bytes, bool is_mapped);

/* Replaces the data of an array in Fortran order by a copy. */
void put_in_c_order(array *contents);

/* Fails if the shape does not suit the layout. `name` is the file's, for messages. `channels` is
 * the number that a blocked array really holds, or 0 for all. Fortran order becomes strides, but
 * none can describe blocks, so there the array is reordered. */
tp_tensor tensor_of_array(array *source, array_layout layout, int64_t channels, const char *name);

/* The same for the operand of a binary op on `value`, which may be a scalar or one a channel. */
tp_tensor tensor_of_operand(array *source, const tp_tensor *value, array_layout layout,
                            const char *name);

/* Gives an array with no data. Fails if the layout lacks an axis that the tensor needs. */
array array_of_tensor(const tp_tensor *tensor, array_layout layout);

typedef struct {
    char text[(ARRAY_MAX_RANK * sizeof "9223372036854775807, ") + sizeof "()"];
} shape_text;

/* As Python writes a tuple: "(2, 3)", "(2,)" or "()". */
shape_text format_shape(const array *source);

#endif
