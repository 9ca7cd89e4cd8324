/* tilepool: pooling, and the elementwise work around it, on the CPU.
 *
 * Describe the work as a graph, compile the graph to a plan for a device, then run the plan or
 * launch it on a stream. docs/semantics.md says what each node computes.
 *
 * These rules hold for every function; its own comment adds to them.
 *
 * Descriptors: a zeroed field means "the default", so use designated initializers. Reserved
 * words must be zero. So must an array's entries past the rank, and any field that the call does
 * not read, unless its comment says that it is ignored.
 *
 * Growth: structs keep their sizes and offsets, and new fields take the place of whole reserved
 * words. A call that fills a struct zeroes those, so a field that an older library lacks reads as
 * zero. Enums may gain values: take an unknown status as a failure.
 *
 * Errors: the library never aborts, exits or prints. A failing call returns a status, leaves its
 * outputs alone (a handle is set to NULL), and names the cause in tp_last_error. Any call that
 * returns a status gives TP_INVALID_ARGUMENT for a NULL, a foreign value or a field out of range.
 * One that makes, runs or queues something may give TP_OUT_OF_MEMORY. Other statuses are named.
 *
 * Ownership: what you pass stays yours, and no call keeps a pointer to it unless its comment says
 * so. A call that sets a handle gives you an object to destroy once. Returned strings are the
 * library's.
 *
 * Lifetimes: objects may be destroyed in any order, with work in flight too: queued work still
 * runs, and what it or another object needs is freed after it. Only the calls that were given the
 * object itself must have returned. Destroying NULL does nothing.
 *
 * Threads: a call that takes a tp_graph without const needs that graph to itself. Any other call
 * may be made from many threads at once, on the same objects too. Your callbacks must return: no
 * exception or longjmp may leave one.
 *
 * Stack: any call works on a thread with 32 KiB of stack, whatever the size of the graph or the
 * tensors. So does an executor's task. Add what your own functions and callbacks use.
 *
 * Environment: the library never writes it, and does nothing when it is loaded.
 *
 * SPDX-License-Identifier: Apache-2.0
 */
#ifndef TILEPOOL_H
#define TILEPOOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TP_API __attribute__((visibility("default")))

/* So that C++ may hold the values that later versions add. */
#ifdef __cplusplus
#define TP_ENUM_BASE : unsigned
#else
#define TP_ENUM_BASE
#endif

#define TP_VERSION "0.2.0"
#define TP_MAX_RANK 5
#define TP_MAX_SPATIAL 3

/* Limits, which later versions may raise. Past one, a builder call fails with TP_UNSUPPORTED. Most
 * calls add one node; a concat adds one for each part, and tp_gradients a few for each node. */
#define TP_MAX_NODES (1 << 18)
#define TP_MAX_TENSOR_BYTES (INT64_C(1) << 48) /* of any value's elements, and of a view's span */
#define TP_MAX_WINDOW_TAPS (INT64_C(1) << 48)  /* those in padding included */
#define TP_MAX_OPERANDS 4                      /* of a custom op */
#define TP_MAX_FOOTPRINT_RUNS 4096 /* of taps that count, along a footprint's outermost axis */

typedef enum TP_ENUM_BASE {
    TP_OK = 0,           /* success */
    TP_INVALID_ARGUMENT, /* a NULL, a foreign value, or a field out of range */
    TP_UNSUPPORTED,      /* the request makes sense, but is beyond the library */
    TP_OUT_OF_MEMORY,    /* nothing was run or queued */
    TP_KERNEL_FAILED,    /* the caller's own kernel or custom op returned an error */
    TP_CANCELLED,        /* work was stopped at the caller's request, before its last tile */
} tp_status;

#ifndef __cplusplus
_Static_assert(sizeof(tp_status) == sizeof(unsigned),
               "tilepool.h cannot be used with -fshort-enums");
#endif

/* Why this thread's last failing call failed: the node, the field, the value. Never NULL; valid
 * until the thread's next failing call. A graph or stream keeps its own message, and compile or
 * wait hands it over. */
TP_API const char *tp_last_error(void);

/* The TP_VERSION of the library that is loaded; a static string. */
TP_API const char *tp_version(void);

/* Any thread may call these, the library's own too, and with its locks held: they must not call the
 * library. */
typedef struct {
    /* `bytes` is not 0, and `alignment` is a power of 2 up to 64. NULL means out of memory. */
    void *(*allocate)(void *context, size_t bytes, size_t alignment);
    void (*release)(void *context, void *block); /* the block is not NULL */
    void *context;
    uint64_t reserved[8];
} tp_allocator;

/* Gives the library's heap to an allocator, for the whole process; NULL restores the C library's.
 * TP_UNSUPPORTED while any object exists, and no other call may run meanwhile. Keep the context
 * until a later call succeeds, and register any fork handlers of the allocator's before this call.
 * hwloc and the C library still use malloc. Buffers are mapped pages, and on a NUMA machine so are
 * scratch and arenas. */
TP_API tp_status tp_set_allocator(const tp_allocator *allocator);

/* ---- Tensors ---- */

/* u32, s64 and u64 take the ops that are exact: minima, maxima, comparisons, logical ops,
 * selects, copies and conversions, and binary arithmetic on two of one type. tp_correlate converts
 * them to f64, and any other op refuses them. */
typedef enum TP_ENUM_BASE {
    TP_TYPE_AUTO = 0, /* an input: TP_F32; a result: its first operand's */
    TP_F32,           /* IEEE binary32 */
    TP_BF16,          /* bfloat16 */
    TP_F16,           /* IEEE binary16 */
    TP_F8_E4M3,       /* largest value 448, no infinity */
    TP_F8_E5M2,       /* largest finite value 57344 */
    TP_S32,           /* int32_t */
    TP_S8,            /* int8_t */
    TP_U8,            /* uint8_t */
    TP_S64,           /* int64_t, the type of flat indices */
    TP_U16,           /* uint16_t */
    TP_S16,           /* int16_t */
    TP_F64,           /* IEEE binary64, which no op computes through f32 */
    TP_BOOL,          /* a byte that is 0 or 1 */
    TP_U32,           /* uint32_t */
    TP_U64,           /* uint64_t */
} tp_type;

