/* What compiling promises the executor, on drawn graphs: tiles partition their stage, and values
 * that are alive together lie apart. */
#include <criterion/criterion.h>
#include <stdlib.h>

#include "src/graph/graph.h"
#include "src/plan/step.h"
#include "src/plan/tile.h"
#include "tests/support/draw.h"
#include "tests/support/suite.h"
#include "tests/support/tangle.h"
#include "tests/support/trial.h"

static trial *open_drawn_graph(scenario *s) {
    add_tangle(s, TANGLE_EXACT, 16);
    const int values = s->count;
    for (int i = 0; i < 4; i++) add_output(s, values - 1 - (int)random_int(&s->random, 0, 3 * i));
    draw_layouts(s, draw_dense_layout(&s->random));
    draw_options(s);
    return trial_open(s, test_device());
}

static void count_visits(const tpi_box *box, const int64_t dims[TPI_AXES], int *visits) {
    int64_t volume = 1;
    for (int axis = 0; axis < TPI_AXES; axis++) volume *= tpi_box_extent(box, axis);
    for (int64_t element = 0; element < volume; element++) {
        int64_t index = 0, rest = element;
        for (int axis = 0; axis < TPI_AXES; axis++) {
            index = index * dims[axis] + box->begin[axis] + rest % tpi_box_extent(box, axis);
            rest /= tpi_box_extent(box, axis);
        }
        visits[index]++;
    }
}

/* Whether each value's box starts at a block, and fits the scratch that it was given. */
static bool boxes_fit(const tpi_stage *stage, const tpi_tile *tile) {
    tpi_box boxes[4 * MAX_NODES];
    tpi_find_boxes(stage, &stage->tiling, tile, true, boxes);
    bool fit = true;
    for (int s = 0; s < stage->slot_count; s++) {
        const tpi_slot *slot = &stage->slots[s];
        if (!slot->sink && !tpi_slot_in_scratch(slot)) continue;
        fit &= !tpi_box_is_empty(&boxes[s]) && boxes[s].begin[TPI_C] % slot->tensor.block == 0;
        for (int axis = 0; axis < TPI_AXES; axis++)
            fit &= tpi_box_extent(&boxes[s], axis) <= slot->extents[axis];
        if (tpi_slot_in_scratch(slot) || !tpi_slot_may_spill(slot)) continue;
        const tpi_box own = tpi_own_box(&stage->tiling, tile, slot);
        fit &= tpi_same_box(&own, &boxes[s]);
    }
    return fit;
}

static void check_sink(const trial *t, const tpi_stage *stage, const tpi_slot *sink) {
    int64_t elements = tpi_tensor_elements(&sink->tensor);
    int *visits = ref_allocate(elements, sizeof *visits);
    for (int64_t number = 0; number < tpi_tile_count(&stage->tiling); number++) {
        const tpi_tile tile = tpi_tile_numbered(&stage->tiling, number);
        const tpi_box own = tpi_own_box(&stage->tiling, &tile, sink);
        trial_require(t, boxes_fit(stage, &tile), "a box does not fit its slot");
        count_visits(&own, sink->tensor.dims, visits);
    }
    for (int64_t i = 0; i < elements; i++)
        trial_require(t, visits[i] == 1, "an element is not in exactly one tile");
    free(visits);
}

static void check_tiles(const trial *t, const tpi_stage *stage) {
    for (int s = 0; s < stage->slot_count; s++)
        if (stage->slots[s].sink) check_sink(t, stage, &stage->slots[s]);
}

static void partition(scenario *s) {
    trial *t = open_drawn_graph(s);
    for (int i = 0; i < t->plan->stage_count; i++) check_tiles(t, &t->plan->stages[i]);
    trial_close(t);
}

Test(tiles, cover_each_element_once_within_their_scratch) { for_each_seed(300, partition); }

