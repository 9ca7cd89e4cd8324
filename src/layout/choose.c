/* Going forward, finds the least cost of having each value in each layout; going back, takes the
 * layout that suits the value's readers. That is exact for a tree. A value with several readers
 * is converted once for all, so there two guesses at the readers' shares are tried. */
#include "src/layout/choose.h"

#include <math.h>

#include "src/base/alloc.h"
#include "src/layout/cost.h"

enum { LAYOUTS = 4 };

/* Of equal choices the first is taken. */
static const tp_layout candidates[LAYOUTS] = {TP_NCSP, TP_BLOCKED16, TP_BLOCKED8, TP_NSPC};

/* Makes a conversion a last resort. */
static const double reluctance = 1e6;

typedef struct {
    double own[LAYOUTS];    /* of its own work; infinite where it may not be */
    double least[LAYOUTS];  /* with all that leads to it */
    double wanted[LAYOUTS]; /* the weight of the conversion that readers ask for, or 0 */
    int readers;
} node_facts;

typedef struct {
    const tpi_nodes *nodes;
    tp_layout_policy policy;
    tpi_target target;
    node_facts *facts;
} chooser;

static bool is_allowed(const chooser *pass, const tpi_node *node, tp_layout layout) {
    const tpi_tensor *tensor = &node->tensor;
    if (tpi_node_is_port(node) && !node->any_layout) return layout == tpi_nearest_layout(tensor);
    if (node->kind == TPI_NODE_INPUT && !tpi_varies_in_both(tensor)) return layout == TP_NCSP;
    if (tpi_node_has_window(node) && pass->policy == TP_POLICY_BLOCKED8)
        return layout == TP_BLOCKED8;
    if (tpi_node_has_window(node) && pass->policy == TP_POLICY_BLOCKED16)
        return layout == TP_BLOCKED16;
    if (layout != TP_NSPC || tensor->dims[TPI_C] > 1) return true;
    return node->kind == TPI_NODE_SUM || node->kind == TPI_NODE_SLICE;
}

/* The weight of a conversion of this operand to the node's layout; 0 if it needs none. */
static double weight_of(const chooser *pass, const tpi_node *node, int which) {
    const tpi_node *operand = &pass->nodes->at[node->operands[which]];
    if (node->kind == TPI_NODE_CONCAT && which == 1) return reluctance;
    if (node->kind == TPI_NODE_PICK ||
        ((node->kind == TPI_NODE_POOL || tpi_node_repairs(node)) && which > 0))
        return 0;
    if (node->kind == TPI_NODE_MAP && !tpi_same_dims(&operand->tensor, &node->tensor))
        return tpi_varies_in_both(&operand->tensor);
    if (operand->kind == TPI_NODE_CONSTANT) return 0;
    /* Of equal places for a conversion, the output needs no scratch for its result. */
    if (node->kind == TPI_NODE_OUTPUT) return 0.99;
    const bool as_given = pass->policy == TP_POLICY_AS_GIVEN && tpi_node_has_window(node);
    return as_given && which == 0 ? reluctance : 1;
}

/* A slice and a pool's indices take their operand's layout, so it is they that are converted. */
static const tpi_tensor *converted_for(const chooser *pass, const tpi_node *node, int which) {
    bool follows = node->kind == TPI_NODE_SLICE || node->kind == TPI_NODE_INDICES;
    return follows ? &node->tensor : &pass->nodes->at[node->operands[which]].tensor;
}

static double conversion(const chooser *pass, const tpi_tensor *tensor, int from, int to) {
    return tpi_conversion_cycles(tensor, candidates[from], candidates[to], pass->target);
}

