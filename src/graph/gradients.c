/* Reverse-mode differentiation: walks a graph from its last node to its first, and hands each
 * node's gradient on to its operands. Gradients are f32. */
#include <stdio.h>

#include "src/base/alloc.h"
#include "src/graph/derivatives.h"
#include "src/graph/lp.h"
#include "src/graph/pooling.h"
#include "src/graph/saved.h"

/* A node's gradient is summed in pairs, so that its error stays small however many readers it has.
 * The partial sums are a stack, with one for each set bit in the count of terms. */
typedef struct {
    tp_value value;
    int below; /* or 0 */
} partial_sum;

typedef struct {
    int terms, top; /* of its gradient so far */
    bool varies;    /* with one of the chosen inputs */
} node_facts;

typedef struct {
    tpi_keeper keeper;
    tp_graph *graph; /* that takes the new nodes */
    node_facts *facts;
    partial_sum *sums; /* from index 1 on */
    int sum_count;
    int current;   /* the node whose gradient is being handed on */
    tpi_node node; /* a copy of it, since the graph grows */
} walk;

static const char call[] = "tp_gradients";

static bool is_float(const tpi_tensor *tensor) { return !tpi_type_is_integer(tensor->type); }

static bool passes_gradient(const tpi_node *node, int which) {
    if (node->operands[which] == TPI_NONE || !is_float(&node->tensor)) return false;
    if (node->kind == TPI_NODE_MAP) return tpi_map_has_gradient(&node->map, which);
    if (node->kind == TPI_NODE_LP) return which == TPI_LP_SOURCE;
    return which == 0 || node->kind == TPI_NODE_CONCAT;
}

static tpi_tensor tensor_of(const walk *self, int forward) {
    return *tpi_graph_tensor(self->keeper.forward, forward);
}

static int node_of(const walk *self, tp_value value) {
    return tpi_value_number(self->graph->serial, value);
}

static bool is_sound(const walk *self) {
    return self->graph->status == TP_OK && self->keeper.forward->status == TP_OK;
}

static tp_value as_f32(const walk *self, tp_value value) {
    return tp_convert(self->graph, value, TP_F32, TP_OVERFLOW_SPECIAL);
}

static tp_value forward_value(void *source, int which) {
    walk *self = source;
    int node = which == TPI_ITS_RESULT ? self->current : self->node.operands[which];
    return as_f32(self, tpi_keep(&self->keeper, node));
}

/* An f32 node with these dims, on a gradient and maybe indices. */
static tp_value add_node(const walk *self, tpi_node_kind kind, tp_value gradient, tp_value indices,
                         const tpi_tensor *like, const tpi_pool_op *op) {
    if (!is_sound(self)) return (tp_value){0};
    tpi_node node = tpi_node_make(kind, node_of(self, gradient), like);
    if (indices.id) node.operands[1] = node_of(self, indices);
    if (op) node.pool = *op;
    int index = TPI_NONE;
    tp_layout layout = tpi_result_layout(tpi_graph_tensor(self->graph, node.operands[0]));
    tp_status status = tpi_tensor_dense(like, TP_F32, layout, &node.tensor);
    if (status == TP_OK) status = tpi_graph_add(self->graph, &node, &index);
    return tpi_graph_finish(self->graph, call, status, index);
}

static tp_value constant(const walk *self, tpi_tensor like, float value) {
    like.type = TP_F32;
    return tpi_constant(self->graph, &like, value);
}

/* Sums over the axes along which an operand was broadcast: within each plane first, then over the
 * channels, then over the images. No order depends on tiles. */
static tp_value sum_to(const walk *self, tp_value gradient, const tpi_tensor *operand) {
    tpi_tensor shape = self->node.tensor;
    tp_pooling sum = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .divisor = 1};
    bool spatial = false;
    for (int i = 0; i < shape.rank - 2; i++) {
        int axis = tpi_inner_axis(shape.rank, TPI_D + i);
        sum.kernel[i] = shape.dims[axis] - operand->dims[axis] + 1;
        spatial |= sum.kernel[i] > 1;
        shape.dims[axis] = operand->dims[axis];
    }
    if (spatial) gradient = tp_pool(self->graph, gradient, &sum);
    for (int axis = TPI_C; axis >= TPI_N; axis--) {
        if (shape.dims[axis] == operand->dims[axis]) continue;
        shape.dims[axis] = 1;
        gradient = add_node(self, TPI_NODE_SUM, gradient, (tp_value){0}, &shape, NULL);
    }
    return gradient;
}

