#include "src/kernels/fixed/parts.h"

/* The view in which `box` lies at `origin` plus its own place. Unless it starts a block, the box
 * lies within one, and the view takes its lanes for plain channels. */
static tpi_view moved_view(const tpi_view *view, const int64_t origin[TPI_AXES], const tpi_box *box,
                           bool in_one_block) {
    int64_t corner[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) corner[axis] = origin[axis] + box->begin[axis];
    tpi_view moved = {tpi_view_at(view, corner), *box, view->tensor};
    if (in_one_block && moved.tensor.block > 1) {
        moved.tensor.block = 1;
        moved.tensor.strides[TPI_C] = tpi_type_bytes(moved.tensor.type);
    }
    return moved;
}

static int64_t left_in_block(const tpi_view *view, int64_t channel) {
    const int64_t block = view->tensor.block;
    return block == 1 ? INT64_MAX : block - (channel & (block - 1));
}

void tpi_copy_between(tpi_target target, const tpi_view *result, const int64_t to[TPI_AXES],
                      const tpi_view *source, const int64_t from[TPI_AXES], const tpi_box *box,
                      bool is_nontemporal) {
    const int64_t first = box->begin[TPI_C], end = box->end[TPI_C];
    const bool shifted = ((first | to[TPI_C]) & (result->tensor.block - 1)) ||
                         ((first | from[TPI_C]) & (source->tensor.block - 1));
    for (tpi_box run = *box; run.begin[TPI_C] < end; run.begin[TPI_C] = run.end[TPI_C]) {
        const int64_t channel = run.begin[TPI_C];
        const int64_t lanes = tpi_min(left_in_block(result, to[TPI_C] + channel),
                                      left_in_block(source, from[TPI_C] + channel));
        run.end[TPI_C] = shifted ? channel + tpi_min(lanes, end - channel) : end;
        const tpi_view there = moved_view(result, to, &run, shifted);
        const tpi_view here = moved_view(source, from, &run, shifted);
        (is_nontemporal ? tpi_reorder_nontemporal : tpi_reorder_run)(target, &there, &here, &run);
    }
}
