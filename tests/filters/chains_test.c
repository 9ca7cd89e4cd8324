/* Random chains of pads, bordered pools, footprints and correlations, against the model. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/filters/model.h"
#include "tests/support/buffer.h"
#include "tests/support/explanation.h"
#include "tests/support/suite.h"

enum { MAX_FILTERS = 3, MAX_PORTS = MAX_FILTERS + 4, MAX_WORK = 1500000 };

typedef struct {
    random_source *random;
    uint64_t seed;
    tp_graph *graph;
    int count, port_count;
    bool is_separable; /* each window lies along one axis, with short pads */
    filter filters[MAX_FILTERS];
    ref_array arrays[MAX_FILTERS + 1]; /* the source of each filter, and the last result */
    tp_value first, last;
    buffer buffers[MAX_PORTS];
    tp_binding bindings[MAX_PORTS];
    const ref_array *expected[MAX_PORTS]; /* NULL for an input */
} chain;

static tp_tensor with_any_layout(chain *c, tp_tensor tensor) {
    tensor.layout = RANDOM_PICK(c->random, tp_layout, TP_NCSP, TP_NCSP, TP_NSPC, TP_NSPC,
                                TP_BLOCKED8, TP_BLOCKED16, TP_STRIDED);
    int64_t pitch = random_int(c->random, 1, 2);
    for (int axis = tensor.rank - 1; axis >= 0 && tensor.layout == TP_STRIDED; axis--) {
        tensor.strides[axis] = random_percent(c->random, 20) ? -pitch : pitch;
        pitch = pitch * tensor.dims[axis] + random_int(c->random, 0, 3);
    }
    return tensor;
}

static buffer *add_port(chain *c, tp_value value, const tp_tensor *tensor) {
    buffer *b = &c->buffers[c->port_count];
    *b =
        buffer_create(tensor, RANDOM_PICK(c->random, buffer_placement, AGAINST_END, AGAINST_START));
    c->bindings[c->port_count++] = (tp_binding){value, b->data, b->bytes, 0};
    return b;
}

static tp_value new_input(chain *c, const ref_array *values) {
    const tp_tensor tensor = with_any_layout(c, values->shape);
    const tp_value input = tp_input(c->graph, &tensor);
    buffer_write(add_port(c, input, &tensor), values);
    return input;
}

static void new_output(chain *c, tp_value value, const ref_array *expected) {
    const tp_tensor tensor = with_any_layout(c, expected->shape);
    c->expected[c->port_count] = expected;
    (void)add_port(c, tp_output(c->graph, value, &tensor), &tensor);
}

static ref_array whole_numbers(chain *c, const tp_tensor *shape, tp_type type, int64_t limit) {
    ref_array array = ref_array_create(shape, type, type);
    for (int64_t i = 0; i < ref_count(shape); i++) {
        const double x = (double)random_int(c->random, ref_lowest(type) < 0 ? -limit : 0, limit);
        array.at[i] = ref_exactly(ref_round(x, type, TP_OVERFLOW_SATURATE));
    }
    return array;
}

static tp_tensor draw_shape(chain *c) {
    random_source *r = c->random;
    tp_tensor shape = {
        .rank = RANDOM_PICK(r, int, 3, 4, 4, 4, 5),
        .dims = {random_int(r, 1, 2), RANDOM_PICK(r, int64_t, 1, 1, 1, 3, 8, 19, 70)}};
    for (int axis = shape.rank - 1; axis >= 2; axis--) shape.dims[axis] = 1;
    for (int axis = shape.rank - 1; axis >= 2; axis--) {
        const int64_t room = 12000 / ref_count(&shape) / (axis > 2 ? 4 : 1);
        const int64_t most = RANDOM_PICK(r, int64_t, 3, 12, 40, 40, 300);
        shape.dims[axis] = random_int(r, 1, room < 1 ? 1 : room < most ? room : most);
    }
    return shape;
}

