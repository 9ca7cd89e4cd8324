/* Copies results from scratch to memory, past the caches. */
#include "src/kernels/backward/table.h"
#include "src/kernels/streaming.h"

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
