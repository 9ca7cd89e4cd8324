/* Where a pool's windows lie, and how indices name their taps. */
#ifndef TESTS_REFERENCE_WINDOW_H
#define TESTS_REFERENCE_WINDOW_H

#include "tests/reference/array.h"

typedef struct {
    int64_t in;
    int64_t out;
    int64_t kernel; /* adaptive: that of the largest window */
    int64_t stride;
    int64_t dilation;
    int64_t pad_begin;
    int64_t pad_end;
    bool adaptive;
} ref_axis;

typedef struct {
    ref_axis axes[TP_MAX_SPATIAL]; /* D, H, W; those that the tensor lacks have size 1 */
    tp_tensor result;
} ref_geometry;

typedef struct {
    int64_t place;  /* row-major in the source's plane */
    int64_t number; /* row-major in the window, padded taps counted */
} ref_tap;

typedef struct {
    ref_tap *taps; /* the real ones, in row-major order */
    int64_t count;
    int64_t declared; /* the taps in the input or its pads */
    int64_t divisor;  /* of an average */
} ref_window;

/* False if an axis has no window, or a size does not fit int64. */
bool ref_geometry_of(const tp_tensor *src, const tp_pooling *pooling, ref_geometry *geometry);

/* Padded ones included. */
int64_t ref_window_taps(const ref_geometry *geometry);

/* The window of one place in the result's plane. The caller frees its taps. */
ref_window ref_window_at(const ref_geometry *geometry, const tp_pooling *pooling, int64_t place);

tp_type ref_index_type(const ref_geometry *geometry, tp_index_format format);

/* Between a place in a plane of `src` and its index in a flat format. An index that names no
 * place of that plane gives -1. */
int64_t ref_flat_index(const tp_tensor *src, tp_index_format format, int64_t plane, int64_t place);
int64_t ref_flat_place(const tp_tensor *src, tp_index_format format, int64_t plane, int64_t index);

#endif
