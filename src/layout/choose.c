/* A dynamic program. Going forward, it finds the least cost of having each value in each layout.
 * Going back, it takes the layout that suits the value's readers. That is exact for a tree. A value
 * with several readers is converted once for all of them, so it tries two guesses: that each reader
 * pays for a conversion of its own, and that they share one. */
#include "src/layout/choose.h"

#include <math.h>

#include "src/base/alloc.h"
#include "src/graph/ops/views.h"
#include "src/layout/cost.h"

/* This weight makes a conversion a last resort. */
static const double last_resort = 1e6;

/* Each array has an entry for each of tpi_dense_layouts. */
typedef struct {
    double own[TPI_DENSE_LAYOUTS];    /* the cost of its own work; infinite where not allowed */
    double total[TPI_DENSE_LAYOUTS];  /* its least cost with all that leads to it */
    double wanted[TPI_DENSE_LAYOUTS]; /* the weight of the conversion that readers ask for, or 0 */
    int readers;
    bool has_neighbour; /* an operand or a reader that could share a pipeline with it */
} node_facts;

typedef struct {
    const tpi_nodes *nodes;
    tp_layout_policy policy;
    tpi_target target;
    node_facts *facts;
} chooser;

tp_layout tpi_forced_layout(tp_layout_policy policy) {
    switch (policy) {
    case TP_POLICY_BLOCKED8: return TP_BLOCKED8;
    case TP_POLICY_BLOCKED16: return TP_BLOCKED16;
    case TP_POLICY_AUTO:
    case TP_POLICY_AS_GIVEN: break;
    }
    return TP_LAYOUT_AUTO;
}

static bool is_allowed(const chooser *pass, const tpi_node *node, tp_layout layout) {
    const tpi_tensor *tensor = &node->tensor;
    const tp_layout forced = tpi_forced_layout(pass->policy);
    if ((tpi_node_is_port(node) && !node->any_layout) || tpi_node_is(node, TPI_ROLE_ALIAS))
        return layout == tpi_nearest_layout(tensor);
    if (tpi_node_is(node, TPI_ROLE_INPUT) && !tpi_layout_matters(tensor)) return layout == TP_NCSP;
    if (node->kind->layouts && !(node->kind->layouts >> layout & 1)) return false;
    if (node->kind->has_window && forced != TP_LAYOUT_AUTO) return layout == forced;
    return layout != TP_NSPC || tensor->dims[TPI_C] > 1 || node->kind->drops_channels;
}

/* Gives the weight of a conversion of this operand to the node's layout, or 0 if it needs none. */
static double weight_of(const chooser *pass, const tpi_node *node, int which) {
    const tpi_node *operand = &pass->nodes->at[node->operands[which]];
    switch (node->kind->operands[which].layout) {
    case TPI_SHARES_MEMORY: return last_resort;
    case TPI_ANY_LAYOUT: return 0;
    case TPI_SAME_LAYOUT:
    case TPI_SAME_INNERMOST_AXIS:
    case TPI_PREFERS_SAME_LAYOUT:
    case TPI_GIVES_LAYOUT:
    case TPI_SEEN_BY_STRIDES:
    case TPI_STORED_AS_IS: break;
    }
    if (node->kind->is_elementwise && !tpi_same_dims(&operand->tensor, &node->tensor))
        return tpi_layout_matters(&operand->tensor);
    if (tpi_node_is(operand, TPI_ROLE_CONSTANT)) return 0;
    /* An output wins a tie for the place of a conversion, since there it needs no scratch. */
    if (tpi_node_is(node, TPI_ROLE_OUTPUT)) return 0.99;
    const bool as_given = pass->policy == TP_POLICY_AS_GIVEN && node->kind->has_window;
    return as_given && which == 0 ? last_resort : 1;
}

/* A node that takes its operand's layout is itself what would be converted. */
static const tpi_tensor *converted_for(const chooser *pass, const tpi_node *node, int which) {
    const bool follows = node->kind->operands[which].layout == TPI_GIVES_LAYOUT;
    return follows ? &node->tensor : &pass->nodes->at[node->operands[which]].tensor;
}

/* Gives the layout that a node in layout `own` wants of an operand. An alias has its strides from
 * the layout that the operand has so far, or else from a copy in NCSP. */
static int wanted_of(const chooser *pass, const tpi_node *node, int which, int own) {
    const tpi_operand_rule *rule = &node->kind->operands[which];
    if (rule->fixed_layout) return tpi_layout_index(rule->fixed_layout);
    if (rule->layout != TPI_SEEN_BY_STRIDES) return own;
    const tpi_tensor *operand = &pass->nodes->at[node->operands[which]].tensor;
    tpi_tensor view;
    return tpi_layout_index(tpi_alias_tensor(node, operand, &view) ? tpi_nearest_layout(operand)
                                                                   : TP_NCSP);
}

static double conversion(const chooser *pass, const tpi_tensor *tensor, int from, int to) {
    return tpi_conversion_cycles(tensor, tpi_dense_layouts[from], tpi_dense_layouts[to],
                                 pass->target);
}

static bool computes_in_pipelines(const tpi_node *node) {
    return tpi_node_is(node, TPI_ROLE_COMPUTED) && tpi_lowering_of(node->kind->id)->define;
}

static void find_neighbours(const chooser *pass, int n) {
    const tpi_node *node = &pass->nodes->at[n];
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++) {
        if (computes_in_pipelines(node) &&
            computes_in_pipelines(&pass->nodes->at[node->operands[i]]))
            pass->facts[n].has_neighbour = pass->facts[node->operands[i]].has_neighbour = true;
    }
}

