/* A tile holds whole windows, so a long one would take one thread, and could not share a stage with
 * its source. This pass cuts it into chunks, as src/base/chunks.h shows. They follow from the
 * graph, and never from the machine, so the bits of a sum do too. */
#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/graph/bounds.h"
#include "src/graph/passes.h"
#include "src/graph/pooling.h"

enum {
    /* A chunk has at least this much in all, and of each channel. A shorter one would show the cost
     * of starting it, or of storing its partials. */
    CHUNK_BYTES = 32 << 10,
    CHANNEL_BYTES = 8 << 10,
    /* The most that a strip has of a row. */
    STRIP_BYTES = 8 << 10,
    /* A pool stays whole if its smallest tile is below this, and so fits a typical L2. */
    MIN_TILE_BYTES = 512 << 10,
    /* A pool of a stored value stays whole if it can have this many tiles. Their threads use up the
     * memory's bandwidth, and the pool's own kernels are faster. */
    AMPLE_TILES = 8,
    /* A sum over N is split from here on, so that small images fill vectors and threads. */
    MIN_IMAGES = 1 << 10
};
_Static_assert(CHUNK_BYTES <= UINT16_MAX, "a chunk's lengths have 16 bits");

/* Gives the bytes of a pixel that no tile parts: a block, or a cache line of NSPC. */
static int64_t pixel_bytes(const tpi_tensor *source) {
    const int64_t size = tpi_type_bytes(source->type);
    return source->layout == TP_NSPC ? tpi_min(source->dims[TPI_C] * size, TPI_CACHE_LINE)
                                     : source->block * size;
}

static bool is_long_pool(const tpi_chunked_op *op, const tpi_tensor *source) {
    int64_t bytes = pixel_bytes(source);
    for (int i = 0; i < TPI_SPATIAL; i++) {
        if (op->pool.window.axes[i].dilation > 1) return false;
        bytes *= tpi_window_length(op, TPI_D + i);
    }
    return bytes >= MIN_TILE_BYTES && !tpi_windows_overlap(&op->pool.window) &&
           !tpi_window_may_be_empty(&op->pool.window);
}

static bool has_ample_tiles(const tpi_tensor *source, const tpi_tensor *result) {
    const int64_t channels = pixel_bytes(source) / tpi_type_bytes(source->type);
    const int64_t *dims = result->dims;
    const int64_t places = dims[TPI_D] * dims[TPI_H] * tpi_max(dims[TPI_W] / TPI_MIN_WIDTH, 1);
    return dims[TPI_N] * tpi_ceil_div(dims[TPI_C], channels) * places >= AMPLE_TILES;
}

/* A source with gaps would be copied first, and a tile's scratch is sized for all of its images. */
static bool is_long_sum(const tpi_node *node, const tpi_tensor *source) {
    const bool is_dense = source->block > 1 || tpi_tensor_walks_as(source, TP_NCSP) ||
                          (source->dims[TPI_C] > 1 && tpi_tensor_walks_as(source, TP_NSPC));
    return node->op.sum.axis == TPI_N && source->dims[TPI_N] >= MIN_IMAGES && is_dense;
}

/* Describes node n as a reduction, and returns whether it is a long one. */
static bool find_reduction(const tpi_nodes *nodes, int n, tpi_chunked_op *op) {
    const tpi_node *node = &nodes->at[n];
    if (node->kind != &tpi_node_pool && node->kind != &tpi_node_sum) return false;
    const tpi_node *producer = &nodes->at[node->operands[0]];
    const tpi_tensor *source = &producer->tensor;
    *op = (tpi_chunked_op){.images = 1, .type = (uint8_t)source->type};
    if (node->kind == &tpi_node_pool) {
        op->pool = node->op.pool;
        op->has_indices = tpi_has_indices(nodes, n);
        /* A winner has no room for a value of 64 bits. */
        if (op->has_indices && tpi_type_bytes(source->type) == 8) return false;
        return is_long_pool(op, source) && (tpi_node_is(producer, TPI_ROLE_COMPUTED) ||
                                            !has_ample_tiles(source, &node->tensor));
    }
    op->images = source->dims[TPI_N];
    op->pool = (tpi_pool_op){.kind = TP_POOL_AVG_EXCLUDE_PAD, .divisor = 1, .window.taps = 1};
    for (int i = 0; i < TPI_SPATIAL; i++)
        op->pool.window.axes[i] = tpi_kept_axis(source->dims[TPI_D + i]);
    return is_long_sum(node, source);
}

/* Gives the most pixels that fit, as a power of 2, which the kernel takes with no remainder. */
static int64_t pixels_within(int64_t bytes, const tpi_tensor *source) {
    int64_t pixels = bytes;
    while (pixels * pixel_bytes(source) > bytes) pixels /= 2;
    return pixels;
}

/* A chunk takes the inner axes whole while it has room, so that it is long runs of memory. The long
 * rows of a computed source go in strips, since its halos may want tiles that are narrow and tall.
 */
static void cut_chunks(tpi_chunked_op *op, const tpi_node *producer) {
    const tpi_tensor *source = &producer->tensor;
    const int64_t strip = pixels_within(STRIP_BYTES, source);
    int64_t room =
        tpi_max(pixels_within(CHUNK_BYTES, source), CHANNEL_BYTES / tpi_type_bytes(source->type));
    const bool has_strips = tpi_node_is(producer, TPI_ROLE_COMPUTED) &&
                            tpi_window_length(op, TPI_W) > 2 * strip &&
                            tpi_window_length(op, TPI_H) * strip >= room;
    for (int axis = TPI_W; axis >= 0; axis--) {
        const int64_t max_length = axis == TPI_W && has_strips ? strip : room;
        op->lengths[axis] = (uint16_t)tpi_min(tpi_window_length(op, axis), max_length);
        room /= op->lengths[axis];
    }
}

static tp_status split_node(void *from, int old, tpi_node *node, tpi_nodes *to, int *moved) {
    tpi_chunked_op op;
    if (!find_reduction(from, old, &op)) return tpi_nodes_append(to, node, moved);
    cut_chunks(&op, &to->at[node->operands[0]]);
    tpi_tensor shape = node->tensor;
    for (int axis = 0; axis < TPI_AXES; axis++) shape.dims[axis] *= tpi_chunk_count(&op, axis);
    tpi_node partials = *node;
    partials.kind = &tpi_node_partials;
    node->kind = &tpi_node_combine;
    partials.op.chunked = node->op.chunked = op;
    TPI_TRY(tpi_tensor_dense(&shape, TP_S64, shape.layout, &partials.tensor));
    TPI_TRY(tpi_nodes_append(to, &partials, &node->operands[0]));
    return tpi_nodes_append(to, node, moved);
}

tp_status tpi_split_reductions(const tpi_nodes *from, tpi_nodes *to) {
    tpi_nodes nodes = *from;
    return tpi_rewrite(from, split_node, &nodes, to);
}
