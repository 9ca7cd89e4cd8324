/* A pad has its operand at op.pad.origin, and a border around that. It has its operand's images,
 * since a stage's steps share theirs. Its backward adds each padded place to the one that it was
 * copied from. */
#include "src/graph/ops/pad.h"

#include <inttypes.h>

#include "src/base/element.h"
#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

static bool copies_places(tp_border border) {
    return border != TP_BORDER_NONE && border != TP_BORDER_CONSTANT;
}

/* A box of nothing but the constant still needs the nearest element, since no bounds are empty. */
static tpi_box pad_bounds(const tpi_node *node, const tpi_tensor *operand, const tpi_box *result) {
    const tpi_pad_op *op = &node->op.pad;
    tpi_box box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t dim = operand->dims[axis], end = result->end[axis];
        int64_t low = INT64_MAX, high = 0;
        for (int64_t place = result->begin[axis]; place < end && high - low < dim - 1;) {
            const tpi_segment part = tpi_segment_at(op, axis, dim, place, end);
            const int64_t first =
                part.source >= 0 ? part.source : tpi_clamp(place - op->origin[axis], 0, dim - 1);
            const int64_t last = first + (part.count - 1) * part.step;
            low = tpi_min(low, tpi_min(first, last)), high = tpi_max(high, tpi_max(first, last));
            place += part.count;
        }
        box.begin[axis] = low, box.end[axis] = high + 1;
    }
    return node->tensor.dims[TPI_C] == operand->dims[TPI_C] ? box
                                                            : tpi_align_channels(operand, box);
}

/* A box near one end of the source needs that end's pad, or both if the pattern comes round. A fold
 * has one reach at all places, as the windows of a pipeline do. */
static tpi_box backward_bounds(const tpi_node *node, const tpi_tensor *operand,
                               const tpi_box *result) {
    const tpi_pad_op *op = &node->op.pad;
    tpi_box box = *result;
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        const int64_t dim = node->tensor.dims[axis], padded = operand->dims[axis];
        const int64_t before = op->origin[axis], after = padded - dim - before;
        const int64_t begin = result->begin[axis], end = result->end[axis];
        const bool wraps = op->borders[axis] == TP_BORDER_WRAP;
        const bool needs_first = wraps ? end > dim - before : begin <= before;
        const bool needs_last = wraps ? begin < after : end >= dim - after;
        box.begin[axis] = copies_places(op->borders[axis]) && needs_first ? 0 : begin + before;
        box.end[axis] = copies_places(op->borders[axis]) && needs_last ? padded : end + before;
        const tpi_fold fold = tpi_fold_of(op, axis, dim, padded);
        if (!fold.border) continue;
        box.begin[axis] = tpi_max(begin + tpi_fold_first(fold), 0);
        box.end[axis] = tpi_min(end + tpi_fold_last(fold), padded);
    }
    return box;
}

static bool wraps(const tpi_node *node) {
    bool found = false;
    for (int axis = 0; axis < TPI_AXES; axis++)
        found |= node->op.pad.borders[axis] == TP_BORDER_WRAP;
    return found;
}

static void add_to_key(const tpi_node *node, tpi_key *key) {
    for (int axis = 0; axis < TPI_AXES; axis++) {
        tpi_key_add(key, node->op.pad.origin[axis]);
        tpi_key_add(key, node->op.pad.borders[axis]);
    }
    tpi_key_add(key, (int64_t)node->op.pad.constant);
}

static tp_value pad_gradient(const tpi_backprop *of, int which) {
    const tpi_tensor operand = tpi_backprop_operand(of, which);
    bool has_copies = false;
    for (int axis = 0; axis < TPI_AXES; axis++)
        has_copies |= copies_places(of->node->op.pad.borders[axis]);
    if (!has_copies) return of->slice(of, of->gradient, of->node->op.pad.origin, &operand);
    tpi_op backward = of->node->op;
    backward.pad.constant = 0;
    return of->add(of, TPI_KIND_pad_backward, of->gradient, (tp_value){0}, &operand, &backward);
}

static tp_value backward_gradient(const tpi_backprop *of, int which) {
    const tpi_tensor operand = tpi_backprop_operand(of, which);
    return of->add(of, TPI_KIND_pad, of->gradient, (tp_value){0}, &operand, &of->node->op);
}

static void put_borders(const tpi_printer *out) {
    const char *separator = ", border ";
    for (int axis = TPI_AXES + 2 - out->node->tensor.rank; axis < TPI_AXES; axis++) {
        tpi_text_put(out->text, "%s%s", separator, tp_border_name(out->node->op.pad.borders[axis]));
        separator = " x ";
    }
}

const tpi_node_kind tpi_node_pad = {
    .id = TPI_KIND_pad,
    .operands = {{.bounds = pad_bounds, .layout = TPI_PREFERS_SAME_LAYOUT}},
    .is_channelwise = true,
    .add_to_key = add_to_key,
    .wraps = wraps,
    .gradient = pad_gradient,
    .name = "pad",
    .put_attributes = put_borders,
};