typedef enum TP_ENUM_BASE {
    TP_LAYOUT_AUTO = 0, /* an input: TP_NCSP; a result: its first operand's (TP_NCSP if strided) */
    TP_NCSP,            /* NCW, NCHW, NCDHW */
    TP_NSPC,            /* NWC, NHWC, NDHWC */
    TP_BLOCKED8,        /* nCw8c, nChw8c, nCdhw8c */
    TP_BLOCKED16,       /* nCw16c, nChw16c, nCdhw16c */
    TP_STRIDED,         /* a view: strides[] in elements */
    TP_LAYOUT_ANY,      /* the compiler chooses; ask tp_plan_describe */
} tp_layout;

/* Blocked layouts round C up to the block. The padding of an input may hold anything; that of an
 * output is written as zero. Buffers need only their element's alignment. A buffer starts at its
 * lowest address, so under a negative stride element 0 lies within it. */
typedef struct {
    tp_type type;
    tp_layout layout;
    int rank;                     /* 3 to 5 */
    int64_t dims[TP_MAX_RANK];    /* always N, C, then spatial, whatever the layout */
    int64_t strides[TP_MAX_RANK]; /* TP_STRIDED only; ignored where a dim is 1 */
    uint64_t reserved[4];
} tp_tensor;

/* The bytes that a buffer for this tensor must span; 0 if empty or invalid. */
TP_API size_t tp_tensor_bytes(const tp_tensor *tensor);

/* Short, static, lower-case names ("f32", "blocked16"), or NULL for a value outside the enum. */
TP_API const char *tp_type_name(tp_type type);
TP_API const char *tp_layout_name(tp_layout layout);

/* ---- Graphs ----
 * A builder call is one that returns a tp_value. The value belongs to the graph, and needs no
 * freeing. A builder call that fails returns no value, as all later ones do, and the graph keeps
 * its first error, which tp_compile returns: callers check once. That error is TP_INVALID_ARGUMENT,
 * TP_OUT_OF_MEMORY, or TP_UNSUPPORTED past a limit or where a call says so. */

typedef struct tp_graph tp_graph;

/* Tied to its graph; 0: no value. Equal ids are the same value, and mean nothing more. */
typedef struct {
    uint64_t id;
} tp_value;

typedef enum TP_ENUM_BASE {
    TP_POOL_MAX = 0,         /* the largest tap */
    TP_POOL_AVG_INCLUDE_PAD, /* the mean, in which pads count as zeros */
    TP_POOL_AVG_EXCLUDE_PAD, /* the mean of the taps that lie in the input */
    TP_POOL_LP,              /* (sum |x|^p)^(1/p) */
    TP_POOL_MIN,             /* the smallest tap; all that is said of a max holds, mirrored */
    TP_POOL_SUM,             /* an average with a divisor of 1, which takes no other */
} tp_pool_kind;

/* Under TP_NAN_IGNORE, a window of only NaNs gives NaN in an average. In a max it gives the lowest
 * finite value, which a tap must exceed, as in oneDNN. */
typedef enum TP_ENUM_BASE {
    TP_NAN_PROPAGATE = 0, /* a window with a NaN gives NaN, as in PyTorch */
    TP_NAN_IGNORE,        /* a max or an average skips NaNs; an Lp pool refuses this */
} tp_nan_rule;

typedef enum TP_ENUM_BASE {
    TP_INDEX_WINDOW = 0,      /* the tap's number in its window: u8 up to 255 taps, else s32 */
    TP_INDEX_PLANE,           /* s64, flat within the (n, c) plane, as in PyTorch */
    TP_INDEX_TENSOR,          /* s64, flat within the whole tensor, as in ONNX */
    TP_INDEX_TENSOR_REVERSED, /* the same with the spatial axes reversed: ONNX's storage_order 1 */
} tp_index_format;

/* How windows are placed. Fields of tp_pooling that a rule does not read must be zero. */
typedef enum TP_ENUM_BASE {
    TP_WINDOW_PADDED = 0, /* reads kernel, stride, dilation, pad_begin, pad_end and ceil_mode */
    TP_WINDOW_SAME_UPPER, /* reads kernel, stride and dilation; an odd cell of padding goes last */
    TP_WINDOW_SAME_LOWER, /* the same, but it goes first */
    TP_WINDOW_GLOBAL,     /* one window over the whole plane */
    TP_WINDOW_ADAPTIVE,   /* reads output_size; window indices count in the largest window */
} tp_window_rule;

/* What lies before the cells a b c d, and likewise after them. These are NumPy's names. A pattern
 * repeats as far as its pad goes. */
typedef enum TP_ENUM_BASE {
    TP_BORDER_NONE = 0,  /* nothing: a max skips its pads, and a sum takes them for zeros */
    TP_BORDER_CONSTANT,  /* k k k */
    TP_BORDER_EDGE,      /* a a a */
    TP_BORDER_REFLECT,   /* d c b, which SciPy's ndimage calls mirror */
    TP_BORDER_SYMMETRIC, /* c b a, which SciPy's ndimage calls reflect */
    TP_BORDER_WRAP,      /* b c d */
} tp_border;

/* NumPy's name ("symmetric"), or NULL for a value outside the enum. */
TP_API const char *tp_border_name(tp_border border);

/* Each array has an entry for each spatial axis, outermost first. Those past rank - 2 must be 0. */
typedef struct {
    tp_pool_kind kind;
    int64_t kernel[TP_MAX_SPATIAL];
    int64_t stride[TP_MAX_SPATIAL];   /* default 1, not the kernel as in PyTorch */
    int64_t dilation[TP_MAX_SPATIAL]; /* default 1, which is dense */
    int64_t pad_begin[TP_MAX_SPATIAL];
    int64_t pad_end[TP_MAX_SPATIAL]; /* a negative one only shortens the result */
    bool ceil_mode;
    tp_nan_rule nan;
    tp_type type; /* of the result; default: the source's */
    tp_window_rule window_rule;
    int64_t output_size[TP_MAX_SPATIAL];
    int64_t divisor; /* averages only: divide by this, not by a count of taps */
    float p; /* TP_POOL_LP only: positive; default 2. Infinity gives the largest magnitude */
    /* Averages of floats under TP_NAN_IGNORE: a window that counts fewer taps gives NaN. */
    int64_t min_count;
    tp_border border;    /* fills the pads, whose cells are then taps like any other */
    double border_value; /* TP_BORDER_CONSTANT only: k, which is converted to the source's type */
    /* A max or a min: a byte for each tap of the kernel, in row-major order. Only the taps whose
     * byte is not 0 count, and one must. Default: all. */
    const uint8_t *footprint;
    uint64_t reserved[4];
} tp_pooling;

