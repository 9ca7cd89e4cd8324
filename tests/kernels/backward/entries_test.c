/* Every method and every loop of every target's table against the reference, whether or not a plan
 * would pick it: each is planted in a plan for a pool that it can do. */
#include <criterion/criterion.h>

#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "src/kernels/backward/table.h"
#include "src/plan/phases.h"
#include "tests/kernels/simd/targets.h"
#include "tests/reference/ops.h"
#include "tests/reference/window.h"
#include "tests/support/draw.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define DECLARE(name, ...) extern const tpi_backward_table tpi_backward_table_##name;
#define TABLE(name, ...) &tpi_backward_table_##name,
TPI_EACH_TARGET(DECLARE)
static const tpi_backward_table *const tables[] = {TPI_EACH_TARGET(TABLE)};

enum { PATIENCE = 200, MOST_ENTRIES = 64 };

/* What is under test. One loop may be watched, through a copy of its table. */
static tpi_target current_target;
static tpi_backward_method current_method;
static const tpi_sweeper *watched;
static const tpi_roller *roller;
static const tpi_descender *descender;
static tp_type watched_type;
static tpi_backward_table watching_table;
static atomic_int sweeps, streamed_sweeps;

typedef struct {
    tp_tensor src;
    tp_pooling pooling;
    tp_type values;
    bool unpool;
} reversal;

static tp_type draw_float(scenario *s) { return (tp_type)random_int(&s->random, TP_F32, TP_F16); }

static tp_pool_kind draw_kind(scenario *s, bool max) {
    if (max) return TP_POOL_MAX;
    return RANDOM_PICK(&s->random, tp_pool_kind, TP_POOL_AVG_INCLUDE_PAD, TP_POOL_AVG_EXCLUDE_PAD);
}

static reversal draw_for_method(scenario *s) {
    random_source *random = &s->random;
    const bool scatter = current_method == TPI_BACKWARD_SCATTER;
    const bool general = scatter || current_method == TPI_BACKWARD_SPREAD;
    reversal r = {.src = draw_typed_shape(random, draw_float(s)), .values = draw_float(s)};
    r.src.layout = draw_dense_layout(random);
    if (general && random_percent(random, 25)) r.src.type = r.values = TP_S32;
    r.unpool = scatter && random_percent(random, 30);
    if (r.unpool) r.src.type = r.values = draw_type(random);
    r.pooling = general ? draw_any_rule(random, &r.src) : draw_pooling(random, &r.src, WINDOWS_ANY);
    if (current_method == TPI_BACKWARD_FILL)
        r.pooling = (tp_pooling){.window_rule = TP_WINDOW_GLOBAL};
    const bool either = !general && current_method != TPI_BACKWARD_FILL;
    set_kind(random, &r.pooling, draw_kind(s, either ? random_percent(random, 50) : scatter));
    return r;
}

static void draw_pixels(scenario *s, tp_tensor *src) {
    const bool one_lane = watched->item == TPI_ITEM_ZIP;
    src->layout = one_lane ? TP_NCSP : draw_dense_layout(&s->random);
    src->dims[1] = random_int(&s->random, 1, 4);
    if (one_lane || (watched->item == TPI_ITEM_NARROW && random_percent(&s->random, 70))) return;
    src->dims[1] = RANDOM_PICK(&s->random, int64_t, 16, 32, random_int(&s->random, 2, 40));
}

/* A square window. Some rows are whole cache lines. */
static void draw_square(scenario *s, reversal *r, bool max, int64_t kernel, int64_t stride) {
    random_source *random = &s->random;
    const int64_t width = random_int(random, 11, r->src.dims[1] > 4 ? 20 : 150);
    r->src.rank = RANDOM_PICK(random, int, 4, 4, 4, 5);
    r->src.dims[0] = random_int(random, 1, 2);
    r->src.dims[2] = r->pooling.kernel[0] = r->pooling.stride[0] = 2;
    r->pooling.pad_begin[0] = r->pooling.pad_end[0] = random_int(random, 0, 2);
    r->src.dims[r->src.rank - 2] = random_int(random, 11, 14);
    r->src.dims[r->src.rank - 1] = random_percent(random, 30) ? (width + 31) / 32 * 32 : width;
    for (int i = r->src.rank - 4; i < r->src.rank - 2; i++) {
        r->pooling.kernel[i] = kernel;
        r->pooling.stride[i] = stride;
        r->pooling.dilation[i] = RANDOM_PICK(random, int64_t, 1, 1, 1, 1, 2);
        r->pooling.pad_begin[i] = random_int(random, 0, kernel + 1);
        r->pooling.pad_end[i] = random_int(random, -1, kernel + 1);
    }
    r->pooling.ceil_mode = random_percent(random, 30);
    r->pooling.divisor = random_percent(random, 20) ? random_int(random, 1, 20) : 0;
    set_kind(random, &r->pooling, draw_kind(s, max));
}

