#include "src/kernels/backward/descend.h"

#include "src/kernels/backward/band.h"

static bool fits(const tpi_descender *descender, const tpi_axis *axis) {
    return axis->kernel == descender->kernel && axis->stride == descender->stride &&
           axis->dilation == 1;
}

const tpi_descender *tpi_descender_for(const tpi_backward_kernel *kernel) {
    const tpi_backward_request *request = &kernel->request;
    const tpi_axis *axes = request->op->window.axes;
    if (request->layout != TP_NCSP || request->values != request->result) return NULL;
    const bool has_bytes =
        request->op->format == TP_INDEX_WINDOW && request->op->window.taps <= UINT8_MAX;
    for (const tpi_descender *d = kernel->table->descenders; d->by_type[0]; d++) {
        if (d->in_place && !has_bytes) continue;
        if (d->max == (request->op->kind == TP_POOL_MAX) && fits(d, &axes[TPI_HEIGHT]) &&
            fits(d, &axes[TPI_WIDTH]))
            return tpi_most_covers(&axes[TPI_DEPTH]) == 1 ? d : NULL;
    }
    return NULL;
}

tpi_unstaged tpi_unstaged_from(const tpi_view *view, const int64_t first_real[TPI_AXES],
                               const tpi_area *real) {
    const int64_t *strides = view->tensor.strides;
    const int64_t before =
        real->top * strides[TPI_H] + real->left * tpi_type_bytes(view->tensor.type);
    return (tpi_unstaged){(uintptr_t)tpi_view_at(view, first_real) - (uintptr_t)before,
                          strides[TPI_C], strides[TPI_H]};
}

void tpi_descend(const tpi_descender *descender, const tpi_terms *terms, int64_t depth_tap,
                 tpi_descent *descent) {
    const tpi_patch *result = &descent->result;
    const int last = descender->kernel - 1;
    descent->top = terms->height.phase[last] - last;
    descent->odd = terms->width.phase[0];
    for (int y = 0; y <= last; y++) {
        for (int x = 0; x <= last; x++) {
            descent->numbers[y][x] = (int32_t)(depth_tap * terms->depth_unit +
                                               y * terms->height.unit + x * terms->width.unit);
        }
    }
    descender->by_type[result->type - TP_F32](descent);
    const int64_t values =
        result->groups * result->rows * result->columns >> 2 * (descender->stride - 1);
    descent->ahead.values += (uintptr_t)(values * tpi_type_bytes(result->type));
    descent->ahead.indices += (uintptr_t)values;
}