/* Its arrays are as those of tp_pooling. No pad is negative. */
typedef struct {
    int64_t pad_begin[TP_MAX_SPATIAL];
    int64_t pad_end[TP_MAX_SPATIAL];
    tp_border border[TP_MAX_SPATIAL]; /* default: zeros */
    double border_value;              /* of the axes with TP_BORDER_CONSTANT */
    uint64_t reserved[8];
} tp_padding;

/* Ops that name no alpha or beta ignore them. A 0 is 0 unless the op says otherwise: the usual
 * TP_ELU needs alpha 1. */
typedef enum TP_ENUM_BASE {
    TP_RELU,        /* x where x > 0, else alpha * x */
    TP_LINEAR,      /* alpha * x + beta */
    TP_CLIP,        /* x, clipped to [alpha, beta] */
    TP_TANH,        /* tanh(x) */
    TP_SIGMOID,     /* 1 / (1 + exp(-x)) */
    TP_ABS,         /* |x| */
    TP_SQUARE,      /* x * x */
    TP_SQRT,        /* sqrt(x) */
    TP_EXP,         /* exp(x) */
    TP_LOG,         /* the natural logarithm */
    TP_POW,         /* x to the power alpha, with the special cases of C's pow */
    TP_ELU,         /* x where x > 0, else alpha * (exp(x) - 1) */
    TP_SOFTPLUS,    /* log(1 + exp(x)) */
    TP_GELU_ERF,    /* x * (1 + erf(x / sqrt(2))) / 2 */
    TP_GELU_TANH,   /* x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2 */
    TP_SWISH,       /* x * sigmoid(alpha * x); alpha 0 means 1 */
    TP_MISH,        /* x * tanh(softplus(x)) */
    TP_HARDSIGMOID, /* alpha * x + beta, clipped to [0, 1]; both 0 means 1/6 and 1/2 */
    TP_HARDSWISH,   /* x * hardsigmoid(x), with the same alpha and beta */
    TP_ROUND,       /* to the nearest integer, half to even */
    TP_NOT,         /* 1 where x is 0, else 0 */
} tp_eltwise_op;

/* Comparisons and logical ops give 1 or 0. The latter take all but 0 for true, NaN too. The numbers
 * are apart from tp_eltwise_op's, so that an op of the wrong kind is refused. */
typedef enum TP_ENUM_BASE {
    TP_ADD = 256, /* a + b */
    TP_SUB,       /* a - b */
    TP_MUL,       /* a * b */
    TP_DIV,       /* a / b */
    TP_MAX,       /* the larger, or NaN if either is */
    TP_MIN,       /* the smaller, or NaN if either is */
    TP_EQ,        /* a == b */
    TP_NE,        /* a != b */
    TP_LT,        /* a < b */
    TP_LE,        /* a <= b */
    TP_GT,        /* a > b */
    TP_GE,        /* a >= b */
    TP_AND,       /* both are true */
    TP_OR,        /* either is true */
    TP_XOR,       /* just one is true */
    TP_SUB_WRAP,  /* a - b for two integers of one type, which wraps as in NumPy */
} tp_binary_op;

/* What a value too large for an f8 type becomes. Integers always saturate; bf16 and f16 never. */
typedef enum TP_ENUM_BASE {
    TP_OVERFLOW_SPECIAL = 0, /* NaN in e4m3, infinity in e5m2 */
    TP_OVERFLOW_SATURATE,    /* the largest finite value, for infinities too */
} tp_overflow;

/* An empty graph, for tp_graph_destroy. */
TP_API tp_status tp_graph_create(tp_graph **graph);

/* Its plans live on, and still take its values in bindings. */
TP_API void tp_graph_destroy(tp_graph *graph);

/* A tensor that the caller binds at each run. Fails if its bytes overflow. */
TP_API tp_value tp_input(tp_graph *graph, const tp_tensor *tensor);

/* Fails if no window fits an axis, or if a field is set that the kind or the rule does not read. */
TP_API tp_value tp_pool(tp_graph *graph, tp_value src, const tp_pooling *pooling);

/* A max or min pool that also gives the place of each result. Indices that nothing uses cost
 * nothing. TP_UNSUPPORTED if the window has more taps than s32 counts. On a failure, *indices is
 * set to no value. */
TP_API tp_value tp_pool_with_indices(tp_graph *graph, tp_value src, const tp_pooling *pooling,
                                     tp_index_format format, tp_value *indices);

/* A weighted window: the sum of its taps times `weights`, which are floats with src's rank. Their
 * dims are 1, then 1 or src's channels, then the kernel. `window` (or NULL) gives the stride,
 * dilation, pads, border and type. Its kernel is zero or must match, and its kind must be zero. */
TP_API tp_value tp_correlate(tp_graph *graph, tp_value src, tp_value weights,
                             const tp_pooling *window);

/* Extends the spatial axes. A window that reads the result pads a few rows at a time. */
TP_API tp_value tp_pad(tp_graph *graph, tp_value src, const tp_padding *padding);

typedef enum TP_ENUM_BASE {
    TP_REDUCE_SUM = 0,
    TP_REDUCE_MEAN,
    TP_REDUCE_MAX,
    TP_REDUCE_MIN,
} tp_reduction;

/* Reduces each axis that has its bit in `axes` to a size of 1: bit 0 is N, and bit 1 is C. It
 * rounds and treats NaNs as a pool does. `type` is the result's; default: src's. */
TP_API tp_value tp_reduce(tp_graph *graph, tp_value src, tp_reduction reduction, unsigned axes,
                          tp_type type);

/* The gradient of a source with src's dims and type (default: grad's). The forward's own
 * descriptors will do: src's layout and strides, and pooling->type, are ignored. Indices have the
 * forward's type; averages take none, and ignore `format`. Types are f64, f32, bf16 and f16 in any
 * mix, or s32 alone. TP_UNSUPPORTED for an Lp pool, and for a float average with TP_NAN_IGNORE:
 * their gradients need the source, and tp_gradients gives them. */
TP_API tp_value tp_pool_backward(tp_graph *graph, tp_value grad, tp_value indices,
                                 tp_index_format format, const tp_tensor *src,
                                 const tp_pooling *pooling);

/* Stores each of `values` at its index in a zeroed tensor with dst's dims and type (default:
 * values'). As above, dst's layout and strides, and pooling->type, are ignored. Flat indices ignore
 * all of `pooling`, which may then be NULL. */
TP_API tp_value tp_unpool(tp_graph *graph, tp_value values, tp_value indices,
                          tp_index_format format, const tp_tensor *dst, const tp_pooling *pooling);