/* A pool that may have the watched loop's terms. */
static reversal draw_for_sweeper(scenario *s) {
    int64_t stride = watched->item == TPI_ITEM_SINGLE ? 1 : 2;
    if (watched->item == TPI_ITEM_NARROW || watched->item == TPI_ITEM_PAIR)
        stride = random_int(&s->random, 2, 4);
    reversal r = {.src.type = watched_type, .values = watched->lone ? watched_type : draw_float(s)};
    draw_pixels(s, &r.src);
    draw_square(s, &r, watched->max, watched->lone ? stride : random_int(&s->random, 1, 5), stride);
    return r;
}

static reversal draw_for_descender(scenario *s) {
    reversal r = {.src.type = watched_type, .src.layout = TP_NCSP, .values = watched_type};
    r.src.dims[1] = random_int(&s->random, 1, 4);
    draw_square(s, &r, descender->max, descender->kernel, descender->stride);
    return r;
}

/* Half of the windows that may overlap get a height and a depth of their own. */
static reversal draw_for_roller(scenario *s) {
    random_source *random = &s->random;
    reversal r = {.src.type = watched_type, .values = watched_type};
    r.src.layout = RANDOM_PICK(random, tp_layout, TP_NSPC, TP_NSPC, TP_BLOCKED8, TP_BLOCKED16);
    r.src.dims[1] = RANDOM_PICK(random, int64_t, 16, 32, random_int(random, 5, 40));
    int64_t kernel = roller->kernel ? roller->kernel : random_int(random, 1, 12);
    if (roller->max && roller->kernel && !roller->stride) kernel -= random_int(random, 0, 1);
    int64_t stride = roller->stride ? roller->stride : random_int(random, 1, 5);
    if (roller->how == TPI_ROLL_LONE) stride = kernel;
    draw_square(s, &r, roller->max, kernel, stride);
    const int width = r.src.rank - 3;
    r.src.dims[width + 2] += kernel;
    r.pooling.dilation[width] = 1;
    const bool uneven = roller->how != TPI_ROLL_LONE && random_percent(random, 50);
    for (int i = 0; i < width && (uneven || kernel > 5); i++) {
        r.pooling.kernel[i] = random_int(random, 1, i == width - 1 ? 5 : 2);
        r.pooling.stride[i] = uneven ? random_int(random, 1, 3) : r.pooling.kernel[i];
    }
    return r;
}

/* A forward pass's indices, of which a few are moved. */
static int add_indices(scenario *s, const reversal *r, tp_index_format format) {
    tp_tensor shape = with_type(r->src, TP_F32);
    ref_array src = ref_array_create(&shape, TP_F32, TP_F32);
    fill_data(&s->random, &src, DATA_RANDOM);
    ref_array indices = ref_pool_indices(&src, &r->pooling, format);
    int input = add_node(s, (ref_node){.op = REF_INPUT, .tensor = indices.shape});
    for (int64_t i = 0; i < ref_count(&indices.shape); i++) {
        double index = indices.at[i].low;
        if (random_percent(&s->random, 5)) index += (double)random_int(&s->random, -40, 40);
        s->values[input].at[i] =
            ref_exactly(ref_round(index, indices.shape.type, TP_OVERFLOW_SPECIAL));
    }
    ref_array_destroy(&src);
    ref_array_destroy(&indices);
    return input;
}

static void add_case(scenario *s) {
    const reversal r = watched     ? draw_for_sweeper(s)
                       : descender ? draw_for_descender(s)
                       : roller    ? draw_for_roller(s)
                                   : draw_for_method(s);
    ref_geometry geometry;
    cr_assert(ref_geometry_of(&r.src, &r.pooling, &geometry));
    const int values = add_any_input(s, with_type(geometry.result, r.values));
    const bool max = r.pooling.kind == TP_POOL_MAX;
    tp_index_format format = TP_INDEX_WINDOW;
    if (max && random_percent(&s->random, 40))
        format = (tp_index_format)random_int(&s->random, TP_INDEX_PLANE, TP_INDEX_TENSOR_REVERSED);
    const int indices = max ? add_indices(s, &r, format) : REF_NONE;
    add_output(
        s, (r.unpool ? add_unpool : add_backward)(s, values, indices, format, r.src, r.pooling));
    draw_options(s);
    s->options.layout_policy = TP_POLICY_AS_GIVEN;
    s->options.max_isa = tpi_target_isa(current_target);
    for (int n = 0; n < s->count; n++) s->nodes[n].tensor.layout = r.src.layout;
}

