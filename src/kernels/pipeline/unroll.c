/* Decides along which axes a pipeline's windows take their taps from registers. That saves the ring
 * between two windows, and fills the vectors of small planes, but makes the programs longer. The
 * taps and their order are the same either way, and so are the bits. */
#include <math.h>

#include "src/kernels/pipeline/schedule.h"

enum {
    MAX_INSTRUCTIONS = 4000,   /* of a long row's middle and edges together */
    MAX_HALO_INSTRUCTIONS = 64 /* that an iteration repeats, for each vector of a pixel */
};

/* A plane is unrolled up to this many vectors. Strides make long shuffles across its rows. */
enum { PLANE_OF_PIXELS = 96, PLANE_OF_ROWS = 32, PLANE_OF_STRIDED_ROWS = 8 };

/* A long pipeline has many programs, so its room for whole rows grows with its windows. */
enum { WINDOWS_PER_PROGRAM = 16 };

/* No iteration takes more places of a row. */
enum { MAX_PLACES = 512 };

/* A program's offsets go this far at most within an unrolled plane. */
enum { MAX_PLANE_BYTES = 1 << 24 };

typedef struct {
    const tpi_pipeline *pipeline;
    const tpi_func *first, *end;
    double pixel, lanes; /* in one iteration */
    bool is_wide;        /* a loop goes over the channels of a pixel */
} survey;

static bool is_memory(const tpi_func *func) {
    return func->kind == TPI_FUNC_INPUT || func->kind == TPI_FUNC_OUTPUT;
}

/* Whether each tile has all of each input and output along an axis. */
static bool holds_whole(const survey *self, int axis) {
    bool holds = !self->pipeline->options.is_cut[axis];
    for (const tpi_func *func = self->first; func != self->end; func++) {
        if (!is_memory(func) || func->dims[axis] == 1) continue;
        const int64_t held = func->kind == TPI_FUNC_INPUT
                                 ? func->extents[axis]
                                 : tpi_box_extent(&func->memory.first_box, axis);
        holds &= held == func->dims[axis] && func->memory.tensor.strides[axis] >= 0 &&
                 (axis == TPI_W || func->memory.tensor.strides[axis] < MAX_PLANE_BYTES / held);
    }
    return holds;
}

static double places_from(const tpi_func *func, int axis) {
    double places = 1;
    for (; axis < TPI_AXES; axis++) places *= (double)func->dims[axis];
    return places;
}

/* Estimates the instructions for a share of each func's places along the axes from this one inward,
 * and some more places. It counts the funcs before `end`. */
static double instructions_for(const survey *self, const tpi_func *end, int axis, double share,
                               double more) {
    double instructions = 0;
    for (const tpi_func *func = self->first; func != end; func++) {
        const double all = places_from(func, axis), places = fmin(all, all * share + more);
        const bool is_shuffled =
            func->kind == TPI_FUNC_WINDOW && func->window.axis >= axis && self->pixel < self->lanes;
        instructions += ceil(places * self->pixel / self->lanes) *
                        tpi_func_instructions(&self->pipeline->funcs, func) *
                        (is_shuffled ? (double)(func->window.stride + 1) / 2 : 1);
    }
    return instructions;
}

/* Planes pay where rows would leave most of a vector empty, or are hardly longer than their edges.
 */
static bool unrolls_planes(const survey *self, int axis) {
    double most = 0, shortest = INFINITY, fewest = INFINITY;
    bool has_window = false, is_strided = false;
    for (const tpi_func *func = self->first; func != self->end; func++) {
        has_window |= tpi_has_axis(func) && func->window.axis == axis;
        is_strided |= func->kind == TPI_FUNC_WINDOW && func->window.stride > 1;
        most = fmax(most, places_from(func, axis) * self->pixel / self->lanes);
        if (func->kind != TPI_FUNC_OUTPUT) continue;
        shortest = fmin(shortest, places_from(func, axis + 1) * self->pixel / self->lanes);
        fewest = fmin(fewest, places_from(func, axis) * self->pixel / self->lanes);
    }
    const double limit = self->pixel >= self->lanes      ? PLANE_OF_PIXELS
                         : is_strided && shortest > 0.25 ? PLANE_OF_STRIDED_ROWS
                                                         : PLANE_OF_ROWS;
    /* An iteration takes several planes if one does not fill a vector, and they share some work. */
    const double planes = fmax(1 / fewest, 1);
    return has_window && !self->is_wide && most <= limit && holds_whole(self, axis) &&
           instructions_for(self, self->end, axis, 1, 0) * sqrt(planes) <=
               TPI_MAX_WHOLE_INSTRUCTIONS;
}

/* What the windows along W add up to, in places. */
typedef struct {
    double halo;  /* that neighbouring iterations both need */
    double edges; /* of the results, which have a tap outside */
    double shortest;
    double stride, reach;    /* as if all were in one chain */
    double taps, outer_taps; /* the most of one window along W, and along H */
    int count;
    int weighted_taps; /* of those with weights and no stride */
    int sources;       /* the funcs that they read are among this many first ones */
} row_windows;

/* Gives the places that a window along W shares with the next. */
static int64_t overlap_of(const tpi_func *func) {
    const tpi_func_window *window = &func->window;
    return tpi_max(window->offsets[window->tap_count - 1] - window->offsets[0] + 1 - window->stride,
                   0);
}

/* The heads and tails of one window follow each other, and read the same places. */
static int64_t new_halo_of(const tpi_func *func) {
    int64_t halo = overlap_of(func);
    for (const tpi_func *other = func - 1;
         other->kind == TPI_FUNC_WINDOW && other->window.axis == TPI_W &&
         other->arguments[0] == func->arguments[0];
         other--)
        halo = tpi_min(halo, tpi_max(overlap_of(func) - overlap_of(other), 0));
    return halo;
}

