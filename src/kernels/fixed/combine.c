/* The second half of a long reduction, which makes each result of its window's partials. */
#include <math.h>
#include <string.h>

#include "src/kernels/fixed/reduce.h"
#include "src/kernels/fixed/reduce_batch.h"

/* A sum of integers outgrows the 53 bits of an f64, so it has a total of its own. */
typedef struct {
    double real;
    uint64_t integer;
    int32_t tap; /* as a winner has it */
} window_total;

static void take_winner(const tpi_chunked_op *op, const char *partial, window_total *total) {
    tpi_winner winner;
    float real;
    memcpy(&winner, partial, sizeof winner);
    memcpy(&real, &winner.value, sizeof real);
    const double x = op->of_integers ? (double)winner.value : real;
    if (x > total->real || (x == total->real && winner.tap < total->tap))
        total->real = x, total->tap = winner.tap;
}

static window_total combine_window(const tpi_chunked_op *op, const tpi_view *partials,
                                   const int64_t counts[TPI_AXES], const int64_t output[TPI_AXES]) {
    const bool is_max = op->pool.kind == TP_POOL_MAX;
    window_total total = {is_max ? -INFINITY : 0, 0, INT32_MAX};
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
            const char *partial = row + i * partials->tensor.strides[along];
            memcpy(&x, partial, sizeof x);
            if (op->has_indices) {
                take_winner(op, partial, &total);
            } else if (is_max) {
                if (x > total.real || isnan(x)) total.real = x;
            } else if (op->of_integers) {
                total.integer += (uint64_t)(int64_t)x;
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
        if (result->tensor.type == TP_S32) {
            const int64_t whole = is_max ? (int64_t)total.real
                                         : tpi_rounded_quotient((int64_t)total.integer, divisor);
            *(int32_t *)to = (int32_t)tpi_clamp(whole, INT32_MIN, INT32_MAX);
        } else {
            const double sum =
                is_max || !op->of_integers ? total.real : (double)(int64_t)total.integer;
            *(float *)to = (float)(sum / (double)divisor);
        }
    } while (tpi_box_advance(box, at, tpi_fastest_first(false), 0));
}