static void draw_axis(chain *c, filter *f, int i, int64_t dim, int64_t max_kernel) {
    random_source *r = c->random;
    tp_pooling *w = &f->window;
    const int64_t kernel = random_int(r, 1, RANDOM_PICK(r, int64_t, 1, 3, 5, 12, 90));
    w->kernel[i] = f->kind == FILTER_PAD ? 1 : kernel < max_kernel ? kernel : max_kernel;
    w->stride[i] = f->kind == FILTER_PAD ? 1 : RANDOM_PICK(r, int64_t, 1, 1, 1, 1, 2, 3);
    w->dilation[i] = RANDOM_PICK(r, int64_t, 1, 1, 1, 1, 1, 2);
    const int64_t span = (w->kernel[i] - 1) * w->dilation[i] + 1;
    w->pad_begin[i] = span / 2, w->pad_end[i] = (span - 1) / 2;
    if (f->kind == FILTER_PAD || random_percent(r, 40)) {
        w->pad_begin[i] = random_int(r, 0, span + 4), w->pad_end[i] = random_int(r, 0, span + 4);
        const int64_t lack = span - dim - w->pad_begin[i] - w->pad_end[i];
        if (lack > 0) w->pad_end[i] += lack;
    }
    f->borders[i] = f->kind == FILTER_PAD
                        ? (tp_border)random_int(r, TP_BORDER_CONSTANT, TP_BORDER_WRAP)
                        : w->border;
}

static void draw_line(chain *c, filter *f, int i, int64_t dim, bool has_taps) {
    random_source *r = c->random;
    tp_pooling *w = &f->window;
    const int64_t kernel = has_taps ? random_int(r, 1, dim < 16 ? dim : 16) : 1;
    const bool is_centred = random_percent(r, 60);
    w->kernel[i] = kernel, w->stride[i] = w->dilation[i] = 1, f->borders[i] = w->border;
    w->pad_begin[i] = is_centred ? kernel / 2 : random_int(r, 0, kernel - 1);
    w->pad_end[i] = is_centred ? (kernel - 1) / 2 : random_int(r, 0, kernel - 1);
}

/* A ball has long runs, and noise has many. */
static uint8_t *draw_footprint(chain *c, const tp_pooling *w, int64_t taps) {
    uint8_t *mask = ref_allocate(taps, 1);
    const int density = RANDOM_PICK(c->random, int, 0, 0, 20, 60, 95);
    for (int64_t tap = 0; tap < taps; tap++) {
        double distance = 0;
        for (int64_t i = TP_MAX_SPATIAL - 1, rest = tap; i >= 0; i--) {
            const int64_t kernel = w->kernel[i] > 0 ? w->kernel[i] : 1;
            distance += pow((double)(2 * (rest % kernel) + 1) / (double)kernel - 1, 2);
            rest /= kernel;
        }
        mask[tap] = (density ? random_percent(c->random, density) : distance < 1) ? 7 : 0;
    }
    mask[random_int(c->random, 0, taps - 1)] = 1;
    return mask;
}

static tp_value build(chain *c, const filter *f) {
    if (f->kind == FILTER_POOL) return tp_pool(c->graph, c->last, &f->window);
    if (f->kind == FILTER_CORRELATE)
        return tp_correlate(c->graph, c->last, new_input(c, &f->weights), &f->window);
    tp_padding padding = {.border_value = f->window.border_value};
    memcpy(padding.pad_begin, f->window.pad_begin, sizeof padding.pad_begin);
    memcpy(padding.pad_end, f->window.pad_end, sizeof padding.pad_end);
    memcpy(padding.border, f->borders, sizeof padding.border);
    return tp_pad(c->graph, c->last, &padding);
}

/* `pool` is the kind, if it is to be a pool. */
static void add_filter(chain *c, filter_kind kind, tp_pool_kind pool) {
    const ref_array *source = &c->arrays[c->count];
    const int rank = source->shape.rank;
    filter *f = &c->filters[c->count];
    *f = (filter){kind, {.kind = kind == FILTER_POOL ? pool : 0}, {0}, {{0}, NULL}};
    f->window.border = (tp_border)random_int(c->random, TP_BORDER_NONE, TP_BORDER_WRAP);
    tp_tensor kernel = {.rank = rank, .dims = {1, 1}};
    int64_t taps = 1, results = ref_count(&source->shape);
    for (int64_t k = 0, first = random_int(c->random, 0, 2); k < rank - 2; k++) {
        const int i = (int)((first + k) % (rank - 2));
        const int64_t dim = source->shape.dims[2 + i], room = MAX_WORK / results / taps;
        if (c->is_separable && kind != FILTER_PAD) {
            draw_line(c, f, i, dim, k == 0);
        } else {
            draw_axis(c, f, i, dim, room < 1 || taps > 40 ? 1 : room);
        }
        taps *= kernel.dims[2 + i] = f->window.kernel[i];
        results = results * (dim + f->window.pad_begin[i] + f->window.pad_end[i]) / dim;
        if (f->borders[i] == TP_BORDER_CONSTANT)
            f->window.border_value = RANDOM_PICK(c->random, double, 0, 2.5, -1.5);
    }
    if (kind == FILTER_POOL && pool != TP_POOL_SUM && random_percent(c->random, 60))
        f->window.footprint = draw_footprint(c, &f->window, taps);
    if (kind == FILTER_CORRELATE) {
        if (random_percent(c->random, 50)) kernel.dims[1] = source->shape.dims[1];
        f->weights =
            whole_numbers(c, &kernel, RANDOM_PICK(c->random, tp_type, TP_F32, TP_F32, TP_F16), 2);
    }
    c->last = build(c, f);
    c->arrays[++c->count] = model_forward(f, source);
}

