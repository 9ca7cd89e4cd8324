#include "tests/fuzz/calls.h"
#include "tests/support/enums.h"
#include "tests/support/require.h"

tp_value take_value(script *from, const model *m, const model *other) {
    const uint8_t choice = take_byte(from);
    if (choice == UINT8_MAX) return other->values[0];
    if (choice == UINT8_MAX - 1)
        return (tp_value){m->values[0].id + (uint64_t)take_number(from, 0, 99)};
    return m->count ? m->values[m->count - 1 - choice % m->count] : (tp_value){0};
}

static tp_tensor tensor_of(const model *m, tp_value value) {
    tp_tensor tensor = {0};
    worked(tp_describe(m->graph, value, &tensor));
    return tensor;
}

static tp_value keep(model *m, tp_value value, bool is_port) {
    if (!value.id) return value;
    tp_tensor dense = {0};
    REQUIRE_OK(tp_describe(m->graph, value, &dense));
    double elements = 1;
    for (int axis = 0; axis < dense.rank; axis++) elements *= (double)dense.dims[axis];
    m->is_large |= elements * 4 > MOST_BYTES || m->count == MOST_VALUES;
    if (m->count == MOST_VALUES) return value;
    m->is_port[m->count] = is_port;
    return m->values[m->count++] = value;
}

static tp_value input_like(script *from, model *m, tp_value like) {
    const tp_tensor tensor = take_tensor_like(from, tensor_of(m, like));
    return keep(m, tp_input(m->graph, &tensor), true);
}

/* One that is there, or a new input that may fit. */
static tp_value take_partner(script *from, model *m, const model *other, tp_value like) {
    return take_byte(from) % 2 ? take_value(from, m, other) : input_like(from, m, like);
}

static void pool_and_reverse(script *from, model *m, model *other, tp_value src) {
    tp_tensor shape = tensor_of(m, src);
    tp_pooling pooling = take_pooling(from, shape.rank);
    const tp_index_format format = (tp_index_format)take_choice(from, TP_INDEX_TENSOR_REVERSED + 1);
    const uint8_t how = take_byte(from);
    tp_value indices = {0};
    tp_value values = pooling.kind == TP_POOL_MAX || how >= 250
                          ? tp_pool_with_indices(m->graph, src, &pooling, format, &indices)
                          : tp_pool(m->graph, src, &pooling);
    REQUIRE(values.id || !indices.id, "a failed pool gave indices");
    keep(m, indices, false);
    keep(m, values, false);
    if (how % 4 == 0) return;
    if (how & 4) values = take_partner(from, m, other, values);
    if (how & 8 && indices.id) indices = take_partner(from, m, other, indices);
    if (how & 16) shape = take_tensor_like(from, shape);
    if (how >= 224) pooling = take_pooling(from, shape.rank);
    keep(m,
         (how % 4 == 1 ? tp_unpool : tp_pool_backward)(m->graph, values, indices, format, &shape,
                                                       take_rarely(from) ? NULL : &pooling),
         false);
}

static void differentiate(script *from, model *m, model *other, tp_value output) {
    const uint8_t how = take_byte(from);
    model *backward = how % 2 ? other : m;
    const tp_value inputs[] = {m->values[0], take_value(from, m, other)};
    const tp_value seed = take_byte(from) % 2 ? take_value(from, backward, m) : (tp_value){0};
    tp_value gradients[2] = {{1}, {1}};
    const size_t count = 1 + take_byte(from) % 2;
    const bool ok = worked(tp_gradients(
        m->graph,
        &(tp_gradient_request){&output, &seed, 1, inputs, count, .backward = backward->graph,
                               .saving = how % 2 ? how / 2U % 3 : 0},
        gradients));
    backward->is_large |= m->is_large;
    for (size_t i = 0; m->graph && i < count; i++) {
        REQUIRE(ok == (gradients[i].id != 0), "a gradient belies its status");
        if (ok) keep(backward, tp_output(backward->graph, gradients[i], NULL), true);
    }
    tp_saved_value saved[MOST_VALUES];
    size_t saves = 0;
    worked(tp_saved_values(backward->graph, saved, MOST_VALUES, &saves));
    for (size_t i = 0; ok && backward != m && i < saves && i < MOST_VALUES; i++) {
        tp_tensor unused;
        keep(backward, saved[i].backward, true);
        if (saved[i].is_new_output && tp_describe(m->graph, saved[i].forward, &unused) == TP_OK)
            keep(m, saved[i].forward, true);
    }
}

