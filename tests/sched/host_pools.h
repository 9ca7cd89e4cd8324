/* Thread pools that a host might lend, as executors. */
#ifndef TILEPOOL_TESTS_SCHED_HOST_POOLS_H
#define TILEPOOL_TESTS_SCHED_HOST_POOLS_H

#include "tilepool.h"

enum {
    NO_POOL, /* the device's own workers */
    THREADED_POOL,
    SERIAL_POOL,
    REVERSED_POOL,
    SHORT_HANDED_POOL, /* two threads, however many tasks */
    POOLS
};

tp_executor host_pool(int pool);

#endif
