/* A lowering joins one kind of node to its kernels: what they cost, which types they take, and how
 * they compute a box. It sees the node's attributes and tensors, and no graph. */
#ifndef TILEPOOL_KERNELS_LOWER_LOWER_H
#define TILEPOOL_KERNELS_LOWER_LOWER_H

#include "src/base/kinds.h"
#include "src/kernels/fixed/backward.h"
#include "src/kernels/pipeline/func.h"

/* A node as its lowering sees it while a plan is compiled. */
typedef struct {
    const tpi_op *op;                  /* a kernel may keep this pointer */
    const tpi_tensor *source, *result; /* the source is operand 0; only types and dims are final */
    tp_type operand_types[TPI_OPERANDS];
    bool has_indices;  /* it has a second result */
    tp_layout layout;  /* the dense layout that it would run in */
    tpi_target target; /* the best that it may use */
} tpi_kernel_request;

/* The kernel that a lowering chose. */
typedef struct {
    tpi_target target;
    const char *method; /* for the explanation */
    tpi_backward_kernel backward;
} tpi_kernel;

/* One box of one node. Views are NULL where absent, and count in their whole tensor's coordinates.
 */
typedef struct {
    const tpi_op *op;
    const tpi_kernel *kernel;
    tpi_target target; /* the plan's, which may be better than the kernel's */
    tp_layout layout;
    const tpi_view *result, *indices, *operands[TPI_OPERANDS];
    const tpi_box *box; /* never empty; in a blocked layout it starts at a block */
    void *workspace;    /* aligned to a cache line */
    int thread_id;
    bool nontemporal; /* the result should be stored past the caches */
} tpi_kernel_call;

/* A node as its lowering sees it while a pipeline is defined. */
typedef struct {
    const tpi_op *op; /* outlives the pipeline */
    const tpi_tensor *result;
    const int64_t *extents;     /* the most that one tile needs of the result */
    int operands[TPI_OPERANDS]; /* funcs */
    int *indices;               /* takes the func of its second result, or is NULL if it has none */
} tpi_definition;

/* A kind runs in a pipeline, for which it needs the first two fields, or on a kernel of its own,
 * for which it needs `run`, and `method` or `choose`. If it has both, the planner takes the
 * cheaper. The other fields are optional. */
typedef struct {
    /* Adds the funcs that compute the node, and returns the last. */
    int (*define)(tpi_funcs *funcs, const tpi_definition *node);
    /* Estimates their cycles as `cycles` does. That is infinite if `define` cannot take the node.
     */
    double (*pipeline_cycles)(const tpi_kernel_request *request);

    /* Computes the box. Outside it, only the padding of its last block may be written. */
    void (*run)(const tpi_kernel_call *call);
    /* Takes the place of `run` and `method` where the kernel is the caller's, and so may fail. */
    tp_status (*run_custom)(const tpi_kernel_call *call);
    /* A kind with one kernel names it here, and says if it has a build for each target. */
    const char *method;
    bool is_vectorized;
    /* A kind with several kernels picks one. */
    tpi_kernel (*choose)(const tpi_kernel_request *request);
    /* Estimates the cycles for the whole result, on one core and in its cache. */
    double (*cycles)(const tpi_kernel_request *request);
    /* Changes the two types to the nearest that a kernel takes. The planner adds the conversions.
     */
    void (*legalize_types)(const tpi_kernel_request *request, tp_type *source, tp_type *result);
    /* Gives the bytes of workspace for a box with these extents, saturated. Unless `at_worst`, it
     * leaves out those that only rare data makes the kernel touch. */
    int64_t (*workspace)(const tpi_kernel *kernel, const tpi_op *op, tp_layout layout,
                         const int64_t extents[TPI_AXES], bool at_worst);
    /* Whether `run` zeroes the padding of a blocked result. If not, the planner does. */
    bool zeroes_padding;
    /* Whether `run` computes each window from its taps alone, so that a halo adds no work. */
    bool is_direct;
} tpi_lowering;

#define TPI_DECLARE_LOWERING(name) extern const tpi_lowering tpi_lowering_##name;
TPI_FOR_EACH_KIND(TPI_DECLARE_LOWERING)
#undef TPI_DECLARE_LOWERING

static inline const tpi_lowering *tpi_lowering_of(tpi_kind_id kind) {
#define TPI_LOWERING(name) [TPI_KIND_##name] = &tpi_lowering_##name,
    static const tpi_lowering *const lowerings[] = {TPI_FOR_EACH_KIND(TPI_LOWERING)};
#undef TPI_LOWERING
    return lowerings[kind];
}

/* Counts the vectors that a tensor fills, with its channels padded to a multiple of `block`. */
static inline double tpi_vector_count(const tpi_tensor *tensor, int64_t block, tpi_target target) {
    const int64_t *dims = tensor->dims;
    const double pixels = (double)dims[TPI_D] * (double)dims[TPI_H] * (double)dims[TPI_W];
    return (double)dims[TPI_N] * (double)tpi_round_up(dims[TPI_C], block) * pixels /
           (double)tpi_target_lanes(target);
}

#endif
