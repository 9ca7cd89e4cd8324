/* A pool's divisors and counts of taps, as products of one table for each axis. */
#include <string.h>

#include "src/kernels/lower/window.h"

static bool is_constant(const tpi_pool_op *op, tpi_table_kind kind, int spatial) {
    const tpi_axis *axis = &op->window.axes[spatial];
    if (axis->out == 1) return true;
    if (kind == TPI_TABLE_OF_TAPS) return axis->inner_end - axis->inner_begin == axis->out;
    return op->divisor || (tpi_pool_divisor(op, spatial, 0) == axis->kernel &&
                           tpi_pool_divisor(op, spatial, axis->out - 1) == axis->kernel);
}

/* The outer axes come first, so that their product is taken once a row. */
static int times_tables(tpi_funcs *funcs, const tpi_pool_op *op, tpi_table_kind kind,
                        const int64_t *extents, int product) {
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        if (is_constant(op, kind, axis - TPI_D)) continue;
        const int table = tpi_func_table_of(funcs, (tpi_func_table){kind, axis, .op = op},
                                            op->window.axes[axis - TPI_D].out, extents[axis]);
        product = tpi_func_binary(funcs, product, TP_MUL, table);
    }
    return product;
}

int tpi_product_of_tables(tpi_funcs *funcs, const tpi_pool_op *op, tpi_table_kind kind,
                          const int64_t *extents, int factor) {
    const tpi_table_kind whole = kind == TPI_TABLE_OF_TAPS ? kind : TPI_TABLE_OF_DIVISORS;
    float constant = 1;
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        const uint32_t bits = tpi_table_entry(&(tpi_func_table){whole, axis, .op = op}, 0);
        float entry;
        memcpy(&entry, &bits, sizeof entry);
        if (is_constant(op, kind, axis - TPI_D)) {
            constant *= entry;
        } else if (kind == TPI_TABLE_OF_RATIOS) {
            constant *= (float)op->window.axes[axis - TPI_D].kernel;
        }
    }
    int product = tpi_func_constant(funcs, kind == whole ? constant : 1 / constant);
    if (factor >= 0) product = tpi_func_binary(funcs, factor, TP_MUL, product);
    return times_tables(funcs, op, kind, extents, product);
}

int tpi_f64_divisors(tpi_funcs *funcs, const tpi_pool_op *op, const int64_t *extents) {
    double constant = 1;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        if (is_constant(op, TPI_TABLE_OF_DIVISORS, i))
            constant *= (double)tpi_pool_divisor(op, i, 0);
    }
    return times_tables(funcs, op, TPI_TABLE_OF_DIVISORS, extents,
                        tpi_func_number(funcs, TP_F64, constant));
}
