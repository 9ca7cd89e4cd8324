/* Buffers: memory on chosen NUMA nodes, which stays until the work queued on it has ended. */
#ifndef TILEPOOL_SCHED_BUFFER_H
#define TILEPOOL_SCHED_BUFFER_H

#include "src/sched/scheduler.h"

/* Which tiles work on which bytes of a buffer. */
typedef struct {
    /* Tells how far through its grid the byte's tile comes, from 0 to below 1. The answer is
     * negative if no tile works on the byte. */
    double (*share_at)(const void *context, size_t offset);
    const void *context;
} tpi_tile_map;

/* Only TP_PLACE_WITH_TILES reads `tiles`, in place of the options' plan and value. */
tp_status tpi_buffer_create(tpi_scheduler *scheduler, const tp_buffer_options *options,
                            const tpi_tile_map *tiles, tp_buffer **buffer);

#endif
