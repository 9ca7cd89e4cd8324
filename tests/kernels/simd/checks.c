/* Each word of simd.h and lanes.h against plain C, on one target. */
#include <criterion/criterion.h>

#include "src/base/checked.h"
#include "src/kernels/lanes.h"
#include "tests/support/buffer.h"
#include "tests/support/random.h"

static void require(bool ok, const char *what, int lane) {
    if (!ok) cr_assert_fail("%s: %s fails at lane %d", TPI_SIMD_HEADER, what, lane);
}

/* The condition holds for each i below `count`. */
#define EACH(count, condition)                                                                     \
    for (int i = 0; i < (count); i++) require(condition, #condition, i)
#define EACH_LANE(condition) EACH(LANES, condition)

typedef union {
    vf f;
    vi i;
    int8_t s8[VECTOR_BYTES];
    uint8_t u8[VECTOR_BYTES];
    int16_t s16[VECTOR_BYTES / 2];
    uint16_t u16[VECTOR_BYTES / 2];
} vector;

static bool same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}
static bool holds(vmask mask, int lane) { return vi_select(mask, vi_splat(1), vi_splat(0))[lane]; }
static vector of_ints(vi x) { return (vector){.i = x}; }
static vector of_floats(vf x) { return (vector){.f = x}; }

static vector draw_vector(random_source *source) {
    vector x = {0};
    for (int i = 0; i < LANES; i++) {
        x.i[i] = (int32_t)random_bits(source);
        if (random_percent(source, 35)) x.f[i] = (float)random_int(source, -1200, 1200) / 4;
        if (random_percent(source, 85)) continue;
        x.f[i] = RANDOM_PICK(source, float, NAN, -NAN, INFINITY, -INFINITY, 0, -0.0F, 0.5F, -0.5F,
                             0x1p-149F, 0x1p23F - 0.5F, 0x1p23F + 1, 0x1p31F, -0x1p31F, 65520);
    }
    return x;
}

static void check_masks(vf a, vf b) {
    vmask greater = vf_gt(a, b), negative = vi_gt(vi_splat(0), (vi)a);
    EACH_LANE(holds(greater, i) == (a[i] > b[i]));
    EACH_LANE(holds(vf_ge(a, b), i) == (a[i] >= b[i]));
    EACH_LANE(holds(vf_eq(a, b), i) == (a[i] == b[i]));
    EACH_LANE(holds(vf_unordered(a, b), i) == isunordered(a[i], b[i]));
    EACH_LANE(holds(vf_is_nan(a), i) == !!isnan(a[i]));
    EACH_LANE(holds(vi_gt((vi)a, (vi)b), i) == (((vi)a)[i] > ((vi)b)[i]));
    EACH_LANE(holds(vi_eq((vi)a, (vi)b), i) == (((vi)a)[i] == ((vi)b)[i]));
    EACH_LANE(holds(mask_and(greater, negative), i) == (a[i] > b[i] && signbit(a[i])));
    EACH_LANE(holds(mask_or(greater, negative), i) == (a[i] > b[i] || signbit(a[i])));
    EACH(LANES + 1, mask_any(vi_eq(vi_iota(), vi_splat(i))) == (i < LANES));
    EACH_LANE(((vi)vf_select(greater, a, b))[i] == ((vi)(a[i] > b[i] ? a : b))[i]);
}

static void check_floats(vf a, vf b, vf c) {
    EACH_LANE(same(vf_splat(a[0])[i], a[0]));
    EACH_LANE(same(vf_max(a, b)[i], a[i] > b[i] ? a[i] : b[i]));
    EACH_LANE(isunordered(a[i], b[i]) ? isnan(vf_max_or_nan(a, b)[i])
                                      : vf_max_or_nan(a, b)[i] == fmaxf(a[i], b[i]));
    EACH_LANE(same(vf_min(a, b)[i], a[i] < b[i] ? a[i] : b[i]));
    EACH_LANE(same(vf_abs(a)[i], fabsf(a[i])));
    EACH_LANE(same(vf_sqrt(a)[i], sqrtf(a[i])));
    EACH_LANE(same(vf_round(a)[i], rintf(a[i])));
    EACH_LANE(!(a[i] >= -0x1p31F && a[i] < 0x1p31F) || vf_to_int(a)[i] == lrintf(a[i]));
    EACH_LANE(same(vf_from_int((vi)a)[i], (float)((vi)a)[i]));
    vf sum = vf_mul_add(a, b, c);
    EACH_LANE(same(sum[i], HAS_FMA ? fmaf(a[i], b[i], c[i]) : a[i] * b[i] + c[i]));
}

