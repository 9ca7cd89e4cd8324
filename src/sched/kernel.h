/* A kernel of the caller's own, as a job of one grid. */
#ifndef TILEPOOL_SCHED_KERNEL_H
#define TILEPOOL_SCHED_KERNEL_H

#include "src/sched/work.h"

/* A tp_kernel that has been checked, with its own copy of the name. */
typedef struct {
    int (*run_tile)(void *context, const tp_tile *tile);
    void *context;
    uint32_t dims[TP_MAX_GRID_RANK]; /* 1 past the rank */
    int rank;
    int64_t tiles;
    size_t scratch_bytes;
    int max_threads;
    const void *(*tile_address)(void *context, const int64_t index[TP_MAX_GRID_RANK]);
    char name[TPI_NAME_BYTES];
} tpi_kernel;

tp_status tpi_kernel_import(const tp_kernel *given, tpi_kernel *kernel);

/* Fills in *grid, and returns its job. The kernel and the grid must outlive the job. */
tpi_job tpi_kernel_job(const tpi_kernel *kernel, tpi_grid *grid);

#endif