static void add_row_window(const survey *self, const tpi_func *func, row_windows *rows) {
    const tpi_func_window *window = &func->window;
    const int64_t first = window->offsets[0], last = window->offsets[window->tap_count - 1];
    const int64_t dim = self->first[func->arguments[0]].dims[TPI_W];
    const int64_t past = (func->dims[TPI_W] - 1) * window->stride + last + 1 - dim;
    const bool rereads = func->arguments[0] == func->arguments[window->tap_count > 1];
    for (int i = 0; i < func->argument_count; i++)
        rows->sources = (int)tpi_max(rows->sources, func->arguments[i] + 1);
    if (func->argument_count > window->tap_count) return;
    rows->count++;
    rows->reach += rows->stride * (double)tpi_max(-first, last);
    rows->stride *= (double)window->stride;
    if (window->weights && window->stride == 1) rows->weighted_taps += window->tap_count;
    if (rereads) rows->halo += (double)new_halo_of(func);
    if (rereads)
        rows->taps = fmax(rows->taps, (double)(last - first) / (double)window->dilation + 1);
    rows->edges += (double)(tpi_max(-first, 0) + tpi_max(past, 0)) / (double)window->stride;
}

/* Shuffles and conversions compete with a weighted window's products for registers and for the
 * vector units, where loads from a ring would not. */
static bool is_better_loaded(const survey *self, const row_windows *rows) {
    enum { MAX_SHUFFLED_WEIGHTS = 5 };
    bool converts = false;
    for (const tpi_func *func = self->first; func != self->end; func++)
        converts |= is_memory(func) && tpi_func_bytes(func) < 4;
    return self->pixel < self->lanes && rows->weighted_taps > (converts ? 0 : MAX_SHUFFLED_WEIGHTS);
}

/* A long row is unrolled some places at a time, so each iteration evaluates a halo again. */
static bool unrolls_rows(const survey *self, bool is_whole) {
    row_windows rows = {.shortest = INFINITY, .outer_taps = 1, .stride = 1};
    double pitch = 4 * self->pixel;
    for (const tpi_func *func = self->first; func != self->end; func++) {
        if (is_memory(func) && func->dims[TPI_W] > 1)
            pitch = fmax(pitch, (double)func->memory.tensor.strides[TPI_W]);
        if (func->kind == TPI_FUNC_WINDOW && func->window.axis == TPI_H)
            rows.outer_taps = fmax(rows.outer_taps, func->window.tap_count);
        if (!tpi_has_axis(func) || func->window.axis != TPI_W) continue;
        rows.shortest = fmin(rows.shortest, (double)func->dims[TPI_W]);
        if (func->kind == TPI_FUNC_WINDOW) add_row_window(self, func, &rows);
    }
    if (rows.shortest == INFINITY || pitch > TPI_MAX_PITCH) return false;
    if ((rows.reach + MAX_PLACES * rows.stride) * pitch > TPI_IR_MAX_OFFSET / 2.0) return false;
    if (self->is_wide && rows.taps * rows.outer_taps > tpi_max_parallel_loads(self->pipeline))
        return false;
    const double unit = ceil(self->lanes / self->pixel);
    const double vectors = ceil(self->pixel / self->lanes);
    const double programs = fmax((double)rows.count / WINDOWS_PER_PROGRAM, 1);
    if (is_whole && !self->is_wide &&
        rows.shortest * self->pixel <= TPI_MAX_ROW_VECTORS * self->lanes &&
        instructions_for(self, self->end, TPI_W, 1, 0) <= programs * TPI_MAX_WHOLE_INSTRUCTIONS)
        return true;
    if (is_better_loaded(self, &rows)) return false;
    /* Where tiles cut the rows, each place of an edge has a program. */
    const double places = unit + (is_whole ? fmax(rows.edges, 2 * unit) : rows.edges * unit);
    const double again = instructions_for(self, self->first + rows.sources, TPI_W, 0, rows.halo);
    return again <= MAX_HALO_INSTRUCTIONS * vectors &&
           instructions_for(self, self->end, TPI_W, places / rows.shortest, rows.halo) <=
               MAX_INSTRUCTIONS;
}

void tpi_choose_unrolling(tpi_pipeline *pipeline) {
    tpi_funcs *funcs = &pipeline->funcs;
    const int64_t lanes = tpi_target_lanes(pipeline->options.target);
    const int64_t channels =
        pipeline->is_nspc ? funcs->at[funcs->count - 1].extents[TPI_C] : pipeline->block;
    const survey self = {pipeline,
                         funcs->at,
                         funcs->at + funcs->count,
                         (double)(channels > TPI_MAX_PIXEL_VECTORS * lanes ? lanes : channels),
                         (double)lanes,
                         channels > TPI_MAX_PIXEL_VECTORS * lanes};
    const bool is_whole = holds_whole(&self, TPI_W);
    pipeline->unrolled_axis = TPI_NO_AXIS;
    if (funcs->avoids_overflow) return;
    if (unrolls_rows(&self, is_whole)) pipeline->unrolled_axis = TPI_W;
    if (is_whole && unrolls_planes(&self, TPI_H)) pipeline->unrolled_axis = TPI_H;
    if (is_whole && holds_whole(&self, TPI_H) && unrolls_planes(&self, TPI_D))
        pipeline->unrolled_axis = TPI_D;
    pipeline->has_whole_rows = is_whole && pipeline->unrolled_axis != TPI_NO_AXIS;
    for (tpi_func *func = funcs->at; func != self.end; func++) {
        for (int axis = TPI_D; axis < TPI_AXES; axis++) {
            if (tpi_is_whole(pipeline, axis)) func->extents[axis] = func->dims[axis];
        }
    }
}
