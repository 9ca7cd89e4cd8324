/* The second half of a long reduction, which makes each result of its window's partials. */
#include <math.h>
#include <string.h>

#include "src/kernels/fixed/reduce.h"
#include "src/kernels/fixed/reduce_batch.h"

/* Integers outgrow the 53 bits of an f64, so they have a total of their own. */
typedef struct {
    double real;
    int64_t integer;
    int32_t tap; /* as a winner has it */
} window_total;

static void take_winner(const tpi_chunked_op *op, const char *partial, window_total *total) {
    tpi_winner winner;
    float real;
    memcpy(&winner, partial, sizeof winner);
    memcpy(&real, &winner.value, sizeof real);
    const double x = tpi_type_is_integer(op->type) ? (double)winner.value : real;
    if (x > total->real || (x == total->real && winner.tap < total->tap))
        total->real = x, total->integer = winner.value, total->tap = winner.tap;
}

static window_total combine_window(const tpi_chunked_op *op, const tpi_view *partials,
                                   const int64_t counts[TPI_AXES], const int64_t output[TPI_AXES]) {
    const bool is_max = op->pool.kind == TP_POOL_MAX, of_integers = tpi_type_is_integer(op->type);
    window_total total = {is_max ? -INFINITY : 0, is_max ? INT64_MIN : 0, INT32_MAX};
    tpi_box rows;
    int64_t at[TPI_AXES];
    int along = TPI_N;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        at[axis] = rows.begin[axis] = output[axis] * counts[axis];
        rows.end[axis] = at[axis] + counts[axis];
        if (counts[axis] > counts[along]) along = axis;
    }
    rows.end[along] = at[along] + 1;
    do {
        const char *row = tpi_view_at(partials, at);
        for (int64_t i = 0; i < counts[along]; i++) {
            double x;
            int64_t integer;
            const char *partial = row + i * partials->tensor.strides[along];
            memcpy(&x, partial, sizeof x);
            memcpy(&integer, partial, sizeof integer);
            if (op->has_indices) {
                take_winner(op, partial, &total);
            } else if (of_integers) {
                total.integer = is_max ? tpi_max(total.integer, integer)
                                       : (int64_t)((uint64_t)total.integer + (uint64_t)integer);
            } else if (is_max) {
                if (x > total.real || isnan(x)) total.real = x;
            } else {
                total.real += x;
            }
        }
    } while (tpi_box_advance(&rows, at, tpi_fastest_first(false), 0));
    if (total.tap < 0) total.real = NAN, total.tap = ~total.tap;
    return total;
}

void tpi_combine_chunks(const tpi_chunked_op *op, const tpi_view *result, const tpi_view *indices,
                        const tpi_view *partials, const tpi_box *box) {
    const bool is_max = op->pool.kind == TP_POOL_MAX;
    const tp_type type = result->tensor.type;
    int64_t at[TPI_AXES], counts[TPI_AXES];
    memcpy(at, box->begin, sizeof at);
    for (int axis = 0; axis < TPI_AXES; axis++) counts[axis] = tpi_chunk_count(op, axis);
    do {
        const window_total total = combine_window(op, partials, counts, at);
        int64_t divisor = 1;
        for (int i = 0; !is_max && i < TPI_SPATIAL; i++)
            divisor *= tpi_pool_divisor(&op->pool, i, at[TPI_D + i]);
        /* A long window has too many taps for indices of u8. */
        if (indices) *(int32_t *)tpi_view_at(indices, at) = total.tap;
        void *to = tpi_view_at(result, at);
        if (tpi_type_is_float(op->type)) {
            const double mean = total.real / (double)divisor;
            if (type == TP_F64) *(double *)to = mean;
            if (type == TP_F32) *(float *)to = (float)mean;
        } else if (!is_max) {
            tpi_store_quotient(to, type, total.integer, divisor);
        } else if (tpi_type_bytes(type) == 8) {
            *(int64_t *)to = total.integer ^ (type == TP_U64 ? INT64_MIN : 0);
        } else {
            *(int32_t *)to = (int32_t)total.integer ^ (type == TP_U32 ? INT32_MIN : 0);
        }
    } while (tpi_box_advance(box, at, tpi_fastest_first(false), 0));
}
