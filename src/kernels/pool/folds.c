#include "src/kernels/pool/folds.h"

#include "src/base/alloc.h"
#include "src/kernels/cpu.h"

enum {
    MOST_VECTORS = 128, /* in a stretch */
    LEAST_VECTORS = 16,
    REPEATED_VECTORS = 32, /* in a stretch of a lone row, where no other row shares its list */
    MOST_RUNS = 32,
    MOST_LISTED = 2 * MOST_VECTORS,
    MOST_GROUPS = 8,        /* in a stretch: each is a stream of its own for the prefetchers */
    LINES_BYTES = 24 << 10, /* all the blocks' lines stay in L1 */
    PREFETCH_BYTES = 2048,
    FARTHEST_PIXEL = 1 << 20
};

/* Some vectors of some pixels of some groups. */
typedef struct {
    int64_t groups;
    int64_t first_vector, vectors; /* of each pixel */
    int64_t x, columns;            /* in the box */
} stretch;

typedef struct {
    const tpi_pool_entry *entry;
    const tpi_pool_call *call;
    int64_t items;
    int64_t blocks; /* that are whole in a window; 0 if none are kept */
    int64_t room;   /* the vectors that a stretch may have */
    int64_t band;   /* the rows that each run takes before the next */
    int64_t alike;  /* the stretches of a lone row that one fold takes, one after another */
    bool exact;
    tpi_fold fold;
    char *lines[2 * TPI_MOST_BLOCKS]; /* a ring, twice over */
    tpi_run runs[MOST_RUNS];
    tpi_listed_vector list[MOST_LISTED + TPI_MOST_ABREAST];
} driver;

/* The driver is too large for a small stack, so it opens the workspace. The lines follow it. */
enum { DRIVER_BYTES = (sizeof(driver) + TPI_CACHE_LINE - 1) / TPI_CACHE_LINE * TPI_CACHE_LINE };

static int64_t vectors_in_stretch(const tpi_pool_entry *entry, int64_t blocks) {
    if (blocks == 0) return MOST_VECTORS;
    return tpi_clamp(LINES_BYTES / (entry->acc_bytes * (blocks + 1)), LEAST_VECTORS, MOST_VECTORS);
}

/* Spare places take cells too. */
static int64_t cells_in_line(int64_t vectors) { return vectors + TPI_MOST_ABREAST; }

int64_t tpi_folds_workspace(const tpi_pool_entry *entry, const tpi_window *window) {
    if (!tpi_folds_blocks(window)) return DRIVER_BYTES;
    const int64_t blocks = window->axes[TPI_HEIGHT].kernel / window->axes[TPI_HEIGHT].stride;
    return DRIVER_BYTES +
           (blocks + 1) * cells_in_line(vectors_in_stretch(entry, blocks)) * entry->acc_bytes;
}

/* Repeats the vectors from `begin` to `end` until they are there `count` times, a step apart. */
static tpi_listed_vector *repeat(tpi_listed_vector *begin, tpi_listed_vector *end, int64_t count,
                                 tpi_listed_vector step) {
    const tpi_listed_vector *const last = begin + (end - begin) * count;
    for (; end < last; begin++, end++) {
        // NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): begin is below end
        *end = (tpi_listed_vector){begin->from + step.from, begin->value + step.value,
                                   begin->index + step.index, begin->lane};
    }
    return end;
}

/* A pixel's last vector overlaps the one before it. */
static tpi_listed_vector *list_pixel(const driver *work, const stretch *part, int64_t column,
                                     int64_t first, tpi_listed_vector *to) {
    const tpi_pool_call *call = work->call;
    const tpi_listed_vector pixel = {first * call->source.pixel, column * call->result.pixel,
                                     column * call->indices.pixel, 0};
    const tpi_listed_vector step = {tpi_type_bytes(call->source_type), call->result_bytes,
                                    call->index_bytes, 1};
    const int64_t items = work->items, last = call->lanes - items;
    int64_t v = part->first_vector;
    do {
        const int64_t lane = tpi_min(v * items, last);
        *to++ = (tpi_listed_vector){pixel.from + lane * step.from, pixel.value + lane * step.value,
                                    pixel.index + lane * step.index, lane};
    } while (++v < part->first_vector + part->vectors);
    return to;
}

