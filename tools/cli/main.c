/* The tilepool command. docs/command.md is its manual. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tilepool.h"
#include "tools/cli/element.h"
#include "tools/cli/fail.h"
#include "tools/cli/filter.h"
#include "tools/cli/job.h"
#include "tools/cli/npy.h"
#include "tools/cli/options.h"
#include "tools/cli/output_file.h"
#include "tools/cli/report.h"
#include "tools/cli/same_file.h"
#include "tools/cli/trace.h"

typedef struct {
    const char *input, *output; /* either may be NULL */
} files;

static void refuse_flags(const options *flags, flag_group group, const char *user) {
    const char *flag = flags->last_flag[group];
    if (flag) fail_usage("--%s does not apply to %s", flag, user);
}

static void refuse_words_after(const options *flags, int count) {
    if (flags->word_count > count) fail_usage("'%s' is one file too many", flags->words[count]);
}

static void check_window_flags(const options *flags) {
    if (flags->kind == KIND_NONE) {
        refuse_flags(flags, GROUP_POOL, "--kind none");
    } else {
        check_filter_flags(flags);
    }
}

/* With --dims no file is taken, so that a file meant as the input cannot be overwritten. */
static files find_files(const options *flags, bool takes_output) {
    if (flags->dims.count > 0) {
        if (flags->word_count > 1) fail_usage("give --dims or files, not both");
        return (files){0};
    }
    if (flags->word_count < 2) fail_usage("%s needs a .npy file, or --dims", flags->words[0]);
    refuse_words_after(flags, takes_output ? 3 : 2);
    return (files){flags->words[1], flags->word_count == 3 ? flags->words[2] : NULL};
}

static void info(tp_device *device, const options *flags) {
    for (flag_group group = 0; group < GROUP_ANY; group++) refuse_flags(flags, group, "info");
    refuse_words_after(flags, 1);
    print_device(device);
}

static void explain_named_graph(tp_device *device, const options *flags) {
    for (flag_group group = 0; group <= GROUP_GRAPH; group++) refuse_flags(flags, group, "--graph");
    if (flags->word_count > 1) fail_usage("give --graph or a file, not both");
    if (flags->layout.axes || (flags->layout.value != TP_NCSP && flags->layout.value != TP_NSPC))
        fail_usage("--graph takes --layout ncsp or nspc");
    tp_plan *plan = compile_named_graph(device, flags);
    print_plan(plan, (tp_explain_format)flags->format);
    tp_plan_destroy(plan);
}

static void explain_pool(tp_device *device, const options *flags) {
    files paths = find_files(flags, false);
    check_window_flags(flags);
    job work;
    compile_job(device, flags, paths.input, &work);
    print_plan(work.plan, (tp_explain_format)flags->format);
    destroy_job(&work);
}

static void explain(tp_device *device, const options *flags) {
    refuse_flags(flags, GROUP_RUN, "explain");
    (flags->graph ? explain_named_graph : explain_pool)(device, flags);
}

static void run_into_file(tp_device *device, const options *flags, job *work, const char *path) {
    if (!numpy_code(work->output.type)) {
        fail("a .npy file cannot hold %s; add --out-type f32", tp_type_name(work->output.type));
    }
    array result = output_array(flags, work);
    const npy_prefix prefix = format_npy_prefix(&result);
    const size_t bytes = tp_tensor_bytes(&work->output);
    mapped_file file;
    result.is_mapped =
        bytes >= MIN_MAPPED_BYTES && map_output_file(path, prefix.bytes + bytes, &file);
    if (result.is_mapped) memcpy(file.data, prefix.text, prefix.bytes);
    result.data = allocate_buffers(work, result.is_mapped ? file.data + prefix.bytes : NULL);
    tp_trace *trace = start_trace(device, flags);
    check(tp_run(work->plan, work->bindings, work->binding_count));
    finish_trace(trace, flags); /* first, so that its failure cannot follow a replaced input */
    if (result.is_mapped)
        finish_mapped_file(path, &file);
    else
        write_npy(path, &result);
}

static void run_for_speed(tp_device *device, const options *flags, job *work) {
    (void)allocate_buffers(work, NULL);
    print_plan(work->plan, TP_EXPLAIN_TEXT);
    tp_trace *trace = start_trace(device, flags);
    print_speed(device, work);
    finish_trace(trace, flags);
}

static bool is_piped(const char *path) { return path && clashes_with_output(path, "-"); }

/* The pages of a mapped file fault if another program shortens it. */
static void report_lost_page(int signal) {
    static const char message[] =
        "tilepool: a file was cut short while in use, or its disk failed\n";
    (void)signal, (void)!write(STDERR_FILENO, message, sizeof message - 1);
    _Exit(EXIT_FAILURE);
}

static void run(tp_device *device, const options *flags) {
    refuse_flags(flags, GROUP_EXPLAIN, "run");
    files paths = find_files(flags, true);
    check_trace_path(flags, paths.input, paths.output);
    check_window_flags(flags);
    job work;
    compile_job(device, flags, paths.input, &work);
    if (paths.output)
        run_into_file(device, flags, &work, paths.output);
    else
        run_for_speed(device, flags, &work);
    if (flags->stats)
        print_workers(device, is_piped(paths.output) || is_piped(flags->trace) ? stderr : stdout);
    destroy_job(&work);
}

typedef void command(tp_device *device, const options *flags);

static command *find_command(const options *flags) {
    if (flags->word_count == 0) fail_usage("name a command: run, explain or info");
    const char *name = flags->words[0];
    if (strcmp(name, "run") == 0) return run;
    if (strcmp(name, "explain") == 0) return explain;
    if (strcmp(name, "info") == 0) return info;
    fail_usage("'%s' is not a command: run, explain or info", name);
}

static void run_command(const options *flags) {
    command *perform = find_command(flags);
    (void)signal(SIGBUS, report_lost_page);
    tp_device *device = NULL;
    check(tp_device_create(&(tp_device_options){.threads = (int)flags->threads}, &device));
    perform(device, flags);
    tp_device_destroy(device);
}

int main(int argc, char **argv) {
    options flags;
    parse_options(argc, argv, &flags);
    if (flags.help)
        print_help();
    else if (flags.version)
        printf("tilepool %s\n", tp_version());
    else
        run_command(&flags);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fail("cannot write standard output: %s", strerror(errno));
    }
    return 0;
}
