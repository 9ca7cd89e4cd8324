#include "src/plan/footprint.h"

#include <math.h>
#include <string.h>

#include "src/plan/boxes.h"
#include "src/plan/step.h"

/* Fixed costs, in bytes of memory that would take as long. */
enum {
    RUN_BYTES = 768,  /* of starting a dense run of memory, whose end prefetchers overshoot */
    STEP_BYTES = 1024 /* of starting a step */
};

/* What a step's work on one byte in cache costs, relative to moving a byte to or from memory. */
static const double window_work = 0.3, other_work = 0.15;
/* A core moves about this much to or from memory in a cycle. */
static const double bytes_per_cycle = 8;

/* A stage under one tiling, which need not be its own. */
typedef struct {
    const tpi_stage *stage;
    const tpi_tiling *tiling;
    tpi_box *boxes;
    tpi_slot_usage *usage;
} survey;

static int64_t bytes_of(const survey *self, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    if (slot->storage.space == TPI_IN_PLAN) return 0;
    int64_t bytes = tpi_type_bytes(slot->tensor.type);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t extent = self->usage[s].extents[axis], block = slot->tensor.block;
        bytes = tpi_mul_saturated(bytes, axis == TPI_C && block > 1 ? tpi_round_up(extent, block)
                                                                    : extent);
    }
    return bytes;
}

/* Counts the dense runs of memory that a box with these extents lies in. */
static double runs_of(const tpi_slot *slot, const int64_t extents[TPI_AXES]) {
    const tpi_tensor *tensor = &slot->storage.tensor;
    const int *order =
        tpi_fastest_first(tensor->dims[TPI_C] > 1 && tpi_tensor_walks_as(tensor, TP_NSPC));
    double runs = 1;
    bool broken = false;
    for (int i = 0; i < TPI_AXES; i++) {
        int64_t extent = extents[order[i]];
        if (broken)
            runs *= (double)(order[i] == TPI_C ? tpi_ceil_div(extent, tensor->block) : extent);
        broken |= extent < slot->tensor.dims[order[i]];
    }
    return runs;
}

static int64_t saturated(double bytes) { return bytes < 0x1p63 ? (int64_t)bytes : INT64_MAX; }

/* A sink that spills is in the cache twice, unless its copy is stored past the caches. */
static double cached_bytes(const survey *self, int s) {
    const bool twice = self->usage[s].spills && !self->stage->slots[s].nontemporal;
    return (double)bytes_of(self, s) * (twice ? 2 : 1);
}

/* Whether operand `which` of step `now` is the last read of its slot. */
static bool is_last_read(const tpi_stage *stage, int now, int which) {
    const int *operands = stage->steps[now].operands;
    bool last = operands[which] != TPI_NONE && stage->slots[operands[which]].last_step == now;
    for (int i = which + 1; last && i < TPI_OPERANDS; i++) last = operands[i] != operands[which];
    return last;
}

/* Finds the most that the cache must hold at once, with each value live from its first step to its
 * last. Slots are numbered in the order that the steps meet them. */
static int64_t tile_bytes(const survey *self) {
    const tpi_stage *stage = self->stage;
    double live = 0, peak = 0;
    for (int now = 0, met = 0; now < stage->step_count; now++) {
        const tpi_step *step = &stage->steps[now];
        for (; met <= tpi_max(step->result, step->indices); met++) live += cached_bytes(self, met);
        const int64_t *extents = self->usage[step->result].extents;
        const double own = step->lowering ? (double)tpi_step_workspace(step, extents, false) : 0;
        peak = live + own > peak ? live + own : peak;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (is_last_read(stage, now, i)) live -= cached_bytes(self, step->operands[i]);
        }
        for (int result = step->result; result < met; result++) {
            if (stage->slots[result].reads == 0) live -= cached_bytes(self, result);
        }
    }
    return saturated(peak);
}

/* A large window is bound by its kernel, which works on a halo as on the rest of the source. */
static double kernel_work(const survey *self, const tpi_step *step) {
    if (!step->lowering) return 0;
    const int64_t *extents = self->usage[step->operands[0]].extents;
    const int64_t *dims = self->stage->slots[step->operands[0]].tensor.dims;
    double cycles = step->kernel.source_cycles;
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        cycles *= (double)extents[axis] / (double)dims[axis];
    return cycles * bytes_per_cycle;
}

