/* This runs for every tile. So it is inlined for one view and for two, and builds each loop in
 * registers. */
#include "src/kernels/fixed/nest.h"

#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 5")

/* Rows fewer than this do not pay for a kernel's call. */
enum { FEW_ROWS = 16 };

typedef struct {
    const tpi_view *const *views;
    int count;
} view_list;

INLINE bool broadcasts(view_list list, int view, int axis) {
    return view > 0 && list.views[view]->tensor.dims[axis] == 1;
}

/* The bytes that `step` places along an axis span. They are whole blocks, or lie within one. */
INLINE int64_t stride_of(const tpi_tensor *tensor, int axis, int64_t step) {
    if (axis != TPI_C) return tensor->strides[axis];
    if (step < tensor->block) return step * tpi_type_bytes(tensor->type);
    return (step >> __builtin_ctzll((uint64_t)tensor->block)) * tensor->strides[TPI_C];
}

INLINE void set_loop(tpi_loop *loop, const tpi_loop *value, int views) {
    loop->count = value->count;
    UNROLLED
    for (int view = 0; view < views; view++) loop->strides[view] = value->strides[view];
}

/* Unsigned, since a stride times a count may be one step beyond int64. */
INLINE bool continues(const tpi_loop *inner, const tpi_loop *outer, int views) {
    UNROLLED
    for (int view = 0; view < views; view++) {
        uint64_t span = (uint64_t)inner->strides[view] * (uint64_t)inner->count;
        if (span != (uint64_t)outer->strides[view]) return false;
    }
    return true;
}

/* Makes a loop start at its other end. */
INLINE void reverse_loop(tpi_nest *nest, tpi_loop *loop, int views) {
    UNROLLED
    for (int view = 0; view < views; view++) {
        nest->at[view] += (loop->count - 1) * loop->strides[view];
        loop->strides[view] = -loop->strides[view];
    }
}

/* Keeps the loops in the order of the result's strides, and lengthens one that this continues. */
INLINE void add_loop(tpi_nest *nest, view_list list, int axis, int64_t step, int64_t count) {
    if (count == 1) return;
    tpi_loop loop = {.count = count};
    UNROLLED
    for (int view = 0; view < list.count; view++) {
        if (broadcasts(list, view, axis)) continue;
        loop.strides[view] = stride_of(&list.views[view]->tensor, axis, step);
    }
    if (loop.strides[0] < 0) reverse_loop(nest, &loop, list.count);
    int level = nest->depth;
    if (level > 0 && continues(&nest->loops[level - 1], &loop, list.count)) {
        nest->loops[level - 1].count *= count;
        return;
    }
    for (; level > 0 && nest->loops[level - 1].strides[0] > loop.strides[0]; level--) {
        set_loop(&nest->loops[level], &nest->loops[level - 1], list.count);
    }
    set_loop(&nest->loops[level], &loop, list.count);
    nest->depth++;
}

/* Returns how many of the `left` channels from `first` on the loops cover. */
INLINE int64_t add_channel_loops(tpi_nest *nest, view_list list, int64_t first, int64_t left) {
    int64_t blocks = 0;
    UNROLLED
    for (int view = 0; view < list.count; view++) {
        if (!broadcasts(list, view, TPI_C)) blocks |= list.views[view]->tensor.block;
    }
    int64_t small = blocks & 8 ? 8 : 16, large = blocks & 16 ? 16 : 8;
    if (blocks == 1 || (first & (large - 1)) || left < large) {
        int64_t channels = blocks == 1 ? left : tpi_min(left, small - (first & (small - 1)));
        add_loop(nest, list, TPI_C, 1, channels);
        return channels;
    }
    add_loop(nest, list, TPI_C, 1, small);
    add_loop(nest, list, TPI_C, small, small < large ? 2 : 1);
    add_loop(nest, list, TPI_C, large, left >> __builtin_ctzll((uint64_t)large));
    return left & -large;
}

INLINE void merge_loops(tpi_nest *nest, int views) {
    int kept = nest->depth > 0;
    for (int level = 1; level < nest->depth; level++) {
        if (continues(&nest->loops[kept - 1], &nest->loops[level], views)) {
            nest->loops[kept - 1].count *= nest->loops[level].count;
        } else {
            set_loop(&nest->loops[kept++], &nest->loops[level], views);
        }
    }
    for (; kept < 2; kept++) set_loop(&nest->loops[kept], &(tpi_loop){.count = 1}, views);
    nest->depth = kept;
}

/* The loop along which an operand is dense, if its columns are not: that plane transposes. */
static int best_rows(const tpi_nest *nest, view_list list) {
    for (int view = 1; view < list.count; view++) {
        int64_t size = tpi_type_bytes(list.views[view]->tensor.type);
        if (llabs(nest->loops[0].strides[view]) <= size) continue;
        for (int level = 1; level < nest->depth; level++) {
            if (llabs(nest->loops[level].strides[view]) == size) return level;
        }
    }
    int64_t rows = nest->loops[1].count;
    return rows < FEW_ROWS && nest->loops[2].count > rows ? 2 : 1;
}

static void choose_rows(tpi_nest *nest, view_list list) {
    for (int level = best_rows(nest, list); level > 1; level--) {
        tpi_loop rows = nest->loops[level];
        nest->loops[level] = nest->loops[level - 1];
        nest->loops[level - 1] = rows;
    }
}

INLINE char *first_element(view_list list, int view, const tpi_box *box, int64_t channel) {
    int64_t at[TPI_AXES];
    UNROLLED
    for (int axis = 0; axis < TPI_AXES; axis++) {
        at[axis] = broadcasts(list, view, axis) ? 0 : axis == TPI_C ? channel : box->begin[axis];
    }
    return tpi_view_at(list.views[view], at);
}

INLINE int64_t start(tpi_nest *nest, view_list list, const tpi_box *box, int64_t channel) {
    nest->depth = 0;
    UNROLLED
    for (int view = 0; view < TPI_NEST_VIEWS; view++) {
        nest->at[view] = view < list.count ? first_element(list, view, box, channel) : NULL;
    }
    UNROLLED
    for (int axis = TPI_W; axis >= TPI_D; axis--) {
        add_loop(nest, list, axis, 1, tpi_box_extent(box, axis));
    }
    int64_t covered = add_channel_loops(nest, list, channel, box->end[TPI_C] - channel);
    add_loop(nest, list, TPI_N, 1, tpi_box_extent(box, TPI_N));
    merge_loops(nest, list.count);
    if (nest->depth > 2) choose_rows(nest, list);
    /* A transpose reads its dense side forward. */
    if (list.count > 1 && nest->loops[1].strides[1] == -tpi_type_bytes(list.views[1]->tensor.type))
        reverse_loop(nest, &nest->loops[1], list.count);
    for (int level = 0; level < TPI_NEST_LOOPS; level++) nest->turns[level] = 0;
    return channel + covered;
}

int64_t tpi_nest_start(tpi_nest *nest, const tpi_view *const *views, int count, const tpi_box *box,
                       int64_t channel) {
    if (count == 1) return start(nest, (view_list){views, 1}, box, channel);
    return start(nest, (view_list){views, 2}, box, channel);
}
