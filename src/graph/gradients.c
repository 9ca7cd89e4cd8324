/* Reverse-mode differentiation: walks a graph from its last node to its first, and asks each node's
 * kind for the gradients of its operands. Gradients are f32, but for those of f64 values. */
#include <inttypes.h>
#include <stdio.h>

#include "src/base/alloc.h"
#include "src/graph/ops/ops.h"
#include "src/graph/pieces.h"
#include "src/graph/recompute.h"
#include "src/graph/saved.h"

/* A node's gradient is summed in pairs, so that its error stays small however many readers it has.
 * The partial sums are a stack, with one for each set bit in the count of terms. */
typedef struct {
    tp_value value;
    int below; /* the next partial sum on the stack, or 0 */
} partial_sum;

typedef struct {
    int terms, top; /* the count of its gradient's terms so far, and the top of their stack */
    /* These lead from a value through those of its views whose gradients wait to be joined. The
     * list ends at node 0, which is no view. */
    int views, next_view;
    /* A slice of a slice skips that one, unless it is chosen. This is the chosen slice that takes a
     * view's gradient, or 0 for the view's operand. */
    int chosen_slice;
    bool is_chosen, varies; /* it is one of the chosen inputs; it depends on one */
} node_facts;

typedef struct {
    tpi_backprop of; /* first, so that its functions can find the walk */
    tpi_saved_tensors saved;
    node_facts *facts;
    partial_sum *sums; /* from index 1 on */
    int sum_count;
    tpi_piece *pieces;       /* room for all views of one value */
    tp_value *seeds, *found; /* the gradient of each output, and of each input */
    const tpi_saving_costs *costs;
} walk;

static bool passes_gradient(const tpi_node *node, int which) {
    const tpi_node_kind *kind = node->kind;
    return node->operands[which] != TPI_NONE && tpi_type_is_float(node->tensor.type) &&
           !kind->operands[which].stops_gradient &&
           !(kind->has_zero_derivative && kind->has_zero_derivative(node));
}

static tpi_tensor tensor_of(const walk *self, int forward) {
    return *tpi_graph_tensor(self->of.forward, forward);
}

static tp_type gradient_type(const tpi_tensor *tensor) {
    return tensor->type == TP_F64 ? TP_F64 : TP_F32;
}

static tp_type working_type(const walk *self, const tpi_node *node) {
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (node->operands[i] != TPI_NONE && tensor_of(self, node->operands[i]).type == TP_F64)
            return TP_F64;
    }
    return gradient_type(&node->tensor);
}

static tp_value as_type(const tpi_backprop *of, tp_value value, tp_type type) {
    return tp_convert(of->graph, value, type, TP_OVERFLOW_SPECIAL);
}

static int node_of(const tpi_backprop *of, tp_value value) {
    return tpi_value_number(of->graph->serial, value);
}

static tp_value saved_value(const tpi_backprop *of, int index) {
    return tpi_save(&((const walk *)of)->saved, index);
}

static tp_value add_node(const tpi_backprop *of, tpi_kind_id kind, tp_value first, tp_value second,
                         const tpi_tensor *like, const tpi_op *op) {
#define DESCRIPTOR(name) [TPI_KIND_##name] = &tpi_node_##name,
    static const tpi_node_kind *const kinds[] = {TPI_FOR_EACH_KIND(DESCRIPTOR)};
#undef DESCRIPTOR
    if (!tpi_backprop_ok(of)) return (tp_value){0};
    tpi_node node = tpi_node_make(kinds[kind], node_of(of, first), like);
    if (second.id) node.operands[1] = node_of(of, second);
    node.op = *op;
    int index = TPI_NONE;
    const tpi_tensor *source = tpi_graph_tensor(of->graph, node.operands[0]);
    tp_status status =
        tpi_tensor_dense(like, source->type, tpi_result_layout(source), &node.tensor);
    if (status == TP_OK) status = tpi_graph_add(of->graph, &node, &index);
    return tpi_backprop_finish(of, status, index);
}

