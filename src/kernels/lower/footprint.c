/* A maximum over the taps of a mask, one axis at a time. Each line of the mask along that axis
 * becomes a window, and equal lines share theirs. What is left is a mask with one axis fewer, whose
 * entries name those windows:
 *
 *     . x x x .
 *     x x x x x      a is a window of 3 rows, and b one of 5
 *     x x x x x                                                  a b b b a
 *     x x x x x      The result takes its taps along W from them.
 *     . x x x .
 *
 * A long run of one func takes a few taps from a level, as a box does, and all runs of that func
 * share its levels. So the work follows the runs, and not the area. */
#include <math.h>
#include <string.h>

#include "src/base/alloc.h"
#include "src/base/mask.h"
#include "src/kernels/lower/taps.h"
#include "src/kernels/lower/window.h"

enum { RADIX = 3, MAX_PIECES = 5, NO_TAP = -1 };

typedef struct {
    tpi_funcs *funcs;
    const tpi_definition *node;
    bool has_no_nan;
    int along;
    int first_func; /* that was added for this axis */
} reducer;

static const tpi_axis *axis_of(const reducer *self) {
    return &self->node->op->pool.window.axes[self->along - TPI_D];
}

static tpi_func window_like(const reducer *self, int x) {
    tpi_func window = tpi_empty_window(self->funcs, self->node, x, TPI_REDUCE_MAX, self->along);
    window.window.has_no_nan = self->has_no_nan;
    return window;
}

static bool is_same_window(const tpi_func *a, const tpi_func *b) {
    const size_t taps = (size_t)a->argument_count;
    return a->kind == b->kind && a->argument_count == b->argument_count &&
           !memcmp(a->arguments, b->arguments, taps * sizeof *a->arguments) &&
           !memcmp(a->window.offsets, b->window.offsets, taps * sizeof *a->window.offsets) &&
           a->window.stride == b->window.stride && !memcmp(a->dims, b->dims, sizeof a->dims) &&
           !memcmp(a->extents, b->extents, sizeof a->extents);
}

static int find_or_add(const reducer *self, const tpi_func *window) {
    for (int f = self->first_func; f < self->funcs->count; f++) {
        if (is_same_window(window, &self->funcs->at[f])) return f;
    }
    return tpi_func_add(self->funcs, window);
}

/* Gives the level above one whose places each have `size` taps. */
static int next_level(const reducer *self, int below, int64_t size) {
    const tpi_axis *axis = axis_of(self);
    const int64_t reach = (axis->kernel - RADIX * size) * axis->dilation + 1;
    tpi_func level = window_like(self, below);
    level.window.stride = 1;
    level.dims[self->along] = (axis->out - 1) * axis->stride + reach;
    level.extents[self->along] = (level.extents[self->along] - 1) * axis->stride + reach;
    for (int i = 0; i < RADIX; i++) tpi_add_tap(&level, below, i * size * axis->dilation);
    return find_or_add(self, &level);
}

/* A line with more taps than one func takes is a merge of several. */
typedef struct {
    tpi_func window;
    int earlier;
} line_of_taps;

static void flush(const reducer *self, line_of_taps *line) {
    line->earlier = tpi_merge_windows(self->funcs, line->earlier, find_or_add(self, &line->window));
    line->window.argument_count = line->window.window.tap_count = 0;
}

static void take_run(const reducer *self, line_of_taps *line, int x, int64_t first,
                     int64_t length) {
    int64_t size = 1;
    for (; tpi_ceil_div(length, size) > MAX_PIECES; size *= RADIX) x = next_level(self, x, size);
    for (int64_t tap = 0; tap < length; tap += size) {
        if (line->window.argument_count == TPI_MAX_TAPS) flush(self, line);
        tpi_add_tap(&line->window, x,
                    (first + tpi_min(tap, length - size)) * axis_of(self)->dilation);
    }
}

static int reduce_line(const reducer *self, const int *entries, int64_t pitch) {
    const int64_t kernel = axis_of(self)->kernel;
    int64_t first = 0;
    while (first < kernel && entries[first * pitch] == NO_TAP) first++;
    if (first == kernel) return NO_TAP;
    line_of_taps line = {window_like(self, entries[first * pitch]), -1};
    for (int64_t end = first; first < kernel; first = end) {
        const int x = entries[first * pitch];
        while (end < kernel && entries[end * pitch] == x) end++;
        if (x != NO_TAP) take_run(self, &line, x, first, end - first);
    }
    flush(self, &line);
    return line.earlier;
}

int tpi_reduce_footprint(tpi_funcs *funcs, const tpi_definition *node, int x, bool has_no_nan) {
    const tpi_pool_op *op = &node->op->pool;
    int64_t lines = op->window.taps;
    int *entries = tpi_alloc((size_t)lines, sizeof *entries);
    funcs->has_failed |= !entries;
    if (!entries) return x;
    for (int64_t tap = 0; tap < lines; tap++) entries[tap] = op->mask->taps[tap] ? x : NO_TAP;
    for (int along = TPI_D; along < TPI_AXES; along++) {
        const reducer self = {funcs, node, has_no_nan, along, funcs->count};
        const tpi_axis *axis = axis_of(&self);
        if (axis->kernel == 1 && axis->out == axis->in) continue;
        lines /= axis->kernel;
        for (int64_t line = 0; line < lines; line++)
            entries[line] = reduce_line(&self, entries + line, lines);
    }
    x = entries[0];
    tpi_free(entries);
    return x;
}
