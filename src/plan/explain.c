/* A plan as text. */
#include "src/base/status.h"
#include "src/plan/words.h"

static void put_place(tpi_writer *out, const tpi_slot *slot) {
    const tpi_home *home = &slot->home;
    if (home->storage == TPI_IN_PORT) {
        const tpi_port *port = &out->plan->ports[home->owner];
        tpi_put(out, ", in %s%s ", tpi_same_dims(&port->tensor, &slot->tensor) ? "" : "part of ",
                port->output ? "output" : "input");
        tpi_put_number(out, port->number);
    } else if (home->storage == TPI_IN_ARENA && home->owner != slot->node) {
        tpi_put(out, ", in part of ");
        tpi_put_value(out, home->owner);
        tpi_put(out, " in the arena");
    } else {
        tpi_put(out, ", in %s",
                home->storage == TPI_IN_ARENA  ? "the arena"
                : home->storage == TPI_IN_PLAN ? "the plan"
                                               : "scratch");
    }
    if (slot->spills) tpi_put(out, ", by way of scratch");
}

static void put_slot(tpi_writer *out, const tpi_slot *slot) {
    tpi_put_slot(out, slot);
    put_place(out, slot);
}

/* The views that the stage reads, and the values that it waits for. */
static void put_sources(tpi_writer *out, const tpi_stage *stage) {
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        if (tpi_slot_is_made(slot)) continue;
        const tpi_node *node = &out->plan->nodes.at[slot->node];
        const int origin = node->kind == TPI_NODE_SLICE ? node->operands[0] : slot->node;
        const char *reason = tpi_boundary_reason(out->plan, origin);
        if (reason) {
            tpi_put(out, "\n  waits for ");
            tpi_put_value(out, origin);
            tpi_put(out, ", because %s", reason);
        }
        if (origin == slot->node) continue;
        tpi_put(out, "\n  views ");
        put_slot(out, slot);
    }
}

static void put_stage(tpi_writer *out, int number) {
    const tpi_stage *stage = &out->plan->stages[number];
    out->new_line = "\n  ";
    tpi_put_stage_heading(out, number);
    put_sources(out, stage);
    out->new_line = "\n      ";
    for (const tpi_step *step = stage->steps; step != stage->steps + stage->step_count; step++) {
        tpi_put(out, "\n  ");
        tpi_put_step(out, stage, step);
        tpi_put(out, "%s", out->new_line);
        put_slot(out, &stage->slots[step->result]);
        if (step->indices == TPI_NONE) continue;
        tpi_put(out, "%s", out->new_line);
        put_slot(out, &stage->slots[step->indices]);
    }
    tpi_put(out, "\n");
}

void tpi_write_text(tpi_writer *out) {
    const tp_plan *plan = out->plan;
    out->new_line = "\n";
    tpi_put_plan_heading(out);
    for (const tpi_port *port = plan->ports; port != plan->ports + plan->port_count; port++) {
        tpi_put(out, "\n%s ", port->output ? "output" : "input");
        tpi_put_number(out, port->number);
        tpi_put(out, ": ");
        tpi_put_tensor(out, &port->tensor);
    }
    tpi_put(out, "\n");
    for (int s = 0; s < plan->stage_count; s++) put_stage(out, s);
}

tp_status tp_plan_explain(const tp_plan *plan, tp_explain_format format, char *text,
                          size_t capacity, size_t *length) {
    if (!plan) return TPI_INVALID("tp_plan_explain: plan is NULL");
    if ((unsigned)format > TP_EXPLAIN_GRAPHVIZ) {
        return TPI_INVALID("tp_plan_explain: format %d is not a tp_explain_format", (int)format);
    }
    if (!text && capacity)
        return TPI_INVALID("tp_plan_explain: text is NULL, but capacity is not 0");
    tpi_writer out = {.text.capacity = capacity, .plan = plan};
    out.text.at = text;
    (format == TP_EXPLAIN_TEXT ? tpi_write_text : tpi_write_graphviz)(&out);
    if (length) *length = out.text.length;
    return TP_OK;
}
