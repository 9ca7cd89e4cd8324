/* A graph that is built anew on parts of its input, each with the halo, gives the whole result. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/checked_graph.h"
#include "tests/support/explanation.h"
#include "tests/support/refusal.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

typedef struct {
    tp_tensor shape;
    float *at;
} image;

/* Draws the same nodes for any dims, from a copy of `source`. */
typedef struct {
    random_source source;
    tp_graph *graph;
    int rank;
    tp_border border; /* of most windows */
} recipe;

static tp_border draw_border(recipe *r) {
    const tp_border any = (tp_border)random_int(&r->source, TP_BORDER_NONE, TP_BORDER_WRAP);
    return random_percent(&r->source, 85) ? r->border : any;
}

static tp_pooling draw_window(recipe *r, bool keeps_dims) {
    random_source *source = &r->source;
    tp_pooling window = {.border = draw_border(r)};
    for (int i = 0; i < r->rank - 2; i++) {
        window.kernel[i] = random_int(source, 1, 4);
        window.dilation[i] = RANDOM_PICK(source, int64_t, 1, 1, 1, 2);
        const int64_t pads = (window.kernel[i] - 1) * window.dilation[i];
        window.pad_begin[i] = random_int(source, 0, pads);
        window.pad_end[i] = pads - window.pad_begin[i];
        if (keeps_dims) continue;
        window.stride[i] = random_int(source, 1, 2);
        window.pad_begin[i] += RANDOM_PICK(source, int64_t, 0, 0, 1, 3);
        window.pad_end[i] =
            RANDOM_PICK(source, int64_t, window.pad_end[i], window.pad_end[i], pads, 0, 5, -1);
    }
    window.ceil_mode = !keeps_dims && !window.border && random_percent(source, 30);
    return window;
}

/* Every sum of these is exact, so no result depends on the order of one. */
static tp_value draw_filter(recipe *r, tp_value x, bool keeps_dims) {
    tp_pooling window = draw_window(r, keeps_dims);
    window.kind =
        RANDOM_PICK(&r->source, tp_pool_kind, TP_POOL_MAX, TP_POOL_MIN, TP_POOL_SUM, TP_POOL_SUM);
    uint8_t mask[64] = {1};
    for (int i = 1; i < 64; i++) mask[i] = random_percent(&r->source, 60);
    if (window.kind != TP_POOL_SUM && random_percent(&r->source, 25)) window.footprint = mask;
    const tp_value pooled = tp_pool(r->graph, x, &window);
    return tp_eltwise(r->graph, pooled, TP_CLIP, -50000, 50000);
}

static tp_value draw_step(recipe *r, tp_value x) {
    random_source *source = &r->source;
    int order[TP_MAX_RANK] = {0, 1, 2, 3, 4};
    tp_padding padding = {0};
    switch (random_int(source, 0, 9)) {
    case 0:
        for (int i = 0; i < r->rank - 2; i++) {
            padding.pad_begin[i] = random_int(source, 0, 4);
            padding.pad_end[i] = random_int(source, 0, 4);
            padding.border[i] = draw_border(r);
        }
        return tp_pad(r->graph, x, &padding);
    case 1: order[1] = r->rank - 1, order[r->rank - 1] = 1; return tp_permute(r->graph, x, order);
    case 2:
        return tp_reduce(r->graph, x, TP_REDUCE_MAX, 1U << random_int(source, 0, r->rank - 1),
                         TP_F32);
    case 3:
    case 4: return tp_binary(r->graph, x, draw_filter(r, x, true), TP_SUB);
    case 5:
    case 6: return draw_filter(r, x, false);
    default: return draw_filter(r, x, true);
    }
}

/* Returns an image with no elements if some window does not fit. */
static image evaluate(recipe r, const image *input, tp_halo_info *halo) {
    r.graph = create_graph();
    const tp_value x = tp_input(r.graph, &input->shape);
    tp_value y = x;
    for (int64_t i = random_int(&r.source, 1, 3); i > 0; i--) y = draw_step(&r, y);
    y = tp_output(r.graph, y, &(tp_tensor){.layout = TP_NCSP});
    image result = {0};
    if (tp_describe(r.graph, y, &result.shape) == TP_OK) {
        if (halo) REQUIRE_OK(tp_halo(r.graph, y, x, halo));
        result.at = ref_allocate(ref_count(&result.shape), sizeof(float));
        const tp_binding bindings[] = {{x, input->at, tp_tensor_bytes(&input->shape), 0},
                                       {y, result.at, tp_tensor_bytes(&result.shape), 0}};
        tp_plan *plan = must_compile(r.graph, &(tp_compile_options){.no_jit = 1});
        if (getenv("TILEPOOL_TEST_VERBOSE")) {
            char *text = explanation_of(plan, TP_EXPLAIN_TEXT);
            (void)fputs(text, stderr);
            free(text);
        }
        REQUIRE_OK(tp_run(plan, bindings, 2));
        tp_plan_destroy(plan);
    }
    tp_graph_destroy(r.graph);
    return result;
}

