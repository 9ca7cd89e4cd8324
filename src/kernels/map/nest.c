#include "src/kernels/map/nest.h"

/* Rows fewer than this do not pay for a kernel's call. */
enum { FEW_ROWS = 4 };

typedef struct {
    const tpi_view *const *views;
    int count;
} view_list;

static bool broadcasts(view_list list, int view, int axis) {
    return view > 0 && list.views[view]->tensor.dims[axis] == 1;
}

/* The bytes that `step` places along an axis span. They are whole blocks, or lie within one. */
static int64_t stride_of(const tpi_tensor *tensor, int axis, int64_t step) {
    if (axis != TPI_C) return tensor->strides[axis];
    if (step < tensor->block) return step * tpi_type_bytes(tensor->type);
    return (step >> __builtin_ctzll((uint64_t)tensor->block)) * tensor->strides[TPI_C];
}

/* Keeps the loops in the order of the result's strides. */
static inline void add_loop(tpi_nest *nest, view_list list, int axis, int64_t step, int64_t count) {
    if (count == 1) return;
    int64_t key = stride_of(&list.views[0]->tensor, axis, step);
    int level = nest->depth++;
    for (; level > 0 && nest->loops[level - 1].strides[0] > key; level--) {
        nest->loops[level] = nest->loops[level - 1];
    }
    tpi_loop *loop = &nest->loops[level];
    *loop = (tpi_loop){.count = count, .strides = {key}};
    for (int view = 1; view < list.count; view++) {
        if (broadcasts(list, view, axis)) continue;
        loop->strides[view] = stride_of(&list.views[view]->tensor, axis, step);
    }
}

/* Returns how many of the `left` channels from `first` on the loops cover. */
static int64_t add_channel_loops(tpi_nest *nest, view_list list, int64_t first, int64_t left) {
    int64_t blocks = 0;
    for (int view = 0; view < list.count; view++) {
        if (!broadcasts(list, view, TPI_C)) blocks |= list.views[view]->tensor.block;
    }
    int64_t small = blocks & 8 ? 8 : 16, large = blocks & 16 ? 16 : 8;
    if (blocks == 1 || (first & (large - 1)) || left < large) {
        int64_t lanes = blocks == 1 ? left : tpi_min(left, small - (first & (small - 1)));
        add_loop(nest, list, TPI_C, 1, lanes);
        return lanes;
    }
    add_loop(nest, list, TPI_C, 1, small);
    add_loop(nest, list, TPI_C, small, small < large ? 2 : 1);
    add_loop(nest, list, TPI_C, large, left >> __builtin_ctzll((uint64_t)large));
    return left & -large;
}

/* Unsigned, since a stride times a count may be one step beyond int64. */
static bool continues(const tpi_loop *inner, const tpi_loop *outer, int views) {
    for (int view = 0; view < views; view++) {
        uint64_t span = (uint64_t)inner->strides[view] * (uint64_t)inner->count;
        if (span != (uint64_t)outer->strides[view]) return false;
    }
    return true;
}

static void merge_loops(tpi_nest *nest, int views) {
    int kept = nest->depth > 0;
    for (int level = 1; level < nest->depth; level++) {
        if (continues(&nest->loops[kept - 1], &nest->loops[level], views)) {
            nest->loops[kept - 1].count *= nest->loops[level].count;
        } else {
            nest->loops[kept++] = nest->loops[level];
        }
    }
    for (; kept < 2; kept++) nest->loops[kept] = (tpi_loop){.count = 1};
    nest->depth = kept;
}

/* The loop along which an operand is dense, if its columns are not: that plane transposes. */
static int best_rows(const tpi_nest *nest, view_list list) {
    for (int view = 1; view < list.count; view++) {
        int64_t size = tpi_type_bytes(list.views[view]->tensor.type);
        if (nest->loops[0].strides[view] <= size) continue;
        for (int level = 1; level < nest->depth; level++) {
            if (nest->loops[level].strides[view] == size) return level;
        }
    }
    int64_t rows = nest->loops[1].count;
    return nest->depth > 2 && rows < FEW_ROWS && nest->loops[2].count > rows ? 2 : 1;
}

static void choose_rows(tpi_nest *nest, view_list list) {
    for (int level = best_rows(nest, list); level > 1; level--) {
        tpi_loop rows = nest->loops[level];
        nest->loops[level] = nest->loops[level - 1];
        nest->loops[level - 1] = rows;
    }
}

static char *first_element(view_list list, int view, const tpi_box *box, int64_t channel) {
    int64_t at[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) {
        at[axis] = broadcasts(list, view, axis) ? 0 : axis == TPI_C ? channel : box->begin[axis];
    }
    return tpi_view_at(list.views[view], at);
}

int64_t tpi_nest_start(tpi_nest *nest, const tpi_view *const *views, int count, const tpi_box *box,
                       int64_t channel) {
    view_list list = {views, count};
    nest->depth = 0;
    for (int axis = TPI_W; axis >= TPI_D; axis--) {
        add_loop(nest, list, axis, 1, tpi_box_extent(box, axis));
    }
    int64_t covered = add_channel_loops(nest, list, channel, box->end[TPI_C] - channel);
    add_loop(nest, list, TPI_N, 1, tpi_box_extent(box, TPI_N));
    merge_loops(nest, count);
    choose_rows(nest, list);
    for (int level = 0; level < TPI_NEST_LOOPS; level++) nest->turns[level] = 0;
    for (int view = 0; view < TPI_NEST_VIEWS; view++) {
        nest->at[view] = view < count ? first_element(list, view, box, channel) : NULL;
    }
    return channel + covered;
}