/* The result has src's type. Fails for a clip whose alpha exceeds its beta. */
TP_API tp_value tp_eltwise(tp_graph *graph, tp_value src, tp_eltwise_op op, float alpha,
                           float beta);

/* Operands have one rank and broadcast along axes of size 1. The result has a's type. */
TP_API tp_value tp_binary(tp_graph *graph, tp_value a, tp_value b, tp_binary_op op);

/* a where condition is not zero (NaN is not zero), else b. All three broadcast. The result has
 * a's type and, by default, a's layout. */
TP_API tp_value tp_select(tp_graph *graph, tp_value condition, tp_value a, tp_value b);

/* Rounds once, to nearest even. */
TP_API tp_value tp_convert(tp_graph *graph, tp_value src, tp_type type, tp_overflow overflow);

/* round(src / scale) + zero_point, saturated to `type`: s8, u8, s16, u16 or s32. For an f8 type
 * the quotient is rounded by the saturating conversion alone. Scale and zero_point (or no value,
 * for 0) broadcast to src: one element, or one a channel. */
TP_API tp_value tp_quantize(tp_graph *graph, tp_value src, tp_value scale, tp_value zero_point,
                            tp_type type);

/* (src - zero_point) * scale, as f32. */
TP_API tp_value tp_dequantize(tp_graph *graph, tp_value src, tp_value scale, tp_value zero_point);

/* One or more parts of one type; a part may be empty. Axes count as in dims: 0 is N and 1 is C.
 * The nodes that make the parts write straight into the result. */
TP_API tp_value tp_concat(tp_graph *graph, const tp_value *parts, size_t count, int axis);

/* The elements from begin up to, and not including, end along one axis. Its readers take it from
 * src's own memory. Only N and C may be left empty. */
TP_API tp_value tp_slice(tp_graph *graph, tp_value src, int axis, int64_t begin, int64_t end);

/* Axis i of the result is axis order[i] of src. `order` has an entry for each axis. */
TP_API tp_value tp_permute(tp_graph *graph, tp_value src, const int *order);

/* The same elements in row-major order, whatever src's layout, with `rank` other dims. Like a
 * permute, it is a view where strides can express it, and else a copy. */
TP_API tp_value tp_reshape(tp_graph *graph, tp_value src, int rank, const int64_t *dims);

/* Copies a UTF-8 name for the value, up to its first 255 bytes, for explanations and traces to
 * show. Returns the value. */
TP_API tp_value tp_name(tp_graph *graph, tp_value value, const char *name);

/* Marks any value, an input too, as a result, and returns a new value to bind. `as` (or NULL)
 * picks its type, layout and strides; its rank and dims are zero or must match. Fails for strides
 * under which elements overlap. */
TP_API tp_value tp_output(tp_graph *graph, tp_value value, const tp_tensor *as);

/* The tensor of any value; for an input or an output, with its layout. For no value, it returns the
 * graph's first error. */
TP_API tp_status tp_describe(const tp_graph *graph, tp_value value, tp_tensor *tensor);

/* How a value depends on an input, along each axis of that input. Place i of the value needs the
 * places from i * stride - before to i * stride + after. So the graph gives the same results for a
 * part of the input that starts at a multiple of the stride, but within the halo of a cut. */
typedef struct {
    int64_t before[TP_MAX_RANK], after[TP_MAX_RANK]; /* neither is negative */
    int64_t stride[TP_MAX_RANK];
    int axis[TP_MAX_RANK]; /* the value's, to which those places belong */
    /* The axis cannot be cut, as under a reduction, and its other entries are 0. */
    bool is_whole[TP_MAX_RANK];
    bool wraps[TP_MAX_RANK]; /* the halo at each end of the axis lies at the other end */
    uint64_t reserved[8];
} tp_halo_info;

/* For no value, it returns the graph's first error. */
TP_API tp_status tp_halo(const tp_graph *graph, tp_value value, tp_value input, tp_halo_info *halo);

/* ---- Gradients ---- */

/* What a separate backward graph takes from the forward graph. It computes the rest itself. */
typedef enum TP_ENUM_BASE {
    TP_SAVE_ALL = 0, /* each forward value that a gradient reads */
    /* The values that make both plans together fastest, by the cost model. They may be inputs that
     * no gradient reads, or values that only gradients need, such as masks. */
    TP_SAVE_BY_COST,
    /* Only inputs and outputs that it has already. It gains no output, but for a copy of an input
     * with TP_LAYOUT_ANY. */
    TP_SAVE_NONE,
} tp_saving;

/* Outputs and inputs are any float values of the graph; they need not be bound. */
typedef struct {
    const tp_value *outputs;
    /* The gradient of each output, with its dims: a value of the graph that takes the new nodes.
     * NULL, or no value, means ones. */
    const tp_value *output_gradients;
    size_t output_count;
    const tp_value *inputs;
    size_t input_count;
    /* The graph that takes the new nodes. Default: the same one, for one plan that runs forward
     * and backward. With another, see tp_saved_values. */
    tp_graph *backward;
    uint64_t saving; /* a tp_saving; only with another graph */
    uint64_t reserved[7];
} tp_gradient_request;

/* Adds the nodes that compute each input's gradient, and puts input_count values of the graph that
 * takes them in `gradients`. Each has its input's dims and layout, and is f32, or f64 for an f64
 * input; tp_output can store it as another type. It is zero where nothing flows, as through
 * integers, comparisons and rounding. A plain tp_pool will do: its indices are added as needed.
 * With a separate backward graph, `graph` may gain outputs, so compile it afterwards: see
 * tp_saved_values.
 *
 * It needs both graphs to itself. A failure gives no values and, as that of any builder call, stays
 * in both graphs. TP_UNSUPPORTED for a second gradient through flat indices. */
TP_API tp_status tp_gradients(tp_graph *graph, const tp_gradient_request *request,
                              tp_value *gradients);

/* A value that a backward graph takes from its forward graph. Both plans expect the same tensor:
 * bind one buffer to both. */
typedef struct {
    tp_value forward;   /* an input or an output */
    tp_value backward;  /* an input that tp_gradients added */
    bool is_new_output; /* tp_gradients added `forward` too, so it needs a buffer of its own */
    uint64_t reserved[2];
} tp_saved_value;

/* Sets *count to the number of saved values, and copies at most `capacity` of them. `saved` may be
 * NULL if capacity is 0. */
