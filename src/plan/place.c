/* Values whose lifetimes do not meet share memory: in scratch between steps, in the arena between
 * levels of stages. */
#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/plan/phases.h"
#include "src/plan/step.h"

/* Only the regions that were freed last are searched, which keeps the time linear. */
enum { MAX_SEARCHED = 32 };

typedef struct {
    int64_t offset, bytes;
} region;

typedef struct {
    region *freed;
    int count;
    int64_t end;
} heap;

/* The memory that a slot holds in scratch, or a node in the arena, while its value is live. */
typedef struct {
    region held;    /* has no bytes while the value is not live */
    int last_level; /* in the arena: the last level that uses it */
} live_range;

/* Takes the smallest free region that is large enough, or else a new one. */
static region take(heap *from, int64_t bytes) {
    region *best = NULL;
    for (int r = (int)tpi_max(from->count - MAX_SEARCHED, 0); r < from->count; r++) {
        region *candidate = &from->freed[r];
        if (candidate->bytes >= bytes && (!best || candidate->bytes <= best->bytes))
            best = candidate;
    }
    region taken = best ? *best : (region){from->end, tpi_round_up(bytes, TPI_CACHE_LINE)};
    if (best) {
        *best = from->freed[--from->count];
    } else {
        from->end = tpi_add_saturated(from->end, taken.bytes);
    }
    return taken;
}

static void release(heap *to, live_range *range) {
    if (range->held.bytes) to->freed[to->count++] = range->held;
    range->held.bytes = 0;
}

static void place_result(tpi_stage *stage, int result, heap *scratch, live_range *ranges) {
    if (result == TPI_NONE || !tpi_slot_in_scratch(&stage->slots[result])) return;
    tpi_slot *slot = &stage->slots[result];
    tpi_tensor part = slot->tensor;
    ranges[result].held = take(scratch, tpi_tensor_pack(&part, slot->extents));
    slot->scratch_offset = ranges[result].held.offset;
}

static void release_if_done(const tpi_stage *stage, int now, int slot, heap *scratch,
                            live_range *ranges) {
    if (slot != TPI_NONE && stage->slots[slot].last_step == now) release(scratch, &ranges[slot]);
}

/* The ranges hold no memory before this, and none after it. */
static void place_in_scratch(tpi_stage *stage, region *freed, live_range *ranges) {
    int64_t views = stage->slot_count * (int64_t)(sizeof(tpi_view) + sizeof(tpi_box));
    heap scratch = {freed, 0, tpi_round_up(views, TPI_CACHE_LINE)};
    int64_t workspace = 0;
    for (int now = 0, done = 0; now < stage->step_count; now++) {
        const tpi_step *step = &stage->steps[now];
        place_result(stage, step->result, &scratch, ranges);
        place_result(stage, step->indices, &scratch, ranges);
        /* All values of a pipeline are live until its end. */
        for (; tpi_step_ends_call(stage, step) && done <= now; done++) {
            for (int i = 0; i < TPI_OPERANDS; i++)
                release_if_done(stage, done, stage->steps[done].operands[i], &scratch, ranges);
            release_if_done(stage, done, stage->steps[done].result, &scratch, ranges);
            release_if_done(stage, done, stage->steps[done].indices, &scratch, ranges);
        }
        workspace =
            tpi_max(workspace, tpi_step_workspace(step, stage->slots[step->result].extents, true));
    }
    stage->workspace_offset = scratch.end;
    stage->scratch_bytes = tpi_round_up(tpi_add_saturated(scratch.end, workspace), TPI_CACHE_LINE);
}

/* The slots of all stages lie in one array. */
static tpi_slot *end_of_slots(const tpi_stage *stage) { return stage->slots + stage->slot_count; }

static void place_level(const tp_plan *plan, const tpi_stage *first, const tpi_stage *last,
                        heap *arena, live_range *ranges) {
    for (tpi_slot *slot = first->slots; slot != end_of_slots(last); slot++) {
        if (slot->storage.space != TPI_IN_ARENA) continue;
        region *held = &ranges[slot->storage.owner].held;
        if (!held->bytes)
            *held = take(arena, tpi_tensor_span(&plan->nodes.at[slot->storage.owner].tensor));
        slot->arena_offset = held->offset;
    }
    for (const tpi_slot *slot = first->slots; slot != end_of_slots(last); slot++) {
        if (slot->storage.space == TPI_IN_ARENA &&
            ranges[slot->storage.owner].last_level == first->level)
            release(arena, &ranges[slot->storage.owner]);
    }
}

static int64_t place_in_arena(const tp_plan *plan, region *freed, live_range *ranges) {
    const tpi_stage *const end = plan->stages + plan->stage_count;
    for (const tpi_stage *stage = plan->stages; stage != end; stage++) {
        for (const tpi_slot *slot = stage->slots; slot != end_of_slots(stage); slot++)
            if (slot->storage.space == TPI_IN_ARENA)
                ranges[slot->storage.owner].last_level = stage->level;
    }
    heap arena = {freed, 0, 0};
    for (const tpi_stage *first = plan->stages, *last = first; first != end; first = ++last) {
        while (last + 1 != end && last[1].level == first->level) last++;
        place_level(plan, first, last, &arena, ranges);
    }
    return arena.end;
}

tp_status tpi_place_values(tp_plan *plan) {
    region *freed = tpi_alloc((size_t)plan->nodes.count, sizeof *freed);
    live_range *ranges = tpi_alloc((size_t)plan->nodes.count, sizeof *ranges);
    tp_status status = freed && ranges ? TP_OK : TP_OUT_OF_MEMORY;
    for (int s = 0; status == TP_OK && s < plan->stage_count; s++) {
        place_in_scratch(&plan->stages[s], freed, ranges);
        plan->scratch_bytes = tpi_max(plan->scratch_bytes, plan->stages[s].scratch_bytes);
    }
    if (status == TP_OK) plan->arena_bytes = place_in_arena(plan, freed, ranges);
    tpi_free(freed);
    tpi_free(ranges);
    const int64_t all_scratch =
        tpi_mul_saturated(plan->scratch_bytes, tpi_thread_id_count(plan->device->info.threads));
    plan->workspace_bytes =
        tpi_add_saturated(tpi_add_saturated(all_scratch, plan->arena_bytes), TPI_CACHE_LINE - 1);
    if (status == TP_OK && plan->workspace_bytes == INT64_MAX)
        return TPI_INVALID("the dims overflow: the plan's scratch must fit int64");
    return status;
}
