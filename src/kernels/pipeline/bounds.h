/* Bounds inference within a pipeline. Each region's demands come from earlier regions. */
#ifndef TILEPOOL_KERNELS_PIPELINE_BOUNDS_H
#define TILEPOOL_KERNELS_PIPELINE_BOUNDS_H

#include "src/kernels/pipeline/schedule.h"

static inline int64_t tpi_scale_place(const tpi_reach *reach, int64_t place) {
    place = tpi_clamp(place, -TPI_FAR_PLACE, TPI_FAR_PLACE);
    return (reach->divisor == 1 ? place : tpi_floor_div(place, reach->divisor)) * reach->stride;
}

/* Gives the first place that a demand needs along an axis for the loop's places from `begin` on,
 * and the end of what it needs for those before `end`. */
static inline int64_t tpi_demand_begin(const tpi_demand *demand, int axis, int64_t begin) {
    if (axis < TPI_D) return begin;
    const tpi_reach *reach = &demand->along[axis - TPI_D];
    return tpi_scale_place(reach, begin) + reach->low;
}

static inline int64_t tpi_demand_end(const tpi_demand *demand, int axis, int64_t end) {
    if (axis < TPI_D) return end;
    const tpi_reach *reach = &demand->along[axis - TPI_D];
    return tpi_scale_place(reach, end - 1) + reach->high + 1;
}

/* Counts a box's channels in blocks. */
static inline tpi_box tpi_box_in_blocks(const tpi_pipeline *pipeline, tpi_box box) {
    const int shift = __builtin_ctzll((uint64_t)pipeline->block);
    box.begin[TPI_C] >>= shift;
    box.end[TPI_C] = ((box.end[TPI_C] - 1) >> shift) + 1;
    return box;
}

/* Sets each region's `common` box. `states` has room for each region. */
void tpi_find_common_boxes(tpi_pipeline *pipeline, tpi_region_state *states);

/* Given the outputs' boxes, finds those of all other regions. */
void tpi_infer_boxes(const tpi_pipeline *pipeline, tpi_region_state *states);

/* Finds how far each region must have come along an axis at that time.
 * That may be outside the tensor, which keeps the distance between any two regions steady. */
void tpi_infer_dues(const tpi_pipeline *pipeline, int axis, int64_t time, tpi_region_state *states);

#endif
