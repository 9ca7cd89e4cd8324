/* What the timer asks a side to run, and tilepool's runners of it. */
#ifndef TOOLS_BENCHMARK_WORKLOAD_H
#define TOOLS_BENCHMARK_WORKLOAD_H

#include "tools/benchmark/problem.h"
#include "tools/graphs/graphs.h"

#include <time.h>

typedef struct {
    tp_device *device;
    tp_compile_options options;
} tilepool_setup;

/* Ends the program, with the library's message, unless the status is TP_OK. */
void tilepool_require(tp_status status);

/* NULL where the library answers TP_UNSUPPORTED. */
runner *tilepool_open(const tilepool_setup *setup, const problem *job, const operands *given);
model named_model(const char *name, tp_layout layout);

/* Adds nothing unless the name is one of cliff_graphs.c, with a colon and a size after it. */
void add_cliff_graph(model *self, const char *name);

/* Likewise for the names of lookup_graphs.c. */
void add_lookup_graph(model *self, const char *name);

enum { LAUNCHES_PER_RUN = 64 }; /* reading the clock costs a good part of one launch */

/* Whether a run makes and destroys the plan, and if so whether its device has the code already. */
typedef enum compiling { NOT_COMPILING, UNCACHED, CACHED } compiling;

typedef struct {
    enum { LAYER, GRAPH, LAUNCH } kind;
    enum compiling compiling;
    problem job;         /* of a graph, src.layout alone */
    char graph[48];      /* its name */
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

/* The one export of tilepool.c. It makes the device; the result is NULL if it refuses. */
typedef runner *tilepool_opener(const workload *work, tp_compile_options options, int threads);

/* The work's memory traffic with no arithmetic. Which variant is fastest depends on the caches. */
enum { FLOOR_VARIANTS = 5 };
runner *floor_open(const workload *work, int variant);

#endif