static void check_doubles(vd a, vd b, vd c) {
    EACH(LANES / 2, same(vd_sqrt(a)[i], sqrt(a[i])));
#if HAS_FMA
    EACH(LANES / 2, same(vd_mul_add(a, b, c)[i], fma(a[i], b[i], c[i])));
#endif
#ifdef HAS_MAXIMUM
    EACH(LANES / 2, isunordered(a[i], b[i]) ? isnan(vd_maximum(a, b)[i])
                                            : vd_maximum(a, b)[i] == fmax(a[i], b[i]));
#endif
    (void)b, (void)c;
}

static void check_integers(vector a, vector b) {
    EACH_LANE(vi_max(a.i, b.i)[i] == tpi_max(a.i[i], b.i[i]));
    EACH_LANE(vi_min(a.i, b.i)[i] == tpi_min(a.i[i], b.i[i]));
    EACH(VECTOR_BYTES, of_ints(max_s8(a.i, b.i)).s8[i] == tpi_max(a.s8[i], b.s8[i]));
    EACH(VECTOR_BYTES, of_ints(max_u8(a.i, b.i)).u8[i] == tpi_max(a.u8[i], b.u8[i]));
    EACH(2 * LANES, of_ints(max_s16(a.i, b.i)).s16[i] == tpi_max(a.s16[i], b.s16[i]));
    EACH_LANE(widen_u8(a.i)[i] == a.u8[i]);
    EACH_LANE(widen_s8(a.i)[i] == a.s8[i]);
    EACH_LANE(widen_u16(a.i)[i] == a.u16[i]);
    EACH_LANE(of_ints(narrow_8(a.i & 0xff)).u8[i] == (uint8_t)a.i[i]);
    EACH_LANE(of_ints(narrow_16(a.i & 0xffff)).u16[i] == (uint16_t)a.i[i]);
}

static void check_shuffles(vector a, vector b) {
    int32_t both[2 * LANES];
    memcpy(both, &a, sizeof a);
    memcpy(both + LANES, &b, sizeof b);
    EACH_LANE(vi_iota()[i] == i);
    EACH_LANE(((vi)vf_even(a.f, b.f))[i] == both[2 * i]);
    EACH_LANE(((vi)vf_odd(a.f, b.f))[i] == both[2 * i + 1]);
    EACH_LANE(((vi)vf_zip_low(a.f, b.f))[i] == both[i % 2 * LANES + i / 2]);
    EACH_LANE(((vi)vf_zip_high(a.f, b.f))[i] == both[i % 2 * LANES + (LANES + i) / 2]);
    vi lanes = b.i & (LANES - 1);
    EACH_LANE(((vi)vf_permute(a.f, lanes))[i] == a.i[lanes[i]]);
    const vu8 indices = (vu8)b.i & (0x80 | (GROUP_BYTES - 1));
    const vu8 found = look_up_bytes((vu8)a.i, indices);
    EACH(VECTOR_BYTES, found[i] == (indices[i] & 0x80 ? 0 : a.u8[(i & -GROUP_BYTES) + indices[i]]));
}

static void check_quad_zips(vector a, vector b, int size) {
    vector low = of_ints(quad_zip_low(a.i, b.i, size)),
           high = of_ints(quad_zip_high(a.i, b.i, size));
    for (int i = 0; i < VECTOR_BYTES; i++) {
        int element = i % 16 / size, from = i / 16 * 16 + element / 2 * size + i % size;
        const uint8_t *source = element % 2 ? b.u8 : a.u8;
        require(low.u8[i] == source[from] && high.u8[i] == source[from + 8], "quad zips", i);
    }
}

static void check_transpose(random_source *source) {
    vf before[LANES], after[LANES];
    for (int i = 0; i < LANES; i++) before[i] = after[i] = draw_vector(source).f;
    vf_transpose(after);
    EACH(LANES * LANES, ((vi)after[i / LANES])[i % LANES] == ((vi)before[i % LANES])[i / LANES]);
}

