#include <stdio.h>
#include <stdlib.h>

#include "tests/sched/runtime.h"

TestSuite(trace, .timeout = 50);

static bool skip(const char **at, const char *expected) {
    *at += strspn(*at, "\n");
    if (strncmp(*at, expected, strlen(expected)) != 0) return false;
    *at += strlen(expected);
    return true;
}

/* After its opening quote. */
static bool skip_string(const char **at) {
    for (; **at != '"'; ++*at) {
        if ((unsigned char)**at < ' ') return false;
        if (**at == '\\' && ((*at)[1] != 'u' || strspn(*at + 2, "0123456789abcdef") < 4))
            return false;
    }
    return skip(at, "\"");
}

static bool skip_digits(const char **at) {
    const size_t digits = strspn(*at, "0123456789");
    *at += digits;
    return digits > 0;
}

/* The part of JSON that a trace needs. */
static bool skip_value(const char **at) { // NOLINT(misc-no-recursion)
    if (skip(at, "\"")) return skip_string(at);
    const bool is_object = skip(at, "{");
    if (!is_object && !skip(at, "[")) {
        (void)skip(at, "-");
        return skip_digits(at) && (!skip(at, ".") || skip_digits(at));
    }
    do {
        if (is_object && !(skip(at, "\"") && skip_string(at) && skip(at, ":"))) return false;
        if (!skip_value(at)) return false;
    } while (skip(at, ","));
    return skip(at, is_object ? "}" : "]");
}

static char *checked_json(tp_trace *trace) {
    char *text = json_of(trace);
    const char *at = text;
    cr_assert(skip_value(&at) && strcmp(at, "\n") == 0, "no JSON at %.80s", at);
    return text;
}

static double field(const char *line, const char *name) {
    char key[32];
    (void)snprintf(key, sizeof key, "\"%s\":", name);
    const char *found = strstr(line, key);
    cr_assert_not_null(found, "%s", key);
    return strtod(found + strlen(key), NULL);
}

static int tiles_in(const char *text) { return occurrences(text, "\"cat\":\"tile\""); }
static int grids_in(const char *text) { return occurrences(text, "\"cat\":\"grid\""); }

static tp_trace *trace_of(tp_device *device, size_t max_spans) {
    tp_trace *trace = NULL;
    OK(tp_trace_start(device, max_spans, &trace));
    return trace;
}

typedef struct {
    int workers[MAX_TILES];
} roll;

static int sign_roll(void *context, const tp_tile *tile) {
    ((roll *)context)->workers[tile->index[0]] = tile->worker;
    sleep_us(30);
    return 0;
}

/* The first span is the grid's. */
static void check_spans(const char *text, const roll *signed_by, int tiles) {
    static const char opening[] = "{\"ph\":\"X\"";
    const char *line = strstr(text, opening);
    const double begin = field(line, "ts"), end = begin + field(line, "dur") + 0.0005;
    cr_assert(begin >= 0 && field(line, "tiles") == tiles);
    tally seen = {0};
    while ((line = strstr(line + 1, opening))) {
        const int tile = (int)field(line, "tile");
        seen.runs[tile]++;
        cr_assert_eq(field(line, "worker"), signed_by->workers[tile]);
        cr_assert(field(line, "ts") >= begin && field(line, "dur") >= 30 &&
                  field(line, "ts") + field(line, "dur") <= end);
    }
    cr_assert(each_ran(&seen, tiles, 1));
}

Test(trace, each_tile_is_a_span_of_its_worker_inside_that_of_its_grid) {
    for (int pool = 0; pool < POOLS; pool++) {
        tp_device *device = device_on(pool, 3);
        roll signed_by = {0};
        const tp_kernel kernel = kernel_of(sign_roll, &signed_by, 40);
        tp_trace *trace = trace_of(device, 0);
        OK(tp_run_kernel(device, &kernel));
        char *text = checked_json(trace);
        check_spans(text, &signed_by, 40);
        const tp_worker_info counts = all_workers(device);
        cr_assert_eq((uint64_t)occurrences(text, "local steal"), counts.local_steals);
        cr_assert(strstr(text, "thread_name") && field(text, "dropped_spans") == 0);
        free(text);
        tp_trace_destroy(trace);
        tp_device_destroy(device);
    }
}

