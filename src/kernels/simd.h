/* The vector vocabulary of the interpreter and the prebuilt kernels. A kernel's source is compiled
 * once for each target, with TPI_TARGET and TPI_SIMD_HEADER naming it (see targets.bzl).
 *
 * vf, vi and vu are GNU vectors of LANES floats, int32_t and uint32_t, and simd/vector.h has those
 * of other elements. Use C's operators on them, and casts to reinterpret. Each simd/<target>.h
 * gives what the operators lack:
 *
 *   vmask, with mask_and, mask_or, mask_any     one truth for each lane
 *   HAS_LANE_MASKS                              defined if a vmask is a vi, all ones where true
 *   vf_gt, vf_ge, vf_eq, vf_unordered, vi_gt, vi_eq
 *   vf_select(m, a, b)                          m ? a : b
 *   vf_max(a, b), vf_min(a, b)                  b, if either is NaN or they are equal
 *   vf_maximum(a, b), vd_maximum(a, b)          if HAS_MAXIMUM is defined: NaN if either is, and
 *                                               +0 over -0
 *   vi_max, vi_min, max_s16, max_s8, max_u8     the last three on narrow elements
 *   vf_sqrt, vd_sqrt, vf_round, vf_to_int       to nearest even; vf_to_int only within int32
 *   vf_mul_add(a, b, c)                         fused if HAS_FMA, so either rounding must do
 *   vd_mul_add(a, b, c)                         only if HAS_FMA
 *   load_bytes(p, n), store_bytes(p, v, n)      the first n bytes, touching no others; the rest
 *                                               load as 0. Fastest for a constant n
 *   widen_u8, widen_s8, widen_u16, widen_f16    the first LANES narrow elements, one to a lane
 *   narrow_8, narrow_16, narrow_f16             back; lanes hold their element's bits, 0 above
 *   widen_s8_to_16                              if HAS_WIDEN_TO_16 is defined: 2 * LANES bytes
 *   vf_even(a, b), vf_odd(a, b)                 every second lane of a, then of b
 *   vf_zip_low(a, b), vf_zip_high(a, b)         a0 b0 a1 b1 ..., and its second half
 *   vf_permute(a, i)                            a[i]
 *   look_up_bytes(a, i)                         a[i] within each GROUP_BYTES; 0 from i = 128 on
 *   vf_transpose(rows)                          LANES vectors, in place
 *   load_quads(p, stride, n)                    a quad is 16 bytes: quad k gets the n <= 16 bytes
 *                                               at p + k * stride
 *   store_quads(p, stride, v, n)                the reverse
 *   quad_zip_low(a, b, size), quad_zip_high     zips within each quad, of elements of any size
 */
#ifndef TILEPOOL_KERNELS_SIMD_H
#define TILEPOOL_KERNELS_SIMD_H

#include TPI_SIMD_HEADER

#define TPI_JOIN_EXPANDED(a, b) a##_##b
#define TPI_JOIN(a, b) TPI_JOIN_EXPANDED(a, b)

/* TARGET_SYMBOL(tpi_copy_table) is tpi_copy_table_avx2. */
#define TARGET_SYMBOL(name) TPI_JOIN(name, TPI_TARGET)

INLINE vi vi_select(vmask mask, vi a, vi b) { return (vi)vf_select(mask, (vf)a, (vf)b); }
INLINE vf vf_abs(vf a) { return (vf)((vi)a & INT32_MAX); }
INLINE vmask vf_is_nan(vf a) { return vf_unordered(a, a); }

/* As group_bytes in tpi_ir_features. */
#ifndef GROUP_BYTES
#define GROUP_BYTES 16
#endif

/* Ints pass through this on their way to and from doubles. Where instructions convert only wider
 * ones, compilers would go lane by lane; such a target names the type in CONVERTIBLE_INT. */
#ifndef CONVERTIBLE_INT
#define CONVERTIBLE_INT int32_t
#endif
typedef CONVERTIBLE_INT convertible __attribute__((vector_size(LANES * sizeof(CONVERTIBLE_INT))));
#define CONVERT_INTS(x, type) __builtin_convertvector(__builtin_convertvector(x, convertible), type)

/* For a loaded vector with several uses: where an operand may be in memory, compilers load it again
 * for each. A target with such operands names its registers in IN_REGISTER. */
INLINE vf vf_held(vf x) {
#ifdef IN_REGISTER
    __asm__("" : IN_REGISTER(x));
#endif
    return x;
}

/* Gives a NaN if either is one. */
INLINE vf vf_max_or_nan(vf a, vf b) {
#ifdef HAS_MAXIMUM
    return vf_maximum(a, b);
#elif defined(HAS_LANE_MASKS)
    return (vf)((vi)vf_max(a, b) | vf_is_nan(a));
#else
    return vf_select(vf_is_nan(a), a, vf_max(a, b));
#endif
}

#endif
