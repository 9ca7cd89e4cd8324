#include "src/base/border.h"

const char *tp_border_name(tp_border border) {
    switch (border) {
    case TP_BORDER_NONE: return "none";
    case TP_BORDER_CONSTANT: return "constant";
    case TP_BORDER_EDGE: return "edge";
    case TP_BORDER_REFLECT: return "reflect";
    case TP_BORDER_SYMMETRIC: return "symmetric";
    case TP_BORDER_WRAP: return "wrap";
    }
    return NULL;
}

static int64_t floor_mod(int64_t a, int64_t b) { return a - tpi_floor_div(a, b) * b; }

/* The pattern goes up the source for one half of its period, and down for the other. */
static tpi_segment mirrored(int64_t place, int64_t dim, bool repeats_edge) {
    const int64_t period = 2 * (dim - 1 + repeats_edge), phase = floor_mod(place, period);
    if (phase < dim) return (tpi_segment){.count = dim - phase, .source = phase, .step = 1};
    return (tpi_segment){.count = period - phase, .source = period - phase - repeats_edge, -1};
}

/* `place` counts from the source's first, and lies outside it. */
static tpi_segment outside(tp_border border, int64_t place, int64_t dim) {
    const int64_t rest = place < 0 ? -place : INT64_MAX;
    if (border == TP_BORDER_NONE || border == TP_BORDER_CONSTANT)
        return (tpi_segment){.count = rest, .source = -1};
    if (border == TP_BORDER_EDGE || dim == 1)
        return (tpi_segment){.count = rest, .source = place < 0 ? 0 : dim - 1};
    if (border != TP_BORDER_WRAP) return mirrored(place, dim, border == TP_BORDER_SYMMETRIC);
    const int64_t phase = floor_mod(place, dim);
    return (tpi_segment){.count = dim - phase, .source = phase, .step = 1};
}

tpi_segment tpi_segment_at(const tpi_pad_op *op, int axis, int64_t dim, int64_t begin,
                           int64_t end) {
    const int64_t place = begin - op->origin[axis];
    tpi_segment segment = {.count = dim - place, .source = place, .step = 1};
    if (place < 0 || place >= dim) segment = outside(op->borders[axis], place, dim);
    segment.begin = begin;
    segment.count = tpi_min(segment.count, end - begin);
    return segment;
}
