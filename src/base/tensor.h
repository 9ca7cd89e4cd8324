/* Checked tensors, and views of them in memory. */
#ifndef TILEPOOL_BASE_TENSOR_H
#define TILEPOOL_BASE_TENSOR_H

#include "src/base/box.h"
#include "tables/types.h"

/* Results rest on NaNs, infinities and the order of each sum. */
#if __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) ||       \
    defined(__NO_SIGNED_ZEROS__)
#error "tilepool needs IEEE arithmetic: build it without -ffast-math, -Ofast and their parts"
#endif

typedef struct {
    tp_type type;
    tp_layout layout; /* one of the four dense layouts, or TP_STRIDED */
    int rank;         /* as the caller gave it */
    int64_t block;    /* the channels that lie side by side in a blocked layout; else 1 */
    int64_t dims[TPI_AXES];
    int64_t strides[TPI_AXES]; /* in bytes; that of C leads from one block to the next */
} tpi_tensor;

/* The part of a tensor that is in memory: all of it, or what one tile needs. */
typedef struct {
    char *data;        /* the element at held.begin, whose channel is a multiple of the block */
    tpi_box held;      /* in the coordinates of the whole tensor */
    tpi_tensor tensor; /* the whole tensor's dims, with this memory's strides */
} tpi_view;

/* Checks a caller's descriptor and fills in its defaults. */
tp_status tpi_tensor_import(const tp_tensor *given, tpi_tensor *tensor);
tp_tensor tpi_tensor_export(const tpi_tensor *tensor);

/* A dense tensor with like's dims. Refuses one whose bytes overflow. */
tp_status tpi_tensor_dense(const tpi_tensor *like, tp_type type, tp_layout layout,
                           tpi_tensor *tensor);

/* Sets the strides that a dense layout gives to a part with these extents, and returns its bytes,
 * saturated. */
int64_t tpi_tensor_pack(tpi_tensor *tensor, const int64_t extents[TPI_AXES]);

/* Counts the bytes from the first to the last, saturated. */
int64_t tpi_tensor_span(const tpi_tensor *tensor);

int64_t tpi_tensor_elements(const tpi_tensor *tensor);

/* Whether code written for a dense layout can walk this tensor: its innermost axis is the same,
 * and dense. The outer strides are free. */
bool tpi_tensor_walks_as(const tpi_tensor *tensor, tp_layout layout);

/* Whether two tensors of one type and dims keep each element at the same offset. */
bool tpi_same_places(const tpi_tensor *a, const tpi_tensor *b);

/* Dims as messages show them, such as "2x64x7x7". */
typedef struct {
    char text[TP_MAX_RANK * 21];
} tpi_dims_text;
tpi_dims_text tpi_format_dims(int rank, const int64_t dims[TPI_AXES]);

static inline int64_t tpi_layout_block(tp_layout layout) {
    return layout == TP_BLOCKED16 ? 16 : layout == TP_BLOCKED8 ? 8 : 1;
}

/* The layout that a result takes from its first operand. */
static inline tp_layout tpi_result_layout(const tpi_tensor *operand) {
    return operand->layout == TP_STRIDED ? TP_NCSP : operand->layout;
}

static inline bool tpi_tensor_has_places(const tpi_tensor *tensor) {
    return tensor->dims[TPI_D] > 1 || tensor->dims[TPI_H] > 1 || tensor->dims[TPI_W] > 1;
}

static inline bool tpi_same_dims(const tpi_tensor *a, const tpi_tensor *b) {
    bool same = true;
    for (int axis = 0; axis < TPI_AXES; axis++) same &= a->dims[axis] == b->dims[axis];
    return same;
}

static inline tpi_box tpi_whole_box(const tpi_tensor *tensor) {
    tpi_box box = {{0}, {0}};
    for (int axis = 0; axis < TPI_AXES; axis++) box.end[axis] = tensor->dims[axis];
    return box;
}

/* Gives the box that starts at `origin` and has part's dims. */
static inline tpi_box tpi_box_at(const int64_t origin[TPI_AXES], const tpi_tensor *part) {
    tpi_box box = tpi_whole_box(part);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        box.begin[axis] += origin[axis];
        box.end[axis] += origin[axis];
    }
    return box;
}

/* The address of the element at `at`, which the view holds. */
static inline char *tpi_view_at(const tpi_view *view, const int64_t at[TPI_AXES]) {
    const tpi_tensor *tensor = &view->tensor;
    int64_t channel = at[TPI_C] - view->held.begin[TPI_C];
    int64_t offset =
        (channel >> __builtin_ctzll((uint64_t)tensor->block)) * tensor->strides[TPI_C] +
        (channel & (tensor->block - 1)) * tpi_type_bytes(tensor->type);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (axis != TPI_C) offset += (at[axis] - view->held.begin[axis]) * tensor->strides[axis];
    }
    return view->data + offset;
}

#endif
