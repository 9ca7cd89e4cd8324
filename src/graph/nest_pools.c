/* Of sibling pools whose windows tile their source, as in a pooling pyramid, the coarser ones pool
 * the finest one's result. Maxima are the same, and averages stay within their error bound. */
#include "src/base/alloc.h"
#include "src/graph/passes.h"
#include "src/graph/pooling.h"

/* With fewer taps the second read costs little, and two roundings could pass the bound of one. */
enum { MIN_FINE_TAPS = 4 };

typedef struct {
    int finest[2]; /* the finest max pool and the finest average of this value: a node, or 0 */
    int hoisted;   /* where this finest pool went in the new graph, or 0 */
    bool nests;    /* a coarser pool reads this pool's result */
} node_facts;

typedef struct {
    const tpi_nodes *from;
    node_facts *facts;
} nester;

static bool tiles_source(const tpi_nodes *nodes, int n) {
    const tpi_node *node = &nodes->at[n];
    if (node->kind != &tpi_node_pool || tpi_has_indices(nodes, n) || node->op.pool.divisor)
        return false;
    bool tiles = !tpi_type_is_integer(nodes->at[node->operands[0]].tensor.type);
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &node->op.pool.window.axes[i];
        tiles &= axis->inner_end - axis->inner_begin == axis->out && axis->dilation == 1 &&
                 (axis->stride == axis->kernel || axis->out == 1);
    }
    return tiles;
}

static int *finest_like(const nester *pass, const tpi_node *pool) {
    return &pass->facts[pool->operands[0]].finest[pool->op.pool.kind != TP_POOL_MAX];
}

static void find_finest(const nester *pass) {
    const tpi_node *nodes = pass->from->at;
    for (int n = 0; n < pass->from->count; n++) {
        if (!tiles_source(pass->from, n) || nodes[n].op.pool.window.taps < MIN_FINE_TAPS) continue;
        const tpi_node *pool = &nodes[n];
        const tp_type source = nodes[pool->operands[0]].tensor.type;
        const tp_type lossless =
            pool->op.pool.kind == TP_POOL_MAX || source == TP_F64 ? source : TP_F32;
        int *finest = finest_like(pass, pool);
        if (pool->tensor.type == lossless &&
            (!*finest || pool->op.pool.window.taps < nodes[*finest].op.pool.window.taps)) {
            *finest = n;
        }
    }
}

/* Finds the pool over the fine one's result that gives the coarse one's, if there is one. */
static bool find_outer(const tpi_node *coarse, const tpi_node *fine, tpi_pool_op *outer) {
    tp_pooling pooling = {.kind = coarse->op.pool.kind, .nan = coarse->op.pool.nan};
    const int rank = coarse->tensor.rank;
    for (int i = 0; i < rank - 2; i++) {
        const int spatial = tpi_inner_axis(rank, TPI_D + i) - TPI_D;
        const tpi_axis *large = &coarse->op.pool.window.axes[spatial];
        const tpi_axis *small = &fine->op.pool.window.axes[spatial];
        pooling.kernel[i] = pooling.stride[i] = large->kernel / small->kernel;
        if (large->kernel % small->kernel || small->out / pooling.kernel[i] != large->out)
            return false;
    }
    return coarse->op.pool.nan == fine->op.pool.nan &&
           coarse->op.pool.window.taps > fine->op.pool.window.taps &&
           tpi_pooling_import(&pooling, &fine->tensor, outer) == TP_OK;
}

/* Two nested averages share the error bound of one, and each has a division. */
static int half_budget(const tpi_pool_op *op) { return op->max_additions / 2; }

/* Gives the finest pool that node n may be nested in, or 0. */
static int finest_for(const nester *pass, int n) {
    return tiles_source(pass->from, n) ? *finest_like(pass, &pass->from->at[n]) : 0;
}

static void find_nests(const nester *pass) {
    for (int n = 0; n < pass->from->count; n++) {
        const int finest = finest_for(pass, n);
        tpi_pool_op outer;
        if (finest && find_outer(&pass->from->at[n], &pass->from->at[finest], &outer))
            pass->facts[finest].nests = true;
    }
}

static tp_status nest_node(void *state, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    const nester *pass = state;
    const int finest = finest_for(pass, old);
    tpi_pool_op outer;
    if (!finest || (finest != old && !find_outer(node, &pass->from->at[finest], &outer)))
        return tpi_nodes_append(to, node, moved);
    int *hoisted = &pass->facts[finest].hoisted;
    if (!*hoisted) {
        tpi_node fine = pass->from->at[finest];
        fine.operands[0] = node->operands[0];
        if (pass->facts[finest].nests) fine.op.pool.max_additions = half_budget(&fine.op.pool);
        tp_status status = tpi_nodes_append(to, &fine, hoisted);
        if (status != TP_OK) return status;
    }
    *moved = *hoisted;
    if (finest == old) return TP_OK;
    node->operands[0] = *hoisted;
    node->op.pool = outer;
    node->op.pool.max_additions = half_budget(&outer);
    return tpi_nodes_append(to, node, moved);
}

tp_status tpi_nest_pools(const tpi_nodes *from, tpi_nodes *to) {
    nester pass = {from, tpi_alloc((size_t)from->count, sizeof(node_facts))};
    if (!pass.facts) return TP_OUT_OF_MEMORY;
    find_finest(&pass);
    find_nests(&pass);
    tp_status status = tpi_rewrite(from, nest_node, &pass, to);
    tpi_free(pass.facts);
    return status;
}