/* Room for n elements, between guards. */
static buffer guarded(random_source *source, tp_type type, int64_t n) {
    return buffer_create(&(tp_tensor){.type = type, .rank = 3, .dims = {1, 1, n}},
                         RANDOM_PICK(source, buffer_placement, AGAINST_END, AGAINST_START));
}

/* Leaves the buffer as it was made, unless bytes around it were written. */
static void require_no_stray_write(buffer *b, int garbage) {
    memset(b->data, garbage, b->bytes);
    require(!buffer_find_write(b).text[0], "a store's bounds", (int)b->bytes);
    buffer_destroy(b);
}

INLINE void check_bytes(random_source *source, vector x, int n) {
    buffer b = guarded(source, TP_U8, n);
    int garbage = b.data[0];
    store_bytes(b.data, x.i, n);
    EACH(n, b.data[i] == x.u8[i]);
    vector loaded = of_ints(load_bytes(b.data, n));
    EACH(VECTOR_BYTES, loaded.u8[i] == (i < n ? x.u8[i] : 0));
    require_no_stray_write(&b, garbage);
}

static void check_quads(random_source *source, int n, int stride) {
    buffer b = guarded(source, TP_U8, (VECTOR_BYTES / 16 - 1) * stride + n);
    for (size_t i = 0; i < b.bytes; i++) b.data[i] = (uint8_t)random_bits(source);
    vector loaded = of_ints(load_quads((const char *)b.data, stride, n));
    EACH(VECTOR_BYTES, loaded.u8[i] == (i % 16 < n ? b.data[i / 16 * stride + i % 16] : 0));
    buffer_destroy(&b);
}

static void check_quad_stores(random_source *source, vector x, int n, int stride) {
    buffer b = guarded(source, TP_U8, (VECTOR_BYTES / 16 - 1) * stride + n);
    int garbage = b.data[0];
    store_quads((char *)b.data, stride, x.i, n);
    EACH((int)b.bytes,
         b.data[i] == (i % stride < n ? x.u8[i / stride * 16 + i % stride] : garbage));
    require_no_stray_write(&b, garbage);
}

static void check_type(random_source *source, vf x, tp_type type, int n) {
    buffer b = guarded(source, type, n);
    int garbage = b.data[0];
    int64_t size = tpi_type_bytes(type);
    store_floats(type, b.data, x, n);
    EACH(n, same(ref_load(type, b.data + i * size), ref_round(x[i], type, TP_OVERFLOW_SPECIAL)));
    memcpy(b.data, of_floats(x).u8, b.bytes);
    if (tpi_type_is_float(type)) {
        EACH(n, same(load_floats(type, b.data, n)[i], ref_load(type, b.data + i * size)));
    } else {
        const tp_type loaded = type == TP_S16 ? TP_U16 : type;
        EACH(n, load_ints(type, b.data, n)[i] == ref_load(loaded, b.data + i * size));
    }
    require_no_stray_write(&b, garbage);
}

void TARGET_SYMBOL(check_vocabulary)(random_source *source) {
    vector a = draw_vector(source), b = draw_vector(source);
    check_masks(a.f, b.f);
    check_floats(a.f, b.f, draw_vector(source).f);
    check_doubles((vd)a.i, (vd)b.i, (vd)draw_vector(source).i);
    check_integers(a, b);
    check_shuffles(a, b);
    check_quad_zips(a, b, 1 << random_int(source, 0, 3));
    check_transpose(source);
    check_bytes(source, a, (int)random_int(source, 1, VECTOR_BYTES));
    /* Constant lengths take paths of their own. */
    check_bytes(source, a, VECTOR_BYTES);
    check_bytes(source, a, VECTOR_BYTES / 2);
    check_bytes(source, a, VECTOR_BYTES / 4);
    check_quads(source, (int)random_int(source, 1, 16), (int)random_int(source, 0, 40));
    check_quad_stores(source, a, (int)random_int(source, 1, 16), (int)random_int(source, 16, 40));
    static const tp_type types[] = {TP_F32, TP_BF16, TP_F16, TP_S8, TP_U8, TP_S16, TP_U16};
    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        check_type(source, a.f, types[i], (int)random_int(source, 1, LANES));
}
