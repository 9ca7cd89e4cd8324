/* The separable method's second half: reduces a batch of lines along the width, and stores the
 * results. See ../separable.h. */
#include "src/kernels/pool/vector/lines.h"

typedef struct {
    spot to;
    int64_t note;
    int64_t tap_origin; /* what its tap numbers count from */
} line_end;

typedef struct {
    const tpi_pool_call *call;
    int64_t lanes; /* of a pixel in a line */
    bool padded;
    int rungs;
    int64_t origin; /* the source column that a line starts at */
    float *cells;
    tpi_separable_scratch scratch;
    int64_t rung_spacing; /* 0 where each rung overwrites the one below */
    /* A padded line's window, as pieces of rungs: where each lies, and its first tap's number. */
    int64_t piece_cells[TPI_MOST_LADDER_TAPS], piece_taps[TPI_MOST_LADDER_TAPS];
    int pieces;
    int64_t bunch; /* the pixels that are finished at once */
    vi pixel_of_lane, source_lane;
    bool runs_on; /* a store may run on into the row's next pixels, which are written later */
    line_end ends[TPI_MOST_LINES];
    int lines;
    /* What the next batch reads is fetched while this one is finished, so memory never idles. */
    uintptr_t ahead;
    int64_t ahead_step; /* the bytes to fetch for each vector of results */
} batch;

/* A sum takes each tap once, in ever smaller pieces. A max lets the last piece overlap. */
static void cut_window(batch *work, const tpi_axis *width) {
    int64_t size = 1, tap = 0;
    for (int rung = 0; rung < work->rungs; rung++) size *= TPI_RUNG_TAPS;
    work->pieces = 0;
    for (int rung = work->rungs; tap < width->kernel; rung--, size /= TPI_RUNG_TAPS) {
        for (; tap + (AVERAGES ? size : 1) <= width->kernel; tap += size) {
            int64_t first = tpi_min(tap, width->kernel - size);
            work->piece_taps[work->pieces] = first;
            work->piece_cells[work->pieces++] =
                rung * work->rung_spacing + first * width->dilation * work->lanes;
        }
    }
}

static void climb_ladder(const state *shared, const batch *work) {
    if (work->rungs == 0) return;
    const state s = *shared;
    const int64_t extras = work->scratch.cells, up = work->rung_spacing;
    int64_t apart = work->call->op->window.axes[TPI_WIDTH].dilation * work->lanes, taps = 1;
    int64_t cells = work->lines * work->scratch.pitch;
    for (int rung = 0; rung < work->rungs; rung++, apart *= TPI_RUNG_TAPS, taps *= TPI_RUNG_TAPS) {
        float *from = work->cells + rung * up;
        cells -= (TPI_RUNG_TAPS - 1) * apart;
        for (int64_t i = 0; i < cells; i += LANES) {
            acc total = cells_load(from + i, extras);
            UNROLLED
            for (int k = 1; k < TPI_RUNG_TAPS; k++) {
                total =
                    combine(&s, total, at_tap(cells_load(from + i + k * apart, extras), k * taps));
            }
            cells_store(from + up + i, extras, total, LANES);
        }
    }
}

INLINE acc acc_permute(acc a, vi lanes) {
    return (acc){vf_permute(a.value, lanes), (vi)vf_permute((vf)a.extra, lanes)};
}

/* Reduces `count` windows of a padded line, `apart` cells from each other. */
INLINE void join_pieces(const state *s, const batch *work, const float *from, int64_t apart,
                        int count, acc *totals) {
    const int64_t extras = work->scratch.cells;
    UNROLLED
    for (int i = 0; i < count; i++)
        totals[i] = cells_load(from + work->piece_cells[0] + i * apart, extras);
    for (int64_t piece = 1; piece < work->pieces; piece++) {
        const float *cells = from + work->piece_cells[piece];
        UNROLLED
        for (int i = 0; i < count; i++) {
            totals[i] =
                combine(s, totals[i],
                        at_tap(cells_load(cells + i * apart, extras), work->piece_taps[piece]));
        }
    }
}