TP_API tp_status tp_saved_values(const tp_graph *backward, tp_saved_value *saved, size_t capacity,
                                 size_t *count);

/* ---- Custom ops ----
 * The caller's own function as a node. It runs tile by tile in the stage of its neighbours, so its
 * operands and its result can stay in the cache. docs/custom-ops.md shows how to write one. */

/* A box of a tensor, in memory. Its arrays have an entry for each axis, counted as dims are. Along
 * the layout's innermost axis, the elements lie side by side: that is the last axis in TP_NCSP, and
 * C in TP_NSPC. In a blocked layout so do the blocks of a row. Other strides may be anything. */
typedef struct {
    void *data; /* the element at `begin` */
    tp_type type;
    tp_layout layout; /* one of the four dense ones */
    int rank;
    int block;                    /* 8 or 16 in a blocked layout, and else 1 */
    int64_t dims[TP_MAX_RANK];    /* of the whole tensor, in which begin and end count */
    int64_t begin[TP_MAX_RANK];   /* that of C is a multiple of the block */
    int64_t end[TP_MAX_RANK];     /* past the last place; a box is never empty */
    int64_t strides[TP_MAX_RANK]; /* in elements; that of C leads from one block to the next */
    uint64_t reserved[4];
} tp_view;

/* The address of the element at `index`, or NULL if that is outside the box. */
TP_API void *tp_view_at(const tp_view *view, const int64_t *index);

/* All of it lasts for one call. */
typedef struct {
    /* The box to compute. The spare channels of its last block may be written too. */
    const tp_view *result;
    /* For each operand, the region that the box needs, cut to that operand's dims. They must not be
     * written, and their spare channels hold anything. */
    const tp_view *operands;
    void *scratch; /* scratch_bytes, aligned to 64; it holds anything, and is this call's alone */
    int worker;    /* as in tp_tile: the calls of one run that overlap in time never share one */
    uint64_t reserved[8];
} tp_custom_call;

/* Called for many boxes at once, on any threads, in the default floating-point mode. Boxes may
 * overlap, and an element must come out the same in each. Calls must not wait for each other. Any
 * result but 0 fails the run with TP_KERNEL_FAILED, and its outputs then hold anything. */
typedef int tp_custom_function(void *context, const tp_custom_call *call);

typedef struct tp_forward tp_forward; /* the node that is being differentiated */

/* Called by tp_gradients, for each operand that needs a gradient. It builds that in `graph`, with
 * the operand's dims, from `gradient` (the result's: f32, or f64 if the op has any f64) and from
 * the two calls below. It may use no other value, add no input or output, and keep nothing that it
 * was given. If it returns no value, tp_gradients fails. */
typedef tp_value tp_custom_gradient(void *context, tp_graph *graph, const tp_forward *forward,
                                    tp_value gradient, int operand);

/* A forward value, as one of that graph. It is saved or recomputed only if it is asked for. */
TP_API tp_value tp_forward_operand(const tp_forward *forward, int operand);
TP_API tp_value tp_forward_result(const tp_forward *forward);

typedef struct {
    const char *name; /* optional, UTF-8; explanations, traces and messages show 63 bytes of it */
    tp_custom_function *run;
    tp_custom_gradient *gradient; /* optional: without it, tp_gradients gives TP_UNSUPPORTED */
    /* Keep it until the graph, its backward graphs and their plans are gone, and their runs have
     * ended. Or give context_bytes: the functions then get a copy, aligned to 64, to read. */
    void *context;
    size_t context_bytes;
    tp_type type;              /* of the result; default: the first operand's */
    int64_t dims[TP_MAX_RANK]; /* likewise, if all are 0 */
    /* The dense layouts that `run` takes, in any order, as {TP_NCSP, TP_NSPC}. The compiler picks
     * one, and converts around the op as it must. Default: TP_NCSP alone. */
    tp_layout layouts[8];
    unsigned whole_axes; /* those that every box spans: bit 1 is C. Bit 0, for N, is refused */
    size_t scratch_bytes;
    /* Roughly, for each of the result's; default 1. It decides whether to compute a halo twice. */
    double cycles_per_element;
    uint64_t reserved[16];
} tp_custom_op;

/* An operand, and the region of it that the op reads. Along each axis, place i of the result needs
 * the places from j - before to j + after, where j is i * stride / upsampling, rounded down. By
 * default that is place i, and the operand's dim must then be the result's, or 1. */
typedef struct {
    tp_value value;
    unsigned whole_axes;             /* those of which it needs every place: bit 0 is N */
    int64_t stride[TP_MAX_RANK];     /* default 1. N takes none of these four */
    int64_t upsampling[TP_MAX_RANK]; /* default 1 */
    int64_t before[TP_MAX_RANK], after[TP_MAX_RANK]; /* one may be negative, but not their sum */
    tp_layout layout;    /* a dense one, whichever the op runs in; default: the op's */
    bool stops_gradient; /* it counts as a constant, and `gradient` is never asked for it */
    uint64_t reserved[8];
} tp_operand;

/* From 1 to TP_MAX_OPERANDS operands, of one rank and any types. The descriptors are copied.
 * TP_UNSUPPORTED if an operand is empty and the result is not. */
TP_API tp_value tp_custom(tp_graph *graph, const tp_custom_op *op, const tp_operand *operands,
                          size_t count);

/* ---- Devices ---- NULL options mean the defaults. */

typedef struct tp_device tp_device; /* this machine's cores and memory nodes */

/* As a cap: the highest instruction set that kernels may use. A cap that names another CPU
 * family's set does not apply. The environment variable TILEPOOL_MAX_ISA, read when a device is
 * created, is a cap too, and the lower one wins. */
typedef enum TP_ENUM_BASE {
    TP_ISA_AUTO = 0, /* no cap */
    TP_ISA_PORTABLE, /* any CPU */
    TP_ISA_SSE42,    /* x86-64 with SSE4.2 */
    TP_ISA_AVX2,     /* x86-64 with AVX2, FMA and F16C */
    TP_ISA_AVX512,   /* x86-64 with AVX-512 F, BW, DQ and VL */
    TP_ISA_NEON,     /* any 64-bit Arm */
    TP_ISA_SVE,      /* 64-bit Arm with SVE of 256 or 512 bits */
} tp_isa;

/* The name that TILEPOOL_MAX_ISA takes ("avx2"), or NULL for a value outside the enum. */
TP_API const char *tp_isa_name(tp_isa isa);

typedef void tp_task(void *argument, int index);

