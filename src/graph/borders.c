#include "src/graph/borders.h"

#include <math.h>

#include "src/base/element.h"
#include "src/graph/ops/footprint.h"
#include "src/graph/ops/ops.h"
#include "src/graph/ops/pad.h"
#include "src/graph/pooling.h"

tp_status tpi_check_border_of(const tp_pooling *pooling) {
    TPI_TRY(tpi_check_border("border", pooling->border));
    if (pooling->border_value == 0 || pooling->border == TP_BORDER_CONSTANT) return TP_OK;
    return TPI_INVALID("border_value is %g; only TP_BORDER_CONSTANT takes one",
                       pooling->border_value);
}

/* Counts the places by which the last window passes the source's end. */
static int64_t overhang_of(const tpi_axis *axis) {
    if (axis->adaptive) return 0;
    return tpi_max(tpi_axis_origin(axis, axis->out - 1) + tpi_axis_span(axis) - axis->in, 0);
}

tp_status tpi_pad_windows(tp_graph *graph, int *value, tpi_window *window, tp_border border,
                          double constant, bool fills_overhang) {
    const int absent = TP_MAX_RANK - tpi_graph_tensor(graph, *value)->rank;
    tp_padding padding = {.border_value = constant};
    for (int i = 0; i < TPI_SPATIAL - absent; i++) {
        tpi_axis *axis = &window->axes[absent + i];
        padding.pad_begin[i] = axis->pad_begin, padding.border[i] = border;
        padding.pad_end[i] = tpi_min(overhang_of(axis), fills_overhang ? INT64_MAX : axis->pad_end);
        tpi_axis_absorb_pads(axis, padding.pad_end[i]);
    }
    return tpi_add_padding(graph, value, &padding);
}

/* Gives the number that never wins a max or a min. */
static double identity_of(tp_pool_kind kind, tp_type type) {
    if (type == TP_BOOL) return kind == TP_POOL_MIN;
    const bool is_finite = tpi_type_is_float(type) && !tpi_type_has_infinity(type);
    const double lowest = is_finite ? tpi_type_lowest(type) : -INFINITY;
    return kind == TP_POOL_MIN ? -lowest : lowest;
}

/* Whether each tap in a pad of this length copies a real tap of its own window. */
static bool repeats_taps(tp_border border, const tpi_axis *axis, int64_t pad) {
    const int64_t real = axis->kernel - pad;
    if (pad == 0) return true;
    if (axis->dilation > 1) return false;
    switch (border) {
    case TP_BORDER_EDGE: return real > 0;
    case TP_BORDER_SYMMETRIC: return real >= pad;
    case TP_BORDER_REFLECT: return real > pad;
    case TP_BORDER_NONE:
    case TP_BORDER_CONSTANT:
    case TP_BORDER_WRAP: break;
    }
    return false;
}

/* The usual borders of a centred max or min change none of its values. */
static bool needs_border(const tp_pooling *pooling, const tpi_window *window, tp_type type) {
    if (!tpi_is_extreme(pooling->kind)) return true;
    if (pooling->border == TP_BORDER_CONSTANT) {
        return tpi_element_bits(type, pooling->border_value) !=
               tpi_element_bits(type, identity_of(pooling->kind, type));
    }
    for (const tpi_axis *axis = window->axes; axis != window->axes + TPI_SPATIAL; axis++) {
        if (!repeats_taps(pooling->border, axis, axis->pad_begin) ||
            !repeats_taps(pooling->border, axis, overhang_of(axis)))
            return true;
    }
    return false;
}

tp_status tpi_begin_pool(tp_graph *graph, tp_value src, const tp_pooling *pooling,
                         const tp_index_format *format, int *value, tpi_pool_op *op,
                         tp_type *type) {
    if (!pooling) return TPI_INVALID("pooling is NULL");
    tp_pooling plain = *pooling;
    plain.border = TP_BORDER_NONE, plain.border_value = 0, plain.footprint = NULL;
    TPI_TRY(tpi_check_pool(graph, src, &plain, value, op, type));
    TPI_TRY(tpi_check_border_of(pooling));
    if (format && pooling->footprint)
        return TPI_FAIL(TP_UNSUPPORTED, "a pool with a footprint gives no indices");
    if (format && *format != TP_INDEX_WINDOW && pooling->border) {
        return TPI_FAIL(TP_UNSUPPORTED, "a pad has no flat index, so a pool with a border gives "
                                        "TP_INDEX_WINDOW alone");
    }
    const tpi_tensor source = *tpi_graph_tensor(graph, *value);
    if (pooling->footprint) TPI_TRY(tpi_import_footprint(graph, pooling, &source, op));
    if (pooling->border &&
        (format || op->mask || needs_border(pooling, &op->window, source.type))) {
        TPI_TRY(tpi_pad_windows(graph, value, &op->window, pooling->border, pooling->border_value,
                                false));
    }
    if (!op->mask) return TP_OK;
    return tpi_pad_windows(graph, value, &op->window, TP_BORDER_CONSTANT,
                           identity_of(pooling->kind, source.type), true);
}
