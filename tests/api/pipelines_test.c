/* Random graphs that run as pipelines. They match the reference, and their bytes depend on neither
 * the code generator, the tiles nor the threads. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/draw.h"
#include "tests/support/draw_pipeline.h"
#include "tests/support/explanation.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static const int team_sizes[] = {1, 3, 7};
static tp_device *teams[COUNT_OF(team_sizes)];

static void create_teams(void) {
    for (size_t i = 0; i < COUNT_OF(team_sizes); i++) teams[i] = create_device(team_sizes[i]);
}

static void destroy_teams(void) {
    for (size_t i = 0; i < COUNT_OF(team_sizes); i++) tp_device_destroy(teams[i]);
}

TestSuite(pipelines, .init = create_teams, .fini = destroy_teams);

/* No loop takes this many taps, so a pipeline builds such a window from levels. */
enum { LONG_KERNEL = 17 };

typedef struct {
    int pools, in_pipelines, with_levels;
} pool_counts;

/* Reads the sizes in "kernel 3x21". */
static long longest_kernel(const char *sizes) {
    char *end = NULL;
    long longest = strtol(sizes, &end, 10);
    while (*end == 'x') {
        const long size = strtol(end + 1, &end, 10);
        if (size > longest) longest = size;
    }
    return longest;
}

/* A pool's step is a line such as "max pool of %2, kernel 3x21", and then one with its method. */
static pool_counts count_pools(const char *text) {
    static const char sizes[] = ", kernel ", method[] = " row programs\n";
    pool_counts counts = {0};
    for (const char *step = text; (step = strstr(step + 1, " pool of "));) {
        const char *method_line = strstr(step, "kernel: "), *kernel = strstr(step, sizes);
        cr_assert(method_line && kernel && kernel < method_line, "%s", text);
        const char *next_line = strchr(method_line, '\n') + 1;
        const bool in_pipeline = !strncmp(next_line - strlen(method), method, strlen(method));
        counts.pools++;
        counts.in_pipelines += in_pipeline;
        counts.with_levels += in_pipeline && longest_kernel(kernel + strlen(sizes)) >= LONG_KERNEL;
    }
    return counts;
}

static bool has_only_pipelines(const trial *t) {
    char *text = explanation_of(t->plan, TP_EXPLAIN_TEXT);
    const pool_counts counts = count_pools(text);
    free(text);
    return counts.in_pipelines == counts.pools;
}

/* A program leaves open which NaN an op gives. The other pool kernels may also break a tie of zeros
 * another way in other tiles. */
static void rerun(trial *t, tp_device *device, const trial *first, const char *difference) {
    trial_compile(t, device);
    trial_run(t);
    const bool keeps_zeros =
        t->scenario->options.no_jit || (has_only_pipelines(t) && has_only_pipelines(first));
    trial_require_same_bytes(t, first, keeps_zeros ? EXCEPT_NANS : EXCEPT_NANS_AND_ZEROS,
                             difference);
    trial_verify(t);
}

static void compare_plans(scenario *s) {
    const tp_compile_options drawn = s->options;
    trial *first = trial_open(s, teams[0]), *other = trial_open(s, teams[0]);
    trial_run(first);
    s->options.no_jit = true;
    rerun(other, teams[0], first, "generated code");
    s->options.no_jit = false;
    rerun(other, teams[random_int(&s->random, 1, COUNT_OF(team_sizes) - 1)], first, "one thread");
    while (s->options.tile_bytes == drawn.tile_bytes)
        s->options.tile_bytes = draw_pipeline_tile_bytes(&s->random);
    char difference[64];
    (void)snprintf(difference, sizeof difference, "tile_bytes %zu", drawn.tile_bytes);
    rerun(other, teams[0], first, difference);
    s->options = drawn;
    trial_close(other);
    trial_close(first);
}

