#include "src/kernels/backward/terms.h"

#include "src/kernels/backward/flatten.h"

int64_t tpi_tap_unit(const tpi_pool_op *op, int spatial) {
    const int64_t unit = tpi_numbering_of(op).unit[spatial];
    if (op->format == TP_INDEX_WINDOW) return unit;
    return tpi_mul_saturated(unit, op->window.axes[spatial].dilation);
}

static void find_steps(const tpi_backward_job *job, int spatial, tpi_steps *steps) {
    const tpi_axis *axis = &job->op->window.axes[spatial];
    const int64_t begin = job->box.begin[TPI_D + spatial] + axis->pad_begin;
    steps->stride = axis->stride;
    steps->kernel = axis->kernel;
    steps->unit = tpi_tap_unit(job->op, spatial);
    steps->first = tpi_ceil_div(begin - (axis->kernel - 1) * axis->dilation, axis->stride);
    steps->halo = tpi_ceil_div(begin, axis->stride) - steps->first;
    for (int64_t k = 0; k < axis->kernel; k++) {
        const int64_t origin = begin - k * axis->dilation;
        const int64_t window = tpi_ceil_div(origin, axis->stride);
        steps->phase[k] = (uint8_t)(window * axis->stride - origin);
        steps->shift[k] = (int32_t)(window - steps->first);
    }
}

void tpi_terms_start(tpi_terms *terms, const tpi_backward_job *job) {
    find_steps(job, TPI_HEIGHT, &terms->height);
    find_steps(job, TPI_WIDTH, &terms->width);
    const tpi_axis *axes = job->op->window.axes;
    terms->by_rows = tpi_max_rows(axes) * tpi_max_terms(&axes[TPI_WIDTH]) > TPI_MAX_ADDITIONS;
    terms->depth_unit = tpi_tap_unit(job->op, TPI_DEPTH);
    terms->first_phase = (terms->width.stride - terms->width.phase[0]) % terms->width.stride;
}

void tpi_find_slices(const tpi_axis *depth, int64_t input, tpi_slices *slices) {
    slices->count = 0;
    for (int64_t k = 0; k < depth->kernel; k++) {
        const int64_t origin = input + depth->pad_begin - k * depth->dilation;
        if (origin < 0 || origin % depth->stride || origin / depth->stride >= depth->out) continue;
        slices->output[slices->count] = origin / depth->stride;
        slices->tap[slices->count++] = k;
    }
}

static void describe_lanes(tpi_terms *terms, int64_t lanes) {
    int64_t cell = 0, phase = terms->first_phase, channel = 0;
    for (int lane = 0; lane < TPI_MAX_LANES; lane++) {
        terms->lane_cells[lane] = (int32_t)(cell + channel);
        terms->lane_phases[lane] = (int32_t)phase;
        terms->lane_numbers[lane] = (int32_t)(phase * terms->width.unit);
        if (++channel < lanes) continue;
        channel = 0;
        if (++phase < terms->width.stride) continue;
        phase = 0;
        cell += lanes;
    }
}

/* The taps of one row of a window. A narrow term stands for a stride of them. */
static tpi_term *list_row(const tpi_terms *terms, tpi_term *to, int64_t phase, bool narrow,
                          int64_t offset, int64_t number, int64_t lanes) {
    const tpi_steps *width = &terms->width;
    for (int64_t k = 0; k < width->kernel; k += narrow ? width->stride : 1) {
        if (!narrow && width->phase[k] != phase) continue;
        const int64_t shift = width->shift[k] - (narrow && terms->first_phase);
        *to++ = (tpi_term){(int32_t)(offset + shift * lanes), (int32_t)(number + k * width->unit),
                           (int32_t)(width->kernel - k)};
    }
    return to;
}

int64_t tpi_terms_in_row(const tpi_terms *terms, int64_t phase, bool narrow) {
    const tpi_steps *width = &terms->width;
    if (narrow) return tpi_ceil_div(width->kernel, width->stride);
    int64_t count = 0;
    for (int64_t k = 0; k < width->kernel; k++) count += width->phase[k] == phase;
    return count;
}

void tpi_list_terms(tpi_terms *terms, const tpi_slices *slices, bool narrow, int64_t slice,
                    int64_t row, int64_t lanes) {
    const tpi_steps *height = &terms->height;
    tpi_term *to = terms->terms;
    int32_t *start = terms->starts;
    for (int64_t y = 0; y < height->stride; y++) {
        for (int64_t x = 0; x < (narrow ? 1 : terms->width.stride); x++) {
            *start++ = (int32_t)(to - terms->terms);
            for (int64_t s = 0; s < slices->count; s++) {
                for (int64_t k = 0; k < height->kernel; k++) {
                    if (height->phase[k] != y) continue;
                    to = list_row(terms, to, x, narrow, s * slice + height->shift[k] * row,
                                  slices->tap[s] * terms->depth_unit + k * height->unit, lanes);
                }
            }
        }
    }
    *start = (int32_t)(to - terms->terms);
    if (narrow) describe_lanes(terms, lanes);
}
