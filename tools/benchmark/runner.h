/* A job that one library has made ready to run on given buffers. */
#ifndef TOOLS_BENCHMARK_RUNNER_H
#define TOOLS_BENCHMARK_RUNNER_H

#include "tools/benchmark/problem.h"

typedef struct runner runner;

/* The first member of each library's own state. A failure in any call ends the program. */
struct runner {
    void (*run)(runner *self);     /* all that is timed */
    void (*collect)(runner *self); /* brings results kept elsewhere to the outputs; may be NULL */
    void (*destroy)(runner *self);
    char kernel[64];
    bool is_fallback; /* a loop that its library has not tuned */
    /* For a library whose threads spin: they work only between these calls. May be NULL. */
    void (*wake)(runner *self);
    void (*rest)(runner *self);
};

/* Leaves in the outputs what this runner wrote, and nothing older. */
static inline void runner_compute(runner *self, operands *data) {
    operands_poison(data);
    self->run(self);
    if (self->collect) self->collect(self);
}

#endif
