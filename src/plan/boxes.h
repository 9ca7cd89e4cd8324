/* The box of each value that a tile computes, reads or stores. */
#ifndef TILEPOOL_PLAN_BOXES_H
#define TILEPOOL_PLAN_BOXES_H

#include "src/plan/plan.h"

/* A tile: its part of each axis, and the box that makes of the tiling's own dims. */
typedef struct {
    int64_t parts[TPI_AXES];
    tpi_box box;
} tpi_tile;

int64_t tpi_tile_count(const tpi_tiling *tiling);
tpi_tile tpi_tile_of_parts(const tpi_tiling *tiling, const int64_t parts[TPI_AXES]);
tpi_tile tpi_tile_numbered(const tpi_tiling *tiling, int64_t number);

/* The number of the tile whose share of each axis holds an element of a tensor with these dims. */
int64_t tpi_tile_near(const tpi_tiling *tiling, const int64_t dims[TPI_AXES],
                      const int64_t at[TPI_AXES]);

/* The box of a sink that the tile stores. */
tpi_box tpi_own_box(const tpi_tiling *tiling, const tpi_tile *tile, const tpi_slot *sink);

/* From the last step to the first, finds the box of each slot that the tile computes; and with
 * `reads`, of those that it only reads. */
void tpi_find_boxes(const tpi_stage *stage, const tpi_tile *tile, bool reads, tpi_box *boxes);

static inline bool tpi_same_box(const tpi_box *a, const tpi_box *b) {
    bool same = true;
    for (int axis = 0; axis < TPI_AXES; axis++)
        same &= a->begin[axis] == b->begin[axis] && a->end[axis] == b->end[axis];
    return same;
}

#endif
