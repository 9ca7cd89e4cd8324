/* A compiled graph. A plan is a list of stages, and a stage is a list of steps that runs once for
 * every tile of a grid. The values that a stage's steps read and write are its slots. */
#ifndef TILEPOOL_PLAN_PLAN_H
#define TILEPOOL_PLAN_PLAN_H

#include "src/graph/names.h"
#include "src/graph/node.h"
#include "src/kernels/pipeline/pipeline.h"
#include "src/layout/cost.h"
#include "src/plan/device.h"

typedef enum {
    TPI_IN_PIPELINE, /* a few rows of the value at most, in the pipeline that makes it */
    TPI_IN_SCRATCH,  /* one tile's part of the value, in the worker's scratch */
    TPI_IN_ARENA,    /* the whole value, for later stages */
    TPI_IN_PORT,     /* the whole value, in the caller's buffer */
    TPI_IN_PLAN      /* a constant, in its node */
} tpi_memory_space;

/* Why a value's reader is in a later stage. */
typedef enum {
    TPI_NO_BOUNDARY = 0,
    TPI_FUSION_IS_OFF,
    TPI_WHOLE_CONCAT,
    TPI_ACROSS_IMAGES,
    TPI_ACROSS_CHUNKS,
    TPI_AROUND_AXIS,
    TPI_ACROSS_AXES,
    TPI_STAGE_IS_FULL,
    TPI_COSTS_MORE,
    TPI_MUST_WAIT
} tpi_boundary;

/* The memory that holds a whole value. It may be a part of a larger value's memory. */
typedef struct {
    tpi_memory_space space;
    int owner;      /* the port, or the node, whose memory it is */
    int64_t offset; /* in bytes, within the owner's memory */
    tpi_tensor tensor;
} tpi_storage;

/* What compiling finds out about a node's value. */
typedef struct {
    tpi_storage storage; /* where it goes if some stage stores it */
    bool is_part;        /* it is computed in an output or a concat, so it is always stored */
    bool is_aliased;     /* an alias counts on the strides of its tensor, so it is always stored */
    bool in_place; /* the node is a store whose operand is computed in its memory: it has no step */
    int reads;     /* by nodes with steps, directly or through rematerialized nodes */
    int shown;     /* of an alias: the node whose memory it shows, past any other aliases */
    tpi_boundary boundary;
    tpi_node_cost cost;
} tpi_value;

/* A value as one stage sees it. */
typedef struct {
    int node;
    tpi_storage storage; /* in a pipeline or in scratch, if the value never leaves the stage */
    tpi_tensor tensor;   /* as it would lie in scratch; for a concat's node, only its part */
    int64_t extents[TPI_AXES]; /* the most that one tile touches, which sizes its scratch */
    int producer;              /* the step that computes it, or TPI_NONE */
    int call;  /* the result of the first step of its producer's call, or TPI_NONE */
    int reads; /* by the stage's steps, but for those in its producer's pipeline */
    int first_step, last_step; /* the first of those reads, and the last read or write */
    bool meets_pipeline;       /* a pipeline computes it or reads it */
    bool sink;                 /* the stage stores it, each tile its own box */
    /* A tile that needs more of a sink than its own box computes it in scratch, and then copies
     * its own box out. `spills` says that some tile does, and `always_spills` that all must. */
    bool spills, always_spills;
    bool has_halo;      /* some tile needs more of the sink than its own box */
    bool nontemporal;   /* the sink is stored past the caches */
    bool is_prefetched; /* no cache is likely to hold its memory */
    int64_t scratch_offset;
    int64_t arena_offset; /* of the storage's owner */
} tpi_slot;

/* One node at work. A tile runs the steps in their order, as calls: a call is one step's kernel, or
 * a pipeline of steps. */
typedef struct {
    const tpi_node *node;
    int result, indices, operands[TPI_OPERANDS]; /* slots of its stage; TPI_NONE where absent */
    double cycles;                               /* of its own work on the whole value */
    bool in_pipeline;
    bool joins_previous;          /* the step before it is in the same pipeline */
    tpi_pipeline *pipeline;       /* in a pipeline's last step; else NULL */
    const tpi_lowering *lowering; /* NULL until tpi_step_prepare sets it and the next two */
    tpi_target target;
    tpi_kernel kernel;
    bool nontemporal; /* its kernel stores the result past the caches */
} tpi_step;

