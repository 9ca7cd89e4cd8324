/* What a stage's tiles touch, and what that costs. Each call takes room for a box for each slot. */
#ifndef TILEPOOL_PLAN_FOOTPRINT_H
#define TILEPOOL_PLAN_FOOTPRINT_H

#include "src/plan/plan.h"

typedef struct {
    int64_t bytes;         /* that a typical tile of one image touches */
    int64_t scratch_bytes; /* of all the values that it keeps there */
    double traffic, work;  /* of a whole image, in bytes of memory that would take as long */
} tpi_footprint;

/* Goes by the middle tile, and leaves its extents in the slots. */
tpi_footprint tpi_estimate_footprint(tpi_stage *stage, tpi_box *boxes);

/* Goes by every tile: sets the slots' extents, finds the sinks that spill, and returns the most
 * bytes that a tile touches. */
int64_t tpi_survey_tiles(tpi_stage *stage, tpi_box *boxes);

/* Widens the extents for the tiles of another tiling, with this many images each. */
void tpi_make_room_for(tpi_stage *stage, const tpi_tiling *other, int64_t images, tpi_box *boxes);

#endif
