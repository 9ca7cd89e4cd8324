/* A pipeline's schedule: which funcs are stored, in which buffers, and by which loops.
 *
 * A loop computes some funcs that are stored, and all that is inlined into them.
 * Here is max(relu(x)) over 3x3, plus a bias, as it makes row 5:
 *
 *     x, rows 4, 5, 6 --> loop 1: relu of each, their max --> ring --> loop 0: max of three
 *                                                                      columns, add --> row 5
 *
 * A run cuts the tile into strips of columns, and goes down each strip a band at a time, along
 * the band axis. A ring holds one band and what later bands still need of it. It has all of the
 * axes within the band axis, and one place of each axis outside it.
 *
 * Along each axis, a unit of time is the fewest places of the coarsest output in which every
 * interleave goes through whole periods. What is due at a time is the part of a region that its
 * readers need by then.
 *
 * A loop goes over its part of a band in one or more passes, each with a row program of its own.
 * One pass takes a row's middle and others its edges, and an interleave has one for each phase. The
 * loop of a padded input has no pass: the run copies its rows. */
#ifndef TILEPOOL_KERNELS_PIPELINE_SCHEDULE_H
#define TILEPOOL_KERNELS_PIPELINE_SCHEDULE_H

#include <stdatomic.h>

#include "src/kernels/interp/interp.h"
#include "src/kernels/pipeline/func.h"
#include "src/kernels/pipeline/options.h"

enum { TPI_NO_INDEX = -1 };

/* This stands in for an axis where a loop has too few. It has one place. */
enum { TPI_NO_AXIS = TPI_AXES };

/* Places are clamped to this magnitude, which is far beyond any pool's dims. */
#define TPI_FAR_PLACE (INT64_C(1) << 48)

/* Place x of a loop needs the places from q * stride + low to q * stride + high, where q is
 * floor(x / divisor). */
typedef struct {
    int64_t divisor, stride, low, high;
} tpi_reach;

typedef struct {
    int loop;
    tpi_reach along[TPI_SPATIAL];
    /* It needs no place of a row outside these. An unrolled window may reach past the ends of
     * another, and nothing is evaluated there. */
    int64_t first_column, end_column;
} tpi_demand;

static inline tpi_reach tpi_reach_along(const tpi_demand *demand, int axis) {
    return axis < TPI_D ? (tpi_reach){1, 1, 0, 0} : demand->along[axis - TPI_D];
}

/* A place where a func is evaluated or loaded. */
typedef struct {
    tpi_demand demand;
    /* Along each axis that is not unrolled, the window at whose taps that is, or TPI_NO_INDEX. */
    int windows[TPI_SPATIAL];
    int taps;          /* at which it is evaluated for one place of its loop */
    bool needs_zeros;  /* it must be 0 where its loads read the row of zeros */
    bool needs_margin; /* a tap along W lies outside it */
    int next;          /* of the same func, or TPI_NO_INDEX */
} tpi_use;

/* The box of some funcs that a tile needs: an output's box, or else the hull of some demands. */
typedef struct {
    int func; /* an output, if any of them is */
    bool is_output;
    int first_demand, demand_count;
    int64_t extents[TPI_AXES]; /* the most that one strip needs */
    int64_t rates[TPI_AXES];   /* its places for each unit of time */
    bool is_steady[TPI_AXES];  /* all of its readers, and theirs, agree on that rate */
    int64_t span;              /* while storage is folded: the places that it must hold at once */
    tpi_box common;            /* what all strips need, along the axes where they are alike */
    int64_t periods[TPI_AXES]; /* of the interleaves that its loop evaluates */
    int first_pass, pass_count;
    bool has_row_ends; /* the run copies margins or folds pads for some of its loop's funcs */
} tpi_region;

/* What a cursor points to where its tap lies outside the tensor. */
typedef enum {
    TPI_NEVER_OUTSIDE,
    TPI_TO_ZEROS,
    TPI_TO_NEAREST_TAP,
    TPI_TO_REFLECTED,
    TPI_TO_SYMMETRIC,
    TPI_TO_FOLD /* at all places: to its mirror image if it has one, and else to zeros */
} tpi_redirection;

/* Where a pass is at step q along an axis, a cursor is at place q * stride + offset. It has no
 * padding, so equal rules have equal bytes. */
typedef struct {
    int64_t stride, offset;
    int64_t redirection;   /* a tpi_redirection */
    int64_t dim, dilation; /* of the axis that a tap may leave */
    tpi_mirror mirror;     /* of a fold, counted as the cursor is */
} tpi_axis_rule;

static inline bool tpi_may_point_to_zeros(const tpi_axis_rule *rule) {
    return rule->redirection == TPI_TO_ZEROS || rule->redirection == TPI_TO_FOLD;
}

typedef struct {
    int buffer;
    bool is_nontemporal;
    int32_t step;     /* of its program */
    int64_t capacity; /* of a ring; else 0 */
    tpi_axis_rule along[TPI_AXES];
    int64_t pitches[TPI_AXES]; /* the buffer's strides */
} tpi_cursor_rule;