/* A pool that gives no indices gets a twin that does; the compiler merges the two. */
static int indices_of(const walk *self, tpi_pool_op *op) {
    tp_graph *forward = self->keeper.forward;
    tpi_node pool = self->node, indices = tpi_node_make(TPI_NODE_INDICES, TPI_NONE, &pool.tensor);
    int index = self->current + 1;
    tp_type type = TP_U8;
    tp_status status = tpi_pooling_index(op, TP_INDEX_WINDOW, &type);
    if (status == TP_OK && tpi_has_indices(&forward->nodes, self->current)) return index;
    indices.pool = *op;
    if (status == TP_OK)
        status = tpi_tensor_dense(&pool.tensor, type, pool.tensor.layout, &indices.tensor);
    if (status == TP_OK) status = tpi_graph_add(forward, &pool, &indices.operands[0]);
    if (status == TP_OK) status = tpi_graph_add(forward, &indices, &index);
    (void)tpi_graph_finish(forward, call, status, index);
    return index;
}

static tp_value through_window(walk *self, tp_value gradient, const tpi_tensor *operand) {
    const tpi_node *node = &self->node;
    tpi_pool_op op = node->pool;
    tp_value indices = {0};
    if (op.kind == TP_POOL_MAX) {
        int forward = node->kind == TPI_NODE_POOL ? indices_of(self, &op) : node->operands[1];
        indices = tpi_keep(&self->keeper, forward);
    }
    tpi_node_kind kind = !tpi_node_reverses(node) ? TPI_NODE_BACKWARD
                         : op.kind == TP_POOL_MAX ? TPI_NODE_PICK
                                                  : TPI_NODE_POOL;
    if (node->kind == TPI_NODE_PICK && op.format != TP_INDEX_WINDOW) {
        tp_status status = TPI_FAIL(TP_UNSUPPORTED, "a second gradient needs TP_INDEX_WINDOW");
        return tpi_graph_finish(self->graph, call, status, TPI_NONE);
    }
    return add_node(self, kind, gradient, indices, operand, &op);
}

static tp_value slice_of(const walk *self, tp_value gradient, const int64_t origin[TPI_AXES],
                         const tpi_tensor *like) {
    if (!is_sound(self)) return (tp_value){0};
    tpi_box box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        box.begin[axis] = origin[axis];
        box.end[axis] = origin[axis] + like->dims[axis];
    }
    int node = node_of(self, gradient);
    tp_status status = tpi_add_slice(self->graph, &node, &box, tpi_result_layout(like));
    return tpi_graph_finish(self->graph, call, status, node);
}

/* Puts zeros where the slice cut something off. */
static tp_value padded(const walk *self, tp_value gradient, const tpi_tensor *operand) {
    tpi_tensor shape = self->node.tensor;
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        const int along = tpi_inner_axis(shape.rank, axis);
        const int64_t before = self->node.origin[along], kept = shape.dims[along];
        const int64_t after = operand->dims[along] - before - kept;
        tp_value parts[3];
        size_t count = 0;
        shape.dims[along] = before;
        if (before) parts[count++] = constant(self, shape, 0);
        parts[count++] = gradient;
        shape.dims[along] = after;
        if (after) parts[count++] = constant(self, shape, 0);
        shape.dims[along] = operand->dims[along];
        if (count > 1) gradient = tp_concat(self->graph, parts, count, axis);
    }
    return gradient;
}

static tp_value through_lp(walk *self, tp_value gradient) {
    const tpi_pool_op *op = &self->node.pool;
    const tp_value source = forward_value(self, TPI_LP_SOURCE);
    const tp_value norms = op->p == 1 ? (tp_value){0} : forward_value(self, TPI_ITS_RESULT);
    if (!is_sound(self)) return (tp_value){0};
    int node = TPI_NONE;
    const tp_status status = tpi_add_lp_gradient(self->graph, op, source, norms, gradient, &node);
    return tpi_graph_finish(self->graph, call, status, node);
}

