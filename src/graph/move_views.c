/* A permute of a computed value ends a stage, while one of a port only changes that port's strides.
 * Elementwise nodes and slices work with their axes in any order, so this pass gives each the order
 * of a neighbour that has no such choice, as a pool has not:
 *
 *     input - permute - pool - inverse - relu - permute - pool - inverse - output
 *     input, with other strides - pool - relu - pool - output, with other strides
 *
 * It drops every permute, and adds one wherever a reader needs another order than its operand has.
 */
#include <string.h>

#include "src/base/alloc.h"
#include "src/base/strides.h"
#include "src/graph/ops/ops.h"
#include "src/graph/ops/views.h"
#include "src/graph/passes.h"

/* For each axis of the node that computes a value, the value's own axis. */
typedef struct {
    int of[TPI_AXES];
} axis_order;

static const axis_order as_given = {{TPI_N, TPI_C, TPI_D, TPI_H, TPI_W}};

/* How much it would cost to have a value in another order. */
typedef enum {
    STORED, /* nothing, since it is read from memory anyway */
    FREE,   /* nothing yet: it is computed from such values, and no reader has asked for an order */
    BOUND   /* a pass over memory */
} order_rule;

typedef struct {
    axis_order order;
    order_rule rule;
    int source;       /* of an alias: its operand, or that of the reshapes before a reshape */
    bool moves_axes;  /* it is an alias that this pass drops */
    axis_order moves; /* the source's axis for each of its own */
    int placed;       /* the new node that has its value, in that order */
} node_facts;

typedef struct {
    const tpi_nodes *from;
    node_facts *facts;
    tpi_nodes *to;
} mover;

static bool takes_any_order(const tpi_node *node) {
    return node->kind->is_elementwise || tpi_node_is(node, TPI_ROLE_VIEW);
}

/* Gives the order of the same node, counted in the axes that `axes` maps to. */
static axis_order renamed(const axis_order *order, const int axes[TPI_AXES]) {
    axis_order result;
    for (int axis = 0; axis < TPI_AXES; axis++) result.of[axis] = axes[order->of[axis]];
    return result;
}

static void describe_node(const mover *pass, int n) {
    const tpi_node *nodes = pass->from->at, *node = &nodes[n];
    node_facts *facts = &pass->facts[n];
    facts->order = as_given;
    facts->rule = tpi_node_is_given(node) || takes_any_order(node) ? STORED : BOUND;
    if (!tpi_node_is(node, TPI_ROLE_ALIAS)) return;
    facts->rule = STORED;
    facts->source = node->operands[0];
    facts->moves_axes = tpi_moves_axes(node, &nodes[facts->source].tensor, facts->moves.of);
    if (node->kind != &tpi_node_reshape || nodes[facts->source].kind != node->kind) return;
    facts->source = pass->facts[facts->source].source;
    facts->moves_axes = tpi_moves_axes(node, &nodes[facts->source].tensor, facts->moves.of);
}

/* Takes the order of the operand that would cost most to reorder. */
static void follow_operands(const mover *pass, int n) {
    const tpi_node *node = &pass->from->at[n];
    node_facts *facts = &pass->facts[n];
    if (facts->moves_axes) {
        int inverse[TPI_AXES];
        tpi_invert_order(facts->moves.of, inverse);
        facts->order = renamed(&pass->facts[facts->source].order, inverse);
        facts->rule = pass->facts[facts->source].rule;
    }
    if (!takes_any_order(node) || facts->rule == BOUND) return;
    int64_t max_rule = -1;
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++) {
        const node_facts *operand = &pass->facts[node->operands[i]];
        const tpi_tensor *tensor = &pass->from->at[node->operands[i]].tensor;
        /* An operand that broadcasts is small, and says too little about the order. */
        if (node->kind->is_elementwise && !tpi_same_dims(tensor, &node->tensor)) continue;
        if (operand->rule <= max_rule) continue;
        max_rule = operand->rule;
        facts->order = operand->order;
    }
    facts->rule = max_rule == BOUND ? BOUND : FREE;
}

