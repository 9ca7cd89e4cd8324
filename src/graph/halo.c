/* tp_halo follows each axis of an input forward through the graph. Unlike the bounds of a tile, a
 * halo must hold for a graph that is built anew on a part, so whatever depends on where a place
 * lies, and not only on its neighbours, makes an axis whole. */
#include "src/base/alloc.h"
#include "src/graph/bounds.h"
#include "src/graph/ops/views.h"
#include "src/graph/pooling.h"

typedef enum { UNRELATED = 0, LOCAL, WHOLE } relation;

/* How a node depends on one axis of the input. Its place i along `axis` needs the input's places
 * from i * stride - before to i * stride + after. A pad makes `after` negative. */
typedef struct {
    relation is;
    int axis;
    int64_t stride, before, after;
    /* Borders repeat the input's places up to `head` and from `tail` on. */
    int64_t head, tail;
    bool wraps, has_border; /* the second stands for any border that does not wrap */
} reach;

/* No dim comes near this, and sums of a few such numbers fit int64. */
static const int64_t max_reach = INT64_C(1) << 60;

static const reach whole = {.is = WHOLE};

static int64_t scaled(int64_t places, int64_t stride) {
    return tpi_min(tpi_mul_saturated(places, stride), max_reach);
}

static reach through_window(reach from, const tpi_axis *axis) {
    if (axis->follows_size || (axis->out == 1 && axis->in > 1)) return whole;
    from.before += scaled(axis->pad_begin, from.stride);
    from.after +=
        scaled(tpi_axis_span(axis) - 1, from.stride) - scaled(axis->pad_begin, from.stride);
    from.stride = scaled(axis->stride, from.stride);
    from.has_border |= axis->inner_end - axis->inner_begin != axis->out;
    return from;
}

/* `length` is that of the input's axis. */
static reach through_pad(reach from, const tpi_node *pad, int64_t dim, int64_t length) {
    const int64_t begin = pad->op.pad.origin[from.axis];
    const int64_t end = pad->tensor.dims[from.axis] - begin - dim;
    const tp_border border = pad->op.pad.borders[from.axis];
    if (begin == 0 && end == 0) return from;
    if (border == TP_BORDER_WRAP && scaled(dim, from.stride) != length) return whole;
    *(border == TP_BORDER_WRAP ? &from.wraps : &from.has_border) = true;
    if (border == TP_BORDER_EDGE || border == TP_BORDER_REFLECT || border == TP_BORDER_SYMMETRIC) {
        /* A pad of n places repeats those up to this far from its end. */
        const int64_t rate = border != TP_BORDER_EDGE, skip = border == TP_BORDER_SYMMETRIC;
        if (begin > 0)
            from.head = tpi_max(from.head, scaled(rate * begin - skip, from.stride) + from.after);
        if (end > 0) {
            const int64_t place =
                scaled(dim - 1, from.stride) - scaled(rate * end - skip, from.stride);
            from.tail = tpi_min(from.tail, place - from.before);
        }
    }
    from.before += scaled(begin, from.stride);
    from.after -= scaled(begin, from.stride);
    return from;
}

/* A reshape keeps an axis that has the same size, and as many elements before it. */
static reach through_alias(reach from, const tpi_node *alias, const tpi_tensor *operand) {
    int order[TPI_AXES];
    const bool moves_axes = tpi_moves_axes(alias, operand, order);
    int64_t theirs = 1, own = 1;
    for (int axis = 0; axis < from.axis; axis++) theirs *= operand->dims[axis];
    for (int axis = 0; axis < TPI_AXES; own *= alias->tensor.dims[axis++]) {
        if (moves_axes ? order[axis] == from.axis
                       : own == theirs && alias->tensor.dims[axis] == operand->dims[from.axis]) {
            from.axis = axis;
            return from;
        }
    }
    return whole;
}

static bool slides_window(const tpi_node_kind *kind) {
    bool slides = false;
    for (int i = 0; i < TPI_OPERANDS; i++)
        slides |= kind->operands[i].bounds == tpi_window_input_bounds;
    return slides;
}

static reach through_node(reach from, const tpi_node *node, int which, const tpi_tensor *operand,
                          int64_t length) {
    const tpi_node_kind *kind = node->kind;
    tpi_bounds_function *const bounds = kind->operands[which].bounds;
    const int axis = from.axis;
    const reach in_place = operand->dims[axis] == node->tensor.dims[axis] ? from : whole;
    if (kind->role == TPI_ROLE_ALIAS) return through_alias(from, node, operand);
    if (kind->role != TPI_ROLE_COMPUTED || kind->is_elementwise || kind->sums_one_axis)
        return in_place;
    if (kind == &tpi_node_pad) return through_pad(from, node, operand->dims[axis], length);
    if (bounds == tpi_window_input_bounds)
        return axis < TPI_D ? in_place
                            : through_window(from, &node->op.pool.window.axes[axis - TPI_D]);
    if (bounds == tpi_pointwise_bounds && slides_window(kind)) return in_place;
    /* A backward pool keeps its planes apart, unless flat indices number them. */
    const bool keeps_planes = kind->has_phases && node->op.pool.format == TP_INDEX_WINDOW;
    return keeps_planes && axis < TPI_D ? in_place : whole;
}

