#include "src/graph/pooling.h"

#include <inttypes.h>
#include <math.h>

#include "src/base/status.h"

static tp_status check_fields(const tp_pooling *pooling) {
    if (!pooling) return TPI_INVALID("pooling is NULL");
    TPI_TRY(tpi_check_reserved("pooling", pooling->reserved, TPI_COUNT(pooling->reserved)));
    if ((unsigned)pooling->kind > TP_POOL_LP) {
        return TPI_INVALID("kind %d is not a tp_pool_kind", (int)pooling->kind);
    }
    if ((unsigned)pooling->nan > TP_NAN_IGNORE) {
        return TPI_INVALID("nan %d is not a tp_nan_rule", (int)pooling->nan);
    }
    if (pooling->kind == TP_POOL_LP && pooling->nan != TP_NAN_PROPAGATE)
        return TPI_INVALID("nan is TP_NAN_IGNORE; only maxima and averages skip NaNs");
    bool average = pooling->kind != TP_POOL_MAX && pooling->kind != TP_POOL_LP;
    if (pooling->divisor < 0 || (pooling->divisor != 0 && !average)) {
        return TPI_INVALID("divisor is %" PRId64 "; only averages take one, and it is positive",
                           pooling->divisor);
    }
    if (pooling->p != 0 &&
        !(pooling->kind == TP_POOL_LP && pooling->p > 0 && isfinite(pooling->p))) {
        return TPI_INVALID("p is %g; only TP_POOL_LP takes one, and it is positive and finite",
                           pooling->p);
    }
    return TP_OK;
}

tp_status tpi_pooling_import(const tp_pooling *pooling, const tpi_tensor *src, tpi_pool_op *op) {
    TPI_TRY(check_fields(pooling));
    bool lp = pooling->kind == TP_POOL_LP;
    bool finite = pooling->nan == TP_NAN_IGNORE || !tpi_type_has_infinity(src->type);
    *op = (tpi_pool_op){.kind = lp ? TP_POOL_AVG_EXCLUDE_PAD : pooling->kind,
                        .nan = pooling->kind == TP_POOL_MAX ? pooling->nan : TP_NAN_PROPAGATE,
                        .lowest = finite ? tpi_type_lowest(src->type) : -INFINITY,
                        .divisor = lp ? 1 : pooling->divisor,
                        .p = lp && pooling->p == 0 ? 2 : pooling->p};
    TPI_TRY(tpi_window_import(pooling, src, &op->window));
    if (op->kind != TP_POOL_MAX && !tpi_window_slides(&op->window))
        op->max_additions = TPI_MAX_ADDITIONS;
    if (op->window.taps <= TP_MAX_WINDOW_TAPS) return TP_OK;
    return TPI_FAIL(TP_UNSUPPORTED,
                    "the kernel has %" PRId64 " taps, past TP_MAX_WINDOW_TAPS, %" PRId64,
                    op->window.taps, TP_MAX_WINDOW_TAPS);
}

tp_status tpi_pooling_index(tpi_pool_op *op, tp_index_format format, tp_type *type) {
    if ((unsigned)format > TP_INDEX_TENSOR_REVERSED) {
        return TPI_INVALID("format %d is not a tp_index_format", (int)format);
    }
    if (op->kind != TP_POOL_MAX) return TPI_INVALID("only kind TP_POOL_MAX has indices");
    if (op->window.taps > INT32_MAX) {
        return TPI_FAIL(TP_UNSUPPORTED, "the kernel has %" PRId64 " taps; indices count to %d",
                        op->window.taps, INT32_MAX);
    }
    op->format = format;
    *type = format == TP_INDEX_WINDOW ? tpi_window_index_type(&op->window) : TP_S64;
    return TP_OK;
}

tpi_tensor tpi_pooled_shape(const tpi_tensor *src, const tpi_window *window) {
    tpi_tensor shape = *src;
    for (int i = 0; i < TPI_SPATIAL; i++) shape.dims[TPI_D + i] = window->axes[i].out;
    return shape;
}