/* Places outside the axis come from its other end. */
static image part_of(const image *whole, int axis, int64_t begin, int64_t end) {
    image part = *whole;
    const int64_t dim = whole->shape.dims[axis];
    part.shape.dims[axis] = end - begin;
    part.at = ref_allocate(ref_count(&part.shape), sizeof(float));
    int64_t place[TP_MAX_RANK] = {0}, theirs[TP_MAX_RANK];
    for (int64_t i = 0; i < ref_count(&part.shape); i++, next_place(&part.shape, place)) {
        memcpy(theirs, place, sizeof theirs);
        theirs[axis] = ((begin + place[axis]) % dim + dim) % dim;
        part.at[i] = whole->at[index_of(&whole->shape, theirs)];
    }
    return part;
}

static int64_t parts_with_cuts;

/* The part from `begin`, a multiple of the stride, to `end` gives the places that start in it. */
static void check_part(const scenario *s, const recipe *r, const image *input, const image *whole,
                       const tp_halo_info *halo, int axis, int64_t begin, int64_t end) {
    const int64_t dim = input->shape.dims[axis], stride = halo->stride[axis];
    const int along = halo->axis[axis];
    const int64_t places = whole->shape.dims[along], first = begin / stride;
    const int64_t last =
        end == dim || (end + stride - 1) / stride > places ? places : (end + stride - 1) / stride;
    if (first >= last) return;
    int64_t from = begin - (halo->before[axis] + stride - 1) / stride * stride;
    int64_t to = end + halo->after[axis];
    if (!halo->wraps[axis]) from = from < 0 ? 0 : from, to = to > dim ? dim : to;
    const image part = part_of(input, axis, from, to), result = evaluate(*r, &part, NULL);
    REQUIRE(result.at && result.shape.dims[along] >= last - from / stride,
            "seed %" PRIu64 ": a part's result is too short", s->seed);
    const image got = part_of(&result, along, first - from / stride, last - from / stride);
    const image wanted = part_of(whole, along, first, last);
    bool same = !memcmp(got.shape.dims, wanted.shape.dims, sizeof got.shape.dims);
    for (int64_t i = 0; same && i < ref_count(&got.shape); i++) same = got.at[i] == wanted.at[i];
    REQUIRE(same,
            "seed %" PRIu64 ": axis %d, part [%" PRId64 ", %" PRId64 "), halo %" PRId64
            " and %" PRId64 ", stride %" PRId64,
            s->seed, axis, begin, end, halo->before[axis], halo->after[axis], stride);
    parts_with_cuts += from != 0 || to != dim;
    free(part.at), free(result.at), free(got.at), free(wanted.at);
}

static void cut_into_parts(scenario *s) {
    random_source *source = &s->random;
    image input = {{TP_F32, .rank = (int)RANDOM_PICK(source, int, 3, 3, 4, 4, 5)}, NULL};
    const int rank = input.shape.rank;
    const int axis = random_percent(source, 80) ? (int)random_int(source, 2, rank - 1)
                                                : (int)random_int(source, 0, 1);
    for (int i = 0; i < rank; i++)
        input.shape.dims[i] = i == axis ? random_int(source, 2, 40)
                              : i < 2   ? 2
                                        : random_int(source, 3, 6);
    input.at = ref_allocate(ref_count(&input.shape), sizeof(float));
    for (int64_t i = 0; i < ref_count(&input.shape); i++)
        input.at[i] = (float)random_int(source, -99, 99);
    const recipe r = {{random_bits(source), NULL, NULL},
                      NULL,
                      rank,
                      (tp_border)random_int(source, TP_BORDER_NONE, TP_BORDER_WRAP)};
    tp_halo_info halo;
    const image whole = evaluate(r, &input, &halo);
    const int64_t dim = input.shape.dims[axis];
    for (int64_t begin = 0, end; whole.at && !halo.is_whole[axis] && begin < dim; begin = end) {
        /* The parts at the two ends are often as short as can be. */
        const int64_t stride = halo.stride[axis], rest = (dim - begin - 1) / stride;
        end = begin + stride * RANDOM_PICK(source, int64_t, 1, 2, 7, rest + !rest);
        check_part(s, &r, &input, &whole, &halo, axis, begin, end < dim ? end : dim);
    }
    free(input.at), free(whole.at);
}

Test(halo, parts_give_the_whole_result) {
    for_each_seed(700, cut_into_parts);
    if (scaled(700) >= 70 && !getenv("TILEPOOL_TEST_SEED"))
        cr_expect_gt(parts_with_cuts, scaled(700));
}

static tp_graph *graph;
static tp_value x;

static void start(void) {
    graph = create_graph();
    x = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {2, 3, 60, 80}});
}

