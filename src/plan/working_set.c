#include "src/plan/working_set.h"

#include <math.h>
#include <string.h>

#include "src/plan/boxes.h"
#include "src/plan/step.h"

/* A stage under one tiling, which need not be its own. */
typedef struct {
    const tpi_stage *stage;
    const tpi_tiling *tiling;
    tpi_box *boxes;
    tpi_slot_usage *usage;
} tiled_stage;

static int64_t bytes_of(const tiled_stage *self, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    if (slot->storage.space == TPI_IN_PLAN || slot->storage.space == TPI_IN_PIPELINE) return 0;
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

/* A stage that only unpools whole planes reuses nothing, and only cuts of pixels shrink it. */
static bool is_lone_scatter(const tpi_stage *stage) {
    const tpi_node *node = stage->steps->node;
    return stage->step_count == 1 && node->kind->needs_whole_planes &&
           node->kind->needs_whole_planes(node);
}

/* A value in memory is transient if one pipeline or scatter alone reads or writes it, and so is
 * soon done with each row. */
static bool is_transient(const tpi_stage *stage, const tpi_slot *slot) {
    if (!(slot->meets_pipeline || is_lone_scatter(stage)) || !tpi_slot_in_memory(slot))
        return false;
    if (slot->sink) return slot->reads == 0;
    int step = slot->last_step;
    while (step > slot->first_step && stage->steps[step].joins_previous) step--;
    return step == slot->first_step;
}

/* A sink that spills is in the cache twice, unless its copy is stored past the caches. */
static double cached_bytes(const tiled_stage *self, int s, bool with_transients) {
    const tpi_slot *slot = &self->stage->slots[s];
    if (!with_transients && is_transient(self->stage, slot)) return 0;
    return (double)bytes_of(self, s) * (self->usage[s].spills && !slot->nontemporal ? 2 : 1);
}

/* Whether the step has that operand, and no later one in the same slot. */
static bool is_distinct(const tpi_step *step, int which) {
    bool distinct = step->operands[which] != TPI_NONE;
    for (int i = which + 1; distinct && i < TPI_OPERANDS; i++)
        distinct = step->operands[i] != step->operands[which];
    return distinct;
}

/* Finds the most that the cache must hold at once, with each value live from its first step to its
 * last, or to the end of that step's pipeline. */
static int64_t tile_bytes(const tiled_stage *self, bool with_transients) {
    const tpi_stage *stage = self->stage;
    double live = 0, dying = 0, peak = 0;
    for (int now = 0; now < stage->step_count; now++) {
        const tpi_step *step = &stage->steps[now];
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (!is_distinct(step, i)) continue;
            const tpi_slot *slot = &stage->slots[step->operands[i]];
            const double bytes = cached_bytes(self, step->operands[i], with_transients);
            if (!tpi_slot_is_computed(slot) && slot->first_step == now) live += bytes;
            if (slot->last_step == now) dying += bytes;
        }
        const int results[] = {step->result, step->indices};
        for (int i = 0; i < 2 && results[i] != TPI_NONE; i++) {
            live += cached_bytes(self, results[i], with_transients);
            if (stage->slots[results[i]].reads == 0)
                dying += cached_bytes(self, results[i], with_transients);
        }
        const int64_t *extents = self->usage[step->result].extents;
        const double own = step->lowering ? (double)tpi_step_workspace(step, extents, false) : 0;
        peak = fmax(peak, live + own);
        if (tpi_step_ends_call(stage, step)) live -= dying, dying = 0;
    }
    return saturated(peak);
}

/* A window's ring holds its span of rows, or in 3D of planes. A pipeline cuts long rows by itself.
 */
static double ring_bytes(const tiled_stage *self, const tpi_step *step) {
    enum { STRIP_PER_SPAN = 16 };
    if (!step->in_pipeline || !step->node->kind->has_window) return 0;
    const tpi_tensor *source = &self->stage->slots[step->operands[0]].tensor;
    const int64_t *extents = self->usage[step->operands[0]].extents;
    const tpi_axis *axes = step->node->op.pool.window.axes;
    int64_t spans[TPI_SPATIAL];
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const int64_t span = (step->node->kind->has_phases ? tpi_axis_max_outputs
                                                           : tpi_axis_max_inputs)(&axes[i], 1);
        spans[i] = tpi_min(span, extents[TPI_D + i]);
    }
    const double pixels =
        spans[TPI_DEPTH] > 1
            ? (double)spans[TPI_DEPTH] * (double)extents[TPI_H] * (double)extents[TPI_W]
            : (double)spans[TPI_HEIGHT] *
                  (double)tpi_min(extents[TPI_W], STRIP_PER_SPAN * spans[TPI_WIDTH]);
    return pixels * (double)(source->layout == TP_NSPC ? extents[TPI_C] : source->block) *
           sizeof(float);
}

static double share_of(const tiled_stage *self, int s) {
    const int64_t *dims = self->stage->slots[s].tensor.dims;
    double share = 1;
    for (int axis = 0; axis < TPI_AXES; axis++)
        share *= (double)self->usage[s].extents[axis] / (double)dims[axis];
    return share;
}

/* A window that is not direct works on a halo as on the rest of its source. */
static double step_cycles(const tiled_stage *self, const tpi_step *step) {
    double share = share_of(self, step->result);
    const tpi_node_kind *kind = step->node->kind;
    if (kind->has_window && (step->in_pipeline || !tpi_lowering_of(kind->id)->is_direct))
        share = fmax(share, share_of(self, step->operands[0]));
    return step->cycles * share + (step->joins_previous ? 0 : TPI_START_CYCLES);
}

