/* Tensors with their memory, a pooling job on them for any library, and what runs the job. */
#ifndef TOOLS_BENCHMARK_PROBLEM_H
#define TOOLS_BENCHMARK_PROBLEM_H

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
    int mantissa_bits;    /* 0 for an integer */
    double lowest;        /* finite */
    int64_t random_bound; /* no magnitude from buffer_fill_random is greater */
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

/* A copy as f32. */
buffer buffer_widened(const buffer *self);

enum { MAX_POST_OPS = 3, MAX_INPUTS = 1 + MAX_POST_OPS, MAX_OUTPUTS = 4 };

typedef enum direction { FORWARD, TRAINING, BACKWARD } direction;

typedef struct {
    enum { ELTWISE, BINARY_PER_CHANNEL, BINARY_FULL } kind;
    unsigned algorithm; /* oneDNN's name for the op */
    tp_eltwise_op eltwise;
    float alpha, beta;
    tp_binary_op binary; /* its second operand is f32 */
} post_op;

/* Other ways for tilepool to get the same results. Flat indices and unpool, which stands for the
 * backward of a max whose windows do not overlap, need NCSP or NSPC and at most 255 taps. */
typedef enum form { PLAIN, FLAT_INDICES, UNPOOL, OUTPUT_FOR_EACH_IMAGE } form;

typedef struct {
    enum direction direction;
    tp_tensor src;      /* the forward's; every other tensor follows its type and layout */
    tp_pooling pooling; /* padded windows, with no stride or dilation left to its default */
    post_op post_ops[MAX_POST_OPS];
    int post_op_count;
    enum form form;
} problem;

/* Forward:  source, the binary post-ops' operands -> result
 * Training: source -> result, indices
 * Backward: the result's gradient, indices (max alone) -> the source's gradient */
typedef struct {
    buffer inputs[MAX_INPUTS];
    buffer outputs[MAX_OUTPUTS];
    int input_count, output_count;
} operands;

/* Work that one library has made ready to run. It is the first member of that library's own state.
 * A failure in any call ends the program. */
typedef struct runner {
    void (*run)(struct runner *self); /* all that is timed */
    void (*destroy)(struct runner *self);
    /* These may be NULL. A series of runs lies between wake and rest, and collect brings results
     * that are kept elsewhere to the outputs. */
    void (*wake)(struct runner *self), (*rest)(struct runner *self);
    void (*collect)(struct runner *self);
    void (*prepare)(struct runner *self); /* NULL, or what comes before each run of a turn */
    char kernel[64];
    bool is_fallback; /* a loop that its library has not tuned */
} runner;

/* The input cells that one window spans along a spatial axis. */
int64_t window_span(const tp_pooling *pooling, int axis);
int64_t problem_taps(const problem *self);
tp_tensor problem_result(const problem *self);

/* The place in its plane of a tap in the window of the result's element. */
int64_t flat_index(const problem *self, size_t element, int64_t tap);

/* Backward's indices are left unset: see fill_indices. */
operands operands_create(const problem *job);
void operands_destroy(operands *self);

/* Leaves in the outputs what this runner wrote, and nothing older. */
void runner_compute(runner *self, operands *data);

#endif
