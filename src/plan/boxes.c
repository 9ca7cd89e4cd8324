#include "src/plan/boxes.h"

#include "src/graph/bounds.h"

int64_t tpi_tile_count(const tpi_tiling *tiling) {
    int64_t tiles = 1;
    for (int axis = 0; axis < TPI_AXES; axis++) tiles *= tiling->parts[axis];
    return tiles;
}

/* The larger parts are spread evenly, so that every range of tiles holds as much work. */
static void cut(const tpi_tiling *tiling, int axis, int64_t dim, int64_t part, tpi_box *box) {
    const int64_t parts = tiling->parts[axis], granule = tiling->granules[axis];
    box->begin[axis] = 0;
    box->end[axis] = dim;
    if (parts == 1) return;
    const int64_t each = dim / granule / parts, spare = dim / granule % parts;
    box->begin[axis] = (each * part + spare * part / parts) * granule;
    if (++part < parts) box->end[axis] = (each * part + spare * part / parts) * granule;
}

tpi_tile tpi_tile_of_parts(const tpi_tiling *tiling, const int64_t parts[TPI_AXES]) {
    tpi_tile tile;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        tile.parts[axis] = parts[axis];
        cut(tiling, axis, tiling->dims[axis], parts[axis], &tile.box);
    }
    return tile;
}

/* Inverts `cut`: finds the part of the element that comes `share` of the way along the axis. */
static int64_t part_at(const tpi_tiling *tiling, int axis, double share) {
    const int64_t parts = tiling->parts[axis], granule = tiling->granules[axis];
    if (parts == 1) return 0;
    const int64_t granules = tiling->dims[axis] / granule;
    const int64_t before = (int64_t)(share * (double)tiling->dims[axis]) / granule;
    const double part = (((double)before + 1) * (double)parts - 0.5) / (double)granules;
    return tpi_min((int64_t)part, parts - 1);
}

int64_t tpi_tile_near(const tpi_tiling *tiling, const int64_t dims[TPI_AXES],
                      const int64_t at[TPI_AXES]) {
    int64_t number = 0;
    for (int i = TPI_AXES - 1; i >= 0; i--) {
        const int axis = tpi_fastest_first(tiling->channels_last)[i];
        const double share = ((double)at[axis] + 0.5) / (double)dims[axis];
        number = number * tiling->parts[axis] + part_at(tiling, axis, share);
    }
    return number;
}

tpi_tile tpi_tile_numbered(const tpi_tiling *tiling, int64_t number) {
    int64_t parts[TPI_AXES] = {0};
    for (int i = 0; i < TPI_AXES; i++) {
        int axis = tpi_fastest_first(tiling->channels_last)[i];
        if (tiling->parts[axis] == 1) continue;
        parts[axis] = number % tiling->parts[axis];
        number /= tiling->parts[axis];
    }
    return tpi_tile_of_parts(tiling, parts);
}

tpi_box tpi_own_box(const tpi_tiling *tiling, const tpi_tile *tile, const tpi_slot *sink) {
    tpi_box box = tile->box;
    for (int axis = TPI_C; axis < TPI_AXES; axis++) {
        const int64_t dim = sink->tensor.dims[axis];
        if (dim != tiling->dims[axis]) cut(tiling, axis, dim, tile->parts[axis], &box);
    }
    return box;
}

/* Grows a box, which is empty if it ends at 0, to hold another. */
static void include(tpi_box *box, const tpi_box *other) {
    if (box->end[TPI_N] == 0) {
        *box = *other;
        return;
    }
    for (int axis = 0; other->end[TPI_N] != 0 && axis < TPI_AXES; axis++) {
        box->begin[axis] = tpi_min(box->begin[axis], other->begin[axis]);
        box->end[axis] = tpi_max(box->end[axis], other->end[axis]);
    }
}

void tpi_find_boxes(const tpi_stage *stage, const tpi_tiling *tiling, const tpi_tile *tile,
                    bool reads, tpi_box *boxes) {
    for (int s = 0; s < stage->slot_count; s++) {
        boxes[s].end[TPI_N] = 0;
        if (stage->slots[s].sink) boxes[s] = tpi_own_box(tiling, tile, &stage->slots[s]);
    }
    for (const tpi_step *step = stage->steps + stage->step_count; step-- != stage->steps;) {
        tpi_box *result = &boxes[step->result];
        if (step->node->kind->widen_result) step->node->kind->widen_result(step->node, result);
        if (step->indices != TPI_NONE) {
            include(result, &boxes[step->indices]);
            boxes[step->indices] = *result;
        }
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (step->operands[i] == TPI_NONE) continue;
            const tpi_slot *operand = &stage->slots[step->operands[i]];
            if (!reads && !tpi_slot_is_computed(operand)) continue;
            tpi_box needed = tpi_operand_bounds(step->node, i, &operand->tensor, result);
            include(&boxes[step->operands[i]], &needed);
        }
    }
}
