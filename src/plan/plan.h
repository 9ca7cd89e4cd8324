/* A compiled graph: stages, each a list of steps that runs once for every tile of a grid. */
#ifndef TILEPOOL_PLAN_PLAN_H
#define TILEPOOL_PLAN_PLAN_H

#include "src/graph/node.h"
#include "src/kernels/backward/backward.h"
#include "src/kernels/pool/pool.h"
#include "src/plan/device.h"

typedef enum {
    TPI_IN_SCRATCH, /* one tile's part, in the worker's scratch */
    TPI_IN_ARENA,   /* whole, for later stages */
    TPI_IN_PORT     /* whole, in the caller's buffer */
} tpi_storage;

/* A value as one stage sees it. */
typedef struct {
    int node;
    tpi_storage storage;
    bool sink;      /* the stage writes it to memory, each tile its own box */
    int64_t offset; /* in bytes, or the port's index */
    tpi_tensor tensor;
    int64_t extents[TPI_AXES]; /* the most that one tile touches */
} tpi_slot;

/* One node at work. Its values are slots of its stage; TPI_NONE where absent. */
typedef struct {
    const tpi_node *node;
    int result, indices;
    int operands[TPI_OPERANDS];
    tpi_target target;
    bool streams;  /* its first operand comes from memory that no cache can hold */
    bool bypasses; /* its result goes to such memory, and no later step reads it */
    union {
        tpi_pool_kernel pool;
        tpi_backward_kernel backward; /* unpool's too */
    } kernel;
} tpi_step;

/* Cuts each axis into parts of whole granules, as even as can be. The last takes the remainder. */
typedef struct {
    int64_t dims[TPI_AXES];
    int64_t granules[TPI_AXES];
    int64_t parts[TPI_AXES];
    bool channels_last; /* tiles are numbered in the order of memory */
} tpi_tiling;

typedef struct {
    tpi_step *steps;
    int step_count;
    tpi_slot *slots;
    int slot_count;
    tpi_tiling tiling;
    int64_t tile_bytes; /* all that one tile touches */
    /* Scratch holds a view of each slot, then the values, then the steps' workspace. */
    int64_t workspace_offset, scratch_bytes;
} tpi_stage;

/* An input or an output. */
typedef struct {
    int number; /* of the caller's value */
    bool output;
    tpi_tensor tensor;
    int64_t bytes;
} tpi_port;

typedef struct tpi_context_pool tpi_context_pool;

struct tp_plan {
    tp_device *device;
    uint64_t serial; /* of the graph */
    tp_compile_options options;
    tpi_target target;
    tpi_nodes nodes;
    tpi_port *ports; /* by ascending number */
    int port_count;
    tpi_stage *stages;
    int stage_count;
    tpi_step *steps; /* of all stages */
    tpi_slot *slots;
    tpi_grid *grids;    /* one for each stage */
    int *stage_numbers; /* 0, 1, 2, ...: what the grids' dependencies point into */
    int64_t scratch_bytes, arena_bytes;
    tpi_context_pool *contexts; /* the one part that changes after compiling */
};

/* The index of the port that a value names, or TPI_NONE. */
int tpi_plan_port(const tp_plan *plan, tp_value value);

#endif
