#include "src/kernels/pool/strips.h"

#include "src/kernels/pool/bands.h"

enum { LEAST_STACKED_PLANES = 4 };
enum { LANE_LOOP, COLUMN_LOOP, GROUP_LOOP, LOOPS };

typedef struct {
    const tpi_pool_entry *entry;
    const tpi_pool_call *call;
    int64_t items;
    tpi_strips strips;
    tpi_strip_loop loops[LOOPS];
    bool exact;
} driver;

typedef struct {
    const char *from;
    char *value, *index;
} place;

static inline place moved(place at, const tpi_strip_step *step, int64_t count) {
    return (place){at.from + step->from * count, at.value + step->value * count,
                   at.index + step->index * count};
}

/* The kernel takes the two innermost loops that turn more than once. */
static void run_loops(driver *work, tpi_strips_function *kernel, place at) {
    static const tpi_strip_loop once = {.count = 1};
    const tpi_strip_loop *loops[LOOPS] = {&once, &once, &once};
    for (int i = 0, kept = 0; i < LOOPS; i++) {
        if (work->loops[i].count > 1) loops[kept++] = &work->loops[i];
    }
    tpi_strips *strips = &work->strips;
    strips->inner = *loops[0];
    strips->outer = *loops[1];
    const int64_t lanes = loops[0] == &work->loops[LANE_LOOP] ? work->entry->abreast : 0;
    strips->gain.from = lanes && strips->ahead.from
                            ? (lanes * work->entry->stride - 1) * strips->inner.step.from
                            : 0;
    strips->gain.value = lanes && strips->ahead.value ? (lanes - 1) * strips->inner.step.value : 0;
    for (int64_t i = 0; i < loops[2]->count; i++) {
        const place here = moved(at, &loops[2]->step, i);
        strips->from = here.from, strips->value = here.value, strips->index = here.index;
        work->exact &= kernel(work->call, strips);
    }
}

/* Along the width, an inner strip watches only those taps for NaN that no strip before it has. */
static void find_inner_columns(driver *work) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *width = &call->op->window.axes[TPI_WIDTH];
    bool shares_watch = work->entry->along_width && work->entry->kernel > work->entry->stride &&
                        call->op->kind == TP_POOL_MAX;
    work->strips.inner_begin =
        tpi_max(width->inner_begin - call->begin[TPI_WIDTH], shares_watch ? width->dilation : 0);
    work->strips.inner_end =
        tpi_min(width->inner_end - call->begin[TPI_WIDTH], call->extent[TPI_WIDTH]);
}

/* For the strip whose first column is x of the box. Returns its first real source column. */
static int64_t find_columns(driver *work, int64_t x) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *width = &call->op->window.axes[TPI_WIDTH];
    const int64_t begin = call->begin[TPI_WIDTH] + x, apart = width->dilation;
    const int64_t outputs = work->strips.columns.outputs;
    const tpi_taps first = tpi_axis_taps(width, begin);
    const tpi_taps last = tpi_axis_taps(width, begin + (outputs - 1) * apart);
    const int64_t last_place = (outputs - 1) * width->stride + last.skipped + last.count - 1;
    for (int64_t k = 0; k < TPI_MOST_STRIP_TAPS; k++)
        work->strips.columns.places[k] = tpi_clamp(k, first.skipped, last_place);
    for (int64_t i = 0; call->op->kind != TP_POOL_MAX && i < work->entry->abreast; i++)
        work->strips.columns.notes[i] =
            (int64_t)call->column_notes[x + tpi_min(i, outputs - 1) * apart];
    return first.first;
}

/* A pixel's last vector overlaps the one before it. */
static void run_lanes(driver *work, tpi_strips_function *kernel, place at) {
    const tpi_pool_call *call = work->call;
    const tpi_strip_step lane = {tpi_type_bytes(call->source_type), call->result_bytes,
                                 call->index_bytes};
    work->loops[LANE_LOOP].count = call->lanes >> __builtin_ctzll((uint64_t)work->items);
    run_loops(work, kernel, at);
    if ((call->lanes & (work->items - 1)) == 0) return;
    work->loops[LANE_LOOP].count = 1;
    run_loops(work, kernel, moved(at, &lane, call->lanes - work->items));
}

/* Under a dilation, it is columns so far apart that share taps: those from `first` on. */
static void run_across_channels(driver *work, place row, int64_t first) {
    const tpi_pool_call *call = work->call;
    const int64_t apart = work->strips.columns.apart, outputs = call->extent[TPI_WIDTH];
    const int64_t reach = (work->entry->abreast - 1) * apart, step = reach + apart;
    for (int64_t x = first; x < outputs; x += work->loops[COLUMN_LOOP].count * step) {
        const int64_t inner_room = work->strips.inner_end - reach - x;
        const bool inner = x >= work->strips.inner_begin && inner_room > 0;
        work->loops[COLUMN_LOOP].count = inner ? tpi_ceil_div(inner_room, step) : 1;
        work->strips.columns.outputs =
            x + reach < outputs ? work->entry->abreast : tpi_ceil_div(outputs - x, apart);
        const place at = {row.from + find_columns(work, x) * call->source.pixel,
                          row.value + x * call->result.pixel, row.index + x * call->indices.pixel};
        run_lanes(work, inner ? work->entry->inner : work->entry->edge, at);
    }
}

