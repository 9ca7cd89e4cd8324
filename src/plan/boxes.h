/* The box of each value that a tile computes, reads or stores.
 *
 * The tiles' own boxes of a sink never overlap. From there the bounds of each step lead back to its
 * operands, whose boxes overlap by a halo. Here are two tiles of two pools, each with a kernel of
 * 3:
 *
 *     input    0 1 2 3 4 5 6 7 8 9       tile A reads [0, 7), and tile B reads [3, 10)
 *     scratch    0 1 2 3 4 5 6 7         A computes [0, 5), and B computes [3, 8)
 *     sink         0 1 2|3 4 5           A stores [0, 3), and B stores [3, 6)
 */
#ifndef TILEPOOL_PLAN_BOXES_H
#define TILEPOOL_PLAN_BOXES_H

#include "src/plan/plan.h"

typedef struct {
    int64_t parts[TPI_AXES]; /* which part of each axis it is */
    tpi_box box;             /* the elements of those parts, in the tiling's own dims */
} tpi_tile;

int64_t tpi_tile_count(const tpi_tiling *tiling);
tpi_tile tpi_tile_of_parts(const tpi_tiling *tiling, const int64_t parts[TPI_AXES]);
tpi_tile tpi_tile_numbered(const tpi_tiling *tiling, int64_t number);

/* Finds the tile whose share of each axis holds an element of a tensor with these dims. */
int64_t tpi_tile_near(const tpi_tiling *tiling, const int64_t dims[TPI_AXES],
                      const int64_t at[TPI_AXES]);

/* Gives the box of a sink that the tile stores. */
tpi_box tpi_own_box(const tpi_tiling *tiling, const tpi_tile *tile, const tpi_slot *sink);

/* Going from the last step to the first, finds the box of each slot that the tile computes. With
 * `reads`, it also finds those of the slots that the tile only reads. */
void tpi_find_boxes(const tpi_stage *stage, const tpi_tiling *tiling, const tpi_tile *tile,
                    bool reads, tpi_box *boxes);

static inline bool tpi_same_box(const tpi_box *a, const tpi_box *b) {
    bool same = true;
    for (int axis = 0; axis < TPI_AXES; axis++)
        same &= a->begin[axis] == b->begin[axis] && a->end[axis] == b->end[axis];
    return same;
}

#endif
