/* The indices of a max pool, as funcs.
 *
 * Each axis's reduction carries the position of its winner along with the value. A position is a
 * window index, but that along D and H it counts from the tensor's start and not from the window's.
 * So it holds for every window that has its tap, as levels and borders need. The windows' own
 * starts are subtracted at the end. */
#include "src/kernels/fixed/indices.h"
#include "src/kernels/lower/formulas.h"
#include "src/kernels/lower/window.h"

/* A window index below this is divided by a multiplication that stays within 32 bits. */
enum { MAX_FLATTENED_TAPS = 1 << 15 };

static tpi_ir_value build_sum(tpi_ir_builder *ir, const tpi_func *func,
                              const tpi_ir_value *arguments) {
    const vec a = {arguments[0]};
    return IADD(a, func->argument_count > 1 ? (vec){arguments[1]} : VEC(func->formula.numbers[0]))
        .value;
}

/* Adds a table of positions along one axis to x, which has that axis's dim and extent. */
static int plus_table(tpi_funcs *funcs, int x, tp_type type, tpi_func_table table) {
    const int64_t dim = funcs->at[x].dims[table.axis], extent = funcs->at[x].extents[table.axis];
    const tpi_formula sum = {build_sum, .instructions = 1, .has_short_indices = true,
                             .numbers = {(int32_t)tpi_table_entry(&table, 0)}};
    const bool is_constant = dim == 1 || table.unit == 0;
    if (is_constant && sum.numbers[0] == 0 && type == funcs->at[x].type) return x;
    return tpi_func_formula(funcs, type, sum, x,
                            is_constant ? -1 : tpi_func_table_of(funcs, table, dim, extent), -1);
}

/* ---- Window indices ---- */

static int64_t unit_of(const tpi_window *window, int along) {
    int64_t unit = 1;
    for (int axis = along + 1; axis < TPI_AXES; axis++) unit *= window->axes[axis - TPI_D].kernel;
    return unit;
}

bool tpi_positions_fit(const tpi_window *window) {
    int64_t most = window->taps + window->axes[TPI_WIDTH].in;
    for (int axis = TPI_D; axis < TPI_W; axis++) {
        if (window->axes[axis - TPI_D].kernel > 1)
            most = tpi_add_saturated(
                most, tpi_mul_saturated(window->axes[axis - TPI_D].in, unit_of(window, axis)));
    }
    return most < -TPI_FIRST_POSITION / 2;
}

static tpi_ir_value build_zero(tpi_ir_builder *ir, const tpi_func *func, const tpi_ir_value *x) {
    (void)func, (void)x;
    return VALUE(0);
}

static tpi_ir_value build_moved(tpi_ir_builder *ir, const tpi_func *func,
                                const tpi_ir_value *arguments) {
    const vec position = {arguments[0]}, step = {arguments[1]}, moved = IADD(position, step);
    const bool may_be_nan = func->formula.numbers[0];
    if (!may_be_nan) return moved.value;
    return tpi_nan_check(ir, TPI_IF_GT_S32, VALUE((int)TPI_FIRST_POSITION), position.value,
                         ISUB(position, step).value, moved.value);
}

static tpi_ir_value build_decoded(tpi_ir_builder *ir, const tpi_func *func, const tpi_ir_value *x) {
    (void)func;
    return tpi_nan_check(ir, TPI_IF_GT_S32, VALUE((int)TPI_FIRST_POSITION), x[0],
                         ISUB((int)TPI_POSITION_MIRROR, (vec){x[0]}).value, x[0]);
}

