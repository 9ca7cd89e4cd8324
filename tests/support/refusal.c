#include "tests/support/refusal.h"

#include <criterion/criterion.h>
#include <regex.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/suite.h"

static int captured;
static int saved_stdout;
static int saved_stderr;

void refusal_begin(const char *fields) {
    /* An unrelated failure first, so that an earlier message cannot pass for this call's. */
    if (strstr(fields, "stream"))
        tp_graph_create(NULL);
    else
        tp_stream_wait(NULL);
    (void)fflush(NULL);
    captured = memfd_create("printed", 0);
    saved_stdout = dup(STDOUT_FILENO);
    saved_stderr = dup(STDERR_FILENO);
    cr_assert(dup2(captured, STDOUT_FILENO) >= 0 && dup2(captured, STDERR_FILENO) >= 0);
}

static off_t stop_capturing(void) {
    (void)fflush(NULL);
    off_t printed = lseek(captured, 0, SEEK_END);
    dup2(saved_stdout, STDOUT_FILENO);
    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stdout);
    close(saved_stderr);
    close(captured);
    return printed;
}

static bool names_one_of(const char *message, const char *fields) {
    char pattern[128];
    regex_t regex;
    (void)snprintf(pattern, sizeof pattern, "\\b(%s)\\b", fields);
    cr_assert_eq(regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB), 0);
    bool found = regexec(&regex, message, 0, NULL, 0) == 0;
    regfree(&regex);
    return found;
}

void refusal_end(tp_status got, tp_status wanted, const char *fields, int line) {
    off_t printed = stop_capturing();
    const char *message = got == TP_OK ? "" : tp_last_error();
    cr_expect_eq(printed, 0, "line %d: the library printed", line);
    cr_expect(got == wanted && names_one_of(message, fields),
              "line %d: status %d and \"%s\", not status %d naming %s", line, got, message, wanted,
              fields);
}

tp_status compile_and_destroy(tp_graph *graph, const tp_compile_options *options) {
    tp_plan *plan = (tp_plan *)&plan;
    tp_status status = tp_compile(test_device(), graph, options, &plan);
    cr_assert_eq(plan != NULL, status == TP_OK, "a failed compile sets its handle to NULL");
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    return status;
}

tp_status compile_pool(const tp_tensor *src, const tp_pooling *pooling) {
    tp_graph *graph = create_graph();
    tp_output(graph, tp_pool(graph, tp_input(graph, src), pooling), NULL);
    return compile_and_destroy(graph, NULL);
}
