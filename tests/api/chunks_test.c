/* Long reductions, which go in chunks: their results, their bits, and the shape of their plans. */
#include <criterion/criterion.h>
#include <string.h>

#include "tests/reference/sum.h"
#include "tests/support/draw.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

/* A window is long if it has this many bytes in the channels that share a block or a line. A pool
 * of an input may stay whole if it has ample windows. */
enum { LONG_WINDOW = 512 << 10, AMPLE_WINDOWS = 8 };

static char text[1 << 16];

static bool has_chunks(const tp_plan *plan) {
    cr_assert_eq(tp_plan_explain(plan, TP_EXPLAIN_TEXT, text, sizeof text, NULL), TP_OK);
    return strstr(text, "combined") != NULL;
}

static int64_t bytes_of(tp_type type) { return (int64_t)ref_type_bytes(type); }

/* Gives the channels that share a block or a line. */
static int64_t joint_channels(const tp_tensor *shape) {
    const int64_t channels = shape->layout == TP_BLOCKED8    ? 8
                             : shape->layout == TP_BLOCKED16 ? 16
                             : shape->layout == TP_NSPC      ? shape->dims[1]
                                                             : 1;
    return (int64_t)fmin((double)channels, 64.0 / (double)bytes_of(shape->type));
}

static double long_taps(const tp_tensor *shape) {
    return LONG_WINDOW / (double)(joint_channels(shape) * bytes_of(shape->type));
}

/* Gives axis i a few windows of at least `kernel` real taps, and returns how many. */
static int64_t draw_windows(random_source *random, tp_tensor *shape, tp_pooling *pooling, int i,
                            int64_t kernel, int64_t max_windows) {
    const int64_t windows =
        pooling->window_rule == TP_WINDOW_GLOBAL ? 1 : random_int(random, 1, max_windows);
    int64_t *size = &shape->dims[2 + i];
    *size = windows * kernel;
    if (pooling->window_rule == TP_WINDOW_ADAPTIVE) {
        pooling->output_size[i] = windows;
        *size += random_int(random, 0, windows - 1);
    } else if (pooling->window_rule == TP_WINDOW_PADDED) {
        pooling->kernel[i] = kernel;
        pooling->stride[i] = kernel + RANDOM_PICK(random, int64_t, 0, 0, 1);
        pooling->pad_begin[i] = random_percent(random, 25) ? random_int(random, 0, kernel - 1) : 0;
        pooling->ceil_mode = true;
    }
    return windows;
}

/* Each axis takes a random share of the window, so some have short rows, or none. */
static tp_pooling draw_long_window(random_source *random, tp_tensor *shape) {
    tp_pooling pooling = {.window_rule = RANDOM_PICK(random, tp_window_rule, TP_WINDOW_GLOBAL,
                                                     TP_WINDOW_ADAPTIVE, TP_WINDOW_PADDED)};
    double taps = long_taps(shape) * random_real(random, 1, 1.2);
    const int axes = shape->rank - 2, first = (int)random_int(random, 0, axes - 1);
    int64_t max_windows =
        (int64_t)fmin(fmax(5e5 / taps / (double)(shape->dims[0] * shape->dims[1]), 1), 6);
    for (int left = axes; left > 0; left--) {
        const double share = left == 1                    ? 1
                             : random_percent(random, 25) ? 0
                                                          : random_real(random, 0, 1);
        const int64_t kernel = (int64_t)ceil(pow(taps, share));
        taps = fmax(taps / (double)kernel, 1);
        max_windows /=
            draw_windows(random, shape, &pooling, (first + left) % axes, kernel, max_windows);
    }
    return pooling;
}

/* One special tap in a window shows more than many, which hide each other. */
static void plant_special_values(scenario *s, int input) {
    ref_array *values = &s->values[input];
    for (int64_t left = random_int(&s->random, 0, 3); left > 0; left--) {
        const double x = RANDOM_PICK(&s->random, double, NAN, NAN, INFINITY, -INFINITY, 1e30);
        const int64_t last = ref_count(&values->shape) - 1;
        const int64_t at =
            RANDOM_PICK(&s->random, int64_t, 0, last, random_int(&s->random, 0, last));
        values->at[at] = ref_round_range(ref_exactly(x), values->shape.type, TP_OVERFLOW_SPECIAL);
    }
}

