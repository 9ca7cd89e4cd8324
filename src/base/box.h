/* Inside the library every tensor has five axes: lower ranks have a D, or a D and an H, of 1. */
#ifndef TILEPOOL_BASE_BOX_H
#define TILEPOOL_BASE_BOX_H

#include "src/base/checked.h"

enum { TPI_N, TPI_C, TPI_D, TPI_H, TPI_W, TPI_AXES };

/* The elements from begin up to, and not including, end. */
typedef struct {
    int64_t begin[TPI_AXES];
    int64_t end[TPI_AXES];
} tpi_box;

/* Where axis `axis` of a public tensor of this rank lies among the five. */
static inline int tpi_inner_axis(int rank, int axis) {
    return axis < TPI_D ? axis : axis + TPI_AXES - rank;
}

/* The axes in the order of dense memory. */
static inline const int *tpi_fastest_first(bool channels_last) {
    static const int orders[2][TPI_AXES] = {{TPI_W, TPI_H, TPI_D, TPI_C, TPI_N},
                                            {TPI_C, TPI_W, TPI_H, TPI_D, TPI_N}};
    return orders[channels_last];
}

static inline int64_t tpi_box_extent(const tpi_box *box, int axis) {
    return box->end[axis] - box->begin[axis];
}

static inline bool tpi_box_is_empty(const tpi_box *box) {
    bool empty = false;
    for (int axis = 0; axis < TPI_AXES; axis++) empty |= box->end[axis] <= box->begin[axis];
    return empty;
}

/* Moves to the next place of a box, along the axes from order[first] on, if there is one. */
static inline bool tpi_box_advance(const tpi_box *box, int64_t at[TPI_AXES], const int *order,
                                   int first) {
    for (int i = first; i < TPI_AXES; i++) {
        if (++at[order[i]] < box->end[order[i]]) return true;
        at[order[i]] = box->begin[order[i]];
    }
    return false;
}

#endif
