/* tp_reduce. A reduction is a pool of a view that has the reduced axes among its spatial ones. Such
 * a view of a computed value would end its stage, so there it first pools the axes that are spatial
 * already, or sums the channels, and leaves only a small value to the view. */
#include <math.h>
#include <string.h>

#include "src/base/strides.h"
#include "src/graph/ops/ops.h"
#include "src/graph/ops/views.h"

enum {
    SPATIAL_AXES = 1 << TPI_D | 1 << TPI_H | 1 << TPI_W,
    MAX_FOLLOWED = 64,        /* of the nodes that lead back to the source's producer */
    MIN_PLANE_TAPS = 8,       /* with fewer, a first pool would save little memory */
    MAX_SUMMED_CHANNELS = 64, /* of integers */
    MAX_EXACT_FLOAT = 1 << 24
};

typedef struct {
    tp_reduction reduction;
    unsigned axes; /* a bit for each inner axis that is reduced, and has several elements */
    tp_type type;  /* of the result */
    int64_t count; /* of the elements of one result */
    /* The source's producer, with its axes as they are here. A stored value has its own strides. */
    tpi_tensor memory;
    bool is_computed;
} reduction_job;

static bool is_reduced(unsigned axes, int axis) { return axes >> axis & 1; }

static bool is_extreme(const reduction_job *job) {
    return job->reduction == TP_REDUCE_MAX || job->reduction == TP_REDUCE_MIN;
}

static int64_t count_along(const tpi_tensor *tensor, unsigned axes) {
    int64_t count = 1;
    for (int axis = 0; axis < TPI_AXES; axis++)
        if (is_reduced(axes, axis)) count *= tensor->dims[axis];
    return count;
}

/* A mean divides by `divisor`. The result lies within 1 / `share` of a pool's error bound. */
static tp_status add_pool_over(tp_graph *graph, int *value, const reduction_job *job, unsigned axes,
                               int64_t divisor, int share) {
    const tpi_tensor *source = tpi_graph_tensor(graph, *value);
    tp_pooling pooling = {.kind = job->reduction == TP_REDUCE_MAX   ? TP_POOL_MAX
                                  : job->reduction == TP_REDUCE_MIN ? TP_POOL_MIN
                                                                    : TP_POOL_AVG_EXCLUDE_PAD,
                          .type = job->type};
    if (!is_extreme(job)) pooling.divisor = job->reduction == TP_REDUCE_MEAN ? divisor : 1;
    for (int i = 0; i < source->rank - 2; i++) {
        const int axis = tpi_inner_axis(source->rank, TPI_D + i);
        pooling.kernel[i] = is_reduced(axes, axis) ? source->dims[axis] : 1;
    }
    const int first = graph->nodes.count;
    TPI_TRY(tpi_built_node(graph, tp_pool(graph, tpi_graph_value(graph, *value), &pooling), value));
    for (tpi_node *node = &graph->nodes.at[first]; node <= &graph->nodes.at[*value]; node++)
        if (node->kind == &tpi_node_pool) node->op.pool.max_additions /= share;
    return TP_OK;
}

/* Lists the axes from the outermost in memory. A maximum keeps its reduced axes in their own order,
 * so that the same one of equal elements takes the gradient in every layout. */
static void sort_axes(const reduction_job *job, int order[TPI_AXES]) {
    const tpi_tensor memory = tpi_ascending(&job->memory);
    int64_t strides[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++)
        strides[axis] = memory.dims[axis] == 1 ? INT64_MAX : memory.strides[axis];
    tpi_sort_descending(strides, order);
    for (int at = 0, next = 0; is_extreme(job) && at < TPI_AXES; at++) {
        if (!is_reduced(job->axes, order[at])) continue;
        while (!is_reduced(job->axes, next)) next++;
        order[at] = next++;
    }
}

/* Merges neighbours among the reduced axes of `shape` where that needs no copy, and anyway until
 * three are left. Kept axes stay apart, so that tp_halo can follow them. Returns the reduced ones.
 */
