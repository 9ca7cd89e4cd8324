/* The benchmark's command line. */
#ifndef TOOLS_BENCHMARK_OPTIONS_H
#define TOOLS_BENCHMARK_OPTIONS_H

#include "tools/benchmark/measure.h"
#include "tools/benchmark/report.h"

typedef struct {
    const char *shape; /* a layer to run instead of the models'; may be NULL */
    int random_count;  /* of random layers to run instead */
    unsigned seed;
    uint64_t layers, graphs, types, layouts, directions; /* a bit for each one chosen */
    bool core_only, tsv, explain;
    bool rerun_losses;
    enum { RUNS, COMPILING, LAUNCHES, CROWDS } subject; /* of the timing */
    const report *report;
    int threads;
    tp_compile_options compile;
    method method;
} options;

/* Ends the program on --help or a mistake. */
options parse_options(int argc, char **argv);

#endif