/* The host's own thread pool. parallel_for calls task(argument, index) once for each index from 0
 * to count - 1, on any threads and in any order, and returns when all those calls have. Tasks never
 * wait for each other, so it may run them one by one. count is at most the device's threads, which
 * default to the machine's and not to the pool's. Work for one thread runs on the caller. Several
 * threads may call it at once. Keep the context until the device and all of its objects have been
 * destroyed. */
typedef struct {
    void (*parallel_for)(void *context, int count, tp_task *task, void *argument);
    void *context;
} tp_executor;

#define TP_NO_SPIN (-1)

typedef struct {
    /* The caller included. Default: the environment variable TILEPOOL_THREADS, or else all that the
     * process may use. */
    int threads;
    int spin_us;      /* how long an idle thread polls before it sleeps; default 50; TP_NO_SPIN */
    bool pin_workers; /* each to one processor; default: to the processors of its NUMA node */
    /* With one, the device starts no worker. A call that queues work on a stream runs it, callbacks
     * too, unless it must follow work that another thread is running: that thread then goes on to
     * it. */
    tp_executor executor;
    uint64_t reserved[16];
} tp_device_options;

typedef struct {
    tp_isa isa; /* the best that this CPU and TILEPOOL_MAX_ISA allow */
    int vector_bits;
    int threads;
    int numa_nodes;  /* those with memory that the process may use */
    size_t l1_bytes; /* the size of one data cache of each level; 0 if unknown */
    size_t l2_bytes;
    size_t l3_bytes;
    uint64_t reserved[16];
} tp_device_info;

/* A device, for tp_device_destroy. It keeps the executor's context, and starts its workers when
 * work first needs them. The machine's topology is read on a thread that ends within the call;
 * TP_UNSUPPORTED if it cannot be read.
 *
 * It reads two switches from the environment, which must be 0, 1 or empty. TILEPOOL_JIT=0 sets
 * no_jit for all of the device's plans. TILEPOOL_PERF_MAP=1 names their generated code in
 * /tmp/perf-PID.map, for profilers. */
TP_API tp_status tp_device_create(const tp_device_options *options, tp_device **device);

/* Its threads end when its plans, streams and other objects are gone too. */
TP_API void tp_device_destroy(tp_device *device);

/* What the device found and chose; it never changes. */
TP_API tp_status tp_device_query(const tp_device *device, tp_device_info *info);

#define TP_NO_NUMA_NODE (-1)

typedef struct {
    int node;       /* the system's number for it; the numbers may have gaps */
    int threads;    /* the device's threads on it; 0 for a node that has only memory */
    uint64_t bytes; /* of memory */
    uint64_t reserved[8];
} tp_numa_info;

/* `index` is from 0 to numa_nodes - 1. */
TP_API tp_status tp_device_query_numa(const tp_device *device, int index, tp_numa_info *info);

/* The counts run from the device's creation, and are exact whenever it is idle. */
typedef struct {
    bool is_running; /* the device has started a thread for it */
    bool is_bound;   /* the system agreed to keep that thread on its node, or its processor */
    int node;        /* or TP_NO_NUMA_NODE */
    uint64_t tiles;
    uint64_t local_steals;  /* of those tiles, the ones taken from a thread of the same node */
    uint64_t remote_steals; /* and the ones taken from a thread of another node */
    uint64_t sleeps;
    uint64_t reserved[8];
} tp_worker_info;

/* `worker` is from 0 to threads, inclusive. Worker 0 stands for all calling threads together; 1 to
 * threads are the device's own. A caller takes the place of one of those, so on one NUMA node
 * worker 1 starts only for streams. With an executor, worker i is its task i. */
TP_API tp_status tp_device_query_worker(const tp_device *device, int worker, tp_worker_info *info);

/* ---- Plans ---- */

/* Immutable, and does not need its graph to stay alive. A plan keeps no memory for its runs: all
 * plans of a device share its scratch and its arenas. */
typedef struct tp_plan tp_plan;

/* The layout in which pools run. Inputs and outputs keep the layouts that they were given;
 * conversions run tile by tile, in cache. */
typedef enum TP_ENUM_BASE {
    TP_POLICY_AUTO = 0,  /* convert where that pays */
    TP_POLICY_BLOCKED8,  /* every pool runs in TP_BLOCKED8 */
    TP_POLICY_BLOCKED16, /* every pool runs in TP_BLOCKED16 */
    TP_POLICY_AS_GIVEN,  /* each pool runs in its source's layout */
} tp_layout_policy;

/* What the compiler does beside forming stages. Skip one to measure it, or to corner a fault. */
typedef enum TP_ENUM_BASE {
    TP_PASS_MERGE = 1,     /* computes equal values once */
    TP_PASS_EPILOGUES = 2, /* runs a pool and the nodes around it as one pipeline */
    TP_PASS_CHAINS = 4,    /* keeps the results of elementwise nodes in registers */
    TP_PASS_VIEWS = 8,     /* makes concats, slices and permutes without copies */
    TP_PASS_NESTING = 16,  /* pools a sibling's result, where its windows tile the larger ones */
} tp_pass;

typedef struct {
    bool no_fusion; /* every node makes its own pass over memory */
    tp_layout_policy layout_policy;
    tp_isa max_isa;
    size_t tile_bytes;    /* the bytes that one tile should touch; default: from the cache sizes */
    uint64_t skip_passes; /* tp_pass values, or-ed */
    /* If not 0, no machine code is generated and no executable memory is mapped: an interpreter
     * gives the same bits, but for a NaN's, more slowly. See also tp_device_create. */
    uint64_t no_jit;
    uint64_t reserved[15];
} tp_compile_options;

typedef struct {
    tp_isa isa;             /* the best that its kernels were picked from */
    int64_t stages;         /* passes over memory */
    int64_t tiles;          /* in all stages */
    int64_t conversions;    /* of layout */
    size_t scratch_bytes;   /* for each worker */
    size_t arena_bytes;     /* for each run in flight: the values that cross stages */
    size_t workspace_bytes; /* both, for all workers: see tp_plan_workspace */
    uint64_t bytes_moved;   /* to and from memory in one run, with what tiles read again */
    uint64_t reserved[16];
} tp_plan_info;

typedef enum TP_ENUM_BASE {
    TP_EXPLAIN_TEXT = 0, /* lines for people to read */
    TP_EXPLAIN_GRAPHVIZ, /* a graph in the DOT language */
    TP_EXPLAIN_PROGRAMS, /* the text, with the instructions of each row program */
} tp_explain_format;

