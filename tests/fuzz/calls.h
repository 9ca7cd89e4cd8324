/* The objects that a sequence of calls has made so far. Any of them may be NULL. */
#ifndef TESTS_FUZZ_CALLS_H
#define TESTS_FUZZ_CALLS_H

#include "tests/fuzz/hostile.h"

enum { MOST_VALUES = 64, MOST_BYTES = 1 << 16 };

typedef struct {
    tp_graph *graph;
    tp_value values[MOST_VALUES];
    bool is_port[MOST_VALUES];
    int count;
    bool is_large; /* a value is past MOST_BYTES, so its plans are not run */
} model;

/* Makes one builder call. `other` may lend a foreign value, or take gradients. */
void call_builder(script *from, model *m, model *other);

/* Usually a recent value of the model's. */
tp_value take_value(script *from, const model *m, const model *other);

/* A failure must be a known status with a message. Returns whether the call worked. */
bool worked(tp_status status);

#endif
