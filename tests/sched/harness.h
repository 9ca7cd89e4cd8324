/* What the scheduler's suites share. Tiles record what they see, and the test's thread asserts. */
#ifndef TILEPOOL_TESTS_SCHED_HARNESS_H
#define TILEPOOL_TESTS_SCHED_HARNESS_H

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdatomic.h>

#include "src/sched/stream.h"

enum { MAX_TILES = 1024, MAX_TEST_THREADS = 128, DEFAULT_SPIN_NS = 50000 };

tpi_scheduler *new_scheduler(int threads);
tp_stream *new_stream(tpi_scheduler *scheduler);
tpi_grid grid_of(tpi_tile_function *run_tile, int64_t tiles);
tpi_job job_of(const tpi_grid *grid, void *context);
tp_status run_grid(tpi_scheduler *scheduler, tpi_grid grid, void *context);

/* Counts are plain, so that ThreadSanitizer sees any order that the scheduler fails to give. */
typedef struct {
    int runs[MAX_TILES];
    unsigned stall_one_in; /* about one tile in this many sleeps; 0: none */
} tally;

tpi_tile_function count_tile;

/* Whether the first `tiles` tiles each ran `times` times, and no other ran. */
bool each_ran(const tally *counts, int64_t tiles, int times);

/* Tiles that each wait for all the others, and so need a thread apiece. */
typedef struct {
    int expected;
    atomic_int arrived;
    atomic_int missed;
    void (*visit)(void); /* called in each tile, if not NULL */
} meeting;

tpi_tile_function meet_tile;

/* Whether `threads` threads were inside tiles at one time. */
bool threads_meet(tpi_scheduler *scheduler, int threads, void (*visit)(void));

/* False if the counter stays below `least` for many seconds. */
bool await_count(const atomic_int *counter, int least);

/* Calls body(argument) on `count` threads at once, and says how many returned true. */
int on_threads(int count, bool (*body)(void *), void *argument);

/* The process's workers, or only those that are asleep. */
int count_workers(bool asleep);
bool await_sleeping_workers(int count);
bool await_no_workers(void);

int64_t now_ns(void);
void sleep_us(int microseconds);
void spin_ns(int64_t nanoseconds);
unsigned next_random(void);

#endif
