/* The cells that a command line asks for. */
#ifndef TOOLS_BENCHMARK_CELL_LIST_H
#define TOOLS_BENCHMARK_CELL_LIST_H

#include "tools/benchmark/options.h"
#include "tools/benchmark/random_layers.h"

typedef struct {
    cell *cells;
    size_t count;
    random_layer *drawn; /* holds the names of random cells */
} cell_list;

/* Ends the program if there is none. */
cell_list cell_list_create(const options *chosen, const tp_device_info *machine);
void cell_list_destroy(cell_list *self);

#endif
