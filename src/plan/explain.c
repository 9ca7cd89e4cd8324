/* Explains a plan, first as text and then as a Graphviz picture. */
#include "src/base/status.h"
#include "src/plan/format.h"
#include "src/plan/step.h"
#include "src/plan/storage.h"

/* A view waits for the value whose memory it shows. */
static int awaited_node(const tp_plan *plan, const tpi_slot *slot) {
    const tpi_node *node = &plan->nodes.at[slot->node];
    return tpi_aliased_node(plan,
                            tpi_node_is(node, TPI_ROLE_VIEW) ? node->operands[0] : slot->node);
}

/* Tells why a later stage reads the node's value. It is NULL if none does. */
static const char *boundary_reason(const tp_plan *plan, int node) {
    switch (plan->values[node].boundary) {
    case TPI_FUSION_IS_OFF: return "fusion is off";
    case TPI_WHOLE_CONCAT: return "a concat is whole only once all of its parts are written";
    case TPI_ACROSS_IMAGES: return "its reader takes other images than its own";
    case TPI_AROUND_AXIS: return "a border that wraps reads the far end of its axis";
    case TPI_ACROSS_CHUNKS: return "the chunks of a window are shared between tiles";
    case TPI_ACROSS_AXES: return "its reader takes it with other axes";
    case TPI_STAGE_IS_FULL: return "the stage has as many nodes as one may";
    case TPI_COSTS_MORE:
        return "in one stage, halos or tiles too large for the cache would cost more";
    case TPI_MUST_WAIT: return "its reader also needs a value that comes later";
    case TPI_NO_BOUNDARY: break;
    }
    return NULL;
}

static void put_storage(tpi_writer *out, const tpi_slot *slot) {
    const tpi_storage *storage = &slot->storage;
    switch (storage->space) {
    case TPI_IN_PORT: {
        const tpi_port *port = &out->plan->ports[storage->owner];
        const bool is_whole =
            tpi_tensor_elements(&port->tensor) == tpi_tensor_elements(&slot->tensor);
        tpi_put(out, ", in %s%s ", is_whole ? "" : "part of ", port->output ? "output" : "input");
        tpi_put_number(out, port->number);
        break;
    }
    case TPI_IN_ARENA:
        if (storage->owner == slot->node) {
            tpi_put(out, ", in the arena");
            break;
        }
        tpi_put(out, ", in part of ");
        tpi_put_value(out, storage->owner);
        tpi_put(out, " in the arena");
        break;
    case TPI_IN_PLAN: tpi_put(out, ", in the plan"); break;
    case TPI_IN_PIPELINE: tpi_put(out, ", in the pipeline"); break;
    case TPI_IN_SCRATCH: tpi_put(out, ", in scratch"); break;
    }
    if (slot->spills) tpi_put(out, ", by way of scratch");
}

static void put_slot(tpi_writer *out, const tpi_slot *slot) {
    tpi_put_slot(out, slot);
    put_storage(out, slot);
}

/* Lists the values that the stage waits for, and the views that it reads. */
static void put_sources(tpi_writer *out, const tpi_stage *stage) {
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        if (tpi_slot_is_computed(slot)) continue;
        const int awaited = awaited_node(out->plan, slot);
        const char *reason = boundary_reason(out->plan, awaited);
        if (reason) {
            tpi_put(out, "\n  waits for ");
            tpi_put_value(out, awaited);
            tpi_put(out, ", because %s", reason);
        }
        if (awaited == slot->node) continue;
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
        if (step->indices != TPI_NONE) {
            tpi_put(out, "%s", out->new_line);
            put_slot(out, &stage->slots[step->indices]);
        }
        if (!step->pipeline) continue;
        tpi_put(out, "\n  ");
        tpi_put_pipeline(out, step);
        if (out->has_programs) tpi_pipeline_print(step->pipeline, "\n    ", "\n      ", &out->text);
    }
    tpi_put(out, "\n");
}