static void name(script *from, const model *m, tp_value value) {
    char text[300] = {0};
    for (int i = 0, length = take_byte(from); i < length; i++) text[i] = (char)take_byte(from);
    tp_name(m->graph, value, take_rarely(from) ? NULL : text);
}

static tp_value combine(script *from, model *m, model *other, tp_value a) {
    tp_graph *graph = m->graph;
    const uint8_t which = take_byte(from) % 5;
    const tp_value b = take_partner(from, m, other, a);
    if (which == 0)
        return tp_binary(graph, a, b,
                         (tp_binary_op)((unsigned)take_choice(from, TPI_BINARY_OPS) + TP_ADD));
    const tp_value c = take_byte(from) % 2 ? (tp_value){0} : take_partner(from, m, other, a);
    if (which == 1) return tp_select(graph, a, b, c);
    if (which == 2) return tp_quantize(graph, a, b, c, (tp_type)take_choice(from, TPI_TYPES));
    if (which == 3) return tp_dequantize(graph, a, b, c);
    return tp_concat(graph, (tp_value[]){a, b, c}, c.id ? 3 : 2, take_choice(from, TP_MAX_RANK));
}

static tp_value transform(script *from, const model *m, tp_value a) {
    const uint8_t which = take_byte(from) % 3;
    const int choice = take_choice(from, which == 0   ? TPI_ELTWISE_OPS
                                         : which == 1 ? TPI_TYPES
                                                      : TP_MAX_RANK);
    if (which == 1)
        return tp_convert(m->graph, a, (tp_type)choice, (tp_overflow)take_choice(from, 2));
    if (which == 2) {
        const int64_t begin = take_number(from, 0, 3);
        return tp_slice(m->graph, a, choice, begin, take_number(from, 1, 20));
    }
    const float alpha = take_float(from);
    return tp_eltwise(m->graph, a, (tp_eltwise_op)choice, alpha, take_float(from));
}

static tp_value correlate(script *from, model *m, model *other, tp_value src) {
    tp_tensor shape = tensor_of(m, src);
    tp_pooling window = take_pooling(from, shape.rank);
    const uint8_t how = take_byte(from);
    shape = (tp_tensor){how & 1 ? TP_F32 : TP_F64, .rank = shape.rank,
                        .dims = {1, how & 2 ? shape.dims[1] : 1}};
    for (int i = 0; i + 2 < shape.rank; i++)
        shape.dims[2 + i] = window.kernel[i] ? window.kernel[i] : 1;
    if (how < 240)
        window.kind = 0, window.nan = 0, window.p = 0, window.divisor = window.min_count = 0,
        window.footprint = NULL;
    if (how & 4) shape = take_tensor_like(from, shape);
    const tp_value weights =
        how >= 224 ? take_value(from, m, other) : keep(m, tp_input(m->graph, &shape), true);
    return tp_correlate(m->graph, src, weights, take_rarely(from) ? NULL : &window);
}

static tp_value permute(script *from, const model *m, tp_value src) {
    const int rank = tensor_of(m, src).rank;
    int order[TP_MAX_RANK] = {0};
    for (int axis = 1; axis < rank; axis++) {
        const int other = take_byte(from) % (axis + 1);
        order[axis] = order[other];
        order[other] = axis;
    }
    if (take_rarely(from)) order[0] = take_choice(from, TP_MAX_RANK + 1);
    return tp_permute(m->graph, src, take_rarely(from) ? NULL : order);
}

/* Deals the factors of each dim to the new axes, so that the count of elements mostly stays. */
static tp_value reshape(script *from, const model *m, tp_value src) {
    const tp_tensor shape = tensor_of(m, src);
    const int rank = 3 + take_byte(from) % 3;
    int64_t dims[TP_MAX_RANK] = {1, 1, 1, 1, 1};
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t factor = shape.dims[axis] % 2 ? 1 : 2;
        dims[take_byte(from) % rank] *= factor;
        dims[take_byte(from) % rank] *= shape.dims[axis] / factor;
    }
    if (take_rarely(from)) dims[0] = take_number(from, -1, 9);
    return tp_reshape(m->graph, src, take_rarely(from) ? take_choice(from, 8) : rank,
                      take_rarely(from) ? NULL : dims);
}