/* Memory in which each byte holds the node whose value was last written there. */
typedef struct {
    const trial *trial;
    tpi_memory_space space;
    int64_t bytes;
    unsigned char *owners;
} ledger;

static ledger open_ledger(const trial *t, tpi_memory_space space, int64_t bytes) {
    return (ledger){t, space, bytes, ref_allocate(bytes + 1, 1)};
}

static void touch(const ledger *memory, const tpi_stage *stage, int index, bool write) {
    if (index == TPI_NONE) return;
    const tpi_slot *slot = &stage->slots[index];
    const bool scratch = memory->space == TPI_IN_SCRATCH;
    if (scratch ? !tpi_slot_in_scratch(slot) : slot->storage.space != TPI_IN_ARENA) return;
    const int owner = scratch ? slot->node : slot->storage.owner;
    tpi_tensor part = memory->trial->plan->nodes.at[owner].tensor;
    const int64_t begin = scratch ? slot->scratch_offset : slot->arena_offset;
    const int64_t end = begin + tpi_tensor_pack(&part, scratch ? slot->extents : part.dims);
    trial_require(memory->trial, end <= memory->bytes, "a value lies outside its memory");
    for (int64_t at = begin; at < end; at++) {
        if (write) memory->owners[at] = (unsigned char)owner;
        trial_require(memory->trial, memory->owners[at] == owner, "a live value was overwritten");
    }
}

/* The steps of a pipeline run at once, so each of their values must survive all of their writes. */
static void replay_steps(const trial *t, const tpi_stage *stage) {
    ledger scratch = open_ledger(t, TPI_IN_SCRATCH, stage->workspace_offset);
    const tpi_step *unread = stage->steps;
    for (const tpi_step *step = stage->steps; step != stage->steps + stage->step_count; step++) {
        touch(&scratch, stage, step->result, true);
        touch(&scratch, stage, step->indices, true);
        for (; tpi_step_ends_call(stage, step) && unread <= step; unread++) {
            for (int i = 0; i < TPI_OPERANDS; i++)
                touch(&scratch, stage, unread->operands[i], false);
            touch(&scratch, stage, unread->result, false);
            touch(&scratch, stage, unread->indices, false);
        }
        int64_t end = stage->workspace_offset +
                      tpi_step_workspace(step, stage->slots[step->result].extents, true);
        trial_require(t, end <= t->plan->scratch_bytes, "a workspace lies outside the scratch");
    }
    free(scratch.owners);
}

static void touch_level(const ledger *arena, int level, bool write) {
    const tp_plan *plan = arena->trial->plan;
    for (const tpi_stage *stage = plan->stages; stage != plan->stages + plan->stage_count;
         stage++) {
        for (int i = 0; stage->level == level && i < stage->slot_count; i++)
            if (!write || stage->slots[i].sink) touch(arena, stage, i, write);
    }
}

static void placement(scenario *s) {
    trial *t = open_drawn_graph(s);
    ledger arena = open_ledger(t, TPI_IN_ARENA, t->plan->arena_bytes);
    for (int number = 0; number < t->plan->stage_count; number++) {
        replay_steps(t, &t->plan->stages[number]);
        /* Tiles run in any order, so every read must survive every write of its level. */
        touch_level(&arena, t->plan->stages[number].level, true);
        touch_level(&arena, t->plan->stages[number].level, false);
    }
    free(arena.owners);
    trial_close(t);
}

Test(tiles, no_live_value_is_overwritten) { for_each_seed(300, placement); }

static tp_plan_info query_chain(int length, bool no_fusion) {
    scenario *s = scenario_create(1);
    int value = add_input(s, (tp_tensor){.rank = 3, .dims = {1, 16, 1024}}, DATA_RANDOM);
    for (int i = 0; i < length; i++) value = add_eltwise(s, value, TP_LINEAR, 2, 1);
    add_output(s, value);
    s->options = (tp_compile_options){
        .no_fusion = no_fusion, .tile_bytes = 1 << 20, .skip_passes = TP_PASS_CHAINS};
    trial *t = trial_open(s, test_device());
    tp_plan_info info = trial_info(t);
    trial_close(t);
    scenario_destroy(s);
    return info;
}

