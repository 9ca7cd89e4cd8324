/* Cuts a stage into tiles that fit the cache, keep the threads busy, and repeat little work. */
#include <string.h>

#include "src/base/alloc.h"
#include "src/graph/needs.h"
#include "src/plan/phases.h"
#include "src/plan/step.h"

enum {
    ASSUMED_L2_BYTES = 512 << 10,
    LEAST_TILE_BYTES = 48 << 10, /* below this, starting a tile shows in the time */
    TILES_PER_THREAD = 4,        /* enough for thieves to even out a stall */
    MAX_TILES_PER_IMAGE = 1 << 20
};

/* Cutting an axis is free if the tiles together touch at most this much more than before. */
static const double free_growth = 1.2;

static int64_t granules_along(const tpi_tiling *tiling, int axis) {
    return tpi_max(tiling->dims[axis] / tiling->granules[axis], 1);
}

static int64_t largest_part(const tpi_tiling *tiling, int axis) {
    if (tiling->parts[axis] == 1) return tiling->dims[axis];
    int64_t granule = tiling->granules[axis];
    return tpi_ceil_div(granules_along(tiling, axis), tiling->parts[axis]) * granule +
           tiling->dims[axis] % granule;
}

static int64_t tiles_per_image(const tpi_tiling *tiling) {
    return tiling->parts[TPI_C] * tiling->parts[TPI_D] * tiling->parts[TPI_H] *
           tiling->parts[TPI_W];
}

static void widen(int64_t extents[TPI_AXES], const int64_t needed[TPI_AXES]) {
    for (int axis = 0; axis < TPI_AXES; axis++)
        extents[axis] = tpi_max(extents[axis], needed[axis]);
}

/* Sets each slot's extents for the largest tile, and returns the bytes that it touches. Values in
 * scratch take turns, so the largest two stand for all. */
static int64_t measure(tpi_stage *stage, int64_t images) {
    int64_t tile[TPI_AXES] = {images};
    for (int axis = TPI_C; axis < TPI_AXES; axis++) tile[axis] = largest_part(&stage->tiling, axis);
    for (int s = 0; s < stage->slot_count; s++) {
        memset(stage->slots[s].extents, 0, sizeof tile);
        if (stage->slots[s].sink) widen(stage->slots[s].extents, tile);
    }
    int64_t workspace = 0;
    for (const tpi_step *step = stage->steps + stage->step_count; step-- != stage->steps;) {
        int64_t *result = stage->slots[step->result].extents;
        if (step->indices != TPI_NONE) {
            widen(result, stage->slots[step->indices].extents);
            widen(stage->slots[step->indices].extents, result);
        }
        /* A value that only an empty node reads is still computed. */
        if (result[TPI_N] == 0) widen(result, tile);
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (step->operands[i] == TPI_NONE) continue;
            tpi_slot *operand = &stage->slots[step->operands[i]];
            int64_t needed[TPI_AXES];
            tpi_node_needs_at_most(step->node, i, &operand->tensor, result, needed);
            widen(operand->extents, needed);
        }
        workspace = tpi_max(workspace, tpi_step_workspace(step, stage->slots));
    }
    int64_t memory = workspace, largest = 0, second = 0;
    for (int s = 0; s < stage->slot_count; s++) {
        tpi_tensor part = stage->slots[s].tensor;
        int64_t bytes = tpi_tensor_pack(&part, stage->slots[s].extents);
        if (stage->slots[s].storage != TPI_IN_SCRATCH) {
            memory = tpi_add_saturated(memory, bytes);
        } else {
            second = tpi_max(second, tpi_min(largest, bytes));
            largest = tpi_max(largest, bytes);
        }
    }
    return tpi_add_saturated(memory, tpi_add_saturated(largest, second));
}