/* The ISAs take the layouts in turn. */
static void check_everywhere(scenario *s) {
    const int64_t turn = random_int(&s->random, 0, 3);
    for (int i = 0; i < 4; i++) {
        draw_pipeline_variant(s, (tp_layout)(TP_NCSP + (turn + i) % 4));
        s->options.max_isa = test_isas()->at[test_isas()->count - 1 - i % test_isas()->count];
        compare_plans(s);
    }
}

static void sliding(scenario *s) { add_sliding_graph(s), check_everywhere(s); }
static void quantized(scenario *s) { add_quantized_averages(s), check_everywhere(s); }
static void overflowing(scenario *s) { add_overflowing_sums(s), check_everywhere(s); }
static void indexed(scenario *s) { add_graph_with_indices(s), check_everywhere(s); }
static void backward(scenario *s) { add_backward_graph(s), check_everywhere(s); }

Test(pipelines, maxima_with_indices) { for_each_seed(150, indexed); }
Test(pipelines, backward_pools_and_maps) { for_each_seed(200, backward); }
Test(pipelines, sliding_pools_and_maps) { for_each_seed(200, sliding); }
Test(pipelines, averages_of_dequantized_bytes) { for_each_seed(100, quantized); }
Test(pipelines, sums_that_overflow) { for_each_seed(80, overflowing); }

/* One axis has a window that is decimated several times over. */
static void long_window(scenario *s) {
    random_source *source = &s->random;
    const int spatial = RANDOM_PICK(source, int, 1, 1, 2, 2, 3);
    const int along = (int)random_int(source, 0, spatial - 1);
    tp_tensor shape = {random_percent(source, 50) ? TP_F32 : draw_type(source), .rank = 2 + spatial,
                       .dims = {1, RANDOM_PICK(source, int64_t, 1, 1, 3, 8, 35)}};
    tp_pooling pooling = {.ceil_mode = random_percent(source, 25)};
    for (int i = 0; i < spatial; i++) pooling.kernel[i] = 1, shape.dims[2 + i] = 2;
    const int64_t kernel = pooling.kernel[along] =
        random_int(source, 20, 20 + 1500 / (spatial * (1 + shape.dims[1] / 2)));
    shape.dims[2 + along] = kernel + random_int(source, 0, 200);
    pooling.stride[along] = RANDOM_PICK(source, int64_t, 1, 1, 1, 2, 3, 4, 10);
    pooling.pad_begin[along] = RANDOM_PICK(source, int64_t, 0, 5, kernel / 2, kernel - 8);
    pooling.pad_end[along] = RANDOM_PICK(source, int64_t, 0, 5, kernel / 2, kernel - 8);
    set_kind(source, &pooling,
             RANDOM_PICK(source, tp_pool_kind, TP_POOL_MAX, TP_POOL_AVG_EXCLUDE_PAD));
    int x = add_any_input(s, shape);
    if (random_percent(source, 40)) x = add_eltwise(s, x, TP_ABS, 0, 0);
    add_output(s, add_pool(s, x, pooling));
    check_everywhere(s);
}

Test(pipelines, long_windows) { for_each_seed(80, long_window); }

/* The gradient's period does not divide the windows', so they cannot all share a loop. */
static void different_periods(scenario *s) {
    random_source *source = &s->random;
    const int along = (int)random_int(source, 0, 1);
    tp_tensor shape = {TP_F32, .rank = 4, .dims = {1, RANDOM_PICK(source, int64_t, 1, 16), 3, 3}};
    const int64_t period = RANDOM_PICK(source, int64_t, 2, 3, 5, 6),
                  windows = random_int(source, 20, 40);
    tp_pooling strided = {TP_POOL_AVG_INCLUDE_PAD, {1, 1}, .stride = {1, 1}};
    strided.kernel[along] = strided.stride[along] = period;
    shape.dims[2 + along] = windows;
    const int gradient = add_any_input(s, shape);
    shape.dims[2 + along] *= period;
    const int x = add_any_input(s, shape);
    int sum = add_backward(s, gradient, REF_NONE, TP_INDEX_WINDOW, shape, strided);
    for (int i = 0; i < 3; i++) {
        tp_pooling window = {.kernel = {1, 1}, .window_rule = TP_WINDOW_SAME_UPPER};
        window.kernel[along] = random_int(source, 9, 80);
        const int pool = add_pool(s, x, window);
        if (random_percent(source, 30)) add_output(s, pool);
        sum = add_binary(s, sum, pool, TP_ADD);
    }
    add_output(s, sum);
    check_everywhere(s);
}

