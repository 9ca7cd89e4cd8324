#include "src/kernels/pipeline/func.h"

#include <string.h>

#include "src/base/alloc.h"
#include "src/kernels/lower/elements.h"

int tpi_func_add(tpi_funcs *funcs, const tpi_func *func) {
    if (funcs->has_failed) return 0;
    tpi_func *at = tpi_make_room(funcs->at, funcs->count, &funcs->capacity, sizeof *at);
    funcs->has_failed |= !at;
    if (!at) return 0;
    funcs->at = at;
    funcs->at[funcs->count] = *func;
    return funcs->count++;
}

int tpi_func_constant(tpi_funcs *funcs, float number) {
    return tpi_func_number(funcs, TP_F32, number);
}

int tpi_func_number(tpi_funcs *funcs, tp_type type, double number) {
    return tpi_func_add(funcs, &(tpi_func){TPI_FUNC_CONSTANT, type, .dims = {1, 1, 1, 1, 1},
                                           .extents = {1, 1, 1, 1, 1}, .constant = number});
}

/* A tile needs no more of the result than of any argument that does not broadcast. */
int tpi_func_pointwise(tpi_funcs *funcs, tpi_func func) {
    for (int i = 0; i < func.argument_count; i++) {
        const tpi_func *argument = &funcs->at[func.arguments[i]];
        for (int axis = 0; axis < TPI_AXES; axis++) {
            if (argument->dims[axis] < func.dims[axis]) continue;
            func.extents[axis] = argument->dims[axis] > func.dims[axis]
                                     ? argument->extents[axis]
                                     : tpi_min(func.extents[axis], argument->extents[axis]);
            func.dims[axis] = argument->dims[axis];
        }
    }
    return tpi_func_add(funcs, &func);
}

int tpi_func_table_of(tpi_funcs *funcs, tpi_func_table table, int64_t dim, int64_t extent) {
    tpi_func func = {TPI_FUNC_TABLE, table.kind == TPI_TABLE_OF_POSITIONS ? TP_S32 : TP_F32,
                     .dims = {1, 1, 1, 1, 1}, .extents = {1, 1, 1, 1, 1}, .table = table};
    func.dims[table.axis] = dim, func.extents[table.axis] = tpi_min(extent, dim);
    return tpi_func_add(funcs, &func);
}

static bool has_short_indices(const tpi_func *func) {
    return func->kind == TPI_FUNC_FORMULA && func->formula.has_short_indices;
}

static tpi_ir_value build_padded(tpi_ir_builder *ir, const tpi_func *func,
                                 const tpi_ir_value *arguments) {
    return tpi_ir_select(ir, TPI_IF_GT_S32, tpi_ir_i32(ir, func->formula.numbers[0]), arguments[1],
                         arguments[0], tpi_ir_i32(ir, 0));
}

int tpi_func_zero_padding(tpi_funcs *funcs, const tpi_func *output, int x) {
    const tpi_func_table channels = {TPI_TABLE_OF_POSITIONS, TPI_C, .stride = 1, .divisor = 1,
                                     .unit = 1};
    const int64_t count = output->dims[TPI_C];
    const int numbers = tpi_func_table_of(funcs, channels, count, output->extents[TPI_C]);
    tpi_func padded = {TPI_FUNC_FORMULA, output->type, .argument_count = 2,
                       .arguments = {x, numbers},
                       .formula = {build_padded, .instructions = 1,
                                   .has_short_indices = has_short_indices(&funcs->at[x]),
                                   .numbers = {(int32_t)count}}};
    memcpy(padded.dims, output->dims, sizeof padded.dims);
    memcpy(padded.extents, output->extents, sizeof padded.extents);
    return tpi_func_add(funcs, &padded);
}

int tpi_func_instructions(const tpi_funcs *funcs, const tpi_func *func) {
    tp_type types[TPI_MAP_OPERANDS] = {0};
    switch (func->kind) {
    case TPI_FUNC_MAP:
        for (int i = 0; i < func->argument_count; i++)
            types[i] = funcs->at[func->arguments[i]].type;
        return tpi_map_instructions(&func->map, func->type, types);
    case TPI_FUNC_FORMULA: return func->formula.instructions;
    case TPI_FUNC_WINDOW: return 2 * func->argument_count;
    case TPI_FUNC_MERGE:
    case TPI_FUNC_INTERLEAVE: return func->argument_count - 1;
    case TPI_FUNC_OUTPUT: return 1;
    case TPI_FUNC_INPUT:
    case TPI_FUNC_CONSTANT:
    case TPI_FUNC_TABLE: break;
    }
    return 0;
}

int tpi_func_lane_bytes(const tpi_funcs *funcs, const tpi_func *func) {
    tp_type types[TPI_MAX_ARGUMENTS] = {0};
    int bytes = (int)tpi_func_bytes(func);
    for (int i = 0; i < func->argument_count; i++) {
        types[i] = funcs->at[func->arguments[i]].type;
        /* An interleave may have zeros of another type. */
        if (funcs->at[func->arguments[i]].kind != TPI_FUNC_CONSTANT)
            bytes = (int)tpi_max(bytes, tpi_type_bytes(types[i]));
    }
    const int words = (int)tpi_max(bytes, 4);
    switch (func->kind) {
    case TPI_FUNC_MAP: return tpi_map_lane_bytes(&func->map, func->type, types);
    case TPI_FUNC_FORMULA:
        return func->formula.has_16_bit_lanes ? 2 : has_short_indices(func) ? 4 : words;
    case TPI_FUNC_WINDOW:
    case TPI_FUNC_MERGE:
    case TPI_FUNC_INTERLEAVE: return tpi_type_is_integer(func->type) ? bytes : words;
    case TPI_FUNC_OUTPUT:
        return func->type == TP_F16 ||
                       (bytes == 8 && has_short_indices(&funcs->at[func->arguments[0]]))
                   ? 4
                   : bytes;
    case TPI_FUNC_INPUT:
    case TPI_FUNC_CONSTANT:
    case TPI_FUNC_TABLE: break;
    }
    return words;
}

uint32_t tpi_table_entry(const tpi_func_table *table, int64_t place) {
    if (table->kind == TPI_TABLE_OF_POSITIONS) {
        const int64_t scaled = place * table->stride + table->offset;
        return (uint32_t)(table->divisor == 1 ? scaled : tpi_floor_div(scaled, table->divisor)) *
                   (uint32_t)table->unit +
               (uint32_t)table->base;
    }
    const int spatial = table->axis - TPI_D;
    float entry = (float)(table->kind == TPI_TABLE_OF_TAPS
                              ? tpi_axis_taps(&table->op->window.axes[spatial], place).count
                              : tpi_pool_divisor(table->op, spatial, place));
    if (table->kind == TPI_TABLE_OF_RECIPROCALS) entry = 1 / entry;
    if (table->kind == TPI_TABLE_OF_RATIOS)
        entry = (float)table->op->window.axes[spatial].kernel / entry;
    uint32_t bits;
    memcpy(&bits, &entry, sizeof bits);
    return bits;
}
