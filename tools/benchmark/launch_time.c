/* One task for each thread, on each of several thread pools. */
#include "tools/benchmark/openmp_team.h"
#include "tools/benchmark/runtime.h"
#include "tools/benchmark/timing.h"

#include <err.h>
#include <math.h>
#include <pthreadpool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { LAUNCHES_PER_READING = 64 }; /* of the clock, which costs a good part of a launch */

typedef struct {
    runner base;
    tp_device *device;
    int threads;
    double task_seconds;
    tp_stream *stream;
    pthreadpool_t pool;
} launcher;

static void do_task(const launcher *self) {
    if (self->task_seconds == 0) return;
    for (double end = now() + self->task_seconds; now() < end;) {
    }
}

static int do_tile(void *context, const tp_tile *tile) {
    (void)tile;
    do_task(context);
    return 0;
}

static void do_item(void *context, size_t item) {
    (void)item;
    do_task(context);
}

static tp_kernel kernel_of(launcher *self) {
    return (tp_kernel){.run_tile = do_tile, .context = self, .rank = 1, .dims = {self->threads}};
}

static void run_kernels(runner *base) {
    launcher *self = (launcher *)base;
    const tp_kernel kernel = kernel_of(self);
    for (int i = 0; i < LAUNCHES_PER_READING; i++)
        tilepool_require(tp_run_kernel(self->device, &kernel));
}

static void launch_in_batches(launcher *self, int batch) {
    const tp_kernel kernel = kernel_of(self);
    for (int i = 1; i <= LAUNCHES_PER_READING; i++) {
        tilepool_require(tp_launch_kernel(self->stream, &kernel));
        if (i % batch == 0) tilepool_require(tp_stream_wait(self->stream));
    }
}

static void queue_kernels(runner *base) {
    launch_in_batches((launcher *)base, LAUNCHES_PER_READING);
}
static void await_kernels(runner *base) { launch_in_batches((launcher *)base, 1); }

static void run_pthreadpool(runner *base) {
    launcher *self = (launcher *)base;
    for (int i = 0; i < LAUNCHES_PER_READING; i++)
        pthreadpool_parallelize_1d(self->pool, do_item, self, (size_t)self->threads, 0);
}

static void run_openmp(runner *base) {
    const launcher *self = (launcher *)base;
    for (int i = 0; i < LAUNCHES_PER_READING; i++) {
#pragma omp parallel for schedule(static)
        for (int task = 0; task < self->threads; task++) do_task(self);
    }
}

typedef struct {
    const char *name;
    void (*run)(runner *self);
} way;

static const way ways[] = {{"tp_run_kernel", run_kernels},
                           {"stream, 64 a wait", queue_kernels},
                           {"stream, 1 a wait", await_kernels},
                           {"pthreadpool", run_pthreadpool},
                           {"openmp", run_openmp}};
enum { WAYS = sizeof ways / sizeof ways[0] };

/* The peers' threads spin for milliseconds, so they exist only during their own turns. */
static void begin_turn(launcher *self, const way *chosen) {
    self->base.run = chosen->run;
    if (chosen->run == run_openmp) openmp_team_gather();
    if (chosen->run != run_pthreadpool) return;
    self->pool = pthreadpool_create((size_t)self->threads);
    if (!self->pool) errx(EXIT_FAILURE, "cannot create a pthreadpool");
}

static void end_turn(launcher *self) {
    openmp_team_dismiss();
    pthreadpool_destroy(self->pool);
    self->pool = NULL;
}

static double processor_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Over a few empty launches and the second after them, so the spin before sleeping counts. The
 * clock lags for a thread that is running, so it is first read when all sleep. */
static double idle_share_of_core(launcher *self, const way *chosen) {
    begin_turn(self, chosen);
    self->task_seconds = 0;
    usleep(200000);
    const double used = processor_seconds(), start = now();
    self->base.run(&self->base);
    sleep(1);
    const double share = (processor_seconds() - used) / (now() - start);
    end_turn(self);
    return share;
}

static void time_ways(launcher *self, const method *how, double best[WAYS]) {
    for (int w = 0; w < WAYS; w++) best[w] = NAN;
    for (int round = 0; round < how->rounds; round++)
        for (int w = 0; w < WAYS; w++) {
            begin_turn(self, &ways[w]);
            best[w] =
                fmin(best[w], time_turn(&self->base, how->turn_seconds) / LAUNCHES_PER_READING);
            end_turn(self);
        }
}

void time_launches(const method *how, const tilepool_setup *setup, bool tsv) {
    static const column columns[] = {
        {"launch", -18}, {"empty_us", 0}, {"5us_tasks_us", 0}, {"idle_percent", 0}, {NULL, 0}};
    tp_device_info info = {0};
    launcher self = {.device = setup->device};
    tilepool_require(tp_device_query(setup->device, &info));
    tilepool_require(tp_stream_create(setup->device, &self.stream));
    self.threads = info.threads;
    double empty[WAYS], loaded[WAYS];
    time_ways(&self, how, empty);
    self.task_seconds = 5e-6;
    time_ways(&self, how, loaded);
    print_fields(columns, NULL, tsv);
    for (int w = 0; w < WAYS; w++) {
        figure empty_us = figure_of(empty[w] * 1e6, 2), loaded_us = figure_of(loaded[w] * 1e6, 2);
        figure idle = figure_of(100 * idle_share_of_core(&self, &ways[w]), 3);
        print_fields(columns,
                     (const char *[]){ways[w].name, empty_us.text, loaded_us.text, idle.text}, tsv);
    }
    tp_stream_destroy(self.stream);
}