/* Tiles hold whole blocks, and share no cache line of a pixel. */
static tpi_tiling whole_image(const tpi_stage *stage) {
    tpi_tiling tiling = {.granules = {1, 1, 1, 1, TPI_MIN_WIDTH}, .parts = {1, 1, 1, 1, 1}};
    const tpi_tensor *last = &stage->steps[stage->step_count - 1].node->tensor;
    memcpy(tiling.dims, last->dims, sizeof tiling.dims);
    for (int s = 0; s < stage->slot_count; s++) {
        const tpi_tensor *tensor = &stage->slots[s].tensor;
        int64_t pixels = tensor->dims[TPI_D] * tensor->dims[TPI_H] * tensor->dims[TPI_W];
        bool nspc = tensor->dims[TPI_C] > 1 && tpi_tensor_walks_as(tensor, TP_NSPC) &&
                    (pixels > 1 || tensor->layout == TP_NSPC);
        int64_t granule =
            nspc ? TPI_CACHE_LINE / tpi_min(tpi_type_bytes(tensor->type), 4) : tensor->block;
        tiling.granules[TPI_C] = tpi_max(tiling.granules[TPI_C], granule);
        tiling.channels_last |= nspc && pixels > 1 && stage->slots[s].storage != TPI_IN_SCRATCH;
    }
    return tiling;
}

static int64_t tile_budget(const tp_plan *plan, int64_t image_bytes) {
    if (plan->options.tile_bytes) {
        return plan->options.tile_bytes > INT64_MAX ? INT64_MAX : (int64_t)plan->options.tile_bytes;
    }
    const tp_device_info *info = &plan->device->info;
    int64_t cache = info->l2_bytes ? (int64_t)info->l2_bytes : ASSUMED_L2_BYTES;
    int64_t share = image_bytes / ((int64_t)info->threads * TILES_PER_THREAD);
    /* With some slack, since halos make the tiles larger than their share. */
    return tpi_max(tpi_min(share + share / 4, cache / 2), LEAST_TILE_BYTES);
}

/* Doubles the parts of the outermost axis that is free to cut, or else of the cheapest. */
static bool cut_once(tpi_stage *stage, int64_t *bytes) {
    static const int planes_first[] = {TPI_C, TPI_D, TPI_H, TPI_W};
    static const int rows_first[] = {TPI_D, TPI_H, TPI_C, TPI_W};
    const tpi_tiling before = stage->tiling;
    tpi_tiling best = before;
    int64_t best_bytes = *bytes;
    double least_growth = 0;
    for (int i = 0; i < TPI_AXES - 1; i++) {
        int axis = (before.channels_last ? rows_first : planes_first)[i];
        stage->tiling = before;
        stage->tiling.parts[axis] = tpi_min(2 * before.parts[axis], granules_along(&before, axis));
        if (stage->tiling.parts[axis] == before.parts[axis]) continue;
        int64_t cut = measure(stage, 1);
        double shrink =
            (double)largest_part(&stage->tiling, axis) / (double)largest_part(&before, axis);
        double growth = (double)cut / (double)*bytes / shrink;
        /* A cut that hardly shrinks the tile only repeats its halo. */
        if (cut > *bytes - *bytes / 16 || (least_growth != 0 && growth >= least_growth)) continue;
        best = stage->tiling;
        best_bytes = cut;
        least_growth = growth;
        if (growth <= free_growth) break;
    }
    stage->tiling = best;
    *bytes = best_bytes;
    return least_growth != 0;
}

void tpi_tile_stage(const tp_plan *plan, tpi_stage *stage) {
    tpi_tiling *tiling = &stage->tiling;
    *tiling = whole_image(stage);
    int64_t bytes = measure(stage, 1);
    int64_t budget = tile_budget(plan, bytes);
    int64_t images = tpi_clamp(budget / bytes, 1, 1 << 10);
    int64_t most_tiles = tpi_min(MAX_TILES_PER_IMAGE, INT32_MAX / 2 / tiling->dims[TPI_N]);
    while (bytes > budget && tiles_per_image(tiling) < most_tiles && cut_once(stage, &bytes)) {
    }
    images = tpi_max(images, tpi_ceil_div(tiling->dims[TPI_N], INT32_MAX));
    tiling->parts[TPI_N] = tpi_ceil_div(tiling->dims[TPI_N], images);
    stage->tile_bytes = measure(stage, largest_part(tiling, TPI_N));
    /* Scratch is sized for a full tile even if the batch is smaller, so that it never grows. */
    (void)measure(stage, images);
}
