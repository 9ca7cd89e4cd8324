/* Seeded random numbers that are the same on every platform. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* One of the listed values. */
#define RANDOM_PICK(source, type, ...)                                                             \
    ((const type[]){__VA_ARGS__})[random_bits(source) % COUNT_OF(((const type[]){__VA_ARGS__}))]

typedef struct {
    uint64_t state;
    /* A fuzzer's bytes. While they last, each two decide one draw and no other. */
    const uint8_t *script, *script_end;
} random_source;

/* SplitMix64. */
static inline uint64_t random_bits(random_source *source) {
    source->state += 0x9e3779b97f4a7c15U;
    uint64_t bits = source->state;
    if (source->script && source->script_end - source->script >= 2) {
        bits = source->script[0] | (uint64_t)source->script[1] << 8;
        source->script += 2;
    }
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

/* Both ends included. */
static inline int64_t random_int(random_source *source, int64_t low, int64_t high) {
    return low + (int64_t)(random_bits(source) % (uint64_t)(high - low + 1));
}

static inline double random_real(random_source *source, double low, double high) {
    return low + (high - low) * (double)(random_bits(source) >> 11) * 0x1p-53;
}

static inline bool random_percent(random_source *source, int percent) {
    return random_int(source, 0, 99) < percent;
}

#endif
