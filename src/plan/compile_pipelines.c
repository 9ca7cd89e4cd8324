/* Describes each pipeline's steps as funcs, between the slots that it loads and stores. */
#include <string.h>

#include "src/base/alloc.h"
#include "src/plan/boxes.h"
#include "src/plan/pipelines.h"

/* This is the L1 of a typical core. */
enum { RING_BYTES = 32 << 10 };

typedef struct {
    const tp_plan *plan;
    const tpi_stage *stage;
    const tpi_step *first, *end;
    const tpi_box *first_boxes; /* of each slot, in the first tile */
    const int *box_classes;     /* of each slot */
    int *funcs;                 /* of each slot, or TPI_NONE */
} definer;

static tpi_func memory_func(const definer *self, tpi_func_kind kind, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    const bool in_scratch = tpi_slot_in_scratch(slot);
    tpi_func func = {kind, slot->tensor.type,
                     .memory = {s, in_scratch ? slot->tensor : slot->storage.tensor,
                                .is_prefetched = slot->is_prefetched && !in_scratch,
                                .is_nontemporal = slot->nontemporal && !in_scratch,
                                .box_class = self->box_classes[s],
                                .holds_all_needed = in_scratch || !slot->has_halo,
                                .first_box = self->first_boxes[s]}};
    if (in_scratch) (void)tpi_tensor_pack(&func.memory.tensor, slot->extents);
    memcpy(func.dims, slot->tensor.dims, sizeof func.dims);
    memcpy(func.extents, slot->extents, sizeof func.extents);
    if (!in_scratch && self->stage->tiling.parts[TPI_W] == 1)
        func.extents[TPI_W] = func.dims[TPI_W];
    return func;
}

/* A window or a pad needs its source's dims, which a constant func has not. */
static int operand_func(const definer *self, tpi_funcs *funcs, const tpi_step *step, int s) {
    const tpi_slot *slot = &self->stage->slots[s];
    if (slot->storage.space == TPI_IN_PLAN &&
        (step->node->kind->is_elementwise || step->node->kind->is_copy))
        return tpi_func_constant(funcs, self->plan->nodes.at[slot->storage.owner].op.constant);
    if (self->funcs[s] == TPI_NONE) {
        tpi_func input = memory_func(self, TPI_FUNC_INPUT, s);
        input.memory.is_prefetched &=
            !slot->sink && slot->first_step >= self->first - self->stage->steps;
        self->funcs[s] = tpi_func_add(funcs, &input);
    }
    return self->funcs[s];
}

static void add_output(const definer *self, tpi_funcs *funcs, int s, int first_own) {
    if (s == TPI_NONE || self->stage->slots[s].storage.space == TPI_IN_PIPELINE) return;
    tpi_func output = memory_func(self, TPI_FUNC_OUTPUT, s);
    /* A step may pass on its operand's func, whose other readers its slot knows nothing of. */
    output.memory.holds_all_needed &= self->funcs[s] >= first_own;
    output.arguments[output.argument_count++] =
        tpi_pipeline_zeroes_padding(&self->stage->slots[s])
            ? tpi_func_zero_padding(funcs, &output, self->funcs[s])
            : self->funcs[s];
    (void)tpi_func_add(funcs, &output);
}

static void define(const void *context, tpi_funcs *funcs) {
    const definer *self = context;
    for (int s = 0; s < self->stage->slot_count; s++) self->funcs[s] = TPI_NONE;
    for (const tpi_step *step = self->first; step != self->end; step++) {
        const tpi_slot *result = &self->stage->slots[step->result];
        tpi_definition node = {&step->node->op, &result->tensor, result->extents,
                               .indices =
                                   step->indices == TPI_NONE ? NULL : &self->funcs[step->indices]};
        for (int i = 0; i < TPI_OPERANDS && step->operands[i] != TPI_NONE; i++)
            node.operands[i] = operand_func(self, funcs, step, step->operands[i]);
        if (funcs->has_failed) return;
        const int first_own = funcs->count;
        self->funcs[step->result] = step->lowering->define(funcs, &node);
        add_output(self, funcs, step->result, first_own);
        add_output(self, funcs, step->indices, first_own);
    }
}

