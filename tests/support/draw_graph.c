#include "tests/support/draw.h"
#include "tests/support/enums.h"

tp_type draw_any_type(random_source *source) {
    return (tp_type)random_int(source, TP_F32, TPI_TYPES - 1);
}

tp_type draw_type(random_source *source) {
    tp_type type = draw_any_type(source);
    while (ref_is_long(type)) type = draw_any_type(source);
    return type;
}

tp_tensor with_type(tp_tensor shape, tp_type type) {
    shape.type = type;
    return shape;
}

tp_tensor draw_typed_shape(random_source *source, tp_type type) {
    return with_type(draw_shape(source), type);
}

tp_tensor per_channel(tp_tensor shape) {
    for (int axis = 0; axis < shape.rank; axis++)
        if (axis != 1) shape.dims[axis] = 1;
    return shape;
}

tp_tensor draw_broadcast(random_source *source, tp_tensor shape) {
    if (random_percent(source, 25)) return per_channel(shape);
    int percent = RANDOM_PICK(source, int, 0, 50, 50, 50, 100);
    for (int axis = 0; axis < shape.rank; axis++)
        if (random_percent(source, percent)) shape.dims[axis] = 1;
    return shape;
}

int add_drawn_pool(scenario *s, window_family family) {
    tp_tensor shape = draw_shape(&s->random);
    int src = add_any_input(s, shape);
    return add_pool(s, src, draw_pooling(&s->random, &shape, family));
}

int add_drawn_eltwise(scenario *s, int src, tp_eltwise_op op) {
    float alpha = RANDOM_PICK(&s->random, float, 0, 0, 1, 0.1F, -0.75F, 2);
    float beta = RANDOM_PICK(&s->random, float, 0, 0, 0.3F, -1.5F, 6);
    if (op == TP_POW) alpha = RANDOM_PICK(&s->random, float, 0, 1, 2, 3, -1, -2, 0.5F, 1.7F);
    if (op == TP_CLIP) {
        beta = alpha + fabsf(beta);
        if (random_percent(&s->random, 10)) alpha = -INFINITY;
        if (random_percent(&s->random, 10)) beta = INFINITY;
    }
    const tp_type type = shape_of(s, src).type;
    if (ref_is_long(type)) op = TP_NOT;
    if (type == TP_F64 && !tpi_eltwise_has_f64(op, alpha)) op = TP_LINEAR;
    return add_eltwise(s, src, op, alpha, beta);
}

int add_drawn_post_op(scenario *s, int src) {
    random_source *source = &s->random;
    bool usual = random_percent(source, 60);
    if (random_percent(source, 45))
        return add_drawn_eltwise(
            s, src, (tp_eltwise_op)random_int(source, 0, usual ? TP_CLIP : TPI_ELTWISE_OPS - 1));
    int other = add_any_input(s, draw_broadcast(source, shape_of(s, src)));
    tp_binary_op op = (tp_binary_op)random_int(source, TP_ADD, usual ? TP_MUL : TP_XOR);
    if (ref_is_long(shape_of(s, src).type)) op = (tp_binary_op)random_int(source, TP_MAX, TP_XOR);
    return random_percent(source, 65) ? add_binary(s, src, other, op)
                                      : add_binary(s, other, src, op);
}

tp_layout draw_dense_layout(random_source *source) {
    return (tp_layout)random_int(source, TP_NCSP, TP_BLOCKED16);
}

/* Outermost first: NCSP's order, NSPC's, or any. */
static void draw_axis_order(random_source *source, int rank, int *order) {
    int64_t style = random_int(source, 0, 2);
    for (int i = 0; i < rank; i++) order[i] = i;
    for (int i = 1; i < rank && style > 0; i++) {
        int other = style == 1 ? i - (i > 1) : (int)random_int(source, 0, i);
        order[i] = order[other];
        order[other] = i;
    }
}

void draw_view(random_source *source, tp_tensor *tensor) {
    int order[TP_MAX_RANK] = {0};
    draw_axis_order(source, tensor->rank, order);
    tensor->layout = TP_STRIDED;
    int64_t stride = RANDOM_PICK(source, int64_t, 1, 1, 1, 2, 3);
    for (int i = tensor->rank - 1; i >= 0; i--) {
        int64_t size = tensor->dims[order[i]];
        tensor->strides[order[i]] = size == 1 ? random_int(source, 0, 99) : stride;
        stride *= (size ? size : 1) + RANDOM_PICK(source, int64_t, 0, 0, 1, 3);
    }
}

void draw_layouts(scenario *s, tp_layout usual) {
    for (int i = 0; i < s->count; i++) {
        if (!is_bound(&s->nodes[i])) continue;
        tp_tensor *tensor = &s->nodes[i].tensor;
        *tensor = shape_of(s, i);
        tensor->layout =
            i == 0 || random_percent(&s->random, 60) ? usual : draw_dense_layout(&s->random);
        if (random_percent(&s->random, 2)) tensor->layout = TP_LAYOUT_ANY;
        if (s->views && random_percent(&s->random, 65)) draw_view(&s->random, tensor);
    }
}

void draw_options(scenario *s) {
    random_source *source = &s->random;
    s->options.no_fusion = random_percent(source, 20);
    s->options.tile_bytes = RANDOM_PICK(source, size_t, 0, 0, 0, 0, 0, 1, 1024, 4096, 20000);
    s->options.layout_policy =
        RANDOM_PICK(source, tp_layout_policy, TP_POLICY_AUTO, TP_POLICY_AUTO, TP_POLICY_AS_GIVEN,
                    TP_POLICY_AS_GIVEN, TP_POLICY_BLOCKED8, TP_POLICY_BLOCKED16);
    s->options.no_jit = random_percent(source, 15);
}