static double own_cycles(const chooser *pass, int n, tp_layout layout) {
    const tpi_node *node = &pass->nodes->at[n];
    if (node->operands[0] == TPI_NONE || tpi_node_is(node, TPI_ROLE_ALIAS)) return 0;
    const tpi_node_cost cost = tpi_cost_of_node(pass->nodes, n, layout, pass->target);
    if (pass->facts[n].has_neighbour && cost.in_pipeline < INFINITY)
        return fmin(cost.apart, cost.in_pipeline);
    return fmin(cost.in_pipeline, cost.alone);
}

static void find_own_costs(const chooser *pass, int n) {
    const tpi_node *node = &pass->nodes->at[n];
    /* Under any other policy, a window's own cost has no say in its layout. */
    const bool counts = !node->kind->has_window || pass->policy == TP_POLICY_AUTO;
    for (int l = 0; l < TPI_DENSE_LAYOUTS; l++) {
        pass->facts[n].own[l] = !is_allowed(pass, node, tpi_dense_layouts[l]) ? INFINITY
                                : counts ? own_cycles(pass, n, tpi_dense_layouts[l])
                                         : 0;
    }
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (node->operands[i] != TPI_NONE) pass->facts[node->operands[i]].readers++;
    }
}

static void add_operand_cost(const chooser *pass, int n, int which, bool shared) {
    const tpi_node *node = &pass->nodes->at[n];
    const node_facts *operand = &pass->facts[node->operands[which]];
    const tpi_tensor *tensor = converted_for(pass, node, which);
    const double weight = weight_of(pass, node, which) / (shared ? operand->readers : 1);
    for (int to = 0; to < TPI_DENSE_LAYOUTS; to++) {
        const int wanted = wanted_of(pass, node, which, to);
        double cheapest = INFINITY;
        for (int from = 0; from < TPI_DENSE_LAYOUTS && pass->facts[n].total[to] < INFINITY;
             from++) {
            if (operand->total[from] == INFINITY) continue;
            cheapest = fmin(cheapest, operand->total[from] / operand->readers +
                                          weight * conversion(pass, tensor, from, wanted));
        }
        pass->facts[n].total[to] += cheapest;
    }
}

static void go_forward(const chooser *pass, bool shared) {
    for (int n = 0; n < pass->nodes->count; n++) {
        node_facts *facts = &pass->facts[n];
        for (int l = 0; l < TPI_DENSE_LAYOUTS; l++)
            facts->total[l] = facts->own[l], facts->wanted[l] = 0;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (pass->nodes->at[n].operands[i] != TPI_NONE) add_operand_cost(pass, n, i, shared);
        }
    }
}

static double cost_to_readers(const chooser *pass, int n, int from) {
    double cycles = 0;
    for (int to = 0; to < TPI_DENSE_LAYOUTS; to++) {
        const double weight = pass->facts[n].wanted[to];
        if (weight > 0) cycles += weight * conversion(pass, &pass->nodes->at[n].tensor, from, to);
    }
    return cycles;
}

static void ask_for(const chooser *pass, const tpi_node *node, int which, int layout) {
    const tpi_tensor *whole = &pass->nodes->at[node->operands[which]].tensor;
    const double share = (double)tpi_tensor_elements(converted_for(pass, node, which)) /
                         (double)tpi_max(tpi_tensor_elements(whole), 1);
    double *wanted =
        &pass->facts[node->operands[which]].wanted[wanted_of(pass, node, which, layout)];
    *wanted = fmax(*wanted, weight_of(pass, node, which) * share);
}

/* Returns the cost of the whole choice. */
static double go_back(const chooser *pass, tp_layout *layouts) {
    double total = 0;
    for (int n = pass->nodes->count - 1; n >= 0; n--) {
        const node_facts *facts = &pass->facts[n];
        int best = 0;
        double cheapest = INFINITY;
        for (int l = 0; l < TPI_DENSE_LAYOUTS; l++) {
            if (facts->total[l] == INFINITY) continue;
            const double cycles = facts->total[l] + cost_to_readers(pass, n, l);
            /* Rounding must not break a tie. */
            if (cycles < cheapest * (1 - 1e-12)) cheapest = cycles, best = l;
        }
        layouts[n] = tpi_dense_layouts[best];
        total += facts->own[best] + cost_to_readers(pass, n, best);
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (pass->nodes->at[n].operands[i] != TPI_NONE)
                ask_for(pass, &pass->nodes->at[n], i, best);
        }
    }
    return total;
}

static double try_guess(const chooser *pass, bool shared, tp_layout *layouts) {
    go_forward(pass, shared);
    return go_back(pass, layouts);
}

tp_status tpi_choose_layouts(const tpi_nodes *nodes, tp_layout_policy policy, tpi_target target,
                             tp_layout *layouts) {
    chooser pass = {nodes, policy, target, tpi_alloc((size_t)nodes->count, sizeof(node_facts))};
    if (!pass.facts) return TP_OUT_OF_MEMORY;
    bool branches = false;
    for (int n = 0; n < nodes->count; n++) find_neighbours(&pass, n);
    for (int n = 0; n < nodes->count; n++) find_own_costs(&pass, n);
    for (int n = 0; n < nodes->count; n++) branches |= pass.facts[n].readers > 1;
    const double apart = try_guess(&pass, false, layouts);
    if (branches && !(try_guess(&pass, true, layouts) < apart))
        (void)try_guess(&pass, false, layouts);
    tpi_free(pass.facts);
    return TP_OK;
}