static chain begin(scenario *s) {
    return (chain){.random = &s->random, .seed = s->seed, .graph = create_graph()};
}

static void check(chain *c, tp_isa isa) {
    random_source *r = c->random;
    const tp_compile_options options = {
        .no_fusion = random_percent(r, 10),
        .layout_policy = RANDOM_PICK(r, tp_layout_policy, TP_POLICY_AUTO, TP_POLICY_AUTO,
                                     TP_POLICY_AS_GIVEN, TP_POLICY_BLOCKED8, TP_POLICY_BLOCKED16),
        .max_isa = isa,
        .tile_bytes = RANDOM_PICK(r, size_t, 0, 0, 600, 5000, 40000),
        .no_jit = random_percent(r, 20)};
    tp_plan *plan;
    cr_assert_eq(tp_compile(test_device(), c->graph, &options, &plan), TP_OK,
                 "seed %" PRIu64 ": %s", c->seed, tp_last_error());
    char *text = explanation_of(plan, TP_EXPLAIN_TEXT);
    if (getenv("TILEPOOL_TEST_VERBOSE")) cr_log_warn("seed %" PRIu64 "\n%s", c->seed, text);
    cr_assert_eq(tp_run(plan, c->bindings, (size_t)c->port_count), TP_OK);
    for (int p = 0; p < c->port_count; p++) {
        if (!c->expected[p]) continue;
        buffer_fault fault = buffer_consume(&c->buffers[p], c->expected[p]);
        if (!*fault.text) fault = buffer_find_write(&c->buffers[p]);
        cr_assert(!*fault.text, "seed %" PRIu64 ", port %d: %s\n%s", c->seed, p, fault.text, text);
    }
    free(text);
    tp_plan_destroy(plan);
}

static void check_and_end(chain *c) {
    for (int i = 0; i < test_isas()->count; i++) check(c, test_isas()->at[i]);
    tp_graph_destroy(c->graph);
    for (int p = 0; p < c->port_count; p++) buffer_destroy(&c->buffers[p]);
    for (int f = 0; f <= c->count; f++) ref_array_destroy(&c->arrays[f]);
    for (int f = 0; f < c->count; f++) {
        ref_array_destroy(&c->filters[f].weights);
        free((void *)c->filters[f].window.footprint);
    }
}

static void add_outputs(chain *c, tp_value middle) {
    new_output(c, c->last, &c->arrays[c->count]);
    if (c->count > 1 && random_percent(c->random, 20)) new_output(c, middle, &c->arrays[1]);
}

static bool has_room(const chain *c) { return ref_count(&c->arrays[c->count].shape) < 40000; }

static void extremes(scenario *s) {
    chain c = begin(s);
    const tp_tensor shape = draw_shape(&c);
    const tp_type type = (tp_type)random_int(c.random, TP_F32, TP_U64);
    c.arrays[0] = whole_numbers(&c, &shape, random_percent(c.random, 30) ? TP_F32 : type, 250);
    if (!ref_is_integer(c.arrays[0].shape.type) && random_percent(c.random, 30))
        c.arrays[0].at[random_int(c.random, 0, ref_count(&shape) - 1)] = ref_exactly(NAN);
    tp_value middle = c.last = new_input(&c, &c.arrays[0]);
    for (int64_t left = random_int(c.random, 1, MAX_FILTERS); left > 0 && has_room(&c); left--) {
        add_filter(&c, random_percent(c.random, 25) ? FILTER_PAD : FILTER_POOL,
                   RANDOM_PICK(c.random, tp_pool_kind, TP_POOL_MAX, TP_POOL_MIN));
        if (c.count == 1) middle = c.last;
    }
    add_outputs(&c, middle);
    check_and_end(&c);
}

