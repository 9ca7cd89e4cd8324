/* What the driver hands to a vector kernel: one box, or one image of it. */
#ifndef TILEPOOL_KERNELS_POOL_CALL_H
#define TILEPOOL_KERNELS_POOL_CALL_H

#include "src/kernels/pool/pool.h"

/* Every layout is groups of pixels with dense lanes: NCSP has a group for each channel and one
 * lane, NSPC one group with a lane for each channel. Strides are in bytes. */
typedef struct {
    char *data;
    int64_t image, group, depth, row, pixel;
} tpi_pixels;

static inline char *tpi_pixel_at(const tpi_pixels *pixels, int64_t group, int64_t depth,
                                 int64_t row, int64_t column) {
    return pixels->data + group * pixels->group + depth * pixels->depth + row * pixels->row +
           column * pixels->pixel;
}

static inline int64_t tpi_pixel_lanes(tp_layout layout, int64_t channels) {
    return layout == TP_NSPC ? channels : tpi_layout_block(layout);
}

/* The real taps of an output along one axis, and the axis's share in its note. */
typedef struct {
    int64_t first, count, skipped;
    int64_t note;
} tpi_span;

typedef struct {
    const tpi_pool_op *op;
    tp_type source_type, result_type;
    tp_layout layout;
    int64_t result_bytes, index_bytes; /* of an element; 0 for no indices */
    bool streams;                      /* as in tpi_pool_views */
    uint8_t read_quirks;               /* as in tpi_pool_views */
    bool outgrows_caches;              /* whether or not its stores can bypass them */
    bool bypasses;                     /* every store of a whole vector may go past the caches */
    bool plain;                        /* as tpi_pool_is_plain tells */
    tpi_pixels source;                 /* from the first group, at the origin of the whole plane */
    tpi_pixels result, indices;        /* from the box's corner */
    int64_t images;                    /* folds take them all; other methods the first alone */
    int64_t groups, lanes;
    bool groups_are_images;
    int64_t begin[TPI_SPATIAL], extent[TPI_SPATIAL]; /* of the box */
    int64_t first_column, end_column;                /* of the source, that the box reads */
    const char *readable_begin, *readable_end;       /* the memory that holds the source */
    const tpi_span *rows;                            /* for each of the box's rows */
    const float *column_notes;                       /* for each of its columns, and some beyond */
    float lowest;                                    /* the op's, which saves the kernels a load */
    char *workspace;
} tpi_pool_call;

typedef struct tpi_strips tpi_strips;
typedef struct tpi_fold tpi_fold;

/* Each is false if it met data that it cannot pool exactly. The image is then to be redone. */
typedef bool tpi_pool_function(const tpi_pool_call *call);
typedef bool tpi_strips_function(const tpi_pool_call *call, const tpi_strips *strips);
typedef bool tpi_fold_function(const tpi_pool_call *call, const tpi_fold *fold);

typedef enum {
    TPI_POOL_NO_METHOD, /* ends a table */
    TPI_POOL_DIRECT,    /* along the width: loads every tap */
    TPI_POOL_FOLDS,     /* across channels: any window, a row of outputs at a time */
    TPI_POOL_ROLLING,   /* keeps reduced rows in registers, for a square window of depth 1 */
    TPI_POOL_PLANES,    /* one window over each whole plane, in NCSP or in blocks */
    TPI_POOL_SEPARABLE, /* any layout and geometry: one axis at a time, through scratch */
    TPI_POOL_SCANS,     /* across channels: large windows of depth 1 at stride 1 */
    TPI_POOL_F64_SUMS   /* any average of floats: a window at a time, with its total in f64 */
} tpi_pool_method;

/* It has a kernel for a whole call, for a fold or for strips; across channels, another for edges.
 */
struct tpi_pool_entry {
    tpi_pool_method method;
    bool along_width;   /* the loop family of its strips: else across channels */
    bool flags_nan;     /* it tells of a NaN by the thread's invalid flag, and not by its result */
    int kernel, stride; /* along the width, if it is built for one shape */
    tpi_pool_function *whole;
    tpi_strips_function *inner, *edge;
    tpi_fold_function *fold;
    int abreast; /* the vectors of a bundle or a scan, or the columns of a strip across channels */
    int acc_bytes; /* of a fold or a scan */
};

/* X(name, target): the reductions that each target builds a table of entries for. As in BUILD. */
/* clang-format off */
#define TPI_EACH_REDUCTION(X, on) \
    X(max_f32, on) X(max_bf16, on) X(max_f16, on) X(max_s8, on) X(max_u8, on) \
    X(packed_bf16, on) X(packed_f16, on) X(packed_s8, on) X(packed_u8, on) \
    X(sum_f32, on) X(sum_bf16, on) X(sum_f16, on) X(sum_s8, on) X(sum_u8, on) \
    X(argmax_f32, on) X(argmax_bf16, on) X(argmax_f16, on) X(tagged_s8, on) X(tagged_u8, on) \
    X(packed_sum_s8, on) X(packed_sum_u8, on) X(packed_sum_pairs_bf16, on) \
    X(rank_any, on) X(wide_sum_any, on)
/* clang-format on */

/* The bytes of a step over so many places of an axis. One that leaves the input is never taken. */
static inline int64_t tpi_step_bytes(const tpi_axis *axis, int64_t places, int64_t bytes_each) {
    return places < axis->in ? places * bytes_each : 0;
}

static inline bool tpi_pool_is_floored(const tpi_pool_op *op, tp_type source) {
    return op->kind == TP_POOL_MAX && tpi_type_has_infinity(source) && op->lowest >= -FLT_MAX;
}

/* Whether results need no floor and no other type than the source's. */
static inline bool tpi_pool_is_plain(const tpi_pool_op *op, tp_type source, tp_type result) {
    return result == source && !tpi_pool_is_floored(op, source);
}

/* A note is what finishing a window takes beside its taps: an average's divisor, or the number of
 * a max's first real tap, which is -1 if it has none. Each axis has a share in it. */
static inline int64_t tpi_note_join(bool average, int64_t a, int64_t b) {
    return average ? a * b : (a | b) < 0 ? -1 : a + b;
}

static inline tpi_span tpi_span_of(const tpi_pool_op *op, int spatial, int64_t output) {
    const tpi_axis *axes = op->window.axes;
    tpi_taps taps = tpi_axis_taps(&axes[spatial], output);
    int64_t note = taps.count ? taps.skipped : -1;
    for (int inner = spatial + 1; note > 0 && inner < TPI_SPATIAL; inner++) {
        note *= axes[inner].kernel;
    }
    if (op->kind != TP_POOL_MAX) note = tpi_pool_divisor(op, spatial, output);
    return (tpi_span){taps.first, taps.count, taps.skipped, note};
}

#endif