static double step_work(const survey *self, const tpi_step *step) {
    const tpi_node_kind *kind = step->node->kind;
    const double bytes =
        (double)tpi_max(bytes_of(self, step->result), bytes_of(self, step->operands[0]));
    const double each = kind->has_window ? window_work : other_work;
    return fmax(bytes * each, kernel_work(self, step)) + STEP_BYTES;
}

/* Finds the boxes of the tile with these parts, as if it had the first image alone. */
static tpi_tile visit_tile(const survey *self, const int64_t parts[TPI_AXES]) {
    tpi_tile tile = tpi_tile_of_parts(self->tiling, parts);
    tile.box.begin[TPI_N] = 0;
    tile.box.end[TPI_N] = 1;
    tpi_find_boxes(self->stage, self->tiling, &tile, true, self->boxes);
    return tile;
}

static bool spills_in(const survey *self, const tpi_tile *tile, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    if (!slot->sink) return false;
    const tpi_box own = tpi_own_box(self->tiling, tile, slot);
    return slot->always_spills || !tpi_same_box(&own, &self->boxes[s]);
}

tpi_footprint tpi_estimate_footprint(const tpi_stage *stage, const tpi_tiling *tiling,
                                     const tpi_tiler_memory *memory) {
    const survey self = {stage, tiling, memory->boxes, memory->usage};
    int64_t middle[TPI_AXES] = {0};
    for (int axis = TPI_C; axis < TPI_AXES; axis++) middle[axis] = tiling->parts[axis] / 2;
    const tpi_tile tile = visit_tile(&self, middle);
    double traffic = 0, work = 0, scratch = 0, tiles = 1;
    for (int s = 0; s < stage->slot_count; s++) {
        const tpi_slot *slot = &stage->slots[s];
        tpi_slot_usage *usage = &self.usage[s];
        for (int axis = 0; axis < TPI_AXES; axis++)
            usage->extents[axis] = tpi_box_extent(&self.boxes[s], axis);
        usage->spills = spills_in(&self, &tile, s);
        const double bytes = (double)bytes_of(&self, s);
        if (slot->storage.space == TPI_IN_SCRATCH || usage->spills) scratch += bytes;
        if (tpi_slot_in_memory(slot)) traffic += bytes + runs_of(slot, usage->extents) * RUN_BYTES;
    }
    for (int s = 0; s < stage->step_count; s++) work += step_work(&self, &stage->steps[s]);
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        tiles *= (double)tiling->dims[axis] / (double)tpi_box_extent(&tile.box, axis);
    return (tpi_footprint){tile_bytes(&self), saturated(scratch), traffic * tiles, work * tiles};
}

/* Adds the tile to a slot's usage. It is new only along the axes where part < visits[axis]. */
static void record_tile(const survey *self, const tpi_tile *tile, int64_t part,
                        const int64_t *visits, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    const tpi_box *box = &self->boxes[s];
    const tpi_box moved = slot->sink ? tpi_own_box(self->tiling, tile, slot) : *box;
    tpi_slot_usage *usage = &self->usage[s];
    usage->spills |= spills_in(self, tile, s);
    /* A sum over the images reads all of them for its one. */
    if (tpi_box_extent(box, TPI_N) > 1) {
        usage->extents[TPI_N] = slot->tensor.dims[TPI_N];
        usage->covered[TPI_N] = (double)usage->extents[TPI_N];
    }
    for (int axis = TPI_C; axis < TPI_AXES; axis++) {
        usage->extents[axis] = tpi_max(usage->extents[axis], tpi_box_extent(box, axis));
        if (part >= visits[axis]) continue;
        const int64_t extent = tpi_box_extent(&moved, axis);
        usage->covered[axis] +=
            (double)(axis == TPI_C ? tpi_round_up(extent, slot->storage.tensor.block) : extent);
    }
}

static bool repeats_for_each_image(const tpi_stage *stage, const tpi_slot *slot) {
    return slot->tensor.dims[TPI_N] < stage->tiling.dims[TPI_N];
}

