/* A whole program that uses the library, from loading to exit. It has nothing to print. */
#include "tilepool.h"

static int run_tile(void *context, const tp_tile *tile) {
    ((char *)context)[tile->index[0]] = 1;
    return 0;
}

static const void *tile_address(void *context, const int64_t index[TP_MAX_GRID_RANK]) {
    return (char *)context + index[0];
}

int main(void) {
    enum { TILES = 64 };
    tp_device *device = NULL;
    tp_buffer *buffer = NULL;
    const tp_buffer_options options = {.bytes = TILES, .placement = TP_PLACE_INTERLEAVED};
    if (tp_device_create(NULL, &device) || tp_buffer_create(device, &options, &buffer)) return 1;
    char *marks = tp_buffer_data(buffer);
    const tp_kernel kernel = {.run_tile = run_tile,
                              .context = marks,
                              .rank = 1,
                              .dims = {TILES},
                              .tile_address = tile_address};
    bool passed = tp_run_kernel(device, &kernel) == TP_OK;
    for (int tile = 0; tile < TILES; tile++) passed &= marks[tile] == 1;
    tp_buffer_destroy(buffer);
    tp_device_destroy(device);
    return !passed;
}
