/* Runs of each type to and from f32, and of f8 to and from its keys. */
#include "src/kernels/lanes.h"
#include "src/kernels/map/tables.h"

/* Out of line, so that each kernel holds only whole vectors' code. */
static __attribute__((noinline)) void convert_tail(tpi_run_kernel kernel, void *to,
                                                   int64_t to_bytes, const void *from,
                                                   int64_t from_bytes, const tpi_map_op *op) {
    vi padded = load_bytes(from, from_bytes), result = {0};
    kernel(&result, &(const void *){&padded}, LANES, op);
    store_bytes(to, (vi)vf_load(&result), to_bytes);
}

/* The low 12 bits fold into one, where f32 would otherwise have to round. */
INLINE vf to_odd_f32(vi x) {
    vi sticky = (x | ((x & 0xfff) + 0xfff)) & ~0xfff;
    vi folded = (x & ~0x1fff) | (sticky & 0x1000);
    return vf_from_int(vi_select(vf_gt(vf_abs(vf_from_int(x)), vf_splat(0x1p23F)), folded, x));
}

#ifdef HAS_HALVES
typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));

/* Two vectors, by way of f16. e5m2 is its upper byte. e4m3 goes under the exponent's top bit, which
 * only the carry out of a NaN sets, and then lacks a factor of 2^8. */
INLINE void widen_f8_pair(tp_type type, char *to, const char *from) {
    const bool is_e5m2 = type == TP_F8_E5M2;
    halves x = (halves)widen_s8_to_16(load_bytes(from, VECTOR_BYTES / 2)) << (is_e5m2 ? 8 : 7);
    if (!is_e5m2) x ^= (x + 0x80) & 0x4000;
    const vf low = widen_f16((vi)x), high = widen_upper_f16((vi)x);
    vf_store(to, is_e5m2 ? low : low * 0x1p8F);
    vf_store(to + VECTOR_BYTES, is_e5m2 ? high : high * 0x1p8F);
}
#endif

INLINE void convert(tpi_run_kernel self, tp_type to_type, tp_type from_type, bool to_odd, char *to,
                    const char *from, int64_t n, const tpi_map_op *op) {
    int64_t to_size = tpi_type_bytes(to_type), from_size = tpi_type_bytes(from_type);
    bool saturate = op->overflow == TP_OVERFLOW_SATURATE;
#ifdef HAS_HALVES
    for (const int64_t pair = VECTOR_BYTES / 2; tpi_type_is_f8(from_type) && n >= pair;
         n -= pair, to += pair * to_size, from += pair)
        widen_f8_pair(from_type, to, from);
#endif
    for (; n >= LANES; n -= LANES, to += LANES * to_size, from += LANES * from_size) {
        vf x = to_odd ? to_odd_f32((vi)vf_load(from)) : load_floats(from_type, from, LANES);
        store_floats(to_type, to, x, LANES, saturate);
    }
    if (n) convert_tail(self, to, n * to_size, from, n * from_size, op);
}

#define CONVERT_KERNEL(name, to_type, from_type, to_odd)                                           \
    static void name(void *to, const void *const *from, int64_t n, const tpi_map_op *op) {         \
        convert(name, to_type, from_type, to_odd, to, from[0], n, op);                             \
    }

#define EACH_TYPE(X) X(TP_BF16) X(TP_F16) X(TP_F8_E4M3) X(TP_F8_E5M2) X(TP_S32) X(TP_S8) X(TP_U8)
#define KERNELS(type)                                                                              \
    CONVERT_KERNEL(from_##type, TP_F32, type, false) CONVERT_KERNEL(to_##type, type, TP_F32, false)
#define ENTRIES(type) .to_f32[type] = from_##type, .from_f32[type] = to_##type,

EACH_TYPE(KERNELS)
CONVERT_KERNEL(s32_to_odd_f32, TP_F32, TP_S32, true)

typedef uint8_t bytes __attribute__((vector_size(VECTOR_BYTES)));
typedef int8_t signed_bytes __attribute__((vector_size(VECTOR_BYTES)));

/* Flipping a negative's magnitude orders the bits. Lowering them then wraps the negative NaNs round
 * to the top, and leaves the lowest value at -128. */
INLINE vi rekeyed(tp_type type, bool to_keys, vi bits) {
    const uint8_t negative_nans = type == TP_F8_E5M2 ? 3 : 1;
    bytes x = to_keys ? (bytes)bits : (bytes)bits + negative_nans;
    x ^= (bytes)((signed_bytes)x < 0) & 0x7f;
    return (vi)(to_keys ? x - negative_nans : x);
}

INLINE void rekey(tp_type type, bool to_keys, char *to, const char *from, int64_t n) {
    for (; n >= VECTOR_BYTES; n -= VECTOR_BYTES, to += VECTOR_BYTES, from += VECTOR_BYTES)
        vf_store(to, (vf)rekeyed(type, to_keys, (vi)vf_load(from)));
    if (n) store_bytes(to, rekeyed(type, to_keys, load_bytes(from, n)), n);
}

#define REKEY_KERNEL(name, type, to_keys)                                                          \
    static void name(void *to, const void *const *from, int64_t n, const tpi_map_op *op) {         \
        (void)op, rekey(type, to_keys, to, from[0], n);                                            \
    }

REKEY_KERNEL(e4m3_to_keys, TP_F8_E4M3, true)
REKEY_KERNEL(e5m2_to_keys, TP_F8_E5M2, true)
REKEY_KERNEL(e4m3_from_keys, TP_F8_E4M3, false)
REKEY_KERNEL(e5m2_from_keys, TP_F8_E5M2, false)

const tpi_convert_table TARGET_SYMBOL(tpi_convert_table) = {
    .s32_to_odd_f32 = s32_to_odd_f32,
    .to_keys = {[TP_F8_E4M3] = e4m3_to_keys, [TP_F8_E5M2] = e5m2_to_keys},
    .from_keys = {[TP_F8_E4M3] = e4m3_from_keys, [TP_F8_E5M2] = e5m2_from_keys},
    EACH_TYPE(ENTRIES)};
