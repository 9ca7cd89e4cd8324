/* Runs one tile of a stage: the two functions that the scheduler calls. */
#ifndef TILEPOOL_PLAN_TILE_H
#define TILEPOOL_PLAN_TILE_H

#include "src/plan/boxes.h"

/* The memory of one run. */
typedef struct {
    char **ports;
    char *arena;
    const tpi_node *nodes; /* which hold the constants */
} tpi_memory;

/* `stage` is a tpi_stage, and `memory` a tpi_memory. */
void tpi_run_tile(const void *stage, void *memory, int64_t tile, void *scratch);
const void *tpi_tile_address(const void *stage, void *memory, int64_t tile);

#endif
