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
    RUN_BYTES = 768, /* what starting a dense run of memory costs: prefetchers overshoot it */
    MAX_TILES_PER_IMAGE = 1 << 20
};

/* Cutting an axis is free if the tiles together take at most this much more effort than before. */
static const double free_growth = 1.12;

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
        workspace = tpi_max(workspace, tpi_step_workspace(step, stage->slots, false));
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

/* The dense runs of memory that the slot's extents lie in. */
static double runs_of(const tpi_slot *slot) {
    static const int channels_last[] = {TPI_C, TPI_W, TPI_H, TPI_D, TPI_N};
    static const int channels_first[] = {TPI_W, TPI_H, TPI_D, TPI_C, TPI_N};
    const tpi_tensor *tensor = &slot->tensor;
    const int *order =
        tensor->strides[TPI_C] < tensor->strides[TPI_W] ? channels_last : channels_first;
    double runs = 1;
    bool broken = false;
    for (int i = 0; i < TPI_AXES; i++) {
        int64_t extent = slot->extents[order[i]];
        if (broken)
            runs *= (double)(order[i] == TPI_C ? tpi_ceil_div(extent, tensor->block) : extent);
        broken |= extent < tensor->dims[order[i]];
    }
    return runs;
}

/* Of the tile that was just measured at these bytes. */
static double effort(const tpi_stage *stage, int64_t bytes) {
    double runs = 0;
    for (int s = 0; s < stage->slot_count; s++) {
        if (stage->slots[s].storage != TPI_IN_SCRATCH) runs += runs_of(&stage->slots[s]);
    }
    return (double)bytes + runs * RUN_BYTES;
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
    for (const tpi_step *step = stage->steps; step != stage->steps + stage->step_count; step++) {
        if (step->node->kind == TPI_NODE_MAP || step->node->tensor.layout != TP_NSPC) continue;
        int64_t size = tpi_min(tpi_type_bytes(stage->slots[step->operands[0]].tensor.type), 4);
        tiling.granules[TPI_C] = tpi_max(tiling.granules[TPI_C], TPI_CACHE_LINE / size);
    }
    return tiling;
}

/* Values in scratch get half of L2. With none, a tile's size hardly matters to the cache. */
static int64_t cache_budget(const tp_plan *plan, const tpi_stage *stage) {
    size_t asked = plan->options.tile_bytes, known = plan->device->info.l2_bytes;
    if (asked) return asked > INT64_MAX ? INT64_MAX : (int64_t)asked;
    int64_t cache = known ? (int64_t)known : ASSUMED_L2_BYTES;
    return stage->step_count > 1 ? cache / 2 : cache;
}

/* With some slack, since halos make the tiles larger than their share. */
static int64_t sharing_budget(const tp_plan *plan, int64_t all_bytes) {
    if (plan->options.tile_bytes || plan->device->info.threads == 1) return INT64_MAX;
    int64_t share = all_bytes / ((int64_t)plan->device->info.threads * TILES_PER_THREAD);
    return tpi_max(share + share / 4, LEAST_TILE_BYTES);
}

/* Doubles the parts of the outermost axis that is free to cut, or, if it `must`, of the cheapest.
 */
static bool cut_once(tpi_stage *stage, bool must, int64_t *bytes) {
    static const int planes_first[] = {TPI_C, TPI_D, TPI_H, TPI_W};
    static const int rows_first[] = {TPI_D, TPI_H, TPI_C, TPI_W};
    const tpi_tiling before = stage->tiling;
    tpi_tiling best = before;
    int64_t best_bytes = *bytes;
    const double whole = effort(stage, measure(stage, 1));
    double least_growth = 0;
    for (int i = 0; i < TPI_AXES - 1; i++) {
        int axis = (before.channels_last ? rows_first : planes_first)[i];
        stage->tiling = before;
        stage->tiling.parts[axis] = tpi_min(2 * before.parts[axis], granules_along(&before, axis));
        if (stage->tiling.parts[axis] == before.parts[axis]) continue;
        int64_t cut = measure(stage, 1);
        double shrink =
            (double)largest_part(&stage->tiling, axis) / (double)largest_part(&before, axis);
        double growth = effort(stage, cut) / whole / shrink;
        /* A cut that hardly shrinks the tile only repeats its halo. */
        if (cut > *bytes - *bytes / 16 || (least_growth != 0 && growth >= least_growth)) continue;
        if (!must && growth > free_growth) continue;
        best = stage->tiling;
        best_bytes = cut;
        least_growth = growth;
        if (growth <= free_growth) break;
    }
    stage->tiling = best;
    *bytes = best_bytes;
    return least_growth != 0;
}

/* Cuts the image further until a tile is within the budget, and returns the images that fill it.
 * Once the image has `enough` tiles, only free cuts are made. */
static int64_t cut_to(tpi_stage *stage, int64_t budget, int64_t enough, int64_t *bytes) {
    tpi_tiling *tiling = &stage->tiling;
    int64_t most_tiles = tpi_min(MAX_TILES_PER_IMAGE, INT32_MAX / 2 / tiling->dims[TPI_N]);
    while (*bytes > budget && tiles_per_image(tiling) < most_tiles &&
           cut_once(stage, tiles_per_image(tiling) < enough, bytes)) {
    }
    int64_t images = tiles_per_image(tiling) > 1 ? 1 : tpi_clamp(budget / *bytes, 1, 1 << 10);
    return tpi_max(images, tpi_ceil_div(tiling->dims[TPI_N], INT32_MAX));
}

/* Others share the last cache, so half of it is the most to count on. */
static void mark_streams(const tp_plan *plan, tpi_stage *stage, int64_t all_bytes) {
    const tp_device_info *info = &plan->device->info;
    size_t cache = info->l3_bytes ? info->l3_bytes : info->l2_bytes;
    for (tpi_step *step = stage->steps; step != stage->steps + stage->step_count; step++) {
        step->streams = (size_t)all_bytes > cache / 2 &&
                        stage->slots[step->operands[0]].storage != TPI_IN_SCRATCH;
    }
    /* A store that misses also reads its line, so bypassing pays sooner. */
    tpi_step *last = &stage->steps[stage->step_count - 1];
    last->bypasses = (size_t)all_bytes > cache / 4 && stage->slots[last->result].sink;
}

void tpi_tile_stage(const tp_plan *plan, tpi_stage *stage) {
    stage->tiling = whole_image(stage);
    const int64_t batch = stage->tiling.dims[TPI_N], cache = cache_budget(plan, stage);
    int64_t bytes = measure(stage, 1);
    const int64_t all_bytes = tpi_mul_saturated(bytes, batch);
    const int64_t most_images = cut_to(stage, cache, INT64_MAX, &bytes);
    const tpi_tiling for_cache = stage->tiling;
    int64_t images = cut_to(stage, tpi_min(cache, sharing_budget(plan, all_bytes)),
                            tpi_ceil_div(plan->device->info.threads, batch), &bytes);
    stage->tiling.parts[TPI_N] = tpi_ceil_div(batch, images);
    stage->tile_bytes = measure(stage, largest_part(&stage->tiling, TPI_N));
    /* Scratch is sized for the tiles of the largest batch, so that it never grows. */
    const tpi_tiling shared = stage->tiling;
    stage->tiling = for_cache;
    (void)measure(stage, most_images);
    stage->tiling = shared;
    mark_streams(plan, stage, all_bytes);
}
