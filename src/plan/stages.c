/* A stage is one node with a window, or none, and the elementwise nodes that follow it. */
#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/plan/phases.h"
#include "src/plan/step.h"

typedef struct {
    int stage;      /* that computes it; TPI_NONE for ports and empty values */
    int next;       /* the stage's following node */
    int port;       /* that it is, or is written into */
    bool crosses;   /* a later stage reads it */
    int slot_stage; /* the last stage that gave it a slot, and that slot */
    int slot;
} node_facts;

typedef struct {
    tp_plan *plan;
    node_facts *facts;
    int *first_nodes; /* of each stage */
} former;

static bool is_port(const tpi_node *node) {
    return node->kind == TPI_NODE_INPUT || node->kind == TPI_NODE_OUTPUT;
}

static void collect_ports(former *state) {
    tp_plan *plan = state->plan;
    for (int n = 0; n < plan->nodes.count; n++) {
        const tpi_node *node = &plan->nodes.at[n];
        state->facts[n] = (node_facts){TPI_NONE, TPI_NONE, TPI_NONE, false, TPI_NONE, TPI_NONE};
        if (!is_port(node)) continue;
        bool output = node->kind == TPI_NODE_OUTPUT;
        state->facts[output ? node->operands[0] : n].port = plan->port_count;
        plan->ports[plan->port_count++] =
            (tpi_port){node->number, output, node->tensor, tpi_tensor_span(&node->tensor)};
    }
}

/* The value that an operand comes from, behind the nodes attached to its reader. */
static int origin_of(const tpi_nodes *nodes, int operand) {
    while (nodes->at[operand].attached) operand = nodes->at[operand].operands[0];
    return operand;
}

/* Only the latest of its operands' stages can take a node, or stages would wait for each other. */
static int stage_to_join(const former *state, const tpi_node *node) {
    const tpi_nodes *nodes = &state->plan->nodes;
    bool elementwise = node->kind == TPI_NODE_MAP && !state->plan->options.no_fusion;
    bool part_of_producer = node->kind == TPI_NODE_INDICES || node->kind == TPI_NODE_REORDER ||
                            node->kind == TPI_NODE_FLAT_INDICES ||
                            (node->kind == TPI_NODE_MAP && node->map.kind == TPI_MAP_CONVERT &&
                             node->number == nodes->at[node->operands[0]].number);
    if (!elementwise && !part_of_producer) return TPI_NONE;
    int latest = TPI_NONE;
    bool whole = false;
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++) {
        int origin = origin_of(nodes, node->operands[i]);
        if (state->facts[origin].stage <= latest) continue;
        latest = state->facts[origin].stage;
        whole = tpi_same_dims(&nodes->at[origin].tensor, &node->tensor);
    }
    return whole ? latest : TPI_NONE;
}

static void assign_stages(former *state) {
    tp_plan *plan = state->plan;
    for (int n = 0; n < plan->nodes.count; n++) {
        const tpi_node *node = &plan->nodes.at[n];
        if (is_port(node) || node->attached || tpi_tensor_elements(&node->tensor) == 0) continue;
        int stage = stage_to_join(state, node);
        if (stage == TPI_NONE) stage = plan->stage_count++;
        state->facts[n].stage = stage;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            int operand = node->operands[i];
            if (operand == TPI_NONE) continue;
            for (; plan->nodes.at[operand].attached;
                 operand = plan->nodes.at[operand].operands[0]) {
                state->facts[operand].stage = stage;
            }
            state->facts[operand].crosses |= state->facts[operand].stage != stage;
        }
    }
}

static void link_stage_nodes(former *state) {
    for (int stage = 0; stage < state->plan->stage_count; stage++) {
        state->first_nodes[stage] = TPI_NONE;
    }
    for (int n = state->plan->nodes.count - 1; n >= 0; n--) {
        int stage = state->facts[n].stage;
        if (stage == TPI_NONE) continue;
        state->facts[n].next = state->first_nodes[stage];
        state->first_nodes[stage] = n;
    }
}

static int slot_of(former *state, int number, int node) {
    if (node == TPI_NONE) return TPI_NONE;
    node_facts *facts = &state->facts[node];
    if (facts->slot_stage == number) return facts->slot;
    tpi_stage *stage = &state->plan->stages[number];
    tpi_slot slot = {.node = node, .tensor = state->plan->nodes.at[node].tensor};
    if (facts->port != TPI_NONE) {
        slot.storage = TPI_IN_PORT;
        slot.offset = facts->port;
        slot.tensor = state->plan->ports[facts->port].tensor;
    } else {
        slot.storage = facts->crosses ? TPI_IN_ARENA : TPI_IN_SCRATCH;
    }
    slot.sink = facts->stage == number && slot.storage != TPI_IN_SCRATCH;
    facts->slot_stage = number;
    facts->slot = stage->slot_count;
    stage->slots[stage->slot_count] = slot;
    return stage->slot_count++;
}

static void fill_stage(former *state, int number) {
    tp_plan *plan = state->plan;
    tpi_stage *stage = &plan->stages[number];
    stage->steps = number ? stage[-1].steps + stage[-1].step_count : plan->steps;
    stage->slots = number ? stage[-1].slots + stage[-1].slot_count : plan->slots;
    for (int n = state->first_nodes[number]; n != TPI_NONE; n = state->facts[n].next) {
        const tpi_node *node = &plan->nodes.at[n];
        if (node->kind == TPI_NODE_INDICES) continue;
        tpi_step *step = &stage->steps[stage->step_count++];
        step->node = node;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            step->operands[i] = slot_of(state, number, node->operands[i]);
        }
        step->result = slot_of(state, number, n);
        step->indices = slot_of(state, number, tpi_has_indices(&plan->nodes, n) ? n + 1 : TPI_NONE);
        tpi_step_prepare(step, stage->slots, plan->target);
    }
}

static tp_status form(former *state) {
    tp_plan *plan = state->plan;
    size_t ports = 0, slots = 0;
    for (int n = 0; n < plan->nodes.count; n++) {
        const tpi_node *node = &plan->nodes.at[n];
        ports += is_port(node);
        slots += !is_port(node);
        for (int i = 0; i < TPI_OPERANDS; i++)
            slots += !is_port(node) && node->operands[i] != TPI_NONE;
    }
    plan->ports = tpi_alloc(ports, sizeof *plan->ports);
    plan->steps = tpi_alloc((size_t)plan->nodes.count - ports, sizeof *plan->steps);
    plan->slots = tpi_alloc(slots, sizeof *plan->slots);
    if (!plan->ports || !plan->steps || !plan->slots) return TP_OUT_OF_MEMORY;
    collect_ports(state);
    assign_stages(state);
    link_stage_nodes(state);
    plan->stages = tpi_alloc((size_t)plan->stage_count, sizeof *plan->stages);
    if (!plan->stages) return TP_OUT_OF_MEMORY;
    for (int stage = 0; stage < plan->stage_count; stage++) fill_stage(state, stage);
    return TP_OK;
}

tp_status tpi_form_stages(tp_plan *plan) {
    size_t count = (size_t)plan->nodes.count;
    former state = {plan, tpi_alloc(count, sizeof(node_facts)), tpi_alloc(count, sizeof(int))};
    tp_status status = state.facts && state.first_nodes ? form(&state) : TP_OUT_OF_MEMORY;
    tpi_free(state.facts);
    tpi_free(state.first_nodes);
    return status;
}
