#include "tools/benchmark/floor_moves.h"

#include "tools/benchmark/buffer.h"

typedef void line_access(void *line);

/* Inlined, with its accessors, into one function for each vector width. */
static inline __attribute__((always_inline)) void sweep(const move *moves, size_t count,
                                                        line_access *load, line_access *store) {
    for (const move *next = moves; next < moves + count; next++) {
        char *end = next->start + (size_t)next->lines * CACHE_LINE;
        if (next->is_write)
            for (char *line = next->start; line < end; line += CACHE_LINE) store(line);
        else
            for (char *line = next->start; line < end; line += CACHE_LINE) load(line);
    }
}

/* Volatile keeps the loads, and keeps the stores from becoming a memset. Some CPUs elide stores of
 * zero, so the vector is not zero. */
#define DEFINE_SWEEP(bits, stream)                                                                 \
    typedef long long vector##bits __attribute__((vector_size((bits) / 8)));                       \
    ON_##bits static inline void load##bits(void *line) {                                          \
        EACH_VECTOR(bits)(void)((volatile vector##bits *)line)[i];                                 \
    }                                                                                              \
    ON_##bits static inline void store##bits(void *line) {                                         \
        EACH_VECTOR(bits)((volatile vector##bits *)line)[i] = (vector##bits){1};                   \
    }                                                                                              \
    ON_##bits static inline void stream##bits(void *line) {                                        \
        EACH_VECTOR(bits) stream((vector##bits *)line + i, (vector##bits){1});                     \
    }                                                                                              \
    ON_##bits static void sweep##bits(const move *moves, size_t count, bool streaming) {           \
        if (streaming)                                                                             \
            sweep(moves, count, load##bits, stream##bits);                                         \
        else                                                                                       \
            sweep(moves, count, load##bits, store##bits);                                          \
    }
#define EACH_VECTOR(bits) _Pragma("GCC unroll 4") for (int i = 0; i < CACHE_LINE * 8 / (bits); i++)
#define ON_128

#ifdef __x86_64__
#include <immintrin.h>

#define ON_512 __attribute__((target("avx512f")))
#define ON_256 __attribute__((target("avx")))

DEFINE_SWEEP(512, _mm512_stream_si512)
DEFINE_SWEEP(256, _mm256_stream_si256)
DEFINE_SWEEP(128, _mm_stream_si128)

void make_moves(const move *moves, size_t count, bool streaming) {
    if (__builtin_cpu_supports("avx512f"))
        sweep512(moves, count, streaming);
    else if (__builtin_cpu_supports("avx"))
        sweep256(moves, count, streaming);
    else
        sweep128(moves, count, streaming);
    if (streaming) _mm_sfence();
}
#else
/* Arm's cores begin to stream by themselves. */
#define PLAIN_STORE(to, value) (*(to) = (value))
DEFINE_SWEEP(128, PLAIN_STORE)

void make_moves(const move *moves, size_t count, bool streaming) {
    sweep128(moves, count, streaming);
}
#endif
