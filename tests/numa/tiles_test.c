/* Finds the tile of an element, which is what spreads a buffer as a plan's tiles are. */
#include <criterion/criterion.h>

#include "src/plan/boxes.h"

static bool finds_every_channel(const tpi_tiling *tiling) {
    for (int64_t tile = 0; tile < tpi_tile_count(tiling); tile++) {
        const tpi_box box = tpi_tile_numbered(tiling, tile).box;
        int64_t at[TPI_AXES] = {box.begin[TPI_N], 0, 0, box.begin[TPI_H], 0};
        for (at[TPI_C] = box.begin[TPI_C]; at[TPI_C] < box.end[TPI_C]; at[TPI_C]++) {
            if (tpi_tile_near(tiling, tiling->dims, at) != tile) return false;
        }
    }
    return true;
}

Test(tiles, an_element_is_found_in_its_own_tile_however_uneven_the_cuts) {
    for (int64_t granule = 1; granule <= 16; granule *= 4) {
        for (int64_t channels = granule; channels <= 70; channels++) {
            for (int64_t parts = 1; parts <= channels / granule; parts++) {
                const tpi_tiling tiling = {.dims = {5, channels, 1, 7, 3},
                                           .granules = {1, granule, 1, 1, 1},
                                           .parts = {4, parts, 1, 3, 1},
                                           .channels_last = channels % 2};
                if (!finds_every_channel(&tiling))
                    cr_assert_fail("%d channels in %d parts", (int)channels, (int)parts);
            }
        }
    }
}
