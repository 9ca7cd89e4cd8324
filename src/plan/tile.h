/* Runs one tile of a stage: the two functions that the scheduler calls. */
#ifndef TILEPOOL_PLAN_TILE_H
#define TILEPOOL_PLAN_TILE_H

#include "src/plan/plan.h"

/* The memory of one run. */
typedef struct {
    char **ports;
    char *arena;
} tpi_memory;

/* `stage` is a tpi_stage, and `memory` a tpi_memory. */
void tpi_run_tile(const void *stage, void *memory, int64_t tile, void *scratch);
const void *tpi_tile_address(const void *stage, void *memory, int64_t tile);

int64_t tpi_tile_count(const tpi_tiling *tiling);
tpi_box tpi_tile_box(const tpi_tiling *tiling, int64_t tile);

/* From the last step to the first, finds the box of each slot that the tile computes. */
void tpi_find_boxes(const tpi_stage *stage, const tpi_box *tile, tpi_box *boxes);

#endif
