/* What the sums of bytes share: whole numbers below 2^24 over a divisor below 2^16. */
typedef struct {
    vf divisor, reciprocal;
} whole_divisor;

INLINE whole_divisor whole_divisor_of(vf divisor) { return (whole_divisor){divisor, 1 / divisor}; }

/* A scalar division takes a third of the time. */
INLINE whole_divisor shared_divisor(int64_t divisor) {
    return (whole_divisor){vf_splat((float)divisor), vf_splat(1 / (float)divisor)};
}

/* Correctly rounded, so that ties stay ties. The remainder mends the reciprocal's error. */
INLINE vf exact_quotient(vf sum, whole_divisor by) {
    if (!HAS_FMA) return sum / by.divisor;
    vf guess = sum * by.reciprocal;
    return vf_mul_add(vf_mul_add(-guess, by.divisor, sum), by.reciprocal, guess);
}