/* Which part of each row a pass takes. Where tiles or strips cut the rows, it is some of the whole
 * periods, or else the place with its phase in the broken period at one end. */
typedef enum { TPI_FIXED_STEPS, TPI_WHOLE_PERIODS, TPI_FIRST_PERIOD, TPI_LAST_PERIOD } tpi_row_part;

/* Its step q along an axis starts at place q * period + phase of its loop. */
typedef struct {
    int64_t periods[TPI_AXES], phases[TPI_AXES];
    tpi_row_part part;
    int64_t fixed_steps;            /* which a strip takes if it has their first place */
    int64_t inner_begin, inner_end; /* the other parts keep to these places of a row */
    tpi_cursor_rule *cursors;
    int cursor_count, first_cursor; /* the second counts among a run's */
    unsigned column_axes;           /* a bit for each axis that the program's columns run through */
    unsigned spanned_axes;          /* those, the axes within them, and the next two */
    unsigned aimed_axes;            /* those next two, and any along which a cursor has a tap */
    int row_axis, plane_axis;
    /* The axes along which a band may take several calls, from the band axis inward. */
    int walked_axes[TPI_AXES], walked_count;
    int64_t columns_per_step;
    bool has_nontemporal; /* among its cursors */
    /* The second has a width of 1, and takes the calls with too few columns for the first. */
    int program, narrow_program;
} tpi_pass;

/* A program runs on generated code if it has any. */
typedef struct {
    tpi_bytecode *bytecode;
    tpi_code_entry *entry;
    tpi_code_entry *optimistic; /* its twin with no NaN checks, or NULL */
} tpi_executable;

typedef enum {
    TPI_BUFFER_VIEW,   /* an input or an output, where it lies */
    TPI_BUFFER_STAGED, /* a tile's copy of one that programs could not walk */
    TPI_BUFFER_TABLE,
    TPI_BUFFER_RING
} tpi_buffer_kind;

typedef struct {
    tpi_buffer_kind kind;
    int func;
    int region; /* TPI_NO_INDEX for a view */
    /* In bytes, and 0 where it broadcasts. In a blocked layout, C counts blocks. */
    int64_t strides[TPI_AXES + 1];
    bool has_channels; /* a pixel's channels lie side by side; else they share one element */
    bool has_cursor;
    int64_t offset; /* in the workspace, of the region's first element */
    /* A ring's row holds a row of each of its funcs, so that one cursor serves them all. */
    int func_count;
    int64_t func_bytes, rows;
    int64_t capacity; /* along the band axis */
    bool has_lag;     /* a band reads what earlier bands stored */
    /* Of a padded input's source: the next band copies rows this far ahead of the last loop's. */
    int64_t lead;
} tpi_func_buffer;

/* What scheduling finds out about a func. */
typedef struct {
    int first_use; /* TPI_NO_INDEX if nothing needs it */
    int loop;      /* the one that stores it, or TPI_NO_INDEX */
    int buffer;    /* TPI_NO_INDEX if it is inlined */
    int position;  /* among its ring's funcs, or in bytes from its buffer's first weight */
    int output;    /* in whose memory it is stored in place of a ring, or TPI_NO_INDEX */
} tpi_placement;

typedef struct tpi_pipeline tpi_pipeline;

struct tpi_pipeline {
    tpi_pipeline_options options;
    tpi_funcs funcs;
    tpi_placement *placements; /* one for each func */
    tpi_use *uses;
    tpi_demand *demands;
    tpi_region *regions;
    tpi_pass *passes;
    tpi_program *programs;
    tpi_executable *executables; /* one for each program */
    tpi_func_buffer *buffers;
    int use_count, use_capacity, demand_count, region_count, buffer_count;
    int loop_count; /* loop i has region i, and loops run from the last to the first */
    int pass_count, pass_capacity, program_count, program_capacity;

    int64_t block; /* of the layout */
    bool is_nspc;  /* and has several channels, so that C is never a loop of its own */
    /* Windows along this axis and those within it take their taps from registers. It is
     * TPI_NO_AXIS if none do. */
    int unrolled_axis;
    bool has_whole_rows; /* in each region, and they are unrolled */
    int band_axis;       /* N, C, D or H */
    int64_t band, strip; /* in units of time */

    /* The workspace holds a run's state, then the buffers, a row of zeros, the passes with their
     * cursors, and the call. */
    int64_t zeros_offset, zeros_before,
        zeros_after; /* the last two count from where cursors point */
    int64_t passes_offset, cursors_offset, call_offset, workspace_bytes;
    tpi_code *code;
    bool is_optimistic; /* some program has a twin with no NaN checks */
    /* A NaN seldom comes alone, so a tile starts with its checks if the last one met any. This
     * alone changes after creation, and it changes no result. */
    atomic_bool met_nan;
    /* NULL unless the funcs may overflow. It is interpreted, since few plans ever run it. */
    tpi_pipeline *after_overflow;
};

