#include "src/layout/layout.h"

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/layout/cost.h"

typedef struct {
    const tpi_nodes *from;
    tp_layout_policy policy;
    tpi_target target;
    int *uses;
    /* For each old node: an output that its value reaches element for element, or TPI_NONE. */
    int *consumers;
    bool *placed; /* for each old node: whether it writes into an output already */
} layout_pass;

static void find_consumers(const tpi_nodes *nodes, int *consumers) {
    for (int n = 0; n < nodes->count; n++) consumers[n] = TPI_NONE;
    for (int n = nodes->count - 1; n >= 0; n--) {
        const tpi_node *node = &nodes->at[n];
        if (node->kind == TPI_NODE_OUTPUT && !node->any_layout) consumers[n] = n;
        bool in_place = node->kind == TPI_NODE_OUTPUT || node->kind == TPI_NODE_MAP ||
                        node->kind == TPI_NODE_FLAT_INDICES;
        for (int i = 0; in_place && consumers[n] != TPI_NONE && i < TPI_OPERANDS; i++) {
            int operand = node->operands[i];
            if (operand != TPI_NONE && tpi_same_dims(&nodes->at[operand].tensor, &node->tensor)) {
                consumers[operand] = consumers[n];
            }
        }
    }
}

static const tpi_tensor *consumer_of(const layout_pass *pass, int old) {
    int output = pass->consumers[old];
    return output == TPI_NONE ? NULL : &pass->from->at[output].tensor;
}

static tp_status set_layout(tpi_node *node, tp_layout layout) {
    return tpi_tensor_dense(&node->tensor, node->tensor.type, layout, &node->tensor);
}

/* Puts a conversion between a node and one of its operands. */
static tp_status convert_operand(tpi_node *node, int which, tp_layout layout, tpi_nodes *to) {
    int operand = node->operands[which];
    tpi_node reorder = tpi_node_make(TPI_NODE_REORDER, operand, &to->at[operand].tensor);
    reorder.number = to->at[operand].number;
    reorder.attached = true;
    TPI_TRY(set_layout(&reorder, layout));
    return tpi_nodes_append(to, &reorder, &node->operands[which]);
}

static tp_layout window_layout(const layout_pass *pass, int old, const tpi_node *node,
                               const tpi_nodes *to) {
    const tpi_tensor *source = &to->at[node->operands[0]].tensor;
    if (pass->policy == TP_POLICY_BLOCKED8) return TP_BLOCKED8;
    if (pass->policy == TP_POLICY_BLOCKED16) return TP_BLOCKED16;
    if (pass->policy == TP_POLICY_AS_GIVEN || tpi_tensor_elements(source) == 0) {
        return tpi_nearest_layout(source);
    }
    tpi_layout_question question = {node, source, NULL, consumer_of(pass, old), pass->target};
    if (node->kind != TPI_NODE_POOL) {
        if (node->operands[1] != TPI_NONE) question.indices = &to->at[node->operands[1]].tensor;
    } else if (tpi_has_indices(pass->from, old)) {
        question.indices = consumer_of(pass, old + 1);
        if (!question.indices) question.indices = &pass->from->at[old + 1].tensor;
    }
    return tpi_cheapest_layout(&question);
}

static tp_status lay_out_window(const layout_pass *pass, int old, tpi_node *node, tpi_nodes *to) {
    tp_layout layout = window_layout(pass, old, node, to);
    int walked = node->kind == TPI_NODE_POOL ? 1 : TPI_OPERANDS;
    for (int i = 0; i < walked && node->operands[i] != TPI_NONE; i++) {
        if (!tpi_tensor_walks_as(&to->at[node->operands[i]].tensor, layout)) {
            TPI_TRY(convert_operand(node, i, layout, to));
        }
    }
    return set_layout(node, layout);
}

/* Elementwise kernels walk any strides, and are fast as long as no operand needs a transpose. */
static bool same_innermost_axis(const tpi_tensor *a, const tpi_tensor *b) {
    return (tpi_nearest_layout(a) == TP_NCSP) == (tpi_nearest_layout(b) == TP_NCSP);
}

static bool varies_in_both(const tpi_tensor *tensor) {
    return tensor->dims[TPI_C] > 1 &&
           tensor->dims[TPI_D] * tensor->dims[TPI_H] * tensor->dims[TPI_W] > 1;
}

