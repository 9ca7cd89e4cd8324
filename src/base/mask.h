/* The mask of a footprint, which is an attachment of its graph. */
#ifndef TILEPOOL_BASE_MASK_H
#define TILEPOOL_BASE_MASK_H

#include <stdint.h>

typedef struct tpi_mask {
    int64_t runs;   /* of taps that count, along the outermost axis that has several */
    uint8_t taps[]; /* in row-major order; 1 for those that count, and else 0 */
} tpi_mask;

#endif
