/* One pooling job, described for any library, the buffers that it runs on, and what runs it. */
#ifndef TOOLS_BENCHMARK_PROBLEM_H
#define TOOLS_BENCHMARK_PROBLEM_H

#include "tools/benchmark/buffer.h"

enum { MAX_POST_OPS = 3, MAX_INPUTS = 1 + MAX_POST_OPS, MAX_OUTPUTS = 4 };

typedef enum direction { FORWARD, TRAINING, BACKWARD } direction;

typedef struct {
    enum { ELTWISE, BINARY_PER_CHANNEL, BINARY_FULL } kind;
    tp_eltwise_op eltwise;
    float alpha, beta;
    tp_binary_op binary; /* its second operand is f32 */
} post_op;

typedef struct {
    enum direction direction;
    tp_tensor src;      /* the forward's; every other tensor follows its type and layout */
    tp_pooling pooling; /* padded windows, with no stride or dilation left to its default */
    post_op post_ops[MAX_POST_OPS];
    int post_op_count;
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
    char kernel[64];
    bool is_fallback; /* a loop that its library has not tuned */
} runner;

const char *pool_kind_name(tp_pool_kind kind);

/* Reads "3x3" into `values`. Returns how many there are, or 0 for anything else. */
int parse_extents(const char *text, int64_t *values, int capacity);

/* The input cells that one window spans along a spatial axis. */
int64_t window_span(const tp_pooling *pooling, int axis);
int64_t problem_taps(const problem *self);
tp_tensor problem_result(const problem *self);

/* Backward's indices are left zero: see fill_indices. */
operands operands_create(const problem *job);
void operands_destroy(operands *self);

/* Leaves in the outputs what this runner wrote, and nothing older. */
void runner_compute(runner *self, operands *data);

#endif
