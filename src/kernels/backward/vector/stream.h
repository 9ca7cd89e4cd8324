/* Copies results from scratch to memory, past the caches. */
#include "src/base/alloc.h"
#include "src/kernels/backward/table.h"
#include "src/kernels/streaming.h"

INLINE void stream_run(char *to, const char *from, int64_t bytes) {
    int64_t i = tpi_min((int64_t)(-(uintptr_t)to % TPI_CACHE_LINE), bytes);
    if (i) memcpy(to, from, (size_t)i);
    for (; i + TPI_CACHE_LINE <= bytes; i += TPI_CACHE_LINE) {
        UNROLLED for (int part = 0; part < TPI_CACHE_LINE; part += VECTOR_BYTES) {
            stream_bytes(to + i + part, (vi)vf_load(from + i + part), VECTOR_BYTES);
        }
    }
    if (i < bytes) memcpy(to + i, from + i, (size_t)(bytes - i));
}

static void stream(const tpi_patch *to, const char *from) {
    tpi_turns loops[] = {
        {to->columns, to->pixel, 0}, {to->rows, to->row, 0}, {to->groups, to->group, 0}};
    int64_t bytes = to->lanes * tpi_type_bytes(to->type);
    for (int i = 0; i < 3 && (loops[i].count == 1 || loops[i].bytes == bytes); i++) {
        bytes *= loops[i].count;
        loops[i].count = 1;
    }
    for (int64_t g = 0; g < loops[2].count; g++) {
        for (int64_t y = 0; y < loops[1].count; y++) {
            for (int64_t x = 0; x < loops[0].count; x++, from += bytes)
                stream_run(to->data + g * to->group + y * to->row + x * to->pixel, from, bytes);
        }
    }
}

static void finish_streams(void) { stream_fence(); }