static tp_pooling draw_long_pooling(random_source *random, tp_tensor *shape, tp_pool_kind kind) {
    tp_pooling pooling = draw_long_window(random, shape);
    pooling.kind = kind;
    if (kind == TP_POOL_LP) pooling.p = RANDOM_PICK(random, float, 2, 1, 3, 0.7F);
    if (kind != TP_POOL_LP && random_percent(random, 30)) pooling.nan = TP_NAN_IGNORE;
    if (kind != TP_POOL_LP && kind != TP_POOL_MAX && random_percent(random, 30))
        pooling.divisor = RANDOM_PICK(random, int64_t, 1, 2, 1000, INT64_C(1) << 40);
    if (random_percent(random, 50))
        pooling.type = random_percent(random, 50) ? TP_F32 : draw_any_type(random);
    if (kind == TP_POOL_LP && ref_precision(shape->type, pooling.type) == TP_F64)
        pooling.p = RANDOM_PICK(random, float, 2, 1);
    return pooling;
}

/* Returns whether the pool must go in chunks. */
static bool add_long_pool(scenario *s, tp_pool_kind kind, bool has_indices) {
    random_source *random = &s->random;
    tp_tensor shape = {.type = random_percent(random, 40) ? TP_F32
                               : kind == TP_POOL_MAX      ? draw_any_type(random)
                                                          : draw_type(random),
                       .layout = draw_dense_layout(random),
                       .rank = (int)random_int(random, 3, 5),
                       .dims = {RANDOM_PICK(random, int64_t, 1, 1, 1, 2),
                                RANDOM_PICK(random, int64_t, 1, 2, 3, 8, 19, 35, 67, 130)}};
    while (shape.dims[1] > 1 && long_taps(&shape) * (double)(shape.dims[0] * shape.dims[1]) > 6e5)
        shape.dims[1] /= 2;
    const tp_pooling pooling = draw_long_pooling(random, &shape, kind);
    const int input = add_input(s, shape, (data_kind)random_int(random, DATA_RANDOM, DATA_OFFSET));
    int value = input;
    plant_special_values(s, value);
    if (random_percent(random, 40)) {
        value = ref_is_long(shape.type) ? add_binary(s, value, value, TP_MAX)
                                        : add_eltwise(s, value, TP_ABS, 0, 0);
        if (random_percent(random, 50)) add_output(s, value);
    }
    if (random_percent(random, 15)) {
        tp_pooling sliding = {.kind = TP_POOL_MAX, .window_rule = TP_WINDOW_SAME_UPPER};
        for (int axis = 2; axis < shape.rank; axis++) sliding.kernel[axis - 2] = 1;
        sliding.kernel[random_int(random, 0, shape.rank - 3)] = 2;
        value = add_pool(s, value, sliding);
    }
    const tp_index_format format =
        RANDOM_PICK(random, tp_index_format, TP_INDEX_WINDOW, TP_INDEX_PLANE);
    const int pool = has_indices ? add_pool_with_indices(s, value, pooling, format)
                                 : add_pool(s, value, pooling);
    if (has_indices) add_output(s, pool + 1);
    const int output = add_output(s, pool);
    const int64_t groups = (shape.dims[1] - 1) / joint_channels(&shape) + 1;
    const int64_t windows = ref_count(&s->values[output].shape) / shape.dims[1] * groups;
    s->views = random_percent(random, 50);
    draw_layouts(s, shape.layout);
    s->nodes[0].tensor = shape;
    if (s->views && shape.layout == TP_NCSP) draw_view(random, &s->nodes[0].tensor);
    if (has_indices && bytes_of(shape.type) == 8) return false;
    return value != input || windows < AMPLE_WINDOWS;
}

