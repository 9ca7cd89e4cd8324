/* A plan as a Graphviz picture: a box for each stage, and around them the memory that they use.
 * Thick edges go to or from memory. */
#include "src/plan/words.h"

static void put_memory_id(tpi_writer *out, const tpi_home *home) {
    tpi_put(out, "%s%d", home->storage == TPI_IN_PORT ? "port" : "arena", home->owner);
}

static void open_memory(tpi_writer *out, const tpi_home *home, const char *colour) {
    tpi_put(out, "  ");
    put_memory_id(out, home);
    tpi_put(out, " [shape=cylinder, fillcolor=\"%s\", label=\"", colour);
}

static void put_ports(tpi_writer *out) {
    for (int p = 0; p < out->plan->port_count; p++) {
        const tpi_port *port = &out->plan->ports[p];
        open_memory(out, &(tpi_home){.storage = TPI_IN_PORT, .owner = p}, "#cfe2f3");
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
    if (slot->home.storage == TPI_IN_ARENA) {
        open_memory(out, &slot->home, "#fce5cd");
        tpi_put(out, "arena ");
        tpi_put_value(out, slot->home.owner);
        tpi_put(out, "\\n");
        tpi_put_tensor(out, &out->plan->nodes.at[slot->home.owner].tensor);
        tpi_put(out, "\"];\n");
    }
    tpi_put(out, "  step%d_%d -> ", number, step);
    put_memory_id(out, &slot->home);
    tpi_put(out, " [penwidth=2];\n");
}

static void put_read(tpi_writer *out, int number, int step, int operand) {
    const tpi_stage *stage = &out->plan->stages[number];
    const tpi_slot *slot = &stage->slots[operand];
    if (slot->home.storage == TPI_IN_PLAN) return;
    if (tpi_slot_is_made(slot)) {
        int maker = 0;
        while (stage->steps[maker].result != operand && stage->steps[maker].indices != operand)
            maker++;
        tpi_put(out, "  step%d_%d -> step%d_%d;\n", number, maker, number, step);
        return;
    }
    const tpi_node *node = &out->plan->nodes.at[slot->node];
    const char *reason = tpi_boundary_reason(
        out->plan, node->kind == TPI_NODE_SLICE ? node->operands[0] : slot->node);
    tpi_put(out, "  ");
    put_memory_id(out, &slot->home);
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

void tpi_write_graphviz(tpi_writer *out) {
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
