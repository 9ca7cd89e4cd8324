#include "src/kernels/fixed/lp_repair.h"

#include <math.h>
#include <string.h>

#include "src/kernels/fixed/nest.h"
#include "src/kernels/fixed/reduce_batch.h"

static bool all_finite(tpi_target target, const tpi_view *view, const tpi_box *box) {
    for (int64_t channel = box->begin[TPI_C]; channel < box->end[TPI_C];) {
        tpi_nest nest;
        channel = tpi_nest_start(&nest, &view, 1, box, channel);
        const tpi_loop columns = nest.loops[0], rows = nest.loops[1];
        const int64_t run =
            columns.strides[0] == tpi_type_bytes(view->tensor.type) ? columns.count : 1;
        do {
            for (int64_t y = 0; y < rows.count; y++) {
                for (int64_t x = 0; x < columns.count; x += run) {
                    const char *at = nest.at[0] + y * rows.strides[0] + x * columns.strides[0];
                    if (!tpi_reduce_tables[target]->all_finite(view->tensor.type, at, run))
                        return false;
                }
            }
        } while (tpi_nest_advance(&nest));
    }
    return true;
}

static double load(const tpi_view *view, const int64_t at[TPI_AXES]) {
    const void *element = tpi_view_at(view, at);
    return view->tensor.type == TP_F64 ? *(const double *)element : *(const float *)element;
}

static void store(const tpi_view *view, const int64_t at[TPI_AXES], double x) {
    if (view->tensor.type == TP_F64) {
        *(double *)tpi_view_at(view, at) = x;
    } else {
        *(float *)tpi_view_at(view, at) = (float)x;
    }
}

/* The places of a box, a step apart along each axis, in row-major order. */
typedef struct {
    tpi_box box;
    int64_t steps[TPI_AXES], at[TPI_AXES];
    bool done;
} walk;

static walk each_place(const tpi_box *box) {
    walk all = {*box, {1, 1, 1, 1, 1}, .done = tpi_box_is_empty(box)};
    memcpy(all.at, box->begin, sizeof all.at);
    return all;
}

static void advance(walk *w) {
    for (int axis = TPI_W; axis >= 0; axis--) {
        if (w->box.end[axis] - w->at[axis] > w->steps[axis]) {
            w->at[axis] += w->steps[axis];
            return;
        }
        w->at[axis] = w->box.begin[axis];
    }
    w->done = true;
}

static tpi_box box_at(const int64_t at[TPI_AXES]) {
    tpi_box box;
    for (int axis = 0; axis < TPI_AXES; axis++)
        box.begin[axis] = at[axis], box.end[axis] = at[axis] + 1;
    return box;
}

static walk each_tap(const tpi_window *window, const int64_t output[TPI_AXES]) {
    tpi_box box = box_at(output);
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_taps taps = tpi_axis_taps(&window->axes[i], output[TPI_D + i]);
        box.begin[TPI_D + i] = taps.first;
        box.end[TPI_D + i] =
            taps.count ? taps.first + (taps.count - 1) * window->axes[i].dilation + 1 : 0;
    }
    walk taps = each_place(&box);
    for (int i = 0; i < TPI_SPATIAL; i++) taps.steps[TPI_D + i] = window->axes[i].dilation;
    return taps;
}

/* Over the largest magnitude, no power overflows, and the largest is 1. */
static double norm(const tpi_pool_op *op, const tpi_view *source, const int64_t at[TPI_AXES]) {
    double largest = 0;
    for (walk tap = each_tap(&op->window, at); !tap.done; advance(&tap)) {
        const double x = fabs(load(source, tap.at));
        if (isnan(x)) return x;
        if (x > largest) largest = x;
    }
    if (largest == 0 || isinf(largest)) return largest;
    double sum = 0;
    for (walk tap = each_tap(&op->window, at); !tap.done; advance(&tap))
        sum += pow(fabs(load(source, tap.at)) / largest, op->p);
    return largest * pow(sum, 1.0 / op->p);
}

void tpi_repair_lp(tpi_target target, const tpi_pool_op *op, const tpi_view *norms,
                   const tpi_view *source, const tpi_box *box) {
    if (all_finite(target, norms, box)) return;
    for (walk place = each_place(box); !place.done; advance(&place)) {
        if (isinf(load(norms, place.at))) store(norms, place.at, norm(op, source, place.at));
    }
}

static bool has_tap(const tpi_window *window, const int64_t output[TPI_AXES],
                    const int64_t input[TPI_AXES]) {
    bool has = true;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &window->axes[i];
        has &= (input[TPI_D + i] - tpi_axis_origin(axis, output[TPI_D + i])) % axis->dilation == 0;
    }
    return has;
}

/* The derivative of a norm by a tap that is not 0. */
static double slope(const tpi_pool_op *op, double x, double norm) {
    return copysign(pow(fabs(x) / norm, op->p - 1.0), x);
}

void tpi_repair_lp_gradient(tpi_target target, const tpi_pool_op *op, const tpi_view *result,
                            const tpi_view *source, const tpi_view *norms, const tpi_view *gradient,
                            const tpi_box *box) {
    if (all_finite(target, result, box)) return;
    for (walk place = each_place(box); !place.done; advance(&place)) {
        if (isfinite(load(result, place.at))) continue;
        const double x = load(source, place.at);
        const tpi_box input = box_at(place.at), outputs = tpi_window_outputs(&op->window, &input);
        double sum = 0;
        for (walk output = each_place(&outputs); x != 0 && !output.done; advance(&output)) {
            if (!has_tap(&op->window, output.at, place.at)) continue;
            sum += load(gradient, output.at) * slope(op, x, load(norms, output.at));
        }
        store(result, place.at, sum);
    }
}

void tpi_repair_lp_tangent(tpi_target target, const tpi_pool_op *op, const tpi_view *result,
                           const tpi_view *source, const tpi_view *norms, const tpi_view *tangent,
                           const tpi_box *box) {
    if (all_finite(target, result, box)) return;
    for (walk place = each_place(box); !place.done; advance(&place)) {
        if (isfinite(load(result, place.at))) continue;
        const double y = load(norms, place.at);
        double sum = 0;
        for (walk tap = each_tap(&op->window, place.at); !tap.done; advance(&tap)) {
            const double x = load(source, tap.at), v = load(tangent, tap.at);
            if (x != 0 && v != 0) sum += v * slope(op, x, y);
        }
        store(result, place.at, sum);
    }
}