static void write_text(tpi_writer *out) {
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

/* The picture has a box for each stage, and around them the memory that they use. Thick edges go to
 * or from memory. */

static void put_memory_id(tpi_writer *out, const tpi_storage *storage) {
    tpi_put(out, "%s%d", storage->space == TPI_IN_PORT ? "port" : "arena", storage->owner);
}

static void open_memory(tpi_writer *out, const tpi_storage *storage, const char *colour) {
    tpi_put(out, "  ");
    put_memory_id(out, storage);
    tpi_put(out, " [shape=cylinder, fillcolor=\"%s\", label=\"", colour);
}

static void put_ports(tpi_writer *out) {
    for (int p = 0; p < out->plan->port_count; p++) {
        const tpi_port *port = &out->plan->ports[p];
        open_memory(out, &(tpi_storage){.space = TPI_IN_PORT, .owner = p}, "#cfe2f3");
        tpi_put(out, "%s ", port->output ? "output" : "input");
        tpi_put_number(out, port->number);
        tpi_put(out, "\\n");
        tpi_put_tensor(out, &port->tensor);
        tpi_put(out, "\"];\n");
    }
}

/* A value with several writers is declared once for each, which Graphviz allows. */
static void put_store(tpi_writer *out, int number, int step, const tpi_slot *slot) {
    if (!slot->sink) return;
    if (slot->storage.space == TPI_IN_ARENA) {
        open_memory(out, &slot->storage, "#fce5cd");
        tpi_put(out, "arena ");
        tpi_put_value(out, slot->storage.owner);
        tpi_put(out, "\\n");
        tpi_put_tensor(out, &out->plan->nodes.at[slot->storage.owner].tensor);
        tpi_put(out, "\"];\n");
    }
    tpi_put(out, "  step%d_%d -> ", number, step);
    put_memory_id(out, &slot->storage);
    tpi_put(out, " [penwidth=2];\n");
}

static void put_read(tpi_writer *out, int number, int step, int operand) {
    const tpi_stage *stage = &out->plan->stages[number];
    const tpi_slot *slot = &stage->slots[operand];
    if (slot->storage.space == TPI_IN_PLAN) return;
    if (tpi_slot_is_computed(slot)) {
        tpi_put(out, "  step%d_%d -> step%d_%d;\n", number, slot->producer, number, step);
        return;
    }
    const char *reason = boundary_reason(out->plan, awaited_node(out->plan, slot));
    tpi_put(out, "  ");
    put_memory_id(out, &slot->storage);
    tpi_put(out, " -> step%d_%d [penwidth=2, label=\"%s\"];\n", number, step, reason ? reason : "");
}

static void put_result(tpi_writer *out, const tpi_slot *slot) {
    tpi_put_slot(out, slot);
    tpi_put(out, "\\l");
}

static void put_cluster(tpi_writer *out, int number) {
    const tpi_stage *stage = &out->plan->stages[number];
    tpi_put(out, "  subgraph cluster%d {\n    labelloc=b;\n    label=\"", number);
    tpi_put_stage_heading(out, number);
    tpi_put(out, "\\l\";\n");
    for (int s = 0; s < stage->step_count; s++) {
        const tpi_step *step = &stage->steps[s];
        tpi_put(out, "    step%d_%d [fillcolor=\"%s\", label=\"", number, s,
                tpi_step_converts(stage, step) ? "#fff2cc" : "white");
        tpi_put_step(out, stage, step);
        tpi_put(out, "\\l");
        put_result(out, &stage->slots[step->result]);
        if (step->indices != TPI_NONE) put_result(out, &stage->slots[step->indices]);
        if (step->pipeline) {
            tpi_put_pipeline(out, step);
            tpi_put(out, "\\l");
        }
        tpi_put(out, "\"];\n");
    }
    tpi_put(out, "  }\n");
}

static void put_edges(tpi_writer *out, int number) {
    const tpi_stage *stage = &out->plan->stages[number];
    for (int s = 0; s < stage->step_count; s++) {
        const tpi_step *step = &stage->steps[s];
        for (int i = 0; i < TPI_OPERANDS; i++)
            if (step->operands[i] != TPI_NONE) put_read(out, number, s, step->operands[i]);
        put_store(out, number, s, &stage->slots[step->result]);
        if (step->indices != TPI_NONE) put_store(out, number, s, &stage->slots[step->indices]);
    }
}

static void write_graphviz(tpi_writer *out) {
    out->quoted = true;
    out->new_line = "\\l";
    tpi_put(out, "digraph plan {\n"
                 "  node [shape=box, style=filled, fontname=\"Helvetica\", fontsize=10];\n"
                 "  edge [fontname=\"Helvetica\", fontsize=9];\n"
                 "  graph [fontname=\"Helvetica\", fontsize=10, labelloc=t, labeljust=l, label=\"");
    tpi_put_plan_heading(out);
    tpi_put(out, "\\l\"];\n");
    put_ports(out);
    for (int s = 0; s < out->plan->stage_count; s++) put_cluster(out, s);
    for (int s = 0; s < out->plan->stage_count; s++) put_edges(out, s);
    tpi_put(out, "}\n");
}

typedef void plan_writer(tpi_writer *out);

static plan_writer *writer_for(tp_explain_format format) {
    switch (format) {
    case TP_EXPLAIN_TEXT:
    case TP_EXPLAIN_PROGRAMS: return write_text;
    case TP_EXPLAIN_GRAPHVIZ: return write_graphviz;
    }
    return NULL;
}

tp_status tp_plan_explain(const tp_plan *plan, tp_explain_format format, char *text,
                          size_t capacity, size_t *length) {
    if (!plan) return TPI_INVALID("tp_plan_explain: plan is NULL");
    plan_writer *writer = writer_for(format);
    if (!writer) {
        return TPI_INVALID("tp_plan_explain: format %d is not a tp_explain_format", (int)format);
    }
    if (!text && capacity)
        return TPI_INVALID("tp_plan_explain: text is NULL, but capacity is not 0");
    tpi_writer out = {
        .text.capacity = capacity, .plan = plan, .has_programs = format == TP_EXPLAIN_PROGRAMS};
    out.text.at = text;
    writer(&out);
    if (length) *length = out.text.length;
    return TP_OK;
}