static unsigned merge_axes(const reduction_job *job, const int order[TPI_AXES], tpi_tensor *shape) {
    unsigned axes = 0;
    for (int at = 0; at < TPI_AXES; at++) axes |= (unsigned)is_reduced(job->axes, order[at]) << at;
    for (int round = 0; round < 2; round++) {
        for (int at = 0; at < TPI_W; at++) {
            const int64_t *strides = job->memory.strides;
            const bool continues =
                job->memory.block == 1 &&
                strides[order[at]] == strides[order[at + 1]] * job->memory.dims[order[at + 1]];
            if (!is_reduced(axes, at) || !is_reduced(axes, at + 1) ||
                !(round == 0 ? continues : __builtin_popcount(axes) > TPI_SPATIAL))
                continue;
            shape->dims[at + 1] *= shape->dims[at];
            shape->dims[at] = 1;
            axes ^= 1U << at;
        }
    }
    return axes;
}

/* The innermost kept axis becomes C. Tiles take one image at a time, so another becomes N only if
 * it is the outermost of all, or there is no axis of size 1 for that. The rest are spatial, in
 * order. */
static void place_axes(const tpi_tensor *shape, unsigned axes, int order[TPI_AXES]) {
    int kept[TPI_AXES] = {0}, count = 0, outermost = TPI_W;
    for (int axis = 0; axis < TPI_AXES; axis++)
        if (shape->dims[axis] == 1) kept[count++] = axis;
    const int units = count;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (shape->dims[axis] == 1) continue;
        outermost = (int)tpi_min(outermost, axis);
        if (!is_reduced(axes, axis)) kept[count++] = axis;
    }
    order[TPI_C] = kept[count - 1];
    order[TPI_N] = kept[count - units >= 2 && kept[units] == outermost ? units : 0];
    int next = TPI_D;
    for (int round = 0; round < 2; round++) {
        for (int axis = 0; axis < TPI_AXES; axis++) {
            if (axis != order[TPI_N] && axis != order[TPI_C] && (shape->dims[axis] != 1) == round)
                order[next++] = axis;
        }
    }
}

static tp_status add_inverse(tp_graph *graph, int *value, const int order[TPI_AXES], int rank) {
    int inverse[TPI_AXES];
    tpi_invert_order(order, inverse);
    return tpi_add_permute(graph, value, inverse, rank);
}

static tp_status add_pool_of_view(tp_graph *graph, int *value, const reduction_job *job,
                                  int64_t divisor, int share) {
    int sorted[TPI_AXES], placed[TPI_AXES];
    sort_axes(job, sorted);
    TPI_TRY(tpi_add_permute(graph, value, sorted, TP_MAX_RANK));
    tpi_tensor shape = *tpi_graph_tensor(graph, *value);
    const unsigned merged = merge_axes(job, sorted, &shape);
    TPI_TRY(tpi_add_reshape(graph, value, &shape));
    place_axes(&shape, merged, placed);
    TPI_TRY(tpi_add_permute(graph, value, placed, 3));
    unsigned axes = 0;
    for (int at = 0; at < TPI_AXES; at++) axes |= (unsigned)is_reduced(merged, placed[at]) << at;
    TPI_TRY(add_pool_over(graph, value, job, axes, divisor, share));
    TPI_TRY(add_inverse(graph, value, placed, TP_MAX_RANK));
    return add_inverse(graph, value, sorted, TP_MAX_RANK);
}

/* Counts the bits of a type's largest magnitude. */
static int magnitude_bits(tp_type integer) { return 8 * (int)tpi_type_bytes(integer); }

static tp_type wide_float(const reduction_job *job) {
    return job->memory.type == TP_F64 || job->type == TP_F64 ? TP_F64 : TP_F32;
}

/* Gives a type that holds each plane's result with no loss, or TP_TYPE_AUTO if there is none. */
static tp_type plane_type(const reduction_job *job, int64_t taps) {
    const tp_type type = job->memory.type;
    if (is_extreme(job)) return type;
    if (tpi_type_is_float(type)) return wide_float(job);
    const bool fits = magnitude_bits(type) < 31 && taps < INT64_C(1) << (31 - magnitude_bits(type));
    return fits ? TP_S32 : TP_TYPE_AUTO;
}

