/* Loads and stores of 0 to 16 bytes, for targets with no byte masks. Little-endian. */
#ifndef TILEPOOL_KERNELS_SIMD_PIECEWISE_H
#define TILEPOOL_KERNELS_SIMD_PIECEWISE_H

#include "src/kernels/simd/vector.h"

typedef uint64_t word_pair __attribute__((vector_size(16)));

INLINE uint64_t load_piece(const char *from, size_t bytes) {
    uint64_t piece = 0;
    memcpy(&piece, from, bytes);
    return piece;
}

/* Two pieces that overlap cover every length up to twice theirs. */
INLINE uint64_t load_word(const char *from, int64_t n) {
    if (n >= 8) return load_piece(from, 8);
    if (n >= 4) return load_piece(from, 4) | load_piece(from + n - 4, 4) << (8 * (n - 4));
    if (n >= 2) return load_piece(from, 2) | load_piece(from + n - 2, 2) << (8 * (n - 2));
    return n ? load_piece(from, 1) : 0;
}

INLINE void store_overlapping(char *to, uint64_t word, int64_t n, size_t bytes) {
    uint64_t last = word >> (8 * ((size_t)n - bytes));
    memcpy(to, &word, bytes);
    memcpy(to + n - bytes, &last, bytes);
}

INLINE void store_word(char *to, uint64_t word, int64_t n) {
    if (n >= 8) {
        memcpy(to, &word, 8);
    } else if (n >= 4) {
        store_overlapping(to, word, n, 4);
    } else if (n >= 2) {
        store_overlapping(to, word, n, 2);
    } else if (n) {
        memcpy(to, &word, 1);
    }
}

INLINE word_pair load_words(const char *from, int64_t n) {
    word_pair words;
    if (n >= 16) {
        memcpy(&words, from, 16);
        return words;
    }
    if (n > 8) return (word_pair){load_piece(from, 8), load_word(from + 8, n - 8)};
    return (word_pair){load_word(from, n), 0};
}

INLINE void store_words(char *to, word_pair words, int64_t n) {
    if (n >= 16) {
        memcpy(to, &words, 16);
        return;
    }
    store_word(to, words[0], n);
    if (n > 8) store_word(to + 8, words[1], n - 8);
}

#endif
