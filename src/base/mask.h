/* The masks of footprints. A node's op is plain data that passes copy freely, so it only points to
 * its mask. The masks of a graph form a list that never changes but at its head, and each plan
 * shares the list that it was compiled from. */
#ifndef TILEPOOL_BASE_MASK_H
#define TILEPOOL_BASE_MASK_H

#include <stdatomic.h>
#include <stdint.h>

#include "tilepool.h"

typedef struct tpi_mask tpi_mask;
struct tpi_mask {
    atomic_long refcount;
    tpi_mask *previous;
    int64_t runs;   /* of taps that count, along the outermost axis that has several */
    uint8_t taps[]; /* in row-major order; 1 for those that count, and else 0 */
};

/* Puts a copy of a caller's mask at the head of a list. */
tp_status tpi_mask_push(tpi_mask **list, const uint8_t *taps, int64_t count, int64_t runs);

/* Both take the empty list, which is NULL. */
tpi_mask *tpi_masks_share(tpi_mask *list);
void tpi_masks_release(tpi_mask *list);

#endif