Test(pipelines, interleaves_of_different_periods) { for_each_seed(30, different_periods); }

/* All taps of the top level lie in the padding, so no loop stores to its ring. */
static void level_in_the_padding(scenario *s) {
    const int x = add_input(s, (tp_tensor){TP_F32, .rank = 3, .dims = {1, 64, 2}}, DATA_RANDOM);
    const int mean = add_pool(s, add_eltwise(s, x, TP_ABS, 0, 0),
                              (tp_pooling){TP_POOL_AVG_INCLUDE_PAD, {33}, .pad_begin = {32}});
    add_output(s, add_eltwise(s, mean, TP_LINEAR, 2, 1));
    s->options.layout_policy = TP_POLICY_AS_GIVEN;
    for (s->options.tile_bytes = 2000; s->options.tile_bytes < 20000; s->options.tile_bytes += 2000)
        check_on_every_isa(s);
}

Test(pipelines, a_ring_of_margins_alone_turns_with_the_bands) {
    for_each_seed(1, level_in_the_padding);
}

static void check_small_tiles(scenario *s, tp_layout layout) {
    for (int i = 0; i < s->count; i++) {
        if (!is_bound(&s->nodes[i])) continue;
        s->nodes[i].tensor = shape_of(s, i);
        s->nodes[i].tensor.layout = layout;
    }
    s->options.layout_policy = TP_POLICY_AS_GIVEN;
    for (s->options.tile_bytes = 1000; s->options.tile_bytes < 1000000; s->options.tile_bytes *= 3)
        check_on_every_isa(s);
}

/* The first tile's windows need nothing of the levels below their top one. */
static void levels_that_the_first_tile_skips(scenario *s) {
    const int64_t kernel = RANDOM_PICK(&s->random, int64_t, 29, 56, 83);
    const tp_tensor shape = {TP_F32, .rank = 4,
                             .dims = {1, RANDOM_PICK(&s->random, int64_t, 2, 8, 20),
                                      RANDOM_PICK(&s->random, int64_t, 2, 40),
                                      RANDOM_PICK(&s->random, int64_t, 1, 24)}};
    const int x = add_eltwise(s, add_input(s, shape, DATA_RANDOM), TP_ABS, 0, 0);
    const int mean = add_pool(
        s, x, (tp_pooling){TP_POOL_AVG_INCLUDE_PAD, {kernel, 1}, .pad_begin = {kernel - 1}});
    add_output(s, add_eltwise(s, mean, TP_LINEAR, 2, 1));
    check_small_tiles(s, TP_NSPC);
    check_small_tiles(s, TP_NCSP);
}

Test(pipelines, a_loop_may_have_no_work_in_the_first_tile) {
    for_each_seed(16, levels_that_the_first_tile_skips);
}

/* A part of a concat and a pool of one tap have no halo, although the value that they store has. */
static void stored_copy_of_a_pooled_value(scenario *s) {
    const tp_tensor shape = {TP_F32, .rank = 4, .dims = {1, 16, 24, 20}};
    const int y = add_eltwise(s, add_input(s, shape, DATA_RANDOM), TP_TANH, 0, 0);
    add_output(s, random_percent(&s->random, 50) ? add_concat(s, y, y, REF_NONE, 1)
                                                 : add_pool(s, y, (tp_pooling){.kernel = {1, 1}}));
    add_output(
        s, add_pool(s, y,
                    (tp_pooling){
                        TP_POOL_AVG_EXCLUDE_PAD, {3, 3}, .pad_begin = {1, 1}, .pad_end = {1, 1}}));
    check_small_tiles(s, TP_NSPC);
    check_small_tiles(s, TP_NCSP);
}

