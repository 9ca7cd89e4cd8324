/* Arrays as NumPy shapes them, and the tensors that they stand for. */
#ifndef TILEPOOL_CLI_ARRAY_H
#define TILEPOOL_CLI_ARRAY_H

#include "tilepool.h"

enum { ARRAY_MAX_RANK = 64 }; /* NumPy's own limit */

/* Dense, in C order and in this machine's byte order. */
typedef struct {
    tp_type type;
    int rank;
    int64_t shape[ARRAY_MAX_RANK];
    void *data;
} array;

/* Fails if the shape does not suit the layout. `name` is the file's, for messages. `channels` is
 * the number that a blocked array really holds, or 0 for all. */
tp_tensor tensor_of_array(const array *source, tp_layout layout, int64_t channels,
                          const char *name);

/* The same for the operand of a binary op on `value`, which may be a scalar or one a channel. */
tp_tensor tensor_of_operand(const array *source, const tp_tensor *value, tp_layout input_layout,
                            const char *name);

array array_of_tensor(const tp_tensor *tensor, void *data);

typedef struct {
    char text[(ARRAY_MAX_RANK * sizeof "9223372036854775807, ") + sizeof "()"];
} shape_text;

/* As Python writes a tuple: "(2, 3)", "(2,)" or "()". */
shape_text format_shape(const array *source);

#endif
