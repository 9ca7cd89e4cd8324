#include "src/plan/format.h"

#include <inttypes.h>
#include <stdarg.h>

#include "src/base/strides.h"
#include "src/plan/boxes.h"
#include "src/plan/step.h"
#include "src/plan/tile.h"

void tpi_put(tpi_writer *out, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tpi_text_vput(&out->text, format, arguments);
    va_end(arguments);
}

static const char *plural(int64_t count) { return count == 1 ? "" : "s"; }

static void put_given_name(tpi_writer *out, int number) {
    const char *name = tpi_name_of(&out->plan->names, number);
    if (!name) return;
    tpi_put(out, " (");
    tpi_text_put_name(&out->text, name, out->quoted);
    tpi_put(out, ")");
}

void tpi_put_number(tpi_writer *out, int number) {
    tpi_put(out, "%%%d", number);
    put_given_name(out, number);
}

void tpi_put_value(tpi_writer *out, int n) {
    const tpi_node *nodes = out->plan->nodes.at, *node = &nodes[n];
    if (tpi_node_is(node, TPI_ROLE_CONSTANT)) {
        tpi_put(out, "%g", node->op.constant);
        return;
    }
    tpi_put(out, "%%%d", node->number);
    for (; node->operands[0] != TPI_NONE && nodes[node->operands[0]].number == node->number;
         node = &nodes[node->operands[0]]) {
        tpi_put(out, "'");
    }
    put_given_name(out, node->number);
}

void tpi_put_tensor(tpi_writer *out, const tpi_tensor *tensor) {
    tpi_put(out, "%s %s %s", tp_type_name(tensor->type),
            tpi_format_dims(tensor->rank, tensor->dims).text, tp_layout_name(tensor->layout));
}

void tpi_put_slot(tpi_writer *out, const tpi_slot *slot) {
    tpi_tensor shown = slot->tensor;
    shown.layout = slot->storage.tensor.layout;
    if (slot->sink && tpi_node_is(&out->plan->nodes.at[slot->node], TPI_ROLE_PART)) {
        tpi_put(out, "the part");
    } else {
        tpi_put_value(out, slot->node);
    }
    tpi_put(out, ": ");
    tpi_put_tensor(out, &shown);
}

/* What a kind prints one step through. */
static tpi_printer printer_for(tpi_writer *out, const tpi_stage *stage, const tpi_step *step) {
    return (tpi_printer){.text = &out->text,
                         .node = step->node,
                         .new_line = out->new_line,
                         .quoted = out->quoted,
                         .source_layout = stage->slots[step->operands[0]].tensor.layout,
                         .result_layout = stage->slots[step->result].storage.tensor.layout};
}

static void put_op(tpi_writer *out, const tpi_stage *stage, const tpi_step *step) {
    const tpi_node_kind *kind = step->node->kind;
    const tpi_printer printer = printer_for(out, stage, step);
    if (kind->put_name) {
        kind->put_name(&printer);
    } else {
        tpi_put(out, "%s", kind->name);
    }
}

/* A store or a view has a step only if it could not share memory. This tells why; for any other
 * node it is NULL. */
static const char *reason_to_copy(const tp_plan *plan, const tpi_stage *stage,
                                  const tpi_step *step) {
    const tpi_node *node = step->node;
    const bool is_view = tpi_node_is(node, TPI_ROLE_VIEW);
    if (!is_view && !tpi_node_is_store(node)) return NULL;
    if (!tpi_node_is_port(node) && !tpi_plan_runs(plan, TP_PASS_VIEWS)) return "views are skipped";
    const tpi_slot *source = &stage->slots[step->operands[0]];
    if (tpi_has_reversed_axis(&source->storage.tensor) ||
        tpi_has_reversed_axis(&stage->slots[step->result].storage.tensor))
        return "an axis is reversed";
    if (is_view) {
        return tpi_slot_is_computed(source)
                   ? "this stage makes the value"
                   : "it starts within a block, or leaves gaps in the innermost axis";
    }
    if (tpi_step_converts(stage, step)) return "the layouts differ";
    const tpi_node *producer = &plan->nodes.at[source->node];
    if (tpi_node_is_given(producer) || tpi_node_is(producer, TPI_ROLE_ALIAS) ||
        producer->rematerialized || plan->values[source->node].is_part)
        return "the value lies elsewhere already";
    return "its place has gaps in the innermost axis, or shares a block";
}

