/* A compiled graph: stages, each a list of steps that runs once for every tile of a grid. */
#ifndef TILEPOOL_PLAN_PLAN_H
#define TILEPOOL_PLAN_PLAN_H

#include "src/graph/names.h"
#include "src/graph/node.h"
#include "src/kernels/backward/backward.h"
#include "src/kernels/pool/pool.h"
#include "src/plan/device.h"

typedef enum {
    TPI_IN_SCRATCH, /* one tile's part, in the worker's scratch */
    TPI_IN_ARENA,   /* whole, for later stages */
    TPI_IN_PORT,    /* whole, in the caller's buffer */
    TPI_IN_PLAN     /* a constant */
} tpi_storage;

/* Why a value's reader is in a later stage. */
typedef enum {
    TPI_NO_BOUNDARY,
    TPI_AS_ASKED,
    TPI_WHOLE_CONCAT,
    TPI_ACROSS_IMAGES,
    TPI_STAGE_IS_FULL,
    TPI_COSTS_MORE,
    TPI_MUST_WAIT
} tpi_boundary;

/* The memory that holds a whole value, if it is stored. It may be a part of a larger value's. */
typedef struct {
    tpi_storage storage;
    int owner;      /* the port, or the node whose memory it is */
    int64_t offset; /* in bytes, within the owner's */
    tpi_tensor tensor;
} tpi_home;

/* What compiling finds out about a node. */
typedef struct {
    tpi_home home;
    bool is_part;  /* it is made in an output or a concat, so it is always stored */
    bool in_place; /* an output or a concat's node whose operand is made there: it has no step */
    int reads;     /* by nodes with steps, through any attached ones */
    tpi_boundary boundary;
} tpi_value;

/* A value as one stage sees it. */
typedef struct {
    int node;
    tpi_home home;     /* TPI_IN_SCRATCH if it has none */
    tpi_tensor tensor; /* as it would lie in scratch; of a concat's node, the part */
    bool sink;         /* the stage stores it, each tile its own box */
    /* A sink that a tile needs more of than its own box is made in scratch, and copied. */
    bool spills, always_spills;
    bool bypasses; /* that copy goes past the caches */
    int reads, first_step, last_step;
    bool shares_box;                      /* a pool's result and its indices */
    int64_t scratch_offset, arena_offset; /* the latter of its home's owner */
    int64_t extents[TPI_AXES];            /* the most that one tile touches */
    double covered[TPI_AXES];             /* the extents of all parts of each axis, summed */
} tpi_slot;

/* One node at work. Its values are slots of its stage; TPI_NONE where absent. */
typedef struct {
    const tpi_node *node;
    int result, indices;
    int operands[TPI_OPERANDS];
    tpi_target target;
    unsigned far_operands; /* a bit for each that comes from memory that no cache can hold */
    bool is_far;           /* its stage works on more memory than the cores' own caches hold */
    unsigned read_quirks;  /* as in tpi_pool_views */
    bool bypasses;         /* its result goes to such memory, and no later step reads it */
    union {
        tpi_pool_kernel pool;
        tpi_backward_kernel backward; /* unpool's too */
    } kernel;
} tpi_step;

/* Cuts each axis of each sink into parts of whole granules, as even as can be. The last takes the
 * remainder. */
typedef struct {
    int64_t dims[TPI_AXES]; /* the least of any sink */
    int64_t granules[TPI_AXES];
    int64_t parts[TPI_AXES];
    bool channels_last; /* tiles are numbered in the order of memory */
} tpi_tiling;

typedef struct {
    tpi_step *steps;
    int step_count;
    tpi_slot *slots;
    int slot_count;
    int level;        /* it waits for the stages of lower levels, and for no others */
    bool has_kernels; /* a stage that is only being weighed has none */
    tpi_tiling tiling;
    int64_t tile_bytes; /* the most that one tile keeps in the cache */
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

struct tp_plan {
    tp_device *device;
    uint64_t serial; /* of the graph */
    tp_compile_options options;
    tpi_target target;
    tpi_nodes nodes;
    tpi_names names;
    tpi_value *values; /* one for each node */
    tpi_port *ports;   /* by ascending number */
    int port_count;
    tpi_stage *stages; /* by ascending level */
    int stage_count;
    tpi_step *steps; /* of all stages */
    tpi_slot *slots;
    tpi_grid *grids; /* one for each stage */
    int64_t scratch_bytes, arena_bytes;
    int64_t workspace_bytes; /* that a caller may lend in place of both */
    /* These alone change after compiling. */
    tpi_run_pool *run_pool; /* the device's */
    atomic_long refcount;   /* its creator and its launches; tp_plan_destroy lets go for either */
};

/* The index of the port that a value names, or TPI_NONE. */
int tpi_plan_port(const tp_plan *plan, tp_value value);

/* The bytes that all of a stage's tiles read from memory, or write to it. */
double tpi_stage_traffic(const tpi_stage *stage, bool written);

/* Whether the step moves a value from one layout to another. */
bool tpi_step_converts(const tpi_stage *stage, const tpi_step *step);

static inline bool tpi_plan_runs(const tp_plan *plan, tp_pass pass) {
    return !(plan->options.skip_passes & pass);
}

static inline bool tpi_slot_in_memory(const tpi_slot *slot) {
    return slot->home.storage == TPI_IN_ARENA || slot->home.storage == TPI_IN_PORT;
}

/* Else the stage finds it there. */
static inline bool tpi_slot_is_made(const tpi_slot *slot) {
    return slot->sink || slot->home.storage == TPI_IN_SCRATCH;
}

static inline bool tpi_slot_in_scratch(const tpi_slot *slot) {
    return slot->home.storage == TPI_IN_SCRATCH || slot->spills;
}

#endif
