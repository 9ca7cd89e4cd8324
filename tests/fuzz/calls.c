/* Sequences of API calls with hostile descriptors. Each must work or give a status and a message; a
 * refused run writes nothing; and a plan whose values are all small takes little time and memory.
 */
#include "tests/fuzz/calls.h"

#include <dlpack/dlpack.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzzer.h"
#include "tests/support/suite.h"

enum { MOST_CALLS = 60, MOST_WORKSPACE = 1 << 26, MOST_BLOCKS = 1024 };

typedef struct {
    model models[2];
    tp_plan *plan;
    model compiled; /* as it was then */
    tp_stream *streams[2];
    tp_event *events[2];
    tp_trace *trace;
    tp_buffer *buffer;
    void *blocks[MOST_BLOCKS]; /* that queued work may use */
    int block_count;
} session;

bool worked(tp_status status) {
    REQUIRE(status <= TP_CANCELLED && (status == TP_OK || *tp_last_error()), "status %d, \"%s\"",
            status, tp_last_error());
    return status == TP_OK;
}

static void compile(script *from, session *s, model *m) {
    if (m->count && !m->is_port[m->count - 1] && m->count < MOST_VALUES) {
        const tp_value output = tp_output(m->graph, m->values[m->count - 1], NULL);
        m->is_port[m->count] = true;
        m->values[m->count++] = output;
    }
    const tp_compile_options options = take_options(from);
    tp_plan_destroy(s->plan);
    s->compiled = *m;
    const bool ok = worked(tp_compile(test_device(), m->graph, &options, &s->plan));
    REQUIRE(ok == (s->plan != NULL), "the plan belies its status");
    tp_plan_info info = {0};
    if (!worked(tp_plan_query(s->plan, &info))) return;
    if (m->is_large || info.workspace_bytes < MOST_WORKSPACE) return;
    static char text[1 << 14];
    tp_plan_explain(s->plan, TP_EXPLAIN_TEXT, text, sizeof text, NULL);
    fail_test("small values need %zu bytes: %s", info.workspace_bytes, text);
}

static tp_binding bind(session *s, tp_value value, size_t bytes, uint8_t pattern) {
    uint8_t *data = s->blocks[s->block_count++] = ref_allocate(bytes ? (int64_t)bytes : 1, 1);
    memset(data, pattern, bytes);
    for (size_t i = 0; pattern % 2 && i < bytes && i < 4096; i++)
        data[i] = (uint8_t)(i * pattern >> 3);
    return (tp_binding){value, data, .bytes = bytes};
}

static void spoil(script *from, session *s, tp_binding *bindings, size_t count) {
    tp_binding *one = &bindings[take_byte(from) % count];
    const tp_binding *another = &bindings[take_byte(from) % count];
    switch (take_byte(from) % 6) {
    case 0: one->data = NULL; break;
    case 1: one->bytes -= one->bytes > 0; break;
    case 2: *one = (tp_binding){one->value, another->data, .bytes = another->bytes}; break;
    case 3: one->value = take_value(from, &s->compiled, &s->models[1]); break;
    case 4: one->reserved = 1; break;
    default: one->data = (char *)bind(s, one->value, one->bytes + 1, 0).data + 1; break;
    }
}

static uint64_t digest_of(const tp_binding *bindings, size_t count) {
    uint64_t digest = 0;
    for (const tp_binding *b = bindings; b != bindings + count; b++) {
        for (size_t i = 0; b->data && i < b->bytes && i < 256; i++)
            digest = digest * 31 + ((uint8_t *)b->data)[i];
    }
    return digest;
}

static void run(script *from, session *s) {
    if (!s->plan || s->compiled.is_large || s->block_count > MOST_BLOCKS - 2 * MOST_VALUES) return;
    tp_binding bindings[MOST_VALUES + 1];
    size_t count = 0;
    const uint8_t how = take_byte(from), pattern = take_byte(from);
    for (int i = 0; i < s->compiled.count; i++) {
        tp_tensor tensor;
        if (!s->compiled.is_port[i] ||
            !worked(tp_plan_describe(s->plan, s->compiled.values[i], &tensor)))
            continue;
        if (tp_tensor_bytes(&tensor) > 64 * MOST_BYTES) return;
        bindings[count++] = bind(s, s->compiled.values[i], tp_tensor_bytes(&tensor), pattern);
    }
    tp_plan_info info = {0};
    REQUIRE_OK(tp_plan_query(s->plan, &info));
    if (how & 1)
        bindings[count++] = bind(s, tp_plan_workspace(s->plan), info.workspace_bytes, pattern);
    if (how >= 192 && count) spoil(from, s, bindings, count);
    const uint64_t before = digest_of(bindings, count);
    const tp_status status = how & 2 ? tp_launch(s->streams[how >> 2 & 1], s->plan, bindings, count)
                                     : tp_run(s->plan, bindings, count);
    REQUIRE(worked(status) || digest_of(bindings, count) == before, "a refused run wrote");
}

static void write_text(script *from, const session *s) {
    const size_t capacity = (size_t)take_byte(from) * 40;
    char *text = capacity ? malloc(capacity) : NULL;
    size_t length = 0;
    const int format = take_choice(from, 3);
    if (worked(format == 2
                   ? tp_trace_json(s->trace, text, capacity, &length)
                   : tp_plan_explain(s->plan, (tp_explain_format)format, text, capacity, &length)))
        REQUIRE(!text || strlen(text) == (length < capacity ? length : capacity - 1),
                "the text's length is wrong");
    free(text);
}

static int fail_one_tile(void *context, const tp_tile *tile) {
    const uintptr_t bytes = (uintptr_t)context;
    if (bytes) memset(tile->scratch, 1, bytes);
    return tile->index[0] == 3;
}

