/* Which workers sleep. A worker announces itself, looks for work once more, and only then sleeps;
 * whoever brings work publishes it and then wakes. All four steps are sequentially consistent,
 * so one side always sees the other. */
#ifndef TILEPOOL_SCHED_SLEEPERS_H
#define TILEPOOL_SCHED_SLEEPERS_H

#include "src/sched/topology.h"
#include "src/sched/wait.h"

enum { TPI_SLEEPERS_PER_WORD = 32 };

typedef struct {
    _Atomic uint32_t words[TPI_MAX_THREADS / TPI_SLEEPERS_PER_WORD]; /* each is a futex too */
} tpi_sleepers;

void tpi_sleepers_announce(tpi_sleepers *sleepers, int worker);
void tpi_sleepers_withdraw(tpi_sleepers *sleepers, int worker);

/* Returns once the worker has been woken since it announced itself. */
void tpi_sleepers_sleep(tpi_sleepers *sleepers, int worker);

/* Wakes up to `limit` of the workers in [first, end) but for `except`, lowest first, and says how
 * many. */
int tpi_sleepers_wake(tpi_sleepers *sleepers, int first, int end, int except, int limit);

#endif
