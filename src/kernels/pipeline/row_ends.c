#include "src/kernels/pipeline/row_ends.h"

#include <string.h>

/* Places count from the first that the rows hold. */
static void copy_column(const tpi_ring_rows *rows, int64_t size, int64_t place, int64_t source) {
    char *to = rows->data + place * rows->pixel_bytes;
    const char *from = rows->data + source * rows->pixel_bytes;
    const int64_t bytes = rows->elements * size, pitch = rows->pitch, end = rows->count * pitch;
    for (int64_t at = 0; bytes == 4 && at < end; at += pitch) memcpy(to + at, from + at, 4);
    for (int64_t at = 0; bytes != 4 && at < end; at += pitch)
        memcpy(to + at, from + at, (size_t)bytes);
}

static void add_column(const tpi_ring_rows *rows, tp_type type, int64_t place, int64_t source) {
    const int64_t elements = rows->elements;
    for (int64_t row = 0; row < rows->count; row++) {
        char *to = rows->data + row * rows->pitch + place * rows->pixel_bytes;
        const char *from = to + (source - place) * rows->pixel_bytes;
        for (int64_t i = 0; type == TP_F32 && i < elements; i++)
            ((float *)to)[i] += ((const float *)from)[i];
        for (int64_t i = 0; type == TP_F64 && i < elements; i++)
            ((double *)to)[i] += ((const double *)from)[i];
    }
}

static void fill_margin(const tpi_func *func, const tpi_box *held, const tpi_ring_rows *rows,
                        int64_t begin, int64_t end) {
    const int64_t first = held->begin[TPI_W];
    for (int64_t place = begin; place < end; place++)
        copy_column(rows, tpi_func_bytes(func), place - first,
                    tpi_repeated_place(func->margin_border, func->dims[TPI_W], place) - first);
}

/* No reader needs a place unless the rows hold all that folds onto it. */
static void fold_pad(const tpi_func *func, const tpi_box *held, const tpi_ring_rows *rows,
                     int64_t begin, int64_t end) {
    const tpi_fold fold = func->fold;
    const int64_t first = held->begin[TPI_W], dim = func->dims[TPI_W] - fold.before - fold.after;
    for (int64_t place = tpi_max(begin, first); place < tpi_min(end, held->end[TPI_W]); place++) {
        const int64_t repeated =
            fold.before + tpi_repeated_place(fold.border, dim, place - fold.before);
        if (repeated >= first && repeated < held->end[TPI_W])
            add_column(rows, func->type, repeated - first, place - first);
    }
}

void tpi_finish_row_ends(const tpi_func *func, const tpi_region_state *region,
                         const tpi_ring_rows *rows) {
    const int64_t dim = func->dims[TPI_W];
    if (func->margin_border) {
        fill_margin(func, &region->box, rows, region->needed.begin[TPI_W], 0);
        fill_margin(func, &region->box, rows, dim, region->needed.end[TPI_W]);
    } else {
        fold_pad(func, &region->box, rows, 0, func->fold.before);
        fold_pad(func, &region->box, rows, dim - func->fold.after, dim);
    }
}
