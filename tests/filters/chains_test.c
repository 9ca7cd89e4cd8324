/* Random chains of pads, bordered pools, footprints and correlations, against the model. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/filters/model.h"
#include "tests/support/checked_graph.h"
#include "tests/support/suite.h"

enum { MAX_FILTERS = 3, MAX_WORK = 1500000 };

typedef struct {
    random_source *random;
    checked_graph *checked;
    int count;
    bool is_separable; /* each window lies along one axis, with short pads */
    filter filters[MAX_FILTERS];
    int values[MAX_FILTERS + 1]; /* the source of each filter, and the last result */
} chain;

static const checked_value *value_at(const chain *c, int i) {
    return &c->checked->at[c->values[i]];
}

/* The graph takes the array. */
static int new_input(chain *c, ref_array numbers) {
    return checked_input(c->checked, draw_storage(c->random, numbers.shape), numbers);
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
    tp_graph *graph = c->checked->graph;
    const tp_value last = value_at(c, c->count)->value;
    if (f->kind == FILTER_POOL) return tp_pool(graph, last, &f->window);
    if (f->kind == FILTER_CORRELATE)
        return tp_correlate(graph, last, c->checked->at[new_input(c, f->weights)].value,
                            &f->window);
    tp_padding padding = {.border_value = f->window.border_value};
    memcpy(padding.pad_begin, f->window.pad_begin, sizeof padding.pad_begin);
    memcpy(padding.pad_end, f->window.pad_end, sizeof padding.pad_end);
    memcpy(padding.border, f->borders, sizeof padding.border);
    return tp_pad(graph, last, &padding);
}

/* `pool` is the kind, if it is to be a pool. */
static void add_filter(chain *c, filter_kind kind, tp_pool_kind pool) {
    const ref_array *source = &value_at(c, c->count)->expected;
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
    const int result = checked_add(c->checked, build(c, f), model_forward(f, source));
    c->values[++c->count] = result;
}

static chain begin(scenario *s) {
    return (chain){.random = &s->random, .checked = checked_create(s)};
}

/* A float source may have one NaN. */
static void add_source(chain *c, tp_type type, int64_t limit) {
    const tp_tensor shape = draw_shape(c);
    const ref_array numbers = whole_numbers(c, &shape, type, limit);
    if (!ref_is_integer(type) && random_percent(c->random, 30))
        numbers.at[random_int(c->random, 0, ref_count(&shape) - 1)] = ref_exactly(NAN);
    c->values[0] = new_input(c, numbers);
}

static void check_and_end(chain *c) {
    checked_run_on_every_isa(c->checked);
    for (int f = 0; f < c->count; f++) free((void *)c->filters[f].window.footprint);
}

static void check_outputs(chain *c) {
    checked_drawn_output(c->checked, c->values[c->count]);
    if (c->count > 1 && random_percent(c->random, 20))
        checked_drawn_output(c->checked, c->values[1]);
    check_and_end(c);
}

static bool has_room(const chain *c) {
    return ref_count(&value_at(c, c->count)->expected.shape) < 40000;
}

static void extremes(scenario *s) {
    chain c = begin(s);
    const tp_type type = (tp_type)random_int(c.random, TP_F32, TP_U64);
    add_source(&c, random_percent(c.random, 30) ? TP_F32 : type, 250);
    for (int64_t left = random_int(c.random, 1, MAX_FILTERS); left > 0 && has_room(&c); left--) {
        add_filter(&c, random_percent(c.random, 25) ? FILTER_PAD : FILTER_POOL,
                   RANDOM_PICK(c.random, tp_pool_kind, TP_POOL_MAX, TP_POOL_MIN));
    }
    check_outputs(&c);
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
    const tp_type type = RANDOM_PICK(c.random, tp_type, TP_F32, TP_F32, TP_F32, TP_F64, TP_F64,
                                     TP_U8, TP_S8, TP_U16, TP_S16, TP_S32, TP_BF16);
    add_source(&c, type, 3);
    add_sums(&c, random_int(c.random, 1, 2));
    check_outputs(&c);
}

Test(chains, sums_and_correlations) { for_each_seed(150, sums); }

/* Such correlations apply their own borders. */
static void lines(scenario *s) {
    chain c = begin(s);
    c.is_separable = true;
    add_source(&c, random_percent(c.random, 20) ? TP_F64 : TP_F32, 3);
    for (int64_t left = random_int(c.random, 1, MAX_FILTERS); left > 0; left--)
        add_filter(&c, FILTER_CORRELATE, TP_POOL_SUM);
    check_outputs(&c);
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
    for (int64_t i = 0; i < ref_count(&shape); i++) {
        const int64_t other = random_int(c.random, 0, i);
        x[i] = x[other], x[other] = ref_exactly((double)i - 20.25);
    }
    c.values[0] = new_input(&c, shuffled);
    if (!c.is_separable && random_percent(c.random, 60))
        add_filter(&c, FILTER_POOL, RANDOM_PICK(c.random, tp_pool_kind, TP_POOL_MAX, TP_POOL_MIN));
    add_sums(&c, random_int(c.random, !c.count, 2 - c.count));
    const checked_value *last = value_at(&c, c.count);
    ref_array expected = whole_numbers(&c, &last->expected.shape, type, 3);
    const tp_value seed = c.checked->at[new_input(&c, expected)].value;
    for (int f = c.count - 1; f >= 0; f--) {
        const ref_array earlier =
            model_backward(&c.filters[f], &value_at(&c, f)->expected, &expected);
        if (f < c.count - 1) ref_array_destroy(&expected); /* the graph has the seed's */
        expected = earlier;
    }
    const tp_value gradient =
        gradient_of_sum(c.checked->graph, last->value, seed, value_at(&c, 0)->value);
    checked_drawn_output(c.checked, checked_add(c.checked, gradient, expected));
    check_and_end(&c);
}

Test(chains, gradients) { for_each_seed(160, gradients); }