/* What a run knows of a region, a pass and a buffer. */
typedef struct {
    tpi_box needed; /* in the strip, with places outside the tensor */
    tpi_box box;    /* the same without those */
    int64_t due;    /* the end of this band along the band axis */
    int64_t done;   /* the end of what the loop has stored along it */
} tpi_region_state;

typedef struct {
    tpi_box steps;                 /* in the strip */
    int64_t lengths[TPI_AXES + 1]; /* of its present call */
    bool has_work;                 /* at the present places of the outer axes */
} tpi_pass_state;

typedef struct {
    uintptr_t origin; /* where the element at place 0 would be, if the buffer held it */
    int64_t lap;      /* the place that a ring's first row holds now */
} tpi_buffer_state;

/* These are the parts of tpi_pipeline_create, in their order. */
void tpi_choose_unrolling(tpi_pipeline *pipeline);

/* Decides what is inlined, and forms the loops and their regions. */
tp_status tpi_form_loops(tpi_pipeline *pipeline);

/* Picks the band axis, the band and the strip, and lays out the buffers. `states` has room for
 * each region. */
void tpi_fold_storage(tpi_pipeline *pipeline, tpi_region_state *states);

/* Forms a loop's passes, and builds their programs. */
tp_status tpi_form_passes(tpi_pipeline *pipeline, int loop);

/* Leaves the twin with no instructions if the program has no NaN checks. The twin shares all else
 * with the program. The caller frees its instructions, whatever the status. */
tp_status tpi_drop_nan_checks(const tpi_program *program, tpi_program *twin);

/* Gives a region to a func that no loop stores. */
int tpi_add_region(tpi_pipeline *pipeline, int func);

static inline const tpi_func *tpi_region_func(const tpi_pipeline *pipeline, int region) {
    return &pipeline->funcs.at[pipeline->regions[region].func];
}

/* Whether all tiles and strips have the same places along an axis. */
static inline bool tpi_is_common(const tpi_pipeline *pipeline, int axis) {
    return !pipeline->options.is_cut[axis] && (axis != TPI_W || pipeline->strip == INT64_MAX);
}

/* Whether programs have all of each func along an axis in one iteration, or along W in one row. */
static inline bool tpi_is_whole(const tpi_pipeline *pipeline, int axis) {
    return axis >= pipeline->unrolled_axis && pipeline->has_whole_rows;
}

/* The elements that lie side by side for each place along W, at most. */
static inline int64_t tpi_pixel_elements(const tpi_pipeline *pipeline, const tpi_region *region) {
    return pipeline->is_nspc ? region->extents[TPI_C] : pipeline->block;
}

/* Strips start at multiples of this from the tile's first column, so their rows are whole vectors.
 */
static inline int64_t tpi_strip_granule(const tpi_pipeline *pipeline) {
    return pipeline->is_nspc || pipeline->block > 1 ? 1 : TPI_MAX_LANES;
}

/* Whether a ring's rows follow each other with no gap, so that a vector may have several. */
static inline bool tpi_has_dense_rows(const tpi_pipeline *pipeline, const tpi_region *region) {
    const int64_t elements =
        tpi_mul_saturated(region->extents[TPI_W], tpi_pixel_elements(pipeline, region));
    return pipeline->unrolled_axis < TPI_W ||
           (pipeline->has_whole_rows && elements < 4 * TPI_MAX_LANES);
}

/* Describes a staged copy, and returns its bytes. */
static inline int64_t tpi_staged_tensor(const tpi_pipeline *pipeline, const tpi_func_buffer *buffer,
                                        tpi_tensor *tensor) {
    const tpi_func *func = &pipeline->funcs.at[buffer->func];
    *tensor = func->memory.tensor;
    tensor->layout = pipeline->block > 1 || pipeline->is_nspc ? pipeline->options.layout : TP_NCSP;
    tensor->block = pipeline->block;
    return tpi_tensor_pack(tensor, func->extents);
}

/* Places that lie further apart than this are never offsets or steps in a program, unless they are
 * dense pixels under a window. That keeps the row of zeros short. */
enum { TPI_MAX_PITCH = 64 << 10 };

/* Counts the pixels that an iteration may read side by side, a vector of each. */
static inline double tpi_max_parallel_loads(const tpi_pipeline *pipeline) {
    enum { MAX_PARALLEL_LOADS = 48 };
    const tpi_func *first = pipeline->funcs.at;
    while (first->kind != TPI_FUNC_OUTPUT) first++;
    const int64_t pitch = tpi_mul_saturated(first->dims[TPI_C], tpi_func_bytes(first));
    return (double)tpi_min(tpi_rows_in_l1(pitch), MAX_PARALLEL_LOADS);
}

/* No pixel of more vectors than this is unrolled. */
enum { TPI_MAX_PIXEL_VECTORS = 5 };

/* One iteration may take a whole row or plane if that has at most so many instructions, which
 * bounds the time to generate them, and a row if it also has at most so many vectors. */
enum { TPI_MAX_WHOLE_INSTRUCTIONS = 1280, TPI_MAX_ROW_VECTORS = 48 };

#endif
