/* Where a pool's windows lie, one axis at a time. */
#ifndef TILEPOOL_BASE_WINDOW_H
#define TILEPOOL_BASE_WINDOW_H

#include "src/base/tensor.h"

enum { TPI_DEPTH, TPI_HEIGHT, TPI_WIDTH, TPI_SPATIAL };

typedef struct {
    int64_t in, out;
    int64_t kernel; /* adaptive: the largest window */
    int64_t stride, dilation;
    int64_t pad_begin, pad_end; /* neither is negative */
    bool adaptive;              /* windows of uneven size or spacing; stride is then a guide */
    bool follows_size;          /* its rule would give a part of the source other windows */
    /* The outputs whose windows are whole and evenly spaced. An adaptive axis has none. */
    int64_t inner_begin, inner_end;
} tpi_axis;

typedef struct {
    tpi_axis axes[TPI_SPATIAL];
    int64_t taps; /* the product of the kernels */
} tpi_window;

/* The real taps of one output: first, first + dilation, and so on. */
typedef struct {
    int64_t first;   /* in the input; meaningless if count is 0 */
    int64_t count;   /* 0 for a window that lies in padding alone */
    int64_t skipped; /* the taps in padding before them */
} tpi_taps;

/* Checks the geometry of `pooling` against a source. */
tp_status tpi_window_import(const tp_pooling *pooling, const tpi_tensor *src, tpi_window *window);

/* Makes the pads before the source, and that many places after it, a part of the source. */
void tpi_axis_absorb_pads(tpi_axis *axis, int64_t after);

/* Whether some window may have no real tap. False is certain; true errs on the safe side. */
bool tpi_window_may_be_empty(const tpi_window *window);

/* Whether windows have a given size, and overlap along some axis. */
bool tpi_windows_overlap(const tpi_window *window);

/* The inputs that the outputs of a box read, and the outputs that may read a box of inputs. Either
 * may be empty. N and C carry over. */
tpi_box tpi_window_inputs(const tpi_window *window, const tpi_box *outputs);
tpi_box tpi_window_outputs(const tpi_window *window, const tpi_box *inputs);

/* The most that those two give along an axis for a box of this extent, wherever it lies. */
int64_t tpi_axis_max_inputs(const tpi_axis *axis, int64_t outputs);
int64_t tpi_axis_max_outputs(const tpi_axis *axis, int64_t inputs);

/* Whether each output along this axis has the input at its own place for its only tap. */
static inline bool tpi_axis_is_kept(const tpi_axis *axis) {
    return axis->kernel == 1 && axis->stride == 1 &&
           axis->inner_end - axis->inner_begin == axis->out;
}

/* Counts the places from a window's first tap to its last. */
static inline int64_t tpi_axis_span(const tpi_axis *axis) {
    return (axis->kernel - 1) * axis->dilation + 1;
}

/* A window with a longer stride, or along a longer axis, is no row program. */
enum { TPI_MAX_STRIDE = 64 };
#define TPI_MAX_DIM (INT64_C(1) << 40)

/* A backward pool with a longer period is no row program. */
enum { TPI_MAX_PERIOD = 16 };

/* The places of the source repeat their taps with this period, unless the axis is adaptive. */
static inline int64_t tpi_axis_period(const tpi_axis *axis) {
    return axis->out == 1 ? tpi_axis_span(axis) : axis->stride;
}

/* The place of tap 0, which is negative in padding. */
static inline int64_t tpi_axis_origin(const tpi_axis *axis, int64_t output) {
    return axis->adaptive ? output * axis->in / axis->out : output * axis->stride - axis->pad_begin;
}

/* How many taps of a window at `origin` lie before `limit`. */
static inline int64_t tpi_axis_taps_before(const tpi_axis *axis, int64_t origin, int64_t limit) {
    int64_t room = tpi_max(limit - origin, 0);
    return tpi_min(axis->dilation == 1 ? room : tpi_ceil_div(room, axis->dilation), axis->kernel);
}

static inline tpi_taps tpi_axis_taps(const tpi_axis *axis, int64_t output) {
    int64_t origin = tpi_axis_origin(axis, output);
    if (output >= axis->inner_begin && output < axis->inner_end) {
        return (tpi_taps){origin, axis->kernel, 0};
    }
    if (axis->adaptive) {
        return (tpi_taps){origin, tpi_ceil_div((output + 1) * axis->in, axis->out) - origin, 0};
    }
    int64_t skipped = tpi_axis_taps_before(axis, origin, 0);
    int64_t count = tpi_axis_taps_before(axis, origin, axis->in) - skipped;
    return (tpi_taps){count ? origin + skipped * axis->dilation : 0, count, skipped};
}

#endif