Test(chains, pads_maxima_and_minima) { for_each_seed(150, extremes); }

static void add_sums(chain *c, int64_t count) {
    for (; count > 0 && has_room(c); count--) {
        add_filter(c,
                   RANDOM_PICK(c->random, filter_kind, FILTER_PAD, FILTER_POOL, FILTER_CORRELATE,
                               FILTER_CORRELATE),
                   TP_POOL_SUM);
    }
}

static void sums(scenario *s) {
    chain c = begin(s);
    const tp_tensor shape = draw_shape(&c);
    const tp_type type = RANDOM_PICK(c.random, tp_type, TP_F32, TP_F32, TP_F32, TP_F64, TP_F64,
                                     TP_U8, TP_S8, TP_U16, TP_S16, TP_S32, TP_BF16);
    c.arrays[0] = whole_numbers(&c, &shape, type, 3);
    if (!ref_is_integer(type) && random_percent(c.random, 30))
        c.arrays[0].at[random_int(c.random, 0, ref_count(&shape) - 1)] = ref_exactly(NAN);
    c.last = new_input(&c, &c.arrays[0]);
    add_sums(&c, 1);
    const tp_value middle = c.last;
    add_sums(&c, random_int(c.random, 0, 1));
    add_outputs(&c, middle);
    check_and_end(&c);
}

Test(chains, sums_and_correlations) { for_each_seed(150, sums); }

/* Such correlations apply their own borders. */
static void lines(scenario *s) {
    chain c = begin(s);
    c.is_separable = true;
    const tp_tensor shape = draw_shape(&c);
    c.arrays[0] = whole_numbers(&c, &shape, random_percent(c.random, 20) ? TP_F64 : TP_F32, 3);
    if (random_percent(c.random, 30))
        c.arrays[0].at[random_int(c.random, 0, ref_count(&shape) - 1)] = ref_exactly(NAN);
    tp_value middle = c.last = new_input(&c, &c.arrays[0]);
    for (int64_t left = random_int(c.random, 1, MAX_FILTERS); left > 0; left--) {
        add_filter(&c, FILTER_CORRELATE, TP_POOL_SUM);
        if (c.count == 1) middle = c.last;
    }
    add_outputs(&c, middle);
    check_and_end(&c);
}

Test(chains, correlations_along_one_axis) { for_each_seed(200, lines); }

/* A max comes first, on numbers that all differ, since a border may change which equal tap wins. */
static void gradients(scenario *s) {
    chain c = begin(s);
    const tp_tensor shape = draw_shape(&c);
    const tp_type type = random_percent(c.random, 30) ? TP_F64 : TP_F32;
    const ref_array shuffled = ref_array_create(&shape, type, type);
    ref_range *x = shuffled.at;
    c.is_separable = random_percent(c.random, 40);
    c.arrays[0] = shuffled;
    for (int64_t i = 0; i < ref_count(&shape); i++) {
        const int64_t other = random_int(c.random, 0, i);
        x[i] = x[other], x[other] = ref_exactly((double)i - 20.25);
    }
    c.first = c.last = new_input(&c, &c.arrays[0]);
    if (!c.is_separable && random_percent(c.random, 60))
        add_filter(&c, FILTER_POOL, RANDOM_PICK(c.random, tp_pool_kind, TP_POOL_MAX, TP_POOL_MIN));
    add_sums(&c, random_int(c.random, !c.count, 2 - c.count));
    ref_array expected = whole_numbers(&c, &c.arrays[c.count].shape, type, 3);
    tp_value seed = new_input(&c, &expected), gradient;
    for (int f = c.count - 1; f >= 0; f--) {
        ref_array earlier = model_backward(&c.filters[f], &c.arrays[f], &expected);
        ref_array_destroy(&expected);
        expected = earlier;
    }
    const tp_gradient_request request = {&c.last, &seed, 1, &c.first, 1, NULL, 0, {0}};
    cr_assert_eq(tp_gradients(c.graph, &request, &gradient), TP_OK, "%s", tp_last_error());
    new_output(&c, gradient, &expected);
    check_and_end(&c);
    ref_array_destroy(&expected);
}

Test(chains, gradients) { for_each_seed(160, gradients); }
