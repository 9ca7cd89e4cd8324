#include "src/kernels/backward/sweep.h"

enum { LOOPS = 4, FEW_TURNS = 4 };

/* The rows of one phase. */
typedef struct {
    const tpi_backward_job *job;
    const tpi_terms *terms;
    const tpi_patch *result;
    int64_t vector, size;
    char *to;
    const float *values;
    const int32_t *starts;
    tpi_turns rows, groups;
    tpi_sweep sweep;
} phase_rows;

tpi_item tpi_item_for(const tpi_axis *width, int64_t lanes, bool dense, int64_t vector) {
    if (width->stride == 1) return TPI_ITEM_SINGLE;
    if (dense && width->stride == 2 && lanes == 1) return TPI_ITEM_ZIP;
    if (dense && width->dilation == 1 && lanes <= vector / width->stride) return TPI_ITEM_NARROW;
    return TPI_ITEM_PAIR;
}

static tpi_term_list list_of(const phase_rows *p, tpi_item item, int64_t phase) {
    const int64_t count = p->starts[phase + 1] - p->starts[phase];
    return (tpi_term_list){
        p->terms->terms + p->starts[phase], count,
        p->terms->by_rows ? tpi_terms_in_row(p->terms, phase, item == TPI_ITEM_NARROW) : count};
}

/* An item of two lists takes that of the next phase too. */
static const tpi_sweeper *take_lists(phase_rows *p, tpi_item item, int64_t phase) {
    tpi_sweep *sweep = &p->sweep;
    const bool two = item == TPI_ITEM_PAIR || item == TPI_ITEM_ZIP;
    sweep->lists[0] = list_of(p, item, phase);
    sweep->lists[1] = list_of(p, item, phase + two);
    const bool lone = sweep->lists[0].count == 1 && sweep->lists[1].count == 1 &&
                      p->job->values->tensor.type == p->result->type;
    const tpi_sweeper *sweeper = p->job->table->sweepers;
    while (sweeper->item != item || sweeper->max != (p->job->indices != NULL) ||
           sweeper->lone > lone)
        sweeper++;
    return sweeper;
}

/* Drops the loops of one turn, and joins those that continue each other. */
static void simplify(tpi_turns loops[LOOPS]) {
    int count = 0;
    for (int i = 0; i < LOOPS; i++) {
        tpi_turns *last = &loops[count ? count - 1 : 0];
        if (loops[i].count == 1) continue;
        if (count && loops[i].bytes == last->count * last->bytes &&
            loops[i].cells == last->count * last->cells) {
            last->count *= loops[i].count;
        } else {
            loops[count++] = loops[i];
        }
    }
    for (int i = count; i < LOOPS; i++) loops[i] = (tpi_turns){1, 0, 0};
}

/* `to` and `cells` count from the first row's start. */
static void run_sweep(phase_rows *p, const tpi_sweeper *sweeper, int64_t to, int64_t cells,
                      tpi_turns vectors, tpi_turns columns, int64_t length) {
    if (vectors.count == 0 || columns.count == 0) return;
    tpi_turns loops[LOOPS] = {vectors, columns, p->rows, p->groups};
    simplify(loops);
    const bool turned = loops[0].count < FEW_TURNS && loops[1].count > loops[0].count &&
                        !p->sweep.streams && sweeper->item != TPI_ITEM_NARROW;
    tpi_sweep *sweep = &p->sweep;
    sweep->loops[0] = loops[turned];
    sweep->loops[1] = loops[!turned];
    sweep->loops[2] = loops[2];
    sweep->length = length;
    for (int64_t i = 0; i < loops[3].count; i++) {
        sweep->to = p->to + to + i * loops[3].bytes;
        sweep->values = p->values + cells + i * loops[3].cells;
        sweeper->by_type[p->result->type - TP_F32](sweep);
        const int64_t fetched =
            loops[0].count * loops[1].count * loops[2].count * sweep->ahead.step;
        sweep->ahead.values += (uintptr_t)(fetched * p->size);
        sweep->ahead.indices += (uintptr_t)fetched;
    }
}

/* Runs of `length` dense elements: the whole items, then the rest. */
static void sweep_runs(phase_rows *p, tpi_item item, int64_t phase, tpi_turns columns,
                       int64_t length) {
    const tpi_sweeper *sweeper = take_lists(p, item, phase);
    const int64_t to = phase * p->result->pixel;
    const int64_t each = item == TPI_ITEM_ZIP ? 2 * p->vector : p->vector;
    const int64_t whole = length >> __builtin_ctzll((uint64_t)each), rest = length - whole * each;
    p->sweep.pixel = p->result->pixel;
    run_sweep(p, sweeper, to, 0, (tpi_turns){whole, each * p->size, p->vector}, columns, each);
    run_sweep(p, sweeper, to + whole * each * p->size, whole * p->vector,
              (tpi_turns){rest != 0, 0, 0}, columns, rest);
}

