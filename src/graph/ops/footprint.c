/* A max over the taps of a mask. All of its taps lie within its source. It has no kernel but its
 * row programs, so the builder refuses what those could not take in some layout. */
#include "src/graph/ops/footprint.h"

#include <inttypes.h>

#include "src/base/mask.h"
#include "src/graph/ops/ops.h"
#include "src/graph/pooling.h"

enum { MAX_TAPS = 1 << 22, MAX_ROW_ELEMENTS = 1 << 22, MIN_PIXEL = 16 };

static tp_status check_limits(const tpi_window *window, const tpi_tensor *src) {
    if (window->taps > MAX_TAPS) {
        return TPI_FAIL(TP_UNSUPPORTED, "the kernel has %" PRId64 " taps; a footprint takes %d",
                        window->taps, MAX_TAPS);
    }
    for (const tpi_axis *axis = window->axes; axis != window->axes + TPI_SPATIAL; axis++) {
        if (axis->stride <= TPI_MAX_STRIDE && axis->in <= TPI_MAX_DIM &&
            axis->pad_begin <= TPI_MAX_DIM && axis->out <= TPI_MAX_DIM &&
            tpi_axis_span(axis) <= MAX_TAPS)
            continue;
        return TPI_FAIL(TP_UNSUPPORTED,
                        "a footprint takes strides up to %d, spans up to %d and dims up to 2^40",
                        TPI_MAX_STRIDE, MAX_TAPS);
    }
    const tpi_axis *width = &window->axes[TPI_WIDTH];
    const int64_t reach = tpi_axis_span(width) + MIN_PIXEL * (width->stride - 1);
    if (tpi_mul_saturated(reach, tpi_max(src->dims[TPI_C], MIN_PIXEL)) <= MAX_ROW_ELEMENTS)
        return TP_OK;
    return TPI_FAIL(TP_UNSUPPORTED,
                    "the footprint reaches over %" PRId64 " places of %" PRId64
                    " channels along the last axis, past %d elements",
                    reach, src->dims[TPI_C], MAX_ROW_ELEMENTS);
}

static tp_status attach_mask(tpi_attachments **list, const uint8_t *taps, int64_t runs,
                             tpi_pool_op *op) {
    tpi_mask *mask = tpi_attach(list, sizeof *mask + (size_t)op->window.taps);
    if (!mask) return TP_OUT_OF_MEMORY;
    mask->runs = runs;
    for (int64_t tap = 0; tap < op->window.taps; tap++) mask->taps[tap] = taps[tap] != 0;
    op->mask = mask;
    return TP_OK;
}

static tp_status attach(tpi_attachments **list, tpi_node *node) {
    tpi_pool_op *op = &node->op.pool;
    return attach_mask(list, op->mask->taps, op->mask->runs, op);
}

tp_status tpi_import_footprint(tp_graph *graph, const tp_pooling *pooling, const tpi_tensor *src,
                               tpi_pool_op *op) {
    if (!tpi_is_extreme(pooling->kind))
        return TPI_INVALID("only kind TP_POOL_MAX or TP_POOL_MIN takes a footprint");
    if (pooling->window_rule == TP_WINDOW_GLOBAL || pooling->window_rule == TP_WINDOW_ADAPTIVE)
        return TPI_INVALID("a footprint needs a kernel, which this window rule does not read");
    const tpi_window *window = &op->window;
    TPI_TRY(check_limits(window, src));
    int64_t pitch = window->taps, counted = 0, runs = 0;
    for (int i = 0; i < TPI_SPATIAL && pitch == window->taps; i++) pitch /= window->axes[i].kernel;
    for (int64_t tap = 0; tap < window->taps; tap++) {
        counted += pooling->footprint[tap] != 0;
        runs += pooling->footprint[tap] && (tap < pitch || !pooling->footprint[tap - pitch]);
    }
    if (counted == 0) return TPI_INVALID("the footprint is all zeros; one tap must count");
    if (counted == window->taps) return TP_OK;
    if (runs > TP_MAX_FOOTPRINT_RUNS) {
        return TPI_FAIL(TP_UNSUPPORTED,
                        "the footprint has %" PRId64 " runs, past TP_MAX_FOOTPRINT_RUNS, %d", runs,
                        TP_MAX_FOOTPRINT_RUNS);
    }
    return attach_mask(&graph->attachments, pooling->footprint, runs, op);
}

tp_status tpi_add_footprint(tp_graph *graph, int *value, const tpi_pool_op *op) {
    const tpi_tensor shape = tpi_pooled_shape(tpi_graph_tensor(graph, *value), &op->window);
    tpi_node node = tpi_node_make(&tpi_node_footprint, *value, &shape);
    node.op.pool = *op;
    TPI_TRY(tpi_tensor_dense(&shape, shape.type, tpi_result_layout(&shape), &node.tensor));
    return tpi_graph_add(graph, &node, value);
}