void tpi_put_step(tpi_writer *out, const tpi_stage *stage, const tpi_step *step) {
    const tpi_node_kind *kind = step->node->kind;
    const tpi_printer printer = printer_for(out, stage, step);
    put_op(out, stage, step);
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (step->operands[i] == TPI_NONE) continue;
        tpi_put(out, "%s", i ? ", " : " of ");
        tpi_put_value(out, stage->slots[step->operands[i]].node);
    }
    if (kind->put_attributes) kind->put_attributes(&printer);
    if (step->lowering->run_custom) {
        tpi_put(out, "%skernel: the caller's own", out->new_line);
    } else {
        tpi_put(out, "%skernel: %s %s", out->new_line, tpi_target_name(step->kernel.target),
                step->kernel.method);
    }
    if (kind->put_notes) kind->put_notes(&printer);
    const char *reason = reason_to_copy(out->plan, stage, step);
    if (reason) tpi_put(out, "%sbecause %s", out->new_line, reason);
}

void tpi_put_pipeline(tpi_writer *out, const tpi_step *last) {
    int steps = 1;
    while (last[1 - steps].joins_previous) steps++;
    tpi_put(out, "pipeline of %d step%s: ", steps, plural(steps));
    tpi_pipeline_describe(last->pipeline, &out->text);
}

void tpi_put_stage_heading(tpi_writer *out, int number) {
    const tpi_stage *stage = &out->plan->stages[number];
    int rank = 0;
    for (int s = 0; s < stage->slot_count; s++)
        if (stage->slots[s].sink) rank = (int)tpi_max(rank, stage->slots[s].tensor.rank);
    const int64_t tiles = tpi_tile_count(&stage->tiling);
    tpi_put(out,
            "stage %d: %" PRId64 " tile%s, grid %s over %s, %" PRId64
            " bytes a tile, scratch %" PRId64 " bytes%sreads %.0f bytes, writes %.0f bytes",
            number, tiles, plural(tiles), tpi_format_dims(rank, stage->tiling.parts).text,
            tpi_format_dims(rank, stage->tiling.dims).text, stage->tile_bytes, stage->scratch_bytes,
            out->new_line, stage->bytes_read, stage->bytes_written);
    if (number > 0 && stage[-1].level == stage->level)
        tpi_put(out, "%sruns beside stage %d: one grid for both would save nothing", out->new_line,
                number - 1);
}

void tpi_put_stage_name(const void *stage, void *memory, tpi_text *name) {
    const tpi_stage *named = stage;
    tpi_writer out = {.text = *name, .plan = ((const tpi_memory *)memory)->plan};
    tpi_put(&out, "stage %d", (int)(named - out.plan->stages));
    for (const tpi_slot *slot = named->slots; slot != named->slots + named->slot_count; slot++) {
        if (!slot->sink) continue;
        tpi_put(&out, " ");
        tpi_put_value(&out, slot->node);
    }
    for (int s = 0; s < named->step_count; s++) {
        tpi_put(&out, s ? ", " : ": ");
        put_op(&out, named, &named->steps[s]);
    }
    *name = out.text;
}

const char *tpi_policy_name(tp_layout_policy policy) {
    switch (policy) {
    case TP_POLICY_AUTO: return "auto";
    case TP_POLICY_BLOCKED8: return "blocked8";
    case TP_POLICY_BLOCKED16: return "blocked16";
    case TP_POLICY_AS_GIVEN: return "as given";
    }
    return NULL;
}

void tpi_put_plan_heading(tpi_writer *out) {

    const tp_plan *plan = out->plan;
    const int threads = plan->device->info.threads;
    tp_plan_info info;
    (void)tp_plan_query(plan, &info);
    tpi_put(out, "plan: %d stage%s, isa %s, %d thread%s, layout policy %s%s%s", plan->stage_count,
            plural(plan->stage_count), tp_isa_name(info.isa), threads, plural(threads),
            tpi_policy_name(plan->options.layout_policy),
            plan->options.no_fusion ? ", no fusion" : "", out->new_line);
    tpi_put(out,
            "memory: scratch %zu bytes a worker, arena %zu bytes a run, %" PRIu64 " bytes moved",
            info.scratch_bytes, info.arena_bytes, info.bytes_moved);
}
