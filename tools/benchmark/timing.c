#include "tools/benchmark/timing.h"

#include <stdlib.h>
#include <time.h>

enum { MIN_SAMPLES = 3, MAX_SAMPLES = 4096 };

/* Long enough to wake the threads and to fill the caches. */
static const double warm_up = 2e-3;

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int ascending(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double median_of(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

double time_turn(runner *contender, double duration) {
    for (double end = now() + warm_up; now() < end;) contender->run(contender);
    double samples[MAX_SAMPLES]; /* the latest */
    size_t count = 0;
    for (double last = now(), end = last + duration; count < MIN_SAMPLES || last < end; count++) {
        double start = last;
        contender->run(contender);
        last = now();
        samples[count % MAX_SAMPLES] = last - start;
    }
    return median_of(samples, count < MAX_SAMPLES ? count : MAX_SAMPLES);
}
