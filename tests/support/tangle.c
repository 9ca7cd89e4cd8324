#include "tests/support/tangle.h"

#include "tests/support/draw.h"
#include "tests/support/enums.h"

typedef struct {
    scenario *s;
    random_source *random;
    tangle_style style;
    int64_t most_elements;
} tangle;

static bool is_gradient_type(tp_type type) {
    return tpi_type_is_float(type) && !tpi_type_is_f8(type);
}

static int add_fresh(const tangle *t, tp_tensor shape) {
    if (t->style == TANGLE_ANYTHING) return add_any_input(t->s, shape);
    int input = add_input(t->s, shape, DATA_TIES);
    ref_array *values = &t->s->values[input];
    for (int64_t i = 0; i < ref_count(&shape); i++) {
        double x = t->style == TANGLE_SMOOTH ? (float)random_real(t->random, -2, 2)
                                             : (double)random_int(t->random, -8, 8);
        values->at[i] = ref_round_range(ref_exactly(ref_lowest(shape.type) == 0 ? fabs(x) : x),
                                        shape.type, TP_OVERFLOW_SPECIAL);
    }
    return input;
}

static tp_type draw_styled_type(const tangle *t) {
    return t->style == TANGLE_SMOOTH || random_percent(t->random, 50) ? TP_F32
                                                                      : draw_type(t->random);
}

/* Mostly a recent one, so that chains grow long. */
static int draw_value(const tangle *t) {
    for (;;) {
        int first = random_percent(t->random, 60) && t->s->count > 3 ? t->s->count - 3 : 0;
        int value = (int)random_int(t->random, first, t->s->count - 1);
        const bool indices = t->s->nodes[value].op == REF_INDICES;
        if (shape_of(t->s, value).type != TP_S64 && !(indices && t->style == TANGLE_SMOOTH))
            return value;
    }
}

/* `axis` may differ; with -1, any axis may be 1 on either side. */
static bool fit_together(const tangle *t, tp_tensor a, tp_tensor b, int axis) {
    bool fit = b.type != TP_S64 && (axis < 0 || a.type == b.type);
    for (int i = 0; i < a.rank; i++)
        fit &=
            a.dims[i] == b.dims[i] || i == axis || (axis < 0 && (a.dims[i] == 1 || b.dims[i] == 1));
    if (axis < 0) ref_broadcast_shape(&a, &b);
    return fit && ref_count(&a) <= t->most_elements && ref_count(&b) <= t->most_elements;
}

/* An earlier value that fits, or else a new input. */
static int draw_partner(const tangle *t, tp_tensor shape, int axis) {
    for (int tries = random_percent(t->random, 80) ? 8 : 0; tries > 0; tries--) {
        int other = draw_value(t);
        if (fit_together(t, shape, shape_of(t->s, other), axis)) return other;
    }
    if (axis < 0)
        return add_fresh(t, with_type(draw_broadcast(t->random, shape), draw_styled_type(t)));
    int64_t most = shape.dims[axis] > 4 ? shape.dims[axis] : 4;
    shape.dims[axis] = random_int(t->random, axis < 2 ? 0 : 1, most);
    return add_fresh(t, shape);
}

/* Half of them keep the dims, so that their values meet again. */
static tp_pooling draw_window(const tangle *t, const tp_tensor *shape) {
    tp_pooling pooling = draw_any_rule(t->random, shape);
    if (random_percent(t->random, 50)) {
        pooling =
            (tp_pooling){.window_rule = RANDOM_PICK(t->random, tp_window_rule, TP_WINDOW_SAME_UPPER,
                                                    TP_WINDOW_SAME_LOWER)};
        for (int i = 0; i < shape->rank - 2; i++)
            pooling.kernel[i] = RANDOM_PICK(t->random, int64_t, 1, 2, 3, 3, 5);
    }
    tp_pool_kind most = t->style == TANGLE_EXACT ? TP_POOL_MAX : TP_POOL_AVG_EXCLUDE_PAD;
    set_kind(t->random, &pooling, (tp_pool_kind)random_int(t->random, TP_POOL_MAX, most));
    return pooling;
}

static void add_window(const tangle *t, int a) {
    tp_tensor shape = shape_of(t->s, a);
    tp_pooling pooling = draw_window(t, &shape);
    if (t->style == TANGLE_SMOOTH && random_percent(t->random, 15))
        set_kind(t->random, &pooling, TP_POOL_LP);
    if (pooling.kind == TP_POOL_MAX && random_percent(t->random, 25)) pooling.kind = TP_POOL_MIN;
    if (t->style == TANGLE_ANYTHING && random_percent(t->random, 20))
        pooling.type = draw_styled_type(t);
    add_pool(t->s, a, pooling);
}

/* The reference takes indices only of values that it knows exactly. */
static bool is_pinned(const ref_array *value) {
    bool pinned = true;
    for (int64_t i = 0; i < ref_count(&value->shape); i++) pinned &= ref_is_exact(value->at[i]);
    return pinned;
}

