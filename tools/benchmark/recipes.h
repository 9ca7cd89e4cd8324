/* The ways to compute each named graph with oneDNN's primitives. */
#ifndef TOOLS_BENCHMARK_RECIPES_H
#define TOOLS_BENCHMARK_RECIPES_H

#include "tools/benchmark/route.h"
#include "tools/graphs/graphs.h"

enum { MAX_RECIPES = 4 };

typedef enum {
    ALTERNATE = 1, /* its function's other choice of primitives */
    REWRITTEN = 2, /* algebra has changed the graph's nodes */
    FOLDED = 4     /* the planes of all images are taken as the channels of one */
} recipe_trait;

typedef struct {
    const char *name;
    unsigned traits;
} recipe;

typedef struct {
    const char *graph;
    void (*add_steps)(route *way, unsigned traits);
    int64_t slice;    /* the images that a chain takes at a time to stay in cache; 0: all */
    double tolerance; /* absolute */
    recipe recipes[MAX_RECIPES]; /* the first, in NSPC, gives the expected results */
} cookbook;

const cookbook *cookbook_of(const named_graph *graph);

#endif