/* Integers are divided once, at the end. Floats take a mean of means, which cannot overflow. */
static tp_status add_planes_first(tp_graph *graph, int *value, reduction_job job, int64_t taps) {
    reduction_job planes = job;
    planes.type = plane_type(&job, taps);
    const int64_t divisor = tpi_type_is_float(planes.type) ? taps : 1;
    TPI_TRY(add_pool_over(graph, value, &planes, job.axes, divisor, 2));
    job.axes &= ~(unsigned)SPATIAL_AXES;
    TPI_TRY(tpi_tensor_dense(tpi_graph_tensor(graph, *value), planes.type, TP_NCSP, &job.memory));
    return add_pool_of_view(graph, value, &job, job.count / divisor, 2);
}

/* The sum kind adds floats. Small integers stay exact there, and their quotient rounds rightly,
 * but for a bool, which would take any fraction for true. */
static bool sums_channels(const reduction_job *job) {
    const tp_type type = job->memory.type;
    if (job->axes != 1 << TPI_C || is_extreme(job) || job->count > MAX_EXACT_FLOAT) return false;
    return tpi_type_is_float(type) || (job->type != TP_BOOL && magnitude_bits(type) <= 16 &&
                                       job->count <= MAX_SUMMED_CHANNELS);
}

static tp_status add_channel_sum(tp_graph *graph, int *value, const reduction_job *job) {
    TPI_TRY(tpi_add_convert(graph, value, wide_float(job), TP_OVERFLOW_SPECIAL));
    tpi_tensor shape = *tpi_graph_tensor(graph, *value);
    shape.dims[TPI_C] = 1;
    tpi_node sum = tpi_node_make(&tpi_node_sum, *value, &shape);
    sum.op.sum = (tpi_sum_op){TPI_C, .is_mean = job->reduction == TP_REDUCE_MEAN};
    TPI_TRY(tpi_tensor_dense(&shape, shape.type, TP_NCSP, &sum.tensor));
    TPI_TRY(tpi_graph_add(graph, &sum, value));
    return tpi_add_convert(graph, value, job->type, TP_OVERFLOW_SPECIAL);
}

static tp_status add_reduction(tp_graph *graph, int *value, const reduction_job *job) {
    if (!(job->axes & ~(unsigned)SPATIAL_AXES) &&
        (job->is_computed || job->memory.layout != TP_STRIDED))
        return add_pool_over(graph, value, job, job->axes, job->count, 1);
    if (job->is_computed || job->memory.block > 1) {
        const int64_t taps = count_along(&job->memory, job->axes & SPATIAL_AXES);
        if (taps >= MIN_PLANE_TAPS && plane_type(job, taps) != TP_TYPE_AUTO)
            return add_planes_first(graph, value, *job, taps);
        if (sums_channels(job)) return add_channel_sum(graph, value, job);
    }
    return add_pool_of_view(graph, value, job, job->count, 1);
}

/* Looks back through views and elementwise nodes for the value's producer, and gives the value's
 * axis for each of that one's. Reducing in that order lets the views between the two cancel. */
static void find_producer(const tpi_nodes *nodes, int value, reduction_job *job,
                          int order[TPI_AXES]) {
    const tpi_node *node = &nodes->at[value];
    const tp_type type = node->tensor.type;
    for (int axis = 0; axis < TPI_AXES; axis++) order[axis] = axis;
    for (int i = 0; i < MAX_FOLLOWED && node->operands[0] != TPI_NONE; i++) {
        const tpi_node *operand = &nodes->at[node->operands[0]];
        int moves[TPI_AXES], before[TPI_AXES];
        if (tpi_moves_axes(node, &operand->tensor, moves)) {
            memcpy(before, order, sizeof before);
            for (int axis = 0; axis < TPI_AXES; axis++) order[moves[axis]] = before[axis];
        } else if (node->kind->is_elementwise) {
            /* An operand that is computed has less choice in its order than a stored one. */
            for (int k = 1; k < TPI_OPERANDS && node->operands[k] != TPI_NONE; k++) {
                const tpi_node *other = &nodes->at[node->operands[k]];
                if (tpi_same_dims(&other->tensor, &node->tensor) && !tpi_node_is_given(other) &&
                    (tpi_node_is_given(operand) || !tpi_same_dims(&operand->tensor, &node->tensor)))
                    operand = other;
            }
            if (!tpi_same_dims(&operand->tensor, &node->tensor)) break;
            job->is_computed = true;
        } else {
            break;
        }
        node = operand;
    }
    job->is_computed |= tpi_node_is(node, TPI_ROLE_COMPUTED);
    job->memory = tpi_memory_of(nodes, (int)(node - nodes->at));
    job->memory.type = type;
}

