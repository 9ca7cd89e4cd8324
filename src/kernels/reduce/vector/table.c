#include "src/kernels/reduce/table.h"

#include <math.h>

#include "src/kernels/lanes.h"
#include "src/kernels/wide.h"

/* A column is n <= LANES elements of each of `count` segments. The count is 1 or TPI_TREE. */
typedef struct {
    tp_type type;
    const char *from;
    int64_t step, n;
    int count;
} column;

/* Integers keep their bits. */
INLINE vf load(column c, int segment) {
    const char *from = c.from + segment * c.step;
    return tpi_type_is_integer(c.type) ? (vf)load_ints(c.type, from, c.n)
                                       : load_floats(c.type, from, c.n);
}

INLINE void add_integers(double *totals, vi x) {
    const wide widened = WIDEN_INTS(x);
    f64_total term, total = total_load(totals);
    memcpy(&term, &widened, sizeof term);
    total_store(totals, (f64_total){total.low + term.low, total.high + term.high});
}

INLINE void sum_integers(double *totals, column c) {
    vi sum = vi_splat(0);
    UNROLLED
    for (int i = 0; i < c.count; i++) {
        if (c.type == TP_S32) {
            add_integers(totals, (vi)load(c, i));
        } else {
            sum += (vi)load(c, i);
        }
    }
    if (c.type != TP_S32) add_integers(totals, sum);
}

/* A larger tree may have overflowed, or its rounding may carry the whole sum out of f32's range. */
static const float max_tree = 0x1p64F;

/* A lane whose tree is too large, or NaN, takes its terms one by one. */
static __attribute__((noinline)) void add_large_terms(double *totals, column c, vf tree) {
    const vmask is_small = vf_ge(vf_splat(max_tree), vf_abs(tree));
    add_to_doubles(totals, vf_select(is_small, tree, vf_splat(0)));
    for (int i = 0; i < TPI_TREE; i++)
        add_to_doubles(totals, vf_select(is_small, vf_splat(0), load(c, i)));
}

INLINE void sum_floats(double *totals, column c) {
    if (c.count == 1) {
        add_to_doubles(totals, load(c, 0));
        return;
    }
    const vf tree = ((load(c, 0) + load(c, 1)) + (load(c, 2) + load(c, 3))) +
                    ((load(c, 4) + load(c, 5)) + (load(c, 6) + load(c, 7)));
    if (__builtin_expect(mask_any(vi_gt((vi)vf_abs(tree), (vi)vf_splat(max_tree))), 0)) {
        add_large_terms(totals, (column){c.type, c.from, c.step, c.n, c.count}, tree);
    } else {
        add_to_doubles(totals, tree);
    }
}

INLINE void max_integers(int32_t *totals, column c) {
    vi best = (vi)load(c, 0);
    UNROLLED
    for (int i = 1; i < c.count; i++) best = vi_max(best, (vi)load(c, i));
    store_bytes(totals, vi_max(best, load_bytes(totals, 4 * c.n)), 4 * c.n);
}

/* vf_max skips a tap that is NaN, and keeps a total that is. */
INLINE void max_floats(float *totals, column c, tp_nan_rule nan) {
    vf total = (vf)load_bytes(totals, 4 * c.n), best = vf_splat(-INFINITY);
    vmask has_nan = vf_is_nan(total);
    UNROLLED
    for (int i = 0; i < c.count; i += 2) {
        const vf a = load(c, i), b = c.count > 1 ? load(c, i + 1) : a;
        best = vf_max(b, vf_max(a, best));
        has_nan = mask_or(has_nan, vf_unordered(a, b));
    }
    total = vf_max(best, total);
    if (nan == TP_NAN_PROPAGATE) total = vf_select(has_nan, vf_splat(NAN), total);
    store_bytes(totals, (vi)total, 4 * c.n);
}

/* This one takes a whole vector of bytes from each segment, and widens only their maxima. */
INLINE void max_bytes(int32_t *totals, column c) {
    vi best = load_bytes(c.from, VECTOR_BYTES);
    UNROLLED
    for (int i = 1; i < c.count; i++) {
        const vi next = load_bytes(c.from + i * c.step, VECTOR_BYTES);
        best = c.type == TP_S8 ? max_s8(best, next) : max_u8(best, next);
    }
    UNROLLED
    for (int64_t at = 0; at < VECTOR_BYTES; at += LANES)
        max_integers(totals + at, (column){c.type, (const char *)&best + at, 0, LANES, 1});
}

INLINE void reduce_column(void *totals, int64_t at, column c, bool is_max, tp_nan_rule nan) {
    c.from += at * tpi_type_bytes(c.type);
    if (!is_max && tpi_type_is_integer(c.type)) {
        sum_integers((double *)totals + at, c);
    } else if (!is_max) {
        sum_floats((double *)totals + at, c);
    } else if (tpi_type_is_integer(c.type)) {
        max_integers((int32_t *)totals + at, c);
    } else {
        max_floats((float *)totals + at, c, nan);
    }
}

INLINE void reduce_columns(void *totals, int64_t length, column c, bool is_max, tp_nan_rule nan) {
    int64_t at = 0;
    for (; is_max && tpi_type_bytes(c.type) == 1 && at + VECTOR_BYTES <= length; at += VECTOR_BYTES)
        max_bytes((int32_t *)totals + at, (column){c.type, c.from + at, c.step, LANES, c.count});
    for (; at + LANES <= length; at += LANES) reduce_column(totals, at, c, is_max, nan);
    c.n = length - at;
    if (c.n > 0) reduce_column(totals, at, c, is_max, nan);
}

INLINE void reduce_segments(void *totals, tpi_segments all, tp_type type, bool is_max,
                            tp_nan_rule nan) {
    int64_t i = 0;
    for (; i + TPI_TREE <= all.count; i += TPI_TREE) {
        const column tree = {type, all.first + i * all.step, all.step, LANES, TPI_TREE};
        reduce_columns(totals, all.length, tree, is_max, nan);
    }
    for (; i < all.count; i++) {
        const column lone = {type, all.first + i * all.step, 0, LANES, 1};
        reduce_columns(totals, all.length, lone, is_max, nan);
    }
}

static void add_totals(double *totals, const double *others, int64_t count) {
    int64_t i = 0;
    for (; i + LANES / 2 <= count; i += LANES / 2)
        *(unaligned_half *)(totals + i) += *(const unaligned_half *)(others + i);
    for (; i < count; i++) totals[i] += others[i];
}

#define EACH_TYPE(X) X(F32) X(BF16) X(F16) X(S32) X(S8) X(U8)
#define KERNEL(name, TYPE, is_max)                                                                 \
    static void name##_##TYPE(void *totals, const tpi_segments *segments, tp_nan_rule nan) {       \
        reduce_segments(totals, *segments, TP_##TYPE, is_max, nan);                                \
    }
#define KERNELS(TYPE) KERNEL(sum, TYPE, false) KERNEL(max, TYPE, true)
#define ENTRIES(TYPE) .sum[TP_##TYPE] = sum_##TYPE, .max[TP_##TYPE] = max_##TYPE,

EACH_TYPE(KERNELS)

const tpi_reduce_table TARGET_SYMBOL(tpi_reduce_table) = {.add_totals = add_totals,
                                                          EACH_TYPE(ENTRIES)};