static tp_value add_slice(const tpi_backprop *of, tp_value value, const int64_t origin[TPI_AXES],
                          const tpi_tensor *like) {
    if (!tpi_backprop_ok(of)) return (tp_value){0};
    const tpi_box box = tpi_box_at(origin, like);
    int node = node_of(of, value);
    tp_status status = tpi_add_slice(of->graph, &node, &box, tpi_result_layout(like));
    return tpi_backprop_finish(of, status, node);
}

static tp_value sum_along(const tpi_backprop *of, tp_value terms, int axis, tpi_tensor *shape,
                          const tpi_tensor *operand) {
    if (shape->dims[axis] == operand->dims[axis]) return terms;
    shape->dims[axis] = 1;
    return add_node(of, TPI_KIND_sum, terms, (tp_value){0}, shape, &(tpi_op){.sum.axis = axis});
}

/* Sums over the axes along which an operand was broadcast: within each plane first, then over the
 * channels, then over the images. Those go first if they are many, and each has a vector of terms
 * at most. No order depends on tiles. */
static tp_value unbroadcast(const tpi_backprop *of, tp_value gradient, tpi_tensor operand) {
    enum { MAX_FEW_TERMS = 16 };
    tpi_tensor shape = of->node->tensor;
    int64_t terms = 1;
    for (int axis = TPI_C; axis < TPI_AXES; axis++) terms *= shape.dims[axis] / operand.dims[axis];
    if (terms <= MAX_FEW_TERMS && terms < shape.dims[TPI_N])
        gradient = sum_along(of, gradient, TPI_N, &shape, &operand);
    tp_pooling sum = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .divisor = 1};
    bool spatial = false;
    for (int i = 0; i < shape.rank - 2; i++) {
        int axis = tpi_inner_axis(shape.rank, TPI_D + i);
        sum.kernel[i] = shape.dims[axis] - operand.dims[axis] + 1;
        spatial |= sum.kernel[i] > 1;
        shape.dims[axis] = operand.dims[axis];
    }
    if (spatial) gradient = tp_pool(of->graph, gradient, &sum);
    gradient = sum_along(of, gradient, TPI_C, &shape, &operand);
    return sum_along(of, gradient, TPI_N, &shape, &operand);
}

static tp_value operand_gradient(const tpi_backprop *of, int which) {
    const tpi_node_kind *kind = of->node->kind;
    if (!kind->gradient) {
        const tp_status status = TPI_FAIL(TP_UNSUPPORTED, "%s has no gradient", kind->name);
        return tpi_backprop_finish(of, status, TPI_NONE);
    }
    const tpi_tensor operand = tpi_backprop_operand(of, which);
    const tp_value gradient = kind->gradient(of, which);
    return as_type(of, kind->is_elementwise ? unbroadcast(of, gradient, operand) : gradient,
                   gradient_type(&operand));
}

static tp_value pop_and_add(const walk *self, node_facts *facts, tp_value gradient) {
    const partial_sum *top = &self->sums[facts->top];
    facts->top = top->below;
    return tp_binary(self->of.graph, top->value, gradient, TP_ADD);
}

static void accumulate(walk *self, int node, tp_value gradient) {
    node_facts *facts = &self->facts[node];
    for (int carry = facts->terms++; carry & 1; carry >>= 1)
        gradient = pop_and_add(self, facts, gradient);
    self->sums[++self->sum_count] = (partial_sum){gradient, facts->top};
    facts->top = self->sum_count;
}

static tpi_piece piece_of(const walk *self, int view) {
    const tpi_node *node = &self->of.forward->nodes.at[view];
    const int chosen = self->facts[view].chosen_slice;
    int64_t origin[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) {
        origin[axis] = node->op.origin[axis];
        if (chosen) origin[axis] -= self->of.forward->nodes.at[chosen].op.origin[axis];
    }
    return (tpi_piece){self->sums[self->facts[view].top].value, tpi_box_at(origin, &node->tensor)};
}