/* Reduces a window of an unpadded line. Many taps of one lane go a vector at a time. */
INLINE acc join_taps(const state *s, const batch *work, const float *from, tpi_span taps) {
    const int64_t extras = work->scratch.cells,
                  dilation = work->call->op->window.axes[TPI_WIDTH].dilation;
    acc total = identity(s);
    if (work->lanes > 1 || dilation > 1 || taps.count < LANES / 2) {
        for (int64_t k = 0; k < taps.count; k++) {
            acc tap = cells_load(from + k * dilation * work->lanes, extras);
            total = combine(s, total, at_tap(tap, taps.skipped + k));
        }
        return total;
    }
    for (int64_t k = 0; k < taps.count; k += LANES) {
        acc some = cells_load(from + k, extras);
        if (NUMBERS_TAPS) some.extra = (vi)((vu)some.extra + (vu)vi_iota());
        vmask real = lanes_below(tpi_min(taps.count - k, LANES));
        total = combine(s, total, acc_select(real, at_tap(some, taps.skipped + k), identity(s)));
    }
    UNROLLED
    for (int step = 0; step < __builtin_ctz(LANES); step++) {
        total = combine(s, total, acc_permute(total, vi_iota() ^ (1 << step)));
    }
    return total;
}

static __attribute__((noinline)) void finish_unpadded(const batch *work, const float *line,
                                                      line_end row) {
    const tpi_pool_call *call = work->call;
    state s = state_of(call);
    const int64_t lanes = work->lanes, begin = call->begin[TPI_WIDTH];
    for (int64_t x = begin; x < begin + call->extent[TPI_WIDTH]; x++) {
        tpi_span taps = tpi_span_of(call->op, TPI_WIDTH, x);
        ending end = ending_of_note(join_notes(row.note, taps.note));
        const float *from = line + (taps.count ? taps.first - work->origin : 0) * lanes;
        for (int64_t lane = 0; lane < lanes; lane += LANES) {
            acc total = at_tap(join_taps(&s, work, from + lane, taps), -row.tap_origin);
            emit(&s, total, end, spot_moved(row.to, lane_step(&s), lane),
                 tpi_min(lanes - lane, LANES));
        }
        row.to = spot_moved(row.to, pixel_step(call), 1);
    }
}

/* Narrow pixels with a dense result go as many at once as one vector of a line reaches. */
static void bunch_pixels(batch *work, bool dense) {
    const int64_t lanes = work->lanes, stride = work->call->op->window.axes[TPI_WIDTH].stride;
    work->bunch = dense && 2 * lanes <= LANES ? (LANES - lanes) / (stride * lanes) + 1 : 1;
    work->runs_on = dense && lanes < LANES;
    work->pixel_of_lane = vi_splat(0);
    work->source_lane = vi_iota();
    for (int64_t pixel = 1; pixel < work->bunch; pixel++) {
        for (int64_t lane = 0; lane < lanes; lane++) {
            work->pixel_of_lane[pixel * lanes + lane] = (int32_t)pixel;
            work->source_lane[pixel * lanes + lane] = (int32_t)(pixel * stride * lanes + lane);
        }
    }
}

INLINE ending ending_at(const batch *work, int64_t note, int64_t x) {
    return ending_of(note, vf_permute(vf_load(work->call->column_notes + x), work->pixel_of_lane));
}

