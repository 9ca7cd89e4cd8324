/* The two halves of a long reduction: `partials` reduces each chunk, and `combine` the partials of
 * each window. Only graph/split_reductions.c adds them, after merging and gradients. */
#include "src/graph/pooling.h"

static tpi_box chunk_bounds(const tpi_node *node, const tpi_tensor *source, const tpi_box *result) {
    (void)source;
    tpi_box box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const tpi_taps last = tpi_chunk_taps(&node->op.chunked, axis, result->end[axis] - 1);
        box.begin[axis] = tpi_chunk_taps(&node->op.chunked, axis, result->begin[axis]).first;
        box.end[axis] = last.first + tpi_max(last.count, 1);
    }
    return box;
}

static tpi_box partial_bounds(const tpi_node *node, const tpi_tensor *partials,
                              const tpi_box *result) {
    (void)partials;
    tpi_box box = *result;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        box.begin[axis] *= tpi_chunk_count(&node->op.chunked, axis);
        box.end[axis] *= tpi_chunk_count(&node->op.chunked, axis);
    }
    return box;
}

static void put_partials_name(const tpi_printer *out) {
    const bool is_max = out->node->op.chunked.pool.kind == TP_POOL_MAX;
    tpi_text_put(out->text, "partial %s", is_max ? "maxima" : "sums");
}

static void put_lengths(const tpi_printer *out) {
    int64_t lengths[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) lengths[axis] = out->node->op.chunked.lengths[axis];
    const bool of_integers = tpi_type_is_integer(out->node->op.chunked.type);
    tpi_text_put(out->text, ", in %s, chunks %s", of_integers ? "s64" : "f64",
                 tpi_format_dims(out->node->tensor.rank, lengths).text);
}

static void put_combine_name(const tpi_printer *out) {
    const tpi_chunked_op *op = &out->node->op.chunked;
    if (op->images > 1) {
        tpi_text_put(out->text, "combined sum");
    } else {
        tpi_text_put(out->text, "combined %s pool", tpi_pool_kind_name(op->pool.kind));
    }
}

static void put_counts(const tpi_printer *out) {
    int64_t counts[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++)
        counts[axis] = tpi_chunk_count(&out->node->op.chunked, axis);
    tpi_text_put(out->text, ", partials %s", tpi_format_dims(out->node->tensor.rank, counts).text);
}

const tpi_node_kind tpi_node_partials = {
    .id = TPI_KIND_partials,
    .operands = {{.bounds = chunk_bounds, .layout = TPI_SAME_LAYOUT, .always_fuses = true}},
    .is_channelwise = true,
    .gives_partials = true,
    .name = "partials",
    .put_name = put_partials_name,
    .put_attributes = put_lengths,
};

const tpi_node_kind tpi_node_combine = {
    .id = TPI_KIND_combine,
    .operands = {{.bounds = partial_bounds, .layout = TPI_ANY_LAYOUT}},
    .is_channelwise = true,
    .name = "combine",
    .put_name = put_combine_name,
    .put_attributes = put_counts,
};
