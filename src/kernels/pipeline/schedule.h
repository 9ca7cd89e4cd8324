/* A pipeline's schedule: which funcs are stored, in which buffers, and by which loops.
 *
 * Each loop runs one row program, which computes some funcs that are stored and all that is inlined
 * into them. Here is max(relu(x)) over 3x3, plus a bias, as it makes row 5:
 *
 *     x, rows 4, 5, 6 --> loop 1: relu of each, their max --> ring --> loop 0: max of three
 *                                                                      columns, add --> row 5
 *
 * A run cuts the tile into strips of columns, and goes down each strip along the streaming axis, a
 * band at a time. A ring holds one band and what later bands still need of it. It has all of the
 * axes within the streaming axis, and one place of each axis outside it. */
#ifndef TILEPOOL_KERNELS_PIPELINE_SCHEDULE_H
#define TILEPOOL_KERNELS_PIPELINE_SCHEDULE_H

#include "src/kernels/interp/interp.h"
#include "src/kernels/pipeline/pipeline.h"

enum { TPI_NO_INDEX = -1 };

/* This stands in for an axis where a loop has too few. It has one place. */
enum { TPI_NO_AXIS = TPI_AXES };

/* Place x of a loop needs the places from x * stride + low to x * stride + high along `axis`, and
 * its own place along the others. A pointwise demand has a stride of 1, along N. */
typedef struct {
    int loop, axis;
    int64_t stride, low, high;
} tpi_demand;

/* A place where a func is evaluated or loaded. */
typedef struct {
    tpi_demand demand;
    int window; /* the func at whose taps that is, or TPI_NO_INDEX */
    int next;   /* of the same func, or TPI_NO_INDEX */
} tpi_use;

/* The box of some funcs that a tile needs: an output's box, or else the hull of some demands. */
typedef struct {
    int func; /* an output, if any of them is */
    bool is_output;
    int first_demand, demand_count;
    int64_t extents[TPI_AXES]; /* the most that one strip needs */
    int64_t rates[TPI_AXES];   /* its places for each place of the coarsest output */
    bool is_steady[TPI_AXES];  /* all of its readers, and theirs, agree on that rate */
    int64_t span;              /* while storage is folded: the places that it must hold at once */
} tpi_region;

/* What a cursor points to where its tap lies outside the tensor. */
typedef enum { TPI_BORDER_NONE, TPI_BORDER_ZEROS, TPI_BORDER_NEAREST_TAP } tpi_border;

/* Where a loop's place x is, its cursor is at x * stride + offset along `axis`. */
typedef struct {
    int buffer, axis;
    tpi_border border;
    bool is_nontemporal;
    int64_t stride, offset;
    int64_t dim, dilation;     /* for the border; with none, the dim is INT64_MAX */
    int64_t pitches[TPI_AXES]; /* the buffer's strides */
    int64_t capacity;          /* of a ring; else 0 */
} tpi_cursor_rule;

/* Loop i has region i. Loops run from the last to the first. */
typedef struct {
    tpi_cursor_rule *cursors;
    int cursor_count, first_cursor; /* the second counts among a run's */
    unsigned column_axes;           /* a bit for each axis that the program's columns run through */
    unsigned spanned_axes;          /* those, and the next two */
    unsigned aimed_axes;            /* those next two, and any along which a cursor has a tap */
    int row_axis, plane_axis;
    /* The axes along which a band may take several calls, from the streaming axis inward. */
    int walked_axes[TPI_AXES], walked_count;
    int64_t columns_per_place;
    bool has_nontemporal; /* among its cursors */
    tpi_bytecode *bytecode;
    tpi_code_entry *entry;      /* NULL if it is interpreted */
    tpi_code_entry *optimistic; /* its twin with no NaN checks, or NULL */
} tpi_row_loop;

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
    int64_t copies;    /* a staged pixel is repeated this often, and so is a table's entry */
    int64_t offset;    /* in the workspace, of the region's first element */
    /* A ring's row holds a row of each of its funcs, so that one cursor serves them all. */
    int func_count;
    int64_t func_bytes, rows;
    int64_t capacity; /* along the streaming axis */
    bool has_lag;     /* a band reads what earlier bands stored */
} tpi_func_buffer;

/* What scheduling finds out about a func. */
typedef struct {
    int first_use; /* TPI_NO_INDEX if nothing needs it */
    int loop;      /* that stores it, or TPI_NO_INDEX */
    int buffer;    /* TPI_NO_INDEX if it is inlined */
    int position;  /* among its ring's funcs */
    int output;    /* in whose memory it is stored in place of a ring, or TPI_NO_INDEX */
} tpi_placement;