/* Checks the scenario with drawn options, and that other threads and tiles give the same bits. */
static void check_in_chunks(scenario *s, bool must_split) {
    tp_device *others = create_device((int)random_int(&s->random, 3, 9));
    for (int turn = 0; turn < 2; turn++) {
        draw_options(s);
        s->options.max_isa = draw_isa(&s->random);
        trial *t = trial_open(s, test_device());
        trial_require(t, has_chunks(t->plan) || !must_split, "the reduction has no chunks");
        trial_run(t);
        const uint64_t digest = trial_digest(t);
        trial_verify(t);
        s->options.tile_bytes = RANDOM_PICK(&s->random, size_t, 0, 1, 100000, 1 << 30);
        trial_compile(t, others);
        trial_run(t);
        trial_require(t, trial_digest(t) == digest, "the bits follow the threads or the tiles");
        trial_close(t);
    }
    tp_device_destroy(others);
}

#define PROPERTY(name, kind, has_indices, cases)                                                   \
    static void name(scenario *s) { check_in_chunks(s, add_long_pool(s, kind, has_indices)); }     \
    Test(chunks, name) { for_each_seed(cases, name); }

PROPERTY(maxima, TP_POOL_MAX, false, 60)
PROPERTY(maxima_with_indices, TP_POOL_MAX, true, 60)
PROPERTY(averages, TP_POOL_AVG_EXCLUDE_PAD, false, 50)
PROPERTY(averages_that_count_pads, TP_POOL_AVG_INCLUDE_PAD, false, 25)
PROPERTY(norms, TP_POOL_LP, false, 10)

static const tp_pooling GLOBAL_AVERAGE = {.kind = TP_POOL_AVG_EXCLUDE_PAD,
                                          .window_rule = TP_WINDOW_GLOBAL};

static void verify_with_chunks(scenario *s) {
    trial *t = trial_open(s, test_device());
    trial_require(t, has_chunks(t->plan), "the reduction has no chunks");
    trial_run(t);
    trial_verify(t);
    trial_close(t);
}

/* Averages one row that repeats these values, and expects exactly this result. */
static void expect_cycle(tp_pooling pooling, tp_type type, int64_t length, const double *cycle,
                         int64_t period, double expected) {
    scenario *s = scenario_create(1);
    const tp_tensor shape = {.type = type, .rank = 3, .dims = {1, 1, length}};
    const int row = add_input(s, shape, DATA_FLAT);
    fill_cycle(&s->values[row], cycle, period);
    const int output = add_output(s, add_pool(s, row, pooling));
    s->values[output].at[0] = ref_exactly(expected);
    for (int i = 0; i < test_isas()->count; i++) {
        s->options.max_isa = test_isas()->at[i];
        verify_with_chunks(s);
    }
    scenario_destroy(s);
}

static void expect_average(tp_type type, int64_t length, const double cycle[2], double expected) {
    expect_cycle(GLOBAL_AVERAGE, type, length, cycle, 2, expected);
}

Test(chunks, the_quotient_of_an_exact_sum_is_correctly_rounded) {
    expect_average(TP_F32, 300007, (double[]){1, 1}, 1);
    expect_average(TP_F32, 300007, (double[]){1, 0}, (float)(150004.0 / 300007));
    expect_average(TP_F32, 300007, (double[]){0x1p-149, 0x1p-149}, 0x1p-149);
}

Test(chunks, an_average_is_finite_though_its_sum_is_not) {
    expect_average(TP_F32, 300000, (double[]){0x1p127, 0x1p127}, 0x1p127);
    expect_average(TP_F32, 300000, (double[]){0x1p127, -0x1p127}, 0);
    expect_average(TP_BF16, 300000, (double[]){-0x1p127, -0x1p126}, -0x1.8p126);
}

/* The terms add up to FLT_MAX. Those that lie 64 apart meet in f32, where their sums round up. */
Test(chunks, rounding_does_not_carry_a_sum_out_of_range) {
    static const double shortfalls[] = {0, 1, 0, 1, 0, 1, 0, 5};
    double cycle[64 * COUNT_OF(shortfalls)];
    for (size_t i = 0; i < COUNT_OF(cycle); i++) cycle[i] = 0x1p111 - shortfalls[i / 64] * 0x1p87;
    tp_pooling sum = GLOBAL_AVERAGE;
    sum.divisor = 1;
    expect_cycle(sum, TP_F32, 1 << 17, cycle, COUNT_OF(cycle), 0x1p128 - 0x1p104);
}

