/* Turns a box of several views into nested loops, along each of which every view is linear. */
#ifndef TILEPOOL_KERNELS_FIXED_NEST_H
#define TILEPOOL_KERNELS_FIXED_NEST_H

#include "src/base/op.h"
#include "src/base/tensor.h"

/* Channels take up to three loops: within 8, within 16, and from one 16 to the next. */
enum { TPI_NEST_VIEWS = 2, TPI_NEST_LOOPS = TPI_AXES + 2 };

typedef struct {
    int64_t count;
    int64_t strides[TPI_NEST_VIEWS]; /* in bytes */
} tpi_loop;

/* Loops 0 and 1, the columns and rows of a plane, are the caller's to run. */
typedef struct {
    int depth;                      /* at least 2 */
    tpi_loop loops[TPI_NEST_LOOPS]; /* innermost first */
    int64_t turns[TPI_NEST_LOOPS];
    char *at[TPI_NEST_VIEWS]; /* the plane's first element; NULL past the last view */
} tpi_nest;

/* Covers the box's channels from `channel` on, as far as one nest can, and returns the channel
 * after them. View 0 is the result: columns follow its smallest stride, upward in memory. The
 * others broadcast. */
int64_t tpi_nest_start(tpi_nest *nest, const tpi_view *const *views, int count, const tpi_box *box,
                       int64_t channel);

/* Moves to the next plane, if there is one. */
static inline bool tpi_nest_advance(tpi_nest *nest) {
    for (int level = 2; level < nest->depth; level++) {
        const tpi_loop *loop = &nest->loops[level];
        bool more = ++nest->turns[level] < loop->count;
        int64_t steps = more ? 1 : 1 - loop->count;
        for (int view = 0; view < TPI_NEST_VIEWS && nest->at[view]; view++) {
            nest->at[view] += steps * loop->strides[view];
        }
        if (more) return true;
        nest->turns[level] = 0;
    }
    return false;
}

#endif
