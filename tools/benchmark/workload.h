/* What the timer asks a side to run. */
#ifndef TOOLS_BENCHMARK_WORKLOAD_H
#define TOOLS_BENCHMARK_WORKLOAD_H

#include "tools/benchmark/tilepool_plan.h"

#include <time.h>

enum { LAUNCHES_PER_RUN = 64 }; /* reading the clock costs a good part of one launch */

typedef struct {
    enum { LAYER, GRAPH, LAUNCH } kind;
    bool is_compiling;   /* a run makes and destroys the plan or the primitive */
    problem job;         /* of a graph, src.layout alone */
    char graph[32];      /* its name */
    int nodes;           /* of a synthetic graph */
    int launches_a_wait; /* on a stream; 0: tp_run_kernel */
    double task_seconds; /* of a launch, which has one task for each thread */
    operands data;
} workload;

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static inline void do_task(const workload *work) {
    if (work->task_seconds == 0) return;
    for (double end = now() + work->task_seconds; now() < end;) {
    }
}

/* The one export of tilepool_side.c. It makes the device; the result is NULL if it refuses. */
typedef runner *tilepool_opener(const workload *work, tilepool_setup setup, int threads);

/* The work's memory traffic with no arithmetic. Which variant is fastest depends on the caches. */
enum { FLOOR_VARIANTS = 5 };
runner *floor_open(const workload *work, int variant);

#endif
