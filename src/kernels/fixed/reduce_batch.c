/* Sorts a batch's windows by shape, and cuts them into pieces for the vector kernels. */
#include "src/kernels/fixed/reduce_batch.h"

#include <string.h>

#define DECLARE(name, isa, lanes) extern const tpi_reduce_table tpi_reduce_table_##name;
#define ADDRESS(name, isa, lanes) &tpi_reduce_table_##name,
TPI_EACH_TARGET(DECLARE)
const tpi_reduce_table *const tpi_reduce_tables[] = {TPI_EACH_TARGET(ADDRESS)};

/* The pieces of one call, whose rows a second call may finish, stay in the cache. */
enum { MAX_REPEATS = 32 };

/* Windows of many pieces go so many sites at a time, to stay near the order of memory. */
enum { LONG_SITES = 16 };

/* No load reaches further beyond the start of its piece's last tap. */
enum { MAX_REACH = TPI_UNROLL * TPI_MAX_LANES * 4 };

/* Threads the ranges that have one count and first tap into a list. */
static void link_ranges(tpi_tap_range *ranges, int64_t count) {
    for (int64_t i = 0; i < count; i++) ranges[i].is_head = true;
    for (int64_t i = 0, k; i < count; i++) {
        for (k = i + 1; k < count; k++) {
            if (ranges[k].count == ranges[i].count && ranges[k].first_tap == ranges[i].first_tap)
                break;
        }
        ranges[i].next = (uint8_t)(k < count ? k : 0);
        if (k < count) ranges[k].is_head = false;
    }
}

/* Lists the sites of the windows on these two lists of ranges, and returns where they end. */
static tpi_site *list_shape(const tpi_batch *batch, int64_t first_row, int64_t first_column,
                            tpi_site *site) {
    const tpi_tap_range *rows = batch->memory->ranges[TPI_ROWS];
    const tpi_tap_range *columns = batch->memory->ranges[TPI_COLUMNS];
    const int64_t height = batch->range_counts[TPI_ROWS], width = batch->range_counts[TPI_COLUMNS];
    const int64_t size = batch->size, pitch = batch->pitch, step = batch->site_elements;
    tpi_site *first = site;
    int64_t y = first_row, x = first_column;
    do {
        do {
            const int64_t offset = rows[y].offset + columns[x].offset,
                          total = (y * width + x) * pitch;
            for (int64_t i = 0; i < pitch; i += step)
                *site++ = (tpi_site){offset + i * size, (int32_t)(total + i), (int32_t)i};
        } while ((x = columns[x].next));
        x = first_column;
    } while ((y = rows[y].next));
    const int64_t count = site - first, all = count * batch->planes, plane_step = batch->plane_step;
    const int32_t plane_totals = (int32_t)(height * width * pitch);
    for (int64_t i = 0; i < count && count < all; i++) {
        tpi_site copy = first[i];
        for (int64_t k = i + count; k < all; k += count) {
            copy.offset += plane_step, copy.total += plane_totals;
            first[k] = copy;
        }
    }
    return first + all;
}

void tpi_list_sites(tpi_batch *batch) {
    tpi_batch_memory *memory = batch->memory;
    tpi_site *site = memory->sites;
    for (int i = TPI_ROWS; i <= TPI_COLUMNS; i++)
        link_ranges(memory->ranges[i], batch->range_counts[i]);
    for (int64_t y = 0; y < batch->range_counts[TPI_ROWS]; y++) {
        if (!memory->ranges[TPI_ROWS][y].is_head) continue;
        for (int64_t x = 0; x < batch->range_counts[TPI_COLUMNS]; x++) {
            if (memory->ranges[TPI_COLUMNS][x].is_head) site = list_shape(batch, y, x, site);
        }
    }
    batch->max_offset = (batch->planes - 1) * batch->plane_step +
                        (batch->pitch - batch->site_elements) * batch->size;
    for (int i = TPI_ROWS; i <= TPI_COLUMNS; i++) {
        int64_t max = 0;
        for (int64_t k = 0; k < batch->range_counts[i]; k++)
            max = tpi_max(max, memory->ranges[i][k].offset);
        batch->max_offset += max;
    }
}

/* Pieces of one shape at some sites. They have `length` pixels of each row, from `first` on. */
typedef struct {
    tpi_piece piece; /* until it is run, it begins where the rows do, and steps by pixels */
    int64_t first, length;
    bool repeats_along_row;
    const tpi_site *sites;
    int64_t count;
} piece_list;

