/* Two elements meet when a sum of bounded multiples of the strides hits a target. With the strides
 * in descending order, few multiples of each leave a remainder that the rest can reach. */
#include "src/base/overlap.h"

#include "src/base/strides.h"

enum { MAX_TERMS = 2 * (TPI_AXES + 1), MAX_TRIES = 1 << 20 };

/* Sums of stride * x, for 0 <= x <= max. */
typedef struct {
    int count;
    struct {
        int64_t stride, max;
    } terms[MAX_TERMS];
} lattice;

static void add_term(lattice *sums, int64_t stride, int64_t max) {
    if (stride == 0 || max == 0) return;
    int at = 0;
    while (at < sums->count && sums->terms[at].stride > stride) at++;
    if (at < sums->count && sums->terms[at].stride == stride) {
        sums->terms[at].max = tpi_add_saturated(sums->terms[at].max, max);
        return;
    }
    for (int i = sums->count++; i > at; i--) sums->terms[i] = sums->terms[i - 1];
    sums->terms[at].stride = stride;
    sums->terms[at].max = max;
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_TERMS deep
static bool reaches(const lattice *sums, int first, int64_t target, int *tries) {
    if (first == sums->count) return target == 0;
    int64_t stride = sums->terms[first].stride, rest = 0, divisor = stride;
    for (int i = first + 1; i < sums->count; i++) {
        rest =
            tpi_add_saturated(rest, tpi_mul_saturated(sums->terms[i].stride, sums->terms[i].max));
        divisor = tpi_gcd(sums->terms[i].stride, divisor);
    }
    if (target % divisor != 0) return false;
    int64_t min = tpi_max(tpi_ceil_div(target - rest, stride), 0);
    for (int64_t x = tpi_min(target / stride, sums->terms[first].max); x >= min; x--) {
        if (++*tries > MAX_TRIES || reaches(sums, first + 1, target - x * stride, tries))
            return true;
    }
    return false;
}

/* The offsets of a tensor's pieces of `unit` bytes. */
static void add_tensor(lattice *sums, const tpi_tensor *tensor, int64_t unit) {
    if (tensor->layout != TP_STRIDED) {
        add_term(sums, unit, tpi_tensor_span(tensor) / unit - 1);
        return;
    }
    add_term(sums, unit, tpi_type_bytes(tensor->type) / unit - 1);
    const tpi_tensor ascending = tpi_ascending(tensor);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        add_term(sums, ascending.strides[axis], tensor->dims[axis] - 1);
    }
}

bool tpi_views_overlap(const tpi_tensor *a, const void *a_data, const tpi_tensor *b,
                       const void *b_data) {
    uintptr_t a_begin = (uintptr_t)a_data, a_end = a_begin + (uintptr_t)tpi_tensor_span(a);
    uintptr_t b_begin = (uintptr_t)b_data, b_end = b_begin + (uintptr_t)tpi_tensor_span(b);
    if (a_begin == a_end || b_begin == b_end || a_end <= b_begin || b_end <= a_begin) return false;
    if (b_end - a_begin > INT64_MAX) return true;

    /* An offset forward from a's first piece meets one backward from b's last. */
    int64_t unit = tpi_min(tpi_type_bytes(a->type), tpi_type_bytes(b->type));
    lattice sums = {0};
    add_tensor(&sums, a, unit);
    add_tensor(&sums, b, unit);
    int tries = 0;
    return reaches(&sums, 0, (int64_t)(b_end - a_begin) - unit, &tries);
}

bool tpi_overlaps_itself(const tpi_tensor *given) {
    const tpi_tensor ascending = tpi_ascending(given), *tensor = &ascending;
    if (tpi_tensor_elements(tensor) == 0) return false;
    /* Two elements first differ along some axis, by at least 1, and by anything along the rest. */
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (tensor->dims[axis] == 1) continue;
        lattice sums = {0};
        add_term(&sums, tensor->strides[axis], tensor->dims[axis] - 2);
        int64_t target = -tensor->strides[axis];
        for (int later = axis + 1; later < TPI_AXES; later++) {
            int64_t max = tensor->dims[later] - 1;
            add_term(&sums, tensor->strides[later], tpi_mul_saturated(max, 2));
            target += tensor->strides[later] * max;
        }
        int tries = 0;
        if (target >= 0 && reaches(&sums, 0, target, &tries)) return true;
    }
    return false;
}