static bool is_watching(void) { return watched || descender || roller; }

/* False if the method cannot do the plan's pool. */
static bool plant(scenario *s, tp_plan *plan) {
    tpi_step *step = plan->steps;
    if (plan->stage_count == 0 ||
        (step->node->kind != &tpi_node_backward && step->node->kind != &tpi_node_unpool))
        return false;
    tpi_backward_kernel kernel =
        tpi_backward_weigh(&step->kernel.backward.request, current_method, current_target);
    if (kernel.cycles == INFINITY) return false;
    if (is_watching()) kernel.table = &watching_table;
    step->kernel.backward = kernel;
    step->cache.nontemporal = random_percent(&s->random, 50);
    cr_assert_eq(tpi_place_values(plan), TP_OK);
    return true;
}

static void check_case(scenario *s) {
    /* The suite's seeds are the same for every entry, so each call stirs them. */
    static uint64_t calls;
    s->random.state += calls++;
    for (int tries = 0; tries < PATIENCE; tries++) {
        scenario_truncate(s, 0);
        add_case(s);
        trial *t = trial_open(s, test_device());
        sweeps = 0;
        const bool planted = plant(s, t->plan);
        if (planted) {
            trial_run(t);
            trial_verify(t);
        }
        trial_close(t);
        if (planted && (!is_watching() || sweeps)) return;
    }
    cr_assert_fail("no pool reaches method %d, loop %td on %s", current_method,
                   watched ? watched - tables[current_target]->sweepers : -1,
                   tpi_target_name(current_target));
}

Test(entries, every_method_that_takes_any_window) {
    FOR_EACH_TARGET(target) {
        current_target = target;
        for (current_method = 0; current_method < TPI_BACKWARD_METHODS; current_method++) {
            if (current_method != TPI_BACKWARD_ROLL) for_each_seed(120, check_case);
        }
    }
}

static void watch_roll(const tpi_roll *roll) {
    sweeps++;
    roller->by_type[watched_type - TP_F32](roll);
}

static void watch_descent(const tpi_descent *descent) {
    sweeps++;
    descender->by_type[watched_type - TP_F32](descent);
}

/* Copies the target's table, with `watcher` in the place of one function of a list. */
#define WATCH(type, list, entry, watcher)                                                          \
    do {                                                                                           \
        static type copy[MOST_ENTRIES];                                                            \
        const type *all = tables[current_target]->list;                                            \
        memset(copy, 0, sizeof copy);                                                              \
        for (int i = 0; all[i].by_type[0]; i++) {                                                  \
            cr_assert_lt(i + 1, MOST_ENTRIES);                                                     \
            copy[i] = all[i];                                                                      \
        }                                                                                          \
        copy[(entry)-all].by_type[watched_type - TP_F32] = watcher;                                \
        watching_table = *tables[current_target];                                                  \
        watching_table.list = copy;                                                                \
    } while (0)

Test(entries, every_rolling_kernel) {
    current_method = TPI_BACKWARD_ROLL;
    FOR_EACH_TARGET(target) {
        current_target = target;
        for (roller = tables[target]->rollers; roller->by_type[0]; roller++) {
            for (watched_type = TP_F32; watched_type <= TP_F16; watched_type++) {
                WATCH(tpi_roller, rollers, roller, watch_roll);
                for_each_seed(8, check_case);
            }
        }
    }
}

Test(entries, every_descent) {
    current_method = TPI_BACKWARD_GATHER;
    FOR_EACH_TARGET(target) {
        current_target = target;
        for (descender = tables[target]->descenders; descender->by_type[0]; descender++) {
            for (watched_type = TP_F32; watched_type <= TP_F16; watched_type++) {
                WATCH(tpi_descender, descenders, descender, watch_descent);
                for_each_seed(16, check_case);
            }
        }
    }
}

static void watch_sweep(const tpi_sweep *sweep) {
    sweeps++;
    streamed_sweeps += sweep->streams;
    watched->by_type[watched_type - TP_F32](sweep);
}

static void check_watched(void) {
    WATCH(tpi_sweeper, sweepers, watched, watch_sweep);
    for_each_seed(8, check_case);
}

Test(entries, every_loop_of_the_gather) {
    current_method = TPI_BACKWARD_GATHER;
    FOR_EACH_TARGET(target) {
        current_target = target;
        for (watched = tables[target]->sweepers; watched->by_type[0]; watched++) {
            for (watched_type = TP_F32; watched_type <= TP_F16; watched_type++) check_watched();
        }
    }
    if (tpi_target_lanes(current_target) == TPI_MAX_LANES && scaled(100) >= 100)
        cr_expect_gt(streamed_sweeps, 0);
}
