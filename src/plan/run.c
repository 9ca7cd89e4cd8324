/* Checks a caller's bindings, and hands the plan to the scheduler. */
#include <inttypes.h>

#include "src/base/overlap.h"
#include "src/base/status.h"
#include "src/plan/context.h"

/* A run with no arena and at most this many ports keeps its context on the stack. */
enum { STACK_PORTS = 16 };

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

static tp_status check_overlap(const tp_plan *plan, char *const *ports, int output) {
    const tpi_port *a = &plan->ports[output];
    for (int other = 0; other < plan->port_count; other++) {
        const tpi_port *b = &plan->ports[other];
        if (b->output && other <= output) continue;
        uintptr_t a_begin = (uintptr_t)ports[output], b_begin = (uintptr_t)ports[other];
        bool near =
            a_begin - b_begin < (uintptr_t)b->bytes || b_begin - a_begin < (uintptr_t)a->bytes;
        if (near && tpi_views_overlap(&a->tensor, ports[output], &b->tensor, ports[other])) {
            return TPI_INVALID("bindings: the data of the output (node %d) overlaps that of the %s "
                               "(node %d)",
                               a->number, role_of(b), b->number);
        }
    }
    return TP_OK;
}

static tp_status bind(const tp_plan *plan, const tp_binding *bindings, size_t count, char **ports) {
    if (!bindings && count) return TPI_INVALID("bindings is NULL");
    for (int port = 0; port < plan->port_count; port++) ports[port] = &unbound;
    for (size_t i = 0; i < count; i++) {
        if (bind_one(plan, &bindings[i], ports) == TP_OK) continue;
        tpi_prefix_error("bindings[%zu]", i);
        return TP_INVALID_ARGUMENT;
    }
    for (int port = 0; port < plan->port_count; port++) {
        if (ports[port] != &unbound) continue;
        return TPI_INVALID(
            "bindings: the binding of the %s (node %d) is missing; count is %zu of %d",
            role_of(&plan->ports[port]), plan->ports[port].number, count, plan->port_count);
    }
    for (int port = 0; port < plan->port_count; port++) {
        if (plan->ports[port].output) TPI_TRY(check_overlap(plan, ports, port));
    }
    return TP_OK;
}

static tpi_job job_of(const tp_plan *plan, tpi_memory *memory) {
    return (tpi_job){.grids = plan->grids,
                     .grid_count = plan->stage_count,
                     .context = memory,
                     .scratch_bytes = (size_t)plan->scratch_bytes};
}

static tp_status run_in(const tp_plan *plan, const tp_binding *bindings, size_t count,
                        tpi_memory *memory) {
    TPI_TRY(bind(plan, bindings, count, memory->ports));
    tpi_job job = job_of(plan, memory);
    return tpi_scheduler_run(plan->device->scheduler, &job);
}

tp_status tp_run(const tp_plan *plan, const tp_binding *bindings, size_t count) {
    if (!plan) return TPI_INVALID("tp_run: plan is NULL");
    if (plan->arena_bytes == 0 && plan->port_count <= STACK_PORTS) {
        char *ports[STACK_PORTS];
        return run_in(plan, bindings, count, &(tpi_memory){ports, NULL});
    }
    tpi_memory *memory;
    TPI_TRY(tpi_context_take(plan->contexts, NULL, &memory));
    tp_status status = run_in(plan, bindings, count, memory);
    tpi_context_release(memory);
    return status;
}

tp_status tp_launch(tp_stream *stream, const tp_plan *plan, const tp_binding *bindings,
                    size_t count) {
    if (!stream) return TPI_INVALID("tp_launch: stream is NULL");
    if (!plan) return TPI_INVALID("tp_launch: plan is NULL");
    if (tpi_stream_scheduler(stream) != plan->device->scheduler) {
        return TPI_INVALID("tp_launch: the stream belongs to another device than the plan");
    }
    tpi_memory *memory;
    TPI_TRY(tpi_context_take(plan->contexts, stream, &memory));
    tp_status status = bind(plan, bindings, count, memory->ports);
    tpi_job job = job_of(plan, memory);
    if (status == TP_OK) status = tpi_stream_enqueue(stream, &job, tpi_context_release);
    if (status != TP_OK) tpi_context_release(memory);
    return status;
}