/* Whether every box has its tile's channels, or one. The last part of C is then the largest, and
 * the others need no visit. */
static bool shares_channels(const tpi_stage *stage) {
    for (int s = 0; s < stage->step_count; s++) {
        if (!stage->steps[s].node->kind->is_channelwise) return false;
    }
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        const int64_t channels = slot->tensor.dims[TPI_C];
        if (channels != 1 && channels != stage->tiling.dims[TPI_C]) return false;
    }
    return true;
}

/* Fills in the usage of every slot. Each axis of a box depends on that axis's part alone, so one
 * diagonal of tiles meets all extents:
 *
 *     x . .
 *     . x .
 *     . . x
 *     . . x
 */
static void visit_diagonal(const survey *self) {
    const tpi_stage *stage = self->stage;
    const tpi_tiling *tiling = self->tiling;
    const int64_t batch = tiling->dims[TPI_N];
    int64_t longest = 1, parts[TPI_AXES] = {0}, visits[TPI_AXES];
    for (int axis = TPI_C; axis < TPI_AXES; axis++) {
        visits[axis] = axis == TPI_C && shares_channels(stage) ? 0 : tiling->parts[axis];
        longest = tpi_max(longest, visits[axis]);
    }
    for (int s = 0; s < stage->slot_count; s++) {
        const tpi_slot *slot = &stage->slots[s];
        const bool repeats = repeats_for_each_image(stage, slot);
        const int64_t channels = slot->tensor.dims[TPI_C];
        self->usage[s] = (tpi_slot_usage){
            .extents[TPI_N] = repeats ? 1 : tpi_ceil_div(batch, tiling->parts[TPI_N]),
            .covered[TPI_N] = (double)(repeats ? tiling->parts[TPI_N] : batch)};
        if (visits[TPI_C] > 0) continue;
        self->usage[s].covered[TPI_C] = (double)tpi_round_up(channels, slot->storage.tensor.block) *
                                        (double)(channels == 1 ? tiling->parts[TPI_C] : 1);
    }
    for (int64_t part = 0; part < longest; part++) {
        for (int axis = TPI_C; axis < TPI_AXES; axis++)
            parts[axis] = part < visits[axis] ? part : tiling->parts[axis] - 1;
        const tpi_tile tile = visit_tile(self, parts);
        for (int s = 0; s < stage->slot_count; s++) record_tile(self, &tile, part, visits, s);
    }
}

void tpi_measure_tiles(tpi_stage *stage, const tpi_tiler_memory *memory) {
    const survey self = {stage, &stage->tiling, memory->boxes, memory->usage};
    visit_diagonal(&self);
    stage->tile_bytes = tile_bytes(&self);
    stage->bytes_read = stage->bytes_written = 0;
    for (int s = 0; s < stage->slot_count; s++) {
        tpi_slot *slot = &stage->slots[s];
        memcpy(slot->extents, self.usage[s].extents, sizeof slot->extents);
        slot->spills = self.usage[s].spills;
        if (!tpi_slot_in_memory(slot)) continue;
        double bytes = (double)tpi_type_bytes(slot->tensor.type);
        for (int axis = 0; axis < TPI_AXES; axis++) bytes *= self.usage[s].covered[axis];
        *(slot->sink ? &stage->bytes_written : &stage->bytes_read) += bytes;
    }
}

void tpi_widen_extents(tpi_stage *stage, const tpi_tiling *other, int64_t images,
                       const tpi_tiler_memory *memory) {
    bool differs = false;
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        differs |= stage->tiling.parts[axis] != other->parts[axis];
    if (differs) visit_diagonal(&(survey){stage, other, memory->boxes, memory->usage});
    for (int s = 0; s < stage->slot_count; s++) {
        tpi_slot *slot = &stage->slots[s];
        for (int axis = TPI_C; differs && axis < TPI_AXES; axis++)
            slot->extents[axis] = tpi_max(slot->extents[axis], memory->usage[s].extents[axis]);
        if (!repeats_for_each_image(stage, slot))
            slot->extents[TPI_N] = tpi_max(slot->extents[TPI_N], images);
    }
}
