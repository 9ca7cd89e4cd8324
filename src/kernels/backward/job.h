/* What the methods share. */
#ifndef TILEPOOL_KERNELS_BACKWARD_JOB_H
#define TILEPOOL_KERNELS_BACKWARD_JOB_H

#include "src/base/alloc.h"
#include "src/kernels/backward/backward.h"
#include "src/kernels/backward/table.h"

typedef struct {
    const tpi_backward_kernel *kernel;
    const tpi_pool_op *op;
    const tpi_backward_table *table;
    const tpi_view *values, *indices, *result;
    bool streams;
    tpi_box box;     /* of the result */
    tpi_box outputs; /* of the forward pool: the values that may reach the box. May be empty */
    char *workspace;
} tpi_backward_job;

typedef struct {
    /* For one group of one image, or infinity. */
    double (*cycles)(const tpi_backward_kernel *kernel, int64_t lanes, int64_t vector);
    int64_t (*workspace)(const tpi_backward_kernel *kernel, const int64_t extents[TPI_AXES],
                         bool at_worst);
    void (*run)(const tpi_backward_job *job);
    const char *names[2]; /* across channels, and along the width */
} tpi_method;

extern const tpi_method tpi_fill_method, tpi_gather_method, tpi_roll_method, tpi_spread_method,
    tpi_scatter_method;

static inline int64_t tpi_lanes_of(tp_layout layout, int64_t channels) {
    return layout == TP_NSPC ? channels : tpi_layout_block(layout);
}

static inline double tpi_vectors(int64_t elements, int64_t vector) {
    return (double)tpi_ceil_div(elements, vector);
}

/* Below 512 bits, cores have more ports and move fewer bytes for each vector. */
static inline double tpi_vector_cost(int64_t vector) { return vector < TPI_MAX_LANES ? 0.65 : 1; }

/* Adds an array to a workspace of *bytes, and returns its offset. A vector fits after it. */
static inline int64_t tpi_reserve(int64_t *bytes, int64_t count, size_t size) {
    const int64_t offset = *bytes, own = tpi_mul_saturated(count, (int64_t)size);
    const int64_t padded = tpi_add_saturated(own, 4 * TPI_MAX_LANES);
    *bytes = tpi_add_saturated(offset, tpi_round_up(padded, TPI_CACHE_LINE));
    return offset;
}

/* The first depth of the first image of a part that is not empty. */
tpi_patch tpi_patch_of(const tpi_backward_job *job, const tpi_view *view, const tpi_box *part);

/* Moves to the next part of the job's box: of one image, and at most `channels`. A zeroed part
 * comes before the first. */
bool tpi_next_channels(const tpi_backward_job *job, int64_t channels, tpi_box *part);

/* The bytes of the tables of an average's divisors, for a box with these extents. */
int64_t tpi_divisor_bytes(const tpi_window *window, const int64_t extents[TPI_AXES]);
tpi_divisors tpi_tabulate_divisors(const tpi_backward_job *job, void *tables);

/* Stages a part of the float values, each over its divisor. */
void tpi_stage_shares(const tpi_backward_job *job, const tpi_divisors *all, const tpi_box *part,
                      const tpi_cells *to);

/* Stages a part of the indices. Flat ones then count from their plane's start or, if `relative`,
 * from their evenly spaced window's. */
void tpi_stage_indices(const tpi_backward_job *job, const tpi_box *part, const tpi_cells *to,
                       bool relative);

#endif