Test(chunks, integer_averages_round_half_to_even) {
    expect_average(TP_U8, 600000, (double[]){254, 255}, 254);
    expect_average(TP_U8, 600001, (double[]){255, 254}, 255);
    expect_average(TP_S8, 600000, (double[]){-128, -127}, -128);
    /* This sum is past 2^53. */
    expect_average(TP_S32, 4400001, (double[]){INT32_MAX, INT32_MAX - 1}, INT32_MAX);
}

/* The first and last windows are short, so they end with empty chunks. */
Test(chunks, of_equal_taps_the_first_real_one_wins) {
    static const double fills[] = {-INFINITY, NAN, INFINITY};
    for (size_t i = 0; i < 2 * COUNT_OF(fills); i++) {
        scenario *s = scenario_create(1);
        const int row =
            add_input(s, (tp_tensor){TP_F32, .rank = 3, .dims = {1, 1, 200000}}, DATA_FLAT);
        fill_cycle(&s->values[row], &fills[i / 2], 1);
        const tp_pooling pooling = {.kernel = {140000},
                                    .stride = {140000},
                                    .pad_begin = {100000},
                                    .pad_end = {120000},
                                    .nan = i % 2 ? TP_NAN_IGNORE : TP_NAN_PROPAGATE};
        const int pool = add_pool_with_indices(s, row, pooling, TP_INDEX_WINDOW);
        add_output(s, pool), add_output(s, pool + 1);
        verify_with_chunks(s);
        scenario_destroy(s);
    }
}

static tp_plan *compile(tp_graph *graph, tp_device *device, size_t tile_bytes) {
    tp_plan *plan = NULL;
    cr_assert_eq(tp_compile(device, graph, &(tp_compile_options){.tile_bytes = tile_bytes}, &plan),
                 TP_OK, "%s", tp_last_error());
    return plan;
}

/* Gives the gradient of an operand of this shape, which broadcasts over `terms`. */
static tp_value sum_of(tp_graph *graph, tp_value terms, const tp_tensor *shape, tp_value *operand) {
    *operand = tp_input(graph, shape);
    return gradient_of_sum(graph, tp_binary(graph, terms, *operand, TP_ADD), terms, *operand);
}

static ref_array expected_sums(const ref_array *terms, const tp_tensor *kept) {
    ref_array sums = ref_array_create(kept, TP_F32, TP_F32);
    const int64_t *dims = terms->shape.dims, pixels = dims[2] * dims[3];
    for (int64_t i = 0; i < ref_count(kept); i++) {
        const int64_t image = i / pixels / kept->dims[1], channel = i / pixels % kept->dims[1];
        ref_sum sum = {0};
        for (int64_t n = image; n <= image + dims[0] - kept->dims[0]; n++) {
            for (int64_t c = channel; c <= channel + dims[1] - kept->dims[1]; c++)
                ref_sum_add(&sum, terms->at[(n * dims[1] + c) * pixels + i % pixels]);
        }
        sums.at[i] =
            ref_round_range(ref_sum_divided(sum, 1, 1, false), TP_F32, TP_OVERFLOW_SPECIAL);
    }
    return sums;
}

static void check_sums(scenario *s, tp_tensor shape, tp_tensor kept, bool in_chunks) {
    random_source *random = &s->random;
    const int input =
        add_input(s, shape, RANDOM_PICK(random, data_kind, DATA_RANDOM, DATA_FLAT, DATA_OFFSET));
    plant_special_values(s, input);
    ref_array expected = expected_sums(&s->values[input], &kept);
    buffer terms = buffer_create(&shape, AGAINST_END), unread = buffer_create(&kept, AGAINST_END);
    buffer sums[] = {buffer_create(&kept, AGAINST_END), buffer_create(&kept, AGAINST_END)};
    buffer_write(&terms, &s->values[input]);

    tp_graph *graph = create_graph();
    tp_value x = tp_input(graph, &shape), operand;
    const tp_value y = tp_output(graph, sum_of(graph, x, &kept, &operand), &kept);
    for (size_t i = 0; i < COUNT_OF(sums); i++) {
        tp_plan *plan = compile(graph, test_device(), i);
        const tp_binding bindings[] = {
            {.value = x, .data = terms.data, .bytes = terms.bytes},
            {.value = operand, .data = unread.data, .bytes = unread.bytes},
            {.value = y, .data = sums[i].data, .bytes = sums[i].bytes}};
        cr_assert_eq(has_chunks(plan), in_chunks, "%s", text);
        cr_assert_eq(tp_run(plan, bindings, COUNT_OF(bindings)), TP_OK, "%s", tp_last_error());
        tp_plan_destroy(plan);
    }
    cr_assert_eq(memcmp(sums[0].data, sums[1].data, sums[0].bytes), 0, "%s", text);
    const buffer_fault fault = buffer_verify(&sums[0], &expected);
    cr_assert(!fault.text[0], "%s\n%s", fault.text, text);
    tp_graph_destroy(graph);
    ref_array_destroy(&expected);
    buffer_destroy(&terms), buffer_destroy(&unread);
    buffer_destroy(&sums[0]), buffer_destroy(&sums[1]);
}

