/* Pieces are joined along one axis at a time, from the innermost. Those that agree on all other
 * axes form a row, and each row becomes as few layers as its overlaps allow. So a grid of pieces
 * becomes strips, and then one layer. */
#include "src/graph/pieces.h"

#include <stdlib.h>

#include "src/base/alloc.h"
#include "src/graph/ops/ops.h"

/* A piece as one axis sees it. */
typedef struct {
    tpi_piece piece; /* its box is whole along the axis */
    int64_t begin, end;
    int layer;
} interval;

typedef struct {
    int64_t end;
    int interval;
} interval_end;

typedef struct {
    const tpi_backprop *of;
    const tpi_tensor *whole;
    int axis;
    interval *intervals;
    interval_end *ends;
    tp_value *parts; /* of a concat: the pieces, and the gaps around them */
} joiner;

static int compare(int64_t a, int64_t b) { return (a > b) - (a < b); }

static int compare_rows(const interval *a, const interval *b) {
    int order = 0;
    for (int axis = 0; order == 0 && axis < TPI_AXES; axis++) {
        order = compare(a->piece.box.begin[axis], b->piece.box.begin[axis]);
        if (order == 0) order = compare(a->piece.box.end[axis], b->piece.box.end[axis]);
    }
    return order;
}

/* Only equal intervals tie, so the order of a sum does not depend on the C library's sort. */
static int compare_intervals(const void *left, const void *right) {
    const interval *a = left, *b = right;
    int order = compare_rows(a, b);
    if (order == 0) order = compare(a->layer, b->layer);
    if (order == 0) order = compare(a->begin, b->begin);
    return order ? order : compare((int64_t)a->piece.value.id, (int64_t)b->piece.value.id);
}

static int compare_ends(const void *left, const void *right) {
    const interval_end *a = left, *b = right;
    return a->end != b->end ? compare(a->end, b->end) : compare(a->interval, b->interval);
}

/* The row is in the order of its beginnings. An interval follows one that has ended, if any has. */
static void assign_layers(const joiner *self, interval *row, int count) {
    for (int i = 0; i < count; i++) self->ends[i] = (interval_end){row[i].end, i};
    qsort(self->ends, (size_t)count, sizeof *self->ends, compare_ends);
    const interval_end *oldest = self->ends;
    for (int i = 0, layers = 0; i < count; i++)
        row[i].layer = oldest->end <= row[i].begin ? row[oldest++->interval].layer : layers++;
}

static tpi_tensor shape_of(const joiner *self, const tpi_box *box) {
    tpi_tensor shape = *self->whole;
    for (int axis = 0; axis < TPI_AXES; axis++) shape.dims[axis] = tpi_box_extent(box, axis);
    return shape;
}

static tp_value pad(const joiner *self, const interval *lone) {
    tp_graph *graph = self->of->graph;
    const tpi_tensor shape = shape_of(self, &lone->piece.box);
    int64_t origin[TPI_AXES] = {0};
    origin[self->axis] = lone->begin;
    int node = tpi_value_number(graph->serial, lone->piece.value);
    const tp_status status = tpi_add_pad(graph, &node, origin, &shape);
    return tpi_backprop_finish(self->of, status, node);
}

static tp_value concat(const joiner *self, const interval *layer, int count) {
    tp_graph *graph = self->of->graph;
    const int axis = self->axis;
    tpi_tensor gap = shape_of(self, &layer->piece.box);
    size_t parts = 0;
    for (int i = 0; i <= count; i++) {
        gap.dims[axis] =
            (i < count ? layer[i].begin : self->whole->dims[axis]) - (i ? layer[i - 1].end : 0);
        if (gap.dims[axis] > 0) self->parts[parts++] = tpi_gradient_constant(graph, &gap, 0);
        if (i < count) self->parts[parts++] = layer[i].piece.value;
    }
    if (parts == 1) return self->parts[0];
    return tp_concat(graph, self->parts, parts, axis < TPI_D ? axis : axis + gap.rank - TPI_AXES);
}

/* Counts the intervals from `first` on that share its row and its layer. */
static int count_alike(const interval *first, const interval *end) {
    const interval *next = first + 1;
    while (next != end && compare_rows(first, next) == 0 && next->layer == first->layer) next++;
    return (int)(next - first);
}

static int join_along_axis(const joiner *self, tpi_piece *pieces, int count) {
    const int axis = self->axis;
    interval *const all = self->intervals, *const end = all + count;
    for (int i = 0; i < count; i++) {
        all[i] = (interval){pieces[i], pieces[i].box.begin[axis], pieces[i].box.end[axis], 0};
        all[i].piece.box.begin[axis] = 0;
        all[i].piece.box.end[axis] = self->whole->dims[axis];
    }
    qsort(all, (size_t)count, sizeof *all, compare_intervals);
    for (interval *row = all, *next; row != end; row = next) {
        next = row + count_alike(row, end);
        assign_layers(self, row, (int)(next - row));
    }
    qsort(all, (size_t)count, sizeof *all, compare_intervals);
    int layers = 0;
    for (const interval *layer = all; layer != end && tpi_backprop_ok(self->of); layer += count) {
        count = count_alike(layer, end);
        const bool pads = count == 1 && axis != TPI_N;
        pieces[layers++] =
            (tpi_piece){pads ? pad(self, layer) : concat(self, layer, count), layer->piece.box};
    }
    return layers;
}

int tpi_join_pieces(const tpi_backprop *of, const tpi_tensor *whole, tpi_piece *pieces, int count) {
    joiner self = {of,
                   whole,
                   TPI_W,
                   tpi_alloc((size_t)count, sizeof(interval)),
                   tpi_alloc((size_t)count, sizeof(interval_end)),
                   tpi_alloc(2 * (size_t)count + 1, sizeof(tp_value))};
    if (!self.intervals || !self.ends || !self.parts)
        (void)tpi_backprop_finish(of, TP_OUT_OF_MEMORY, TPI_NONE);
    for (; self.axis >= 0 && tpi_backprop_ok(of); self.axis--)
        count = join_along_axis(&self, pieces, count);
    tpi_free(self.intervals);
    tpi_free(self.ends);
    tpi_free(self.parts);
    return count;
}
