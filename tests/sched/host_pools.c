#include "tests/sched/host_pools.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    pthread_t thread;
    tp_task *task;
    void *argument;
    int first, step, count;
} hand;

static void *run_share(void *argument) {
    const hand *share = argument;
    for (int index = share->first; index < share->count; index += share->step)
        share->task(share->argument, index);
    return NULL;
}

/* The calling thread runs no task. */
static void share_out(int threads, int count, tp_task *task, void *argument) {
    hand hands[threads];
    for (int i = 0; i < threads; i++) {
        hands[i] =
            (hand){.task = task, .argument = argument, .first = i, .step = threads, .count = count};
        if (pthread_create(&hands[i].thread, NULL, run_share, &hands[i]) != 0) abort();
    }
    for (int i = 0; i < threads; i++) pthread_join(hands[i].thread, NULL);
}

static void threaded(void *context, int count, tp_task *task, void *argument) {
    (void)context;
    share_out(count, count, task, argument);
}

static void short_handed(void *context, int count, tp_task *task, void *argument) {
    (void)context;
    share_out(2, count, task, argument);
}

static void serial(void *context, int count, tp_task *task, void *argument) {
    (void)context;
    for (int index = 0; index < count; index++) task(argument, index);
}

static void reversed(void *context, int count, tp_task *task, void *argument) {
    (void)context;
    while (count-- > 0) task(argument, count);
}

tp_executor host_pool(int pool) {
    static const tp_executor pools[POOLS] = {[THREADED_POOL] = {.parallel_for = threaded},
                                             [SERIAL_POOL] = {.parallel_for = serial},
                                             [REVERSED_POOL] = {.parallel_for = reversed},
                                             [SHORT_HANDED_POOL] = {.parallel_for = short_handed}};
    return pools[pool];
}
