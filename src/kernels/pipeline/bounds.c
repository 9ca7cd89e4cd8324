#include "src/kernels/pipeline/bounds.h"

static tpi_box box_for(const tpi_demand *demand, const tpi_box *reader) {
    tpi_box box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        box.begin[axis] = tpi_demand_begin(demand, axis, reader->begin[axis]);
        box.end[axis] = tpi_demand_end(demand, axis, reader->end[axis]);
    }
    box.begin[TPI_W] = tpi_max(box.begin[TPI_W], demand->first_column);
    box.end[TPI_W] = tpi_min(box.end[TPI_W], demand->end_column);
    return box;
}

static void find_needed(const tpi_pipeline *pipeline, int r, tpi_region_state *states) {
    const tpi_region *region = &pipeline->regions[r];
    tpi_box hull = {{0}, {0}};
    for (int d = 0; d < region->demand_count; d++) {
        const tpi_demand *demand = &pipeline->demands[region->first_demand + d];
        if (tpi_box_is_empty(&states[demand->loop].box)) continue;
        const tpi_box box = box_for(demand, &states[demand->loop].box);
        if (tpi_box_is_empty(&box)) continue;
        if (tpi_box_is_empty(&hull)) hull = box;
        for (int axis = 0; axis < TPI_AXES; axis++) {
            hull.begin[axis] = tpi_min(hull.begin[axis], box.begin[axis]);
            hull.end[axis] = tpi_max(hull.end[axis], box.end[axis]);
        }
    }
    states[r].needed = hull;
}

/* An axis of one place may broadcast. */
static void clip_to_tensor(const tpi_pipeline *pipeline, int r, tpi_region_state *state) {
    const int64_t *dims = tpi_region_func(pipeline, r)->dims;
    const bool is_needed = !tpi_box_is_empty(&state->needed);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const bool is_one = dims[axis] == 1 && is_needed;
        state->box.begin[axis] = is_one ? 0 : tpi_clamp(state->needed.begin[axis], 0, dims[axis]);
        state->box.end[axis] = is_one ? 1 : tpi_clamp(state->needed.end[axis], 0, dims[axis]);
    }
}

/* A reader with no work in one tile asks for nothing there, so this goes by all tiles at once. */
void tpi_find_common_boxes(tpi_pipeline *pipeline, tpi_region_state *states) {
    for (int r = 0; r < pipeline->region_count; r++) {
        tpi_region *region = &pipeline->regions[r];
        const tpi_func *func = tpi_region_func(pipeline, r);
        tpi_box *needed = &states[r].needed;
        if (region->is_output) {
            *needed = func->memory.first_box;
        } else {
            find_needed(pipeline, r, states);
        }
        for (int axis = 0; axis < TPI_AXES; axis++) {
            if (region->is_output ? pipeline->options.is_cut[axis] : tpi_is_whole(pipeline, axis))
                needed->begin[axis] = 0, needed->end[axis] = func->dims[axis];
        }
        if (region->is_output) *needed = tpi_box_in_blocks(pipeline, *needed);
        clip_to_tensor(pipeline, r, &states[r]);
        region->common = *needed;
    }
}

void tpi_infer_boxes(const tpi_pipeline *pipeline, tpi_region_state *states) {
    for (int r = 0; r < pipeline->region_count; r++) {
        const tpi_region *region = &pipeline->regions[r];
        if (region->is_output) continue;
        tpi_box *needed = &states[r].needed;
        find_needed(pipeline, r, states);
        for (int axis = tpi_box_is_empty(needed) ? TPI_AXES : 0; axis < TPI_AXES; axis++) {
            if (!tpi_is_common(pipeline, axis)) continue;
            needed->begin[axis] = region->common.begin[axis];
            needed->end[axis] = region->common.end[axis];
        }
        clip_to_tensor(pipeline, r, &states[r]);
    }
}

void tpi_infer_dues(const tpi_pipeline *pipeline, int axis, int64_t time,
                    tpi_region_state *states) {
    for (int r = 0; r < pipeline->region_count; r++) {
        const tpi_region *region = &pipeline->regions[r];
        int64_t due = INT64_MIN;
        if (region->is_output && !tpi_mul(time, region->rates[axis], &due))
            due = time < 0 ? -TPI_FAR_PLACE : TPI_FAR_PLACE;
        for (int d = 0; d < region->demand_count; d++) {
            const tpi_demand *demand = &pipeline->demands[region->first_demand + d];
            due = tpi_max(due, tpi_demand_end(demand, axis, states[demand->loop].due));
        }
        states[r].due = due;
    }
}
