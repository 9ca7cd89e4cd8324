/* The kernels of one reduction on one target: every method that the reduction is fit for. */
#include "src/kernels/pool/vector/reduction.h"

#include "src/kernels/pool/vector/edge.h"

/* X(METHOD, kernel, stride, ...): the shapes that pay for code of their own. */
#define CHANNEL_SHAPES(X) X(ROLLING, 3, 1) X(ROLLING, 3, 2) X(ROLLING, 5, 1)
#define WIDTH_SHAPES(X)                                                                            \
    X(ROLLING, 2, 2)                                                                               \
    X(ROLLING, 3, 1)                                                                               \
    X(ROLLING, 3, 2)                                                                               \
    X(ROLLING, 5, 1) X(DIRECT, 2, 2) X(DIRECT, 3, 1) X(DIRECT, 3, 2) X(DIRECT, 4, 4)

/* To save code, old CPUs' targets leave the types that are rare on them to the general methods. So
 * does a max of narrow types its large windows, which `packed` takes if they are plain. */
#ifdef IS_OUTCLASSED
enum { HAS_SHAPES = false, HAS_SCANS = false };
#elif defined(POOL_SOURCE)
enum {
    IS_PACKED = ITEMS - LANES > 0,
    IS_COMMON = POOL_SOURCE == TP_F32 || (IS_PACKED && !AVERAGES),
    HAS_SHAPES = HAS_FMA || IS_COMMON || IS_PACKED,
    HAS_SCANS = IS_COMMON || (HAS_FMA && (AVERAGES || NUMBERS_TAPS))
};
#endif

/* An entry that is left out ends the table. */
#define METHOD_IF(built, METHOD) ((built) ? TPI_POOL_##METHOD : TPI_POOL_NO_METHOD)
#define KERNEL_IF(built, name) ((built) ? (name) : NULL)

#define KERNEL(name, body)                                                                         \
    static bool name(const tpi_pool_call *call, const tpi_strips *strips) { return body; }

/* To a max, an edge is like any other strip. */
#define CHANNEL_KERNELS(METHOD, kernel, stride)                                                    \
    KERNEL(inner_##kernel##_##stride,                                                              \
           across_channels(call, strips, (shape){kernel, stride, false}))                          \
    KERNEL(edge_##kernel##_##stride, across_channels(call, strips, (shape){kernel, stride, true}))
#define CHANNEL_ENTRY(METHOD, kernel, stride)                                                      \
    {METHOD_IF(HAS_SHAPES, METHOD),                                                                \
     false,                                                                                        \
     FLAGS_NAN,                                                                                    \
     kernel,                                                                                       \
     stride,                                                                                       \
     .inner = KERNEL_IF(HAS_SHAPES, inner_##kernel##_##stride),                                    \
     .edge =                                                                                       \
         KERNEL_IF(HAS_SHAPES, AVERAGES ? edge_##kernel##_##stride : inner_##kernel##_##stride),   \
     .abreast = STRIP_COLUMNS(kernel, stride)},

#define WIDTH_KERNEL(METHOD, kernel, stride)                                                       \
    KERNEL(width_##METHOD##_##kernel##_##stride,                                                   \
           along_width(call, strips, (shape){kernel, stride, false},                               \
                       TPI_POOL_##METHOD == TPI_POOL_ROLLING))
#define WIDTH_ENTRY(METHOD, kernel, stride)                                                        \
    {METHOD_IF(HAS_SHAPES, METHOD),                                                                \
     true,                                                                                         \
     FLAGS_NAN,                                                                                    \
     kernel,                                                                                       \
     stride,                                                                                       \
     .inner = KERNEL_IF(HAS_SHAPES, width_##METHOD##_##kernel##_##stride)},

#ifdef FOR_CHANNELS
#include "src/kernels/pool/vector/strips.h"

#include "src/kernels/pool/vector/channels.h"
#include "src/kernels/pool/vector/folds.h"
#include "src/kernels/pool/vector/scans.h"
CHANNEL_SHAPES(CHANNEL_KERNELS)
#endif

#ifdef FOR_WIDTH
#include "src/kernels/pool/vector/rolling.h"
#include "src/kernels/pool/vector/width.h"
WIDTH_SHAPES(WIDTH_KERNEL)
#endif

#ifdef FOR_F64_SUMS
#include "src/kernels/pool/vector/f64_sums.h"
#endif

#ifdef FOR_ANY_ORDER
#include "src/kernels/pool/vector/planes.h"
#include "src/kernels/pool/vector/separable.h"
#endif

/* clang-format off */
const tpi_pool_entry TARGET_SYMBOL(POOL_TABLE)[] = {
#ifdef FOR_ANY_ORDER
    {TPI_POOL_PLANES, .whole = planes},
    {TPI_POOL_SEPARABLE, .whole = separable},
#endif
#ifdef FOR_F64_SUMS
    {TPI_POOL_F64_SUMS, .whole = f64_sums},
#endif
#ifdef FOR_CHANNELS
    {TPI_POOL_FOLDS, .fold = folds, .abreast = ABREAST, .acc_bytes = ACC_BYTES,
     .flags_nan = FLAGS_NAN},
    CHANNEL_SHAPES(CHANNEL_ENTRY)
#endif
#ifdef FOR_WIDTH
    WIDTH_SHAPES(WIDTH_ENTRY)
#endif
#ifdef FOR_CHANNELS
    {METHOD_IF(HAS_SCANS, SCANS), .whole = KERNEL_IF(HAS_SCANS, scans),
     .abreast = SCANS_ABREAST, .acc_bytes = ACC_BYTES, .flags_nan = FLAGS_NAN},
#endif
    {.method = TPI_POOL_NO_METHOD}};
/* clang-format on */