static void ask_for(const mover *pass, int operand, axis_order order) {
    node_facts *facts = &pass->facts[operand];
    if (facts->rule != FREE) return;
    facts->order = order;
    facts->rule = BOUND;
}

/* A node that is still free asks only in the last round. An output takes any order. */
static void ask_operands(const mover *pass, int n, bool is_last_round) {
    const tpi_node *node = &pass->from->at[n];
    const node_facts *facts = &pass->facts[n];
    if (facts->moves_axes && facts->rule == BOUND)
        ask_for(pass, facts->source, renamed(&facts->order, facts->moves.of));
    if (tpi_node_is(node, TPI_ROLE_OUTPUT) || tpi_node_is(node, TPI_ROLE_ALIAS) ||
        (facts->rule != BOUND && !is_last_round))
        return;
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++)
        ask_for(pass, node->operands[i], facts->order);
}

static void choose_orders(const mover *pass) {
    enum { ROUNDS = 3 };
    const int count = pass->from->count;
    for (int n = 0; n < count; n++) describe_node(pass, n);
    for (int round = 1; round <= ROUNDS; round++) {
        for (int n = 0; n < count; n++) follow_operands(pass, n);
        for (int n = count - 1; n >= 0; n--) ask_operands(pass, n, round == ROUNDS);
    }
}

/* An alias shows its operand's strides from now on, which later passes take for an estimate. */
static tp_status append_alias(const mover *pass, tpi_node *alias, int *index) {
    const tpi_node *operand = &pass->to->at[alias->operands[0]];
    const tpi_tensor memory = tpi_memory_of(pass->to, alias->operands[0]);
    tpi_tensor view;
    if (tpi_node_is(operand, TPI_ROLE_CONSTANT)) {
        const tpi_node blank = tpi_make_constant(&alias->tensor, 0);
        *alias = *operand;
        alias->tensor = blank.tensor;
    } else if (tpi_alias_tensor(alias, &memory, &view)) {
        alias->tensor = view;
    }
    return tpi_nodes_append(pass->to, alias, index);
}

/* Finds or adds a node that has value n in this order. */
static tp_status node_in_order(const mover *pass, int n, const axis_order *order, int *index) {
    const node_facts *facts = &pass->facts[n];
    const tpi_node *value = &pass->from->at[n];
    const tpi_tensor *placed = &pass->to->at[facts->placed].tensor;
    int places[TPI_AXES];
    tpi_invert_order(facts->order.of, places);
    const axis_order moves = renamed(order, places);
    bool is_same = true;
    for (int axis = 0; axis < TPI_AXES; axis++)
        is_same &= moves.of[axis] == axis || placed->dims[moves.of[axis]] == 1;
    *index = facts->placed;
    if (is_same) return TP_OK;
    const tpi_tensor shape = tpi_permuted_shape(placed, moves.of, value->tensor.rank);
    tpi_node permute = tpi_node_make(&tpi_node_permute, facts->placed, &shape);
    memcpy(permute.op.order, moves.of, sizeof moves.of);
    permute.number = value->number;
    return append_alias(pass, &permute, index);
}

/* The caller's buffer takes the inverse of each alias before it, so that what computes the value
 * stores it there. An output whose layout was left open becomes NCSP. */
static void absorb_aliases(const tpi_nodes *nodes, tpi_node *output) {
    enum { MAX_ALIASES = 8 }; /* this keeps the pass linear */
    for (int i = 0; i < MAX_ALIASES; i++) {
        const tpi_node *alias = &nodes->at[output->operands[0]];
        if (!tpi_node_is(alias, TPI_ROLE_ALIAS)) return;
        tpi_tensor view = nodes->at[alias->operands[0]].tensor;
        if (!tpi_aliased_tensor(alias, &output->tensor, &view)) return;
        output->tensor = view;
        output->any_layout = false;
        output->operands[0] = alias->operands[0];
    }
}

/* Tiles take a few images at a time, which would waste each cache line of a copy if N were the
 * innermost axis of one side. The axes are then sorted, with the innermost of both sides last. */