/* Adds a max, and then its window indices, which it leaves in *node. */
static tp_status add_argmax(tp_graph *graph, tp_value source, const tp_pooling *pooling,
                            int *node) {
    tpi_pool_op op;
    tp_type type;
    TPI_TRY(tpi_check_pool(graph, source, pooling, node, &op, &type));
    TPI_TRY(tpi_add_pool(graph, node, &op, type));
    return tpi_add_indices(graph, node, &op);
}

/* The maxima so far, and the numbers of their taps as f32, which counts MAX_TAPS exactly. */
typedef struct {
    tp_value values, taps;
} winners;

/* Pools the run of taps along W that starts with tap `first`. */
static winners pool_run(const tpi_backprop *of, int64_t first, int64_t length) {
    tp_graph *graph = of->forward;
    const tpi_pool_op *op = &of->node->op.pool;
    const int rank = of->node->tensor.rank;
    tp_value source = tpi_graph_value(graph, of->node->operands[0]);
    tp_pooling pooling = {.nan = op->nan};
    int64_t rest = first;
    for (int i = rank - 3; i >= 0; i--) {
        const tpi_axis *axis = &op->window.axes[tpi_inner_axis(rank, TPI_D + i) - TPI_D];
        pooling.kernel[i] = i == rank - 3 ? length : 1;
        pooling.stride[i] = axis->stride, pooling.dilation[i] = axis->dilation;
        const int64_t begin = rest % axis->kernel * axis->dilation;
        const int64_t reach =
            (axis->out - 1) * axis->stride + (pooling.kernel[i] - 1) * axis->dilation;
        source = tp_slice(graph, source, TPI_D + i, begin, begin + reach + 1);
        rest /= axis->kernel;
    }
    int indices = TPI_NONE;
    if (!tpi_backprop_ok(of)) return (winners){{0}, {0}};
    const tp_status status = add_argmax(graph, source, &pooling, &indices);
    winners run = {.taps = tpi_graph_finish(graph, "tp_gradients", status, indices)};
    if (status == TP_OK) run.values = tpi_graph_value(graph, indices - 1);
    run.taps = tp_convert(graph, run.taps, TP_F32, TP_OVERFLOW_SPECIAL);
    run.taps = tp_eltwise(graph, run.taps, TP_LINEAR, 1, (float)first);
    return run;
}

/* As within a pool, the first of equal taps wins, and the last NaN. */
static winners better_of(tp_graph *graph, winners early, winners late) {
    if (!early.values.id) return late;
    const tp_value wins = tp_binary(graph, tp_binary(graph, late.values, early.values, TP_GT),
                                    tp_binary(graph, late.values, late.values, TP_NE), TP_OR);
    return (winners){tp_binary(graph, early.values, late.values, TP_MAX),
                     tp_select(graph, wins, late.taps, early.taps)};
}

/* The forward graph gains the window indices, from a pool for each run. */
static tp_value gradient(const tpi_backprop *of, int which) {
    const tpi_tensor source = tpi_backprop_operand(of, which);
    tpi_op backward = of->node->op;
    const tpi_window *window = &backward.pool.window;
    const uint8_t *counts = backward.pool.mask->taps;
    winners best = {{0}, {0}};
    for (int64_t tap = 0, first = 0; tap < window->taps && tpi_backprop_ok(of); tap++) {
        const bool ends = (tap + 1) % window->axes[TPI_WIDTH].kernel == 0 || !counts[tap + 1];
        if (counts[tap] && ends)
            best = better_of(of->forward, best, pool_run(of, first, tap + 1 - first));
        if (!counts[tap] || ends) first = tap + 1;
    }
    const tp_value taps =
        tp_convert(of->forward, best.taps, tpi_window_index_type(window), TP_OVERFLOW_SPECIAL);
    int indices;
    if (tpi_built_node(of->forward, taps, &indices) != TP_OK) return (tp_value){0};
    backward.pool.mask = NULL, backward.pool.format = TP_INDEX_WINDOW;
    return of->add(of, TPI_KIND_backward, of->gradient, of->saved(of, indices), &source, &backward);
}

static void add_to_key(const tpi_node *node, tpi_key *key) {
    tpi_key_of_windows(node, key);
    tpi_key_add(key, (int64_t)(uintptr_t)node->op.pool.mask);
}

static void put_attributes(const tpi_printer *out) {
    tpi_put_window(out);
    tpi_text_put(out->text, " footprint of %" PRId64 " runs", out->node->op.pool.mask->runs);
}

const tpi_node_kind tpi_node_footprint = {
    .id = TPI_KIND_footprint,
    .operands = {{.bounds = tpi_window_input_bounds, .layout = TPI_SAME_LAYOUT}},
    .is_channelwise = true,
    .has_window = true,
    .add_to_key = add_to_key,
    .attach = attach,
    .gradient = gradient,
    .name = "max pool",
    .put_attributes = put_attributes,
};
