/* Cuts each plane into runs that fit L1. Kernels see a run as dense 32-bit elements: a view that
 * is anything else goes through a buffer. */
#include "src/kernels/map/map.h"

#include "src/base/alloc.h"
#include "src/kernels/map/copy.h"
#include "src/kernels/map/recipe.h"

enum {
    RUN = 1024,          /* elements */
    SKEW = 16,           /* keeps loads and stores of two buffers from looking a page apart */
    LONG_ROW = 96,       /* from here on, a call for each row is cheaper than gathering rows */
    TRANSPOSED_ROWS = 16 /* what a transpose needs to fill its vectors */
};

typedef struct {
    int64_t columns, rows;
} shape;

/* One view's way to or from the kernels. */
typedef struct {
    int64_t size, column, row; /* in bytes */
    tpi_run_kernel convert;
    const char *loaded_from; /* with `loaded`, what the buffer holds */
    shape loaded;
    void *buffer;
} port;

typedef struct {
    tpi_target target;
    tpi_recipe recipe;
    const tpi_map_op *op;
    int views;
    tpi_far_views far;
    port ports[TPI_NEST_VIEWS];
    _Alignas(64) float buffers[TPI_NEST_VIEWS][RUN + SKEW];
    uint16_t narrow[RUN]; /* a run of narrow elements, between its copy and its conversion */
} mapper;

int64_t tpi_map_workspace(void) { return sizeof(mapper); }

static bool is_dense(const port *side, shape run) {
    return (side->column == side->size || run.columns == 1) &&
           (run.rows == 1 || side->row == run.columns * side->size);
}

/* Between a view and a dense run. */
static void copy_run(const mapper *map, const port *side, shape run, void *to, const void *from,
                     bool to_view) {
    int64_t size = side->size, column = is_dense(side, run) ? size : side->column,
            dense_row = run.columns * size;
    if (is_dense(side, run)) run = (shape){run.columns * run.rows, 1};
    tpi_plane plane = {.size = size,
                       .columns = run.columns,
                       .rows = run.rows,
                       .to_column = to_view ? column : size,
                       .to_row = to_view ? side->row : dense_row,
                       .from_column = to_view ? size : column,
                       .from_row = to_view ? dense_row : side->row};
    (to_view && map->far & 1 ? tpi_stream_prepare : tpi_copy_prepare)(map->target, &plane)(to, from,
                                                                                           &plane);
}

static void load_into(mapper *map, const port *side, shape run, void *to, const void *from) {
    if (!side->convert || !is_dense(side, run)) {
        void *gathered = side->size == 4 ? to : map->narrow;
        copy_run(map, side, run, gathered, from, false);
        from = gathered;
    }
    if (side->convert) side->convert(to, &from, run.columns * run.rows, map->op);
}

/* An operand that broadcasts comes back to the same place, and is loaded once. */
static bool is_loaded(const port *side, shape run, const char *from) {
    if (side->loaded_from != from || run.rows > side->loaded.rows) return false;
    return run.rows == 1 ? run.columns <= side->loaded.columns
                         : run.columns == side->loaded.columns;
}

static const void *load(mapper *map, port *side, shape run, const char *from) {
    if (!side->convert && is_dense(side, run)) return from;
    if (!is_loaded(side, run, from)) {
        load_into(map, side, run, side->buffer, from);
        side->loaded_from = from;
        side->loaded = run;
    }
    return side->buffer;
}

static void store(mapper *map, shape run, void *to, const void *from) {
    const port *side = &map->ports[0];
    if (side->convert) {
        void *staging = side->size == 4 ? side->buffer : map->narrow;
        void *converted = is_dense(side, run) && !(map->far & 1) ? to : staging;
        side->convert(converted, &from, run.columns * run.rows, map->op);
        if (converted == to) return;
        from = converted;
    }
    copy_run(map, side, run, to, from, true);
}