static tp_status orient_copy(const mover *pass, tpi_node *output) {
    const tpi_node *source = &pass->to->at[output->operands[0]];
    const tpi_tensor from = tpi_ascending(&source->tensor), to = tpi_ascending(&output->tensor);
    if (!(tpi_node_is(source, TPI_ROLE_INPUT) || tpi_node_is(source, TPI_ROLE_ALIAS)) ||
        source->any_layout || output->any_layout || from.block > 1 || to.block > 1 ||
        to.dims[TPI_N] <= 1 ||
        (from.strides[TPI_N] < TPI_CACHE_LINE) == (to.strides[TPI_N] < TPI_CACHE_LINE))
        return TP_OK;
    int64_t nearest[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++)
        nearest[axis] =
            to.dims[axis] == 1 ? INT64_MAX : tpi_min(from.strides[axis], to.strides[axis]);
    tpi_node permute = tpi_node_make(&tpi_node_permute, output->operands[0], &from);
    tpi_sort_descending(nearest, permute.op.order);
    permute.tensor = tpi_permuted_shape(&from, permute.op.order, to.rank);
    permute.number = source->number;
    output->tensor.rank = permute.tensor.rank;
    (void)tpi_view_permuted(&output->tensor, permute.op.order, &output->tensor);
    return append_alias(pass, &permute, &output->operands[0]);
}

/* Slices that were apart may now meet, and become one. */
static void reorder_slice(const tpi_nodes *nodes, tpi_node *slice, const axis_order *order) {
    const tpi_node *operand = &nodes->at[slice->operands[0]];
    const bool is_nested = tpi_node_is(operand, TPI_ROLE_VIEW);
    const tpi_op given = slice->op;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        slice->op.origin[axis] =
            given.origin[order->of[axis]] + (is_nested ? operand->op.origin[axis] : 0);
    }
    if (is_nested) slice->operands[0] = operand->operands[0];
}

static tp_status reorder_node(const tpi_nodes *nodes, tpi_node *node, const axis_order *order) {
    const tpi_tensor *first = &nodes->at[node->operands[0]].tensor;
    const tpi_tensor shape = tpi_permuted_shape(&node->tensor, order->of, first->rank);
    if (tpi_node_is(node, TPI_ROLE_VIEW)) reorder_slice(nodes, node, order);
    return tpi_tensor_dense(&shape, shape.type, tpi_result_layout(first), &node->tensor);
}

static tp_status place_node(const mover *pass, int n) {
    node_facts *facts = &pass->facts[n];
    tpi_node node = pass->from->at[n];
    follow_operands(pass, n);
    if (facts->moves_axes) {
        facts->placed = pass->facts[facts->source].placed;
        return TP_OK;
    }
    const bool is_alias = tpi_node_is(&node, TPI_ROLE_ALIAS);
    if (is_alias) node.operands[0] = facts->source;
    for (int i = 0; i < TPI_OPERANDS && node.operands[i] != TPI_NONE; i++)
        TPI_TRY(node_in_order(pass, node.operands[i], &facts->order, &node.operands[i]));
    if (is_alias) return append_alias(pass, &node, &facts->placed);
    if (tpi_node_is(&node, TPI_ROLE_OUTPUT)) {
        absorb_aliases(pass->to, &node);
        if (tpi_tensor_elements(&node.tensor) > 0) TPI_TRY(orient_copy(pass, &node));
    }
    if (takes_any_order(&node)) TPI_TRY(reorder_node(pass->to, &node, &facts->order));
    return tpi_nodes_append(pass->to, &node, &facts->placed);
}

tp_status tpi_move_views(const tpi_nodes *from, tpi_nodes *to) {
    const mover pass = {from, tpi_alloc((size_t)from->count, sizeof(node_facts)), to};
    if (!pass.facts) return TP_OUT_OF_MEMORY;
    choose_orders(&pass);
    tp_status status = TP_OK;
    for (int n = 0; status == TP_OK && n < from->count; n++) status = place_node(&pass, n);
    tpi_free(pass.facts);
    return status == TP_OK ? tpi_prune_in_place(to) : status;
}