const tpi_node_kind tpi_node_pad_backward = {
    .id = TPI_KIND_pad_backward,
    .operands = {{.bounds = backward_bounds, .layout = TPI_PREFERS_SAME_LAYOUT}},
    .has_taps = true,
    .is_channelwise = true,
    .add_to_key = add_to_key,
    .wraps = wraps,
    .gradient = backward_gradient,
    .name = "pad backward",
    .put_attributes = put_borders,
};

/* A caller's pads all have a border. */
static bool is_own_pad(const tpi_node *node) {
    bool is_own = node->kind == &tpi_node_pad;
    for (int axis = 0; is_own && axis < TPI_AXES; axis++)
        is_own = node->op.pad.borders[axis] == TP_BORDER_NONE;
    return is_own;
}

/* The zeros that gradients put around zeros are one pad. A caller's pad stays an operand, since its
 * own gradient may be asked for. */
static tp_status add_node(tp_graph *graph, int *value, const tpi_pad_op *op,
                          const tpi_tensor *like) {
    const tpi_node *source = &graph->nodes.at[*value];
    if (tpi_same_dims(&source->tensor, like)) return TP_OK;
    tpi_node node = tpi_node_make(&tpi_node_pad, *value, like);
    node.op.pad = *op;
    if (is_own_pad(&node) && is_own_pad(source)) {
        node.operands[0] = source->operands[0];
        for (int axis = 0; axis < TPI_AXES; axis++)
            node.op.pad.origin[axis] += source->op.pad.origin[axis];
    }
    TPI_TRY(tpi_tensor_dense(like, source->tensor.type, tpi_result_layout(&source->tensor),
                             &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

tp_status tpi_add_pad(tp_graph *graph, int *value, const int64_t origin[TPI_AXES],
                      const tpi_tensor *like) {
    tpi_pad_op op = {{0}, {0}, 0};
    for (int axis = 0; axis < TPI_AXES; axis++) op.origin[axis] = origin[axis];
    return add_node(graph, value, &op, like);
}

tp_status tpi_check_border(const char *field, tp_border border) {
    if (tp_border_name(border)) return TP_OK;
    return TPI_INVALID("%s %d is not a tp_border", field, (int)border);
}

static tp_status check_padding(const tp_padding *padding, int rank) {
    if (!padding) return TPI_INVALID("padding is NULL");
    TPI_TRY(tpi_check_reserved("padding", padding->reserved, TPI_COUNT(padding->reserved)));
    bool has_constant = false;
    for (int i = 0; i < TP_MAX_SPATIAL; i++) {
        const int64_t before = padding->pad_begin[i], after = padding->pad_end[i];
        TPI_TRY(tpi_check_border("border", padding->border[i]));
        has_constant |= padding->border[i] == TP_BORDER_CONSTANT;
        if (i >= rank - 2 && (before || after || padding->border[i])) {
            return TPI_INVALID("a tensor of rank %d has no spatial axis %d, so pad_begin[%d], "
                               "pad_end[%d] and border[%d] must be 0",
                               rank, i, i, i, i);
        }
        if (before >= 0 && after >= 0) continue;
        return TPI_INVALID("pad_begin[%d] is %" PRId64 " and pad_end[%d] %" PRId64
                           "; neither may be negative, but tp_slice can crop",
                           i, before, i, after);
    }
    if (padding->border_value == 0) return TP_OK;
    for (int i = 0; i < rank - 2; i++)
        has_constant &= padding->border[i] || !(padding->pad_begin[i] || padding->pad_end[i]);
    if (has_constant) return TP_OK;
    return TPI_INVALID("border_value is %g; it needs TP_BORDER_CONSTANT, and a border on each axis "
                       "that has pads",
                       padding->border_value);
}

tp_status tpi_add_padding(tp_graph *graph, int *value, const tp_padding *padding) {
    tpi_tensor shape = *tpi_graph_tensor(graph, *value);
    TPI_TRY(check_padding(padding, shape.rank));
    tpi_pad_op op = {.constant = tpi_element_bits(shape.type, padding->border_value)};
    for (int i = 0; i < shape.rank - 2; i++) {
        const int axis = tpi_inner_axis(shape.rank, TPI_D + i);
        const int64_t pads = tpi_add_saturated(padding->pad_begin[i], padding->pad_end[i]);
        shape.dims[axis] = tpi_add_saturated(shape.dims[axis], pads);
        op.origin[axis] = padding->pad_begin[i];
        if (pads) op.borders[axis] = padding->border[i] ? padding->border[i] : TP_BORDER_CONSTANT;
    }
    return add_node(graph, value, &op, &shape);
}

tp_value tp_pad(tp_graph *graph, tp_value src, const tp_padding *padding) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = tpi_graph_operand(graph, src, "src", &node);
    if (status == TP_OK) status = tpi_add_padding(graph, &node, padding);
    return tpi_graph_finish(graph, __func__, status, node);
}