/* A caller who sizes the tiles has a smaller L1 in mind too. */
static int64_t ring_bytes(const tp_plan *plan) {
    const size_t asked = plan->options.tile_bytes;
    return asked && asked / 4 < RING_BYTES ? (int64_t)asked / 4 + 1 : RING_BYTES;
}

/* Finds the boxes that pipelines store in the tile that has this part of each axis, or the last one
 * of an axis with fewer. */
static void find_stored_boxes(const tpi_stage *stage, int64_t part, tpi_box *boxes) {
    int64_t parts[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++)
        parts[axis] = tpi_min(part, stage->tiling.parts[axis] - 1);
    const tpi_tile tile = tpi_tile_of_parts(&stage->tiling, parts);
    tpi_find_boxes(stage, &stage->tiling, &tile, false, boxes);
    for (int s = 0; s < stage->slot_count; s++) {
        const tpi_slot *slot = &stage->slots[s];
        if (slot->sink && !slot->spills) boxes[s] = tpi_own_box(&stage->tiling, &tile, slot);
    }
}

static bool is_pipeline_output(const tpi_stage *stage, const tpi_slot *slot) {
    return tpi_slot_is_computed(slot) && stage->steps[slot->producer].in_pipeline &&
           slot->storage.space != TPI_IN_PIPELINE;
}

/* Gives each output the first slot that has its box in all tiles, so that the two can share a loop.
 * Each axis of a box depends on that axis's part alone, so one diagonal of tiles tells. */
static void find_box_classes(const tpi_stage *stage, tpi_box *boxes, int *classes) {
    int64_t longest = 1;
    int first = TPI_NONE, outputs = 0;
    for (int s = 0; s < stage->slot_count; s++) {
        const bool is_output = is_pipeline_output(stage, &stage->slots[s]);
        if (is_output && outputs++ == 0) first = s;
        classes[s] = is_output ? first : s;
    }
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        longest = tpi_max(longest, stage->tiling.parts[axis]);
    for (int64_t part = 0; outputs > 1 && part < longest; part++) {
        find_stored_boxes(stage, part, boxes);
        /* Going backward, the slots before s still have the classes of the tiles before. */
        for (int s = stage->slot_count - 1; s >= 0; s--) {
            int like = classes[s];
            while (like < s &&
                   (classes[like] != classes[s] || !tpi_same_box(&boxes[like], &boxes[s])))
                like++;
            classes[s] = like;
        }
    }
}

tp_status tpi_compile_pipelines(const tp_plan *plan, tpi_stage *stage, tpi_box *boxes) {
    tpi_step *const end = stage->steps + stage->step_count;
    tpi_step *step = stage->steps;
    while (step != end && !step->in_pipeline) step++;
    if (step == end) return TP_OK;
    /* A program's strides are the same in every tile. */
    for (tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++)
        slot->always_spills |= slot->spills && slot->meets_pipeline;
    int *const funcs = tpi_alloc(2 * (size_t)stage->slot_count, sizeof *funcs);
    if (!funcs) return TP_OUT_OF_MEMORY;
    find_box_classes(stage, boxes, funcs + stage->slot_count);
    find_stored_boxes(stage, 0, boxes);
    definer self = {plan, stage, .first_boxes = boxes, .box_classes = funcs + stage->slot_count,
                    .funcs = funcs};
    tpi_pipeline_options options = {.target = plan->target,
                                    .ring_bytes = ring_bytes(plan),
                                    .cache =
                                        plan->options.no_jit ? NULL : plan->device->code_cache};
    for (int axis = 0; axis < TPI_AXES; axis++)
        options.is_cut[axis] = stage->tiling.parts[axis] > 1;
    tp_status status = TP_OK;
    for (; step != end && status == TP_OK; step++) {
        if (!step->joins_previous) self.first = step;
        if (!step->in_pipeline || !tpi_step_ends_call(stage, step)) continue;
        self.end = step + 1;
        options.layout = step->node->tensor.layout;
        status = tpi_pipeline_create(define, &self, &options, &step->pipeline);
    }
    tpi_free(self.funcs);
    return status;
}