/* Copies the taps of one piece at one site to the bounce buffer. */
static void copy_taps(const tpi_batch *batch, const piece_list *s, int64_t repeat,
                      const tpi_site *site, int64_t bytes) {
    const int64_t *counts = batch->joined_counts, *steps = batch->joined_steps;
    const int64_t first = s->first + (s->repeats_along_row ? repeat * s->length : 0);
    const char *rows =
        s->piece.from + site->offset + (s->repeats_along_row ? 0 : repeat * s->piece.repeat_step);
    char *to = (char *)batch->memory->bounce;
    for (int64_t y = 0; y < s->piece.rows; y++) {
        for (int64_t x = first, run; x < first + s->length; x += run) {
            const int64_t line = x / counts[0], in_line = x % counts[0];
            const char *from = rows + y * s->piece.row_step + line / counts[1] * steps[2] +
                               line % counts[1] * steps[1];
            run = tpi_min(counts[0] - in_line, first + s->length - x);
            for (int64_t i = 0, dense = steps[0] == bytes ? run : 1; i < run; i += dense) {
                memcpy(to, from + (in_line + i) * steps[0], (size_t)(dense * bytes));
                to += dense * bytes;
            }
        }
    }
    memset(to, 0, MAX_REACH);
}

static void reduce_copies(const tpi_batch *batch, tpi_piece_kernel *kernel, const piece_list *s,
                          const tpi_site *site) {
    const int64_t bytes = tpi_min(batch->pixel - site->element, batch->site_elements) * batch->size;
    tpi_piece dense = s->piece;
    dense.from = (const char *)batch->memory->bounce;
    dense.column_step = dense.tap_column_step * bytes, dense.row_step = s->length * bytes;
    dense.repeats = 1;
    for (int64_t i = 0; i < s->piece.repeats; i++) {
        copy_taps(batch, s, i, site, bytes);
        kernel(batch, &dense, &(tpi_site){0, site->total, 0}, 1);
        dense.first_tap += dense.tap_repeat_step, dense.is_first = false;
    }
}

/* Takes `step` pixels at a time, which is a power of 2. Sites whose rows have gaps are copied
 * first, and so are those whose loads would pass the source's end. */
static void run_kernel(const tpi_batch *batch, piece_list *s, int64_t step, bool is_unrolled) {
    tpi_piece_kernel *kernel =
        tpi_reduce_tables[batch->target]->kernels[batch->reduction][batch->type][is_unrolled];
    tpi_piece *p = &s->piece;
    const int64_t pixels = batch->vector_pixels, pixel_step = batch->steps[TPI_COLUMNS];
    p->columns = s->length >> __builtin_ctzll((uint64_t)step), p->rest = s->length & (step - 1);
    p->column_step = step * pixel_step, p->tap_column_step = (uint32_t)step;
    const char *rows = p->from, *from = rows + s->first * pixel_step;
    int64_t limit = batch->has_gaps ? -1 : INT64_MAX;
    if (!batch->has_gaps && (p->rest || tpi_max(pixels, 1) * batch->pixel != batch->pitch)) {
        const int64_t last = (p->repeats - 1) * p->repeat_step + (p->rows - 1) * p->row_step +
                             (s->length - 1) * pixel_step;
        limit =
            batch->source_end - from - last - batch->site_elements * batch->size * (pixels ? 3 : 1);
    }
    for (int64_t begin = 0, end = batch->max_offset <= limit ? s->count : 0; begin < s->count;
         begin = ++end) {
        while (end < s->count && s->sites[end].offset <= limit) end++;
        p->from = from;
        if (end > begin) kernel(batch, p, s->sites + begin, end - begin);
        p->from = rows;
        if (end < s->count) reduce_copies(batch, kernel, s, s->sites + end);
    }
    p->first_tap += (uint32_t)s->length, p->is_first = false;
    s->first += s->length;
}

static void reduce_pieces(const tpi_batch *batch, piece_list *s, int64_t length) {
    const int64_t pixels = batch->vector_pixels;
    s->length = batch->unrolls_rows ? length & -(TPI_UNROLL * pixels) : 0;
    if (s->length > 0) run_kernel(batch, s, TPI_UNROLL * pixels, true);
    s->length = length - s->length;
    if (s->length > 0)
        run_kernel(batch, s, tpi_max(pixels, 1),
                   batch->site_elements > tpi_target_lanes(batch->target));
}

/* Counts the pieces of this size that fit, which is at least the one that may be short. */
static int64_t count_repeats(int64_t left, int64_t size) {
    return left < 2 * size ? 1 : tpi_min(left / size, MAX_REPEATS);
}

