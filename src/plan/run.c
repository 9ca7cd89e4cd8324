/* Checks a caller's bindings, and hands the plan to the scheduler. */
#include <inttypes.h>

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/plan/query.h"
#include "src/plan/run_pool.h"
#include "src/sched/stream.h"

/* Marks a port that has no binding yet: NULL is the address of an empty tensor. */
static char unbound;

static const char *role_of(const tpi_port *port) { return port->output ? "output" : "input"; }

static tp_status check_buffer(const tpi_port *port, const tp_binding *binding) {
    if (binding->reserved != 0) return TPI_INVALID("reserved is not zero");
    if (port->bytes == 0) return TP_OK;
    if (!binding->data) return TPI_INVALID("data is NULL");
    if (binding->bytes < (size_t)port->bytes) {
        return TPI_INVALID("bytes is %zu, but the %s (node %d, dims %s) needs %" PRId64,
                           binding->bytes, role_of(port), port->number,
                           tpi_format_dims(port->tensor.rank, port->tensor.dims).text, port->bytes);
    }
    if ((uintptr_t)binding->data & (uintptr_t)(tpi_type_bytes(port->tensor.type) - 1)) {
        return TPI_INVALID("data is not aligned to its %s elements",
                           tp_type_name(port->tensor.type));
    }
    return TP_OK;
}

static tp_status bind_one(const tp_plan *plan, const tp_binding *binding, char **ports) {
    int port = tpi_plan_port(plan, binding->value);
    if (port == TPI_NONE) return TPI_INVALID("value is no input or output of the plan's graph");
    if (ports[port] != &unbound) {
        return TPI_INVALID("value (node %d) is bound twice", plan->ports[port].number);
    }
    ports[port] = binding->data;
    return check_buffer(&plan->ports[port], binding);
}

static tp_status check_overlap(const tp_plan *plan, char *const *ports, tpi_port_key *keys) {
    const tpi_alias alias = tpi_find_alias(plan->ports, ports, plan->port_count, keys);
    if (alias.output == plan->port_count) return TP_OK;
    const tpi_port *other = &plan->ports[alias.other];
    return TPI_INVALID(
        "bindings: the data of the output (node %d) overlaps that of the %s (node %d)",
        plan->ports[alias.output].number, role_of(other), other->number);
}

/* What a run was given. */
typedef struct {
    const tp_plan *plan;
    const tp_binding *bindings;
    size_t count;
    const tp_binding *workspace; /* among them; or NULL */
    tpi_cancellation cancellation;
} request;

static tp_status find_workspace(request *run) {
    if (!run->bindings && run->count) return TPI_INVALID("bindings is NULL");
    const uint64_t id = tp_plan_workspace(run->plan).id;
    for (size_t i = 0; i < run->count; i++) {
        const tp_binding *binding = &run->bindings[i];
        if (binding->value.id != id) continue;
        if (run->workspace) return TPI_INVALID("bindings[%zu]: the workspace is bound twice", i);
        if (binding->reserved != 0) return TPI_INVALID("bindings[%zu]: reserved is not zero", i);
        if (!binding->data) return TPI_INVALID("bindings[%zu]: data is NULL", i);
        if (binding->bytes < (size_t)run->plan->workspace_bytes) {
            return TPI_INVALID("bindings[%zu]: bytes is %zu, but the workspace needs %" PRId64, i,
                               binding->bytes, run->plan->workspace_bytes);
        }
        run->workspace = binding;
    }
    return TP_OK;
}

static tp_status check_workspace(const request *run, char *const *ports) {
    const tp_plan *plan = run->plan;
    for (const tpi_port *port = plan->ports; port != plan->ports + plan->port_count; port++) {
        if (!tpi_ranges_meet(run->workspace->data, plan->workspace_bytes, ports[port - plan->ports],
                             port->bytes))
            continue;
        return TPI_INVALID("bindings: the data of the workspace overlaps that of the %s (node %d)",
                           role_of(port), port->number);
    }
    return TP_OK;
}