static void map_run(mapper *map, shape run, char *const *at) {
    const port *result = &map->ports[0];
    const tpi_run_kernel compute = map->recipe.compute;
    const bool direct = !result->convert && is_dense(result, run) && !(map->far & 1);
    if (direct && !compute) {
        load_into(map, &map->ports[1], run, at[0], at[1]);
        return;
    }
    const int64_t count = run.columns * run.rows;
    const void *values[TPI_MAP_OPERANDS] = {0};
    for (int view = 1; view < map->views; view++)
        values[view - 1] = load(map, &map->ports[view], run, at[view]);
    if (compute) compute(direct ? at[0] : result->buffer, values, count, map->op);
    if (!direct) store(map, run, at[0], compute ? result->buffer : values[0]);
}

static shape largest_run(const mapper *map, shape plane) {
    bool transposes = false, has_gaps = false, buffered = map->far & 1;
    for (int view = 0; view < map->views; view++) {
        const port *side = &map->ports[view];
        transposes |= side->column > side->size && side->row == side->size;
        has_gaps |= side->column == side->size && side->row && !is_dense(side, plane);
        buffered |= side->convert || side->column != side->size;
    }
    bool by_row = plane.rows == 1 || (has_gaps && plane.columns >= LONG_ROW);
    if (by_row && !transposes) return (shape){buffered ? RUN : plane.columns, 1};
    int64_t columns = tpi_min(plane.columns, transposes ? RUN / TRANSPOSED_ROWS : RUN);
    return (shape){columns, (uint32_t)RUN / (uint32_t)columns};
}

static void map_plane(mapper *map, shape plane, shape most, char *const *origin) {
    for (int64_t row = 0; row < plane.rows; row += most.rows) {
        for (int64_t column = 0; column < plane.columns; column += most.columns) {
            char *at[TPI_NEST_VIEWS] = {0};
            for (int view = 0; view < map->views; view++) {
                const port *side = &map->ports[view];
                at[view] = origin[view] + row * side->row + column * side->column;
            }
            shape run = {tpi_min(most.columns, plane.columns - column),
                         tpi_min(most.rows, plane.rows - row)};
            map_run(map, run, at);
        }
    }
}

static void map_nest(mapper *map, tpi_nest *nest) {
    for (int view = 0; view < map->views; view++) {
        map->ports[view].column = nest->loops[0].strides[view];
        map->ports[view].row = nest->loops[1].strides[view];
        map->ports[view].loaded_from = NULL;
    }
    shape plane = {nest->loops[0].count, nest->loops[1].count};
    shape most = largest_run(map, plane);
    do {
        map_plane(map, plane, most, nest->at);
    } while (tpi_nest_advance(nest));
}

/* The recipe is set. The rest goes field by field, since an initializer would clear the buffers. */
static void map_box(mapper *map, tpi_target target, const tpi_view *const *views,
                    const tpi_box *box, tpi_far_views far) {
    map->target = target;
    map->far = far;
    map->views = map->recipe.views;
    for (int view = 0; view < map->views; view++) {
        map->ports[view].size = tpi_type_bytes(views[view]->tensor.type);
        map->ports[view].convert = map->recipe.convert[view];
        map->ports[view].buffer = map->buffers[view];
    }
    for (int64_t channel = box->begin[TPI_C]; channel < box->end[TPI_C];) {
        tpi_nest nest;
        channel = tpi_nest_start(&nest, views, map->views, box, channel);
        map_nest(map, &nest);
    }
    if (far & 1) tpi_finish_streams(target);
}

/* Saturation turns e5m2's own infinities finite. */
static bool is_copy(const tpi_map_op *op, tp_type to, tp_type from) {
    return op->kind == TPI_MAP_CONVERT && to == from &&
           !(to == TP_F8_E5M2 && op->overflow == TP_OVERFLOW_SATURATE);
}

void tpi_map_run(tpi_target target, const tpi_map_op *op, const tpi_view *result,
                 const tpi_view *const operands[TPI_MAP_OPERANDS], const tpi_box *box,
                 tpi_far_views far, void *workspace) {
    if (is_copy(op, result->tensor.type, operands[0]->tensor.type)) {
        tpi_reorder_run(target, result, operands[0], box);
        return;
    }
    const tpi_view *views[TPI_NEST_VIEWS] = {result, operands[0], operands[1], operands[2]};
    mapper *map = workspace;
    map->op = op;
    tpi_recipe_for_op(target, op, views, &map->recipe);
    map_box(map, target, views, box, far);
}
