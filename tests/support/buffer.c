#include "tests/support/buffer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/reference/layout.h"

enum { GARBAGE = 0x7b, GUARD_BYTES = 1 << 16 };

/* qemu-user refuses an empty range, which Linux accepts. */
static void protect(const buffer *b, int access) {
    if (b->page_bytes && mprotect(b->pages, b->page_bytes, access)) abort();
}

buffer buffer_create(const tp_tensor *tensor, buffer_placement placement) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    buffer b = {.tensor = *tensor, .bytes = ref_tensor_bytes(tensor)};
    size_t skipped = placement == ELEMENT_ALIGNED ? ref_type_bytes(tensor->type) : 0;
    b.page_bytes = (skipped + b.bytes + page - 1) / page * page;
    unsigned char *mapping = mmap(NULL, GUARD_BYTES + b.page_bytes + GUARD_BYTES, PROT_NONE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) abort();
    b.pages = mapping + GUARD_BYTES;
    protect(&b, PROT_READ | PROT_WRITE);
    memset(b.pages, GARBAGE, b.page_bytes);
    b.data = b.pages + (placement == AGAINST_END ? b.page_bytes - b.bytes : skipped);
    return b;
}

void buffer_destroy(buffer *b) {
    munmap(b->pages - GUARD_BYTES, GUARD_BYTES + b->page_bytes + GUARD_BYTES);
}

void buffer_make_read_only(buffer *b) { protect(b, PROT_READ); }

/* Visits every element, those of padded channels too. */
typedef struct {
    const buffer *buffer;
    size_t element_bytes;
    int64_t plane_size;
    int64_t *place_offsets;
    int64_t n;
    int64_t c;
    unsigned char *plane;
    int64_t first; /* the plane's first element in a ref_array; -1 for a padded channel */
} walk;

static walk walk_begin(const buffer *b) {
    walk w = {.buffer = b, .c = -1, .element_bytes = ref_type_bytes(b->tensor.type)};
    w.plane_size = ref_plane_size(&b->tensor);
    w.place_offsets = ref_allocate(w.plane_size, sizeof *w.place_offsets);
    for (int64_t place = 0; place < w.plane_size; place++)
        w.place_offsets[place] = ref_place_offset(&b->tensor, place) * (int64_t)w.element_bytes;
    return w;
}

static bool walk_next_plane(walk *w) {
    const tp_tensor *tensor = &w->buffer->tensor;
    if (++w->c == ref_padded_channels(tensor)) {
        w->c = 0;
        w->n++;
    }
    if (w->buffer->bytes == 0 || w->n == tensor->dims[0]) {
        free(w->place_offsets);
        return false;
    }
    w->plane = w->buffer->data + (size_t)ref_plane_offset(tensor, w->n, w->c) * w->element_bytes;
    w->first = w->c < tensor->dims[1] ? (w->n * tensor->dims[1] + w->c) * w->plane_size : -1;
    return true;
}

void buffer_write(buffer *b, const ref_array *values) {
    tp_type type = b->tensor.type;
    double poisons[] = {NAN, ref_highest(type), -INFINITY, NAN, 77};
    for (int i = 0; i < 5; i++) poisons[i] = ref_round(poisons[i], type, TP_OVERFLOW_SPECIAL);
    for (walk w = walk_begin(b); walk_next_plane(&w);)
        for (int64_t place = 0; place < w.plane_size; place++)
            ref_store_exactly(type, w.plane + w.place_offsets[place],
                              w.first < 0 ? ref_exactly(poisons[(w.c + place) % 5])
                                          : values->at[w.first + place]);
}

ref_array buffer_read(const buffer *b) {
    ref_array values = ref_array_create(&b->tensor, b->tensor.type, TP_F32);
    for (walk w = walk_begin(b); walk_next_plane(&w);)
        for (int64_t place = 0; w.first >= 0 && place < w.plane_size; place++)
            values.at[w.first + place] =
                ref_load_exactly(b->tensor.type, w.plane + w.place_offsets[place]);
    return values;
}

/* A memset of a size that the compiler does not know would be a call for each element. */
static void spoil(unsigned char *element, size_t bytes) {
    element[0] = element[bytes - 1] = GARBAGE;
    if (bytes == 4) memset(element, GARBAGE, 4);
    if (bytes == 8) memset(element, GARBAGE, 8);
}

buffer_fault buffer_consume(buffer *b, const ref_array *expected) {
    buffer_fault fault = {{0}};
    for (walk w = walk_begin(b); walk_next_plane(&w);) {
        for (int64_t place = 0; place < w.plane_size; place++) {
            unsigned char *element = w.plane + w.place_offsets[place];
            ref_range want = w.first < 0 ? ref_exactly(0) : expected->at[w.first + place];
            const ref_range got = ref_load_exactly(b->tensor.type, element);
            spoil(element, w.element_bytes);
            if (ref_admits_exactly(want, got) || fault.text[0]) continue;
            (void)snprintf(fault.text, sizeof fault.text,
                           "n %" PRId64 ", %s %" PRId64 ", place %" PRId64
                           " holds %.17g%+g, outside [%.17g, %.17g]%+g",
                           w.n, w.first < 0 ? "padded channel" : "channel", w.c, place, got.low,
                           got.rest, want.low, want.high, want.rest);
        }
    }
    return fault;
}

buffer_fault buffer_find_write(const buffer *b) {
    buffer_fault fault = {{0}};
    if (b->page_bytes == 0) return fault;
    if (b->pages[0] == GARBAGE && !memcmp(b->pages, b->pages + 1, b->page_bytes - 1)) return fault;
    const unsigned char *written = b->pages;
    while (*written == GARBAGE) written++;
    (void)snprintf(fault.text, sizeof fault.text, "stray write at byte %td of a buffer of %zu",
                   written - b->data, b->bytes);
    return fault;
}

buffer_fault buffer_verify(buffer *b, const ref_array *expected) {
    const buffer_fault fault = buffer_consume(b, expected);
    return fault.text[0] ? fault : buffer_find_write(b);
}
