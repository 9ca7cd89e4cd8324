/* A device joins a scheduler to the CPU that plans are compiled for. */
#ifndef TILEPOOL_PLAN_DEVICE_H
#define TILEPOOL_PLAN_DEVICE_H

#include <stdatomic.h>

#include "src/kernels/codegen/code.h"
#include "src/kernels/cpu.h"
#include "src/kernels/target.h"
#include "src/sched/scheduler.h"

typedef struct tpi_run_pool tpi_run_pool;

struct tp_device {
    tpi_scheduler *scheduler;
    tpi_cpu cpu;
    tpi_target target; /* the best that the CPU and the environment allow */
    tp_device_info info;
    tpi_code_cache *code_cache; /* NULL if all programs are interpreted */
    tpi_run_pool *run_pool;     /* NULL while it has no plan */
    atomic_long refcount;       /* its creator and its plans; tp_device_destroy releases one */
};

#endif
