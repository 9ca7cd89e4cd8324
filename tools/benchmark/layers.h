/* The pooling layers that are measured. */
#ifndef TOOLS_BENCHMARK_LAYERS_H
#define TOOLS_BENCHMARK_LAYERS_H

#include "tools/benchmark/problem.h"

typedef struct {
    const char *name;
    const char *shape; /* "KIND DIMS KERNEL STRIDE PAD[:END_PAD] [DILATION]" */
} layer;

/* Layers of real models; ends with a NULL name. */
extern const layer model_layers[];

/* Tensors on which models slide large windows; ends likewise. */
extern const layer window_layers[];

/* Sets the dims and the pooling. Ends the program on a shape that makes no sense. */
problem layer_problem(const layer *self);

/* At least 16 channels and no dilation: oneDNN's best ground. */
bool is_core(const problem *job);

#endif
