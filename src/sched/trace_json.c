/* A trace in the Trace Event format: a track for each thread, and a complete event for each span.
 */
#include <inttypes.h>
#include <unistd.h>

#include "src/base/status.h"
#include "src/sched/state.h"

typedef struct {
    tpi_text text;
    const tp_trace *trace;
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

/* As integers, since %f follows the host's locale. */
static void put_microseconds(tpi_text *out, const char *field, int64_t ns) {
    tpi_text_put(out, ",\"%s\":%" PRId64 ".%03" PRId64, field, ns / 1000, ns % 1000);
}

static void name_track(writer *self, const tpi_span *span) {
    int *named = &self->named[(size_t)span->thread % TPI_COUNT(self->named)];
    if (*named == span->thread) return;
    *named = span->thread;
    tpi_text *out = &self->text;
    tpi_text_put(out, ",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"thread_name\",",
                 self->process, span->thread);
    const tpi_scheduler *scheduler = self->trace->scheduler;
    if (span->seat == 0 || tpi_has_executor(scheduler)) {
        tpi_text_put(out, "\"args\":{\"name\":\"host\"}}");
    } else {
        tpi_text_put(out, "\"args\":{\"name\":\"worker %d (node %d)\"}}", span->seat,
                     tpi_group_of(&scheduler->topology, span->seat - 1)->node);
    }
}

static void put_span(writer *self, const tpi_span *span) {
    static const char *const takings[] = {
        [TPI_OWN] = "own", [TPI_STOLEN_NEAR] = "local steal", [TPI_STOLEN_FAR] = "remote steal"};
    tpi_text *out = &self->text;
    name_track(self, span);
    tpi_text_put(out, ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d", self->process, span->thread);
    put_microseconds(out, "ts", span->begin_ns - self->trace->started_ns);
    put_microseconds(out, "dur", span->end_ns - span->begin_ns);
    tpi_text_put(out, ",\"name\":");
    put_string(out, span->grid->name);
    if (span->grid == span) {
        tpi_text_put(out, ",\"cat\":\"grid\",\"args\":{\"tiles\":%" PRId64 "}}", span->tile);
    } else {
        tpi_text_put(out,
                     ",\"cat\":\"tile\",\"args\":{\"tile\":%" PRId64
                     ",\"worker\":%d,\"home\":%d,\"taken\":\"%s\"}}",
                     span->tile, span->seat, span->home, takings[span->taking]);
    }
}

static void put_trace(writer *self) {
    const tp_trace *trace = self->trace;
    const size_t kept = tpi_trace_kept(trace);
    tpi_text_put(&self->text,
                 "{\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\","
                 "\"args\":{\"name\":\"tilepool\"}}",
                 self->process);
    for (const tpi_span *span = trace->spans; span != trace->spans + kept; span++) {
        if (span->state == TPI_SPAN_ENDED) put_span(self, span);
    }
    tpi_text_put(&self->text,
                 "\n],\"displayTimeUnit\":\"ns\",\"otherData\":{\"dropped_spans\":%zu}}\n",
                 trace->spans_at_stop - kept);
}

tp_status tp_trace_json(const tp_trace *trace, char *text, size_t capacity, size_t *length) {
    if (!trace) return TPI_INVALID("tp_trace_json: trace is NULL");
    if (!text && capacity) return TPI_INVALID("tp_trace_json: text is NULL, but capacity is not 0");
    if (!trace->is_stopped) return TPI_INVALID("tp_trace_json: the trace has not been stopped");
    writer self = {.text = {.capacity = capacity}, .trace = trace, .process = getpid()};
    self.text.at = text;
    put_trace(&self);
    if (length) *length = self.text.length;
    return TP_OK;
}
