#ifndef TILEPOOL_PLAN_DEVICE_H
#define TILEPOOL_PLAN_DEVICE_H

#include <stdatomic.h>

#include "src/kernels/target.h"
#include "src/sched/scheduler.h"

struct tp_device {
    tpi_scheduler *scheduler;
    tpi_target target; /* the best that the CPU and the environment allow */
    tp_device_info info;
    atomic_long holders; /* its creator and its plans; tp_device_destroy lets go for either */
};

#endif
