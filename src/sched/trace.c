/* The public calls on a trace, which owns a timeline and writes it as JSON. */
#include <inttypes.h>
#include <unistd.h>

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/sched/job.h"
#include "src/sched/scheduler.h"

enum { DEFAULT_SPANS = 1 << 18 };

struct tp_trace {
    tpi_scheduler *scheduler;
    tpi_timeline *timeline;
};

static tp_status start(tp_trace *trace, size_t capacity) {
    trace->timeline = tpi_timeline_create(capacity);
    if (!trace->timeline) return TP_OUT_OF_MEMORY;
    if (tpi_runner_start_recording(tpi_scheduler_runner(trace->scheduler), trace->timeline))
        return TP_OK;
    tpi_timeline_release(trace->timeline);
    return TPI_INVALID("the device is being traced already: stop that trace first");
}

tp_status tp_trace_start(tp_device *device, size_t max_spans, tp_trace **trace) {
    if (!trace) return TPI_INVALID("tp_trace_start: trace is NULL");
    *trace = NULL;
    if (!device) return TPI_INVALID("tp_trace_start: device is NULL");
    tp_trace *made = tpi_alloc(1, sizeof *made);
    if (!made) return TP_OUT_OF_MEMORY;
    made->scheduler = tpi_scheduler_of(device);
    const tp_status status = start(made, max_spans ? max_spans : DEFAULT_SPANS);
    if (status != TP_OK) {
        tpi_free(made);
        return status;
    }
    tpi_scheduler_retain(made->scheduler);
    *trace = made;
    return TP_OK;
}

tp_status tp_trace_stop(tp_trace *trace) {
    if (!trace) return TPI_INVALID("tp_trace_stop: trace is NULL");
    tpi_runner_stop_recording(tpi_scheduler_runner(trace->scheduler), trace->timeline);
    return TP_OK;
}

tp_status tp_trace_query(const tp_trace *trace, tp_trace_info *info) {
    if (!trace) return TPI_INVALID("tp_trace_query: trace is NULL");
    if (!info) return TPI_INVALID("tp_trace_query: info is NULL");
    const tpi_timeline *timeline = trace->timeline;
    if (!timeline->is_stopped) return TPI_INVALID("tp_trace_query: the trace has not been stopped");
    const size_t kept = tpi_timeline_kept(timeline);
    *info = (tp_trace_info){.dropped_spans = timeline->spans_at_stop - kept};
    for (size_t i = 0; i < kept; i++) info->spans += timeline->spans[i].state == TPI_SPAN_ENDED;
    return TP_OK;
}

void tp_trace_destroy(tp_trace *trace) {
    if (!trace) return;
    (void)tp_trace_stop(trace);
    tpi_timeline_release(trace->timeline);
    tpi_scheduler_release(trace->scheduler);
    tpi_free(trace);
}

/* ---- The Trace Event format: a track for each thread, and a complete event for each span ---- */

typedef struct {
    tpi_text text;
    const tpi_timeline *timeline;
    const tpi_thread_pool *pool;
    int process;
    int named[512]; /* threads by their hash; to name one twice does no harm */
} writer;

static void put_string(tpi_text *out, const char *string) {
    tpi_text_put(out, "\"");
    for (const unsigned char *at = (const unsigned char *)string; *at; at++) {
        if (*at < ' ' || *at == '"' || *at == '\\') {
            tpi_text_put(out, "\\u%04x", *at);
        } else {
            tpi_text_put(out, "%c", *at);
        }
    }
    tpi_text_put(out, "\"");
}

/* The time is written as two integers, since %f follows the host's locale. */
static void put_microseconds(tpi_text *out, const char *field, int64_t ns) {
    tpi_text_put(out, ",\"%s\":%" PRId64 ".%03" PRId64, field, ns / 1000, ns % 1000);
}

static void name_track(writer *self, const tpi_timeline_span *span) {
    int *named = &self->named[(size_t)span->tid % TPI_COUNT(self->named)];
    if (*named == span->tid) return;
    *named = span->tid;
    tpi_text *out = &self->text;
    tpi_text_put(out, ",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"thread_name\",",
                 self->process, span->tid);
    if (span->thread_id == 0 || tpi_has_executor(self->pool)) {
        tpi_text_put(out, "\"args\":{\"name\":\"host\"}}");
    } else {
        tpi_text_put(out, "\"args\":{\"name\":\"worker %d (node %d)\"}}", span->thread_id,
                     tpi_domain_of(self->pool->topology, span->thread_id - 1)->node);
    }
}

static void put_span(writer *self, const tpi_timeline_span *span) {
    static const char *const origins[] = {[TPI_OWN] = "own",
                                          [TPI_STOLEN_LOCAL] = "local steal",
                                          [TPI_STOLEN_REMOTE] = "remote steal"};
    tpi_text *out = &self->text;
    name_track(self, span);
    tpi_text_put(out, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d", self->process, span->tid);
    put_microseconds(out, "ts", span->begin_ns - self->timeline->started_ns);
    put_microseconds(out, "dur", span->end_ns - span->begin_ns);
    tpi_text_put(out, ",\"name\":");
    put_string(out, span->grid->name);
    if (span->grid == span) {
        tpi_text_put(out, ",\"cat\":\"grid\",\"args\":{\"tiles\":%" PRId64 "}}", span->tile);
    } else {
        tpi_text_put(out,
                     ",\"cat\":\"tile\",\"args\":{\"tile\":%" PRId64
                     ",\"worker\":%d,\"home\":%d,\"taken\":\"%s\"}}",
                     span->tile, span->thread_id, span->home, origins[span->origin]);
    }
}

static void put_trace(writer *self) {
    const tpi_timeline *timeline = self->timeline;
    const size_t kept = tpi_timeline_kept(timeline);
    tpi_text_put(&self->text,
                 "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\","
                 "\"args\":{\"name\":\"tilepool\"}}",
                 self->process);
    for (const tpi_timeline_span *span = timeline->spans; span != timeline->spans + kept; span++) {
        if (span->state == TPI_SPAN_ENDED) put_span(self, span);
    }
    tpi_text_put(&self->text,
                 "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"dropped_spans\":%zu}}\n",
                 timeline->spans_at_stop - kept);
}

tp_status tp_trace_json(const tp_trace *trace, char *text, size_t capacity, size_t *length) {
    if (!trace) return TPI_INVALID("tp_trace_json: trace is NULL");
    if (!text && capacity) return TPI_INVALID("tp_trace_json: text is NULL, but capacity is not 0");
    if (!trace->timeline->is_stopped)
        return TPI_INVALID("tp_trace_json: the trace has not been stopped");
    writer self = {.text = {.capacity = capacity},
                   .timeline = trace->timeline,
                   .pool = tpi_scheduler_runner(trace->scheduler)->pool,
                   .process = getpid()};
    self.text.at = text;
    put_trace(&self);
    if (length) *length = self.text.length;
    return TP_OK;
}
