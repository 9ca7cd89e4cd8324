/* The same elements in another layout. Only the layout pass adds one. */
#include "src/graph/bounds.h"

static void put_name(const tpi_printer *out) {
    if (out->node->op.purpose == TPI_FOR_ALIAS) {
        tpi_text_put(out->text, "dense copy");
        return;
    }
    tpi_text_put(out->text, "convert layout %s -> %s", tp_layout_name(out->source_layout),
                 tp_layout_name(out->result_layout));
}

static const char *reason_for(tpi_purpose purpose) {
    switch (purpose) {
    case TPI_FOR_SPEED: return "the kernels that follow save more in that layout than this costs";
    case TPI_FOR_POLICY: return "the layout policy asks for it";
    case TPI_FOR_GAPS: return "the view's innermost axis has gaps, or an axis is reversed";
    case TPI_FOR_OPERANDS: return "the other operands have that layout";
    case TPI_FOR_OUTPUT: return "the output or concat that takes it has that layout";
    case TPI_FOR_ALIAS: return "no strides give the permute or reshape that reads it";
    case TPI_FOR_CUSTOM: return "the custom op that reads it takes that layout";
    }
    return "";
}

static void put_reason(const tpi_printer *out) {
    tpi_text_put(out->text, "%sbecause %s", out->new_line, reason_for(out->node->op.purpose));
}

const tpi_node_kind tpi_node_reorder = {
    .id = TPI_KIND_reorder,
    .operands = {{tpi_pointwise_bounds, TPI_ANY_LAYOUT, .always_fuses = true}},
    .is_channelwise = true,
    .is_copy = true,
    .scatters_stores = true,
    .finishes_operand = tpi_always_finishes,
    .name = "reorder",
    .put_name = put_name,
    .put_notes = put_reason,
};