static void accumulate_pieces(walk *self, int node, int count) {
    const tpi_tensor whole = tensor_of(self, node);
    const int layers = tpi_join_pieces(&self->of, &whole, self->pieces, count);
    for (int i = 0; i < layers; i++) accumulate(self, node, self->pieces[i].value);
}

/* Views of over half a value, as in a stencil, overlap each other. Their gradients are added as
 * they come, so that each shares a stage with what computes it. Smaller ones wait to be joined. */
static void propagate_view(walk *self, int view, const tpi_node *node) {
    const int operand = node->operands[0];
    const tpi_tensor *whole = tpi_graph_tensor(self->of.forward, operand);
    if (tpi_tensor_elements(&node->tensor) > tpi_tensor_elements(whole) / 2) {
        self->pieces[0] = piece_of(self, view);
        accumulate_pieces(self, operand, 1);
    } else {
        self->facts[view].next_view = self->facts[operand].views;
        self->facts[operand].views = view;
    }
}

/* Sums a node's terms, once all are there. Gives no value if there are none. */
static tp_value gradient_of(walk *self, int node) {
    int pieces = 0;
    for (int *view = &self->facts[node].views; *view; *view = self->facts[*view].next_view)
        self->pieces[pieces++] = piece_of(self, *view);
    if (pieces > 0) accumulate_pieces(self, node, pieces);
    partial_sum *top = &self->sums[self->facts[node].top];
    for (node_facts rest = {.top = top->below}; rest.top;)
        top->value = pop_and_add(self, &rest, top->value);
    top->below = 0;
    return top->value;
}

static void propagate(walk *self, int n) {
    const tp_value gradient = gradient_of(self, n);
    /* The graph's nodes move as it grows. */
    tpi_node node = self->of.forward->nodes.at[n];
    if (self->facts[n].chosen_slice) node.operands[0] = self->facts[n].chosen_slice;
    if (!gradient.id || tpi_tensor_elements(&node.tensor) == 0) return;
    self->of.node = &node;
    self->of.index = n;
    self->of.type = working_type(self, &node);
    self->of.gradient = as_type(&self->of, gradient, self->of.type);
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (!passes_gradient(&node, i) || !self->facts[node.operands[i]].varies) continue;
        if (tpi_node_is(&node, TPI_ROLE_VIEW)) {
            propagate_view(self, n, &node);
        } else {
            accumulate(self, node.operands[i], operand_gradient(&self->of, i));
        }
    }
    self->of.node = NULL;
}

static tp_status find_float(const tp_graph *graph, const tp_value *values, size_t index,
                            const char *array, int *node) {
    char field[48];
    (void)snprintf(field, sizeof field, "%s[%zu]", array, index);
    TPI_TRY(tpi_graph_operand(graph, values[index], field, node));
    const tpi_tensor *tensor = tpi_graph_tensor(graph, *node);
    if (tpi_type_is_float(tensor->type)) return TP_OK;
    return TPI_INVALID("%s has type %s; only floats have gradients", field,
                       tp_type_name(tensor->type));
}

static bool is_seeded(const tp_gradient_request *request, size_t index) {
    return request->output_gradients && request->output_gradients[index].id;
}

static tp_status check_output(const walk *self, const tp_gradient_request *request, size_t index) {
    int output, seed;
    TPI_TRY(find_float(self->of.forward, request->outputs, index, "outputs", &output));
    if (!is_seeded(request, index)) return TP_OK;
    TPI_TRY(
        find_float(self->of.graph, request->output_gradients, index, "output_gradients", &seed));
    const tpi_tensor wanted = tensor_of(self, output),
                     *given = tpi_graph_tensor(self->of.graph, seed);
    if (given->rank == wanted.rank && tpi_same_dims(given, &wanted)) return TP_OK;
    return TPI_INVALID("output_gradients[%zu] has dims %s, but its output has dims %s", index,
                       tpi_format_dims(given->rank, given->dims).text,
                       tpi_format_dims(wanted.rank, wanted.dims).text);
}