Test(pipelines, a_halo_is_not_read_back_from_another_tile_s_output) {
    for_each_seed(8, stored_copy_of_a_pooled_value);
}

/* Sibling strides that do not divide each other, of a value in a ring or of one that is inlined. */
static void siblings_that_drift_apart(scenario *s) {
    const tp_tensor shape = {TP_F32, .rank = 4,
                             .dims = {1, 3, 150, random_int(&s->random, 20, 300)}};
    const int y = add_eltwise(s, add_input(s, shape, DATA_RANDOM),
                              random_percent(&s->random, 50) ? TP_TANH : TP_ABS, 0, 0);
    for (int64_t stride = random_int(&s->random, 1, 2); stride <= 3; stride++)
        add_output(s, add_pool(s, y, (tp_pooling){.kernel = {4, 3}, .stride = {stride, stride}}));
    check_small_tiles(s, draw_dense_layout(&s->random));
}

Test(pipelines, outputs_may_advance_at_rates_that_do_not_agree) {
    for_each_seed(8, siblings_that_drift_apart);
}

/* These words are in the explanations, with their programs, of at least so many plans in 1000. The
 * floors are for vectors of 128 bits, with which the fewest pools join pipelines. */
static const struct {
    const char *words;
    int least;
} features[] = {{"rings of", 400},         {"strips of", 30},       {"bands of 1 along H", 150},
                {"along D", 30},           {"along C", 30},         {"along N", 80},
                {"in table", 100},         {"or zeros", 150},       {"or the nearest tap", 100},
                {"staged operand", 100},   {"staged result", 40},   {"even_", 20},
                {"unrolled rows", 50},     {"slide_i32", 20},       {"unrolled planes", 10},
                {"pool backward of", 100}, {"flatten indices", 50}, {"min_s32", 50}};

/* AVX-512 takes a strided tap with one lookup in two vectors. */
static const char *words_on(tp_isa isa, const char *words) {
    return isa == TP_ISA_AVX512 && !strcmp(words, "even_") ? "lookup2_" : words;
}

Test(pipelines, the_draw_reaches_rings_strips_and_levels) {
    enum { GRAPHS = 250 };
    const tp_isa isa = test_isas()->at[test_isas()->count - 1];
    const char *runs_as = isa == TP_ISA_PORTABLE ? "interpreted for" : "generated for";
    int found[COUNT_OF(features)] = {0}, with_code = 0, with_levels = 0, with_only_pipelines = 0;
    for (uint64_t seed = 0; seed < GRAPHS; seed++) {
        scenario *s = scenario_create(seed);
        add_pipeline_graph(s);
        for (tp_layout layout = TP_NCSP; layout <= TP_BLOCKED16; layout++) {
            draw_pipeline_variant(s, layout);
            trial t = {.scenario = s};
            trial_compile(&t, teams[0]);
            char *text = explanation_of(t.plan, TP_EXPLAIN_PROGRAMS);
            for (size_t i = 0; i < COUNT_OF(features); i++)
                found[i] += strstr(text, words_on(isa, features[i].words)) != NULL;
            with_code += strstr(text, runs_as) != NULL;
            with_levels += count_pools(text).with_levels > 0;
            with_only_pipelines += has_only_pipelines(&t);
            free(text);
            tp_plan_destroy(t.plan);
        }
        scenario_destroy(s);
    }
    for (size_t i = 0; i < COUNT_OF(features); i++)
        cr_expect_geq(found[i], features[i].least, "%s: %d", features[i].words, found[i]);
    cr_expect_geq(with_code, 900, "%d", with_code);
    cr_expect_geq(with_levels, 150, "%d", with_levels);
    cr_expect_geq(with_only_pipelines, 100, "%d", with_only_pipelines);
}
