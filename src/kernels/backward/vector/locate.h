/* From indices to the places of their cells, for the scatter. All of the arithmetic is exact. */
#include "src/kernels/backward/table.h"
#include "src/kernels/simd.h"

/* One entry of a tpi_digit's arrays, or one for each lane. */
typedef struct {
    vf low, count, base;
} digit_range;

typedef struct {
    vf radix, middle, reciprocal;
} divider;

typedef struct {
    vf place;
    vmask valid;
} located;

INLINE digit_range range_at(const tpi_digit *digit, int64_t o, bool each_lane) {
    if (each_lane) {
        return (digit_range){vf_load(digit->low + o), vf_load(digit->count + o),
                             vf_load(digit->base + o)};
    }
    return (digit_range){vf_splat(digit->low[o]), vf_splat(digit->count[o]),
                         vf_splat(digit->base[o])};
}

INLINE divider divider_of(const tpi_digit *digit) {
    const float radix = digit->radix;
    return (divider){vf_splat(radix), vf_splat((radix - 1) / 2), vf_splat(1 / radix)};
}

/* Removes the number's lowest digit, and returns it. */
INLINE vf take_digit(vf *number, divider by) {
    const vf all = *number;
    *number = vf_round((all - by.middle) * by.reciprocal);
    return vf_mul_add(*number, -by.radix, all);
}

INLINE located add_digit(located so_far, vf digit, digit_range range, float step) {
    const vf t = digit - range.low;
    const vmask within = mask_and(vf_ge(t, vf_splat(0)), vf_gt(range.count, t));
    return (located){vf_mul_add(t, vf_splat(step), so_far.place + range.base),
                     mask_and(so_far.valid, within)};
}

/* What the indices of one vector are held against. */
typedef struct {
    digit_range depth, height, width;
    divider first, second;
} frame;

/* The pixel that each index names. Unless `deep`, the depth has no digit, and every window holds
 * the box's one depth. */
INLINE located locate_pixels(bool deep, const tpi_locator *l, const frame *f,
                             const float *indices) {
    vf rest = vf_from_int((vi)vf_load(indices));
    const vf fast = take_digit(&rest, f->first);
    const vf middle = deep ? take_digit(&rest, f->second) : rest;
    located at = {deep ? vf_splat(0) : f->depth.base, vi_eq(vi_splat(0), vi_splat(0))};
    at = add_digit(at, middle, f->height, l->digits[TPI_HEIGHT].step);
    if (deep) at = add_digit(at, l->reversed ? fast : rest, f->depth, l->digits[TPI_DEPTH].step);
    return add_digit(at, deep && l->reversed ? rest : fast, f->width, l->digits[TPI_WIDTH].step);
}

INLINE void locate_rows(bool deep, bool along_width, const tpi_locator *locator,
                        const float *indices, float *places) {
    const tpi_locator l = *locator;
    frame f = {.depth = range_at(&l.digits[TPI_DEPTH], 0, false),
               .first = divider_of(&l.digits[l.reversed ? TPI_DEPTH : TPI_WIDTH]),
               .second = divider_of(&l.digits[TPI_HEIGHT])};
    const vf iota = vf_from_int(vi_iota()), nowhere = iota + l.nowhere;
    const int64_t runs = along_width ? 1 : l.columns, length = along_width ? l.columns : l.lanes;
    for (int64_t y = 0; y < l.rows; y++) {
        f.height = range_at(&l.digits[TPI_HEIGHT], y, false);
        for (int64_t x = 0; x < runs; x++, indices += length, places += length) {
            for (int64_t i = 0; i < length; i += LANES) {
                f.width = range_at(&l.digits[TPI_WIDTH], along_width ? i : x, along_width);
                located at = locate_pixels(deep, &l, &f, indices + i);
                if (!along_width)
                    at.place = vf_mul_add(at.place, vf_splat((float)l.lanes), iota + (float)i);
                vf_store(places + i, (vf)vf_to_int(vf_select(at.valid, at.place, nowhere)));
            }
        }
    }
}

static void locate(const tpi_locator *locator, const float *indices, float *places) {
    const tpi_digit *depth = &locator->digits[TPI_DEPTH];
    const bool deep = locator->reversed || depth->radix > 1 || *depth->count == 0;
    if (locator->lanes == 1) {
        deep ? locate_rows(true, true, locator, indices, places)
             : locate_rows(false, true, locator, indices, places);
    } else {
        deep ? locate_rows(true, false, locator, indices, places)
             : locate_rows(false, false, locator, indices, places);
    }
}
