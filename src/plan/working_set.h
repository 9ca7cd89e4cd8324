/* What a stage's tiles touch, and what that costs. */
#ifndef TILEPOOL_PLAN_WORKING_SET_H
#define TILEPOOL_PLAN_WORKING_SET_H

#include "src/plan/plan.h"

/* What the tiles of one tiling touch of one slot. */
typedef struct {
    int64_t extents[TPI_AXES]; /* the most that one tile touches */
    double covered[TPI_AXES];  /* the extents of all parts of each axis, summed */
    bool spills, has_halo;     /* as in tpi_slot */
} tpi_slot_usage;

/* The tiler's working memory, which no plan keeps. Each array has an entry for each slot. */
typedef struct {
    tpi_box *boxes;
    tpi_slot_usage *usage;
} tpi_tiler_memory;

typedef struct {
    int64_t bytes;         /* that a typical tile of one image has in use at once */
    int64_t reused_bytes;  /* that should stay in the cache: with rings, but no transient values */
    int64_t scratch_bytes; /* of all the values that this tile keeps in scratch */
    int64_t custom_work;   /* this tile's part of tpi_custom_work */
    int64_t tile_cycles;   /* of this tile */
    double cycles;         /* of a whole image */
} tpi_working_set;

/* The time of the library's own kernels goes with their bytes, by which tiles and threads are
 * counted. A custom op may take far longer, so this gives its time as the bytes that would take as
 * long to move. */
int64_t tpi_custom_work(const tpi_stage *stage);

/* Estimates a tiling from its middle tile. The stage's steps need not be prepared. */
tpi_working_set tpi_estimate_working_set(const tpi_stage *stage, const tpi_tiling *tiling,
                                         const tpi_tiler_memory *memory);

/* Goes through all tiles of the stage's own tiling. Sets the stage's tile_bytes and traffic, and
 * each slot's extents and whether it spills. */
void tpi_measure_tiles(tpi_stage *stage, const tpi_tiler_memory *memory);

/* Widens the slots' extents to hold the tiles of another tiling too, with this many images each. */
void tpi_widen_extents(tpi_stage *stage, const tpi_tiling *other, int64_t images,
                       const tpi_tiler_memory *memory);

#endif
