/* A caller's own op, once it has been checked. It is an attachment of its graph. */
#ifndef TILEPOOL_BASE_CUSTOM_H
#define TILEPOOL_BASE_CUSTOM_H

#include "src/base/tensor.h"

/* How a result's places reach an operand's along one axis. tp_operand has the formula. */
typedef struct {
    bool is_whole;
    int64_t stride, upsampling, before, after;
} tpi_reach;

typedef struct {
    tpi_reach axes[TPI_AXES];
    tp_layout layout; /* TP_LAYOUT_AUTO: the node's */
    bool stops_gradient;
} tpi_custom_operand;

/* The bytes of a name that are kept, and the room that they need if each is escaped, as in \x0a. */
enum { TPI_CUSTOM_NAME_BYTES = 63, TPI_ESCAPED_NAME_BYTES = 4 * TPI_CUSTOM_NAME_BYTES + 1 };

typedef struct {
    char name[TPI_ESCAPED_NAME_BYTES]; /* it has no control character, so messages may quote it */
    tp_custom_function *run;
    tp_custom_gradient *gradient;
    void *context;
    size_t context_bytes; /* if not 0, the context is an attachment too */
    int64_t scratch_bytes;
    double cycles_per_element;
    unsigned layouts;
    int rank; /* the caller's: once a view is dropped, an operand's tensor may have another */
    bool is_whole[TPI_AXES]; /* a box of the result spans the axis */
    int operand_count;
    tpi_custom_operand operands[TP_MAX_OPERANDS];
} tpi_custom_op;

/* Gives the region of an operand that a box of the result needs. It is never empty: where all of it
 * would lie outside the operand, it is the nearest place. */
static inline tpi_box tpi_custom_region(const tpi_custom_operand *declared,
                                        const tpi_tensor *operand, const tpi_box *result) {
    tpi_box region = tpi_whole_box(operand);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const tpi_reach *reach = &declared->axes[axis];
        if (reach->is_whole) continue;
        const int64_t first = result->begin[axis] * reach->stride / reach->upsampling;
        const int64_t last = (result->end[axis] - 1) * reach->stride / reach->upsampling;
        region.begin[axis] = tpi_clamp(first - reach->before, 0, operand->dims[axis] - 1);
        region.end[axis] = tpi_clamp(last + reach->after, 0, operand->dims[axis] - 1) + 1;
    }
    return region;
}

#endif