static void images(scenario *s) {
    random_source *random = &s->random;
    tp_tensor shape = {
        .type = TP_F32,
        .layout = draw_dense_layout(random),
        .rank = 4,
        .dims = {random_int(random, 1024, 7000), RANDOM_PICK(random, int64_t, 1, 3, 4, 8, 19),
                 random_int(random, 1, 2), RANDOM_PICK(random, int64_t, 1, 1, 2, 5)}};
    if (random_percent(random, 10)) shape.dims[0] = 1025, shape.dims[3] = 1100 / shape.dims[1];
    tp_tensor image = shape;
    image.dims[0] = 1;
    check_sums(s, shape, image, true);
}

Test(chunks, sums_over_images) { for_each_seed(60, images); }

/* Sums that are too short for chunks, over the images, the channels or both. Their terms are dense
 * in some tiles and gathered in others, which may not change a bit. */
static void short_sums(scenario *s) {
    random_source *random = &s->random;
    tp_tensor shape = {.type = TP_F32, .layout = draw_dense_layout(random), .rank = 4};
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = RANDOM_PICK(random, int64_t, 1, 2, 3, 9, axis == 3 ? 40 : 17);
    if (ref_count(&shape) < 200)
        shape.dims[random_int(random, 0, 1)] = random_int(random, 90, 1000);
    tp_tensor kept = shape;
    const int64_t summed = random_int(random, 1, 3);
    for (int axis = 0; axis < 2; axis++)
        if (summed >> axis & 1) kept.dims[axis] = 1;
    check_sums(s, shape, kept, false);
}

Test(chunks, sums_that_stay_whole) { for_each_seed(300, short_sums); }

/* The source, of so many f32 elements, is read once, by many tiles, and is kept nowhere. */
static void expect_shared_out(tp_graph *graph, int64_t elements) {
    tp_plan *plan = compile(graph, test_device(), 1 << 20);
    const uint64_t bytes = (uint64_t)elements * sizeof(float);
    const tp_plan_info info = plan_info_of(plan);
    cr_expect(has_chunks(plan) && info.tiles >= 16 && info.arena_bytes < bytes / 100 &&
                  info.scratch_bytes < 2 << 20 && info.bytes_moved < bytes + bytes / 50,
              "%s", text);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}

