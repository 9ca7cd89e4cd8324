/* A pad starts a pipeline, so that of a computed value would pass through scratch. A correlation
 * along one axis can apply the border by itself, and then reads the pad's source. Its taps and
 * their order stay the same, and so do its bits. */
#include "src/base/status.h"
#include "src/graph/passes.h"
#include "src/plan/phases.h"

/* Each window has a real tap, and has those that its border repeats. */
static bool may_absorb(const tpi_pad_op *pad, int axis, int64_t kernel, int64_t length) {
    switch (pad->borders[axis]) {
    case TP_BORDER_NONE:
    case TP_BORDER_CONSTANT: return pad->constant == 0 && length < kernel;
    case TP_BORDER_EDGE: return length < kernel;
    case TP_BORDER_SYMMETRIC: return 2 * length <= kernel;
    case TP_BORDER_REFLECT: return 2 * length < kernel;
    case TP_BORDER_WRAP: break;
    }
    return false;
}

/* Gives the one axis along which the two differ, or TPI_NONE. */
static int padded_axis(const tpi_tensor *padded, const tpi_tensor *source) {
    int found = TPI_NONE, count = 0;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (padded->dims[axis] != source->dims[axis]) found = axis, count++;
    }
    return count == 1 ? found : TPI_NONE;
}

static bool has_unit_steps(const tpi_window *window) {
    bool has = true;
    for (const tpi_axis *axis = window->axes; axis != window->axes + TPI_SPATIAL; axis++)
        has &= axis->stride == 1 && axis->dilation == 1 && axis->in <= TPI_MAX_DIM &&
               axis->out == axis->in - axis->kernel + 1;
    return has;
}

static bool absorb(tpi_node *node, const tpi_nodes *nodes) {
    if (node->kind != &tpi_node_correlate) return false;
    const tpi_node *pad = &nodes->at[node->operands[0]];
    if (pad->kind != &tpi_node_pad) return false;
    const tpi_tensor *source = &nodes->at[pad->operands[0]].tensor;
    tpi_window *window = &node->op.pool.window;
    const int along = padded_axis(&pad->tensor, source);
    if (along < TPI_D || window->taps > TPI_MAX_TAPS ||
        source->dims[TPI_C] > TPI_MAX_SHORT_WINDOW_CHANNELS || !has_unit_steps(window))
        return false;
    tpi_axis *axis = &window->axes[along - TPI_D];
    const int64_t dim = source->dims[along], before = pad->op.pad.origin[along];
    const int64_t after = axis->in - dim - before;
    if (axis->kernel != window->taps || dim <= axis->kernel ||
        !may_absorb(&pad->op.pad, along, axis->kernel, tpi_max(before, after)))
        return false;
    axis->in = dim, axis->pad_begin = axis->inner_begin = before, axis->pad_end = after;
    axis->inner_end = axis->out - after;
    const tp_border border = pad->op.pad.borders[along];
    node->op.correlation.border = border ? border : TP_BORDER_CONSTANT;
    node->operands[0] = pad->operands[0];
    return true;
}

static tp_status absorb_node(void *changed, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    (void)old;
    *(bool *)changed |= absorb(node, to);
    return tpi_nodes_append(to, node, moved);
}

tp_status tpi_absorb_pads(const tpi_nodes *from, tpi_nodes *to) {
    bool changed = false;
    TPI_TRY(tpi_rewrite(from, absorb_node, &changed, to));
    return changed ? tpi_prune_in_place(to) : TP_OK;
}