static reach joined(reach a, reach b) {
    if (a.is == UNRELATED) a = b;
    if (a.is == WHOLE || b.is == WHOLE || a.axis != b.axis || a.stride != b.stride) return whole;
    a.before = tpi_max(a.before, b.before), a.after = tpi_max(a.after, b.after);
    a.head = tpi_max(a.head, b.head), a.tail = tpi_min(a.tail, b.tail);
    a.wraps |= b.wraps, a.has_border |= b.has_border;
    const int64_t largest = tpi_max(tpi_max(a.before, a.after), a.stride);
    return (a.wraps && a.has_border) || largest >= max_reach / 2 ? whole : a;
}

/* Fills in the reaches of the nodes from `input` to `value`, and returns the last. */
static reach follow_axis(const tpi_nodes *nodes, int input, int value, int axis, reach *reaches) {
    const int64_t length = nodes->at[input].tensor.dims[axis];
    reaches[input] = (reach){LOCAL, axis, .stride = 1, .tail = max_reach};
    for (int n = input + 1; n <= value; n++) {
        const tpi_node *node = &nodes->at[n];
        reaches[n].is = UNRELATED;
        for (int i = 0; i < TPI_OPERANDS && node->operands[i] != TPI_NONE; i++) {
            reach from = reaches[node->operands[i]];
            if (from.is == UNRELATED) continue;
            if (from.is == LOCAL)
                from = through_node(from, node, i, &nodes->at[node->operands[i]].tensor, length);
            reaches[n] = joined(reaches[n], from);
        }
    }
    return reaches[value];
}

/* The first place needs all that the border before it repeats, and so does the last. Places that
 * start past the input's `length` go with its last, whose halo must then wrap that much further. */
static void export_axis(reach found, const tpi_tensor *value, int axis, int64_t length,
                        tp_halo_info *halo) {
    const int own = found.axis < TPI_D ? found.axis : found.axis - (TPI_AXES - value->rank);
    halo->is_whole[axis] = found.is != LOCAL || (found.axis >= TPI_D && own < TPI_D);
    if (halo->is_whole[axis]) return;
    const int64_t last = scaled(tpi_max(value->dims[found.axis] - 1, 0), found.stride);
    if (found.wraps) found.after += tpi_max(last - (length - 1), 0);
    halo->before[axis] = tpi_max(found.before, tpi_max(last - found.tail, 0));
    halo->after[axis] = tpi_max(found.after, found.head);
    halo->stride[axis] = found.stride;
    halo->axis[axis] = own;
    halo->wraps[axis] = found.wraps;
}

static tp_status find_halo(const tp_graph *graph, tp_value value, tp_value input,
                           tp_halo_info *halo) {
    if (!graph) return TPI_INVALID("graph is NULL");
    if (!halo) return TPI_INVALID("halo is NULL");
    int last, first;
    TPI_TRY(tpi_graph_operand(graph, value, "value", &last));
    TPI_TRY(tpi_graph_operand(graph, input, "input", &first));
    if (!tpi_node_is(&graph->nodes.at[first], TPI_ROLE_INPUT))
        return TPI_INVALID("input is node %d, which tp_input did not make", first);
    reach *reaches = tpi_alloc((size_t)tpi_max(first, last) + 1, sizeof *reaches);
    if (!reaches) return TP_OUT_OF_MEMORY;
    *halo = (tp_halo_info){0};
    const tpi_tensor *source = tpi_graph_tensor(graph, first);
    const int rank = source->rank;
    for (int axis = 0; axis < rank; axis++) {
        const reach found =
            follow_axis(&graph->nodes, first, last, tpi_inner_axis(rank, axis), reaches);
        export_axis(found, tpi_graph_tensor(graph, last), axis,
                    source->dims[tpi_inner_axis(rank, axis)], halo);
    }
    tpi_free(reaches);
    return TP_OK;
}

tp_status tp_halo(const tp_graph *graph, tp_value value, tp_value input, tp_halo_info *halo) {
    if (graph && (!value.id || !input.id) && !tpi_graph_usable(graph)) return graph->status;
    const tp_status status = find_halo(graph, value, input, halo);
    if (status != TP_OK) tpi_prefix_error("%s", __func__);
    return status;
}