/* Finishes one vector of every pixel or bunch of a padded line. `lanes` remain of each pixel. */
static __attribute__((noinline)) void finish_padded(batch *work, const float *from, line_end row,
                                                    int64_t lanes) {
    enum { SIDE_BY_SIDE = 4 };
    const tpi_pool_call *call = work->call;
    state s = state_of(call);
    const tpi_axis *width = &call->op->window.axes[TPI_WIDTH];
    const int64_t bunch = work->bunch, outputs = call->extent[TPI_WIDTH],
                  apart = bunch * width->stride * work->lanes;
    const int64_t inner_begin = width->inner_begin - call->begin[TPI_WIDTH];
    const int64_t inner_end = tpi_min(width->inner_end - call->begin[TPI_WIDTH], outputs);
    const int64_t whole_end = lanes >= LANES  ? outputs
                              : work->runs_on ? outputs - (LANES - 1) / (uint32_t)lanes
                                              : 0;
    const bool picks = bunch > 1 && width->stride > 1;
    const spot_step next = {bunch * call->result.pixel, bunch * call->indices.pixel};
    const ending inner = ending_of(
        row.note, vf_splat(AVERAGES && !call->op->divisor ? (float)width->kernel : AVERAGES));
    const uintptr_t ahead_step = (uintptr_t)work->ahead_step * SIDE_BY_SIDE;
    uintptr_t ahead = work->ahead;
    int64_t x = 0;
    for (; x + (SIDE_BY_SIDE - 1) * bunch < whole_end; from += SIDE_BY_SIDE * apart) {
        acc totals[SIDE_BY_SIDE];
        join_pieces(&s, work, from, apart, SIDE_BY_SIDE, totals);
        for (const uintptr_t end = ahead + ahead_step; ahead < end; ahead += TPI_CACHE_LINE)
            __builtin_prefetch((const void *)ahead, 0, 2); // NOLINT(performance-no-int-to-ptr)
        bool alike = !USES_NOTES || (x >= inner_begin && x + SIDE_BY_SIDE * bunch <= inner_end);
        UNROLLED
        for (int i = 0; i < SIDE_BY_SIDE; i++, x += bunch, row.to = spot_moved(row.to, next, 1)) {
            if (picks) totals[i] = acc_permute(totals[i], work->source_lane);
            emit(&s, at_tap(totals[i], -row.tap_origin),
                 alike ? inner : ending_at(work, row.note, x), row.to, LANES);
        }
    }
    work->ahead = ahead;
    for (; x < outputs; x += bunch, from += apart, row.to = spot_moved(row.to, next, 1)) {
        acc total;
        join_pieces(&s, work, from, 0, 1, &total);
        if (picks) total = acc_permute(total, work->source_lane);
        emit(&s, at_tap(total, -row.tap_origin), ending_at(work, row.note, x), row.to,
             tpi_min(work->runs_on ? (outputs - x) * lanes : lanes, LANES));
    }
}

static void finish_batch(const state *s, batch *work) {
    climb_ladder(s, work);
    for (int i = 0; i < work->lines; i++) {
        const float *line = work->cells + i * work->scratch.pitch;
        if (!work->padded) finish_unpadded(work, line, work->ends[i]);
        for (int64_t lane = 0; work->padded && lane < work->lanes; lane += LANES) {
            line_end row = work->ends[i];
            row.to = spot_moved(row.to, lane_step(s), lane);
            finish_padded(work, line + lane, row, work->lanes - lane);
        }
    }
    work->lines = 0;
}

static void add_line(state *s, batch *work, slab *planes, int64_t y, spot to) {
    const tpi_pool_call *call = work->call;
    const tpi_window *window = &call->op->window;
    const tpi_span *height = &call->rows[y];
    const int64_t extras = work->scratch.cells, pitch = work->scratch.pitch;
    float *line = work->cells + work->lines * pitch;
    line_end *end = &work->ends[work->lines++];
    *end = (line_end){to, join_notes(planes->depth.note, height->note), 0};
    int64_t real = planes->line.runs * planes->line.run_length;
    if (real == 0 || height->count == 0 || planes->depth.count == 0) {
        fill_cells(s, line, extras, pitch);
        return;
    }
    work->ahead =
        (uintptr_t)planes->from + (uintptr_t)((height->first + height->count) * call->source.row);
    int64_t before = (call->first_column - work->origin) * work->lanes;
    fill_cells(s, line, extras, before);
    if (planes->prefix) {
        scan_rows(s, planes, height, line + before);
        end->tap_origin = (uint32_t)((uint64_t)(height->first - height->skipped) *
                                     (uint64_t)window->axes[TPI_WIDTH].kernel);
    } else {
        reduce_rows(s, planes, height->first, height->count, height->skipped, NULL, line + before);
    }
    fill_cells(s, line + before + real, extras, pitch - before - real);
}