Test(tiles, a_chain_reuses_its_memory) {
    const size_t value_bytes = sizeof(float) * 16 * 1024;
    cr_expect_lt(query_chain(20, false).scratch_bytes,
                 query_chain(3, false).scratch_bytes + value_bytes);
    cr_expect_eq(query_chain(20, true).arena_bytes, 2 * value_bytes);
}

static double passes_over_data(int64_t kernel) {
    const tp_tensor shape = {.rank = 4, .dims = {1, 96, 120, 120}};
    const tp_pooling same = {.kernel = {kernel, kernel},
                             .pad_begin = {kernel / 2, kernel / 2},
                             .pad_end = {kernel / 2, kernel / 2}};
    const tp_compile_options options = {.layout_policy = TP_POLICY_BLOCKED16};
    tp_graph *graph = create_graph();
    tp_output(graph, tp_pool(graph, tp_input(graph, &shape), &same), NULL);
    tp_plan *plan = must_compile(graph, &options);
    const double read = plan->stages->bytes_read;
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    return read / (96.0 * 120 * 120 * sizeof(float));
}

Test(tiles, a_converted_wide_window_is_not_cut_into_halos_to_fit_l2) {
    setenv("HWLOC_SYNTHETIC", "l2:2(size=262144) pu:1", 1);
    for (int64_t kernel = 15; kernel <= 45; kernel += 10) cr_expect_lt(passes_over_data(kernel), 2);
}

Test(tiles, a_small_stage_stays_in_caches_of_unknown_size) {
    setenv("HWLOC_SYNTHETIC", "pu:2", 1);
    tp_graph *graph = create_graph();
    const tp_value src = tp_input(graph, &(tp_tensor){.rank = 3, .dims = {1, 1, 4096}});
    tp_output(graph, tp_pool(graph, src, &(tp_pooling){.kernel = {2}, .stride = {2}}), NULL);
    tp_plan *plan = must_compile(graph, NULL);
    cr_assert_eq(plan->device->info.l2_bytes, 0);
    cr_expect(!plan->steps->nontemporal && !plan->slots[plan->steps->result].is_prefetched);
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}

static tpi_box this_channel_and_all_after(const tpi_node *node, const tpi_tensor *operand,
                                          const tpi_box *result) {
    (void)node;
    tpi_box box = *result;
    box.end[TPI_C] = operand->dims[TPI_C];
    return box;
}

/* The first tile needs the most here. The plan is never run, so any lowering will do. */
Test(tiles, a_kind_that_mixes_channels_fits_its_scratch) {
    static const tpi_node_kind suffix = {.id = TPI_KIND_pick,
                                         .operands = {{.bounds = this_channel_and_all_after}},
                                         .name = "suffix"};
    tp_graph *graph = create_graph();
    const tp_tensor shape = {
        .layout = TP_STRIDED, .rank = 3, .dims = {1, 256, 16}, .strides = {0, 32, 2}};
    tp_input(graph, &shape);
    tpi_node node = tpi_node_make(&suffix, 0, tpi_graph_tensor(graph, 0));
    int index;
    cr_assert_eq(tpi_graph_add(graph, &node, &index), TP_OK);
    tp_output(graph, tpi_graph_value(graph, index), NULL);
    tp_plan *plan = must_compile(graph, &(tp_compile_options){.tile_bytes = 1});
    const tpi_stage *stage = plan->stages;
    /* The strided input is converted in scratch. */
    cr_assert(stage->step_count == 2 && stage->tiling.parts[TPI_C] > 1);
    for (int64_t number = 0; number < tpi_tile_count(&stage->tiling); number++) {
        const tpi_tile tile = tpi_tile_numbered(&stage->tiling, number);
        cr_expect(boxes_fit(stage, &tile), "tile %d", (int)number);
    }
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
}

