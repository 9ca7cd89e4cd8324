#include "src/plan/footprint.h"

#include <math.h>

#include "src/plan/boxes.h"
#include "src/plan/step.h"

enum {
    RUN_BYTES = 768,  /* what starting a dense run of memory costs: prefetchers overshoot it */
    STEP_BYTES = 1024 /* and starting a step */
};

/* What a step's work on one byte in cache costs, beside moving one to or from memory. */
static const double window_work = 0.3, other_work = 0.15;
/* What a core moves to or from memory in a cycle. */
static const double bytes_per_cycle = 8;

static int64_t bytes_of(const tpi_slot *slot) {
    if (slot->home.storage == TPI_IN_PLAN) return 0;
    int64_t bytes = tpi_type_bytes(slot->tensor.type);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t extent = slot->extents[axis], block = slot->tensor.block;
        bytes = tpi_mul_saturated(bytes, axis == TPI_C && block > 1 ? tpi_round_up(extent, block)
                                                                    : extent);
    }
    return bytes;
}

/* The dense runs of memory that the slot's extents lie in. */
static double runs_of(const tpi_slot *slot) {
    const tpi_tensor *tensor = &slot->home.tensor;
    const int *order =
        tpi_fastest_first(tensor->dims[TPI_C] > 1 && tpi_tensor_walks_as(tensor, TP_NSPC));
    double runs = 1;
    bool broken = false;
    for (int i = 0; i < TPI_AXES; i++) {
        int64_t extent = slot->extents[order[i]];
        if (broken)
            runs *= (double)(order[i] == TPI_C ? tpi_ceil_div(extent, tensor->block) : extent);
        broken |= extent < slot->tensor.dims[order[i]];
    }
    return runs;
}

static int64_t saturated(double bytes) { return bytes < 0x1p63 ? (int64_t)bytes : INT64_MAX; }

static double cached_bytes(const tpi_slot *slot) {
    return (double)bytes_of(slot) * (slot->spills && !slot->bypasses ? 2 : 1);
}

/* The most that the cache must hold at once: each value from its first step to its last. Slots are
 * numbered as the steps meet them. */
static int64_t tile_bytes(const tpi_stage *stage) {
    double live = 0, peak = 0;
    for (int now = 0, met = 0; now < stage->step_count; now++) {
        const tpi_step *step = &stage->steps[now];
        for (; met <= tpi_max(step->result, step->indices); met++)
            live += cached_bytes(&stage->slots[met]);
        const double own =
            stage->has_kernels ? (double)tpi_step_workspace(step, stage->slots, false) : 0;
        peak = live + own > peak ? live + own : peak;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (tpi_step_frees(stage, now, i))
                live -= cached_bytes(&stage->slots[step->operands[i]]);
        }
        for (int made = step->result; made < met; made++) {
            if (stage->slots[made].reads == 0) live -= cached_bytes(&stage->slots[made]);
        }
    }
    return saturated(peak);
}

/* A large window is bound by its kernel, which works on a halo as on the rest of the source. */
static double kernel_work(const tpi_stage *stage, const tpi_step *step) {
    if (!stage->has_kernels || step->node->kind != TPI_NODE_POOL) return 0;
    const tpi_slot *source = &stage->slots[step->operands[TPI_POOL_SOURCE]];
    double cycles = step->kernel.pool.cycles;
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        cycles *= (double)source->extents[axis] / (double)source->tensor.dims[axis];
    return cycles * bytes_per_cycle;
}

static double step_work(const tpi_stage *stage, const tpi_step *step) {
    const double bytes = (double)tpi_max(bytes_of(&stage->slots[step->result]),
                                         bytes_of(&stage->slots[step->operands[0]]));
    const int passes = step->node->kind == TPI_NODE_CHAIN ? step->node->chain.count : 1;
    const double each = tpi_node_has_window(step->node) ? window_work : other_work * passes;
    return fmax(bytes * each, kernel_work(stage, step)) + STEP_BYTES;
}

static tpi_tile tile_of_one_image(const tpi_tiling *tiling, const int64_t parts[TPI_AXES]) {
    tpi_tile tile = tpi_tile_of_parts(tiling, parts);
    tile.box.begin[TPI_N] = 0;
    tile.box.end[TPI_N] = 1;
    return tile;
}

static bool outgrows_own_box(const tpi_stage *stage, const tpi_tile *tile, const tpi_slot *slot,
                             const tpi_box *box) {
    if (!slot->sink) return false;
    const tpi_box own = tpi_own_box(&stage->tiling, tile, slot);
    return slot->always_spills || !tpi_same_box(&own, box);
}

tpi_footprint tpi_estimate_footprint(tpi_stage *stage, tpi_box *boxes) {
    const tpi_tiling *tiling = &stage->tiling;
    int64_t middle[TPI_AXES] = {0};
    for (int axis = TPI_C; axis < TPI_AXES; axis++) middle[axis] = tiling->parts[axis] / 2;
    const tpi_tile tile = tile_of_one_image(tiling, middle);
    tpi_find_boxes(stage, &tile, true, boxes);
    double traffic = 0, work = 0, scratch = 0, tiles = 1;
    for (int s = 0; s < stage->slot_count; s++) {
        tpi_slot *slot = &stage->slots[s];
        for (int axis = 0; axis < TPI_AXES; axis++)
            slot->extents[axis] = tpi_box_extent(&boxes[s], axis);
        slot->spills = outgrows_own_box(stage, &tile, slot, &boxes[s]);
        if (tpi_slot_in_scratch(slot)) scratch += (double)bytes_of(slot);
        if (tpi_slot_in_memory(slot)) traffic += (double)bytes_of(slot) + runs_of(slot) * RUN_BYTES;
    }
    for (int s = 0; s < stage->step_count; s++) work += step_work(stage, &stage->steps[s]);
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        tiles *= (double)tiling->dims[axis] / (double)tpi_box_extent(&tile.box, axis);
    return (tpi_footprint){tile_bytes(stage), saturated(scratch), traffic * tiles, work * tiles};
}

