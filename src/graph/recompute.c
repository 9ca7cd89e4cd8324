/* Each value that needs no seed has three vertices. What lies with the sink belongs to the backward
 * graph, so an edge that is never cut says that if its head is there, its tail is too.
 *
 *             cycles to                cycles to
 *             recompute                save                 uncut
 *     source ----------> COMPUTED ----------------> HELD ---------> COMPUTED of each reader
 *
 * A recomputed sum may differ from the forward's in its last bits. Gradients test for equality, as
 * of a value and its maximum, so nothing that follows exactly from such a sum may be saved. The
 * third vertex, DRIFTED, passes that on from a value to its readers. */
#include "src/graph/recompute.h"

#include "src/base/alloc.h"
#include "src/graph/min_cut.h"
#include "src/graph/ops/ops.h"
#include "src/graph/passes.h"
#include "src/graph/saved.h"

enum { COMPUTED, HELD, DRIFTED, VERTICES };
enum { MAX_EDGES = 4 + 2 * TPI_OPERANDS }; /* of one node */

/* The costs of TP_MAX_NODES nodes add up to far less than TPI_UNCUT. */
static const double max_cycles = 0x1p42;

typedef struct {
    tp_value port;             /* an input or output of the forward graph that holds it, or none */
    bool is_seeded, is_needed; /* it depends on a seed; a gradient depends on it */
    bool is_in_backward, is_saved, joins_forward;
    int in_forward, in_backward; /* its node in each graph */
    int as_saved;                /* the backward's input for it, which is a bool for a mask */
} node_facts;

typedef struct {
    tpi_joint_graph *joint;
    tp_saving saving;
    const tpi_saving_costs *costs;
    int first_result; /* the number of the first output that stands for a gradient */
    tpi_nodes nodes;  /* the joint graph's, merged; each keeps its number */
    node_facts *facts;
    double *cycles; /* by number */
    tpi_flow_edge *edges;
    int edge_count;
    bool *is_with_source;
} splitter;

tp_status tpi_joint_graph_init(tpi_joint_graph *joint, size_t seed_count) {
    const tp_graph *backward = joint->backward;
    joint->graph.serial = joint->forward->serial;
    joint->first_seed = joint->forward->nodes.count;
    int index;
    for (int n = 0; n < joint->first_seed; n++)
        TPI_TRY(tpi_nodes_append(&joint->graph.nodes, &joint->forward->nodes.at[n], &index));
    for (size_t i = 0; i < seed_count; i++) {
        TPI_TRY(tpi_built_node(backward, joint->seeds[i], &index));
        tpi_node seed = tpi_node_make(&tpi_node_input, TPI_NONE, tpi_graph_tensor(backward, index));
        TPI_TRY(tpi_graph_add(&joint->graph, &seed, &index));
    }
    return TP_OK;
}

static bool is_map(const tpi_node *node, tpi_map_kind kind) {
    return node->kind == &tpi_node_map && node->op.map.kind == kind;
}

/* A mask holds only 0 and 1, so it is saved as a bool. */
static bool is_mask(const tpi_node *node) {
    return is_map(node, TPI_MAP_BINARY) && tpi_binary_info_of(node->op.map.binary)->is_comparison;
}

/* Whether equal operands give the same bits in every plan. */
static bool is_exact(const tpi_node *node) {
    if (is_map(node, TPI_MAP_ELTWISE))
        return !tpi_eltwise_info_of(node->op.map.eltwise)->is_transcendental;
    if (node->kind == &tpi_node_map)
        return !is_map(node, TPI_MAP_LP_POWER) && !is_map(node, TPI_MAP_LP_ROOT);
    if (node->kind == &tpi_node_pool) return node->op.pool.kind == TP_POOL_MAX;
    return !tpi_node_is(node, TPI_ROLE_COMPUTED) || !tpi_type_is_float(node->tensor.type) ||
           node->kind == &tpi_node_pad || node->kind == &tpi_node_footprint ||
           node->kind == &tpi_node_pick || node->kind == &tpi_node_unpool;
}

static bool is_of_forward(const splitter *self, const tpi_node *node) {
    return node->number < self->joint->first_seed;
}

/* Both plans must agree on a saved value's layout, so a port that leaves it open will not do. */
static void record_port(const splitter *self, int n) {
    const tpi_node *nodes = self->nodes.at, *port = &nodes[n];
    if (port->any_layout) return;
    const int held = tpi_node_is(port, TPI_ROLE_INPUT) ? n : port->operands[0];
    const tp_value value = tpi_graph_value(self->joint->forward, port->number);
    if (!self->facts[held].port.id) self->facts[held].port = value;
    if (is_map(&nodes[held], TPI_MAP_CONVERT) && nodes[held].tensor.type == TP_BOOL &&
        is_mask(&nodes[nodes[held].operands[0]]))
        self->facts[nodes[held].operands[0]].port = value;
}