/* Gives each tap along an axis its position. Along W, the windows number their own taps. */
static tpi_reduced number_taps(tpi_funcs *funcs, const tpi_axis_windows *windows, int64_t unit,
                               bool may_be_nan, tpi_reduced x) {
    x.is_ordered = x.positions < 0;
    if (windows->along == TPI_W) {
        if (x.is_ordered) x.positions = tpi_func_constant(funcs, 0);
        return x;
    }
    const tpi_func_table positions = {TPI_TABLE_OF_POSITIONS,
                                      windows->along,
                                      .stride = 1,
                                      .divisor = windows->axis.dilation,
                                      .unit = unit,
                                      .base = x.is_ordered ? TPI_FIRST_POSITION : 0};
    const int table = tpi_func_table_of(funcs, positions, windows->axis.in,
                                        funcs->at[x.values].extents[windows->along]);
    const tpi_formula moved = {build_moved, .instructions = 1, .numbers = {may_be_nan}};
    x.positions =
        x.is_ordered ? table : tpi_func_formula(funcs, TP_S32, moved, x.positions, table, -1);
    return x;
}

static tpi_ir_value build_later(tpi_ir_builder *ir, const tpi_func *func, const tpi_ir_value *x) {
    (void)func;
    return IMAX((vec){x[0]}, (vec){x[1]}).value;
}

/* Where a window lies along W alone, a tap in the margin wins if all real taps equal it. */
static int skip_padding(tpi_funcs *funcs, const tpi_axis *width, int positions) {
    const tpi_func_table first_real = {
        TPI_TABLE_OF_POSITIONS,     TPI_W,
        .stride = -width->stride,   .offset = width->pad_begin + width->dilation - 1,
        .divisor = width->dilation, .unit = 1,
        .base = TPI_FIRST_POSITION};
    const int table =
        tpi_func_table_of(funcs, first_real, width->out, funcs->at[positions].extents[TPI_W]);
    return tpi_func_formula(funcs, TP_S32, (tpi_formula){build_later, .instructions = 1}, positions,
                            table, -1);
}

tpi_reduced tpi_define_argmax(tpi_funcs *funcs, const tpi_definition *node,
                              const tpi_axis_windows *like, int x) {
    const tpi_window *window = &node->op->pool.window;
    const bool may_be_nan = tpi_type_is_float(funcs->at[x].type) && !like->has_no_nan;
    tpi_axis_windows windows = *like;
    tpi_reduced best = {x, -1, false};
    for (windows.along = TPI_D; windows.along < TPI_AXES; windows.along++) {
        windows.axis = window->axes[windows.along - TPI_D],
        windows.extent = node->extents[windows.along];
        if (windows.axis.kernel > 1) {
            best = number_taps(funcs, &windows, unit_of(window, windows.along), may_be_nan, best);
            best = tpi_reduce_along(funcs, &windows, best);
            continue;
        }
        int *const both[] = {&best.values, &best.positions};
        for (int i = 0; i < 2 && *both[i] >= 0; i++)
            *both[i] = tpi_reduce_along(funcs, &windows, (tpi_reduced){*both[i], -1, false}).values;
    }
    if (best.positions < 0 || may_be_nan) {
        const bool has_one_tap = best.positions < 0;
        const tpi_formula formula = {has_one_tap ? build_zero : build_decoded, .instructions = 1};
        best.positions = tpi_func_formula(funcs, TP_S32, formula,
                                          has_one_tap ? best.values : best.positions, -1, -1);
    }
    const tpi_axis *width = &window->axes[TPI_WIDTH];
    if (width->kernel == window->taps && width->pad_begin > 0)
        best.positions = skip_padding(funcs, width, best.positions);
    for (int along = TPI_D; along < TPI_W; along++) {
        const tpi_axis *axis = &window->axes[along - TPI_D];
        const tpi_func_table starts = {
            TPI_TABLE_OF_POSITIONS,
            along,
            .stride = axis->stride,
            .offset = -axis->pad_begin,
            .divisor = axis->dilation,
            .unit = axis->kernel > 1 ? -unit_of(window, along) : 0,
            .base = along == TPI_H && window->taps > 1 ? -TPI_FIRST_POSITION : 0};
        best.positions = plus_table(
            funcs, best.positions, along == TPI_H ? tpi_window_index_type(window) : TP_S32, starts);
    }
    return best;
}

/* ---- Flat indices ---- */

