/* Layers like those of real models, drawn from a seed. */
#ifndef TOOLS_BENCHMARK_RANDOM_LAYERS_H
#define TOOLS_BENCHMARK_RANDOM_LAYERS_H

#include "tools/benchmark/layers.h"

typedef struct {
    char shape[96];       /* as --shape takes it */
    unsigned type_ticket; /* each picks among the values that were asked for */
    unsigned direction_ticket;
} random_layer;

/* The same seed gives the same layers everywhere. The caller frees them. */
random_layer *draw_layers(int count, unsigned seed);

#endif
