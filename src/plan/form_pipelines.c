/* Steps come in order. Each looks back for a pipeline to join, as far as the last step that it
 * reads. If it finds none, it goes before a last pipeline that it does not read, so that its own
 * readers may still join that one. */
#include <math.h>
#include <string.h>

#include "src/layout/cost.h"
#include "src/plan/pipelines.h"
#include "src/plan/step.h"
#include "src/plan/storage.h"

/* A step looks back past this many pipelines and kernels at most, but for reductions. */
enum { MAX_PASSED = 4 };

enum { MIN_LARGE_TAPS = 4096 };

static const tpi_value *value_of(const tp_plan *plan, const tpi_step *step) {
    return &plan->values[step->node - plan->nodes.at];
}

/* The result of a concat's node is its own part, and not the whole. */
static const tpi_tensor *result_of(const tpi_stage *stage, const tpi_step *step) {
    return &stage->slots[step->result].tensor;
}

static bool reads(const tpi_step *step, int slot) {
    bool found = false;
    for (int i = 0; i < TPI_OPERANDS; i++) found |= step->operands[i] == slot;
    return found && slot != TPI_NONE;
}

static bool feeds(const tpi_step *producer, const tpi_step *reader) {
    return reads(reader, producer->result) || reads(reader, producer->indices);
}

static bool is_from(const tpi_stage *stage, int slot, const tpi_step *first) {
    return slot != TPI_NONE && stage->slots[slot].call == first->result;
}

static bool reads_call(const tpi_stage *stage, const tpi_step *step, const tpi_step *first) {
    bool found = false;
    for (int i = 0; i < TPI_OPERANDS; i++) found |= is_from(stage, step->operands[i], first);
    return found;
}

static void enter_call(tpi_stage *stage, const tpi_step *step, const tpi_step *first) {
    stage->slots[step->result].call = first->result;
    if (step->indices != TPI_NONE) stage->slots[step->indices].call = first->result;
}

/* A window over a large plane would hold back the rows of all that shares its pipeline. */
static bool reduces_large_planes(const tpi_node *node) {
    const tpi_window *window = &node->op.pool.window;
    return node->kind->has_window && !node->kind->has_phases && window->taps >= MIN_LARGE_TAPS &&
           !tpi_windows_overlap(window);
}

/* The steps before this one have chosen. One after it counts as a neighbour if it could join. */
static bool suits_pipeline(const tp_plan *plan, const tpi_stage *stage, const tpi_step *step) {
    const tpi_node_cost *cost = &value_of(plan, step)->cost;
    if (cost->in_pipeline == INFINITY || tpi_step_converts(stage, step)) return false;
    if (!step->node->kind->has_window || cost->in_pipeline < cost->alone) return true;
    if (reduces_large_planes(step->node)) return false;
    bool has_neighbour = false;
    for (const tpi_step *other = stage->steps; other != stage->steps + stage->step_count; other++) {
        has_neighbour |=
            other < step ? other->in_pipeline && feeds(other, step)
                         : feeds(step, other) && value_of(plan, other)->cost.in_pipeline < INFINITY;
    }
    return has_neighbour && cost->in_pipeline <= cost->apart;
}

static bool has_taps(const tpi_step *step) {
    return step->node->kind->has_window || step->node->kind->has_taps;
}

/* Gives the dims that an operand of the step has unless it broadcasts. */
static const tpi_tensor *domain_of(const tpi_stage *stage, const tpi_step *step) {
    return has_taps(step) ? &stage->slots[step->operands[0]].tensor : result_of(stage, step);
}

/* A loop has a pass for each phase of the least common multiple of its periods. */
static bool periods_agree(const tpi_node *a, const tpi_node *b) {
    bool agree = true;
    for (int i = 0; a->kind->has_phases && b->kind->has_phases && i < TPI_SPATIAL; i++) {
        const int64_t first = tpi_axis_period(&a->op.pool.window.axes[i]);
        const int64_t second = tpi_axis_period(&b->op.pool.window.axes[i]);
        agree &= first == second || first == 1 || second == 1;
    }
    return agree;
}

/* All steps of a pipeline have one layout, N and C, and none broadcasts another's result. */
static bool may_share(const tp_plan *plan, const tpi_stage *stage, const tpi_step *step,
                      const tpi_step *first, const tpi_step *end) {
    const tpi_tensor *own = result_of(stage, step), *theirs = result_of(stage, first);
    bool may = step->in_pipeline && first->in_pipeline && own->layout == theirs->layout &&
               own->dims[TPI_N] == theirs->dims[TPI_N] && own->dims[TPI_C] == theirs->dims[TPI_C];
    for (int i = 0; may && i < TPI_OPERANDS; i++)
        may = !is_from(stage, step->operands[i], first) ||
              tpi_same_dims(domain_of(stage, step), &stage->slots[step->operands[i]].tensor);
    if (!plan->options.skip_passes && !step->node->kind->has_phases) return may;
    for (const tpi_step *member = first; may && member != end; member++) {
        const bool has_window = has_taps(step) || has_taps(member);
        may = tpi_plan_runs(plan, has_window ? TP_PASS_EPILOGUES : TP_PASS_CHAINS) &&
              periods_agree(step->node, member->node);
    }
    return may;
}