static void weigh_node(const chooser *pass, int n) {
    const tpi_node *node = &pass->nodes->at[n];
    const bool weighed = tpi_node_has_window(node)
                             ? pass->policy == TP_POLICY_AUTO
                             : node->kind == TPI_NODE_MAP || node->kind == TPI_NODE_SUM;
    for (int l = 0; l < LAYOUTS; l++) {
        pass->facts[n].own[l] = !is_allowed(pass, node, candidates[l]) ? INFINITY
                                : weighed
                                    ? tpi_node_cycles(pass->nodes, n, candidates[l], pass->target)
                                    : 0;
    }
    for (int i = 0; i < TPI_MAP_OPERANDS; i++) {
        if (node->operands[i] != TPI_NONE) pass->facts[node->operands[i]].readers++;
    }
}

static void add_operand_cost(const chooser *pass, int n, int which, bool shared) {
    const tpi_node *node = &pass->nodes->at[n];
    const node_facts *operand = &pass->facts[node->operands[which]];
    const tpi_tensor *tensor = converted_for(pass, node, which);
    const double weight = weight_of(pass, node, which) / (shared ? operand->readers : 1);
    for (int to = 0; to < LAYOUTS; to++) {
        double least = INFINITY;
        for (int from = 0; from < LAYOUTS && pass->facts[n].least[to] < INFINITY; from++) {
            if (operand->least[from] == INFINITY) continue;
            least = fmin(least, operand->least[from] / operand->readers +
                                    weight * conversion(pass, tensor, from, to));
        }
        pass->facts[n].least[to] += least;
    }
}

static void go_forward(const chooser *pass, bool shared) {
    for (int n = 0; n < pass->nodes->count; n++) {
        node_facts *facts = &pass->facts[n];
        for (int l = 0; l < LAYOUTS; l++) facts->least[l] = facts->own[l], facts->wanted[l] = 0;
        for (int i = 0; i < TPI_MAP_OPERANDS; i++) {
            if (pass->nodes->at[n].operands[i] != TPI_NONE) add_operand_cost(pass, n, i, shared);
        }
    }
}

static double cost_to_readers(const chooser *pass, int n, int from) {
    double cycles = 0;
    for (int to = 0; to < LAYOUTS; to++) {
        const double weight = pass->facts[n].wanted[to];
        if (weight > 0) cycles += weight * conversion(pass, &pass->nodes->at[n].tensor, from, to);
    }
    return cycles;
}

static void ask_for(const chooser *pass, const tpi_node *node, int which, int layout) {
    const tpi_tensor *whole = &pass->nodes->at[node->operands[which]].tensor;
    const double share = (double)tpi_tensor_elements(converted_for(pass, node, which)) /
                         (double)tpi_max(tpi_tensor_elements(whole), 1);
    double *wanted = &pass->facts[node->operands[which]].wanted[layout];
    *wanted = fmax(*wanted, weight_of(pass, node, which) * share);
}

/* Returns the cost of the whole choice. */
static double go_back(const chooser *pass, tp_layout *layouts) {
    double total = 0;
    for (int n = pass->nodes->count - 1; n >= 0; n--) {
        const node_facts *facts = &pass->facts[n];
        int best = 0;
        double least = INFINITY;
        for (int l = 0; l < LAYOUTS; l++) {
            if (facts->least[l] == INFINITY) continue;
            const double cycles = facts->least[l] + cost_to_readers(pass, n, l);
            /* Rounding must not break a tie. */
            if (cycles < least * (1 - 1e-12)) least = cycles, best = l;
        }
        layouts[n] = candidates[best];
        total += facts->own[best] + cost_to_readers(pass, n, best);
        for (int i = 0; i < TPI_MAP_OPERANDS; i++) {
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
    for (int n = 0; n < nodes->count; n++) weigh_node(&pass, n);
    for (int n = 0; n < nodes->count; n++) branches |= pass.facts[n].readers > 1;
    const double apart = try_guess(&pass, false, layouts);
    if (branches && !(try_guess(&pass, true, layouts) < apart))
        (void)try_guess(&pass, false, layouts);
    tpi_free(pass.facts);
    return TP_OK;
}