Test(trace, it_has_the_plans_that_ran_between_its_start_and_its_stop) {
    tp_device *device = create_device(2);
    tp_stream *stream = stream_of(device);
    adder *sum = new_adder(device);
    tp_plan_info info;
    OK(tp_plan_query(sum->plan, &info));
    for (int runs = 0; runs < 3; runs++) {
        tp_trace *trace = trace_of(device, 1000);
        for (int i = 0; i < runs; i++) OK(launch_adder(stream, sum));
        OK(tp_stream_wait(stream));
        OK(tp_trace_stop(trace));
        OK(tp_run(sum->plan, sum->bindings, 2));
        char *text = checked_json(trace);
        cr_assert(tiles_in(text) == runs * info.tiles && grids_in(text) == runs * info.stages);
        free(text);
        tp_trace_destroy(trace);
    }
    free_adder(sum);
    tp_stream_destroy(stream);
    tp_device_destroy(device);
}

static void check_name(const char *name, const char *written) {
    tp_device *device = create_device(1);
    tp_trace *trace = trace_of(device, 10);
    tally counts = {0};
    tp_kernel kernel = counting_kernel(&counts, 1);
    kernel.name = name;
    OK(tp_run_kernel(device, &kernel));
    char *text = checked_json(trace), expected[512];
    (void)snprintf(expected, sizeof expected, "\"name\":\"%s\",", written);
    cr_assert_eq(occurrences(text, expected), 2, "%s", text);
    free(text);
    tp_trace_destroy(trace);
    tp_device_destroy(device);
}

#define SIXTY "123456789012345678901234567890123456789012345678901234567890"

Test(trace, any_name_stays_text) {
    check_name(NULL, "kernel");
    check_name("\"},{\\\n\t%s%n", "\\u0022},{\\u005c\\u000a\\u0009%s%n");
    check_name("größe 池", "größe 池");
    check_name(SIXTY "池化", SIXTY "池");
    check_name(SIXTY "a池化", SIXTY "a");
}

Test(trace, spans_past_the_limit_are_counted_and_a_short_buffer_is_not_overrun) {
    tp_device *device = create_device(3);
    tally counts = {0};
    const tp_kernel kernel = counting_kernel(&counts, 30);
    for (int limit = 1; limit <= 94; limit += limit < 30 || limit > 90 ? 1 : 31) {
        tp_trace *trace = trace_of(device, (size_t)limit);
        for (int i = 0; i < 3; i++) OK(tp_run_kernel(device, &kernel));
        char *text = checked_json(trace), start[] = "..........";
        const int kept = limit < 93 ? limit : 93;
        cr_assert(tiles_in(text) + grids_in(text) == kept &&
                  field(text, "dropped_spans") == 93 - kept);
        tp_trace_info info = {0};
        OK(tp_trace_query(trace, &info));
        cr_assert(info.spans == (uint64_t)kept && info.dropped_spans == (uint64_t)(93 - kept));
        size_t length = 0;
        OK(tp_trace_json(trace, start, 6, &length));
        cr_assert(length == strlen(text) && memcmp(start, "{\"tra\0....", sizeof start) == 0);
        free(text);
        tp_trace_destroy(trace);
    }
    tp_device_destroy(device);
}

static int stick_at_third(void *at, const tp_tile *tile) {
    if (tile->index[0] == 2) wait_at_gate(at, TP_OK);
    return 0;
}

Test(trace, a_stop_leaves_out_what_has_not_ended_for_good) {
    tp_device *device = create_device(1);
    tp_stream *stream = stream_of(device);
    tp_trace *trace = trace_of(device, 100);
    gate third = {0};
    const tp_kernel kernel = kernel_of(stick_at_third, &third, 5);
    OK(tp_launch_kernel(stream, &kernel));
    cr_assert(await_count(&third.entered, 1));
    char *during = checked_json(trace);
    cr_assert(tiles_in(during) == 2 && grids_in(during) == 0);
    tp_trace *next = trace_of(device, 100);
    third.open = true;
    OK(tp_stream_wait(stream));
    char *after = checked_json(trace);
    cr_assert_str_eq(after, during);
    tp_trace_destroy(trace);

    OK(tp_run_kernel(device, &kernel));
    char *later = checked_json(next);
    cr_assert_eq(tiles_in(later), 5, "stopping the old trace again must not stop the new one");
    free(during), free(after), free(later);
    tp_trace_destroy(next);
    tp_stream_destroy(stream);
    tp_device_destroy(device);
}
