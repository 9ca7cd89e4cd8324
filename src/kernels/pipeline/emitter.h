/* The state in which one loop's row program is built. walk.c decides how it goes through memory,
 * emit.c gives the instructions for one vector, and unroll.c those for a whole row. */
#ifndef TILEPOOL_KERNELS_PIPELINE_EMITTER_H
#define TILEPOOL_KERNELS_PIPELINE_EMITTER_H

#include "src/kernels/lower/elements.h"
#include "src/kernels/pipeline/schedule.h"

/* A row is a run of dense elements in any layout, and a tap along W is a constant offset into it.
 * The program's columns are the first of these that all of its buffers allow. */
typedef enum {
    BY_ROWS,     /* A column is a whole short row, which is unrolled. */
    BY_ELEMENTS, /* All buffers are dense along the row, or have one number for all of it. */
    /* A pixel is a few vectors, which are unrolled. It may have a stride, and an operand may have a
     * number for each channel, or one for each pixel. */
    BY_PIXELS,
    BY_CHANNELS /* Any other pixel is a row of its own. A short row of them is unrolled. */
} walk;

/* The sum or the maximum of a window's taps so far. */
typedef struct {
    tpi_ir_value total, pending;
} accumulator;

/* A func that the loop evaluates or loads at the taps of `window`, or else at its own place. */
typedef struct {
    int func, window;
} instance;

typedef struct {
    tpi_pipeline *pipeline;
    const tpi_func *funcs;
    int index;
    tpi_row_loop *loop;
    const int64_t *extents; /* of the loop's region */
    tpi_ir_builder ir;

    instance *instances; /* in the order of their funcs */
    int instance_count;
    tpi_elements *values; /* of each func, where it was last evaluated */
    accumulator *accumulators;

    walk walk;
    int column_axis;
    int64_t pixel; /* its elements */
    int lane_bytes, lanes;
    int elements;     /* of one iteration */
    int first, count; /* those that the present vector has */
    bool is_unrolled; /* the program has a whole row along W */
    int place;        /* of the present pixel, if that is a row of pixels */
} emitter;

/* One tap of a window, or with TPI_NO_INDEX the loop's own place. */
typedef struct {
    int window, number;
} tap;

static const tap own_place = {TPI_NO_INDEX, 0};

static inline const tpi_placement *placement_of(const emitter *self, int f) {
    return &self->pipeline->placements[f];
}

static inline const tpi_func_buffer *buffer_of(const emitter *self, int f) {
    const int buffer = placement_of(self, f)->buffer;
    return buffer == TPI_NO_INDEX ? NULL : &self->pipeline->buffers[buffer];
}

static inline bool is_evaluated(const emitter *self, int f) {
    return self->funcs[f].kind != TPI_FUNC_CONSTANT &&
           (!buffer_of(self, f) || placement_of(self, f)->loop == self->index);
}

static inline int64_t stride_along_w(const emitter *self, int window) {
    const bool is_along_w = window != TPI_NO_INDEX && self->funcs[window].window.axis == TPI_W;
    return is_along_w ? self->funcs[window].window.stride : 1;
}

/* Returns the columns of one iteration. `first` is the loop's region in the first tile. */
int tpi_choose_walk(emitter *self, const tpi_box *first);

/* Gathers what a run needs to aim the finished program's cursors. */
void tpi_list_walked_axes(const emitter *self);

/* These work on the present vector. The first loads a func, unless the loop evaluates it. */
tpi_elements tpi_emit_value(emitter *self, int f, tap at);
void tpi_emit_pointwise(emitter *self, int f, tap at);
void tpi_emit_tap(emitter *self, tap at);
void tpi_emit_store(emitter *self, int f);

/* Adds a term to a window's total. Taps come in their order. */
void tpi_accumulate(emitter *self, tap at, tpi_ir_value term);

/* Gives every `stride`th lane from `phase` on of that many vectors, which it overwrites. */
tpi_ir_value tpi_deinterleave(tpi_ir_builder *ir, tpi_ir_value *vectors, int stride, int64_t phase);

tp_status tpi_emit_row(emitter *self);

#endif
