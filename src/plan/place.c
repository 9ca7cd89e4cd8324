/* Values whose lifetimes do not meet share memory: in scratch between steps, in the arena between
 * stages. */
#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/plan/phases.h"
#include "src/plan/step.h"

typedef struct {
    int64_t offset, bytes;
    int last_use; /* a step or a stage */
} region;

typedef struct {
    region *regions;
    int count;
    int64_t end;
} space;

typedef struct {
    int last_use;
    int region;
} lifetime;

/* The smallest region that is free at `now` and large enough, or else a new one. */
static int take_region(space *from, int64_t bytes, int now, int last_use) {
    int best = TPI_NONE;
    for (int r = 0; r < from->count; r++) {
        const region *candidate = &from->regions[r];
        if (candidate->last_use >= now || candidate->bytes < bytes) continue;
        if (best == TPI_NONE || candidate->bytes < from->regions[best].bytes) best = r;
    }
    if (best == TPI_NONE) {
        best = from->count++;
        from->regions[best] = (region){from->end, tpi_round_up(bytes, TPI_CACHE_LINE), 0};
        from->end = tpi_add_saturated(from->end, from->regions[best].bytes);
    }
    from->regions[best].last_use = last_use;
    return best;
}

/* An operand that dies at a map, and that the map can overwrite; or TPI_NONE. */
static int overwritable(const tpi_stage *stage, int now, const lifetime *lives) {
    const tpi_step *step = &stage->steps[now];
    const tpi_tensor *result = &stage->slots[step->result].tensor;
    for (int i = 0; step->node->kind == TPI_NODE_MAP && i < TPI_OPERANDS; i++) {
        if (step->operands[i] == TPI_NONE) break;
        const tpi_slot *operand = &stage->slots[step->operands[i]];
        if (operand->storage == TPI_IN_SCRATCH && lives[operand->node].last_use == now &&
            operand->tensor.type == result->type && operand->tensor.layout == result->layout &&
            tpi_same_dims(&operand->tensor, result)) {
            return operand->node;
        }
    }
    return TPI_NONE;
}

static void place_result(tpi_stage *stage, int now, int result, space *scratch, lifetime *lives) {
    if (result == TPI_NONE || stage->slots[result].storage != TPI_IN_SCRATCH) return;
    tpi_slot *slot = &stage->slots[result];
    lifetime *life = &lives[slot->node];
    int dying = overwritable(stage, now, lives);
    life->last_use = (int)tpi_max(life->last_use, now);
    if (dying != TPI_NONE) {
        life->region = lives[dying].region;
        scratch->regions[life->region].last_use = life->last_use;
    } else {
        tpi_tensor part = slot->tensor;
        life->region =
            take_region(scratch, tpi_tensor_pack(&part, slot->extents), now, life->last_use);
    }
    slot->offset = scratch->regions[life->region].offset;
}

static void place_in_scratch(tpi_stage *stage, region *regions, lifetime *lives) {
    for (int now = 0; now < stage->step_count; now++) {
        for (int i = 0; i < TPI_OPERANDS; i++) {
            int operand = stage->steps[now].operands[i];
            if (operand != TPI_NONE && stage->slots[operand].storage == TPI_IN_SCRATCH) {
                lives[stage->slots[operand].node].last_use = now;
            }
        }
    }
    int64_t views = stage->slot_count * (int64_t)(sizeof(tpi_view) + sizeof(tpi_box));
    space scratch = {regions, 0, tpi_round_up(views, TPI_CACHE_LINE)};
    int64_t workspace = 0;
    for (int now = 0; now < stage->step_count; now++) {
        const tpi_step *step = &stage->steps[now];
        place_result(stage, now, step->result, &scratch, lives);
        place_result(stage, now, step->indices, &scratch, lives);
        workspace = tpi_max(workspace, tpi_step_workspace(step, stage->slots, true));
    }
    stage->workspace_offset = scratch.end;
    stage->scratch_bytes = tpi_add_saturated(scratch.end, workspace);
}

static int64_t place_in_arena(tp_plan *plan, region *regions, lifetime *lives) {
    for (int now = 0; now < plan->stage_count; now++) {
        const tpi_stage *stage = &plan->stages[now];
        for (int s = 0; s < stage->slot_count; s++) {
            if (stage->slots[s].storage == TPI_IN_ARENA) lives[stage->slots[s].node].last_use = now;
        }
    }
    space arena = {regions, 0, 0};
    for (int now = 0; now < plan->stage_count; now++) {
        for (int s = 0; s < plan->stages[now].slot_count; s++) {
            tpi_slot *slot = &plan->stages[now].slots[s];
            if (slot->storage != TPI_IN_ARENA) continue;
            lifetime *life = &lives[slot->node];
            if (slot->sink) {
                life->region =
                    take_region(&arena, tpi_tensor_span(&slot->tensor), now, life->last_use);
            }
            slot->offset = regions[life->region].offset;
        }
    }
    return arena.end;
}

tp_status tpi_place_values(tp_plan *plan) {
    region *regions = tpi_alloc((size_t)plan->nodes.count, sizeof *regions);
    lifetime *lives = tpi_alloc((size_t)plan->nodes.count, sizeof *lives);
    tp_status status = regions && lives ? TP_OK : TP_OUT_OF_MEMORY;
    for (int s = 0; status == TP_OK && s < plan->stage_count; s++) {
        place_in_scratch(&plan->stages[s], regions, lives);
        plan->scratch_bytes = tpi_max(plan->scratch_bytes, plan->stages[s].scratch_bytes);
    }
    if (status == TP_OK) plan->arena_bytes = place_in_arena(plan, regions, lives);
    tpi_free(regions);
    tpi_free(lives);
    if (status == TP_OK && (plan->scratch_bytes == INT64_MAX || plan->arena_bytes == INT64_MAX)) {
        return TPI_INVALID("the dims overflow: the plan's scratch must fit int64");
    }
    return status;
}