/* Checks the request's values, and marks the nodes that depend on its inputs. */
static tp_status prepare(const walk *self, const tp_gradient_request *request) {
    const tp_graph *forward = self->of.forward;
    for (size_t i = 0; i < request->output_count; i++) TPI_TRY(check_output(self, request, i));
    for (size_t i = 0; i < request->input_count; i++) {
        int input;
        TPI_TRY(find_float(forward, request->inputs, i, "inputs", &input));
        self->facts[input].is_chosen = self->facts[input].varies = true;
    }
    for (int n = 0; n < forward->nodes.count; n++) {
        const tpi_node *node = &forward->nodes.at[n];
        if (node->outer_slice) {
            const node_facts *outer = &self->facts[node->outer_slice];
            self->facts[n].chosen_slice =
                outer->is_chosen ? node->outer_slice : outer->chosen_slice;
            self->facts[n].varies |= outer->varies;
        }
        for (int i = 0; i < TPI_OPERANDS; i++)
            self->facts[n].varies |=
                passes_gradient(node, i) && self->facts[node->operands[i]].varies;
    }
    return TP_OK;
}

static int checked_node(const walk *self, tp_value value) {
    int node = TPI_NONE;
    (void)tpi_graph_operand(self->of.forward, value, "value", &node);
    return node;
}

static tp_value seed_of(const walk *self, const tp_gradient_request *request, size_t index) {
    const tpi_tensor like = tensor_of(self, checked_node(self, request->outputs[index]));
    if (!is_seeded(request, index)) return tpi_gradient_constant(self->of.graph, &like, 1);
    int seed = TPI_NONE; /* it may be an output, which stands for its operand */
    (void)tpi_graph_operand(self->of.graph, request->output_gradients[index], "seed", &seed);
    return as_type(&self->of, tpi_graph_value(self->of.graph, seed), gradient_type(&like));
}

/* Walks the first `count` nodes. An input that nothing flows to gets no value. */
static void differentiate(walk *self, const tp_gradient_request *request, int count) {
    for (int n = count - 1; n >= 0 && tpi_backprop_ok(&self->of); n--) propagate(self, n);
    for (size_t i = 0; i < request->input_count; i++)
        self->found[i] = gradient_of(self, checked_node(self, request->inputs[i]));
}

static tp_status save_all(walk *self, const tp_gradient_request *request, int count) {
    TPI_TRY(tpi_saved_tensors_init(&self->saved));
    for (size_t i = 0; i < request->output_count; i++)
        accumulate(self, checked_node(self, request->outputs[i]), self->seeds[i]);
    differentiate(self, request, count);
    return TP_OK;
}

static tp_status save_some(const walk *self, const tp_gradient_request *request, int count) {
    tpi_joint_graph joint = {
        .forward = self->of.forward, .backward = self->of.graph, .seeds = self->seeds};
    tp_status status = tpi_joint_graph_init(&joint, request->output_count);
    if (status == TP_OK) {
        walk inner = *self;
        inner.of.forward = inner.of.graph = &joint.graph;
        inner.saved.forward = inner.saved.backward = &joint.graph;
        for (size_t i = 0; i < request->output_count; i++) {
            accumulate(&inner, checked_node(self, request->outputs[i]),
                       tpi_graph_value(&joint.graph, count + (int)i));
        }
        differentiate(&inner, request, count);
        status = tpi_graph_usable(&joint.graph) ? TP_OK : joint.graph.status;
    }
    if (status == TP_OK) {
        status = tpi_joint_graph_split(&joint, (tp_saving)request->saving, self->costs, self->found,
                                       request->input_count);
    }
    /* Such a message already names the call. */
    if (joint.graph.status != TP_OK) tpi_graph_fail(joint.backward, status);
    tpi_graph_free(&joint.graph);
    return status;
}

/* A slice that cuts nothing gives the gradient the input's layout. */
static tp_value finish_gradient(const walk *self, tp_value input, tp_value sum) {
    const tpi_tensor like = tensor_of(self, checked_node(self, input));
    if (!sum.id) sum = tpi_gradient_constant(self->of.graph, &like, 0);
    return add_slice(&self->of, sum, (int64_t[TPI_AXES]){0}, &like);
}