/* Pools `work->lanes` lanes of every pixel, from `lane` on. */
static void pool_chunk(state *s, batch *work, int64_t lane) {
    const tpi_pool_call *call = work->call;
    const int64_t columns = call->end_column - call->first_column;
    const bool dense = work->lanes == 1 || call->source.pixel == work->lanes * source_bytes(s);
    slab planes = {.call = call,
                   .line = {dense ? 1 : columns, dense ? columns * work->lanes : work->lanes,
                            call->source.pixel, work->scratch.cells},
                   .pitch = work->scratch.pitch};
    if (tpi_scans_rows(&call->op->window)) {
        planes.prefix = work->cells + (work->rungs + 1) * work->scratch.rung_cells;
        planes.suffixes = planes.prefix + planes.pitch;
    }
    for (int64_t group = 0; group < call->groups; group++) {
        for (int64_t z = 0; z < call->extent[TPI_DEPTH]; z++) {
            planes.depth = tpi_span_of(call->op, TPI_DEPTH, call->begin[TPI_DEPTH] + z);
            planes.from =
                tpi_pixel_at(&call->source, group, planes.depth.first, 0, call->first_column) +
                lane * source_bytes(s);
            planes.prefix_end = planes.suffix_end = 0;
            for (int64_t y = 0; y < call->extent[TPI_HEIGHT]; y++) {
                add_line(s, work, &planes, y,
                         spot_moved(spot_of_row(call, group, z, y), lane_step(s), lane));
                if (work->lines == work->scratch.lines) finish_batch(s, work);
            }
        }
    }
    if (work->lines) finish_batch(s, work);
}

/* Only where lines are whole rows, which follow each other in memory. */
static int64_t ahead_step(const batch *work) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *axes = call->op->window.axes, *height = &axes[TPI_HEIGHT];
    const int64_t row = (call->end_column - call->first_column) * call->source.pixel;
    if (!call->streams || work->lanes > LANES || height->stride > height->kernel ||
        height->dilation > 1 || 2 * row < call->source.row || axes[TPI_DEPTH].kernel > 1)
        return 0;
    return tpi_step_bytes(height, height->stride, call->source.row) * work->bunch /
           call->extent[TPI_WIDTH];
}

static bool separable(const tpi_pool_call *call) {
    state s = state_of(call);
    const tpi_axis *width = &call->op->window.axes[TPI_WIDTH];
    const bool narrow = 2 * call->lanes <= LANES;
    batch work;
    work.call = call;
    work.padded = tpi_pads_lines(width, narrow);
    work.rungs = tpi_ladder_rungs(width, narrow);
    work.origin = work.padded ? tpi_axis_origin(width, call->begin[TPI_WIDTH]) : call->first_column;
    work.cells = (float *)call->workspace;
    work.lines = 0;
    work.ahead = 0;
    const int64_t columns = tpi_line_columns(width, narrow, call->extent[TPI_WIDTH]);
    const int64_t chunk = tpi_chunk_lanes(columns);
    const spot_step step = lane_step(&s);
    const bool dense = call->result.pixel == call->lanes * step.value &&
                       call->indices.pixel == call->lanes * step.index;
    for (int64_t lane = 0; lane < call->lanes; lane += work.lanes) {
        work.lanes = call->lanes - lane < chunk + TPI_MAX_LANES ? call->lanes - lane : chunk;
        work.scratch =
            tpi_separable_scratch_for(&call->op->window, work.rungs, columns * work.lanes);
        work.rung_spacing = AVERAGES ? work.scratch.rung_cells : 0;
        if (work.padded) {
            cut_window(&work, width);
            bunch_pixels(&work, dense);
            work.ahead_step = ahead_step(&work);
        }
        pool_chunk(&s, &work, lane);
    }
    return went_well(&s);
}
