/* The scheduler calls these two functions, to run a tile and to find where its memory is. */
#ifndef TILEPOOL_PLAN_TILE_H
#define TILEPOOL_PLAN_TILE_H

#include "src/plan/boxes.h"

/* The memory of one run. */
typedef struct {
    char **ports;
    char *arena;
    const tp_plan *plan; /* whose nodes hold the constants */
} tpi_memory;

/* `stage` is a tpi_stage, and `memory` a tpi_memory. */
tpi_tile_function tpi_run_tile;
const void *tpi_tile_address(const void *stage, void *memory, int64_t tile);

#endif