static double custom_work_of(const tpi_step *step) {
    return step->node->kind->id == TPI_KIND_custom ? step->cycles / tpi_memory_cycles(1, 0) : 0;
}

int64_t tpi_custom_work(const tpi_stage *stage) {
    double work = 0;
    for (int s = 0; s < stage->step_count; s++) work += custom_work_of(&stage->steps[s]);
    return saturated(work);
}

/* Finds the boxes of the tile with these parts, as if it had the first image alone. */
static tpi_tile visit_tile(const tiled_stage *self, const int64_t parts[TPI_AXES]) {
    tpi_tile tile = tpi_tile_of_parts(self->tiling, parts);
    tile.box.begin[TPI_N] = 0;
    tile.box.end[TPI_N] = 1;
    tpi_find_boxes(self->stage, self->tiling, &tile, true, self->boxes);
    return tile;
}

static bool spills_in(const tiled_stage *self, const tpi_tile *tile, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    if (!tpi_slot_may_spill(slot)) return false;
    const tpi_box own = tpi_own_box(self->tiling, tile, slot);
    return slot->always_spills || !tpi_same_box(&own, &self->boxes[s]);
}

tpi_working_set tpi_estimate_working_set(const tpi_stage *stage, const tpi_tiling *tiling,
                                         const tpi_tiler_memory *memory) {
    const tiled_stage self = {stage, tiling, memory->boxes, memory->usage};
    int64_t middle[TPI_AXES] = {0};
    for (int axis = TPI_C; axis < TPI_AXES; axis++) middle[axis] = tiling->parts[axis] / 2;
    const tpi_tile tile = visit_tile(&self, middle);
    double traffic = 0, work = 0, custom_work = 0, scratch = 0, rings = 0, tiles = 1;
    bool has_transients = is_lone_scatter(stage);
    for (int s = 0; s < stage->slot_count; s++) {
        const tpi_slot *slot = &stage->slots[s];
        tpi_slot_usage *usage = &self.usage[s];
        for (int axis = 0; axis < TPI_AXES; axis++)
            usage->extents[axis] = tpi_box_extent(&self.boxes[s], axis);
        usage->spills = spills_in(&self, &tile, s);
        const double bytes = (double)bytes_of(&self, s);
        if (slot->storage.space == TPI_IN_SCRATCH || usage->spills) scratch += bytes;
        if (tpi_slot_in_memory(slot))
            traffic += tpi_memory_cycles(bytes, runs_of(slot, usage->extents));
    }
    for (int s = 0; s < stage->step_count; s++) {
        work += step_cycles(&self, &stage->steps[s]);
        custom_work += custom_work_of(&stage->steps[s]) * share_of(&self, stage->steps[s].result);
        has_transients |= stage->steps[s].in_pipeline;
        rings += ring_bytes(&self, &stage->steps[s]);
    }
    work += tpi_cache_cycles(scratch);
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        tiles *= (double)tiling->dims[axis] / (double)tpi_box_extent(&tile.box, axis);
    const int64_t bytes = tile_bytes(&self, true);
    const int64_t reused =
        has_transients ? saturated((double)tile_bytes(&self, false) + rings) : bytes;
    return (tpi_working_set){bytes,
                             reused,
                             saturated(scratch),
                             saturated(custom_work),
                             saturated(traffic + work),
                             (traffic + work) * tiles};
}

/* Adds the tile to a slot's usage. It is new only along the axes where part < visits[axis]. */
static void record_tile(const tiled_stage *self, const tpi_tile *tile, int64_t part,
                        const int64_t *visits, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    const tpi_box *box = &self->boxes[s];
    const tpi_box moved = slot->sink ? tpi_own_box(self->tiling, tile, slot) : *box;
    tpi_slot_usage *usage = &self->usage[s];
    usage->spills |= spills_in(self, tile, s);
    usage->has_halo |= !tpi_same_box(&moved, box);
    /* An image of a sum over N, or of a custom op, may read its own chunk of images, or all. */
    const int64_t chunk = tpi_box_extent(box, TPI_N), images = slot->tensor.dims[TPI_N];
    if (chunk > 1) {
        const int64_t parts = self->tiling->parts[TPI_N];
        const int64_t chunks = tpi_ceil_div(self->tiling->dims[TPI_N], parts);
        usage->extents[TPI_N] = tpi_min(tpi_mul_saturated(chunk, chunks), images);
        usage->covered[TPI_N] = (double)images * (double)(chunk == images ? parts : 1);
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
static void visit_diagonal(const tiled_stage *self) {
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
    const tiled_stage self = {stage, &stage->tiling, memory->boxes, memory->usage};
    visit_diagonal(&self);
    stage->tile_bytes = tile_bytes(&self, true);
    stage->bytes_read = stage->bytes_written = 0;
    for (int s = 0; s < stage->slot_count; s++) {
        tpi_slot *slot = &stage->slots[s];
        memcpy(slot->extents, self.usage[s].extents, sizeof slot->extents);
        slot->spills = self.usage[s].spills;
        slot->has_halo = self.usage[s].has_halo;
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
    if (differs) visit_diagonal(&(tiled_stage){stage, other, memory->boxes, memory->usage});
    for (int s = 0; s < stage->slot_count; s++) {
        tpi_slot *slot = &stage->slots[s];
        for (int axis = TPI_C; differs && axis < TPI_AXES; axis++)
            slot->extents[axis] = tpi_max(slot->extents[axis], memory->usage[s].extents[axis]);
        if (!repeats_for_each_image(stage, slot))
            slot->extents[TPI_N] = tpi_max(slot->extents[TPI_N], images);
    }
}