/* Phases go in pairs. A last step that ends between the two leaves one pixel over. */
static void sweep_pixels(phase_rows *p) {
    const tpi_patch *result = p->result;
    const int64_t stride = p->terms->width.stride;
    const int64_t steps = result->columns / stride, rest = result->columns % stride;
    for (int64_t phase = 0; phase < stride; phase += 2) {
        const bool pair = phase + 1 < stride;
        tpi_turns columns = {steps + (phase + pair < rest), stride * result->pixel, result->lanes};
        sweep_runs(p, pair ? TPI_ITEM_PAIR : TPI_ITEM_SINGLE, phase, columns, result->lanes);
    }
    if (rest % 2 == 0) return;
    p->to += steps * stride * result->pixel;
    p->values += steps * result->lanes;
    sweep_runs(p, TPI_ITEM_SINGLE, rest - 1, (tpi_turns){1, 0, 0}, result->lanes);
}

/* A vector may reach past its strides: the next one overwrites those lanes. */
static void sweep_narrow(phase_rows *p) {
    const tpi_sweeper *sweeper = take_lists(p, TPI_ITEM_NARROW, 0);
    const int64_t stride = p->terms->width.stride, lanes = p->result->lanes;
    const int64_t cells = p->vector / (stride * lanes) * lanes, each = cells * stride;
    const int64_t length = p->result->columns * lanes;
    const int64_t whole = length < p->vector ? 0 : (length - p->vector) / each + 1;
    const tpi_turns once = {1, 0, 0};
    run_sweep(p, sweeper, 0, 0, (tpi_turns){whole, each * p->size, cells}, once, p->vector);
    for (int64_t i = whole; i * each < length; i++)
        run_sweep(p, sweeper, i * each * p->size, i * cells, once, once, length - i * each);
}

/* Streaming pays only where each item, or two in a row, write whole cache lines. */
bool tpi_sweep_can_stream(const tpi_backward_job *job, tpi_item item, const tpi_patch *result) {
    const int64_t size = tpi_type_bytes(result->type), pixel = result->lanes * size;
    const int64_t vector = tpi_target_lanes(job->kernel->target);
    const int64_t stride = job->op->window.axes[TPI_WIDTH].stride;
    const bool dense = result->pixel == pixel;
    const bool adjacent = dense && result->lanes == vector && stride == 2;
    const bool two =
        item == TPI_ITEM_ZIP || item == TPI_ITEM_NARROW || (item == TPI_ITEM_PAIR && adjacent);
    int64_t bits = (int64_t)(uintptr_t)result->data | result->row | (vector * size << two);
    bits |= dense ? result->columns * pixel : pixel | result->pixel;
    if (result->groups > 1) bits |= result->group;
    if (stride > 1 && !two) bits |= pixel;
    if (item == TPI_ITEM_NARROW && vector % (stride * result->lanes)) return false;
    return bits % TPI_CACHE_LINE == 0;
}

static void sweep_phases(phase_rows *p, tpi_item item, const tpi_cells *values) {
    const tpi_patch *result = p->result;
    const int64_t stride = p->terms->width.stride, row_stride = p->terms->height.stride;
    const bool flat =
        item == TPI_ITEM_ZIP || (stride == 1 && result->pixel == result->lanes * p->size);
    p->groups = (tpi_turns){result->groups, result->group, values->group};
    for (int64_t y = 0; y < tpi_min(row_stride, result->rows); y++) {
        p->to = result->data + y * result->row;
        p->values = values->data;
        p->starts = p->terms->starts + y * (item == TPI_ITEM_NARROW ? 1 : stride);
        p->rows = (tpi_turns){tpi_ceil_div(result->rows - y, row_stride), row_stride * result->row,
                              values->row};
        if (flat) {
            sweep_runs(p, item, 0, (tpi_turns){1, 0, 0}, result->columns * result->lanes);
        } else {
            (item == TPI_ITEM_NARROW ? sweep_narrow : sweep_pixels)(p);
        }
    }
}

void tpi_sweep_band(const tpi_backward_job *job, const tpi_terms *terms, tpi_item item,
                    const tpi_patch *result, const tpi_cells *values, tpi_lookahead *ahead,
                    bool streams) {
    phase_rows p = {.job = job,
                    .terms = terms,
                    .result = result,
                    .vector = tpi_target_lanes(job->kernel->target),
                    .size = tpi_type_bytes(result->type),
                    .sweep = {.streams = streams,
                              .ahead = *ahead,
                              .lane_cells = terms->lane_cells,
                              .lane_phases = terms->lane_phases,
                              .lane_numbers = terms->lane_numbers}};
    sweep_phases(&p, item, values);
    *ahead = p.sweep.ahead;
}
