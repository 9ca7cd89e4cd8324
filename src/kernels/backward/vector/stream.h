/* Writes whole patches: from scratch past the caches, or as zeros. */
#include "src/kernels/backward/table.h"
#include "src/kernels/streaming.h"

static void clear_run(char *to, int64_t bytes, bool streams) {
    int64_t i = streams ? tpi_min((int64_t)(-(uintptr_t)to % TPI_CACHE_LINE), bytes) : bytes;
    if (i) memset(to, 0, (size_t)i);
    for (const int64_t end = bytes - (bytes - i) % TPI_CACHE_LINE; i < end; i += VECTOR_BYTES)
        stream_bytes(to + i, vi_splat(0), VECTOR_BYTES);
    if (i < bytes) memset(to + i, 0, (size_t)(bytes - i));
}

/* Zeros, if there is nothing to copy from. */
static void write_runs(const tpi_patch *to, const char *from, bool streams) {
    tpi_turns loops[] = {
        {to->columns, to->pixel, 0}, {to->rows, to->row, 0}, {to->groups, to->group, 0}};
    int64_t bytes = to->lanes * tpi_type_bytes(to->type), done = 0;
    for (int i = 0; i < 3 && (loops[i].count == 1 || loops[i].bytes == bytes); i++) {
        bytes *= loops[i].count;
        loops[i].count = 1;
    }
    for (int64_t g = 0; g < loops[2].count; g++) {
        for (int64_t y = 0; y < loops[1].count; y++) {
            for (int64_t x = 0; x < loops[0].count; x++, done += bytes) {
                char *run = to->data + g * to->group + y * to->row + x * to->pixel;
                from ? stream_run(run, from + done, bytes) : clear_run(run, bytes, streams);
            }
        }
    }
}

static void stream(const tpi_patch *to, const char *from) { write_runs(to, from, true); }
static void clear(const tpi_patch *to, bool streams) { write_runs(to, NULL, streams); }
static void finish_streams(void) { stream_fence(); }