static void reduce_windows(const tpi_batch *batch, const tpi_tap_range *row,
                           const tpi_tap_range *column, const tpi_site *sites, int64_t count) {
    const tpi_tap_range *slice = batch->memory->ranges[TPI_SLICES];
    const int64_t *steps = batch->steps, rows = batch->piece_rows, columns = batch->piece_columns;
    const uint32_t *tap_steps = batch->tap_steps;
    const bool along_row = column->count > columns;
    piece_list s = {
        .piece = {.row_step = steps[TPI_ROWS],
                  .repeat_step = along_row ? columns * steps[TPI_COLUMNS] : rows * steps[TPI_ROWS],
                  .tap_row_step = tap_steps[TPI_ROWS],
                  .tap_repeat_step =
                      along_row ? (uint32_t)columns : (uint32_t)rows * tap_steps[TPI_ROWS],
                  .is_first = true},
        .repeats_along_row = along_row,
        .sites = sites,
        .count = count};
    tpi_piece *p = &s.piece;
    for (int64_t z = 0; z < slice->count; z++) {
        for (int64_t y = 0; y < row->count; y += along_row ? rows : p->repeats * rows) {
            p->from = batch->source + slice->offset + z * steps[TPI_SLICES] + y * steps[TPI_ROWS];
            p->rows = tpi_min(row->count - y, rows);
            for (int64_t x = 0; x < column->count; x += p->repeats * columns) {
                p->repeats = along_row ? count_repeats(column->count - x, columns)
                                       : count_repeats(row->count - y, rows);
                p->first_tap = slice->first_tap + (uint32_t)z * tap_steps[TPI_SLICES] +
                               row->first_tap + (uint32_t)y * tap_steps[TPI_ROWS] +
                               column->first_tap + (uint32_t)x;
                s.first = x;
                reduce_pieces(batch, &s, tpi_min(column->count - x, columns));
            }
        }
    }
}

/* An empty window has the identity for its totals, and tap 0. */
static void clear_sites(const tpi_batch *batch, const tpi_site *sites, int64_t count) {
    for (const tpi_site *site = sites; site != sites + count; site++) {
        for (int64_t i = site->total; i < site->total + batch->site_elements; i++) {
            batch->memory->values[i] = (int32_t)(batch->lowest >> i % 2 * 32);
            if (!batch->sums_in_f64) batch->memory->extras[i] = 0;
        }
    }
}

static int64_t sites_per_window(const tpi_batch *batch) {
    return batch->pitch >> __builtin_ctzll((uint64_t)batch->site_elements);
}

static int64_t list_length(const tpi_tap_range *ranges, const tpi_tap_range *head) {
    int64_t length = 1;
    for (; head->next; head = ranges + head->next) length++;
    return length;
}

static void reduce_shape(const tpi_batch *batch, const tpi_tap_range *row,
                         const tpi_tap_range *column, const tpi_site *sites, int64_t count) {
    const int64_t slices = batch->memory->ranges[TPI_SLICES]->count;
    if (slices == 0 || row->count == 0 || column->count == 0) {
        clear_sites(batch, sites, count);
        return;
    }
    const bool is_long =
        slices > 1 || row->count > batch->piece_rows || column->count > batch->piece_columns;
    const int64_t group = is_long ? tpi_max(sites_per_window(batch), LONG_SITES) : count;
    for (int64_t i = 0; i < count; i += group)
        reduce_windows(batch, row, column, sites + i, tpi_min(group, count - i));
}

void tpi_reduce_batch(const tpi_batch *batch) {
    const tpi_tap_range *rows = batch->memory->ranges[TPI_ROWS];
    const tpi_tap_range *columns = batch->memory->ranges[TPI_COLUMNS];
    const tpi_site *sites = batch->memory->sites;
    if (batch->sums_in_f64)
        memset(batch->memory->sums, 0,
               (size_t)(tpi_batch_windows(batch) * batch->pitch) * sizeof(double));
    for (const tpi_tap_range *row = rows; row != rows + batch->range_counts[TPI_ROWS]; row++) {
        if (!row->is_head) continue;
        const int64_t row_sites = batch->planes * list_length(rows, row) * sites_per_window(batch);
        for (int64_t x = 0; x < batch->range_counts[TPI_COLUMNS]; x++) {
            if (!columns[x].is_head) continue;
            const int64_t count = row_sites * list_length(columns, columns + x);
            reduce_shape(batch, row, columns + x, sites, count);
            sites += count;
        }
    }
    tpi_reduce_tables[batch->target]->compact(batch);
}
