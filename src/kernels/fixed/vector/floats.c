/* Loops over dense runs of f32. */
#include "src/kernels/fixed/copy_tables.h"
#include "src/kernels/lanes.h"

static bool all_finite(const float *values, int64_t n) {
    vi largest = (vi)vf_abs((vf)load_bytes(values + n - n % LANES, 4 * (n % LANES)));
    for (int64_t i = 0; i + LANES <= n; i += LANES)
        largest = vi_max(largest, (vi)vf_abs(vf_load(values + i)));
    return !mask_any(vi_gt(largest, (vi)vf_splat(FLT_MAX)));
}

const tpi_floats_table TARGET_SYMBOL(tpi_floats_table) = {all_finite};
