/* Makes a stage of each group of nodes, in the order of their levels. */
#include <math.h>
#include <stdlib.h>

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/base/strides.h"
#include "src/plan/cache_policy.h"
#include "src/plan/fusion.h"
#include "src/plan/phases.h"
#include "src/plan/pipelines.h"
#include "src/plan/step.h"
#include "src/plan/tiling.h"

typedef struct {
    int level, leader;
} group_key;

typedef struct {
    tp_plan *plan;
    tpi_draft draft;
    tpi_membership *memberships;
    group_key *order;
    size_t slots;    /* of the stages so far */
    size_t capacity; /* of the plan's arrays of steps and of slots */
} stage_builder;

/* The next stage goes at the end of the plan's arrays, with room for any stage. */
static tp_status make_room(stage_builder *state) {
    tp_plan *plan = state->plan;
    const size_t needed =
        state->slots +
        (size_t)tpi_min(plan->nodes.count, TPI_MAX_STAGE_NODES * TPI_MAX_SLOTS_PER_MEMBER);
    if (needed > state->capacity) {
        state->capacity = needed + state->slots / 2;
        tpi_step *steps =
            tpi_grow(plan->steps, (size_t)plan->step_count, state->capacity, sizeof *steps);
        if (steps) plan->steps = steps;
        tpi_slot *slots = tpi_grow(plan->slots, state->slots, state->capacity, sizeof *slots);
        if (slots) plan->slots = slots;
        if (!steps || !slots) return TP_OUT_OF_MEMORY;
    }
    state->draft.stage.steps = plan->steps + plan->step_count;
    state->draft.stage.slots = plan->slots + state->slots;
    return TP_OK;
}

static int compare_keys(const void *left, const void *right) {
    const group_key *a = left, *b = right;
    return a->level != b->level ? a->level - b->level : a->leader - b->leader;
}

static void sort_groups(stage_builder *state) {
    tp_plan *plan = state->plan;
    for (int n = 0; n < plan->nodes.count; n++) {
        if (state->memberships[n].leader == n)
            state->order[plan->stage_count++] = (group_key){state->memberships[n].level, n};
    }
    qsort(state->order, (size_t)plan->stage_count, sizeof *state->order, compare_keys);
}

static tp_status add_stage(stage_builder *state, group_key group, tpi_stage *stage) {
    TPI_TRY(make_room(state));
    int members[TPI_MAX_STAGE_NODES], count = 0;
    for (int n = group.leader; n != TPI_NONE; n = state->memberships[n].next) members[count++] = n;
    *stage = (tpi_stage){
        .steps = state->draft.stage.steps, .slots = state->draft.stage.slots, .level = group.level};
    tpi_assemble(&state->draft.assembler, members, count, stage);
    for (int s = 0; s < stage->step_count; s++)
        tpi_step_prepare(&stage->steps[s], &state->plan->nodes, state->plan->target);
    tpi_choose_cache_policy(state->plan, stage);
    tpi_tile_stage(state->plan, stage, &state->draft.tiler);
    state->slots += (size_t)stage->slot_count;
    state->plan->step_count += stage->step_count;
    return tpi_compile_pipelines(state->plan, stage, state->draft.tiler.boxes);
}

/* The layout pass has left such an operand only to a node that can join a pipeline. */
static bool reads_reversed(const tpi_nodes *nodes, const tpi_node *node) {
    return tpi_node_is(node, TPI_ROLE_COMPUTED) && !node->kind->is_copy &&
           tpi_has_reversed_axis(&nodes->at[node->operands[0]].tensor);
}

static tp_status form(stage_builder *state) {
    tp_plan *plan = state->plan;
    TPI_TRY(make_room(state));
    for (int n = 0; n < plan->nodes.count; n++) {
        const tpi_node *node = &plan->nodes.at[n];
        if (node->operands[0] == TPI_NONE || plan->values[n].in_place) continue;
        plan->values[n].cost =
            tpi_cost_of_node(&plan->nodes, n, tpi_nearest_layout(&node->tensor), plan->target);
        if (reads_reversed(&plan->nodes, node))
            plan->values[n].cost.alone = plan->values[n].cost.apart = INFINITY;
    }
    tpi_group_nodes(plan, &state->draft, state->memberships);
    sort_groups(state);
    plan->stages = tpi_alloc((size_t)plan->stage_count, sizeof *plan->stages);
    if (!plan->stages) return TP_OUT_OF_MEMORY;
    for (int s = 0; s < plan->stage_count; s++)
        TPI_TRY(add_stage(state, state->order[s], &plan->stages[s]));
    /* The arrays may have moved as they grew. */
    for (tpi_stage *stage = plan->stages; stage != plan->stages + plan->stage_count; stage++) {
        const bool first = stage == plan->stages;
        stage->steps = first ? plan->steps : stage[-1].steps + stage[-1].step_count;
        stage->slots = first ? plan->slots : stage[-1].slots + stage[-1].slot_count;
    }
    return TP_OK;
}

tp_status tpi_form_stages(tp_plan *plan) {
    const size_t count = (size_t)plan->nodes.count;
    stage_builder state = {.plan = plan,
                           .draft = {.assembler = {plan, tpi_alloc(count, sizeof(tpi_visited)), 0},
                                     .tiler = {tpi_alloc(count, sizeof(tpi_box)),
                                               tpi_alloc(count, sizeof(tpi_slot_usage))}},
                           .memberships = tpi_alloc(count, sizeof(tpi_membership)),
                           .order = tpi_alloc(count, sizeof(group_key))};
    const bool allocated = state.draft.assembler.visited && state.draft.tiler.boxes &&
                           state.draft.tiler.usage && state.memberships && state.order;
    const tp_status status = allocated ? form(&state) : TP_OUT_OF_MEMORY;
    tpi_free(state.draft.assembler.visited);
    tpi_free(state.draft.tiler.boxes);
    tpi_free(state.draft.tiler.usage);
    tpi_free(state.memberships);
    tpi_free(state.order);
    return status;
}
