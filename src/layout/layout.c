#include "src/layout/layout.h"

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/layout/choose.h"
#include "src/layout/cost.h"

typedef struct {
    int as[TP_BLOCKED16 + 1]; /* the new node that converts it to each layout, or 0 */
} conversions;

typedef struct {
    const tpi_nodes *from;
    tp_layout_policy policy;
    int *uses;
    tp_layout *layouts;
    conversions *converted;
} layout_pass;

static tp_status set_layout(tpi_node *node, tp_layout layout) {
    return tpi_tensor_dense(&node->tensor, node->tensor.type, layout, &node->tensor);
}

static tp_status add_conversion(int value, tp_layout layout, tpi_purpose purpose, tpi_nodes *to,
                                int *index) {
    tpi_node reorder = tpi_node_make(TPI_NODE_REORDER, value, &to->at[value].tensor);
    reorder.number = to->at[value].number;
    reorder.attached = purpose != TPI_FOR_OUTPUT;
    reorder.purpose = purpose;
    TPI_TRY(set_layout(&reorder, layout));
    return tpi_nodes_append(to, &reorder, index);
}

/* Readers that want one layout share one conversion. */
static tp_status convert_operand(const layout_pass *pass, int old, tpi_node *node, int which,
                                 tpi_purpose purpose, tpi_nodes *to) {
    int *known = &pass->converted[pass->from->at[old].operands[which]].as[node->tensor.layout];
    if (!*known)
        TPI_TRY(add_conversion(node->operands[which], node->tensor.layout, purpose, to, known));
    node->operands[which] = *known;
    return TP_OK;
}

static tp_status feed_kernel(const layout_pass *pass, int old, tpi_node *node, tpi_nodes *to) {
    const bool forced = pass->policy == TP_POLICY_BLOCKED8 || pass->policy == TP_POLICY_BLOCKED16;
    const int walked = node->kind == TPI_NODE_POOL ? 1 : TPI_OPERANDS;
    for (int i = 0; i < walked && node->operands[i] != TPI_NONE; i++) {
        const tpi_tensor *operand = &to->at[node->operands[i]].tensor;
        if (tpi_tensor_walks_as(operand, node->tensor.layout)) continue;
        tpi_purpose purpose = tpi_nearest_layout(operand) == node->tensor.layout ? TPI_FOR_GAPS
                              : forced                                           ? TPI_FOR_POLICY
                              : i > 0                                            ? TPI_FOR_OPERANDS
                                                                                 : TPI_FOR_SPEED;
        TPI_TRY(convert_operand(pass, old, node, i, purpose, to));
    }
    return TP_OK;
}

static tp_status feed_map(const layout_pass *pass, int old, tpi_node *node, tpi_nodes *to) {
    const bool forced = pass->policy == TP_POLICY_BLOCKED8 || pass->policy == TP_POLICY_BLOCKED16;
    bool any_fits = false;
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++) {
        const tpi_tensor *operand = &to->at[node->operands[i]].tensor;
        any_fits |=
            tpi_varies_in_both(operand) && tpi_same_innermost_axis(operand, node->tensor.layout);
    }
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++) {
        const tpi_node *operand = &to->at[node->operands[i]];
        if (operand->kind == TPI_NODE_CONSTANT ||
            tpi_same_innermost_axis(&operand->tensor, node->tensor.layout))
            continue;
        tpi_purpose purpose = any_fits ? TPI_FOR_OPERANDS : forced ? TPI_FOR_POLICY : TPI_FOR_SPEED;
        TPI_TRY(convert_operand(pass, old, node, i, purpose, to));
    }
    return TP_OK;
}

static tp_status feed_output(const layout_pass *pass, int old, tpi_node *node, tpi_nodes *to) {
    const tpi_node *value = &to->at[node->operands[0]];
    if (node->any_layout) return set_layout(node, tpi_result_layout(&value->tensor));
    const tp_layout layout = tpi_nearest_layout(&node->tensor);
    const bool only_use = pass->uses[pass->from->at[old].operands[0]] == 1;
    const bool adapts =
        value->kind == TPI_NODE_CONCAT ||
        (value->kind == TPI_NODE_MAP && tpi_same_innermost_axis(&value->tensor, layout));
    if ((only_use && adapts) || value->kind == TPI_NODE_CONSTANT ||
        tpi_conversion_cycles(&value->tensor, tpi_nearest_layout(&value->tensor), layout, 0) == 0) {
        return TP_OK;
    }
    return add_conversion(node->operands[0], layout, TPI_FOR_OUTPUT, to, &node->operands[0]);
}

/* A conversion of its own can be made in the concat, as any other part is. */
static tp_status feed_concat(tpi_node *node, tpi_nodes *to) {
    const tpi_node *part = &to->at[node->operands[0]];
    if (part->kind == TPI_NODE_CONSTANT ||
        tpi_same_innermost_axis(&part->tensor, node->tensor.layout))
        return TP_OK;
    return add_conversion(node->operands[0], node->tensor.layout, TPI_FOR_OUTPUT, to,
                          &node->operands[0]);
}

static tp_status lay_out_node(void *state, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    const layout_pass *pass = state;
    tp_layout layout = pass->layouts[old];
    if (node->kind == TPI_NODE_INDICES) layout = to->at[node->operands[0]].tensor.layout;
    if (node->kind == TPI_NODE_SLICE)
        layout = tpi_nearest_layout(&to->at[node->operands[0]].tensor);
    if (node->kind == TPI_NODE_OUTPUT) {
        TPI_TRY(feed_output(pass, old, node, to));
    } else if (!tpi_node_is_given(node) || node->any_layout) {
        TPI_TRY(set_layout(node, layout));
    }
    if (tpi_node_has_window(node) || node->kind == TPI_NODE_FLAT_INDICES)
        TPI_TRY(feed_kernel(pass, old, node, to));
    if (node->kind == TPI_NODE_MAP || node->kind == TPI_NODE_SUM)
        TPI_TRY(feed_map(pass, old, node, to));
    if (node->kind == TPI_NODE_CONCAT) TPI_TRY(feed_concat(node, to));
    return tpi_nodes_append(to, node, moved);
}

tp_status tpi_lay_out(const tpi_nodes *from, tp_layout_policy policy, tpi_target target,
                      tpi_nodes *to) {
    layout_pass pass = {.from = from,
                        .policy = policy,
                        .uses = tpi_nodes_count_uses(from),
                        .layouts = tpi_alloc((size_t)from->count, sizeof(tp_layout)),
                        .converted = tpi_alloc((size_t)from->count, sizeof(conversions))};
    tp_status status = TP_OUT_OF_MEMORY;
    if (pass.uses && pass.layouts && pass.converted)
        status = tpi_choose_layouts(from, policy, target, pass.layouts);
    if (status == TP_OK) status = tpi_rewrite(from, lay_out_node, &pass, to);
    tpi_free(pass.uses);
    tpi_free(pass.layouts);
    tpi_free(pass.converted);
    return status;
}