static void find_facts(const splitter *self) {
    for (int n = 0; n < self->nodes.count; n++) {
        const tpi_node *node = &self->nodes.at[n];
        node_facts *facts = &self->facts[n];
        if (tpi_node_is_port(node) && is_of_forward(self, node)) record_port(self, n);
        facts->is_seeded = tpi_node_is_port(node) && !is_of_forward(self, node);
        facts->is_needed = facts->is_in_backward = node->number >= self->first_result;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (node->operands[i] != TPI_NONE)
                facts->is_seeded |= self->facts[node->operands[i]].is_seeded;
        }
    }
    for (int n = self->nodes.count - 1; n >= 0; n--) {
        const int *operands = self->nodes.at[n].operands;
        for (int i = 0; self->facts[n].is_needed && i < TPI_OPERANDS; i++)
            if (operands[i] != TPI_NONE) self->facts[operands[i]].is_needed = true;
    }
}

static int64_t capacity_of(double cycles) {
    return (int64_t)(cycles < max_cycles ? cycles + 0.5 : max_cycles);
}

/* A node that only gradients have is computed once on either side. */
static int64_t recomputing_cost(const splitter *self, const tpi_node *node) {
    if (tpi_node_is(node, TPI_ROLE_INPUT)) return TPI_UNCUT;
    return is_of_forward(self, node) ? capacity_of(self->cycles[node->number]) : 0;
}

static int64_t saving_cost(const splitter *self, int n) {
    const tpi_node *node = &self->nodes.at[n];
    const bool is_new = !self->facts[n].port.id;
    if (tpi_node_is(node, TPI_ROLE_CONSTANT) ||
        (tpi_node_is(node, TPI_ROLE_PART) && !tpi_ends_concat(&self->nodes, node)) ||
        (is_new && self->saving == TP_SAVE_NONE && !tpi_node_is(node, TPI_ROLE_INPUT)))
        return TPI_UNCUT;
    const double bytes = (double)tpi_tensor_elements(&node->tensor) *
                         (double)(is_mask(node) ? 1 : tpi_type_bytes(node->tensor.type));
    return capacity_of(bytes *
                       (self->costs->read_cycles + (is_new ? self->costs->write_cycles : 0)));
}

static int vertex(int n, int which) { return TPI_TERMINALS + VERTICES * n + which; }

static void add_edge(splitter *self, int from, int to, int64_t capacity) {
    self->edges[self->edge_count++] = (tpi_flow_edge){from, to, capacity};
}

static void add_edges(splitter *self, int n) {
    const tpi_node *node = &self->nodes.at[n];
    const bool is_seeded = self->facts[n].is_seeded;
    /* A second result comes only from computing its operand. */
    const int need = tpi_node_is(node, TPI_ROLE_SECOND_RESULT) ? COMPUTED : HELD;
    for (int i = 0; i < TPI_OPERANDS; i++) {
        const int operand = node->operands[i];
        if (operand == TPI_NONE || self->facts[operand].is_seeded) continue;
        add_edge(self, vertex(operand, need), is_seeded ? TPI_SINK : vertex(n, COMPUTED),
                 TPI_UNCUT);
        if (!is_seeded && is_exact(node))
            add_edge(self, vertex(n, DRIFTED), vertex(operand, DRIFTED), TPI_UNCUT);
    }
    if (is_seeded) return;
    add_edge(self, TPI_SOURCE, vertex(n, COMPUTED), recomputing_cost(self, node));
    add_edge(self, vertex(n, COMPUTED), vertex(n, HELD), saving_cost(self, n));
    add_edge(self, vertex(n, COMPUTED), vertex(n, DRIFTED), TPI_UNCUT);
    if (!is_exact(node)) add_edge(self, vertex(n, DRIFTED), vertex(n, COMPUTED), TPI_UNCUT);
}

/* Walks from the gradients to the cut, and on through the nodes that the forward graph lacks. */
static void assign_sides(const splitter *self) {
    for (int n = self->nodes.count - 1; n >= 0; n--) {
        const tpi_node *node = &self->nodes.at[n];
        node_facts *facts = &self->facts[n];
        facts->is_saved = facts->is_in_backward && self->is_with_source[vertex(n, COMPUTED)];
        facts->joins_forward |= facts->is_saved && !facts->port.id;
        facts->joins_forward &= !is_of_forward(self, node);
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (node->operands[i] == TPI_NONE) continue;
            node_facts *operand = &self->facts[node->operands[i]];
            operand->is_in_backward |= facts->is_in_backward && !facts->is_saved;
            operand->joins_forward |= facts->joins_forward;
        }
    }
}