static void finish(void) { tp_graph_destroy(graph); }

TestSuite(halo_of, .init = start, .fini = finish);

static tp_halo_info halo_of(tp_value value) {
    tp_halo_info halo;
    REQUIRE_OK(tp_halo(graph, value, x, &halo));
    return halo;
}

static unsigned whole_axes(tp_value value) {
    const tp_halo_info halo = halo_of(value);
    unsigned axes = 0;
    for (int axis = 0; axis < TP_MAX_RANK; axis++) axes |= (unsigned)halo.is_whole[axis] << axis;
    return axes;
}

Test(halo_of, a_filter_is_its_radius_under_every_border) {
    const tp_value weights = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 1, 5, 3}});
    for (tp_border border = TP_BORDER_NONE; border <= TP_BORDER_WRAP; border++) {
        const tp_pooling window = {
            .kernel = {5, 3}, .pad_begin = {2, 1}, .pad_end = {2, 1}, .border = border};
        const tp_value y = tp_correlate(graph, tp_pool(graph, x, &window), weights, &window);
        const tp_halo_info halo = halo_of(tp_binary(graph, x, y, TP_SUB));
        for (int axis = 0; axis < 4; axis++) {
            const int64_t radius = axis == 2 ? 4 : axis == 3 ? 2 : 0;
            cr_expect(!halo.is_whole[axis] && halo.axis[axis] == axis && halo.stride[axis] == 1);
            cr_expect(halo.before[axis] == radius && halo.after[axis] == radius, "border %d",
                      border);
            cr_expect_eq(halo.wraps[axis], border == TP_BORDER_WRAP && axis >= 2);
        }
    }
}

Test(halo_of, a_pyramid_has_its_stride_and_follows_permutes) {
    const tp_pooling half = {TP_POOL_LP, .kernel = {2, 2}, .stride = {2, 2}};
    const tp_value y = tp_pool(graph, tp_pool(graph, x, &half), &half);
    const tp_halo_info halo = halo_of(tp_permute(graph, y, (int[]){0, 2, 3, 1}));
    cr_expect(halo.stride[2] == 4 && halo.before[2] == 0 && halo.after[2] == 3);
    cr_expect(halo.axis[1] == 3 && halo.axis[2] == 1 && halo.axis[3] == 2);
}

Test(halo_of, what_depends_on_more_than_neighbours_is_whole) {
    const tp_value squares = tp_eltwise(graph, x, TP_SQUARE, 0, 0);
    for (unsigned axes = 0; axes < 16; axes++) {
        cr_expect_eq(whole_axes(tp_reduce(graph, x, TP_REDUCE_MAX, axes, TP_F32)), axes);
        const tp_value mean = tp_reduce(graph, squares, TP_REDUCE_MEAN, axes, TP_F32);
        cr_expect_eq(whole_axes(tp_binary(graph, x, mean, TP_SUB)), axes);
    }
    cr_expect_eq(whole_axes(tp_slice(graph, x, 2, 1, 50)), 4);
    cr_expect_eq(whole_axes(tp_concat(graph, (tp_value[]){x, squares}, 2, 1)), 2);
    cr_expect_eq(whole_axes(tp_reshape(graph, x, 3, (int64_t[]){2, 180, 80})), 6);
    cr_expect_eq(
        whole_axes(tp_pool(
            graph, x, &(tp_pooling){.window_rule = TP_WINDOW_ADAPTIVE, .output_size = {6, 8}})),
        12);
    tp_value indices;
    tp_pool_with_indices(graph, x, &(tp_pooling){.kernel = {2, 2}}, TP_INDEX_TENSOR, &indices);
    cr_expect_eq(whole_axes(indices), 15);
    const tp_pooling wrap = {
        .kernel = {3, 1}, .pad_begin = {1}, .pad_end = {1}, .border = TP_BORDER_WRAP};
    const tp_pooling plain = {.kernel = {3, 3}, .pad_begin = {1, 1}, .pad_end = {1, 1}};
    cr_expect_eq(whole_axes(tp_pool(graph, tp_pool(graph, x, &wrap), &plain)), 4);
}

Test(halo_of, bad_calls_are_refused) {
    const tp_value y = tp_eltwise(graph, x, TP_ABS, 0, 0);
    tp_halo_info halo;
    EXPECT_INVALID(tp_halo(NULL, y, x, &halo), "graph");
    EXPECT_INVALID(tp_halo(graph, y, x, NULL), "halo");
    EXPECT_INVALID(tp_halo(graph, (tp_value){0}, x, &halo), "value");
    EXPECT_INVALID(tp_halo(graph, y, y, &halo), "input");
    EXPECT_INVALID(tp_halo(graph, y, (tp_value){x.id << 1}, &halo), "input");
    EXPECT_INVALID(tp_halo(graph, tp_permute(graph, x, NULL), x, &halo), "order");
}
