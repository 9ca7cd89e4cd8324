#include "src/plan/query.h"

#include "src/graph/graph.h"
#include "src/plan/step.h"

int tpi_plan_port(const tp_plan *plan, tp_value value) {
    int number = tpi_value_number(plan->serial, value);
    int low = 0, high = plan->port_count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (plan->ports[middle].number == number) return middle;
        if (plan->ports[middle].number < number) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return TPI_NONE;
}

tp_status tp_plan_describe(const tp_plan *plan, tp_value value, tp_tensor *tensor) {
    if (!plan) return TPI_INVALID("tp_plan_describe: plan is NULL");
    if (!tensor) return TPI_INVALID("tp_plan_describe: tensor is NULL");
    int port = tpi_plan_port(plan, value);
    if (port == TPI_NONE) {
        return TPI_INVALID("tp_plan_describe: value is no input or output of the plan's graph");
    }
    *tensor = tpi_tensor_export(&plan->ports[port].tensor);
    return TP_OK;
}

tp_status tp_plan_query(const tp_plan *plan, tp_plan_info *info) {
    if (!plan) return TPI_INVALID("tp_plan_query: plan is NULL");
    if (!info) return TPI_INVALID("tp_plan_query: info is NULL");
    *info = (tp_plan_info){.isa = tpi_target_isa(plan->target),
                           .stages = plan->stage_count,
                           .scratch_bytes = (size_t)plan->scratch_bytes,
                           .arena_bytes = (size_t)plan->arena_bytes,
                           .workspace_bytes = (size_t)plan->workspace_bytes};
    double moved = 0;
    for (int s = 0; s < plan->stage_count; s++) {
        const tpi_stage *stage = &plan->stages[s];
        info->tiles += plan->grids[s].tiles;
        moved += stage->bytes_read + stage->bytes_written;
        for (int i = 0; i < stage->step_count; i++)
            info->conversions += tpi_step_converts(stage, &stage->steps[i]);
    }
    info->bytes_moved = moved < 0x1p64 ? (uint64_t)moved : UINT64_MAX;
    return TP_OK;
}

/* The workspace is named as a node is, by a number that no node has. */
tp_value tp_plan_workspace(const tp_plan *plan) {
    return plan ? tpi_value_of(plan->serial, TPI_MAX_NODES) : (tp_value){0};
}