/* Pools `count` rows, from row y of the box and row `top` of the source. */
static void run_rows(driver *work, place plane, int64_t y, int64_t top, int64_t count) {
    const tpi_pool_call *call = work->call;
    place row = {plane.from + top * call->source.row, plane.value + y * call->result.row,
                 plane.index + y * call->indices.row};
    work->strips.rows = count;
    if (work->entry->along_width) {
        row.from += tpi_axis_origin(&call->op->window.axes[TPI_WIDTH], call->begin[TPI_WIDTH]) *
                    call->source.pixel;
        run_loops(work, work->entry->inner, row);
        return;
    }
    for (int64_t x = 0; x < tpi_min(work->strips.columns.apart, call->extent[TPI_WIDTH]); x++)
        run_across_channels(work, row, x);
}

static void list_rows(tpi_strips *strips, const tpi_axis *axes) {
    strips->row_count = 0;
    for (int64_t d = 0; d < strips->counts[TPI_DEPTH]; d++) {
        for (int64_t h = 0; h < strips->counts[TPI_HEIGHT]; h++, strips->row_count++) {
            strips->row_bytes[strips->row_count] =
                d * strips->tap_bytes[TPI_DEPTH] + h * strips->tap_bytes[TPI_HEIGHT];
            strips->row_taps[strips->row_count] =
                (int32_t)(strips->first_tap +
                          (d * axes[TPI_HEIGHT].kernel + h) * axes[TPI_WIDTH].kernel);
        }
    }
}

/* Pools `count` rows whose windows are as tall as those of row y. */
static void run_direct_rows(driver *work, place plane, const tpi_span *depth, int64_t y,
                            int64_t count) {
    const tpi_pool_call *call = work->call;
    const tpi_span *row = &call->rows[y];
    tpi_strips *strips = &work->strips;
    strips->counts[TPI_DEPTH] = depth->count;
    strips->counts[TPI_HEIGHT] = row->count;
    strips->note = tpi_note_join(call->op->kind != TP_POOL_MAX, depth->note, row->note);
    strips->first_tap = call->index_bytes ? strips->note : 0;
    list_rows(strips, call->op->window.axes);
    run_rows(work, plane, y, row->first, count);
}

static void run_direct_plane(driver *work, place plane, const tpi_span *depth, int64_t band) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *height = &call->op->window.axes[TPI_HEIGHT];
    const int64_t inner_begin = height->inner_begin - call->begin[TPI_HEIGHT];
    const int64_t inner_end =
        tpi_min(height->inner_end - call->begin[TPI_HEIGHT], call->extent[TPI_HEIGHT]);
    for (int64_t y = 0, count; y < call->extent[TPI_HEIGHT]; y += count) {
        count = y >= inner_begin && y < inner_end ? tpi_min(inner_end - y, band) : 1;
        run_direct_rows(work, plane, depth, y, count);
    }
}

/* Under a dilation, it is rows so far apart that share taps. */
static void run_rolled_plane(driver *work, place plane, const tpi_span *depth, int64_t band) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *height = &call->op->window.axes[TPI_HEIGHT];
    const int64_t apart = height->dilation, outputs = call->extent[TPI_HEIGHT];
    tpi_strips *strips = &work->strips;
    for (int64_t first = 0; first < outputs; first += band * apart) {
        for (int64_t y = first; y < tpi_min(first + apart, outputs); y++) {
            int64_t top = tpi_axis_origin(height, call->begin[TPI_HEIGHT] + y);
            int64_t count =
                tpi_min(band, apart == 1 ? outputs - y : tpi_ceil_div(outputs - y, apart));
            strips->top = apart == 1 ? top : tpi_floor_div(top, apart);
            strips->height =
                apart == 1 ? height->in : strips->top + tpi_ceil_div(height->in - top, apart);
            if (depth->count == 0) strips->height = 0;
            strips->spans = &call->rows[y];
            strips->note = depth->note;
            strips->first_tap = 0;
            run_rows(work, plane, y, top, count);
        }
    }
}

