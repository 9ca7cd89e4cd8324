#include "src/base/mask.h"

#include "src/base/alloc.h"

tp_status tpi_mask_push(tpi_mask **list, const uint8_t *taps, int64_t count, int64_t runs) {
    tpi_mask *mask = tpi_alloc(1, sizeof *mask + (size_t)count);
    if (!mask) return TP_OUT_OF_MEMORY;
    mask->refcount = 1;
    mask->previous = *list, mask->runs = runs;
    for (int64_t tap = 0; tap < count; tap++) mask->taps[tap] = taps[tap] != 0;
    *list = mask;
    return TP_OK;
}

tpi_mask *tpi_masks_share(tpi_mask *list) {
    if (list) list->refcount++;
    return list;
}

void tpi_masks_release(tpi_mask *list) {
    while (list && --list->refcount == 0) {
        tpi_mask *previous = list->previous;
        tpi_free(list);
        list = previous;
    }
}
