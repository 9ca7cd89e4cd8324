/* Transposes by blocks. The names are those of the usual case: on the packed side a pixel's
 * channels lie together, and on the planar side a channel's pixels do. Mostly the planar side moves
 * whole vectors and the packed side quads, so no shuffle leaves its quad. */
#define NEEDS_CONSTANT_COUNTS /* or GCC cannot tell that its arrays are filled */

#include "src/base/alloc.h"
#include "src/kernels/fixed/vector/sized.h"

/* In bytes. */
enum {
    QUAD = 16,
    SPAN = 256, /* of one channel in a patch */
    CROWDING =
        512 /* pixels a multiple of this apart share few sets of L1, so a patch takes fewer */
};

/* Strides are in bytes. */
typedef struct {
    char *planar, *packed;
    int64_t channels, pixels;
    int64_t channel_stride, pixel_stride;
} sides;

/* A block is `sets` times `vectors` vectors. */
typedef struct {
    bool packs;
    int64_t size;
    int64_t vectors; /* of different channels */
    int64_t sets;    /* of different pixels */
    int64_t used;    /* the channels that exist */
} block;

INLINE int log_two(int64_t x) { return __builtin_ctzll((uint64_t)x); }

/* Each round moves element i of the n in a column of quads to place 2i mod (n - 1). */
INLINE void zip_rounds(vi *vectors, int64_t count, int64_t size, int rounds) {
    UNROLLED
    for (int round = 0; round < rounds; round++) {
        vi zipped[QUAD];
        UNROLLED
        for (int64_t i = 0; i < count / 2; i++) {
            zipped[2 * i] = quad_zip_low(vectors[i], vectors[i + count / 2], size);
            zipped[2 * i + 1] = quad_zip_high(vectors[i], vectors[i + count / 2], size);
        }
        UNROLLED
        for (int64_t i = 0; i < count; i++) vectors[i] = zipped[i];
    }
}

/* Undoes as many rounds. Zipping a pair over and over brings it back, and passes through its
 * even and odd elements one round before. */
INLINE void unzip_rounds(vi *vectors, int64_t count, int64_t size, int rounds) {
    UNROLLED
    for (int round = 0; round < rounds; round++) {
        vi unzipped[QUAD];
        UNROLLED
        for (int64_t i = 0; i < count / 2; i++) {
            zip_rounds(&vectors[2 * i], 2, size, log_two(QUAD / size));
            unzipped[i] = vectors[2 * i];
            unzipped[i + count / 2] = vectors[2 * i + 1];
        }
        UNROLLED
        for (int64_t i = 0; i < count; i++) vectors[i] = unzipped[i];
    }
}

/* With fewer vectors than a quad has elements, pixels adjoin and share quads. */
INLINE bool shares_quads(block b) { return b.vectors * b.size < QUAD; }
INLINE int64_t quad_stride(sides s, block b) { return shares_quads(b) ? QUAD : s.pixel_stride; }
INLINE int64_t quad_bytes(block b) { return shares_quads(b) ? QUAD : b.used * b.size; }

INLINE char *first_quad(sides s, block b, int64_t i) {
    int64_t set = i / b.vectors * b.vectors * (VECTOR_BYTES / QUAD);
    return s.packed + (set + i % b.vectors) * quad_stride(s, b);
}

INLINE char *planar_vector(sides s, block b, int64_t i) {
    return s.planar + i / b.sets * s.channel_stride + i % b.sets * VECTOR_BYTES;
}

INLINE void unpack_block(sides s, block b) {
    int64_t count = b.vectors * b.sets;
    vi vectors[QUAD];
    UNROLLED
    for (int64_t i = 0; i < count; i++) {
        vectors[i] = load_quads(first_quad(s, b, i), b.vectors * quad_stride(s, b), quad_bytes(b));
    }
    zip_rounds(vectors, count, b.size, log_two(b.sets * QUAD / b.size));
    UNROLLED
    for (int64_t i = 0; i < count; i++) {
        if (i / b.sets < b.used) store_bytes(planar_vector(s, b, i), vectors[i], VECTOR_BYTES);
    }
}

INLINE void pack_block(sides s, block b) {
    int64_t count = b.vectors * b.sets;
    vi vectors[QUAD];
    UNROLLED
    for (int64_t i = 0; i < count; i++) {
        vectors[i] = (vi)vf_load(planar_vector(s, b, i / b.sets < b.used ? i : 0));
    }
    if (b.sets == 1) {
        zip_rounds(vectors, count, b.size, log_two(count));
    } else {
        unzip_rounds(vectors, count, b.size, log_two(b.sets * QUAD / b.size));
    }
    UNROLLED
    for (int64_t i = 0; i < count; i++) {
        store_quads(first_quad(s, b, i), b.vectors * quad_stride(s, b), vectors[i], quad_bytes(b));
    }
}