/* Every input, used or not, and every output is bound exactly once, in any order, with at least
 * tp_tensor_bytes, and no output shares an element with another buffer. Otherwise tp_run or
 * tp_launch itself refuses, and writes nothing; that check takes time in proportion to outputs
 * times bindings. Inputs are never written, and may overlap. */
typedef struct {
    tp_value value;
    void *data; /* may be NULL for an empty tensor */
    size_t bytes;
    uint64_t reserved;
} tp_binding;

/* Returns the graph's first error, if it has one. A graph needs at least one output. The plan is
 * for tp_plan_destroy. */
TP_API tp_status tp_compile(tp_device *device, const tp_graph *graph,
                            const tp_compile_options *options, tp_plan **plan);

/* Never waits: its queued launches still run. */
TP_API void tp_plan_destroy(tp_plan *plan);

/* The tensor of an input or an output, as the plan expects it. */
TP_API tp_status tp_plan_describe(const tp_plan *plan, tp_value value, tp_tensor *tensor);

/* The sizes and counts of a plan; they never change. */
TP_API tp_status tp_plan_query(const tp_plan *plan, tp_plan_info *info);

/* A value that a run may bind to workspace_bytes of the caller's own memory, with any alignment.
 * That run then takes no scratch and no arena from the library. Runs that may overlap in time need
 * a workspace each. No value if plan is NULL. */
TP_API tp_value tp_plan_workspace(const tp_plan *plan);

/* Describes the stages, fused nodes, conversions, kernels, tile grids, scratch and bytes moved, and
 * gives the reason for each conversion and stage boundary, for people to read. As snprintf does, it
 * writes at most `capacity` bytes, the closing NUL included, and sets *length (if not NULL) to the
 * whole text's length. `text` may be NULL if capacity is 0. */
TP_API tp_status tp_plan_explain(const tp_plan *plan, tp_explain_format format, char *text,
                                 size_t capacity, size_t *length);

/* Runs a plan to its end; the calling thread works too. Threads may share a plan. The buffers are
 * in use until it returns, and runs that overlap in time must not share an output. */
TP_API tp_status tp_run(const tp_plan *plan, const tp_binding *bindings, size_t count);

/* Asked before each tile, on the thread that is about to run it, and so by many threads at once. It
 * may read a flag that another thread or a signal handler sets, or a clock. It counts as part of
 * the tile, and must leave the floating-point mode as it is. */
typedef bool tp_cancel_check(void *context);

/* As tp_run, but once is_cancelled returns true no more tiles start, and it gives TP_CANCELLED when
 * those that had started have ended. Any element of an output may then be its old value, its
 * result, or unspecified. The plan can run again. A NULL is_cancelled never cancels. */
TP_API tp_status tp_run_cancellable(const tp_plan *plan, const tp_binding *bindings, size_t count,
                                    tp_cancel_check *is_cancelled, void *context);

/* ---- DLPack ----
 * `dl_tensor` points to a DLTensor, such as the member of that name in a DLManagedTensor or a
 * DLManagedTensorVersioned. It stays yours, and no data is copied. Its axes count as N, C and then
 * spatial, with 1s put before them to make up the rank. TP_UNSUPPORTED for memory that is not the
 * host's, or a type that tp_type lacks. */

/* The layout is TP_NCSP or TP_NSPC if the strides are those, and else TP_STRIDED. A `rank` of 0
 * means the DLTensor's own, or 3 if that is less. */
TP_API tp_status tp_dlpack_describe(const void *dl_tensor, int rank, tp_tensor *tensor);

/* A binding of its memory, which must outlive the runs that use it. Fails unless it has the type,
 * dims and strides that the plan expects of this input or output. */
TP_API tp_status tp_dlpack_bind(const tp_plan *plan, tp_value value, const void *dl_tensor,
                                tp_binding *binding);

/* ---- Streams ----
 * A stream runs its work in order, and streams overlap. With an executor, a call that queues work
 * may also run it. After a failure, a stream skips its plans and kernels until tp_stream_wait
 * reports it; if more was queued during that wait, until the next one does. In the child of a fork,
 * the work in flight fails with TP_UNSUPPORTED, and its callbacks are not called.
 *
 * A tile or a callback may run and queue work, but tp_stream_wait and tp_event_wait refuse it,
 * since it could hold the very thread that the work needs. */

typedef struct tp_stream tp_stream;

/* An idle stream, for tp_stream_destroy. */
TP_API tp_status tp_stream_create(tp_device *device, tp_stream **stream);

/* Waits for the stream first, and drops a failure that no wait has reported. From a tile or a
 * callback it leaves the stream to finish, and it is then never safe to unload the library. */
TP_API void tp_stream_destroy(tp_stream *stream);

/* Queues a run and returns. The bindings array is copied; the buffers are not. The plan and the
 * stream belong to one device. The buffers must live until the run has ended. */
TP_API tp_status tp_launch(tp_stream *stream, const tp_plan *plan, const tp_binding *bindings,
                           size_t count);

/* Called once, in the stream's order, on a thread of the device's, which it keeps from other work;
 * with an executor, on a thread that queues work. It is never skipped: `status` is the stream's
 * failure so far, with its cause in tp_last_error. */
typedef void tp_callback(void *context, tp_status status);

/* The context must live until then. */
TP_API tp_status tp_launch_callback(tp_stream *stream, tp_callback *callback, void *context);

/* Returns when everything queued before the call has ended, with its first failure. That may be
 * TP_KERNEL_FAILED, TP_CANCELLED, or TP_UNSUPPORTED after a fork. */
TP_API tp_status tp_stream_wait(tp_stream *stream);

/* Stops the plans and kernels that were queued before the call, each before its next tile. If that
 * skips any tile, the stream fails with TP_CANCELLED, and outputs are as tp_run_cancellable leaves
 * them. Callbacks and events keep their order. It never waits, so the buffers are in use until a
 * wait returns. A signal handler may call it. NULL does nothing. */
TP_API void tp_stream_cancel(tp_stream *stream);

/* ---- Events ----
 * An event stands for the work that was queued before its latest record, and carries that work's
 * failure. One that was never recorded has been reached. It serves the streams of one device. */

typedef struct tp_event tp_event;

/* An event, for tp_event_destroy. */
TP_API tp_status tp_event_create(tp_device *device, tp_event **event);

/* Never waits. Streams that wait for it go on doing so. */
TP_API void tp_event_destroy(tp_event *event);

