/* Runs of each type to and from f32. */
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

INLINE void convert(tpi_run_kernel self, tp_type to_type, tp_type from_type, bool to_odd, char *to,
                    const char *from, int64_t n, const tpi_map_op *op) {
    int64_t to_size = tpi_type_bytes(to_type), from_size = tpi_type_bytes(from_type);
    bool saturate = op->overflow == TP_OVERFLOW_SATURATE;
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

const tpi_convert_table TARGET_SYMBOL(tpi_convert_table) = {.s32_to_odd_f32 = s32_to_odd_f32,
                                                            EACH_TYPE(ENTRIES)};
