/* Those that are timed against each other. A new peer is a runner and a row in `sides`. */
#ifndef TOOLS_BENCHMARK_SIDES_H
#define TOOLS_BENCHMARK_SIDES_H

#include "tools/benchmark/chain_runner.h"
#include "tools/benchmark/floor.h"
#include "tools/benchmark/tilepool_runner.h"

// clang-format off
typedef enum {
    TILEPOOL, ONE_THREAD, UNFUSED,                          /* tilepool's plans */
    IN_BLOCKED8, IN_BLOCKED16, AS_GIVEN,                    /* its forced layouts */
    ONEDNN, ROUTED, BARE,                                   /* oneDNN on a layer */
    ONNXRUNTIME, PYTORCH,                                   /* the frameworks, on a layer */
    CHAIN, BY_HAND,                                         /* oneDNN on a graph */
    FLOOR, SIDES
} side_id;
// clang-format on

enum { MAX_VARIANTS = CHAIN_VARIANTS };

/* What a side is asked to run. */
typedef struct {
    const tilepool_setup *setup;
    const problem *job;
    const named_graph *graph; /* NULL for a layer */
    const operands *data;
} task;

typedef struct {
    const char *name;
    int variants; /* ways to do the job, of which the fastest counts */
    bool uses_openmp;
    bool is_detour;                                      /* runs only where ONEDNN is a fallback */
    runner *(*open)(task what, side_id id, int variant); /* NULL if it refuses */
} side;

extern const side sides[SIDES];

static inline bool is_framework(side_id id) { return id == ONNXRUNTIME || id == PYTORCH; }

/* Must come before the side is opened. Returns the framework's name and version. */
const char *load_framework(side_id id, int threads);

#endif
