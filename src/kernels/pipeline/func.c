#include "src/kernels/pipeline/func.h"

#include "src/base/alloc.h"
#include "src/kernels/lower/elements.h"

int tpi_func_add(tpi_funcs *funcs, const tpi_func *func) {
    if (funcs->count == funcs->capacity && !funcs->has_failed) {
        const int capacity = 2 * funcs->capacity + 16;
        tpi_func *grown =
            tpi_grow(funcs->at, (size_t)funcs->count, (size_t)capacity, sizeof *grown);
        if (grown) funcs->at = grown, funcs->capacity = capacity;
        funcs->has_failed = !grown;
    }
    if (funcs->has_failed) return 0;
    funcs->at[funcs->count] = *func;
    return funcs->count++;
}

int tpi_func_constant(tpi_funcs *funcs, float number) {
    return tpi_func_add(funcs, &(tpi_func){TPI_FUNC_CONSTANT, TP_F32, .dims = {1, 1, 1, 1, 1},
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

int tpi_map_func_instructions(const tpi_funcs *funcs, const tpi_func *map) {
    tp_type types[TPI_MAP_OPERANDS] = {0};
    for (int i = 0; i < map->argument_count; i++) types[i] = funcs->at[map->arguments[i]].type;
    return tpi_map_instructions(&map->map, map->type, types);
}

float tpi_table_entry(const tpi_func_table *table, int64_t place) {
    const int spatial = table->axis - TPI_D;
    if (table->kind == TPI_TABLE_OF_TAPS)
        return (float)tpi_axis_taps(&table->op->window.axes[spatial], place).count;
    const float divisor = (float)tpi_pool_divisor(table->op, spatial, place);
    return table->kind == TPI_TABLE_OF_DIVISORS ? divisor : 1 / divisor;
}