static tp_status check_saving(const tp_graph *graph, const tp_gradient_request *request) {
    if (request->saving == TP_SAVE_ALL) return TP_OK;
    if (request->saving != TP_SAVE_BY_COST && request->saving != TP_SAVE_NONE)
        return TPI_INVALID("saving %" PRIu64 " is not a tp_saving", request->saving);
    if (request->backward && request->backward != graph) return TP_OK;
    return TPI_INVALID("saving needs another graph as backward; one graph saves nothing");
}

static tp_status check_request(const tp_graph *graph, const tp_gradient_request *request,
                               const tp_value *gradients) {
    if (!request) return TPI_INVALID("request is NULL");
    TPI_TRY(check_saving(graph, request));
    TPI_TRY(tpi_check_reserved("request", request->reserved, TPI_COUNT(request->reserved)));
    if (!request->outputs && request->output_count) return TPI_INVALID("outputs is NULL");
    if (!request->inputs && request->input_count) return TPI_INVALID("inputs is NULL");
    if (!gradients && request->input_count) return TPI_INVALID("gradients is NULL");
    TPI_TRY(tpi_check_count("output_count", request->output_count));
    return tpi_check_count("input_count", request->input_count);
}

static tp_status extend(walk *self, const tp_gradient_request *request, tp_value *gradients) {
    if (!tpi_graph_usable(self->of.graph)) return self->of.graph->status;
    const size_t nodes = (size_t)self->of.forward->nodes.count;
    self->facts = tpi_alloc(nodes, sizeof *self->facts);
    self->sums = tpi_alloc(1 + TPI_OPERANDS * nodes + request->output_count, sizeof *self->sums);
    self->pieces = tpi_alloc(nodes, sizeof *self->pieces);
    self->seeds = tpi_alloc(request->output_count, sizeof *self->seeds);
    self->found = tpi_alloc(request->input_count, sizeof *self->found);
    if (!self->facts || !self->sums || !self->pieces || !self->seeds || !self->found)
        return TP_OUT_OF_MEMORY;
    TPI_TRY(prepare(self, request));
    for (size_t i = 0; i < request->output_count; i++) self->seeds[i] = seed_of(self, request, i);
    TPI_TRY(request->saving == TP_SAVE_ALL ? save_all(self, request, (int)nodes)
                                           : save_some(self, request, (int)nodes));
    for (size_t i = 0; i < request->input_count; i++)
        gradients[i] = finish_gradient(self, request->inputs[i], self->found[i]);
    if (!tpi_graph_usable(self->of.forward)) return self->of.forward->status;
    return tpi_graph_usable(self->of.graph) ? TP_OK : self->of.graph->status;
}

tp_status tpi_gradients(tp_graph *graph, const tp_gradient_request *request,
                        const tpi_saving_costs *costs, tp_value *gradients) {
    if (!graph) return TPI_INVALID("graph is NULL");
    tp_graph *backward = request && request->backward ? request->backward : graph;
    walk self = {.of = {graph, backward, .saved = saved_value, .add = add_node, .slice = add_slice},
                 .saved = {.forward = graph, .backward = backward},
                 .costs = costs};
    tp_status status = check_request(graph, request, gradients);
    const size_t count = status == TP_OK ? request->input_count : 0;
    if (!tpi_graph_usable(graph)) {
        status = graph->status;
    } else if (status == TP_OK) {
        status = extend(&self, request, gradients);
    }
    tpi_saved_tensors_free(&self.saved);
    tpi_free(self.facts);
    tpi_free(self.sums);
    tpi_free(self.pieces);
    tpi_free(self.seeds);
    tpi_free(self.found);
    if (status == TP_OK) return TP_OK;
    for (size_t i = 0; i < count; i++) gradients[i] = (tp_value){0};
    if (backward->status == TP_OK) (void)tpi_backprop_finish(&self.of, status, TPI_NONE);
    if (graph->status == TP_OK) tpi_graph_fail(graph, status);
    return status;
}
