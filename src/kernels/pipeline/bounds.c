#include "src/kernels/pipeline/bounds.h"

static void include(tpi_box *hull, bool is_first, const tpi_demand *demand, const tpi_box *reader) {
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t begin = tpi_demand_begin(demand, axis, reader->begin[axis]);
        const int64_t end = tpi_demand_end(demand, axis, reader->end[axis]);
        hull->begin[axis] = is_first ? begin : tpi_min(hull->begin[axis], begin);
        hull->end[axis] = is_first ? end : tpi_max(hull->end[axis], end);
    }
}

void tpi_infer_boxes(const tpi_pipeline *pipeline, tpi_region_state *states) {
    for (int r = 0; r < pipeline->region_count; r++) {
        const tpi_region *region = &pipeline->regions[r];
        if (region->is_output) continue;
        tpi_region_state *state = &states[r];
        bool is_needed = false;
        for (int d = 0; d < region->demand_count; d++) {
            const tpi_demand *demand = &pipeline->demands[region->first_demand + d];
            if (tpi_box_is_empty(&states[demand->loop].box)) continue;
            include(&state->needed, !is_needed, demand, &states[demand->loop].box);
            is_needed = true;
        }
        if (!is_needed) {
            state->needed = state->box = (tpi_box){{0}, {0}};
            continue;
        }
        const int64_t *dims = pipeline->funcs.at[region->func].dims;
        if (pipeline->unrolls_rows)
            state->needed.begin[TPI_W] = 0, state->needed.end[TPI_W] = dims[TPI_W];
        for (int axis = 0; axis < TPI_AXES; axis++) {
            const bool broadcasts = dims[axis] == 1;
            state->box.begin[axis] =
                broadcasts ? 0 : tpi_clamp(state->needed.begin[axis], 0, dims[axis]);
            state->box.end[axis] =
                broadcasts ? 1 : tpi_clamp(state->needed.end[axis], 0, dims[axis]);
        }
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