/* Source columns count from `origin`. */
static tpi_run list_run(const driver *work, const stretch *part, int64_t x, int64_t columns,
                        int64_t origin, tpi_listed_vector *begin) {
    const tpi_pool_call *call = work->call;
    const tpi_span window = tpi_span_of(call->op, TPI_WIDTH, call->begin[TPI_WIDTH] + part->x + x);
    const int64_t stride = columns > 1 ? call->op->window.axes[TPI_WIDTH].stride : 0;
    tpi_listed_vector *end =
        list_pixel(work, part, x, window.count ? window.first - origin : 0, begin);
    end = repeat(begin, end, columns,
                 (tpi_listed_vector){stride * call->source.pixel, call->result.pixel,
                                     call->indices.pixel, 0});
    end =
        repeat(begin, end, part->groups,
               (tpi_listed_vector){call->source.group, call->result.group, call->indices.group, 0});
    const int abreast = work->entry->abreast, small = tpi_small_bundle(abreast);
    const int64_t odd = (end - begin) & (abreast - 1);
    const int64_t spare = odd == 0 ? 0 : (odd > small ? abreast : small) - odd;
    return (tpi_run){begin,
                     end,
                     repeat(end - 1, end, 1 + spare, (tpi_listed_vector){0}),
                     window.count,
                     window.skipped,
                     window.note};
}

/* Lists the stretch's vectors, and cuts it short if they do not fit. */
static void list_stretch(driver *work, stretch *part, int64_t origin) {
    const tpi_axis *width = &work->call->op->window.axes[TPI_WIDTH];
    const int64_t begin = work->call->begin[TPI_WIDTH] + part->x,
                  each = part->groups * part->vectors;
    tpi_run *run = work->runs;
    int64_t x = 0;
    for (int64_t listed = 0; x < part->columns && run != work->runs + MOST_RUNS; run++) {
        const int64_t room = (work->blocks ? work->room : MOST_LISTED) - listed;
        const bool inner = begin + x >= width->inner_begin && begin + x < width->inner_end;
        int64_t columns = inner ? tpi_min(width->inner_end - begin, part->columns) - x : 1;
        if (columns * each > room) columns = room / each;
        if (columns <= 0) break;
        *run = list_run(work, part, x, columns, origin, work->list + listed);
        listed = run->bundles_end - work->list;
        x += columns;
    }
    part->columns = x;
    work->fold.runs_end = run;
    /* Neighbouring runs share cache lines. */
    work->band =
        run == work->runs + 1 ? INT64_MAX : tpi_max(MOST_VECTORS / tpi_max(x * each, 1), 1);
}

static void run_fold(driver *work) { work->exact &= work->entry->fold(work->call, &work->fold); }

/* One slice of the stretch's results, and where its source begins. */
typedef struct {
    const char *from;
    char *value, *index;
    int64_t note;
} slice;

static void aim_at_row(driver *work, const slice *plane, int64_t y) {
    const tpi_pool_call *call = work->call;
    work->fold.value = plane->value + y * call->result.row;
    work->fold.index = plane->index + y * call->indices.row;
    work->fold.note = tpi_note_join(call->op->kind != TP_POOL_MAX, plane->note, call->rows[y].note);
}

static void fold_windows(driver *work, const slice *plane) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *height = &call->op->window.axes[TPI_HEIGHT];
    const int64_t inner_begin = height->inner_begin - call->begin[TPI_HEIGHT];
    const int64_t inner_end =
        tpi_min(height->inner_end - call->begin[TPI_HEIGHT], call->extent[TPI_HEIGHT]);
    for (int64_t y = 0; y < call->extent[TPI_HEIGHT]; y += work->fold.repeats) {
        work->fold.repeats =
            y >= inner_begin && y < inner_end ? tpi_min(inner_end - y, work->band) : 1;
        if (work->alike > 1) work->fold.repeats = work->alike;
        aim_at_row(work, plane, y);
        work->fold.from = plane->from + call->rows[y].first * call->source.row;
        work->fold.rows = call->rows[y].count;
        work->fold.first_tap = work->fold.note;
        run_fold(work);
    }
}

/* Rows `begin` to `end` of the block that starts at source row `top`. */
static void fold_part(driver *work, const slice *plane, int64_t top, int64_t begin, int64_t end) {
    const tpi_axis *axes = work->call->op->window.axes;
    const int64_t first = tpi_max(top + begin, 0);
    work->fold.rows = tpi_max(tpi_min(top + end, axes[TPI_HEIGHT].in) - first, 0);
    work->fold.from = plane->from + (work->fold.rows ? first * work->call->source.row : 0);
    const bool is_numbered = work->fold.rows && work->call->index_bytes;
    work->fold.first_tap = is_numbered ? plane->note + (first - top) * axes[TPI_WIDTH].kernel : 0;
    run_fold(work);
}

