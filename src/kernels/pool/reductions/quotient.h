/* Division by a whole number that many sums share. */
typedef struct {
    vf divisor, reciprocal;
} whole_divisor;

INLINE whole_divisor whole_divisor_of(vf divisor) { return (whole_divisor){divisor, 1 / divisor}; }

/* A scalar division takes a third of the time. */
INLINE whole_divisor shared_divisor(int64_t divisor) {
    return (whole_divisor){vf_splat((float)divisor), vf_splat(1 / (float)divisor)};
}

/* Correctly rounded for a finite sum and a divisor below 2^22, unless the quotient is a denormal
 * tie. The remainder mends the reciprocal's error, in less time than a division takes. */
INLINE vf exact_quotient(vf sum, whole_divisor by) {
    if (!HAS_FMA) return sum / by.divisor;
    vf guess = sum * by.reciprocal;
    return vf_mul_add(vf_mul_add(-guess, by.divisor, sum), by.reciprocal, guess);
}

/* The same for any sum. An infinite one has a NaN for its remainder, which the max drops. */
INLINE vf float_quotient(vf sum, whole_divisor by) {
    if (!HAS_FMA) return sum / by.divisor;
    vf guess = sum * by.reciprocal;
    vf remainder = vf_max(vf_mul_add(-guess, by.divisor, sum), vf_splat(-FLT_MAX));
    return vf_mul_add(remainder, by.reciprocal, guess);
}