static int64_t draw_size(random_source *source) {
    if (random_percent(source, 60)) return random_int(source, 1, 4);
    return (INT64_MAX >> random_int(source, 0, 62)) -
           random_int(source, 0, 1) * random_int(source, 0, 1);
}

static tp_graph *draw_vast_graph(random_source *source) {
    tp_tensor src = {.layout = draw_dense_layout(source), .rank = (int)random_int(source, 3, 5)};
    tp_pooling pooling = {.kind = (tp_pool_kind)random_int(source, TP_POOL_MAX, TP_POOL_LP)};
    if (random_percent(source, 20)) pooling.window_rule = TP_WINDOW_ADAPTIVE;
    for (int axis = 0; axis < src.rank; axis++) src.dims[axis] = draw_size(source);
    for (int i = 0; i < src.rank - 2; i++) {
        int64_t *fields[] = {pooling.kernel, pooling.stride, pooling.dilation, pooling.pad_begin,
                             pooling.pad_end};
        for (size_t f = 0; !pooling.window_rule && f < COUNT_OF(fields); f++)
            fields[f][i] = draw_size(source);
        if (pooling.window_rule) pooling.output_size[i] = draw_size(source);
    }
    tp_graph *graph = create_graph();
    tp_value pool = tp_pool(graph, tp_input(graph, &src), &pooling);
    tp_output(graph, tp_eltwise(graph, pool, TP_TANH, 0, 0),
              &(tp_tensor){.layout = draw_dense_layout(source)});
    return graph;
}

/* A cancelled run waits for its tiles, and a core does some 10^10 multiplications in a second. */
Test(tiles, a_vast_filter_has_tiles_that_end_soon) {
    for (int64_t side = 101; side < 3000; side = 3 * side + 2) {
        tp_graph *graph = create_graph();
        const int64_t places = 1024, padded = places + side - 1;
        const tp_value x = tp_input(graph, &(tp_tensor){.rank = 4, .dims = {4, 1, padded, padded}});
        const tp_value weights =
            tp_input(graph, &(tp_tensor){.rank = 4, .dims = {1, 1, side, side}});
        tp_output(graph, tp_correlate(graph, x, weights, NULL), NULL);
        tp_plan *plan = NULL;
        cr_assert_eq(tp_compile(test_device(), graph, NULL, &plan), TP_OK, "%s", tp_last_error());
        const int64_t multiplications = 4 * places * places * side * side;
        cr_expect_lt(multiplications / plan->grids[0].tiles, 10000000000, "side %d", (int)side);
        tp_plan_destroy(plan);
        tp_graph_destroy(graph);
    }
}

/* The sanitizers add that no arithmetic overflows on the way. */
Test(tiles, vast_sizes_give_a_grid_that_the_scheduler_takes) {
    random_source source = {.state = 1};
    int plans = 0;
    for (int i = 0; i < 100000; i++) {
        tp_graph *graph = draw_vast_graph(&source);
        tp_compile_options options = {.layout_policy = (tp_layout_policy)(i % 4),
                                      .tile_bytes =
                                          RANDOM_PICK(&source, size_t, 0, 0, 1, SIZE_MAX)};
        tp_plan *plan = NULL;
        plans += tp_compile(test_device(), graph, &options, &plan) == TP_OK;
        for (int s = 0; plan && s < plan->stage_count; s++) {
            const tpi_grid *grid = &plan->grids[s];
            tpi_tile last = tpi_tile_numbered(&plan->stages[s].tiling, grid->tiles - 1);
            if (grid->tiles > INT32_MAX || grid->max_threads < 1 ||
                !boxes_fit(&plan->stages[s], &last)) {
                cr_assert_fail("case %d, stage %d", i, s);
            }
        }
        tp_plan_destroy(plan);
        tp_graph_destroy(graph);
    }
    cr_expect_gt(plans, 1000);
}