struct tpi_pipeline {
    tpi_pipeline_options options;
    tpi_funcs funcs;
    tpi_placement *placements; /* one for each func */
    tpi_use *uses;
    tpi_demand *demands;
    tpi_region *regions;
    tpi_row_loop *loops;
    tpi_program *programs; /* one for each loop, and room for as many twins */
    tpi_func_buffer *buffers;
    int use_count, use_capacity, demand_count, region_count, loop_count, buffer_count;

    int64_t block; /* of the layout */
    bool is_nspc;  /* and has several channels, so that C is never a loop of its own */
    bool
        unrolls_rows; /* so its windows along W stay in registers, and each region has whole rows */
    int streaming_axis;  /* N, C, D or H */
    int64_t band, strip; /* in places of the coarsest output */

    /* The workspace holds a run's state, then the buffers, a row of zeros, the cursors, and the
     * call. */
    int64_t zeros_offset, zeros_bytes, cursors_offset, call_offset, workspace_bytes;
    tpi_code *code;
    bool is_optimistic; /* in some loop */
    /* NULL unless the funcs may overflow. It is interpreted, since few plans ever run it. */
    tpi_pipeline *after_overflow;
};

/* What a run knows of a region, and of a buffer. */
typedef struct {
    tpi_box needed;                /* in the strip, with places outside the tensor */
    tpi_box box;                   /* the same without those */
    int64_t due;                   /* the end of this band along the streaming axis */
    int64_t done;                  /* the end of what the loop has stored along it */
    int64_t lengths[TPI_AXES + 1]; /* of the loop's present call */
    bool has_work;                 /* at the present places of the outer axes */
} tpi_region_state;

typedef struct {
    uintptr_t origin; /* where the element at place 0 would be, if the buffer held it */
    int64_t lap;      /* the place that a ring's first row holds now */
} tpi_buffer_state;

/* These are the phases of tpi_pipeline_create, in their order. */
void tpi_choose_unrolling(tpi_pipeline *pipeline);

/* Decides what is inlined, and forms the loops and their regions. */
tp_status tpi_form_loops(tpi_pipeline *pipeline);

/* Picks the streaming axis, the band and the strip, and lays out the buffers. `states` has room for
 * each region. */
void tpi_fold_storage(tpi_pipeline *pipeline, tpi_region_state *states);

/* Builds a loop's program. `first` is its region in the first tile. */
tp_status tpi_emit_program(tpi_pipeline *pipeline, int loop, const tpi_box *first);

bool tpi_has_nan_checks(const tpi_program *program);

/* The twin shares the program's steps. The caller frees its instructions, whatever the status. */
tp_status tpi_drop_nan_checks(const tpi_program *program, tpi_program *twin);

/* Gives a region to a func that no loop stores. */
int tpi_add_region(tpi_pipeline *pipeline, int func);

static inline const tpi_func *tpi_region_func(const tpi_pipeline *pipeline, int region) {
    return &pipeline->funcs.at[pipeline->regions[region].func];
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

/* Describes a staged copy, and returns its bytes. */
static inline int64_t tpi_staged_tensor(const tpi_pipeline *pipeline, const tpi_func_buffer *buffer,
                                        tpi_tensor *tensor) {
    const tpi_func *func = &pipeline->funcs.at[buffer->func];
    const int64_t *most = func->extents;
    const int64_t extents[] = {most[TPI_N], most[TPI_C], most[TPI_D], most[TPI_H],
                               most[TPI_W] * buffer->copies};
    *tensor = func->memory.tensor;
    tensor->layout = pipeline->block > 1 || pipeline->is_nspc ? pipeline->options.layout : TP_NCSP;
    tensor->block = pipeline->block;
    return tpi_tensor_pack(tensor, extents);
}

/* Pixels that are spread more thinly than this are not unrolled, since a row of zeros for them
 * would be long. */
enum { TPI_MAX_PIXEL_SPREAD = 8 };

/* Nor are unrolled rows that lie further apart than this a program's columns. */
enum { TPI_MAX_UNROLLED_PITCH = 16 << 10 };

/* No pixel of more vectors than this is unrolled. */
enum { TPI_MAX_UNROLLED_VECTORS = 5 };

/* Gives the fewest pixels that fill whole vectors, or 1 if those are too many to unroll. */
static inline int64_t tpi_pixel_period(int64_t channels, int64_t lanes) {
    const int64_t common = tpi_gcd(channels, lanes);
    return channels / common <= TPI_MAX_UNROLLED_VECTORS ? lanes / common : 1;
}

#endif
