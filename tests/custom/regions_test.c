/* Custom ops with drawn regions, types and layouts, among other nodes. Each checks all that the
 * header promises of its views, and reads the corners of each element's own region. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/reference/ops.h"
#include "tests/support/checked_graph.h"
#include "tests/support/suite.h"

enum { MODULUS = 101, SAMPLES = 3 };

/* What the op returns for each broken promise. */
enum { WRONG_LAYOUT = 1, WRONG_STRIDES, WRONG_BOX, WRONG_REGION, WRONG_SCRATCH };

typedef struct {
    tp_custom_op op;
    tp_operand operands[TP_MAX_OPERANDS];
    tp_tensor shapes[TP_MAX_OPERANDS];
    int count;
} probe;

static int64_t clamp(int64_t x, int64_t last) { return x < 0 ? 0 : x > last ? last : x; }

/* Gives the first or the last place of an operand that place i of the result needs. */
static int64_t end_of_reach(const probe *p, int which, int axis, int64_t i, bool is_last) {
    const tp_operand *needs = &p->operands[which];
    const int64_t last = p->shapes[which].dims[axis] - 1;
    if (needs->whole_axes >> axis & 1) return is_last ? last : 0;
    const int64_t j = i * (needs->stride[axis] ? needs->stride[axis] : 1) /
                      (needs->upsampling[axis] ? needs->upsampling[axis] : 1);
    return clamp(is_last ? j + needs->after[axis] : j - needs->before[axis], last);
}

typedef double reader(const void *operands, int which, const int64_t *place);

/* The samples are the region's two corners, and a place between them that varies. */
static double element_at(const probe *p, const int64_t *place, reader *read, const void *operands) {
    int64_t sum = 0, mixed = 0;
    for (int axis = 0; axis < p->shapes[0].rank; axis++) mixed = mixed * 31 + place[axis];
    for (int which = 0; which < p->count; which++) {
        for (int sample = 0; sample < SAMPLES; sample++) {
            int64_t theirs[TP_MAX_RANK] = {0};
            for (int axis = 0; axis < p->shapes[0].rank; axis++) {
                const int64_t first = end_of_reach(p, which, axis, place[axis], false);
                const int64_t last = end_of_reach(p, which, axis, place[axis], true);
                theirs[axis] = sample == 0   ? first
                               : sample == 1 ? last
                                             : first + (mixed + axis) % (last - first + 1);
            }
            sum = sum * 3 + (int64_t)read(operands, which, theirs);
        }
    }
    return (double)(llabs(sum + mixed) % MODULUS);
}

static double read_array(const void *operands, int which, const int64_t *place) {
    const ref_array *array = ((const ref_array *const *)operands)[which];
    return array->at[index_of(&array->shape, place)].low;
}

static double read_view(const void *operands, int which, const int64_t *place) {
    const tp_view *view = (const tp_view *)operands + which;
    const void *at = tp_view_at(view, place);
    if (view->type == TP_U8) return *(const uint8_t *)at;
    if (view->type == TP_S16) return *(const int16_t *)at;
    return view->type == TP_F64 ? *(const double *)at : *(const float *)at;
}

/* It goes by the strides, so that they are checked against tp_view_at. */
static void write_view(const tp_view *view, const int64_t *place, double number) {
    int64_t at = place[1] % view->block;
    for (int axis = 0; axis < view->rank; axis++)
        at +=
            (place[axis] - view->begin[axis]) / (axis == 1 ? view->block : 1) * view->strides[axis];
    if (view->type == TP_U8) ((uint8_t *)view->data)[at] = (uint8_t)number;
    if (view->type == TP_S16) ((int16_t *)view->data)[at] = (int16_t)number;
    if (view->type == TP_F32) ((float *)view->data)[at] = (float)number;
    if (view->type == TP_F64) ((double *)view->data)[at] = number;
}

static bool is_dense_inside(const tp_view *view) {
    const int block = view->layout == TP_BLOCKED16 ? 16 : view->layout == TP_BLOCKED8 ? 8 : 1;
    const int axis = view->layout == TP_NSPC ? 1 : view->rank - 1;
    return view->block == block && view->begin[1] % block == 0 &&
           (view->dims[axis] == 1 || view->strides[axis] == block);
}

