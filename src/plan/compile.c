/* From a graph to a plan, one pass after another. */
#include "src/base/alloc.h"
#include "src/graph/graph.h"
#include "src/graph/passes.h"
#include "src/layout/layout.h"
#include "src/plan/format.h"
#include "src/plan/phases.h"
#include "src/plan/run_pool.h"
#include "src/plan/storage.h"
#include "src/plan/working_set.h"
#include "src/sched/fp_mode.h"

/* A thread pays for its start only if it gets about this much to work on. */
enum { BYTES_PER_THREAD = 32 << 10 };

static tp_status check_options(const tp_compile_options *options) {
    TPI_TRY(tpi_check_reserved("options", options->reserved, TPI_COUNT(options->reserved)));
    if (!tpi_policy_name(options->layout_policy)) {
        return TPI_INVALID("layout_policy %d is not a tp_layout_policy",
                           (int)options->layout_policy);
    }
    const uint64_t passes =
        TP_PASS_MERGE | TP_PASS_EPILOGUES | TP_PASS_CHAINS | TP_PASS_VIEWS | TP_PASS_NESTING;
    if (options->skip_passes & ~passes) {
        return TPI_INVALID("skip_passes has a bit that is no tp_pass");
    }
    if (!tp_isa_name(options->max_isa)) {
        return TPI_INVALID("max_isa %d is not a tp_isa", (int)options->max_isa);
    }
    return TP_OK;
}

static tp_status check_graph(const tp_graph *graph) {
    if (!tpi_graph_usable(graph)) return graph ? graph->status : TP_INVALID_ARGUMENT;
    for (int n = 0; n < graph->nodes.count; n++) {
        if (tpi_node_is(&graph->nodes.at[n], TPI_ROLE_OUTPUT)) return TP_OK;
    }
    return TPI_INVALID("the graph has no output: mark one with tp_output");
}

/* Makes what a pass has just written the plan's nodes. */
static tp_status adopt(tp_plan *plan, tp_status status, tpi_nodes *written) {
    tpi_nodes_free(&plan->nodes);
    plan->nodes = *written;
    *written = (tpi_nodes){0};
    return status;
}

static tp_status run_pass(tp_plan *plan, tp_pass name,
                          tp_status pass(const tpi_nodes *, tpi_nodes *)) {
    const bool fuses = name == TP_PASS_NESTING;
    if (!tpi_plan_runs(plan, name) || (fuses && plan->options.no_fusion)) return TP_OK;
    tpi_nodes next = {0};
    return adopt(plan, pass(&plan->nodes, &next), &next);
}

static bool has_aliases(const tpi_nodes *nodes) {
    bool found = false;
    for (int n = 0; n < nodes->count; n++) found |= tpi_node_is(&nodes->at[n], TPI_ROLE_ALIAS);
    return found;
}

static bool has_kind(const tpi_nodes *nodes, const tpi_node_kind *kind) {
    bool found = false;
    for (int n = 0; n < nodes->count; n++) found |= nodes->at[n].kind == kind;
    return found;
}

static tp_status run_passes(tp_plan *plan, const tp_graph *graph) {
    tpi_nodes next = {0};
    TPI_TRY(adopt(plan, tpi_prune(&graph->nodes, &next), &next));
    if (has_aliases(&plan->nodes)) TPI_TRY(run_pass(plan, TP_PASS_VIEWS, tpi_move_views));
    TPI_TRY(run_pass(plan, TP_PASS_MERGE, tpi_merge));
    TPI_TRY(run_pass(plan, TP_PASS_NESTING, tpi_nest_pools));
    if (has_kind(&plan->nodes, &tpi_node_correlate))
        TPI_TRY(run_pass(plan, TP_PASS_EPILOGUES, tpi_absorb_pads));
    TPI_TRY(adopt(plan, tpi_split_reductions(&plan->nodes, &next), &next));
    TPI_TRY(adopt(plan, tpi_legalize_types(&plan->nodes, &next), &next));
    return adopt(plan, tpi_lay_out(&plan->nodes, plan->options.layout_policy, plan->target, &next),
                 &next);
}

/* A stage waits for all of the levels before, which is what lets levels share the arena. */
static tp_status make_grids(tp_plan *plan) {
    plan->grids = tpi_alloc((size_t)plan->stage_count, sizeof *plan->grids);
    if (!plan->grids) return TP_OUT_OF_MEMORY;
    for (int s = 0, level = 0; s < plan->stage_count; s++) {
        const tpi_stage *stage = &plan->stages[s];
        if (stage->level != plan->stages[level].level) level = s;
        int64_t tiles = tpi_tile_count(&stage->tiling);
        int64_t bytes = tpi_mul_saturated(tiles, stage->tile_bytes);
        int64_t worth = tpi_max(bytes, tpi_custom_work(stage)) / BYTES_PER_THREAD;
        plan->grids[s] = (tpi_grid){
            .run_tile = tpi_run_tile,
            .tile_address = tpi_tile_address,
            .put_name = tpi_put_stage_name,
            .data = stage,
            .tiles = tiles,
            .max_threads = (int)(plan->options.tile_bytes ? tiles : tpi_clamp(worth, 1, INT32_MAX)),
            .after = level};
    }
    return TP_OK;
}

static tp_status build(tp_plan *plan, const tp_graph *graph) {
    TPI_TRY(run_passes(plan, graph));
    TPI_TRY(tpi_names_copy(&graph->names, &plan->names));
    TPI_TRY(tpi_assign_storage(plan, &graph->nodes));
    TPI_TRY(tpi_form_stages(plan));
    TPI_TRY(tpi_place_values(plan));
    TPI_TRY(make_grids(plan));
    return tpi_run_pool_join(plan, &plan->run_pool);
}

void tp_plan_destroy(tp_plan *plan) {
    if (!plan || --plan->refcount > 0) return;
    tpi_run_pool_leave(plan);
    for (int s = 0; s < plan->step_count; s++) tpi_pipeline_destroy(plan->steps[s].pipeline);
    tp_device_destroy(plan->device);
    tpi_nodes_free(&plan->nodes);
    tpi_names_free(&plan->names);
    tpi_attachments_release(plan->attachments);
    tpi_free(plan->values);
    tpi_free(plan->ports);
    tpi_free(plan->stages);
    tpi_free(plan->steps);
    tpi_free(plan->slots);
    tpi_free(plan->grids);
    tpi_free(plan);
}

tp_status tp_compile(tp_device *device, const tp_graph *graph, const tp_compile_options *options,
                     tp_plan **plan) {
    static const tp_compile_options defaults;
    if (!plan) return TPI_INVALID("tp_compile: plan is NULL");
    *plan = NULL;
    if (!device) return TPI_INVALID("tp_compile: device is NULL");
    if (!options) options = &defaults;
    TPI_TRY(check_graph(graph));
    TPI_TRY(check_options(options));

    tp_plan *made = tpi_alloc(1, sizeof *made);
    if (!made) return TP_OUT_OF_MEMORY;
    made->refcount = 1;
    made->device = device;
    device->refcount++;
    made->serial = graph->serial;
    made->attachments = tpi_attachments_share(graph->attachments);
    made->options = *options;
    made->target = tpi_target_capped(device->target, options->max_isa);
    /* Programs fold their constants, and costs choose the order of sums. */
    const tpi_fp_mode host = tpi_fp_enter();
    const tp_status status = build(made, graph);
    tpi_fp_leave(&host);
    if (status == TP_OK) {
        *plan = made;
    } else {
        tp_plan_destroy(made);
    }
    return status;
}
