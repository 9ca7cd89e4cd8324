#include "src/plan/tile.h"

#include "src/base/status.h"
#include "src/kernels/fixed/reorder.h"
#include "src/plan/step.h"

typedef struct {
    const tpi_stage *stage;
    const tpi_memory *memory;
    char *scratch;
    tpi_tile tile;
    tpi_view *views;
    tpi_box *boxes;
} tile_run;

static void view_whole(const tpi_slot *slot, const tpi_memory *memory, tpi_view *view) {
    const tpi_storage *storage = &slot->storage;
    char *base = storage->space == TPI_IN_PORT ? memory->ports[storage->owner]
                 : storage->space == TPI_IN_ARENA
                     ? memory->arena + slot->arena_offset
                     : (char *)&memory->plan->nodes.at[storage->owner].op.constant;
    view->data = base + storage->offset;
    view->tensor = storage->tensor;
    view->held = tpi_whole_box(&storage->tensor);
}

static bool is_in_scratch(const tile_run *self, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    if (!slot->spills || slot->always_spills) return tpi_slot_in_scratch(slot);
    const tpi_box own = tpi_own_box(&self->stage->tiling, &self->tile, slot);
    return !tpi_same_box(&own, &self->boxes[s]);
}

/* A pipeline's strides are the same in every tile. Any other value is packed densely. */
static void view_slot(const tile_run *self, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    tpi_box *box = &self->boxes[s];
    tpi_view *view = &self->views[s];
    if (slot->storage.space == TPI_IN_PIPELINE) return;
    if (is_in_scratch(self, s)) {
        int64_t extents[TPI_AXES];
        for (int axis = 0; axis < TPI_AXES; axis++) extents[axis] = tpi_box_extent(box, axis);
        *view = (tpi_view){self->scratch + slot->scratch_offset, *box, slot->tensor};
        tpi_tensor_pack(&view->tensor, slot->meets_pipeline ? slot->extents : extents);
        return;
    }
    if (slot->sink && !tpi_slot_may_spill(slot))
        *box = tpi_own_box(&self->stage->tiling, &self->tile, slot);
    view_whole(slot, self->memory, view);
    /* The readers of a sink must not stray into what other tiles are writing. */
    if (slot->sink && slot->reads > 0) {
        view->data = tpi_view_at(view, box->begin);
        view->held = *box;
    }
}

/* Copies the tile's own box of a sink to its storage, if it was computed in scratch. */
static void store(const tile_run *self, const tpi_step *step, int s) {
    if (s == TPI_NONE || !self->stage->slots[s].spills || !is_in_scratch(self, s)) return;
    const tpi_slot *slot = &self->stage->slots[s];
    const tpi_box own = tpi_own_box(&self->stage->tiling, &self->tile, slot);
    tpi_view whole;
    view_whole(slot, self->memory, &whole);
    (slot->nontemporal ? tpi_reorder_nontemporal : tpi_reorder_run)(step->target, &whole,
                                                                    &self->views[s], &own);
    tpi_zero_padding(step->target, &whole, &own);
}

static void run_pipeline(const tile_run *self, const tpi_step *step, void *workspace) {
    tpi_pipeline_run(step->pipeline, self->views, self->boxes, workspace);
    for (;; step--) {
        const int results[] = {step->result, step->indices};
        for (int i = 0; i < 2 && results[i] != TPI_NONE; i++) {
            const int s = results[i];
            if (self->stage->slots[s].storage.space == TPI_IN_PIPELINE) continue;
            if (!tpi_pipeline_zeroes_padding(&self->stage->slots[s]))
                tpi_zero_padding(step->target, &self->views[s], &self->boxes[s]);
            store(self, step, s);
        }
        if (!step->joins_previous) return;
    }
}

tp_status tpi_run_tile(const void *stage, void *memory, int64_t tile, const tpi_tile_env *env) {
    const tpi_stage *work = stage;
    void *scratch = env->scratch;
    tpi_view *views = scratch;
    const tile_run self = {work,    memory,
                           scratch, tpi_tile_numbered(&work->tiling, tile),
                           views,   (tpi_box *)(views + work->slot_count)};
    tpi_find_boxes(work, &work->tiling, &self.tile, false, self.boxes);
    for (int s = 0; s < work->slot_count; s++) view_slot(&self, s);
    for (const tpi_step *step = work->steps; step != work->steps + work->step_count; step++) {
        void *workspace = self.scratch + work->workspace_offset;
        if (step->pipeline) run_pipeline(&self, step, workspace);
        if (step->in_pipeline) continue;
        TPI_TRY(tpi_step_run(step, views, &self.boxes[step->result], workspace, env->thread_id));
        store(&self, step, step->result);
        store(&self, step, step->indices);
    }
    return TP_OK;
}

/* A part of a concat spans more than it holds, and a broadcast holds more than it spans. */
static int64_t bytes_touched(const tpi_tensor *tensor) {
    const int64_t bytes =
        tpi_mul_saturated(tpi_tensor_elements(tensor), tpi_type_bytes(tensor->type));
    return tpi_min(bytes, tpi_tensor_span(tensor));
}

static const tpi_slot *largest_in_memory(const tpi_stage *stage) {
    const tpi_slot *largest = NULL;
    int64_t max_bytes = 0;
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        if (!tpi_slot_in_memory(slot) && slot->storage.space != TPI_IN_PLAN) continue;
        const int64_t bytes = bytes_touched(&slot->storage.tensor);
        if (bytes > max_bytes) max_bytes = bytes, largest = slot;
    }
    return largest;
}

/* Finds the tile's middle in the stage's largest tensor, going by its share of each axis. */
const void *tpi_tile_address(const void *stage, void *memory, int64_t tile) {
    const tpi_stage *work = stage;
    const tpi_slot *largest = largest_in_memory(work);
    if (!largest) return NULL;
    const tpi_box box = tpi_tile_numbered(&work->tiling, tile).box;
    int64_t at[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) {
        double share =
            ((double)box.begin[axis] + (double)box.end[axis]) / 2 / (double)work->tiling.dims[axis];
        int64_t dim = largest->storage.tensor.dims[axis];
        at[axis] = tpi_min((int64_t)(share * (double)dim), dim - 1);
    }
    tpi_view view;
    view_whole(largest, memory, &view);
    return tpi_view_at(&view, at);
}