static tp_value operand_gradient(walk *self, int which, tp_value gradient) {
    const tpi_node *node = &self->node;
    const tpi_tensor operand = tensor_of(self, node->operands[which]);
    switch (node->kind) {
    case TPI_NODE_MAP: {
        tpi_derivation of = {self->graph, node, gradient, forward_value, self};
        return sum_to(self, tpi_map_gradient(&of, which), &operand);
    }
    case TPI_NODE_CONCAT:
        return which ? gradient : slice_of(self, gradient, node->origin, &operand);
    case TPI_NODE_SLICE: return padded(self, gradient, &operand);
    case TPI_NODE_SUM: return tp_binary(self->graph, gradient, constant(self, operand, 0), TP_ADD);
    case TPI_NODE_LP: return through_lp(self, gradient);
    case TPI_NODE_LP_GRADIENT: return gradient;
    default: return through_window(self, gradient, &operand);
    }
}

static tp_value pop_and_add(const walk *self, node_facts *facts, tp_value gradient) {
    const partial_sum *top = &self->sums[facts->top];
    facts->top = top->below;
    return tp_binary(self->graph, top->value, gradient, TP_ADD);
}

static void accumulate(walk *self, int node, tp_value gradient) {
    node_facts *facts = &self->facts[node];
    for (int carry = facts->terms++; carry & 1; carry >>= 1)
        gradient = pop_and_add(self, facts, gradient);
    self->sums[++self->sum_count] = (partial_sum){gradient, facts->top};
    facts->top = self->sum_count;
}

/* The sum of all terms, once they are there; no value if there are none. */
static tp_value gradient_of(const walk *self, int node) {
    partial_sum *top = &self->sums[self->facts[node].top];
    for (node_facts rest = {.top = top->below}; rest.top;)
        top->value = pop_and_add(self, &rest, top->value);
    top->below = 0;
    return top->value;
}

static void hand_on(walk *self, int n) {
    const tp_value gradient = gradient_of(self, n);
    self->current = n;
    self->node = self->keeper.forward->nodes.at[n];
    if (!gradient.id || tpi_tensor_elements(&self->node.tensor) == 0) return;
    for (int i = 0; i < TPI_MAP_OPERANDS; i++) {
        const int operand = self->node.operands[i];
        if (passes_gradient(&self->node, i) && self->facts[operand].varies)
            accumulate(self, operand, operand_gradient(self, i, gradient));
    }
}

static tp_status find_float(const tp_graph *graph, const tp_value *values, size_t index,
                            const char *array, int *node) {
    char field[48];
    (void)snprintf(field, sizeof field, "%s[%zu]", array, index);
    TPI_TRY(tpi_graph_operand(graph, values[index], field, node));
    const tpi_tensor *tensor = tpi_graph_tensor(graph, *node);
    if (is_float(tensor)) return TP_OK;
    return TPI_INVALID("%s has type %s; only floats have gradients", field,
                       tp_type_name(tensor->type));
}

static bool is_seeded(const tp_gradient_request *request, size_t index) {
    return request->output_gradients && request->output_gradients[index].id;
}

static tp_status check_output(const walk *self, const tp_gradient_request *request, size_t index) {
    int output, seed;
    TPI_TRY(find_float(self->keeper.forward, request->outputs, index, "outputs", &output));
    if (!is_seeded(request, index)) return TP_OK;
    TPI_TRY(find_float(self->graph, request->output_gradients, index, "output_gradients", &seed));
    const tpi_tensor wanted = tensor_of(self, output), *given = tpi_graph_tensor(self->graph, seed);
    if (given->rank == wanted.rank && tpi_same_dims(given, &wanted)) return TP_OK;
    return TPI_INVALID("output_gradients[%zu] has dims %s, but its output has dims %s", index,
                       tpi_format_dims(given->rank, given->dims).text,
                       tpi_format_dims(wanted.rank, wanted.dims).text);
}

