/* Copies of planes, bit for bit. */
#include "src/kernels/fixed/vector/sized.h"
#include "src/kernels/nontemporal.h"

INLINE void copy_elements(char *to, const char *from, const tpi_plane *given, int64_t size) {
    tpi_plane plane = *given;
    for (int64_t row = 0; row < plane.rows; row++) {
        for (int64_t column = 0; column < plane.columns; column++) {
            memmove(to + row * plane.to_row + column * plane.to_column,
                    from + row * plane.from_row + column * plane.from_column, (size_t)size);
        }
    }
}

static void copy_strided(char *to, const char *from, const tpi_plane *plane) {
    with_size(copy_elements, to, from, plane);
}

/* One element all over a vector. */
INLINE vi repeat(const char *from, int64_t size) {
    uint64_t element = 0;
    memcpy(&element, from, (size_t)size);
    if (size == 8) return (vi)(element + (vu64){0});
    return (vi)((uint32_t)element * (size == 1 ? 0x01010101U : size == 2 ? 0x10001U : 1) + (vu){0});
}

INLINE vi read_piece(const char *row, int64_t at, int64_t fill_size, int64_t piece) {
    return fill_size ? repeat(row, fill_size) : load_bytes(row + at, piece);
}

/* Rows of at least `piece` bytes, by pieces, the last of which overlaps. With a fill_size, each
 * repeats one element of that size. */
INLINE void write_rows(char *to, const char *from, const tpi_plane *given, int64_t fill_size,
                       int64_t piece) {
    tpi_plane plane = *given;
    int64_t last = plane.columns * plane.size - piece;
    int64_t row = 0;
    if (fill_size && plane.from_row == 0 && last <= piece) {
        /* All rows are short and equal, as in the padding of blocks. */
        const vi same = repeat(from, fill_size);
        for (; row < plane.rows; row++, to += plane.to_row) {
            store_bytes(to, same, piece);
            store_bytes(to + last, same, piece);
        }
    }
    for (; last == 0 && row + 4 <= plane.rows; row += 4) {
        UNROLLED
        for (int64_t i = 0; i < 4; i++) {
            store_bytes(to + (row + i) * plane.to_row,
                        read_piece(from + (row + i) * plane.from_row, 0, fill_size, piece), piece);
        }
    }
    for (; row < plane.rows; row++) {
        char *target = to + row * plane.to_row;
        const char *source = from + row * plane.from_row;
        vi end = read_piece(source, last, fill_size, piece);
        for (int64_t at = 0; at < last; at += piece) {
            store_bytes(target + at, fill_size ? end : load_bytes(source + at, piece), piece);
            if (piece < VECTOR_BYTES) break;
        }
        store_bytes(target + last, end, piece);
    }
}

INLINE void write_any_rows(char *to, const char *from, const tpi_plane *plane, int64_t fill_size) {
    int64_t bytes = plane->columns * plane->size;
    UNROLLED
    for (int shift = 0; shift <= __builtin_ctz(VECTOR_BYTES); shift++) {
        int64_t piece = VECTOR_BYTES >> shift;
        if (piece < fill_size || bytes < piece) continue;
        write_rows(to, from, plane, fill_size, piece);
        return;
    }
}

/* Rows of over one piece and under two, such as RGB pixels, need no vector register. */
INLINE void copy_short_rows(char *to, const char *from, const tpi_plane *given, size_t piece) {
    const tpi_plane plane = *given;
    const int64_t last = plane.columns * plane.size - (int64_t)piece;
    for (int64_t row = 0; row < plane.rows; row++, to += plane.to_row, from += plane.from_row) {
        uint64_t head = 0, tail = 0;
        memcpy(&head, from, piece);
        memcpy(&tail, from + last, piece);
        memcpy(to, &head, piece);
        memcpy(to + last, &tail, piece);
    }
}

static void copy_rows(char *to, const char *from, const tpi_plane *plane) {
    const int64_t bytes = plane->columns * plane->size;
    if (bytes >= 16 || !(bytes & (bytes - 1))) {
        write_any_rows(to, from, plane, 0);
    } else if (bytes > 8) {
        copy_short_rows(to, from, plane, 8);
    } else if (bytes > 4) {
        copy_short_rows(to, from, plane, 4);
    } else {
        copy_short_rows(to, from, plane, 2);
    }
}

static void fill_rows(char *to, const char *from, const tpi_plane *plane) {
    with_size(write_any_rows, to, from, plane);
}

INLINE vi reverse_elements(vi x, int64_t size) {
    vu y = (vu)vf_permute((vf)x, vi_iota() ^ (size == 8 ? LANES - 2 : LANES - 1));
    if (size <= 2) y = y << 16 | y >> 16;
    return size == 1 ? (vi)((vu16)y << 8 | (vu16)y >> 8) : (vi)y;
}

/* The last vector of a row overlaps the one before. */
INLINE void reverse_elements_of_rows(char *to, const char *from, const tpi_plane *given,
                                     int64_t size) {
    const tpi_plane plane = *given;
    const int64_t last = plane.columns * size - VECTOR_BYTES;
    for (int64_t row = 0; row < plane.rows; row++, to += plane.to_row, from += plane.from_row) {
        const char *first = from + size - VECTOR_BYTES;
        for (int64_t at = 0; at < last; at += VECTOR_BYTES)
            vf_store(to + at, (vf)reverse_elements((vi)vf_load(first - at), size));
        vf_store(to + last, (vf)reverse_elements((vi)vf_load(first - last), size));
    }
}

static void reverse_rows(char *to, const char *from, const tpi_plane *plane) {
    if (plane->columns * plane->size < VECTOR_BYTES) {
        copy_strided(to, from, plane);
    } else {
        with_size(reverse_elements_of_rows, to, from, plane);
    }
}

static void nontemporal_rows(char *to, const char *from, const tpi_plane *plane) {
    for (int64_t row = 0; row < plane->rows; row++)
        copy_nontemporal(to + row * plane->to_row, from + row * plane->from_row,
                         plane->columns * plane->size);
}

static void fence(void) { fence_nontemporal(); }

/* Whole vectors are several times faster than a partial store for each block. */
static void trim_blocks(char *at, int64_t bytes, int64_t block, int64_t kept) {
    const vs8 first = (vs8)(vi_iota() * 0x04040404 + 0x03020100);
    for (int64_t part = 0; part < block; part += VECTOR_BYTES) {
        const vi mask = (vi)(((first + (int8_t)part) & (int8_t)(block - 1)) < (int8_t)kept);
        const int64_t step = tpi_max(block, VECTOR_BYTES);
        int64_t i = part;
        for (; i + VECTOR_BYTES <= bytes; i += step)
            vf_store(at + i, (vf)((vi)vf_load(at + i) & mask));
        if (i < bytes) store_bytes(at + i, load_bytes(at + i, bytes - i) & mask, bytes - i);
    }
}

const tpi_copy_table TARGET_SYMBOL(tpi_copy_table) = {
    copy_rows, fill_rows, reverse_rows, copy_strided, nontemporal_rows, fence, trim_blocks};
