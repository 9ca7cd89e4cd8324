#include "src/layout/layout.h"

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/base/strides.h"
#include "src/graph/ops/views.h"
#include "src/layout/choose.h"
#include "src/layout/cost.h"

typedef struct {
    int as[TPI_DENSE_LAYOUTS]; /* the new node that converts a value to each layout, or 0 */
    int dense_copy;            /* the one that stores it in NCSP for aliases, or 0 */
} conversions;

typedef struct {
    const tpi_nodes *from;
    tpi_target target;
    bool is_forced; /* the policy names a layout */
    int *uses;
    tp_layout *layouts;
    conversions *converted;
} layout_pass;

static tp_status set_layout(tpi_node *node, tp_layout layout) {
    return tpi_tensor_dense(&node->tensor, node->tensor.type, layout, &node->tensor);
}

static tp_status add_conversion(int value, tp_layout layout, tpi_purpose purpose, tpi_nodes *to,
                                int *index) {
    tpi_node reorder = tpi_node_make(&tpi_node_reorder, value, &to->at[value].tensor);
    reorder.number = to->at[value].number;
    reorder.rematerialized = purpose != TPI_FOR_OUTPUT && purpose != TPI_FOR_ALIAS;
    reorder.op.purpose = purpose;
    TPI_TRY(set_layout(&reorder, layout));
    return tpi_nodes_append(to, &reorder, index);
}

static tp_layout wanted_layout(const tpi_node *node, int which) {
    const tp_layout fixed = node->kind->operands[which].fixed_layout;
    return fixed ? fixed : node->tensor.layout;
}

/* Readers that want one layout share one conversion. One that many tiles would repeat is not
 * rematerialized, so that it can have a stage of its own. */
static tp_status convert_operand(const layout_pass *pass, int old, tpi_node *node, int which,
                                 tpi_purpose purpose, tpi_nodes *to) {
    const tp_layout layout = wanted_layout(node, which);
    int *operand = &node->operands[which];
    if (node->kind->operands[which].is_shared_by_tiles) {
        TPI_TRY(add_conversion(*operand, layout, purpose, to, operand));
        to->at[*operand].rematerialized = false;
        return TP_OK;
    }
    int *known = &pass->converted[pass->from->at[old].operands[which]].as[tpi_layout_index(layout)];
    if (!*known) TPI_TRY(add_conversion(*operand, layout, purpose, to, known));
    *operand = *known;
    return TP_OK;
}

static tp_status match_layout(const layout_pass *pass, int old, tpi_node *node, int which,
                              tpi_nodes *to) {
    const tpi_tensor *operand = &to->at[node->operands[which]].tensor;
    const tp_layout layout = wanted_layout(node, which);
    if (tpi_tensor_walks_as(operand, layout)) return TP_OK;
    const tpi_purpose purpose = tpi_nearest_layout(operand) == layout ? TPI_FOR_GAPS
                                : node->kind->id == TPI_KIND_custom   ? TPI_FOR_CUSTOM
                                : pass->is_forced                     ? TPI_FOR_POLICY
                                : which > 0                           ? TPI_FOR_OPERANDS
                                                                      : TPI_FOR_SPEED;
    return convert_operand(pass, old, node, which, purpose, to);
}

static bool needs_transpose(const tpi_node *operand, tp_layout layout) {
    return !tpi_node_is(operand, TPI_ROLE_CONSTANT) &&
           !tpi_same_innermost_axis(&operand->tensor, layout);
}

/* Tells why a node has a layout that some of its operands must be transposed for. */
static tpi_purpose transpose_purpose(const layout_pass *pass, const tpi_node *node,
                                     const tpi_nodes *to) {
    for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++) {
        const tpi_tensor *operand = &to->at[node->operands[i]].tensor;
        if (tpi_layout_matters(operand) && tpi_same_innermost_axis(operand, node->tensor.layout))
            return TPI_FOR_OPERANDS;
    }
    return pass->is_forced ? TPI_FOR_POLICY : TPI_FOR_SPEED;
}

/* An output needs no conversion if its value's kernel can write the output's layout directly. */
static bool output_needs_conversion(const layout_pass *pass, int old, const tpi_node *value,
                                    tp_layout layout) {
    const bool only_use = pass->uses[pass->from->at[old].operands[0]] == 1;
    const bool adapts =
        tpi_node_is(value, TPI_ROLE_PART) ||
        (value->kind->is_elementwise && tpi_same_innermost_axis(&value->tensor, layout));
    return !(only_use && adapts) && !tpi_node_is(value, TPI_ROLE_CONSTANT) &&
           tpi_conversion_cycles(&value->tensor, tpi_nearest_layout(&value->tensor), layout, 0) !=
               0;
}