static void set_steps(driver *work) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *axes = call->op->window.axes, *height = &axes[TPI_HEIGHT],
                   *width = &axes[TPI_WIDTH];
    const tpi_pixels *source = &call->source, *result = &call->result, *indices = &call->indices;
    const bool rolled = work->entry->method == TPI_POOL_ROLLING;
    const int64_t items = work->items;
    tpi_strips *strips = &work->strips;
    strips->tap_bytes[TPI_DEPTH] =
        tpi_step_bytes(&axes[TPI_DEPTH], axes[TPI_DEPTH].dilation, source->depth);
    strips->tap_bytes[TPI_HEIGHT] = rolled ? height->dilation * source->row
                                           : tpi_step_bytes(height, height->dilation, source->row);
    strips->tap_bytes[TPI_WIDTH] = width->dilation * source->pixel;
    strips->top = strips->height = 0;
    strips->span_step = height->dilation;
    strips->whole_height_note = call->op->divisor || !rolled ? 1 : height->kernel;
    strips->down =
        rolled ? (tpi_strip_step){strips->tap_bytes[TPI_HEIGHT], result->row * height->dilation,
                                  indices->row * height->dilation}
               : (tpi_strip_step){tpi_step_bytes(height, height->stride, source->row), result->row,
                                  indices->row};
    work->loops[LANE_LOOP] =
        (tpi_strip_loop){1,
                         {items * tpi_type_bytes(call->source_type), items * call->result_bytes,
                          items * call->index_bytes}};
    strips->columns.apart = width->dilation;
    const int64_t columns = work->entry->abreast * width->dilation;
    work->loops[COLUMN_LOOP] =
        (tpi_strip_loop){1,
                         {columns * width->stride * source->pixel, columns * result->pixel,
                          columns * indices->pixel}};
    work->loops[GROUP_LOOP] = (tpi_strip_loop){1, {source->group, result->group, indices->group}};
}

/* Planes with one row of results go as the rows of one, so a strip is set up once for many. */
static void stack_planes(driver *work) {
    const tpi_pool_call *call = work->call;
    tpi_strips *strips = &work->strips;
    const int64_t rows = tpi_max(strips->band_rows / call->op->window.axes[TPI_DEPTH].kernel, 1);
    const tpi_span depth = tpi_span_of(call->op, TPI_DEPTH, call->begin[TPI_DEPTH]);
    strips->down = work->loops[GROUP_LOOP].step;
    strips->band_rows = rows;
    strips->ahead = (tpi_strip_step){rows * strips->down.from, rows * strips->down.value, 0};
    const place plane = {tpi_pixel_at(&call->source, 0, depth.first, 0, 0), call->result.data,
                         call->indices.data};
    run_direct_rows(work, plane, &depth, 0, call->groups);
}

bool tpi_pool_in_strips(const tpi_pool_entry *entry, int64_t items, const tpi_pool_call *call) {
    const tpi_axis *height = &call->op->window.axes[TPI_HEIGHT];
    driver work;
    work.entry = entry, work.call = call, work.items = items, work.exact = true;
    set_steps(&work);
    find_inner_columns(&work);
    work.strips.band_rows = tpi_rows_in_band(entry, call, work.strips.down.from);
    work.strips.ahead =
        tpi_strips_ahead(entry, call, work.strips.band_rows, work.loops[COLUMN_LOOP].step);
    if (entry->method == TPI_POOL_DIRECT && call->extent[TPI_HEIGHT] == 1 &&
        call->extent[TPI_DEPTH] == 1 && work.strips.band_rows >= LEAST_STACKED_PLANES) {
        stack_planes(&work);
        return work.exact;
    }
    work.strips.band_rows = tpi_max(work.strips.band_rows / tpi_band_parts(entry, call, items), 1);
    /* Along the width, one call of a kernel takes whole rows, so it may as well take many. Small
     * planes go together, for as many as make a band. */
    const int64_t rows = call->extent[TPI_HEIGHT];
    const int64_t band = entry->along_width ? rows : work.strips.band_rows;
    const bool alike = entry->method == TPI_POOL_ROLLING
                           ? height->dilation == 1
                           : height->inner_end - height->inner_begin == height->out;
    const int64_t together = entry->along_width && alike && call->extent[TPI_DEPTH] == 1
                                 ? call->groups
                                 : tpi_max(work.strips.band_rows / rows, 1);
    for (int64_t group = 0; group < call->groups; group += together) {
        work.loops[GROUP_LOOP].count = tpi_min(together, call->groups - group);
        for (int64_t z = 0; z < call->extent[TPI_DEPTH]; z++) {
            tpi_span depth = tpi_span_of(call->op, TPI_DEPTH, call->begin[TPI_DEPTH] + z);
            place plane = {tpi_pixel_at(&call->source, group, depth.first, 0, 0),
                           tpi_pixel_at(&call->result, group, z, 0, 0),
                           tpi_pixel_at(&call->indices, group, z, 0, 0)};
            (entry->method == TPI_POOL_ROLLING ? run_rolled_plane : run_direct_plane)(&work, plane,
                                                                                      &depth, band);
        }
    }
    return work.exact;
}