/* Checks the request's values, and marks the nodes that depend on its inputs. */
static tp_status prepare(const walk *self, const tp_gradient_request *request) {
    const tp_graph *forward = self->keeper.forward;
    for (size_t i = 0; i < request->output_count; i++) TPI_TRY(check_output(self, request, i));
    for (size_t i = 0; i < request->input_count; i++) {
        int input;
        TPI_TRY(find_float(forward, request->inputs, i, "inputs", &input));
        self->facts[input].varies = true;
    }
    for (int n = 0; n < forward->nodes.count; n++) {
        const tpi_node *node = &forward->nodes.at[n];
        for (int i = 0; i < TPI_MAP_OPERANDS; i++)
            self->facts[n].varies |=
                passes_gradient(node, i) && self->facts[node->operands[i]].varies;
    }
    return TP_OK;
}

static int checked_node(const walk *self, tp_value value) {
    int node = TPI_NONE;
    (void)tpi_graph_operand(self->keeper.forward, value, "value", &node);
    return node;
}

static void differentiate(walk *self, const tp_gradient_request *request, tp_value *gradients) {
    const int count = self->keeper.forward->nodes.count;
    for (size_t i = 0; i < request->output_count; i++) {
        int output = checked_node(self, request->outputs[i]);
        accumulate(self, output,
                   is_seeded(request, i) ? as_f32(self, request->output_gradients[i])
                                         : constant(self, tensor_of(self, output), 1));
    }
    for (int n = count - 1; n >= 0 && is_sound(self); n--) hand_on(self, n);
    for (size_t i = 0; i < request->input_count; i++) {
        const int input = checked_node(self, request->inputs[i]);
        const tpi_tensor like = tensor_of(self, input);
        tp_value sum = gradient_of(self, input);
        /* A slice that cuts nothing gives it the input's layout. */
        gradients[i] =
            slice_of(self, sum.id ? sum : constant(self, like, 0), (int64_t[TPI_AXES]){0}, &like);
    }
}

static tp_status check_request(const tp_gradient_request *request, const tp_value *gradients) {
    if (!request) return TPI_INVALID("request is NULL");
    TPI_TRY(tpi_check_reserved("request", request->reserved, TPI_COUNT(request->reserved)));
    if (!request->outputs && request->output_count) return TPI_INVALID("outputs is NULL");
    if (!request->inputs && request->input_count) return TPI_INVALID("inputs is NULL");
    if (!gradients && request->input_count) return TPI_INVALID("gradients is NULL");
    TPI_TRY(tpi_check_count("output_count", request->output_count));
    return tpi_check_count("input_count", request->input_count);
}

static tp_status extend(walk *self, const tp_gradient_request *request, tp_value *gradients) {
    if (!tpi_graph_usable(self->graph)) return self->graph->status;
    const size_t nodes = (size_t)self->keeper.forward->nodes.count;
    self->facts = tpi_alloc(nodes, sizeof *self->facts);
    self->sums =
        tpi_alloc(1 + TPI_MAP_OPERANDS * nodes + request->output_count, sizeof *self->sums);
    if (!self->facts || !self->sums) return TP_OUT_OF_MEMORY;
    TPI_TRY(prepare(self, request));
    TPI_TRY(tpi_keeper_start(&self->keeper));
    differentiate(self, request, gradients);
    if (!tpi_graph_usable(self->keeper.forward)) return self->keeper.forward->status;
    return tpi_graph_usable(self->graph) ? TP_OK : self->graph->status;
}

tp_status tp_gradients(tp_graph *graph, const tp_gradient_request *request, tp_value *gradients) {
    if (!graph) return TPI_INVALID("graph is NULL");
    tp_graph *backward = request && request->backward ? request->backward : graph;
    walk self = {.keeper = {.forward = graph, .backward = backward}, .graph = backward};
    tp_status status = check_request(request, gradients);
    const size_t count = status == TP_OK ? request->input_count : 0;
    if (!tpi_graph_usable(graph)) {
        status = graph->status;
    } else if (status == TP_OK) {
        status = extend(&self, request, gradients);
    }
    tpi_keeper_end(&self.keeper);
    tpi_free(self.facts);
    tpi_free(self.sums);
    if (status == TP_OK) return TP_OK;
    for (size_t i = 0; i < count; i++) gradients[i] = (tp_value){0};
    if (backward->status == TP_OK) (void)tpi_graph_finish(backward, call, status, TPI_NONE);
    if (graph->status == TP_OK) tpi_graph_fail(graph, status);
    return status;
}
