#include "src/base/alloc.h"
#include "src/graph/passes.h"

typedef struct {
    const tpi_nodes *from;
    int *uses;
    bool formed;
} chainer;

/* Links compute in f32, so the keys of f8 values and exact s32 ops stay out of chains. */
static bool may_link(const tpi_node *node) {
    if (!(node->kind == &tpi_node_map || node->kind == &tpi_node_chain) || node->rematerialized)
        return false;
    if (node->kind == &tpi_node_map && node->op.map.kind == TPI_MAP_REKEY) return false;
    return node->tensor.type != TP_S32 ||
           (node->kind == &tpi_node_map && node->op.map.kind == TPI_MAP_CONVERT);
}

/* A conversion of s32 to bf16 rounds once, where a link would go through f32. */
static bool rounds_twice(const tpi_node *node, const tpi_nodes *nodes) {
    return node->kind == &tpi_node_map && node->op.map.kind == TPI_MAP_CONVERT &&
           node->tensor.type == TP_BF16 && nodes->at[node->operands[0]].tensor.type == TP_S32;
}

/* The next three add something to a chain. Each returns the source by which a link names it, or
 * TPI_NONE if the chain is full. */
static int add_operand(tpi_node *chain, int operand) {
    int which = 0;
    while (which < chain->op.chain.operands && chain->operands[which] != operand) which++;
    if (which == TPI_CHAIN_OPERANDS) return TPI_NONE;
    chain->operands[which] = operand;
    chain->op.chain.operands = (int)tpi_max(chain->op.chain.operands, which + 1);
    return which;
}

static int add_link(tpi_node *chain, tpi_link link, const int sources[TPI_MAP_OPERANDS]) {
    if (chain->op.chain.count == TPI_CHAIN_LINKS) return TPI_NONE;
    for (int i = 0; i < tpi_map_operands(&link.op); i++) {
        if (sources[i] == TPI_NONE) return TPI_NONE;
        link.sources[i] = (uint8_t)sources[i];
    }
    chain->op.chain.links[chain->op.chain.count] = link;
    return TPI_CHAIN_OPERANDS + chain->op.chain.count++;
}

static tpi_link link_of(const tpi_node *map) {
    return (tpi_link){map->op.map, {0, 1, 2}, (uint8_t)map->tensor.type, map->number};
}

static int add_all_of(tpi_node *chain, const tpi_node *inner) {
    const bool single = inner->kind == &tpi_node_map;
    const int before = chain->op.chain.count;
    int last = TPI_NONE;
    for (int l = 0; l < (single ? 1 : inner->op.chain.count); l++) {
        const tpi_link link = single ? link_of(inner) : inner->op.chain.links[l];
        int sources[TPI_MAP_OPERANDS] = {0};
        for (int i = 0; i < tpi_map_operands(&link.op); i++) {
            sources[i] = link.sources[i] < TPI_CHAIN_OPERANDS
                             ? add_operand(chain, inner->operands[link.sources[i]])
                             : link.sources[i] + before;
        }
        last = add_link(chain, link, sources);
        if (last == TPI_NONE) break;
    }
    return last;
}

/* Makes a chain of the node and those of its operands that `joined` has a bit for. */
static bool join(const tpi_node *node, unsigned joined, const tpi_nodes *nodes, tpi_node *chain) {
    *chain = tpi_node_make(&tpi_node_chain, TPI_NONE, &node->tensor);
    chain->number = node->number;

    int sources[TPI_MAP_OPERANDS] = {0};
    for (int i = 0; i < tpi_map_operands(&node->op.map); i++) {
        int same = 0;
        while (node->operands[same] != node->operands[i]) same++;
        sources[i] = same < i          ? sources[same]
                     : joined >> i & 1 ? add_all_of(chain, &nodes->at[node->operands[i]])
                                       : add_operand(chain, node->operands[i]);
    }
    return add_link(chain, link_of(node), sources) != TPI_NONE;
}

static unsigned joinable_operands(const chainer *pass, int old, const tpi_node *node,
                                  const tpi_nodes *to) {
    const int *olds = pass->from->at[old].operands, count = tpi_map_operands(&node->op.map);
    unsigned joinable = 0;
    for (int i = 0; i < count; i++) {
        int mentions = 0;
        for (int other = 0; other < count; other++) mentions += olds[other] == olds[i];
        const tpi_node *operand = &to->at[node->operands[i]];
        bool joins = pass->uses[olds[i]] == mentions && may_link(operand) &&
                     operand->tensor.type != TP_S32 && !rounds_twice(operand, to) &&
                     tpi_same_dims(&operand->tensor, &node->tensor);
        joinable |= (unsigned)joins << i;
    }
    return joinable;
}

/* The chain takes the node's place; the nodes that it took in are left dead. */
static tp_status chain_node(void *state, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    chainer *pass = state;
    if (!may_link(node)) return tpi_nodes_append(to, node, moved);
    const unsigned joinable = joinable_operands(pass, old, node, to);
    for (unsigned joined = joinable; joined; joined = (joined - 1) & joinable) {
        tpi_node chain;
        if (!join(node, joined, to, &chain)) continue;
        pass->formed = true;
        return tpi_nodes_append(to, &chain, moved);
    }
    return tpi_nodes_append(to, node, moved);
}

tp_status tpi_form_chains(const tpi_nodes *from, tpi_nodes *to) {
    chainer pass = {from, tpi_nodes_count_uses(from), false};
    if (!pass.uses) return TP_OUT_OF_MEMORY;
    tp_status status = tpi_rewrite(from, chain_node, &pass, to);
    tpi_free(pass.uses);
    return status == TP_OK && pass.formed ? tpi_prune_in_place(to) : status;
}