static int check_operand(const probe *p, int which, const tp_view *view, const tp_view *box) {
    const tp_layout fixed = p->operands[which].layout;
    if (view->layout != (fixed ? fixed : box->layout)) return WRONG_LAYOUT;
    if (!is_dense_inside(view)) return WRONG_STRIDES;
    for (int axis = 0; axis < box->rank; axis++) {
        const int64_t first = end_of_reach(p, which, axis, box->begin[axis], false);
        if (view->begin[axis] != first - (axis == 1 ? first % view->block : 0) ||
            view->end[axis] != end_of_reach(p, which, axis, box->end[axis] - 1, true) + 1 ||
            view->dims[axis] != p->shapes[which].dims[axis])
            return WRONG_REGION;
    }
    return 0;
}

static bool takes_layout(const tp_custom_op *op, tp_layout layout) {
    bool has_any = false;
    for (size_t i = 0; i < COUNT_OF(op->layouts); i++) {
        if (op->layouts[i] == layout) return true;
        has_any |= op->layouts[i] != TP_LAYOUT_AUTO;
    }
    return !has_any && layout == TP_NCSP;
}

static int check_call(const probe *p, const tp_custom_call *call) {
    const tp_view *box = call->result;
    if (!takes_layout(&p->op, box->layout)) return WRONG_LAYOUT;
    if (!is_dense_inside(box)) return WRONG_STRIDES;
    for (int axis = 0; axis < box->rank; axis++) {
        const int64_t extent = box->end[axis] - box->begin[axis];
        if (box->begin[axis] < 0 || box->end[axis] > box->dims[axis] || extent < 1 ||
            (p->op.whole_axes >> axis & 1 && extent != box->dims[axis]))
            return WRONG_BOX;
    }
    if ((uintptr_t)call->scratch % 64 || (uintptr_t)p % 64) return WRONG_SCRATCH;
    int error = 0;
    for (int i = 0; i < p->count && !error; i++)
        error = check_operand(p, i, &call->operands[i], box);
    return error;
}

static int run_probe(void *context, const tp_custom_call *call) {
    const probe *p = context;
    const tp_view *box = call->result;
    const int error = check_call(p, call);
    if (error) return error;
    if (p->op.scratch_bytes) memset(call->scratch, 0x7f, p->op.scratch_bytes);
    tp_tensor extents = {.rank = box->rank};
    for (int axis = 0; axis < box->rank; axis++)
        extents.dims[axis] = box->end[axis] - box->begin[axis];
    extents.dims[1] += (box->block - box->end[1] % box->block) % box->block;
    int64_t step[TP_MAX_RANK] = {0}, place[TP_MAX_RANK] = {0};
    do {
        for (int axis = 0; axis < box->rank; axis++) place[axis] = box->begin[axis] + step[axis];
        const bool is_spare = place[1] >= box->end[1];
        write_view(box, place,
                   is_spare ? MODULUS : element_at(p, place, read_view, call->operands));
    } while (next_place(&extents, step));
    return 0;
}

static tp_type draw_probe_type(random_source *source) {
    return RANDOM_PICK(source, tp_type, TP_F32, TP_F32, TP_F32, TP_U8, TP_S16, TP_F64);
}

static void draw_needs(random_source *source, const tp_tensor *own, const tp_tensor *result,
                       bool is_plain, tp_operand *needs) {
    if (random_percent(source, 20))
        needs->layout = (tp_layout)random_int(source, TP_NCSP, TP_BLOCKED16);
    for (int axis = 0; axis < own->rank; axis++) {
        const int64_t dim = own->dims[axis], theirs = result->dims[axis];
        if ((dim == theirs || dim == 1) && (is_plain || random_percent(source, 65))) continue;
        if (axis == 0 || random_percent(source, 30)) {
            needs->whole_axes |= 1U << axis;
            continue;
        }
        needs->stride[axis] = random_percent(source, 80) ? dim : random_int(source, 0, 3);
        needs->upsampling[axis] = random_percent(source, 80) ? theirs : random_int(source, 0, 3);
        needs->before[axis] = random_int(source, -2, 3);
        needs->after[axis] = random_int(source, 1 - needs->before[axis], 4);
    }
}

/* Gives an earlier value of this rank, or else a new input. */
static int draw_partner(checked_graph *g, int src) {
    random_source *source = &g->scenario->random;
    const int other = (int)random_int(source, 0, g->count - 1);
    tp_tensor shape = *shape_at(g, src);
    if (shape_at(g, other)->rank == shape.rank && random_percent(source, 60)) return other;
    shape.type = draw_probe_type(source);
    for (int axis = 0; axis < shape.rank; axis++)
        if (random_percent(source, 30)) shape.dims[axis] = random_int(source, 1, 3);
    return checked_drawn_input(g, shape);
}