/* This conversion is not shared, so that it can be computed in the output's or concat's memory. */
static tp_status match_store(const layout_pass *pass, int old, tpi_node *node, tpi_nodes *to) {
    const tpi_node *value = &to->at[node->operands[0]];
    if (node->any_layout) return set_layout(node, tpi_result_layout(&value->tensor));
    const bool is_output = tpi_node_is(node, TPI_ROLE_OUTPUT);
    const tp_layout layout = is_output ? tpi_nearest_layout(&node->tensor) : node->tensor.layout;
    const bool converts = is_output ? output_needs_conversion(pass, old, value, layout)
                                    : needs_transpose(value, layout);
    return converts
               ? add_conversion(node->operands[0], layout, TPI_FOR_OUTPUT, to, &node->operands[0])
               : TP_OK;
}

/* Finds the strides of an alias. A slice may start within a block, so one of blocks is copied. */
static tp_status match_alias(const layout_pass *pass, int old, tpi_node *alias, tpi_nodes *to) {
    const tpi_node *operand = &to->at[alias->operands[0]];
    tpi_tensor memory = tpi_memory_of(to, alias->operands[0]), view;
    if ((operand->rematerialized && memory.block > 1) || !tpi_alias_tensor(alias, &memory, &view)) {
        int *known = &pass->converted[pass->from->at[old].operands[0]].dense_copy;
        if (!*known) TPI_TRY(add_conversion(alias->operands[0], TP_NCSP, TPI_FOR_ALIAS, to, known));
        alias->operands[0] = *known;
        (void)tpi_alias_tensor(alias, &to->at[*known].tensor, &view);
    }
    alias->tensor = view;
    return TP_OK;
}

/* Only copies and pipelines take a negative stride. A node that reads one must run in a pipeline,
 * which is worth it unless its own kernel is far better. */
static bool needs_dense_copy(const layout_pass *pass, int old, const tpi_node *node, int which,
                             const tpi_nodes *to) {
    const tpi_tensor *operand = &to->at[node->operands[which]].tensor;
    if (!tpi_node_is(node, TPI_ROLE_COMPUTED)) return false;
    if (tpi_scatters_pixels(operand)) return true;
    if (!tpi_has_reversed_axis(operand)) return false;
    if (tpi_reverses_rows(operand, node->tensor.layout) ||
        (which > 0 && !node->kind->is_elementwise))
        return true;
    const tpi_node_cost cost = tpi_cost_of_node(pass->from, old, node->tensor.layout, pass->target);
    return !(cost.in_pipeline < cost.apart);
}

static tp_status apply_rules(const layout_pass *pass, int old, tpi_node *node, tpi_nodes *to) {
    const tpi_purpose purpose = transpose_purpose(pass, node, to);
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (node->operands[i] == TPI_NONE) continue;
        if (needs_dense_copy(pass, old, node, i, to))
            TPI_TRY(convert_operand(pass, old, node, i, TPI_FOR_GAPS, to));
        const tpi_node *operand = &to->at[node->operands[i]];
        switch (node->kind->operands[i].layout) {
        case TPI_SAME_LAYOUT: TPI_TRY(match_layout(pass, old, node, i, to)); break;
        case TPI_SAME_INNERMOST_AXIS:
            if (needs_transpose(operand, node->tensor.layout))
                TPI_TRY(convert_operand(pass, old, node, i, purpose, to));
            break;
        case TPI_GIVES_LAYOUT:
            TPI_TRY(set_layout(node, tpi_nearest_layout(&operand->tensor)));
            break;
        case TPI_STORED_AS_IS: TPI_TRY(match_store(pass, old, node, to)); break;
        case TPI_SEEN_BY_STRIDES: TPI_TRY(match_alias(pass, old, node, to)); break;
        case TPI_PREFERS_SAME_LAYOUT:
        case TPI_ANY_LAYOUT:
        case TPI_SHARES_MEMORY: break;
        }
    }
    return TP_OK;
}

/* Whether the node takes the layout chosen for it, and not a given one or its operand's. */
static bool takes_chosen_layout(const tpi_node *node) {
    if (tpi_node_is_given(node)) return node->any_layout;
    return !tpi_node_is(node, TPI_ROLE_OUTPUT) && !tpi_node_is(node, TPI_ROLE_ALIAS) &&
           node->kind->operands[0].layout != TPI_GIVES_LAYOUT;
}

static tp_status lay_out_node(void *state, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    const layout_pass *pass = state;
    if (takes_chosen_layout(node)) TPI_TRY(set_layout(node, pass->layouts[old]));
    TPI_TRY(apply_rules(pass, old, node, to));
    return tpi_nodes_append(to, node, moved);
}

tp_status tpi_lay_out(const tpi_nodes *from, tp_layout_policy policy, tpi_target target,
                      tpi_nodes *to) {
    layout_pass pass = {.from = from,
                        .target = target,
                        .is_forced = tpi_forced_layout(policy) != TP_LAYOUT_AUTO,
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