/* A pool, maybe an op on its result, and the way back. */
static void add_round_trip(const tangle *t, int a) {
    const tp_tensor shape = shape_of(t->s, a);
    tp_pooling pooling = draw_window(t, &shape);
    const tp_index_format format =
        (tp_index_format)random_int(t->random, 0, random_percent(t->random, 50) ? 0 : 3);
    if (!is_gradient_type(shape.type) ||
        (pooling.kind == TP_POOL_MAX && !is_pinned(&t->s->values[a])))
        return;
    const bool max = pooling.kind == TP_POOL_MAX;
    const int pool =
        max ? add_pool_with_indices(t->s, a, pooling, format) : add_pool(t->s, a, pooling);
    const int values =
        random_percent(t->random, 50) ? pool : add_eltwise(t->s, pool, TP_LINEAR, 2, 1);
    /* Of equal indices unpool keeps one value, yet PyTorch gives a gradient to each. */
    if (max && t->style != TANGLE_SMOOTH && random_percent(t->random, 40)) {
        add_unpool(t->s, values, pool + 1, format, shape, pooling);
    } else {
        add_backward(t->s, values, max ? pool + 1 : REF_NONE, format, shape, pooling);
    }
}

static void add_unary(const tangle *t, int a) {
    if (t->style != TANGLE_EXACT) {
        add_drawn_eltwise(
            t->s, a,
            (tp_eltwise_op)random_int(
                t->random, 0, random_percent(t->random, 50) ? TP_CLIP : TPI_ELTWISE_OPS - 1));
    } else if (random_percent(t->random, 50)) {
        add_eltwise(t->s, a, TP_LINEAR, -1, 1);
    } else {
        add_eltwise(t->s, a, RANDOM_PICK(t->random, tp_eltwise_op, TP_CLIP, TP_ABS), -5, 9);
    }
}

static void add_pair(const tangle *t, int a) {
    const int b = draw_partner(t, shape_of(t->s, a), -1);
    tp_binary_op op =
        (tp_binary_op)random_int(t->random, TP_ADD, random_percent(t->random, 75) ? TP_MIN : TP_GE);
    if (t->style == TANGLE_EXACT && op == TP_DIV) op = TP_SUB;
    const bool swapped = random_percent(t->random, 30);
    const int pair = add_binary(t->s, swapped ? b : a, swapped ? a : b, op);
    if (tpi_binary_info_of(op)->is_comparison)
        add_node(t->s, (ref_node){.op = REF_SELECT, .operands = {pair, a, b}});
}

static void add_joined(const tangle *t, int a) {
    const tp_tensor shape = shape_of(t->s, a);
    const int axis =
        random_percent(t->random, 50) ? 1 : (int)random_int(t->random, 0, shape.rank - 1);
    if (ref_count(&shape) > t->most_elements / 2) return;
    const int b = draw_partner(t, shape, axis);
    const int c = random_percent(t->random, 40) ? draw_partner(t, shape, axis) : REF_NONE;
    const bool swapped = random_percent(t->random, 40);
    add_concat(t->s, swapped ? b : a, swapped ? a : b, c, axis);
}

static void add_cut(const tangle *t, int a) {
    const tp_tensor shape = shape_of(t->s, a);
    const int axis =
        random_percent(t->random, 40) ? 1 : (int)random_int(t->random, 0, shape.rank - 1);
    const int64_t dim = shape.dims[axis];
    if (dim == 0) return;
    int64_t begin = random_int(t->random, 0, dim / 2);
    if (random_percent(t->random, 40)) begin -= begin % 8;
    add_slice(t->s, a, axis, begin, random_int(t->random, begin + (dim - begin + 1) / 2, dim));
}

/* The same node again, for the compiler to merge. */
static void add_twin(const tangle *t, int a) {
    const ref_node node = t->s->nodes[a];
    if (node.op == REF_POOL_WITH_INDICES) {
        add_pool(t->s, node.operands[0], node.pooling);
    } else if (node.op != REF_INPUT && node.op != REF_INDICES) {
        add_node(t->s, node);
    }
}

static void add_retyped(const tangle *t, int a) {
    if (t->style != TANGLE_SMOOTH)
        add_convert(t->s, a, draw_styled_type(t), (tp_overflow)random_int(t->random, 0, 1));
}

static bool is_moderate(const ref_array *value) {
    bool moderate = true;
    for (int64_t i = 0; i < ref_count(&value->shape); i++)
        moderate &= fabs(value->at[i].low) < 50 && fabs(value->at[i].high) < 50;
    return moderate;
}

static bool is_acceptable(const tangle *t, int node) {
    const ref_array *value = &t->s->values[node];
    const bool counts = t->style == TANGLE_SMOOTH;
    return ref_count(&value->shape) <= 2 * t->most_elements &&
           (!counts || t->s->nodes[node].op == REF_INDICES || is_moderate(value));
}

void add_tangle(scenario *s, tangle_style style, int count) {
    static void (*const growths[])(const tangle *, int) = {
        add_window, add_window, add_window, add_round_trip, add_unary, add_unary,  add_pair,
        add_pair,   add_pair,   add_joined, add_cut,        add_twin,  add_retyped};
    const tangle t = {s, &s->random, style, style == TANGLE_SMOOTH ? 500 : 8000};
    tp_tensor shape;
    do shape = draw_shape(t.random);
    while (ref_count(&shape) > t.most_elements / 2);
    add_fresh(&t, with_type(shape, draw_styled_type(&t)));
    while (s->count < count) {
        const int before = s->count;
        growths[random_bits(t.random) % COUNT_OF(growths)](&t, draw_value(&t));
        for (int node = before; node < s->count; node++)
            if (!is_acceptable(&t, node)) scenario_truncate(s, before);
    }
}

void add_tangled_graph(scenario *s, tangle_style style) {
    add_tangle(s, style, (int)random_int(&s->random, 3, 27));
    const int values = s->count;
    add_output(s, values - 1);
    for (int64_t left = random_int(&s->random, 0, 5); left > 0; left--)
        add_output(s, (int)random_int(&s->random, values / 3, values - 1));
    s->views = random_percent(&s->random, 30);
}