bool tpi_flat_indices_fit(const tpi_pool_op *op, const tpi_tensor *like) {
    const tpi_numbering flat = tpi_numbering_of(op);
    const int64_t planes = flat.plane ? like->dims[TPI_N] * like->dims[TPI_C] : 1;
    return tpi_mul_saturated(flat.count, planes) <= INT32_MAX;
}

/* Adds or subtracts the flat index of each window's tap 0. Sums wrap, since that may be padding. */
static int plus_origins(tpi_funcs *funcs, const tpi_pool_op *op, int x, int sign, tp_type type) {
    const tpi_numbering flat = tpi_numbering_of(op);
    for (int along = 0; along < TPI_AXES; along++) {
        tpi_func_table origins = {TPI_TABLE_OF_POSITIONS, along, .stride = 1, .divisor = 1,
                                  .unit = sign * flat.plane};
        if (along == TPI_N) origins.unit *= funcs->at[x].dims[TPI_C];
        if (along >= TPI_D) {
            const tpi_axis *axis = &op->window.axes[along - TPI_D];
            origins.stride = axis->stride, origins.offset = -axis->pad_begin;
            origins.unit = sign * flat.unit[along - TPI_D];
        }
        x = plus_table(funcs, x, along == TPI_W ? type : TP_S32, origins);
    }
    return x;
}

int tpi_relative_indices(tpi_funcs *funcs, const tpi_pool_op *op, int indices) {
    return plus_origins(funcs, op, indices, -1, TP_S32);
}

double tpi_flat_indices_pipeline_cycles(const tpi_kernel_request *request) {
    const tpi_pool_op *op = &request->op->pool;
    bool fits = op->window.taps <= MAX_FLATTENED_TAPS && !tpi_window_may_be_empty(&op->window) &&
                tpi_flat_indices_fit(op, request->result);
    for (int i = 0; i < TPI_SPATIAL; i++) fits &= !op->window.axes[i].adaptive;
    if (!fits) return INFINITY;
    return 5 * tpi_vectors_in(request->result, request->layout, tpi_target_lanes(request->target));
}

/* Gives index / divisor * factor, plus any second argument. */
static tpi_ir_value build_digits(tpi_ir_builder *ir, const tpi_func *func,
                                 const tpi_ir_value *arguments) {
    const int32_t divisor = func->formula.numbers[0], factor = func->formula.numbers[1];
    vec term = {arguments[0]};
    if (divisor > 1) {
        const int shift =
            __builtin_ctz(MAX_FLATTENED_TAPS) + 32 - __builtin_clz((unsigned)divisor - 1);
        term = SHR(IMUL(term, (int32_t)tpi_ceil_div(INT64_C(1) << shift, divisor)), shift);
    }
    if (factor != 1) term = IMUL(term, factor);
    return (func->argument_count > 1 ? IADD(term, (vec){arguments[1]}) : term).value;
}

/* Each step of the window index moves the tap along W. Each carry into the next axis moves it along
 * that one, and back by a whole kernel along the one before. */
int tpi_define_flat_indices(tpi_funcs *funcs, const tpi_definition *node) {
    const tpi_pool_op *op = &node->op->pool;
    const tpi_numbering flat = tpi_numbering_of(op);
    int distance = -1;
    uint32_t carried = 0;
    for (int along = TPI_W; along >= TPI_D; along--) {
        const tpi_axis *axis = &op->window.axes[along - TPI_D];
        if (axis->kernel == 1) continue;
        const uint32_t step = (uint32_t)axis->dilation * (uint32_t)flat.unit[along - TPI_D];
        const tpi_formula digits = {
            build_digits, .instructions = 4,
            .numbers = {(int32_t)unit_of(&op->window, along), (int32_t)(step - carried)}};
        distance = tpi_func_formula(funcs, TP_S32, digits, node->operands[0], distance, -1);
        carried = step * (uint32_t)axis->kernel;
    }
    return plus_origins(funcs, op, distance < 0 ? node->operands[0] : distance, 1, TP_S64);
}
