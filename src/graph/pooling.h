/* What the kinds with a tpi_pool_op share: its checks, bounds, key and text. */
#ifndef TILEPOOL_GRAPH_POOLING_H
#define TILEPOOL_GRAPH_POOLING_H

#include "src/graph/graph.h"

/* Checks a caller's pooling against its source, and gives the max or average it is built from. */
tp_status tpi_pooling_import(const tp_pooling *pooling, const tpi_tensor *src, tpi_pool_op *op);

static inline bool tpi_is_extreme(tp_pool_kind kind) {
    return kind == TP_POOL_MAX || kind == TP_POOL_MIN;
}

/* Whether it is an average or a sum that has NaNs to skip. */
static inline bool tpi_sums_numbers(const tp_pooling *pooling, tp_type src) {
    return pooling->nan == TP_NAN_IGNORE && !tpi_is_extreme(pooling->kind) &&
           !tpi_type_is_integer(src);
}

tp_status tpi_check_has_indices(const tp_pooling *pooling);

/* Records the format in a max, and gives the type that its indices have. */
tp_status tpi_pooling_index(tpi_pool_op *op, tp_index_format format, tp_type *type);

/* An axis of this size along which each window is its own cell. */
static inline tpi_axis tpi_kept_axis(int64_t size) {
    return (tpi_axis){size, size, 1, 1, 1, .inner_end = size};
}

/* Gives src with the dims that it has after pooling. */
tpi_tensor tpi_pooled_shape(const tpi_tensor *src, const tpi_window *window);

/* These three check the kinds that go from a pool's outputs back to its inputs. The first takes the
 * dims and the type of a caller's tensor, in the operand's layout. The last sets operand 1. */
tp_status tpi_import_unpooled(const tp_tensor *given, const char *field, const tpi_tensor *operand,
                              tpi_tensor *result);
tp_status tpi_check_dims(const char *field, const tpi_tensor *given, const char *cause,
                         const tpi_tensor *wanted);
tp_status tpi_import_indices(const tp_graph *graph, tp_value indices, tp_index_format format,
                             const char *values, tpi_node *node);

/* A forward kind needs the inputs that its windows cover, and a backward kind the outputs whose
 * windows cover its box. For a kernel of 3 at stride 2:
 *
 *     inputs   0 1 2 3 4 5 6 7 8      outputs [1, 3) need inputs [2, 7)
 *               \|/ \|/ \|/ \|/       inputs [4, 6) need outputs [1, 3)
 *     outputs    0   1   2   3
 */
tpi_bounds_function tpi_window_input_bounds, tpi_window_output_bounds;

/* The first key leaves out the format of the indices. */
void tpi_key_of_windows(const tpi_node *node, tpi_key *key);
void tpi_key_of_windows_and_format(const tpi_node *node, tpi_key *key);

const char *tpi_pool_kind_name(tp_pool_kind kind);

/* Writes ", kernel 3x3 stride 2x2", without the fields that have their defaults. */
void tpi_put_window(const tpi_printer *out);

#endif
