#include <math.h>

#include "src/base/alloc.h"
#include "src/graph/passes.h"

/* The parts of an epilogue. Each number is that part's turn, so a later part compares greater. */
typedef enum { NOTHING = 0, SCALE = 1, BIAS = 2, CLAMP = 3, CONVERT = 4 } part;

/* Times 1, plus -0 and a clamp to the infinities each leave every value's bits alone. */
static const tpi_epilogue neutral = {true, 1.0F, -0.0F, -INFINITY, INFINITY};

typedef struct {
    const tpi_nodes *from;
    int *uses;
    part *last; /* for each old node: the epilogue's last part, if the node became one */
} fusion;

static bool is_per_channel(const tpi_tensor *tensor, int64_t channels) {
    return tensor->type == TP_F32 && tensor->dims[TPI_C] == channels &&
           tpi_tensor_elements(tensor) == channels;
}

static part absorb_eltwise(tpi_epilogue *epilogue, part last, const tpi_map_op *op) {
    if (op->eltwise == TP_LINEAR && last < SCALE) {
        epilogue->scale = op->alpha;
        epilogue->bias = op->beta;
        return BIAS;
    }
    bool relu = op->eltwise == TP_RELU && op->alpha == 0;
    if (last >= CLAMP || (!relu && op->eltwise != TP_CLIP)) return NOTHING;
    epilogue->low = relu ? 0 : op->alpha;
    epilogue->high = relu ? INFINITY : op->beta;
    return CLAMP;
}

/* Folds `node` into the pool that is its operand `side`. Returns the part that it became, or
 * NOTHING. */
static part absorb(tpi_node *pool, part last, const tpi_node *node, int side, const tpi_nodes *to) {
    if (node->op.map.kind == TPI_MAP_CONVERT) {
        tp_type source = to->at[pool->operands[TPI_POOL_SOURCE]].tensor.type;
        /* A bare pool of integers to integers is exact, and so would skip the rounding to f32. */
        bool through_f32 = pool->op.pool.epilogue.active || !tpi_type_is_integer(source);
        bool back = node->tensor.type == source && node->op.map.overflow == TP_OVERFLOW_SPECIAL;
        return back && through_f32 ? CONVERT : NOTHING;
    }
    if (node->tensor.type != TP_F32) return NOTHING;
    if (!pool->op.pool.epilogue.active) pool->op.pool.epilogue = neutral;
    if (node->op.map.kind == TPI_MAP_ELTWISE) {
        return absorb_eltwise(&pool->op.pool.epilogue, last, &node->op.map);
    }
    if (node->op.map.kind != TPI_MAP_BINARY) return NOTHING;
    int other = node->operands[1 - side];
    part next = node->op.map.binary == TP_MUL   ? SCALE
                : node->op.map.binary == TP_ADD ? BIAS
                                                : NOTHING;
    if (next <= last || !is_per_channel(&to->at[other].tensor, pool->tensor.dims[TPI_C]))
        return NOTHING;
    pool->operands[next == SCALE ? TPI_POOL_SCALE : TPI_POOL_BIAS] = other;
    return next;
}

/* The grown pool takes the node's place, after its new operand; the old one is left dead. */
static tp_status fuse_node(void *pass, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    fusion *state = pass;
    for (int side = 0; node->kind == &tpi_node_map && side < 2; side++) {
        int operand = state->from->at[old].operands[side];
        if (operand == TPI_NONE || state->uses[operand] != 1) continue;
        tpi_node pool = to->at[node->operands[side]];
        if (pool.kind != &tpi_node_pool || pool.tensor.type != TP_F32 ||
            !tpi_same_dims(&pool.tensor, &node->tensor)) {
            continue;
        }
        state->last[old] = absorb(&pool, state->last[operand], node, side, to);
        if (state->last[old] == NOTHING) continue;
        pool.tensor = node->tensor;
        return tpi_nodes_append(to, &pool, moved);
    }
    return tpi_nodes_append(to, node, moved);
}

tp_status tpi_fuse_epilogues(const tpi_nodes *from, tpi_nodes *to) {
    fusion state = {from, tpi_nodes_count_uses(from), tpi_alloc((size_t)from->count, sizeof(part))};
    tp_status status = TP_OUT_OF_MEMORY;
    if (state.uses && state.last) status = tpi_rewrite(from, fuse_node, &state, to);
    if (status == TP_OK) status = tpi_prune_in_place(to);
    tpi_free(state.uses);
    tpi_free(state.last);
    return status;
}