static tp_status bind_ports(const request *run, char **ports, tpi_port_key *keys) {
    const tp_plan *plan = run->plan;
    for (int port = 0; port < plan->port_count; port++) ports[port] = &unbound;
    for (size_t i = 0; i < run->count; i++) {
        if (&run->bindings[i] == run->workspace ||
            bind_one(plan, &run->bindings[i], ports) == TP_OK)
            continue;
        tpi_prefix_error("bindings[%zu]", i);
        return TP_INVALID_ARGUMENT;
    }
    for (int port = 0; port < plan->port_count; port++) {
        if (ports[port] != &unbound) continue;
        return TPI_INVALID(
            "bindings: the binding of the %s (node %d) is missing; count is %zu of %d",
            role_of(&plan->ports[port]), plan->ports[port].number, run->count, plan->port_count);
    }
    TPI_TRY(check_overlap(plan, ports, keys));
    return run->workspace ? check_workspace(run, ports) : TP_OK;
}

/* A workspace holds the arena, then the scratch. */
static tp_status bind(const request *run, tpi_memory *memory, tpi_job *job) {
    const tp_plan *plan = run->plan;
    *job = (tpi_job){.grids = plan->grids,
                     .grid_count = plan->stage_count,
                     .context = memory,
                     .scratch_bytes = (size_t)plan->scratch_bytes,
                     .cancellation = run->cancellation};
    memory->plan = plan;
    if (run->workspace) {
        char *lent = run->workspace->data;
        memory->arena = lent + (-(uintptr_t)lent & (TPI_CACHE_LINE - 1));
        job->lent_scratch = memory->arena + plan->arena_bytes;
    }
    const bool has_keys = plan->port_count > TPI_FEW_PORTS;
    return bind_ports(run, memory->ports, has_keys ? tpi_run_pool_keys(memory) : NULL);
}

static tp_status run_in(const request *run, tpi_memory *memory) {
    tpi_job job;
    TPI_TRY(bind(run, memory, &job));
    return tpi_scheduler_run(run->plan->device->scheduler, &job);
}

tp_status tp_run_cancellable(const tp_plan *plan, const tp_binding *bindings, size_t count,
                             tp_cancel_check *is_cancelled, void *context) {
    if (!plan) return TPI_INVALID("tp_run_cancellable: plan is NULL");
    request run = {.plan = plan,
                   .bindings = bindings,
                   .count = count,
                   .cancellation = {is_cancelled, context}};
    TPI_TRY(find_workspace(&run));
    /* A run with no arena and few ports keeps its state on the stack. */
    if ((plan->arena_bytes == 0 || run.workspace) && plan->port_count <= TPI_FEW_PORTS) {
        char *ports[TPI_FEW_PORTS];
        return run_in(&run, &(tpi_memory){.ports = ports});
    }
    tpi_memory *memory;
    TPI_TRY(tpi_run_pool_take(plan, NULL, !run.workspace, &memory));
    tp_status status = run_in(&run, memory);
    tpi_run_pool_release(memory);
    return status;
}

tp_status tp_run(const tp_plan *plan, const tp_binding *bindings, size_t count) {
    if (!plan) return TPI_INVALID("tp_run: plan is NULL");
    return tp_run_cancellable(plan, bindings, count, NULL, NULL);
}

static void end_launch(void *context) {
    tpi_memory *memory = context;
    tp_plan *plan = (tp_plan *)memory->plan;
    tpi_run_pool_release(memory);
    tp_plan_destroy(plan);
}

tp_status tp_launch(tp_stream *stream, const tp_plan *plan, const tp_binding *bindings,
                    size_t count) {
    if (!stream) return TPI_INVALID("tp_launch: stream is NULL");
    if (!plan) return TPI_INVALID("tp_launch: plan is NULL");
    if (tpi_stream_scheduler(stream) != plan->device->scheduler) {
        return TPI_INVALID("tp_launch: the stream belongs to another device than the plan");
    }
    request run = {.plan = plan, .bindings = bindings, .count = count};
    TPI_TRY(find_workspace(&run));
    tpi_memory *memory;
    TPI_TRY(tpi_run_pool_take(plan, stream, !run.workspace, &memory));
    ((tp_plan *)plan)->refcount++;
    tpi_job job;
    tp_status status = bind(&run, memory, &job);
    job.begin = tpi_run_pool_begin;
    if (status == TP_OK) status = tpi_stream_enqueue(stream, &job, end_launch);
    if (status != TP_OK) end_launch(memory);
    return status;
}
