/* What oneDNN computes for a job, and whether other results agree with it. */
#ifndef TOOLS_BENCHMARK_ORACLE_H
#define TOOLS_BENCHMARK_ORACLE_H

#include "tools/benchmark/runner.h"

typedef struct {
    operands results;  /* outputs alone; destroy with operands_destroy */
    double tolerance;  /* absolute, before a result is rounded to its type */
    bool is_widened;   /* computed in f32 from the same values */
    char verdict[160]; /* the last disagreement */
} oracle;

typedef enum {
    ORACLE_DIRECT, /* on the very buffers, however slowly, unless that kernel is known to err */
    ORACLE_FAST    /* through another layout where only that has a JIT kernel */
} oracle_route;

/* Types that oneDNN lacks on this CPU are computed in f32. False if it refuses even that. */
bool oracle_create(oracle *self, const problem *job, const operands *data, oracle_route route);

/* The two halves of making an oracle. The first gives `data` outputs of the oracle's own. The
 * second runs and destroys a peer that was opened on those, and is false if it is NULL. */
operands oracle_redirect(oracle *self, operands data);
bool oracle_fill(oracle *self, runner *peer, operands *redirected);

/* Compares every element of the outputs, padded channels included. */
bool oracle_agrees(oracle *self, const operands *data);

/* oneDNN may sum narrow gradients in their own type, where tilepool must round once. */
bool oracle_agrees_with_peer(oracle *self, const problem *job, const operands *data);

/* Gives a max backward the indices of a real forward. False if oneDNN cannot run that. */
bool fill_indices(const problem *job, operands *data);

#endif
