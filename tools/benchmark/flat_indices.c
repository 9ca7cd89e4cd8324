#include "tools/benchmark/flat_indices.h"

#include <err.h>
#include <stdlib.h>

typedef struct {
    int64_t plane_size;
    int64_t tap_count;
    int64_t *taps; /* each one's distance from its window's origin */
    int64_t pixels;
    int64_t *origins; /* of each window of a plane; negative in the padding */
} window_map;

/* Where the cell `number` of a grid with these extents and steps lies in a plane. */
static int64_t offset_of(const problem *job, int64_t number, const int64_t *extents,
                         const int64_t *steps) {
    int64_t offset = 0, pitch = 1;
    for (int axis = job->src.rank - 3; axis >= 0; axis--) {
        offset += number % extents[axis] * steps[axis] * pitch;
        number /= extents[axis];
        pitch *= job->src.dims[axis + 2];
    }
    return offset;
}

static window_map map_windows(const problem *job) {
    const tp_tensor result = problem_result(job);
    const tp_pooling *pooling = &job->pooling;
    window_map map = {.plane_size = 1, .tap_count = problem_taps(job), .pixels = 1};
    int64_t padding = 0;
    for (int axis = 2; axis < result.rank; axis++) {
        padding = padding * job->src.dims[axis] + pooling->pad_begin[axis - 2];
        map.plane_size *= job->src.dims[axis];
        map.pixels *= result.dims[axis];
    }
    map.taps = allocate((size_t)map.tap_count, sizeof *map.taps);
    map.origins = allocate((size_t)map.pixels, sizeof *map.origins);
    for (int64_t i = 0; i < map.tap_count; i++)
        map.taps[i] = offset_of(job, i, pooling->kernel, pooling->dilation);
    for (int64_t i = 0; i < map.pixels; i++)
        map.origins[i] = offset_of(job, i, result.dims + 2, pooling->stride) - padding;
    return map;
}

/* A window that is wider than a row has taps in the padding at the same distance as real ones. */
static bool is_real(const problem *job, const tp_tensor *result, int64_t pixel, int64_t tap) {
    const tp_pooling *pooling = &job->pooling;
    for (int axis = job->src.rank - 3; axis >= 0; axis--) {
        const int64_t at = pixel % result->dims[axis + 2] * pooling->stride[axis] +
                           tap % pooling->kernel[axis] * pooling->dilation[axis] -
                           pooling->pad_begin[axis];
        if (at < 0 || at >= job->src.dims[axis + 2]) return false;
        pixel /= result->dims[axis + 2];
        tap /= pooling->kernel[axis];
    }
    return true;
}

static int64_t find_tap(const problem *job, const tp_tensor *result, const window_map *map,
                        int64_t pixel, int64_t index) {
    const int64_t distance = index % map->plane_size - map->origins[pixel];
    for (int64_t tap = 0; tap < map->tap_count; tap++)
        if (map->taps[tap] == distance && is_real(job, result, pixel, tap)) return tap;
    errx(EXIT_FAILURE, "a peer gives an index outside its window");
}

static size_t element_at(const tp_tensor *result, tp_layout layout, int64_t pixels, int64_t plane,
                         int64_t pixel) {
    const int64_t channels = result->dims[1];
    if (layout == TP_NCSP) return (size_t)(plane * pixels + pixel);
    return (size_t)((plane / channels * pixels + pixel) * channels + plane % channels);
}

void flatten_indices(const problem *job, const buffer *taps, int64_t *flat, tp_layout flat_layout) {
    const window_map map = map_windows(job);
    const tp_tensor *result = &taps->tensor;
    for (int64_t plane = 0; plane < result->dims[0] * result->dims[1]; plane++)
        for (int64_t pixel = 0; pixel < map.pixels; pixel++) {
            const double tap =
                buffer_value(taps, element_at(result, result->layout, map.pixels, plane, pixel));
            flat[element_at(result, flat_layout, map.pixels, plane, pixel)] =
                map.origins[pixel] + map.taps[(size_t)tap];
        }
    free(map.taps);
    free(map.origins);
}

void unflatten_indices(const problem *job, const int64_t *flat, tp_layout flat_layout,
                       buffer *taps) {
    const window_map map = map_windows(job);
    const tp_tensor *result = &taps->tensor;
    for (int64_t plane = 0; plane < result->dims[0] * result->dims[1]; plane++)
        for (int64_t pixel = 0; pixel < map.pixels; pixel++) {
            const int64_t index = flat[element_at(result, flat_layout, map.pixels, plane, pixel)];
            const int64_t tap = find_tap(job, result, &map, pixel, index);
            const size_t at = element_at(result, result->layout, map.pixels, plane, pixel);
            if (result->type == TP_U8)
                ((uint8_t *)taps->data)[at] = (uint8_t)tap;
            else
                ((int32_t *)taps->data)[at] = (int32_t)tap;
        }
    free(map.taps);
    free(map.origins);
}
