/* An average along a strip, at a cost that does not grow with the width of its windows. */
#include "src/kernels/backward/vector/strip.h"
#include "src/kernels/wide.h"

/* Each window's shares, summed over its rows, and then zeros up to `steps`. */
INLINE void sum_shares(rolled shape, const tpi_roll *r, const strip *s, vf *shares, int64_t steps) {
    const int64_t windows = r->windows;
    for (int64_t i = 0; i < s->count; i++) {
        const char *value = s->values + s->sources[i].value;
        const char *scale = s->indices + s->sources[i].index;
        for (int64_t x = 0; i == 0 && x < windows; x++)
            shares[x] = share_at(shape, s, value + x * s->value_pixel, scale + 4 * x);
        if (i == 0) continue;
#pragma GCC unroll 2
        for (int64_t x = 0; x < windows; x++)
            shares[x] += share_at(shape, s, value + x * s->value_pixel, scale + 4 * x);
    }
    for (int64_t x = windows; x < steps; x++) shares[x] = vf_held(vf_splat(0));
}

/* A running sum, of which only one member is used. */
typedef struct {
    vf f32;
    f64_total f64;
} running_sum;

INLINE vf add_share(bool in_f64, running_sum *sum, vf share) {
    if (!in_f64) return sum->f32 += share;
    return total_rounded(sum->f64 = total_plus(sum->f64, share));
}

/* A run of windows is the tail of one block and the head of the next. Blocks are fixed in the whole
 * row, so that the box does not change the bits. */
INLINE void scan_shares(rolled shape, bool in_f64, const tpi_roll *r, const strip *s) {
    const int64_t run = r->kernel / s->stride, longer = r->kernel % s->stride;
    const int64_t steps = tpi_ceil_div(s->columns - r->first, s->stride);
    vf *shares = (vf *)r->sums + run, *tails = shares + steps + run;
    for (int64_t i = 1; i <= run; i++) shares[-i] = vf_held(vf_splat(0));
    sum_shares(shape, r, s, shares, steps);
    const int64_t first = -(r->first_window % run);
    for (int64_t block = first - run; run > 1 && block + run < steps; block += run) {
        running_sum tail = {0};
        for (int64_t i = block + run - 1; i > tpi_max(block, -run); i--)
            tails[i] = add_share(in_f64, &tail, shares[i]);
    }
    running_sum head = {0};
    for (int64_t i = 0, x = r->first, left = run + first; i < steps; i++, x += s->stride) {
        vf sum = add_share(in_f64, &head, shares[i]);
        if (--left) {
            sum += tails[i - run + 1];
        } else {
            left = run, head = (running_sum){0};
        }
        if (s->far) fetch_ahead(shape, s, i * s->value_pixel, 0);
        const vi bits = pack(shape.type, sum, OWN_TERMS);
        if (s->stride == 1) {
            put_pixel(shape, s, s->far, x, bits);
            continue;
        }
        if (longer)
            put_repeated(shape, s, x, longer, pack(shape.type, sum + shares[i - run], OWN_TERMS),
                         (vtaps){0});
        put_repeated(shape, s, x + longer, s->stride - longer, bits, (vtaps){0});
    }
}

INLINE void roll_scan(rolled shape, const tpi_roll *r, const strip *s) {
    if (r->most_sources + r->kernel / s->stride <= TPI_MAX_ADDITIONS) {
        scan_shares(shape, false, r, s);
    } else {
        scan_shares(shape, true, r, s);
    }
}
