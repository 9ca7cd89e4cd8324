#include "tools/cli/trace.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/cli/fail.h"
#include "tools/cli/filter.h"
#include "tools/cli/output_file.h"
#include "tools/cli/same_file.h"

enum { MAX_SPANS = 1 << 18 };

static void refuse_read_file(const char *path, const char *role, const char *read) {
    if (read && clashes_with_input(path, read)) {
        fail_usage("--trace %s would overwrite %s; name another file", path, role);
    }
}

void check_trace_path(const options *flags, const char *input, const char *output) {
    const char *path = flags->trace;
    if (!path) return;
    if (!*path) fail_usage("--trace needs a file's name");
    refuse_read_file(path, "the input", input);
    refuse_read_file(path, "the footprint or the weights", filter_path(flags));
    for (int i = 0; i < flags->post_op_count; i++)
        refuse_read_file(path, "an operand of --post", flags->post_ops[i].path);
    if (clashes_with_output(path, output ? output : "-")) {
        fail_usage("--trace %s is where the %s goes; name another file", path,
                   output ? "output" : "plan");
    }
    /* In "--trace x.npy y.npy" the name was forgotten, and x.npy was meant as the input. */
    const char *extension = strrchr(path, '.');
    if (extension && strcasecmp(extension, ".npy") == 0) {
        fail_usage("--trace writes JSON, not %s; give it a name, as in --trace trace.json", path);
    }
}

tp_trace *start_trace(tp_device *device, const options *flags) {
    tp_trace *trace = NULL;
    if (flags->trace) check(tp_trace_start(device, MAX_SPANS, &trace));
    return trace;
}

void finish_trace(tp_trace *trace, const options *flags) {
    if (!trace) return;
    size_t length = 0;
    check(tp_trace_stop(trace));
    check(tp_trace_json(trace, NULL, 0, &length));
    char *json = allocate(length + 1);
    check(tp_trace_json(trace, json, length + 1, NULL));
    tp_trace_info info = {0};
    check(tp_trace_query(trace, &info));
    tp_trace_destroy(trace);
    write_output_file(flags->trace, &(file_part){json, length}, 1);
    if (info.dropped_spans)
        warning("the trace holds the first %d spans; %llu more were dropped", MAX_SPANS,
                (unsigned long long)info.dropped_spans);
    free(json);
}
