/* Every entry of every target's tables against the reference, whether or not a plan would pick it:
 * each is planted in a plan for a pool that it can do. */
#include <criterion/criterion.h>
#include <fenv.h>
#include <math.h>
#include <stdatomic.h>

#include "src/kernels/pool/choose.h"
#include "src/plan/phases.h"
#include "tests/kernels/simd/targets.h"
#include "tests/support/draw.h"
#include "tests/support/enums.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

#define DECLARE(name, target) extern const tpi_pool_entry tpi_pool_##name##_##target[];
#define DECLARE_ALL(target, ...) TPI_EACH_REDUCTION(DECLARE, target)
TPI_EACH_TARGET(DECLARE_ALL)

typedef struct {
    tpi_target target;
    const char *name;
    const tpi_pool_entry *entries;
} table;

#define TABLE(name, target) {TPI_TARGET_##target, #name, tpi_pool_##name##_##target},
#define TABLES(target, ...) TPI_EACH_REDUCTION(TABLE, target)
static const table tables[] = {TPI_EACH_TARGET(TABLES)};

enum { CASES = 12, PATIENCE = 40 };

static const table *current_table;
static const tpi_pool_entry *current_entry;
static enum { ANY_DATA, ONE_NAN, NO_NAN } current_data;

static bool is_reduction(const char *family) {
    return strncmp(current_table->name, family, strlen(family)) == 0;
}

/* A table's name ends in its type's. */
static tp_type draw_source_type(scenario *s) {
    FOR_EACH_ARITHMETIC_TYPE (type)
        if (strcmp(strrchr(current_table->name, '_') + 1, tp_type_name(type)) == 0) return type;
    if (is_reduction("wide_sum"))
        return RANDOM_PICK(&s->random, tp_type, TP_S32, TP_S32, TP_S8, TP_U8);
    return RANDOM_PICK(&s->random, tp_type, TP_F32, TP_BF16, TP_F16, TP_S32, TP_S8, TP_U8);
}

static bool goes_along_width(scenario *s) {
    if (current_entry->method == TPI_POOL_SEPARABLE || current_entry->method == TPI_POOL_F64_SUMS)
        return random_percent(&s->random, 40);
    if (current_entry->method == TPI_POOL_PLANES) return random_percent(&s->random, 60);
    return current_entry->along_width;
}

/* A tensor with room for the entry's window, and a window of the entry's shape. */
static tp_pooling draw_shaped(scenario *s, tp_tensor *shape, bool along_width) {
    random_source *random = &s->random;
    const int64_t kernel = current_entry->kernel, stride = current_entry->stride;
    const bool square = current_entry->method == TPI_POOL_ROLLING || !along_width;
    shape->rank = square ? RANDOM_PICK(random, int, 4, 4, 5) : (int)random_int(random, 3, 5);
    for (int axis = shape->rank; axis < TP_MAX_RANK; axis++) shape->dims[axis] = 0;
    tp_pooling pooling = {.ceil_mode = random_percent(random, 30)};
    for (int i = 0, last = shape->rank - 3; i <= last; i++) {
        bool shaped = i == last || (square && i == last - 1);
        pooling.kernel[i] = shaped ? kernel : square ? 1 : random_int(random, 1, 3);
        pooling.stride[i] = shaped ? stride : random_int(random, 1, 2);
        pooling.dilation[i] = pooling.stride[i] == 1 ? RANDOM_PICK(random, int64_t, 1, 1, 1, 2) : 1;
        pooling.pad_begin[i] =
            random_int(random, 0, pooling.kernel[i]) * random_percent(random, 70);
        pooling.pad_end[i] = random_int(random, 0, pooling.kernel[i]) * random_percent(random, 70);
        int64_t spare = i < last ? (shaped ? 8 : 2) : along_width ? 50 * stride : 14;
        shape->dims[2 + i] = (pooling.kernel[i] - 1) * pooling.dilation[i] + 1 + stride +
                             random_int(random, 0, spare);
    }
    return pooling;
}

/* Windows at stride 1, from one tap to more than the tensor has, over several blocks. */
static tp_pooling draw_scanned(random_source *random, tp_tensor *shape) {
    tp_pooling pooling = {0};
    for (int i = 0, last = shape->rank - 3; i <= last; i++) {
        bool scanned = i == last || (i == last - 1 && random_percent(random, 80));
        int64_t kernel = pooling.kernel[i] = scanned ? random_int(random, 1, 9) : 1;
        pooling.stride[i] = scanned ? 1 : random_int(random, 1, 2);
        pooling.pad_begin[i] = random_int(random, 0, kernel + 1) * random_percent(random, 70);
        pooling.pad_end[i] = random_int(random, 0, kernel + 1) * random_percent(random, 70);
        int64_t least = tpi_max(kernel - pooling.pad_begin[i] - pooling.pad_end[i], 1);
        shape->dims[2 + i] = least + random_int(random, 0, i == last ? 36 : scanned ? 12 : 1);
    }
    return pooling;
}

