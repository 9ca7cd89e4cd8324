/* The benchmark's command line. */
#ifndef TOOLS_BENCHMARK_OPTIONS_H
#define TOOLS_BENCHMARK_OPTIONS_H

#include "tools/benchmark/layers.h"
#include "tools/benchmark/measure.h"
#include "tools/benchmark/report.h"
#include "tools/benchmark/twins.h"

typedef struct {
    const layer *table;
    const char *shape; /* a layer to run instead of the table's; may be NULL */
    int random_count;  /* of random layers to run instead */
    unsigned seed;
    uint64_t layers, graphs, types, layouts, directions; /* a bit for each one chosen */
    bool core_only, tsv, explain;
    bool rerun_losses;
    enum { RUNS, COMPILING, LAUNCHES, CROWDS } subject; /* of the timing */
    const report *report;
    twin_kind twins;
    int threads;
    tp_compile_options compile;
    method method;
} options;

/* Ends the program on --help or a mistake. */
options parse_options(int argc, char **argv);

#endif