static int checked_probe(checked_graph *g, int src) {
    random_source *source = &g->scenario->random;
    const bool is_plain = random_percent(source, 30);
    tp_tensor shape = *shape_at(g, src);
    probe p = {.op = {.run = run_probe, .context = &p, .context_bytes = sizeof p},
               .count = RANDOM_PICK(source, int, 1, 1, 2, 2, 3, 4)};
    if (random_percent(source, 40)) shape.type = p.op.type = draw_probe_type(source);
    for (int axis = 0; axis < shape.rank && !is_plain; axis++) {
        const int64_t dim = shape.dims[axis];
        if (random_percent(source, 25))
            shape.dims[axis] = random_int(source, 1, ref_count(&shape) > 20000 ? dim : 2 * dim + 1);
        p.op.dims[axis] = shape.dims[axis];
        if (axis > 0 && random_percent(source, 10)) p.op.whole_axes |= 1U << axis;
    }
    for (int64_t i = random_percent(source, 50) ? 1 : random_int(source, 0, 8); i-- > 0;)
        p.op.layouts[i] = (tp_layout)random_int(source, TP_LAYOUT_AUTO, TP_BLOCKED16);
    p.op.scratch_bytes = RANDOM_PICK(source, size_t, 0, 0, 1, 5000);
    p.op.cycles_per_element = RANDOM_PICK(source, double, 0, 0.01, 50);
    const ref_array *arrays[TP_MAX_OPERANDS] = {&g->at[src].expected};
    for (int i = 0; i < p.count; i++) {
        const int operand = i ? draw_partner(g, src) : src;
        arrays[i] = &g->at[operand].expected;
        p.shapes[i] = arrays[i]->shape;
        p.operands[i].value = g->at[operand].value;
        draw_needs(source, &p.shapes[i], &shape, is_plain, &p.operands[i]);
    }
    const ref_array expected = ref_array_create(&shape, shape.type, TP_F32);
    int64_t place[TP_MAX_RANK] = {0};
    for (int64_t i = 0; i < ref_count(&shape); i++, next_place(&shape, place))
        expected.at[i] = ref_exactly(element_at(&p, place, read_array, arrays));
    return checked_add(g, tp_custom(g->graph, &p.op, p.operands, (size_t)p.count), expected);
}

static int checked_drawn_slice(checked_graph *g, int src) {
    random_source *source = &g->scenario->random;
    const int axis = (int)random_int(source, 0, shape_at(g, src)->rank - 1);
    const int64_t dim = shape_at(g, src)->dims[axis];
    const int64_t begin = random_int(source, 0, dim / 2), end = random_int(source, begin + 1, dim);
    return checked_add(g, tp_slice(g->graph, g->at[src].value, axis, begin, end),
                       ref_slice(&g->at[src].expected, axis, begin, end));
}

static int checked_drawn_concat(checked_graph *g, int src) {
    const int axis = (int)random_int(&g->scenario->random, 0, shape_at(g, src)->rank - 1);
    const int pooled = checked_drawn_pool(g, src);
    const ref_array *parts[] = {&g->at[pooled].expected, &g->at[src].expected};
    const tp_value values[] = {g->at[pooled].value, g->at[src].value};
    return checked_add(g, tp_concat(g->graph, values, 2, axis), ref_concat(parts, 2, axis));
}

static int checked_neighbour(checked_graph *g, int src) {
    switch (random_int(&g->scenario->random, 0, 7)) {
    case 0: return checked_drawn_view(g, src);
    case 1: return checked_drawn_slice(g, src);
    case 2: return checked_drawn_concat(g, src);
    case 3: return checked_binary(g, src, checked_drawn_input(g, *shape_at(g, src)), TP_MIN);
    default: return checked_drawn_pool(g, src);
    }
}

static void drawn_graph(scenario *s) {
    random_source *source = &s->random;
    checked_graph *g = checked_create(s);
    int last = checked_drawn_input(g, draw_dims(source, draw_probe_type(source), 6000));
    for (int64_t probes = random_int(source, 1, 3); probes > 0; probes--) {
        if (random_percent(source, 70)) last = checked_neighbour(g, last);
        last = checked_probe(g, last);
    }
    if (random_percent(source, 70)) last = checked_neighbour(g, last);
    const int other = (int)random_int(source, 0, last);
    checked_drawn_output(g, last);
    if (random_percent(source, 40)) checked_drawn_output(g, other);
    checked_run_drawn(g);
}

Test(regions, hold_what_the_header_says_in_any_graph) { for_each_seed(1500, drawn_graph); }