/* Recording again changes nothing for the waits that began before. */
TP_API tp_status tp_event_record(tp_event *event, tp_stream *stream);

/* Holds back what is queued on the stream from now on, until the event is reached. It returns at
 * once, and no thread is held meanwhile. The event's failure becomes this stream's too, and each
 * stream needs its own tp_stream_wait to clear it. */
TP_API tp_status tp_stream_wait_event(tp_stream *stream, const tp_event *event);

/* Returns when the event is reached, with its failure. That may be any status that tp_stream_wait
 * gives. */
TP_API tp_status tp_event_wait(const tp_event *event);

/* Never waits. A failure counts as reached: tp_event_wait gives it. */
TP_API tp_status tp_event_query(const tp_event *event, bool *reached);

/* The time from one event to another. Both must have been recorded and reached. */
TP_API tp_status tp_event_elapsed(const tp_event *from, const tp_event *to, double *seconds);

/* ---- The caller's own kernels ---- */

#define TP_MAX_GRID_RANK 3

typedef struct {
    int64_t index[TP_MAX_GRID_RANK]; /* 0 past the grid's rank */
    void *scratch; /* scratch_bytes, aligned to 64; it holds anything, and is this tile's alone */
    /* From 0 to the device's threads, inclusive. Tiles of one launch that run at once never share
     * one. */
    int worker;
    /* The NUMA node whose threads were given the tile; TP_NO_NUMA_NODE if it runs alone. */
    int home;
    uint64_t reserved[4];
} tp_tile;

typedef struct {
    /* Called once for each tile, in any order and on any thread, in the default floating-point
     * mode. Tiles must not wait for each other. Any result but 0 is a failure, after which the
     * tiles that have not started are skipped. */
    int (*run_tile)(void *context, const tp_tile *tile);
    void *context;
    int rank; /* 1 to 3 */
    /* The last axis varies fastest, and neighbours tend to share a thread. A 0 means no tile; the
     * product is at most INT32_MAX. */
    int64_t dims[TP_MAX_GRID_RANK];
    size_t scratch_bytes;
    /* The threads that are asked to work; default: all. With 1, the tiles run one by one. Above 1
     * it is no lock: a thread that is late for an earlier launch may take a tile too. */
    int max_threads;
    /* Optional: an address in the memory that the tile mostly works on, whose node becomes the
     * tile's home. It is never read through. */
    const void *(*tile_address)(void *context, const int64_t index[TP_MAX_GRID_RANK]);
    const char *name; /* optional, UTF-8, for messages and traces, which keep its first 63 bytes */
    uint64_t reserved[8];
} tp_kernel;

/* Runs a kernel to its end; the calling thread works too. TP_KERNEL_FAILED if a tile fails. */
TP_API tp_status tp_run_kernel(tp_device *device, const tp_kernel *kernel);

/* Queues a kernel and returns. Its context must live until it has ended. The descriptor is copied.
 * A tile's failure comes from tp_stream_wait. */
TP_API tp_status tp_launch_kernel(tp_stream *stream, const tp_kernel *kernel);

/* ---- Buffers ----
 * Any memory can be bound. A buffer is zeroed, page-aligned memory on the NUMA nodes of your
 * choice. Placing is best effort: where the system refuses, the buffer works all the same. */

typedef struct tp_buffer tp_buffer;

typedef enum TP_ENUM_BASE {
    TP_PLACE_FIRST_TOUCH = 0, /* each page on the node of the thread that first writes it */
    TP_PLACE_ON_NUMA_NODE,    /* reads node; other nodes take what it has no room for */
    TP_PLACE_INTERLEAVED,     /* by pages, huge ones too, over the nodes of the device's threads */
    TP_PLACE_WITH_TILES,      /* reads plan and value: spread as the plan's tiles are */
} tp_placement;

/* Fields that the placement does not read must be zero. */
typedef struct {
    size_t bytes; /* default with a plan: those of the value */
    tp_placement placement;
    int node; /* the system's number: see tp_device_query_numa */
    const tp_plan *plan;
    tp_value value;     /* an input or an output of the plan */
    bool no_huge_pages; /* by default, a buffer of 2 MiB or more asks for them */
    uint64_t reserved[8];
} tp_buffer_options;

typedef struct {
    void *data; /* NULL if bytes is 0 */
    size_t bytes;
    bool is_placed;        /* the system accepted the placement */
    bool wants_huge_pages; /* the system accepted that advice; it grants them as it can */
    uint64_t reserved[8];
} tp_buffer_info;

/* A buffer, for tp_buffer_destroy. */
TP_API tp_status tp_buffer_create(tp_device *device, const tp_buffer_options *options,
                                  tp_buffer **buffer);

/* Never waits. The memory stays until all that is now queued on the device has ended. */
TP_API void tp_buffer_destroy(tp_buffer *buffer);

/* NULL if buffer is NULL or empty. The memory is the buffer's. */
TP_API void *tp_buffer_data(const tp_buffer *buffer);

/* What was asked of the system, and what it accepted. */
TP_API tp_status tp_buffer_query(const tp_buffer *buffer, tp_buffer_info *info);

/* The node that now holds the page at any address. TP_NO_NUMA_NODE if the page has not been written
 * yet, or the system will not say. */
TP_API int tp_numa_node_of(const void *address);

/* ---- Traces ---- A timeline of the tiles that each thread ran. */

typedef struct tp_trace tp_trace;

/* Records the device's runs and launches that start from now on. A device takes one trace at a
 * time. Each tile and each stage is a span; those past max_spans (default 262,144) are only
 * counted. The trace is for tp_trace_destroy. */
TP_API tp_status tp_trace_start(tp_device *device, size_t max_spans, tp_trace **trace);

/* Never waits, and leaves out the spans that have not ended. Stopping again does nothing. */
TP_API tp_status tp_trace_stop(tp_trace *trace);

typedef struct {
    uint64_t spans;
    uint64_t dropped_spans; /* past max_spans */
    uint64_t reserved[8];
} tp_trace_info;

/* For a stopped trace. */
TP_API tp_status tp_trace_query(const tp_trace *trace, tp_trace_info *info);

/* A stopped trace as JSON in the Trace Event format, which Perfetto opens. `text`, `capacity` and
 * `length` are as in tp_plan_explain. */
TP_API tp_status tp_trace_json(const tp_trace *trace, char *text, size_t capacity, size_t *length);

/* Stops it first. */
TP_API void tp_trace_destroy(tp_trace *trace);

#ifdef __cplusplus
}
#endif

#endif
