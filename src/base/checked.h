/* Arithmetic on sizes. The checked forms return false on overflow. */
#ifndef TILEPOOL_BASE_CHECKED_H
#define TILEPOOL_BASE_CHECKED_H

#include <stdbool.h>
#include <stdint.h>

static inline bool tpi_add(int64_t a, int64_t b, int64_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool tpi_mul(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

/* For estimates and scratch sizes, where "too large" is all that matters. Neither is negative. */
static inline int64_t tpi_add_saturated(int64_t a, int64_t b) {
    int64_t sum;
    return tpi_add(a, b, &sum) ? sum : INT64_MAX;
}

static inline int64_t tpi_mul_saturated(int64_t a, int64_t b) {
    int64_t product;
    return tpi_mul(a, b, &product) ? product : INT64_MAX;
}

static inline int64_t tpi_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tpi_max(int64_t a, int64_t b) { return a > b ? a : b; }

static inline int64_t tpi_clamp(int64_t x, int64_t low, int64_t high) {
    return tpi_min(tpi_max(x, low), high);
}

/* The divisor is positive. */
static inline int64_t tpi_floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0); }
static inline int64_t tpi_ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0); }

static inline int64_t tpi_round_up(int64_t a, int64_t multiple) {
    return tpi_mul_saturated(tpi_ceil_div(a, multiple), multiple);
}

static inline int64_t tpi_gcd(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

#endif