/* Cuts each axis of each sink into parts of whole granules, as even as can be. The last part takes
 * the remainder. For a dim of 58, a granule of 16 and 2 parts:
 *
 *     0               16              32              48        58
 *     |---------------|---------------+---------------+---------|
 *          part 0                       part 1
 */
typedef struct {
    int64_t dims[TPI_AXES]; /* the least of any sink */
    int64_t granules[TPI_AXES];
    int64_t parts[TPI_AXES];
    bool channels_last; /* tiles are numbered in the order of memory, so C then runs fastest */
} tpi_tiling;

typedef struct {
    tpi_step *steps;
    int step_count;
    tpi_slot *slots;
    int slot_count;
    int level; /* it waits for the stages of lower levels, and for no others */
    tpi_tiling tiling;
    int64_t tile_bytes;               /* the most that one tile keeps in the cache */
    double bytes_read, bytes_written; /* by all tiles, from and to memory */
    /* Scratch holds a view and a box for each slot, then the values, then the steps' workspace. */
    int64_t workspace_offset, scratch_bytes;
} tpi_stage;

/* An input or an output. */
typedef struct {
    int number; /* of the caller's value */
    bool output;
    tpi_tensor tensor;
    int64_t bytes;
} tpi_port;

struct tp_plan {
    tp_device *device;
    uint64_t serial; /* of the graph */
    tp_compile_options options;
    tpi_target target;
    tpi_nodes nodes;
    tpi_names names;
    tpi_attachments *attachments;
    tpi_value *values; /* one for each node */
    tpi_port *ports;   /* by ascending number */
    int port_count;
    tpi_stage *stages; /* by ascending level */
    int stage_count;
    tpi_step *steps; /* of all stages */
    int step_count;
    tpi_slot *slots;
    tpi_grid *grids; /* one for each stage */
    int64_t scratch_bytes, arena_bytes;
    int64_t workspace_bytes; /* that a caller may lend in place of both */
    /* These alone change after compiling. */
    tpi_run_pool *run_pool; /* the device's */
    atomic_long refcount;   /* its creator and its launches; tp_plan_destroy releases one */
};

static inline bool tpi_plan_runs(const tp_plan *plan, tp_pass pass) {
    return !(plan->options.skip_passes & pass);
}

/* Whether the whole value lies in memory that outlives a tile. */
static inline bool tpi_slot_in_memory(const tpi_slot *slot) {
    return slot->storage.space == TPI_IN_ARENA || slot->storage.space == TPI_IN_PORT;
}

/* Whether a step of the stage computes the value. If not, it is stored before the stage starts. */
static inline bool tpi_slot_is_computed(const tpi_slot *slot) { return slot->producer != TPI_NONE; }

/* Whether the step runs alone, or is the last of its pipeline. */
static inline bool tpi_step_ends_call(const tpi_stage *stage, const tpi_step *step) {
    return step + 1 == stage->steps + stage->step_count || !step[1].joins_previous;
}

static inline bool tpi_slot_in_scratch(const tpi_slot *slot) {
    return slot->storage.space == TPI_IN_SCRATCH || slot->spills;
}

/* Whether a pipeline that computes it also zeroes its spare channels, which saves a pass over them.
 * Types of under 4 bytes keep that pass, since a select needs lanes of 32 bits. */
static inline bool tpi_pipeline_zeroes_padding(const tpi_slot *slot) {
    const tpi_tensor *tensor = &slot->tensor;
    return tensor->dims[TPI_C] % tensor->block != 0 &&
           tensor->dims[TPI_C] <= INT32_MAX - tensor->block && tpi_type_bytes(tensor->type) >= 4 &&
           (tpi_slot_in_scratch(slot) || slot->storage.tensor.block == tensor->block);
}

/* A pipeline stores a tile's own box of a sink, and keeps the halo that it alone needs. */
static inline bool tpi_slot_may_spill(const tpi_slot *slot) {
    return slot->sink && (slot->reads > 0 || !slot->meets_pipeline);
}

#endif
