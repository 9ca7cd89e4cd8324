/* The state in which one row program is built. passes.c decides what an iteration covers, emit.c
 * evaluates the funcs there, reductions.c combines a window's taps, and access.c reaches memory.
 *
 * An iteration covers a box of each func, whose elements are numbered in the order of memory. A
 * vector holds consecutive elements of that box. So it may be part of a pixel, of a row, or of
 * several small planes, and a tap is a shuffle that is known when the program is built:
 *
 *     source   0 1 2 3 | 4 5 6 7 | 8 9 a b        two rows of 6, in vectors of 4
 *     tap -1   0 1 3 6 | . .                      stride 2; a maximum repeats its nearest tap
 *     result   0 1 2 3 | 4 5                      two rows of 3
 *
 * Along an axis that is not unrolled, a tap is another cursor instead. */
#ifndef TILEPOOL_KERNELS_PIPELINE_EMITTER_H
#define TILEPOOL_KERNELS_PIPELINE_EMITTER_H

#include "src/kernels/lower/elements.h"
#include "src/kernels/pipeline/schedule.h"

enum { MAX_PACKING = 2, MAX_LANES = 4 * TPI_MAX_LANES };

/* A frame is where some funcs are evaluated. Along an unrolled axis and along W, its box counts
 * places from where its rule points. Along any other it counts steps of the pass. */
typedef struct {
    tpi_axis_rule along[TPI_AXES];
    tpi_box box;
} frame;

/* One vector, by its frame and its first element. */
typedef struct {
    int frame, first;
} vector_id;

typedef struct {
    tpi_pipeline *pipeline;
    const tpi_func *funcs;
    int loop;
    int lane_bytes, lanes;

    /* These are set for each pass. */
    tpi_pass *pass;
    int cursor_capacity;
    int column_axis;   /* the innermost of the pass's, or TPI_NO_AXIS */
    int pixel;         /* the elements that an iteration has of each place */
    bool is_by_pixels; /* no vector has elements of two places */
    /* This many vectors of a pixel share each load and store. A lane has that many narrow elements
     * side by side, one of each vector, so none has to cross lanes. Channels never meet, so it does
     * not matter which lane has which. */
    int packing;
    /* If the columns are single elements, their axis counts those, and a place has this many. */
    int64_t scale;
    bool has_edge; /* the program is for known places of a row, and minds its ends */

    tpi_ir_builder ir;
    int width;
    frame *frames; /* the first is the loop's own */
    int frame_count, frame_capacity;
} emitter;

static inline const tpi_func_buffer *buffer_of(const emitter *self, int f) {
    const int buffer = self->pipeline->placements[f].buffer;
    return buffer == TPI_NO_INDEX ? NULL : &self->pipeline->buffers[buffer];
}

static inline bool is_stored_here(const emitter *self, int f) {
    return self->pipeline->placements[f].loop == self->loop;
}

static inline bool is_evaluated(const emitter *self, int f) {
    return self->funcs[f].argument_count > 0 && (!buffer_of(self, f) || is_stored_here(self, f));
}

static inline bool has_cursor_taps(const emitter *self, int axis) {
    return axis != TPI_W && axis < self->pipeline->unrolled_axis;
}

/* Counts a frame's elements along the axes from this one inward. */
static inline int elements_from(const emitter *self, const frame *in, int axis) {
    int64_t count = self->pixel;
    for (; axis < TPI_AXES; axis++) count *= tpi_box_extent(&in->box, axis);
    return (int)count;
}

/* Counts the elements in each of a frame's vectors. */
static inline int lanes_in(const emitter *self, const frame *in) {
    return (int)tpi_min(self->is_by_pixels ? self->pixel : elements_from(self, in, TPI_N),
                        self->lanes);
}

/* Gives an s64 as the formulas with short indices take it, from its two words. */
static inline tpi_ir_value tpi_short_index(tpi_ir_builder *ir, tpi_ir_value lower,
                                           tpi_ir_value upper) {
    return tpi_ir_select(ir, TPI_IF_EQ_I32, upper, tpi_ir_i32(ir, 0), lower, tpi_ir_i32(ir, -1));
}

/* Builds a program for that box of the pass's own frame, and gives its number. */
tp_status tpi_emit_program(emitter *self, const tpi_box *box, int width, int *program);

/* Loads a vector of a func that has a buffer. */
tpi_ir_value tpi_emit_load(emitter *self, int f, vector_id at);
/* Stores the `packing` vectors from `at` on. */
void tpi_emit_store(emitter *self, int f, vector_id at, const tpi_ir_value *values);

/* Fetches the part of the next band's inputs that goes with one of the loop's own vectors. */
void tpi_prefetch_next_band(emitter *self, vector_id at);

/* What a window has made of its taps so far. */
typedef struct {
    tpi_ir_value total;
    tpi_ir_value arguments[TPI_MAX_ARGUMENTS];
    tpi_ir_value
        numbers[TPI_MAX_TAPS]; /* each tap's weight, or its position in an argmax along W */
} accumulator;

/* Takes in arguments[which]. They come in their order, and the last leaves the result in `total`.
 */
void tpi_accumulate(emitter *self, const tpi_func *window, int which, accumulator *state);

#endif