static tp_value rearrange(script *from, model *m, model *other, tp_value a) {
    const uint8_t which = take_byte(from) % 5;
    if (which == 0) return correlate(from, m, other, a);
    if (which == 1) return permute(from, m, a);
    if (which == 2) return reshape(from, m, a);
    const int rank = tensor_of(m, a).rank;
    if (which == 3) {
        const tp_padding padding = take_padding(from, rank);
        return tp_pad(m->graph, a, take_rarely(from) ? NULL : &padding);
    }
    const tp_reduction reduction = (tp_reduction)take_choice(from, TP_REDUCE_MIN + 1);
    const unsigned axes = (unsigned)take_choice(from, 1 << rank);
    return tp_reduce(m->graph, a, reduction, axes, (tp_type)take_choice(from, TPI_TYPES));
}

/* It reads the last element of each region, and writes that of the box, for ASan to check. */
static int touch_views(void *count, const tp_custom_call *call) {
    unsigned char sum = 0;
    for (int i = *(const int *)count; i >= 0; i--) {
        const tp_view *view = i ? &call->operands[i - 1] : call->result;
        int64_t last[TP_MAX_RANK] = {0};
        for (int axis = 0; axis < view->rank; axis++) last[axis] = view->end[axis] - 1;
        unsigned char *at = tp_view_at(view, last);
        REQUIRE(at, "a view is empty");
        if (i) sum ^= *at;
        if (!i) *at = sum & 1;
    }
    return 0;
}

static tp_value give_operand(void *context, tp_graph *graph, const tp_forward *forward,
                             tp_value gradient, int operand) {
    (void)context, (void)graph, (void)gradient;
    return tp_forward_operand(forward, operand);
}

static tp_value custom(script *from, model *m, model *other, tp_value a) {
    const tp_tensor shape = take_tensor_like(from, tensor_of(m, a));
    int count = 1 + take_byte(from) % TP_MAX_OPERANDS;
    tp_custom_op op = {.run = touch_views,
                       .gradient = give_operand,
                       .context = &count,
                       .context_bytes = sizeof count,
                       .type = shape.type,
                       .whole_axes = (unsigned)take_choice(from, 4) << 1,
                       .scratch_bytes = take_byte(from),
                       .cycles_per_element = take_float(from)};
    for (int axis = 0; axis < TP_MAX_RANK; axis++) op.dims[axis] = shape.dims[axis];
    for (int i = 0; i < 3; i++) op.layouts[i] = (tp_layout)take_choice(from, TP_BLOCKED16 + 1);
    tp_operand operands[TP_MAX_OPERANDS] = {0};
    for (int i = 0; i < count; i++) {
        tp_operand *needs = &operands[i];
        needs->value = i ? take_partner(from, m, other, a) : a;
        needs->whole_axes = (unsigned)take_choice(from, 8);
        needs->layout = (tp_layout)take_choice(from, TP_BLOCKED16 + 1);
        const int axis = take_byte(from) % TP_MAX_RANK;
        if (axis == 0) continue;
        needs->stride[axis] = take_number(from, 0, 3),
        needs->upsampling[axis] = take_number(from, 0, 3);
        needs->before[axis] = take_number(from, -1, 3),
        needs->after[axis] = take_number(from, 1, 3);
    }
    return tp_custom(m->graph, &op, operands, (size_t)count);
}

static void query_halo(script *from, const model *m, const model *other, tp_value value) {
    const tp_value input = take_byte(from) % 2 ? take_value(from, m, other) : m->values[0];
    tp_halo_info halo = {0};
    if (!worked(tp_halo(m->graph, value, input, take_rarely(from) ? NULL : &halo))) return;
    for (int axis = 0; axis < TP_MAX_RANK; axis++)
        REQUIRE(halo.before[axis] >= 0 && halo.after[axis] >= 0, "a halo is negative");
}

void call_builder(script *from, model *m, model *other) {
    const uint8_t which = m->count ? take_byte(from) % 14 : 0;
    if (which == 0) {
        const tp_tensor tensor = take_tensor(from);
        keep(m, tp_input(m->graph, take_rarely(from) ? NULL : &tensor), true);
        return;
    }
    const tp_value a = take_value(from, m, other);
    if (which <= 3) {
        pool_and_reverse(from, m, other, a);
    } else if (which <= 5) {
        keep(m, which == 4 ? combine(from, m, other, a) : transform(from, m, a), false);
    } else if (which == 6) {
        differentiate(from, m, other, a);
    } else if (which == 7) {
        name(from, m, a);
    } else if (which == 13) {
        keep(m, custom(from, m, other, a), false);
    } else if (which == 12) {
        query_halo(from, m, other, a);
    } else if (which >= 10) {
        keep(m, rearrange(from, m, other, a), false);
    } else {
        const tp_tensor as = take_tensor_like(from, tensor_of(m, a));
        keep(m, tp_output(m->graph, a, which == 8 ? NULL : &as), true);
    }
}
