#include "tools/cli/report.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "tools/cli/fail.h"

static void print_cache(const char *name, size_t bytes) {
    if (bytes == 0)
        printf("%-12sunknown\n", name);
    else
        printf("%-12s%zu KiB\n", name, bytes / 1024);
}

void print_device(const tp_device *device) {
    tp_device_info info = {0};
    check(tp_device_query(device, &info));
    printf("version     %s\n", tp_version());
    printf("isa         %s\n", tp_isa_name(info.isa));
    printf("vector      %d bits\n", info.vector_bits);
    printf("threads     %d\n", info.threads);
    printf("numa nodes  %d\n", info.numa_nodes);
    print_cache("l1 cache", info.l1_bytes);
    print_cache("l2 cache", info.l2_bytes);
    print_cache("l3 cache", info.l3_bytes);
}

static void print_worker(int number, const tp_worker_info *worker, FILE *out) {
    char name[16] = "caller", node[16] = "-";
    if (number > 0) (void)snprintf(name, sizeof name, "%d", number);
    if (worker->node != TP_NO_NUMA_NODE) (void)snprintf(node, sizeof node, "%d", worker->node);
    (void)fprintf(out, "%-6s  %4s  %10" PRIu64 "  %12" PRIu64 "  %13" PRIu64 "  %6" PRIu64 "\n",
                  name, node, worker->tiles, worker->local_steals, worker->remote_steals,
                  worker->sleeps);
}

void print_workers(const tp_device *device, FILE *out) {
    tp_device_info info = {0};
    check(tp_device_query(device, &info));
    (void)fputs("worker  node       tiles  local steals  remote steals  sleeps\n", out);
    for (int number = 0; number <= info.threads; number++) {
        tp_worker_info worker = {0};
        check(tp_device_query_worker(device, number, &worker));
        if (number == 0 || worker.is_running) print_worker(number, &worker, out);
    }
}

void print_plan(const tp_plan *plan, tp_explain_format format) {
    size_t length = 0;
    check(tp_plan_explain(plan, format, NULL, 0, &length));
    char *text = allocate(length + 1);
    check(tp_plan_explain(plan, format, text, length + 1, NULL));
    printf("%s", text);
    free(text);
}

static double now(void) {
    struct timespec time;
    (void)clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + ((double)time.tv_nsec * 1e-9);
}

static int compare_times(const void *a, const void *b) {
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

/* Returns how many runs it timed. Their seconds are in rising order. */
static size_t time_runs(const job *work, double *seconds, size_t max_runs) {
    enum { MIN_RUNS = 3 };
    const double budget = 0.5;
    check(tp_run(work->plan, work->bindings, work->binding_count)); /* maps the output's pages */
    size_t runs = 0;
    for (double end = now() + budget; runs < max_runs && (runs < MIN_RUNS || now() < end); runs++) {
        double start = now();
        check(tp_run(work->plan, work->bindings, work->binding_count));
        seconds[runs] = now() - start;
    }
    qsort(seconds, runs, sizeof *seconds, compare_times);
    return runs;
}

void print_speed(const tp_device *device, const job *work) {
    static double seconds[10000];
    size_t runs = time_runs(work, seconds, COUNT(seconds));
    double median = seconds[runs / 2];
    double bytes = 0;
    for (size_t i = 0; i < work->binding_count; i++) bytes += (double)work->bindings[i].bytes;
    tp_device_info info = {0};
    check(tp_device_query(device, &info));
    printf("speed: %.1f us a run, %.1f GB/s of inputs and output "
           "(median of %zu runs on %d thread%s; best %.1f us)\n",
           median * 1e6, bytes / median * 1e-9, runs, info.threads, info.threads == 1 ? "" : "s",
           seconds[0] * 1e6);
}