static void run_kernel(script *from, const session *s) {
    tp_kernel kernel = {.run_tile = take_rarely(from) ? NULL : fail_one_tile,
                        .rank = (int)take_number(from, 1, 3)};
    double tiles = 1;
    for (int i = 0; i < TP_MAX_GRID_RANK && i < kernel.rank; i++)
        tiles *= (double)(kernel.dims[i] = take_number(from, 0, 5));
    kernel.max_threads = take_choice(from, 4);
    kernel.scratch_bytes = (size_t)take_number(from, 0, 200);
    kernel.context = (void *)kernel.scratch_bytes; // NOLINT(performance-no-int-to-ptr)
    /* These would be accepted, and be slow. */
    if ((tiles > 1000 && tiles <= INT32_MAX) ||
        (kernel.scratch_bytes > MOST_BYTES && kernel.scratch_bytes <= PTRDIFF_MAX))
        return;
    const uint8_t where = take_byte(from);
    worked(where & 2 ? tp_launch_kernel(s->streams[where & 1], &kernel)
                     : tp_run_kernel(test_device(), &kernel));
}

static void order_work(script *from, session *s) {
    const uint8_t choice = take_byte(from);
    tp_stream **stream = &s->streams[choice & 1];
    tp_event **event = &s->events[choice >> 1 & 1];
    switch (choice / 4 % 10) {
    case 0: tp_stream_destroy(*stream), worked(tp_stream_create(test_device(), stream)); break;
    case 1: tp_event_destroy(*event), worked(tp_event_create(test_device(), event)); break;
    case 2: worked(tp_event_record(*event, *stream)); break;
    case 3: worked(tp_stream_wait_event(*stream, *event)); break;
    case 4: worked(tp_stream_wait(*stream)); break;
    case 5: worked(tp_event_wait(*event)); break;
    case 6: worked(tp_event_query(*event, &(bool){0})); break;
    case 7: worked(tp_event_elapsed(s->events[0], *event, &(double){0})); break;
    case 8: worked(tp_trace_stop(s->trace)); break;
    default:
        tp_trace_destroy(s->trace);
        worked(
            tp_trace_start(test_device(), choice & 1 ? SIZE_MAX : 1U + take_byte(from), &s->trace));
    }
}

static void make_buffer(script *from, session *s) {
    tp_buffer_options options = {.placement =
                                     (tp_placement)take_choice(from, TP_PLACE_WITH_TILES + 1)};
    options.bytes = (size_t)take_number(from, 0, 200) * 100;
    options.node = take_choice(from, 1);
    if (options.placement == TP_PLACE_WITH_TILES || take_rarely(from)) {
        options.plan = s->plan;
        options.value = take_value(from, &s->compiled, &s->models[1]);
    }
    tp_buffer_destroy(s->buffer);
    tp_buffer_info info = {0};
    worked(tp_buffer_create(test_device(), &options, &s->buffer));
    if (worked(tp_buffer_query(s->buffer, &info)) && info.bytes)
        ((char *)info.data)[info.bytes - 1] = 1;
}

static void describe_dlpack(script *from, const session *s) {
    tp_tensor shape = take_tensor(from), described;
    DLTensor tensor = {.data = &shape,
                       .shape = shape.dims,
                       .strides = shape.layout == TP_STRIDED ? shape.strides : NULL};
    tensor.device.device_type = (DLDeviceType)take_number(from, kDLCPU, kDLCPU);
    tensor.ndim = shape.rank;
    tensor.dtype.code = (uint8_t)take_choice(from, 15);
    tensor.dtype.bits = (uint8_t)(8 << take_byte(from) % 4);
    tensor.dtype.lanes = (uint16_t)take_number(from, 1, 1);
    tensor.byte_offset = (uint64_t)take_number(from, 0, 8);
    worked(tp_dlpack_describe(&tensor, take_choice(from, 6), &described));
    worked(tp_dlpack_bind(s->plan, take_value(from, &s->compiled, &s->models[1]), &tensor,
                          &(tp_binding){0}));
}

static void call(script *from, session *s) {
    const uint8_t choice = take_byte(from);
    model *m = &s->models[choice >= 224], *other = &s->models[choice < 224];
    switch (choice % 16) {
    case 8:
        tp_graph_destroy(m->graph);
        *m = (model){0};
        if (!take_rarely(from)) REQUIRE_OK(tp_graph_create(&m->graph));
        break;
    case 9: compile(from, s, m); break;
    case 10: run(from, s); break;
    case 11: write_text(from, s); break;
    case 12: run_kernel(from, s); break;
    case 13: order_work(from, s); break;
    case 14: make_buffer(from, s); break;
    case 15: describe_dlpack(from, s); break;
    default: call_builder(from, m, other);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static session s;
    memset(&s, 0, sizeof s);
    if (size == 0) return 0;
    script from = {data, data + size};
    for (int i = 0; i < 2; i++) {
        REQUIRE_OK(tp_graph_create(&s.models[i].graph));
        REQUIRE_OK(tp_stream_create(test_device(), &s.streams[i]));
    }
    for (int calls = 0; from.at != from.end && calls < MOST_CALLS; calls++) call(&from, &s);
    /* Whatever was built is also compiled and run. */
    from = (script){data, data + size};
    compile(&from, &s, &s.models[0]);
    run(&from, &s);
    tp_plan_destroy(s.plan);
    tp_trace_destroy(s.trace);
    tp_buffer_destroy(s.buffer);
    for (int i = 0; i < 2; i++) {
        tp_graph_destroy(s.models[i].graph);
        tp_event_destroy(s.events[i]);
        tp_stream_destroy(s.streams[i]);
    }
    while (s.block_count > 0) free(s.blocks[--s.block_count]);
    return 0;
}
