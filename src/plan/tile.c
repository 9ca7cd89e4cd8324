#include "src/plan/tile.h"

#include <string.h>

#include "src/graph/needs.h"
#include "src/plan/step.h"

int64_t tpi_tile_count(const tpi_tiling *tiling) {
    int64_t tiles = 1;
    for (int axis = 0; axis < TPI_AXES; axis++) tiles *= tiling->parts[axis];
    return tiles;
}

/* The larger parts are spread evenly, so that every range of tiles holds as much work. */
static int64_t part_begin(const tpi_tiling *tiling, int axis, int64_t part) {
    int64_t parts = tiling->parts[axis], granules = tiling->dims[axis] / tiling->granules[axis];
    if (part == parts) return tiling->dims[axis];
    return (granules / parts * part + granules % parts * part / parts) * tiling->granules[axis];
}

tpi_box tpi_tile_box(const tpi_tiling *tiling, int64_t tile) {
    static const int channels_last[] = {TPI_C, TPI_W, TPI_H, TPI_D, TPI_N};
    static const int channels_first[] = {TPI_W, TPI_H, TPI_D, TPI_C, TPI_N};
    tpi_box box = {0};
    memcpy(box.end, tiling->dims, sizeof box.end);
    for (int i = 0; i < TPI_AXES; i++) {
        int axis = (tiling->channels_last ? channels_last : channels_first)[i];
        if (tiling->parts[axis] == 1) continue;
        int64_t part = tile % tiling->parts[axis];
        tile /= tiling->parts[axis];
        box.begin[axis] = part_begin(tiling, axis, part);
        box.end[axis] = part_begin(tiling, axis, part + 1);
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

void tpi_find_boxes(const tpi_stage *stage, const tpi_box *tile, tpi_box *boxes) {
    for (int s = 0; s < stage->slot_count; s++) {
        boxes[s].end[TPI_N] = 0;
        if (stage->slots[s].sink) boxes[s] = *tile;
    }
    for (const tpi_step *step = stage->steps + stage->step_count; step-- != stage->steps;) {
        tpi_box *result = &boxes[step->result];
        if (step->indices != TPI_NONE && boxes[step->indices].end[TPI_N] != 0) {
            include(result, &boxes[step->indices]);
        }
        if (result->end[TPI_N] == 0) *result = *tile;
        if (step->indices != TPI_NONE) boxes[step->indices] = *result;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            int operand = step->operands[i];
            if (operand == TPI_NONE || stage->slots[operand].storage != TPI_IN_SCRATCH) continue;
            tpi_box needed = tpi_node_needs(step->node, i, &stage->slots[operand].tensor, result);
            include(&boxes[operand], &needed);
        }
    }
}

static void view_whole(const tpi_slot *slot, const tpi_memory *memory, tpi_view *view) {
    view->data =
        slot->storage == TPI_IN_PORT ? memory->ports[slot->offset] : memory->arena + slot->offset;
    view->tensor = slot->tensor;
    memset(view->held.begin, 0, sizeof view->held.begin);
    memcpy(view->held.end, slot->tensor.dims, sizeof view->held.end);
}

static void view_part(const tpi_slot *slot, char *scratch, const tpi_box *box, tpi_view *view) {
    int64_t extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(box, axis);
    view->data = scratch + slot->offset;
    view->held = *box;
    view->tensor = slot->tensor;
    tpi_tensor_pack(&view->tensor, extents);
}

void tpi_run_tile(const void *stage, void *memory, int64_t tile, void *scratch) {
    const tpi_stage *work = stage;
    tpi_view *views = scratch;
    tpi_box *boxes = (tpi_box *)(views + work->slot_count);
    tpi_box own = tpi_tile_box(&work->tiling, tile);
    tpi_find_boxes(work, &own, boxes);
    for (int s = 0; s < work->slot_count; s++) {
        if (work->slots[s].storage == TPI_IN_SCRATCH) {
            view_part(&work->slots[s], scratch, &boxes[s], &views[s]);
        } else {
            view_whole(&work->slots[s], memory, &views[s]);
        }
    }
    for (const tpi_step *step = work->steps; step != work->steps + work->step_count; step++) {
        tpi_step_run(step, views, &boxes[step->result], (char *)scratch + work->workspace_offset);
    }
}

/* The tile's place in the stage's largest tensor, going by its share of each axis. */
const void *tpi_tile_address(const void *stage, void *memory, int64_t tile) {
    const tpi_stage *work = stage;
    const tpi_slot *largest = NULL;
    for (const tpi_slot *slot = work->slots; slot != work->slots + work->slot_count; slot++) {
        if (slot->storage == TPI_IN_SCRATCH) continue;
        if (!largest || tpi_tensor_span(&slot->tensor) > tpi_tensor_span(&largest->tensor)) {
            largest = slot;
        }
    }
    if (!largest) return NULL;
    tpi_box box = tpi_tile_box(&work->tiling, tile);
    int64_t at[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) {
        double share = (double)box.begin[axis] / (double)work->tiling.dims[axis];
        int64_t dim = largest->tensor.dims[axis];
        at[axis] = tpi_min((int64_t)(share * (double)dim), dim - 1);
    }
    tpi_view view;
    view_whole(largest, memory, &view);
    return tpi_view_at(&view, at);
}