/* Any window, with rows long enough for several stretches and tall enough for several blocks. */
static tp_pooling draw_folded(random_source *random, tp_tensor *shape) {
    tp_pooling pooling = {.ceil_mode = random_percent(random, 30)};
    for (int i = 0, last = shape->rank - 3; i <= last; i++) {
        const int64_t kernel = pooling.kernel[i] = random_int(random, 1, i < last - 1 ? 2 : 7);
        pooling.stride[i] = random_int(random, 1, random_percent(random, 70) ? 2 : kernel + 1);
        pooling.pad_begin[i] = random_int(random, 0, kernel + 1) * random_percent(random, 70);
        pooling.pad_end[i] = random_int(random, 0, kernel + 1) * random_percent(random, 70);
        const int64_t spare = i < last - 1 ? 1 : i < last ? 6 : shape->rank == 3 ? 400 : 40;
        shape->dims[2 + i] = kernel + random_int(random, 0, spare);
    }
    return pooling;
}

static tp_pooling draw_for_entry(scenario *s, tp_tensor *shape, bool along_width) {
    const int64_t least = tpi_target_lanes(current_table->target) *
                          (is_reduction("packed") ? 4 / tpi_type_bytes(shape->type) : 1);
    const bool scans = current_entry->method == TPI_POOL_SCANS,
               any_channels = !current_entry->inner && !current_entry->fold && !scans;
    if (!any_channels) {
        shape->dims[0] = random_int(&s->random, 1, 2);
        shape->dims[1] = along_width ? random_int(&s->random, 1, 3)
                                     : least + random_int(&s->random, 0, least + 4);
    }
    if (scans && random_percent(&s->random, 40)) shape->dims[1] += 3 * least;
    if (scans) return draw_scanned(&s->random, shape);
    if (current_entry->fold && random_percent(&s->random, 60))
        return draw_folded(&s->random, shape);
    if (current_entry->kernel) return draw_shaped(s, shape, along_width);
    if (current_entry->method == TPI_POOL_PLANES)
        return (tp_pooling){.window_rule = TP_WINDOW_GLOBAL};
    if (!any_channels) {
        shape->dims[1] *= RANDOM_PICK(&s->random, int64_t, 1, 1, 17, 70);
        for (int axis = 2; axis < shape->rank; axis++)
            shape->dims[axis] = random_int(&s->random, 1, shape->rank == 5 ? 3 : 6);
    }
    return draw_any_rule(&s->random, shape);
}

static void add_case(scenario *s) {
    tp_tensor shape = draw_typed_shape(&s->random, draw_source_type(s));
    bool along_width = goes_along_width(s),
         average = is_reduction("sum") || is_reduction("packed_sum") || is_reduction("wide_sum");
    tp_pooling pooling = draw_for_entry(s, &shape, along_width);
    set_kind(&s->random, &pooling,
             !average ? TP_POOL_MAX
                      : RANDOM_PICK(&s->random, tp_pool_kind, TP_POOL_AVG_INCLUDE_PAD,
                                    TP_POOL_AVG_EXCLUDE_PAD));
    if (is_reduction("wide_sum") && shape.type != TP_S32) pooling.type = TP_S32;
    if (random_percent(&s->random, 25)) pooling.type = TP_F32;
    int src = add_any_input(s, shape);
    bool indices = is_reduction("argmax") || is_reduction("rank") || is_reduction("tagged");
    int pool = indices ? add_pool_with_indices(s, src, pooling, TP_INDEX_WINDOW)
                       : add_pool(s, src, pooling);
    if (indices) add_output(s, pool + 1);
    if (pooling.type == TP_F32)
        pool = add_binary(s, pool, add_any_input(s, with_type(per_channel(shape), TP_F32)), TP_ADD);
    add_output(s, pool);
    draw_options(s);
    s->options.layout_policy = TP_POLICY_AS_GIVEN;
    s->options.max_isa = tpi_target_isa(current_table->target);
    tp_layout layout = along_width ? TP_NCSP
                                   : RANDOM_PICK(&s->random, tp_layout, TP_NSPC, TP_NSPC,
                                                 TP_BLOCKED8, TP_BLOCKED16);
    for (int n = 0; n < s->count; n++) s->nodes[n].tensor.layout = layout;
}