/* A window ends with the head of a block, or else with a whole one. */
static void fold_blocks(driver *work, const slice *plane) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *height = &call->op->window.axes[TPI_HEIGHT];
    const int64_t stride = height->stride, before = (height->kernel - 1) / stride;
    const int64_t head = height->kernel - before * stride, outputs = call->extent[TPI_HEIGHT];
    tpi_fold *fold = &work->fold;
    int64_t top = tpi_axis_origin(height, call->begin[TPI_HEIGHT]);
    fold->block_count = before;
    for (int64_t y = -before, slot = 0; y < outputs; y++, top += stride) {
        fold->kept = work->lines[slot];
        slot = slot == before ? 0 : slot + 1;
        fold->blocks = &work->lines[slot];
        fold->carried = NULL, fold->value = NULL;
        if (y >= 0) aim_at_row(work, plane, y);
        fold_part(work, plane, top, 0, head);
        if (head == stride || y == outputs - 1) continue;
        fold->carried = fold->kept, fold->value = NULL;
        fold_part(work, plane, top, head, stride);
    }
}

static void pool_stretch(driver *work, const stretch *part, int64_t origin, int64_t image,
                         int64_t group) {
    const tpi_pool_call *call = work->call;
    for (int64_t z = 0; z < call->extent[TPI_DEPTH]; z++) {
        const tpi_span depth = tpi_span_of(call->op, TPI_DEPTH, call->begin[TPI_DEPTH] + z);
        const slice plane = {
            tpi_pixel_at(&call->source, group, depth.first, 0, origin) + image * call->source.image,
            tpi_pixel_at(&call->result, group, z, 0, part->x) + image * call->result.image,
            tpi_pixel_at(&call->indices, group, z, 0, part->x) + image * call->indices.image,
            depth.note};
        work->fold.slices = depth.count;
        (work->blocks ? fold_blocks : fold_windows)(work, &plane);
    }
}

/* A lone row repeats its inner stretches as others do their rows, and so is read in order. */
static void repeat_along_row(driver *work, const stretch *part) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *width = &call->op->window.axes[TPI_WIDTH];
    const int64_t end = tpi_min(width->inner_end - call->begin[TPI_WIDTH], call->extent[TPI_WIDTH]);
    work->alike = (end - part->x) / part->columns;
    if (work->alike == 1) return;
    work->fold.down = (tpi_listed_vector){part->columns * width->stride * call->source.pixel,
                                          part->columns * call->result.pixel,
                                          part->columns * call->indices.pixel, 0};
}

/* Pools the groups from `begin` to `end`, part.groups at a time. Stretches with no edge look alike,
 * so they share a list. */
static void pool_groups(driver *work, stretch part, int64_t begin, int64_t end) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *width = &call->op->window.axes[TPI_WIDTH];
    const int64_t outputs = call->extent[TPI_WIDTH];
    const bool is_lone_row = call->extent[TPI_HEIGHT] == 1 && !work->blocks;
    int64_t most = work->room / (part.groups * part.vectors), listed = 0;
    if (is_lone_row && most < outputs)
        most = tpi_min(most, tpi_ceil_div(REPEATED_VECTORS, part.vectors));
    if (most < outputs && most > TPI_MOST_ABREAST) most -= most % TPI_MOST_ABREAST;
    for (part.x = 0; part.x < outputs; part.x += part.columns * work->alike) {
        const int64_t x = call->begin[TPI_WIDTH] + part.x, origin = tpi_axis_taps(width, x).first;
        part.columns = tpi_min(most, outputs - part.x);
        const bool inner = x >= width->inner_begin && x + part.columns <= width->inner_end;
        if (!inner || part.columns != listed) list_stretch(work, &part, origin);
        listed = inner ? part.columns : 0;
        work->alike = 1;
        if (inner && is_lone_row) repeat_along_row(work, &part);
        for (int64_t image = 0; image < call->images; image++) {
            for (int64_t group = begin; group < end; group += part.groups)
                pool_stretch(work, &part, origin, image, group);
        }
    }
}

/* Unless they are weak, the CPU's own prefetchers do better, but for small parts of pixels and
 * small windows on one row. */
