/* The results that a job should give, and whether others agree with them. */
#ifndef TOOLS_BENCHMARK_ORACLE_H
#define TOOLS_BENCHMARK_ORACLE_H

#include "tools/benchmark/problem.h"

typedef struct {
    operands results;  /* outputs alone; destroy with operands_destroy */
    double tolerance;  /* absolute, before a result is rounded to its type */
    double peer_slack; /* more for a peer, which may sum narrow gradients in their own type */
    bool has_nans;     /* otherwise a NaN agrees with nothing */
    char verdict[160]; /* the last disagreement */
} oracle;

typedef enum {
    ORACLE_DIRECT, /* on the very buffers, however slowly, unless that kernel is known to err */
    ORACLE_FAST    /* through NSPC where the job's layout has no JIT kernel */
} oracle_route;

/* Takes oneDNN's results, computed in f32 for a type that it lacks. False if it refuses even that.
 * It overwrites the outputs. */
bool oracle_create(oracle *self, const problem *job, operands *data, oracle_route route);

/* Takes the results of a runner on `data`, and destroys it. False if it is NULL. */
bool oracle_record(oracle *self, runner *reference, operands *data);

/* Compares every element of the outputs, padded channels included. */
bool oracle_agrees(oracle *self, const operands *data);

/* Gives a max backward the indices of a real forward. False if oneDNN cannot run that. */
bool fill_indices(const problem *job, operands *data);

#endif
