/* Subgraphs of real models, which the command explains and the benchmark times. */
#ifndef TOOLS_GRAPHS_GRAPHS_H
#define TOOLS_GRAPHS_GRAPHS_H

#include "tilepool.h"

enum { NAMED_GRAPHS = 17, MAX_GRAPH_INPUTS = 4, MAX_GRAPH_OUTPUTS = 4 };

#define SSIM_C1 1e-4F
#define SSIM_C2 9e-4F

/* A graph, and the values that a run of it binds. */
typedef struct {
    tp_graph *graph;
    tp_layout layout; /* of its full-size inputs and its outputs: TP_NCSP or TP_NSPC */
    tp_value inputs[MAX_GRAPH_INPUTS], outputs[MAX_GRAPH_OUTPUTS];
    int input_count, output_count;
} model;

typedef struct {
    const char *name;
    const char *summary;
    void (*add_nodes)(model *self); /* an error stays in the graph, for tp_compile */
} named_graph;

extern const named_graph named_graphs[NAMED_GRAPHS];

#endif