static int64_t prefetch_distance(const tpi_pool_call *call) {
    const tpi_window *window = &call->op->window;
    const int64_t bytes = call->lanes * tpi_type_bytes(call->source_type);
    if (bytes < call->source.pixel && bytes < PREFETCH_BYTES / 2 &&
        call->source.pixel < FARTHEST_PIXEL)
        return call->source.pixel * tpi_ceil_div(PREFETCH_BYTES, bytes);
    const bool is_one_stream = window->axes[TPI_HEIGHT].in == 1 && window->taps <= TPI_FEW_TAPS;
    const int64_t distance = (int64_t)(is_one_stream ? 4 : 2) * PREFETCH_BYTES;
    const bool is_weak = call->read_quirks & TPI_QUIRK_WEAK_PREFETCHER;
    if (is_weak && bytes >= TPI_CACHE_LINE && call->source.pixel <= distance) return distance;
    if (is_weak && !is_one_stream && 2 * bytes == TPI_CACHE_LINE)
        return (int64_t)3 * PREFETCH_BYTES;
    return call->outgrows_caches && is_one_stream && bytes >= TPI_CACHE_LINE ? PREFETCH_BYTES : 0;
}

/* Windows that abut read a stretch of dense pixels out of order, which halves memory's speed. */
static void order_prefetches(driver *work) {
    const tpi_pool_call *call = work->call;
    const tpi_axis *width = &call->op->window.axes[TPI_WIDTH];
    const int64_t size = tpi_type_bytes(call->source_type);
    const bool is_dense =
        call->source.pixel == call->lanes * size && (call->groups == 1 || call->groups_are_images);
    const bool in_order =
        is_dense && width->dilation == 1 && width->stride <= width->kernel &&
        (width->stride == width->kernel || work->fold.fresh_taps == width->stride);
    work->fold.ahead_tap_bytes = in_order ? work->items * size : work->fold.tap_bytes[TPI_WIDTH];
    work->fold.ahead_gain = in_order ? (width->stride - 1) * size : 0;
}

static void start(driver *work) {
    const tpi_pool_call *call = work->call;
    const tpi_window *window = &call->op->window;
    const tpi_axis *height = &window->axes[TPI_HEIGHT];
    const int64_t strides[] = {call->source.depth, call->source.row, call->source.pixel};
    work->blocks = tpi_folds_blocks(window) ? height->kernel / height->stride : 0;
    work->room = vectors_in_stretch(work->entry, work->blocks);
    work->exact = true;
    work->fold = (tpi_fold){.runs = work->runs,
                            .repeats = 1,
                            .ahead = prefetch_distance(call),
                            .fresh_taps = height->in == 1 && window->axes[TPI_DEPTH].in == 1
                                              ? window->axes[TPI_WIDTH].stride
                                              : TPI_FEW_TAPS,
                            .value_ahead = PREFETCH_BYTES / 2,
                            .down = {tpi_step_bytes(height, height->stride, call->source.row),
                                     call->result.row, call->indices.row, 0}};
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &window->axes[i];
        work->fold.tap_bytes[i] = tpi_step_bytes(axis, axis->dilation, strides[i]);
    }
    order_prefetches(work);
    if (!work->blocks) return;
    const int64_t lines = (height->kernel - 1) / height->stride + 1;
    work->fold.block_taps = height->stride * window->axes[TPI_WIDTH].kernel;
    for (int64_t i = 0; i < lines; i++) {
        work->lines[i] = work->lines[i + lines] =
            call->workspace + DRIVER_BYTES + i * cells_in_line(work->room) * work->entry->acc_bytes;
    }
}

bool tpi_pool_in_folds(const tpi_pool_entry *entry, int64_t items, const tpi_pool_call *call) {
    driver *work = (driver *)call->workspace;
    work->entry = entry, work->call = call, work->items = items;
    start(work);
    const int64_t vectors = tpi_ceil_div(call->lanes, items);
    const int64_t most = work->room - work->room % TPI_MOST_ABREAST;
    const int64_t together = tpi_clamp(work->room / (vectors * call->extent[TPI_WIDTH]), 1,
                                       tpi_min(call->groups, tpi_ceil_div(MOST_GROUPS, vectors)));
    const int64_t whole = call->groups - call->groups % together;
    for (int64_t first = 0; first < vectors; first += most) {
        stretch part = {together, first, tpi_min(most, vectors - first), 0, 0};
        pool_groups(work, part, 0, whole);
        part.groups = call->groups - whole;
        if (part.groups) pool_groups(work, part, whole, call->groups);
    }
    return work->exact;
}