/* The places of a pipeline's steps are related, so that they can advance together. */
static bool is_related(const tpi_stage *stage, const tpi_step *step, const tpi_step *first,
                       const tpi_step *end) {
    const tpi_tensor *domain = domain_of(stage, step);
    while (end-- != first) {
        if (tpi_same_dims(domain, result_of(stage, end)) ||
            tpi_same_dims(domain, domain_of(stage, end)))
            return true;
    }
    return false;
}

static tpi_step *start_of_call(tpi_step *end) {
    while ((--end)->joins_previous) {
    }
    return end;
}

/* Gives the place of a step among those before it, which are in order. What can only broadcast
 * goes as early as it may. */
static tpi_step *find_place(const tp_plan *plan, tpi_stage *stage, tpi_step *step) {
    tpi_step *end = step, *place = step;
    for (int passed = 0; passed < MAX_PASSED && end != stage->steps;) {
        tpi_step *first = start_of_call(end);
        step->joins_previous =
            may_share(plan, stage, step, first, end) && is_related(stage, step, first, end);
        if (step->joins_previous) {
            enter_call(stage, step, first);
            return end;
        }
        if (reads_call(stage, step, first)) break;
        if (first->in_pipeline && (end == step || !tpi_tensor_has_places(result_of(stage, step))))
            place = first;
        passed += !first->node->kind->gives_partials && !reduces_large_planes(first->node);
        end = first;
    }
    enter_call(stage, step, step);
    return place;
}

/* Two pipelines may have become related through their later steps. */
static void join_neighbours(const tp_plan *plan, tpi_stage *stage) {
    tpi_step *const last = stage->steps + stage->step_count;
    for (tpi_step *first = stage->steps, *next = first, *end; next != last; next = end) {
        for (end = next + 1; end != last && end->joins_previous;) end++;
        bool may = next != first, relates = false;
        for (const tpi_step *step = next; may && step != end; step++) {
            may = may_share(plan, stage, step, first, next);
            relates = relates || is_related(stage, step, first, next);
        }
        next->joins_previous = may && relates;
        if (!next->joins_previous) first = next;
        for (const tpi_step *step = next; step != end; step++) enter_call(stage, step, first);
    }
}

static void record_reads(tpi_stage *stage, const tpi_step *first, const tpi_step *step) {
    const int now = (int)(step - stage->steps);
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (step->operands[i] == TPI_NONE) continue;
        tpi_slot *slot = &stage->slots[step->operands[i]];
        if (slot->producer >= first - stage->steps) continue;
        if (slot->reads++ == 0) slot->first_step = now;
        slot->last_step = now;
        slot->meets_pipeline |= step->in_pipeline;
    }
    const int results[] = {step->result, step->indices};
    for (int i = 0; i < 2 && results[i] != TPI_NONE; i++) {
        tpi_slot *slot = &stage->slots[results[i]];
        slot->producer = slot->last_step = now;
        slot->meets_pipeline = step->in_pipeline;
    }
}

void tpi_form_pipelines(const tp_plan *plan, tpi_stage *stage) {
    tpi_step *const end = stage->steps + stage->step_count;
    for (tpi_step *step = stage->steps; step != end; step++) {
        step->in_pipeline = suits_pipeline(plan, stage, step);
        tpi_step *place = find_place(plan, stage, step);
        if (place == step) continue;
        const tpi_step moved = *step;
        memmove(place + 1, place, (size_t)(step - place) * sizeof *step);
        *place = moved;
    }
    join_neighbours(plan, stage);
    for (tpi_step *first = stage->steps, *step = first; step != end; step++) {
        const tpi_node_cost *cost = &value_of(plan, step)->cost;
        if (!step->joins_previous) first = step;
        if (step == first && tpi_step_ends_call(stage, step))
            step->in_pipeline &= cost->in_pipeline < cost->alone;
        step->cycles = step->in_pipeline ? cost->in_pipeline : cost->alone;
        record_reads(stage, first, step);
        if (step->in_pipeline && tpi_node_is(step->node, TPI_ROLE_PART)) {
            tpi_slot *part = &stage->slots[step->result];
            part->storage = tpi_storage_part(&part->storage, step->node->op.origin, &part->tensor);
        }
    }
    for (tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        if (slot->storage.space == TPI_IN_SCRATCH && slot->meets_pipeline && slot->reads == 0)
            slot->storage.space = TPI_IN_PIPELINE;
    }
}