/* False if the entry cannot do the plan's pool. */
static bool plant_entry(tp_plan *plan) {
    tpi_step *step = plan->steps;
    if (plan->stage_count == 0 || step->node->kind != &tpi_node_pool) return false;
    tpi_pool_request request = {.op = &step->node->op.pool,
                                .source = plan->slots[step->operands[0]].tensor.type,
                                .result = step->node->tensor.type,
                                .indices = step->indices != TPI_NONE,
                                .layout = step->node->tensor.layout,
                                .channels = step->node->tensor.dims[TPI_C]};
    tpi_pool_kernel kernels[TPI_MOST_POOL_KERNELS];
    for (int i = tpi_pool_list(&request, plan->target, kernels); i-- > 0;) {
        if (kernels[i].fast != current_entry) continue;
        step->kernel.pool = kernels[i];
        cr_assert_eq(tpi_place_values(plan), TP_OK);
        return true;
    }
    return false;
}

static atomic_int redone_images;
static const tpi_pool_entry *exact_entry;

static bool redo_and_count(const tpi_pool_call *call) {
    redone_images++;
    return exact_entry->whole(call);
}

static void fill_plainly(scenario *s) {
    for (int n = 0; n < s->count; n++)
        if (s->nodes[n].op == REF_INPUT) fill_data(&s->random, &s->values[n], DATA_RANDOM);
    const int64_t count = ref_count(&s->values[0].shape);
    if (current_data == ONE_NAN && count > 0)
        s->values[0].at[random_int(&s->random, 0, count - 1)] = ref_exactly(NAN);
    scenario_reevaluate(s);
}

/* A false alarm costs only time, so no result shows it. Padded channels hold NaN in these trials,
 * and an argmax gives up on an empty window. */
static void run_without_alarm(trial *t) {
    tpi_step *step = t->plan->steps;
    const tpi_tensor *result = &step->node->tensor;
    if (!step->kernel.pool.exact || result->dims[TPI_C] % result->block ||
        tpi_window_may_be_empty(&step->node->op.pool.window)) {
        trial_run(t);
        return;
    }
    exact_entry = step->kernel.pool.exact;
    tpi_pool_entry counting = *exact_entry;
    counting.whole = redo_and_count;
    step->kernel.pool.exact = &counting;
    volatile float zero = 0, invalid = zero / zero;
    trial_run(t);
    step->kernel.pool.exact = exact_entry;
    trial_require(t, redone_images == 0, "clean data was redone");
    trial_require(t, isnan(invalid) && fetestexcept(FE_INVALID), "the host's flag was lowered");
}

static void check_entry(scenario *s) {
    for (int tries = 0; tries < PATIENCE; tries++) {
        scenario_truncate(s, 0);
        add_case(s);
        if (current_data != ANY_DATA) fill_plainly(s);
        trial *t = trial_open(s, test_device());
        bool planted = plant_entry(t->plan);
        if (planted) {
            (current_data == NO_NAN ? run_without_alarm : trial_run)(t);
            trial_verify(t);
        }
        trial_close(t);
        if (planted) return;
    }
    cr_assert_fail("no pool reaches entry %td of %s on %s", current_entry - current_table->entries,
                   current_table->name, tpi_target_name(current_table->target));
}

/* The suite's seeds are the same for every entry, so each entry stirs them. */
static void check_stirred(scenario *s) {
    s->random.state += 1000 * (uint64_t)(current_table - tables) +
                       (uint64_t)(current_entry - current_table->entries);
    check_entry(s);
}

static void check_family(const char *family) {
    int checked = 0;
    FOR_EACH_TARGET(target) {
        for (current_table = tables; current_table != tables + sizeof tables / sizeof *tables;
             current_table++) {
            if (current_table->target != target || !is_reduction(family)) continue;
            for (current_entry = current_table->entries; current_entry->method;
                 current_entry++, checked++)
                for_each_seed(CASES * (current_entry->method == TPI_POOL_SEPARABLE ||
                                               current_entry->method == TPI_POOL_F64_SUMS ||
                                               current_entry->fold
                                           ? 4
                                       : current_entry->whole ? 2
                                                              : 1),
                              check_stirred);
        }
    }
    cr_assert_gt(checked, 0);
}

#define FAMILIES(X) X(max) X(argmax) X(packed) X(rank) X(sum) X(tagged) X(wide_sum)
#define FAMILY_TEST(family)                                                                        \
    Test(entries, family) { check_family(#family "_"); }
FAMILIES(FAMILY_TEST)

static void check_float_maxima(void) {
    static const char *const families[] = {"max_f32", "max_bf16", "max_f16", "argmax_"};
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) check_family(families[i]);
}

Test(entries, a_lone_nan_is_noticed) {
    current_data = ONE_NAN;
    check_float_maxima();
}

Test(entries, clean_data_is_not_redone_even_if_the_host_has_seen_nan) {
    current_data = NO_NAN;
    check_float_maxima();
}

Test(entries, every_table_is_in_a_family) {
#define IS_FAMILY(family) || is_reduction(#family "_")
    for (current_table = tables; current_table != tables + sizeof tables / sizeof *tables;
         current_table++)
        cr_assert(false FAMILIES(IS_FAMILY), "%s", current_table->name);
}