/* The last block along each side overlaps the one before. */
INLINE void move_block(sides s, block b, int64_t channel, int64_t pixel) {
    channel = tpi_min(channel, s.channels - b.used);
    pixel = tpi_min(pixel, s.pixels - b.sets * VECTOR_BYTES / b.size);
    s.planar += channel * s.channel_stride + pixel * b.size;
    s.packed += pixel * s.pixel_stride + channel * b.size;
    if (b.packs) {
        pack_block(s, b);
    } else {
        unpack_block(s, b);
    }
}

/* One block spans the channels. */
INLINE void move_narrow(sides s, block b) {
    for (int64_t pixel = 0; pixel < s.pixels; pixel += b.sets * VECTOR_BYTES / b.size) {
        move_block(s, b, 0, pixel);
    }
}

/* A patch is one line of each pixel's channels by `span` pixels: small enough that a line, once
 * begun, is finished before the cache drops it. */
INLINE void move_patch(sides s, block b, int64_t channel, int64_t first, int64_t span) {
    int64_t channel_end = tpi_min(channel + TPI_CACHE_LINE / b.size, s.channels);
    int64_t pixel_end = tpi_min(first + span, s.pixels);
    do {
        int64_t pixel = first;
        do {
            move_block(s, b, channel, pixel);
        } while ((pixel += VECTOR_BYTES / b.size) < pixel_end);
    } while ((channel += b.used) < channel_end);
}

INLINE void move_patches(sides s, block b) {
    int64_t span = (s.pixel_stride % CROWDING ? SPAN : TPI_CACHE_LINE) / b.size;
    for (int64_t channel = 0; channel < s.channels; channel += TPI_CACHE_LINE / b.size) {
        for (int64_t pixel = 0; pixel < s.pixels; pixel += span)
            move_patch(s, b, channel, pixel, span);
    }
}

/* Zips need an even number of vectors, so an odd count of channels takes two sets. */
INLINE bool move_adjoining(sides s, bool packs, int64_t size, int64_t channels) {
    block b = {packs, size, channels, 1 + channels % 2, channels};
    if (!shares_quads(b) || s.channels != channels || s.pixel_stride != channels * size ||
        s.pixels * size < b.sets * VECTOR_BYTES) {
        return false;
    }
    move_narrow(s, b);
    return true;
}

/* Where a vector is a cache line, whole ones on both sides save more stores than they add shuffles.
 */
INLINE void move_square(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                        bool packs) {
    vf rows[LANES];
    UNROLLED
    for (int i = 0; i < LANES; i++, from += from_stride) rows[i] = vf_load(from);
    vf_transpose(rows);
    UNROLLED
    for (int i = 0; i < LANES; i++, to += to_stride) {
        vf_store(to, rows[i]);
        if (!packs) __builtin_prefetch(to + 3 * TPI_CACHE_LINE);
    }
}

INLINE void move_squares(sides s, bool packs) {
    for (int64_t next_channel = 0; next_channel < s.channels; next_channel += LANES) {
        const int64_t channel = tpi_min(next_channel, s.channels - LANES);
        for (int64_t next_pixel = 0; next_pixel < s.pixels; next_pixel += LANES) {
            const int64_t pixel = tpi_min(next_pixel, s.pixels - LANES);
            char *planar = s.planar + channel * s.channel_stride + pixel * 4;
            char *packed = s.packed + pixel * s.pixel_stride + channel * 4;
            if (packs) {
                move_square(packed, s.pixel_stride, planar, s.channel_stride, true);
            } else {
                move_square(planar, s.channel_stride, packed, s.pixel_stride, false);
            }
        }
    }
}

INLINE void move(sides s, bool packs, int64_t size) {
    if (size * LANES == TPI_CACHE_LINE && size == 4 && s.channels >= LANES && s.pixels >= LANES) {
        move_squares(s, packs);
    } else if (s.channels * size >= QUAD) {
        move_patches(s, (block){packs, size, QUAD / size, 1, QUAD / size});
    } else if (!move_adjoining(s, packs, size, 2) && !move_adjoining(s, packs, size, 3) &&
               !move_adjoining(s, packs, size, 4) && !move_adjoining(s, packs, size, 8)) {
        move_narrow(s, (block){packs, size, QUAD / size, 1, s.channels});
    }
}

INLINE void unpack_sized(char *to, const char *from, const tpi_plane *p, int64_t size) {
    move((sides){to, (char *)from, p->rows, p->columns, p->to_row, p->from_column}, false, size);
}

INLINE void pack_sized(char *to, const char *from, const tpi_plane *p, int64_t size) {
    move((sides){(char *)from, to, p->columns, p->rows, p->from_column, p->to_row}, true, size);
}

static void unpack(char *to, const char *from, const tpi_plane *plane) {
    with_size(unpack_sized, to, from, plane);
}

static void pack(char *to, const char *from, const tpi_plane *plane) {
    with_size(pack_sized, to, from, plane);
}

const tpi_transpose_table TARGET_SYMBOL(tpi_transpose_table) = {.unpack = unpack, .pack = pack};
