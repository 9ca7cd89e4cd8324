/* Tensors in memory, between pages that fault when touched. */
#ifndef TESTS_SUPPORT_BUFFER_H
#define TESTS_SUPPORT_BUFFER_H

#include "tests/reference/array.h"

typedef enum {
    AGAINST_END,
    AGAINST_START,
    ELEMENT_ALIGNED /* one element past a page's start */
} buffer_placement;

typedef struct {
    tp_tensor tensor;
    unsigned char *data;
    size_t bytes;
    unsigned char *pages; /* all that lies between the guards */
    size_t page_bytes;
} buffer;

typedef struct {
    char text[256]; /* empty if all is well */
} buffer_fault;

/* Every byte starts as garbage, which is large in every type. */
buffer buffer_create(const tp_tensor *tensor, buffer_placement placement);
void buffer_destroy(buffer *b);

/* Padded channels get NaN, extremes and garbage. */
void buffer_write(buffer *b, const ref_array *values);
void buffer_make_read_only(buffer *b);

/* The caller destroys the result. */
ref_array buffer_read(const buffer *b);

/* Compares the elements with `expected` and padded channels with zero, then turns both back into
 * garbage. */
buffer_fault buffer_consume(buffer *b, const ref_array *expected);

/* Finds a byte between the guards that is no longer garbage. */
buffer_fault buffer_find_write(const buffer *b);

/* Consumes an output, and then looks for a stray write. */
buffer_fault buffer_verify(buffer *b, const ref_array *expected);

#endif
