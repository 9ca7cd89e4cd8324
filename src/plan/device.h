#ifndef TILEPOOL_PLAN_DEVICE_H
#define TILEPOOL_PLAN_DEVICE_H

#include <stdatomic.h>

#include "src/kernels/target.h"
#include "src/sched/scheduler.h"

typedef struct tpi_context_pool tpi_context_pool;

struct tp_device {
    tpi_scheduler *scheduler;
    tpi_target target; /* the best that the CPU and the environment allow */
    tp_device_info info;
    tpi_context_pool *contexts; /* NULL while it has no plan */
    atomic_long holders; /* its creator and its plans; tp_device_destroy lets go for either */
};

/* Some virtual machines tell no cache sizes. */
static inline size_t tpi_l2_bytes(const tp_device_info *info) {
    return info->l2_bytes ? info->l2_bytes : 512 << 10;
}

static inline size_t tpi_last_cache_bytes(const tp_device_info *info) {
    return info->l3_bytes ? info->l3_bytes : info->l2_bytes ? info->l2_bytes : 8 << 20;
}

#endif
