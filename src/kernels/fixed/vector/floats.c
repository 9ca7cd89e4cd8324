/* Loops over dense runs of f32 or f64. */
#include "src/kernels/fixed/copy_tables.h"
#include "src/kernels/wide.h"

/* Only the words that hold an exponent count. */
static bool all_finite(tp_type type, const char *values, int64_t n) {
    const int64_t bytes = n * tpi_type_bytes(type), rest = bytes % VECTOR_BYTES;
    const vi exponent =
        type == TP_F64 ? (vi)(0x7ff0000000000000 + (vs64){0}) : vi_splat(0x7f800000);
    vi largest = load_bytes(values + bytes - rest, rest) & exponent;
    for (int64_t at = 0; at < bytes - rest; at += VECTOR_BYTES)
        largest = vi_max(largest, (vi)vf_load(values + at) & exponent);
    return !mask_any(vi_eq(largest, vi_splat(exponent[1])));
}

const tpi_floats_table TARGET_SYMBOL(tpi_floats_table) = {all_finite};
