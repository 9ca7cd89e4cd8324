/* A segment of each axis makes a box that is one strided copy. A mirrored segment has a negative
 * stride, and a repeated one has none. */
#include "src/kernels/fixed/pad.h"

#include <string.h>

#include "src/kernels/fixed/reorder.h"

static const int64_t corner[TPI_AXES];

/* Goes through all combinations of the segments in a box of the padded tensor. */
typedef struct {
    const tpi_pad_op *op;
    const int64_t *dims; /* of the source */
    const tpi_box *box;
    tpi_segment at[TPI_AXES];
} segments;

static void start_at(segments *self, int axis, int64_t place) {
    self->at[axis] = tpi_segment_at(self->op, axis, self->dims[axis], place, self->box->end[axis]);
}

static segments first_segments(const tpi_pad_op *op, const int64_t *dims, const tpi_box *box) {
    segments self = {op, dims, box, {{0}}};
    for (int axis = 0; axis < TPI_AXES; axis++) start_at(&self, axis, box->begin[axis]);
    return self;
}

/* W goes last, so its margins are copied while their rows are in the cache. */
static bool advance(segments *self) {
    for (int axis = TPI_W; axis >= 0; axis--) {
        const int64_t next = self->at[axis].begin + self->at[axis].count;
        const bool has_more = next < self->box->end[axis];
        if (has_more || self->at[axis].begin != self->box->begin[axis])
            start_at(self, axis, has_more ? next : self->box->begin[axis]);
        if (has_more) return true;
    }
    return false;
}

static void copy_segments(tpi_target target, const segments *self, const tpi_view *padded,
                          const tpi_view *source) {
    tpi_box box;
    int64_t first[TPI_AXES];
    bool is_constant = false;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        box.begin[axis] = self->at[axis].begin;
        box.end[axis] = self->at[axis].begin + self->at[axis].count;
        first[axis] = self->at[axis].source;
        is_constant |= first[axis] < 0;
    }
    tpi_view from = {(char *)&self->op->constant, box, {source->tensor.type, .block = 1}};
    int64_t shift[TPI_AXES] = {0};
    if (!is_constant) {
        /* The view keeps its own channels, which may start anywhere in a block. */
        shift[TPI_C] = first[TPI_C] - box.begin[TPI_C];
        first[TPI_C] = from.held.begin[TPI_C] = source->held.begin[TPI_C];
        from.data = tpi_view_at(source, first), from.tensor = source->tensor;
        for (int axis = TPI_D; axis < TPI_AXES; axis++)
            from.tensor.strides[axis] *= self->at[axis].step;
    }
    memcpy(from.tensor.dims, padded->tensor.dims, sizeof from.tensor.dims);
    tpi_copy_between(target, padded, corner, &from, shift, &box, false);
}

void tpi_pad_run(tpi_target target, const tpi_pad_op *op, const tpi_view *padded,
                 const tpi_view *source, const tpi_box *box) {
    segments self = first_segments(op, source->tensor.dims, box);
    do {
        copy_segments(target, &self, padded, source);
    } while (advance(&self));
}

/* Finds the steps of a segment whose sources lie from `begin` up to `end`. */
static void clip(const tpi_segment *segment, int64_t begin, int64_t end, int64_t *from,
                 int64_t *to) {
    const int64_t source = segment->source;
    if (segment->step == 0) {
        *from = 0, *to = source >= begin && source < end ? segment->count : 0;
        return;
    }
    *from = tpi_max(segment->step > 0 ? begin - source : source - end + 1, 0);
    *to = tpi_min(segment->step > 0 ? end - source : source - begin + 1, segment->count);
}

static void add_line(tp_type type, char *to, int64_t to_step, const char *from, int64_t from_step,
                     int64_t count) {
    for (; count > 0; count--, to += to_step, from += from_step) {
        if (type == TP_F32) {
            *(float *)to += *(const float *)from;
        } else {
            *(double *)to += *(const double *)from;
        }
    }
}

/* Lines go along an axis on which no two of their places meet, where there is one, and each place
 * takes its terms in the same order whatever the box. */
static void add_segments(const segments *self, const tpi_view *result, const tpi_view *padded,
                         const tpi_box *box) {
    tpi_box steps;
    int along = TPI_W;
    for (int axis = 0; axis < TPI_AXES; axis++)
        clip(&self->at[axis], box->begin[axis], box->end[axis], &steps.begin[axis],
             &steps.end[axis]);
    if (tpi_box_is_empty(&steps)) return;
    if (self->at[TPI_H].step && tpi_box_extent(&steps, TPI_H) > tpi_box_extent(&steps, TPI_W))
        along = TPI_H;
    const int64_t count = tpi_box_extent(&steps, along);
    steps.end[along] = steps.begin[along] + 1;
    int64_t at[TPI_AXES], to[TPI_AXES], from[TPI_AXES];
    memcpy(at, steps.begin, sizeof at);
    do {
        for (int axis = 0; axis < TPI_AXES; axis++) {
            to[axis] = self->at[axis].source + at[axis] * self->at[axis].step;
            from[axis] = self->at[axis].begin + at[axis];
        }
        add_line(result->tensor.type, tpi_view_at(result, to),
                 result->tensor.strides[along] * self->at[along].step, tpi_view_at(padded, from),
                 padded->tensor.strides[along], count);
    } while (tpi_box_advance(&steps, at, tpi_fastest_first(true), 0));
}

void tpi_pad_backward_run(tpi_target target, const tpi_pad_op *op, const tpi_view *result,
                          const tpi_view *padded, const tpi_box *box) {
    tpi_copy_between(target, result, corner, padded, op->origin, box, false);
    const tpi_box whole = tpi_whole_box(&padded->tensor);
    segments self = first_segments(op, result->tensor.dims, &whole);
    do {
        bool is_source = true;
        for (int axis = 0; axis < TPI_AXES; axis++)
            is_source &= self.at[axis].begin == op->origin[axis];
        if (!is_source) add_segments(&self, result, padded, box);
    } while (advance(&self));
}