Test(chunks, one_large_image_has_many_tiles_and_fuses_with_its_producer) {
    static const struct {
        tp_tensor shape;
        int64_t bins;
    } cases[] = {{{.rank = 4, .dims = {1, 1, 4096, 4096}}, 1},
                 {{.rank = 4, .dims = {2, 3, 2048, 2048}}, 1},
                 {{.rank = 3, .dims = {1, 1, 20000000}}, 3},
                 {{.layout = TP_NSPC, .rank = 3, .dims = {1, 16, 300000}}, 1},
                 {{.layout = TP_NSPC, .rank = 4, .dims = {1, 3, 2048, 2048}}, 1},
                 {{.layout = TP_NSPC, .rank = 4, .dims = {1, 32, 1024, 1024}}, 1},
                 {{.layout = TP_BLOCKED16, .rank = 5, .dims = {1, 16, 100, 100, 100}}, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const tp_tensor *shape = &cases[i].shape;
        for (int variant = 0; variant < 6; variant++) {
            tp_pooling pooling = {.kind = variant % 3 ? TP_POOL_MAX : TP_POOL_AVG_EXCLUDE_PAD,
                                  .window_rule = TP_WINDOW_ADAPTIVE};
            for (int axis = 2; axis < shape->rank; axis++)
                pooling.output_size[axis - 2] = cases[i].bins;
            tp_graph *graph = create_graph();
            tp_value x = tp_input(graph, shape);
            if (variant >= 3) x = tp_eltwise(graph, x, TP_RELU, 0, 0);
            tp_value indices;
            if (variant % 3 == 2) {
                x = tp_pool_with_indices(graph, x, &pooling, TP_INDEX_WINDOW, &indices);
                tp_output(graph, indices, NULL);
            } else {
                x = tp_pool(graph, x, &pooling);
            }
            tp_output(graph, x, NULL);
            expect_shared_out(graph, ref_count(shape));
        }
    }
}

/* Five local means, as SSIM has, leave room for few of an image's whole rows in a tile. */
Test(chunks, the_mean_of_a_map_of_sliding_windows_keeps_no_map) {
    static const tp_layout layouts[] = {TP_NCSP, TP_NSPC, TP_BLOCKED8, TP_BLOCKED16};
    const tp_pooling local = {.kind = TP_POOL_AVG_EXCLUDE_PAD, .kernel = {7, 7}};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        const tp_tensor shape = {.layout = layouts[i], .rank = 4, .dims = {1, 3, 1080, 1920}};
        tp_graph *graph = create_graph();
        const tp_value x = tp_input(graph, &shape), y = tp_input(graph, &shape);
        const tp_value moments[] = {y, tp_binary(graph, x, x, TP_MUL),
                                    tp_binary(graph, y, y, TP_MUL), tp_binary(graph, x, y, TP_MUL)};
        tp_value map = tp_pool(graph, x, &local);
        for (size_t m = 0; m < COUNT_OF(moments); m++)
            map = tp_binary(graph, map, tp_pool(graph, moments[m], &local), TP_MUL);
        tp_output(graph, tp_pool(graph, map, &GLOBAL_AVERAGE), NULL);
        tp_plan *plan = compile(graph, test_device(), 0);
        const tp_plan_info info = plan_info_of(plan);
        cr_expect(has_chunks(plan) && info.arena_bytes < 1 << 20, "%s", text);
        tp_plan_destroy(plan);
        tp_graph_destroy(graph);
    }
}

Test(chunks, a_sum_over_many_images_has_many_tiles) {
    static const int64_t dims[][2][3] = {{{2000000, 4, 1}, {1, 4, 1}},
                                         {{2000000, 4, 1}, {1, 1, 1}},
                                         {{500000, 4, 4}, {1, 4, 1}},
                                         {{500000, 4, 4}, {1, 1, 4}}};
    for (size_t i = 0; i < COUNT_OF(dims); i++) {
        tp_tensor shape = {.rank = 3}, kept = shape;
        memcpy(shape.dims, dims[i][0], sizeof dims[i][0]);
        memcpy(kept.dims, dims[i][1], sizeof dims[i][1]);
        tp_graph *graph = create_graph();
        tp_value operand;
        tp_output(graph, sum_of(graph, tp_input(graph, &shape), &kept, &operand), NULL);
        expect_shared_out(graph, ref_count(&shape));
    }
}

Test(chunks, small_planes_and_many_planes_of_an_input_stay_whole) {
    static const tp_tensor shapes[] = {{.rank = 4, .dims = {1, 3, 112, 112}},
                                       {.rank = 4, .dims = {2, 4, 2048, 2048}},
                                       {.layout = TP_NSPC, .rank = 4, .dims = {2, 64, 112, 112}}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        tp_graph *graph = create_graph();
        tp_output(graph, tp_pool(graph, tp_input(graph, &shapes[i]), &GLOBAL_AVERAGE), NULL);
        tp_plan *plan = compile(graph, test_device(), 0);
        cr_expect(!has_chunks(plan), "%s", text);
        tp_plan_destroy(plan);
        tp_graph_destroy(graph);
    }
}
