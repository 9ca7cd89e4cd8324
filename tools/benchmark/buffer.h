/* Dense tensors with their memory, for the benchmark and the tests against oneDNN. */
#ifndef TOOLS_BENCHMARK_BUFFER_H
#define TOOLS_BENCHMARK_BUFFER_H

#include "tilepool.h"

#include <err.h>
#include <stdlib.h>

enum { CACHE_LINE = 64 };

typedef struct {
    tp_tensor tensor;
    void *data; /* whole cache lines */
    size_t bytes;
} buffer;

typedef struct {
    size_t bytes;
    int mantissa_bits; /* 0 for an integer */
    double lowest;     /* finite */
} type_traits;

type_traits traits_of(tp_type type);

/* The most by which rounding to a float type can move a value of this size. */
double rounding_error(tp_type type, double value);

/* Zeroed memory; ends the program if there is none. */
static inline void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory) errx(EXIT_FAILURE, "out of memory");
    return memory;
}

/* The channels that lie side by side in memory. */
int64_t channel_block(const tp_tensor *tensor);
size_t pixels_of(const tp_tensor *tensor);

buffer buffer_create(const tp_tensor *tensor);

/* Padded channels included. */
size_t buffer_elements(const buffer *self);
bool buffer_is_padding(const buffer *self, size_t element);
double buffer_value(const buffer *self, size_t element);

/* Values on which the libraries' semantics agree: finite, above the type's lowest, and small enough
 * that integer sums are exact in f32. Padded channels are zero, as oneDNN demands. */
void buffer_fill_random(buffer *self, uint64_t seed);

/* No magnitude from buffer_fill_random is greater. */
double random_value_bound(tp_type type);

/* A copy as f32. */
buffer buffer_widened(const buffer *self);

#endif
