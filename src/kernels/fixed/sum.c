/* A term is the box at one place along the axis. Terms that are not dense in memory are gathered
 * first, a multiple of TPI_TERMS at a time, so the order of a sum is the same either way. */
#include "src/kernels/fixed/sum.h"

#include <math.h>
#include <string.h>

#include "src/kernels/fixed/reduce_batch.h"
#include "src/kernels/fixed/reorder.h"
#include "src/kernels/fp_flags.h"

/* Small terms are gathered up to this many elements at a time. */
enum { GATHERED_ELEMENTS = 4096 };

/* Lays one term out densely, and returns its elements. */
static int64_t pack_term(tp_layout layout, const int64_t extents[TPI_AXES], tpi_tensor *term) {
    term->layout = extents[TPI_C] == 1 ? TP_NCSP : layout;
    term->block = tpi_layout_block(term->layout);
    return tpi_tensor_pack(term, extents) / tpi_type_bytes(term->type);
}

/* The workspace holds the totals, and then the gathered terms. Those of f64 go half as many
 * at a time, which does not change their order. */
int64_t tpi_sum_workspace(tp_layout layout, const int64_t extents[TPI_AXES], bool at_worst) {
    const int64_t length = pack_term(layout, extents, &(tpi_tensor){.type = TP_F32});
    if (!at_worst) return tpi_mul_saturated(length, sizeof(double) + sizeof(float));
    const int64_t gathered = tpi_max(tpi_mul_saturated(length, TPI_TERMS), GATHERED_ELEMENTS);
    return tpi_add_saturated(tpi_mul_saturated(length + TPI_MAX_LANES, sizeof(double)),
                             tpi_mul_saturated(gathered, sizeof(float)));
}

static bool has_dense_terms(const tpi_tensor *source, const tpi_tensor *term, const tpi_box *box) {
    bool dense = source->block == term->block;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const int64_t step = axis == TPI_C ? term->block : 1;
        dense &= tpi_box_extent(box, axis) <= step || source->strides[axis] == term->strides[axis];
    }
    return dense;
}

static void sum_gathered(tpi_target target, double *totals, tpi_view gathered, int64_t length,
                         const tpi_view *source, int axis) {
    const int64_t terms = source->tensor.dims[axis], size = tpi_type_bytes(source->tensor.type),
                  step = length * size;
    const int64_t at_once =
        tpi_max(GATHERED_ELEMENTS / length / TPI_TERMS, 1) * TPI_TERMS * 4 / size;
    gathered.tensor.dims[axis] = terms;
    gathered.tensor.strides[axis] = step;
    /* No copy writes the padding of a block. */
    if (gathered.tensor.block > 1)
        memset(gathered.data, 0, (size_t)(tpi_min(at_once, terms) * step));
    for (int64_t first = 0; first < terms; first += at_once) {
        const int64_t count = tpi_min(at_once, terms - first);
        gathered.held.begin[axis] = first, gathered.held.end[axis] = first + count;
        tpi_reorder_run(target, &gathered, source, &gathered.held);
        tpi_reduce_tables[target]->add_terms(totals, source->tensor.type, gathered.data, count,
                                             step, length);
    }
}

/* Terms meet in f32 at first, where a part of a finite sum may overflow. Such totals are added
 * again in f64. */
static void redo_overflows(double *totals, const tpi_view *term, const tpi_view *source, int axis) {
    int64_t at[TPI_AXES], from[TPI_AXES];
    memcpy(at, term->held.begin, sizeof at);
    do {
        double *total = &totals[(tpi_view_at(term, at) - term->data) / (int64_t)sizeof(float)];
        if (isfinite(*total)) continue;
        memcpy(from, at, sizeof from);
        for (*total = 0; from[axis] < source->tensor.dims[axis]; from[axis]++)
            *total += *(const float *)tpi_view_at(source, from);
    } while (tpi_box_advance(&term->held, at, tpi_fastest_first(false), 0));
}

void tpi_sum_run(tpi_target target, tp_layout layout, const tpi_view *result,
                 const tpi_view *source, const tpi_sum_op *op, const tpi_box *box,
                 void *workspace) {
    const int axis = op->axis;
    int64_t extents[TPI_AXES];
    for (int i = 0; i < TPI_AXES; i++) extents[i] = tpi_box_extent(box, i);
    tpi_view term = {.held = *box, .tensor = result->tensor};
    const int64_t length = pack_term(layout, extents, &term.tensor);
    double *totals = memset(workspace, 0, (size_t)(length + TPI_MAX_LANES) * sizeof *totals);
    float *floats = (float *)(totals + length + TPI_MAX_LANES);
    term.data = (char *)floats;
    (void)tpi_take_fp_flag(FE_OVERFLOW);
    if (has_dense_terms(&source->tensor, &term.tensor, box)) {
        tpi_reduce_tables[target]->add_terms(
            totals, source->tensor.type, tpi_view_at(source, box->begin), source->tensor.dims[axis],
            source->tensor.strides[axis], length);
    } else {
        sum_gathered(target, totals, term, length, source, axis);
    }
    if (term.tensor.type == TP_F32 && tpi_take_fp_flag(FE_OVERFLOW))
        redo_overflows(totals, &term, source, axis);
    /* The fixed count of the inner loops lets compilers vectorize them. */
    const double count = (double)source->tensor.dims[axis];
    for (int64_t at = 0; op->is_mean && at < length; at += TPI_MAX_LANES)
        for (int i = 0; i < TPI_MAX_LANES; i++) totals[at + i] /= count;
    if (term.tensor.type == TP_F64) {
        term.data = (char *)totals;
    } else {
        for (int64_t at = 0; at < length; at += TPI_MAX_LANES)
            for (int i = 0; i < TPI_MAX_LANES; i++) floats[at + i] = (float)totals[at + i];
    }
    tpi_reorder_run(target, result, &term, box);
}
