#include "src/sched/trace.h"

#include <unistd.h>

#include "src/base/status.h"
#include "src/sched/state.h"

enum { DEFAULT_SPANS = 1 << 18 };

static tp_trace *new_trace(size_t capacity) {
    tp_trace *trace = tpi_alloc(1, sizeof *trace);
    if (!trace) return NULL;
    if (capacity <= PTRDIFF_MAX / sizeof *trace->spans)
        trace->spans = tpi_alloc(capacity, sizeof *trace->spans);
    if (!trace->spans) {
        tpi_set_error("out of memory: no room for a trace whose max_spans is %zu", capacity);
        tpi_free(trace);
        return NULL;
    }
    trace->refcount = 1;
    trace->capacity = capacity;
    trace->started_ns = tpi_now_ns();
    return trace;
}

tp_status tpi_trace_start(tpi_scheduler *scheduler, size_t max_spans, tp_trace **trace) {
    tp_trace *made = new_trace(max_spans ? max_spans : DEFAULT_SPANS), *none = NULL;
    if (!made) return TP_OUT_OF_MEMORY;
    made->scheduler = scheduler;
    if (!atomic_compare_exchange_strong(&scheduler->trace, &none, made)) {
        tpi_trace_leave(made);
        return TPI_INVALID("the device is being traced already: stop that trace first");
    }
    tpi_scheduler_hold(scheduler);
    *trace = made;
    return TP_OK;
}

tp_trace *tpi_trace_join(tpi_scheduler *scheduler) {
    tpi_lock(scheduler);
    tp_trace *trace = scheduler->trace;
    if (trace) trace->refcount++;
    tpi_unlock(scheduler);
    return trace;
}

void tpi_trace_leave(tp_trace *trace) {
    if (--trace->refcount > 0) return;
    tpi_free(trace->spans);
    tpi_free(trace);
}

static tpi_span *begin(tp_trace *trace, int64_t tile, int seat) {
    const size_t number = atomic_fetch_add_explicit(&trace->claimed, 1, memory_order_relaxed);
    if (number >= trace->capacity) return NULL;
    tpi_span *span = &trace->spans[number];
    span->trace = trace;
    span->tile = tile;
    span->seat = seat;
    span->thread = gettid();
    span->begin_ns = tpi_now_ns();
    return span;
}

tpi_span *tpi_span_begin_grid(tp_trace *trace, const tpi_grid *grid, void *context, int seat) {
    tpi_span *span = begin(trace, grid->tiles, seat);
    if (!span) {
        /* Its tiles will not know of the trace. */
        atomic_fetch_add_explicit(&trace->claimed, (size_t)grid->tiles, memory_order_relaxed);
        return NULL;
    }
    span->grid = span;
    if (grid->put_name)
        grid->put_name(grid->data, context, &(tpi_text){span->name, sizeof span->name, 0});
    tpi_trim_utf8(span->name);
    return span;
}

tpi_span *tpi_span_begin_tile(const tpi_span *grid, int64_t tile, const tpi_tile_env *site,
                              tpi_taking taking) {
    tpi_span *span = begin(grid->trace, tile, site->seat);
    if (!span) return NULL;
    span->grid = grid;
    span->home = site->home;
    span->taking = taking;
    return span;
}

static void leave_open_state(tpi_span *span, tpi_span_state state) {
    tpi_span_state open = TPI_SPAN_OPEN;
    (void)atomic_compare_exchange_strong(&span->state, &open, state);
}

void tpi_span_end(tpi_span *span) {
    span->end_ns = tpi_now_ns();
    leave_open_state(span, TPI_SPAN_ENDED);
}

tp_status tp_trace_stop(tp_trace *trace) {
    if (!trace) return TPI_INVALID("tp_trace_stop: trace is NULL");
    tpi_lock(trace->scheduler);
    if (!trace->is_stopped) {
        trace->scheduler->trace = NULL;
        trace->spans_at_stop = trace->claimed;
        for (size_t i = 0; i < tpi_trace_kept(trace); i++)
            leave_open_state(&trace->spans[i], TPI_SPAN_LEFT_OUT);
        trace->is_stopped = true;
    }
    tpi_unlock(trace->scheduler);
    return TP_OK;
}

tp_status tp_trace_query(const tp_trace *trace, tp_trace_info *info) {
    if (!trace) return TPI_INVALID("tp_trace_query: trace is NULL");
    if (!info) return TPI_INVALID("tp_trace_query: info is NULL");
    if (!trace->is_stopped) return TPI_INVALID("tp_trace_query: the trace has not been stopped");
    const size_t kept = tpi_trace_kept(trace);
    *info = (tp_trace_info){.dropped_spans = trace->spans_at_stop - kept};
    for (size_t i = 0; i < kept; i++) info->spans += trace->spans[i].state == TPI_SPAN_ENDED;
    return TP_OK;
}

void tp_trace_destroy(tp_trace *trace) {
    if (!trace) return;
    tpi_scheduler *scheduler = trace->scheduler;
    (void)tp_trace_stop(trace);
    tpi_trace_leave(trace);
    tpi_scheduler_release(scheduler);
}
