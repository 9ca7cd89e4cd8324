/* Several maps as one node. Only the pass that forms chains adds one, after merging and layout. */
#include "src/graph/bounds.h"
#include "src/graph/ops/ops.h"

static int count_links(const tpi_node *node) { return node->op.chain.count; }

static void put_name(const tpi_printer *out) {
    const tpi_chain *chain = &out->node->op.chain;
    for (int l = 0; l < chain->count; l++)
        tpi_text_put(out->text, "%s%s", l ? ", " : "chain [", tpi_map_name(&chain->links[l].op));
    tpi_text_put(out->text, "]");
}

#define RULE tpi_pointwise_bounds, TPI_SAME_INNERMOST_AXIS, .always_fuses = true
_Static_assert(TPI_CHAIN_OPERANDS == 7, "each operand of a chain needs its rule");

const tpi_node_kind tpi_node_chain = {
    .id = TPI_KIND_chain,
    .operands = {{RULE}, {RULE}, {RULE}, {RULE}, {RULE}, {RULE}, {RULE}},
    .is_channelwise = true,
    .is_elementwise = true,
    .op_count = count_links,
    .name = "chain",
    .put_name = put_name,
};