static tp_status add_reduced_axes(tp_graph *graph, int *value, reduction_job job) {
    const int rank = tpi_graph_tensor(graph, *value)->rank;
    const unsigned given = job.axes;
    int order[TPI_AXES];
    find_producer(&graph->nodes, *value, &job, order);
    job.axes = 0;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (is_reduced(given, order[axis]) && job.memory.dims[axis] > 1) job.axes |= 1U << axis;
    }
    TPI_TRY(tpi_add_permute(graph, value, order, job.memory.rank));
    TPI_TRY(add_reduction(graph, value, &job));
    return add_inverse(graph, value, order, rank);
}

/* A sum of nothing is 0, and a mean NaN, as in NumPy. */
static tp_status add_empty(tp_graph *graph, int *value, const reduction_job *job) {
    tpi_tensor shape = *tpi_graph_tensor(graph, *value);
    if (job->count == 0 && is_extreme(job)) {
        return TPI_INVALID("axes names an empty axis of dims %s, which has no maximum or minimum",
                           tpi_format_dims(shape.rank, shape.dims).text);
    }
    for (int axis = 0; axis < TPI_AXES; axis++)
        if (is_reduced(job->axes, axis)) shape.dims[axis] = 1;
    const float number = job->reduction == TP_REDUCE_MEAN ? NAN : 0;
    TPI_TRY(tpi_built_node(graph, tpi_f32_constant(graph, shape, number), value));
    return tpi_add_convert(graph, value, job->type, TP_OVERFLOW_SPECIAL);
}

static bool is_reduction(tp_reduction reduction) {
    switch (reduction) {
    case TP_REDUCE_SUM:
    case TP_REDUCE_MEAN:
    case TP_REDUCE_MAX:
    case TP_REDUCE_MIN: return true;
    }
    return false;
}

static tp_status add_reduce(tp_graph *graph, tp_value src, reduction_job job, unsigned axes,
                            int *value) {
    TPI_TRY(tpi_graph_operand(graph, src, "src", value));
    const tpi_tensor source = *tpi_graph_tensor(graph, *value);
    if (!is_reduction(job.reduction))
        return TPI_INVALID("reduction %d is not a tp_reduction", (int)job.reduction);
    if (axes >> source.rank) {
        return TPI_INVALID("axes is 0x%x; a tensor of rank %d has only the bits 0 to %d", axes,
                           source.rank, source.rank - 1);
    }
    /* The types are those of the matching pool, which names what it refuses. */
    const tp_pooling matching = {.kind = is_extreme(&job) ? TP_POOL_MAX : TP_POOL_SUM,
                                 .window_rule = TP_WINDOW_GLOBAL,
                                 .type = job.type};
    tpi_pool_op unused;
    TPI_TRY(tpi_check_pool(graph, src, &matching, value, &unused, &job.type));
    for (int axis = 0; axis < source.rank; axis++)
        job.axes |= (unsigned)is_reduced(axes, axis) << tpi_inner_axis(source.rank, axis);
    job.count = count_along(&source, job.axes);
    if (tpi_tensor_elements(&source) == 0) return add_empty(graph, value, &job);
    if (job.count == 1) return tpi_add_convert(graph, value, job.type, TP_OVERFLOW_SPECIAL);
    TPI_TRY(add_reduced_axes(graph, value, job));
    /* The last node is a permute, whose layout is only the default of its readers. */
    tpi_tensor *result = &graph->nodes.at[*value].tensor;
    return tpi_tensor_dense(result, job.type, tpi_result_layout(&source), result);
}

tp_value tp_reduce(tp_graph *graph, tp_value src, tp_reduction reduction, unsigned axes,
                   tp_type type) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    const reduction_job job = {.reduction = reduction, .type = type};
    const tp_status status = add_reduce(graph, src, job, axes, &node);
    return tpi_graph_finish(graph, __func__, status, node);
}