/* For an input that may have any layout: the one that is likeliest to need no conversion. */
static tp_layout input_layout(const layout_pass *pass, int old, const tpi_tensor *input) {
    if (!varies_in_both(input)) return TP_NCSP;
    if (pass->policy == TP_POLICY_BLOCKED8) return TP_BLOCKED8;
    if (pass->policy == TP_POLICY_BLOCKED16) return TP_BLOCKED16;
    const tpi_tensor *consumer = consumer_of(pass, old);
    if (consumer) return tpi_nearest_layout(consumer);
    return input->dims[TPI_C] >= tpi_target_lanes(pass->target) ? TP_NSPC : TP_NCSP;
}

/* A map follows its latest whole operand, which is the likeliest to be in its tile already. */
static tp_status lay_out_map(tpi_node *node, tpi_nodes *to) {
    int leader = TPI_NONE;
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++) {
        const tpi_node *operand = &to->at[node->operands[i]];
        bool later = operand->kind != TPI_NODE_INPUT && node->operands[i] > leader;
        if (tpi_same_dims(&operand->tensor, &node->tensor) && (leader == TPI_NONE || later)) {
            leader = node->operands[i];
        }
    }
    if (leader != TPI_NONE) TPI_TRY(set_layout(node, tpi_nearest_layout(&to->at[leader].tensor)));
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++) {
        const tpi_tensor *operand = &to->at[node->operands[i]].tensor;
        if (varies_in_both(operand) && !same_innermost_axis(operand, &node->tensor)) {
            TPI_TRY(convert_operand(node, i, node->tensor.layout, to));
        }
    }
    return TP_OK;
}

static bool can_write_into(const tpi_node *producer, bool only_use, const tpi_tensor *output) {
    if (producer->kind == TPI_NODE_INPUT) return false;
    if (output->layout == producer->tensor.layout) return true;
    if (!only_use) return false;
    return producer->kind == TPI_NODE_MAP ? same_innermost_axis(&producer->tensor, output)
                                          : tpi_tensor_walks_as(output, producer->tensor.layout);
}

static tp_status lay_out_output(const layout_pass *pass, int old, tpi_node *node, tpi_nodes *to) {
    int value = pass->from->at[old].operands[0];
    tpi_node *producer = &to->at[node->operands[0]];
    if (node->any_layout) TPI_TRY(set_layout(node, tpi_result_layout(&producer->tensor)));
    /* A pool's indices name it as their operand, but do not read its value. */
    int readers = pass->uses[value] - tpi_has_indices(pass->from, value);
    if (!pass->placed[value] && can_write_into(producer, readers == 1, &node->tensor)) {
        pass->placed[value] = true;
        return TP_OK;
    }
    tpi_node reorder = tpi_node_make(TPI_NODE_REORDER, node->operands[0], &node->tensor);
    reorder.number = producer->number;
    return tpi_nodes_append(to, &reorder, &node->operands[0]);
}

static tp_status lay_out_node(void *pass, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    switch (node->kind) {
    case TPI_NODE_INPUT:
        if (node->any_layout) TPI_TRY(set_layout(node, input_layout(pass, old, &node->tensor)));
        break;
    case TPI_NODE_POOL:
    case TPI_NODE_BACKWARD:
    case TPI_NODE_UNPOOL: TPI_TRY(lay_out_window(pass, old, node, to)); break;
    case TPI_NODE_INDICES:
    case TPI_NODE_FLAT_INDICES:
        TPI_TRY(set_layout(node, to->at[node->operands[0]].tensor.layout));
        break;
    case TPI_NODE_MAP: TPI_TRY(lay_out_map(node, to)); break;
    case TPI_NODE_OUTPUT: TPI_TRY(lay_out_output(pass, old, node, to)); break;
    default: break;
    }
    return tpi_nodes_append(to, node, moved);
}

tp_status tpi_lay_out(const tpi_nodes *from, tp_layout_policy policy, tpi_target target,
                      tpi_nodes *to) {
    layout_pass pass = {.from = from,
                        .policy = policy,
                        .target = target,
                        .uses = tpi_nodes_count_uses(from),
                        .consumers = tpi_alloc((size_t)from->count, sizeof(int)),
                        .placed = tpi_alloc((size_t)from->count, sizeof(bool))};
    tp_status status = TP_OUT_OF_MEMORY;
    if (pass.uses && pass.consumers && pass.placed) {
        find_consumers(from, pass.consumers);
        status = tpi_rewrite(from, lay_out_node, &pass, to);
    }
    tpi_free(pass.uses);
    tpi_free(pass.consumers);
    tpi_free(pass.placed);
    return status;
}