/* The node's operands are those in this graph. */
static tp_status add_copy(tp_graph *graph, tpi_node *node, int *index) {
    if (tpi_node_is(node, TPI_ROLE_VIEW)) { /* a seed may be a slice, which no slice may read */
        const tpi_box box = tpi_box_at(node->op.origin, &node->tensor);
        *index = node->operands[0];
        return tpi_add_slice(graph, index, &box, tpi_result_layout(&node->tensor));
    }
    if (tpi_node_is(node, TPI_ROLE_SECOND_RESULT) && node->operands[0] != graph->nodes.count - 1) {
        tpi_node twin = graph->nodes.at[node->operands[0]];
        TPI_TRY(tpi_graph_add(graph, &twin, &node->operands[0]));
    }
    if (node->kind->attach) TPI_TRY(node->kind->attach(&graph->attachments, node));
    return tpi_graph_add(graph, node, index);
}

static tp_status add_to_forward(const splitter *self, int n) {
    tpi_node node = self->nodes.at[n];
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (node.operands[i] != TPI_NONE)
            node.operands[i] = self->facts[node.operands[i]].in_forward;
    }
    return add_copy(self->joint->forward, &node, &self->facts[n].in_forward);
}

static tp_status add_saved(const splitter *self, int n) {
    tp_graph *forward = self->joint->forward, *backward = self->joint->backward;
    const tpi_node *node = &self->nodes.at[n];
    node_facts *facts = &self->facts[n];
    int stored = facts->in_forward;
    if (is_mask(node) && !facts->port.id)
        TPI_TRY(tpi_add_convert(forward, &stored, TP_BOOL, TP_OVERFLOW_SPECIAL));
    const tp_value input = tpi_save_through(forward, backward, stored, facts->port);
    TPI_TRY(forward->status);
    TPI_TRY(tpi_built_node(backward, input, &facts->as_saved));
    facts->in_backward = facts->as_saved;
    return tpi_add_convert(backward, &facts->in_backward, node->tensor.type, TP_OVERFLOW_SPECIAL);
}

static tp_status add_to_backward(const splitter *self, int n) {
    const tpi_joint_graph *joint = self->joint;
    tpi_node node = self->nodes.at[n];
    int *index = &self->facts[n].in_backward;
    if (tpi_node_is(&node, TPI_ROLE_INPUT))
        return tpi_built_node(joint->backward, joint->seeds[node.number - joint->first_seed],
                              index);
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (node.operands[i] == TPI_NONE) continue;
        const node_facts *operand = &self->facts[node.operands[i]];
        const bool takes_bool = operand->is_saved && is_map(&node, TPI_MAP_SELECT) && i == 2;
        node.operands[i] = takes_bool ? operand->as_saved : operand->in_backward;
    }
    *index = node.operands[0];
    return tpi_node_is(&node, TPI_ROLE_OUTPUT) ? TP_OK : add_copy(joint->backward, &node, index);
}

static tp_status split(splitter *self) {
    const size_t count = (size_t)self->nodes.count;
    const int vertices = vertex(self->nodes.count, 0);
    self->facts = tpi_alloc(count, sizeof *self->facts);
    self->cycles = tpi_alloc((size_t)self->joint->graph.nodes.count, sizeof *self->cycles);
    self->edges = tpi_alloc(MAX_EDGES * count, sizeof *self->edges);
    self->is_with_source = tpi_alloc((size_t)vertices, sizeof *self->is_with_source);
    if (!self->facts || !self->cycles || !self->edges || !self->is_with_source)
        return TP_OUT_OF_MEMORY;
    TPI_TRY(self->costs->add_node_cycles(&self->nodes, self->cycles));
    find_facts(self);
    for (int n = 0; n < self->nodes.count; n++)
        if (self->facts[n].is_needed) add_edges(self, n);
    TPI_TRY(tpi_min_cut(self->edges, self->edge_count, vertices, self->is_with_source));
    assign_sides(self);
    for (int n = 0; n < self->nodes.count; n++) {
        node_facts *facts = &self->facts[n];
        facts->in_forward = self->nodes.at[n].number;
        if (facts->joins_forward) TPI_TRY(add_to_forward(self, n));
        if (facts->is_in_backward)
            TPI_TRY(facts->is_saved ? add_saved(self, n) : add_to_backward(self, n));
    }
    return TP_OK;
}

tp_status tpi_joint_graph_split(tpi_joint_graph *joint, tp_saving saving,
                                const tpi_saving_costs *costs, tp_value *values, size_t count) {
    splitter self = {joint, saving, costs, .first_result = joint->graph.nodes.count};
    for (size_t i = 0; i < count; i++)
        if (values[i].id) (void)tp_output(&joint->graph, values[i], NULL);
    tp_status status = joint->graph.status;
    if (status == TP_OK) status = tpi_merge(&joint->graph.nodes, &self.nodes);
    if (status == TP_OK) status = split(&self);
    /* The outputs are still the last nodes, in their order. */
    const node_facts *last = self.facts;
    for (size_t i = count, n = (size_t)self.nodes.count; status == TP_OK && i-- > 0;)
        if (values[i].id) values[i] = tpi_graph_value(joint->backward, last[--n].in_backward);
    tpi_nodes_free(&self.nodes);
    tpi_free(self.facts);
    tpi_free(self.cycles);
    tpi_free(self.edges);
    tpi_free(self.is_with_source);
    return status;
}