/* `visits` tells how many parts of each axis are visited. */
static void tally(const tpi_stage *stage, const tpi_tile *tile, int64_t part, const int64_t *visits,
                  tpi_slot *slot, const tpi_box *box) {
    const tpi_box moved = slot->sink ? tpi_own_box(&stage->tiling, tile, slot) : *box;
    slot->spills |= outgrows_own_box(stage, tile, slot, box);
    /* A sum over the images reads them all for its one. */
    if (tpi_box_extent(box, TPI_N) > 1) {
        slot->extents[TPI_N] = slot->tensor.dims[TPI_N];
        slot->covered[TPI_N] = (double)slot->extents[TPI_N];
    }
    for (int axis = TPI_C; axis < TPI_AXES; axis++) {
        const int64_t extent = tpi_box_extent(&moved, axis);
        if (part >= visits[axis]) continue;
        slot->covered[axis] +=
            (double)(axis == TPI_C ? tpi_round_up(extent, slot->home.tensor.block) : extent);
    }
}

static bool repeats_for_each_image(const tpi_stage *stage, const tpi_slot *slot) {
    return slot->tensor.dims[TPI_N] < stage->tiling.dims[TPI_N];
}

/* Then every box has the tile's channels, or one, and the last part of C is the largest. */
static bool shares_channels(const tpi_stage *stage) {
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        const int64_t channels = slot->tensor.dims[TPI_C];
        if (channels != 1 && channels != stage->tiling.dims[TPI_C]) return false;
    }
    return true;
}

/* Each axis of a box depends on that axis's part alone, so one diagonal of tiles meets them all. */
static void visit_parts(tpi_stage *stage, bool tallies, tpi_box *boxes) {
    const tpi_tiling *tiling = &stage->tiling;
    int64_t longest = 1, parts[TPI_AXES] = {0}, visits[TPI_AXES];
    for (int axis = TPI_C; axis < TPI_AXES; axis++) {
        visits[axis] = axis == TPI_C && shares_channels(stage) ? 0 : tiling->parts[axis];
        longest = tpi_max(longest, visits[axis]);
    }
    for (int s = 0; tallies && visits[TPI_C] == 0 && s < stage->slot_count; s++) {
        tpi_slot *slot = &stage->slots[s];
        const int64_t channels = slot->tensor.dims[TPI_C];
        slot->covered[TPI_C] = (double)tpi_round_up(channels, slot->home.tensor.block) *
                               (double)(channels == 1 ? tiling->parts[TPI_C] : 1);
    }
    for (int64_t part = 0; part < longest; part++) {
        for (int axis = TPI_C; axis < TPI_AXES; axis++)
            parts[axis] = part < visits[axis] ? part : tiling->parts[axis] - 1;
        const tpi_tile tile = tile_of_one_image(tiling, parts);
        tpi_find_boxes(stage, &tile, true, boxes);
        for (int s = 0; s < stage->slot_count; s++) {
            tpi_slot *slot = &stage->slots[s];
            for (int axis = TPI_C; axis < TPI_AXES; axis++)
                slot->extents[axis] = tpi_max(slot->extents[axis], tpi_box_extent(&boxes[s], axis));
            if (tallies) tally(stage, &tile, part, visits, slot, &boxes[s]);
        }
    }
}

int64_t tpi_survey_tiles(tpi_stage *stage, tpi_box *boxes) {
    const int64_t batch = stage->tiling.dims[TPI_N], parts = stage->tiling.parts[TPI_N];
    for (tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        const bool repeats = repeats_for_each_image(stage, slot);
        for (int axis = 0; axis < TPI_AXES; axis++)
            slot->extents[axis] = 0, slot->covered[axis] = 0;
        slot->spills = false;
        slot->extents[TPI_N] = repeats ? 1 : tpi_ceil_div(batch, parts);
        slot->covered[TPI_N] = (double)(repeats ? parts : batch);
    }
    visit_parts(stage, true, boxes);
    return tile_bytes(stage);
}

void tpi_make_room_for(tpi_stage *stage, const tpi_tiling *other, int64_t images, tpi_box *boxes) {
    const tpi_tiling own = stage->tiling;
    bool differs = false;
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        differs |= own.parts[axis] != other->parts[axis];
    stage->tiling = *other;
    if (differs) visit_parts(stage, false, boxes);
    stage->tiling = own;
    for (tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        if (!repeats_for_each_image(stage, slot))
            slot->extents[TPI_N] = tpi_max(slot->extents[TPI_N], images);
    }
}

double tpi_stage_traffic(const tpi_stage *stage, bool written) {
    double total = 0;
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        if (!tpi_slot_in_memory(slot) || slot->sink != written) continue;
        double bytes = (double)tpi_type_bytes(slot->tensor.type);
        for (int axis = 0; axis < TPI_AXES; axis++) bytes *= slot->covered[axis];
        total += bytes;
    }
    return total;
}
