#include "src/base/window.h"

#include <inttypes.h>

#include "src/base/status.h"

static tp_status at_least(const char *field, int index, int64_t value, int64_t min) {
    if (value >= min) return TP_OK;
    return TPI_INVALID("%s[%d] is %" PRId64 "; it must be at least %" PRId64, field, index, value,
                       min);
}

static tp_status unread(const char *field, int index, int64_t value) {
    if (value == 0) return TP_OK;
    return TPI_INVALID("%s[%d] is %" PRId64 "; this window rule does not read it, so it must be 0",
                       field, index, value);
}

static tp_status check_unread_fields(const tp_pooling *pooling, int i) {
    if (pooling->window_rule != TP_WINDOW_ADAPTIVE) {
        TPI_TRY(unread("output_size", i, pooling->output_size[i]));
    }
    if (pooling->window_rule == TP_WINDOW_PADDED) return TP_OK;
    if (pooling->ceil_mode) return TPI_INVALID("ceil_mode needs the window rule TP_WINDOW_PADDED");
    TPI_TRY(unread("pad_begin", i, pooling->pad_begin[i]));
    TPI_TRY(unread("pad_end", i, pooling->pad_end[i]));
    if (pooling->window_rule != TP_WINDOW_GLOBAL && pooling->window_rule != TP_WINDOW_ADAPTIVE)
        return TP_OK;
    TPI_TRY(unread("kernel", i, pooling->kernel[i]));
    TPI_TRY(unread("stride", i, pooling->stride[i]));
    return unread("dilation", i, pooling->dilation[i]);
}

static tp_status check_past_rank(const tp_pooling *pooling, int rank) {
    const struct {
        const char *name;
        const int64_t *entries;
    } fields[] = {{"kernel", pooling->kernel},     {"stride", pooling->stride},
                  {"dilation", pooling->dilation}, {"pad_begin", pooling->pad_begin},
                  {"pad_end", pooling->pad_end},   {"output_size", pooling->output_size}};
    for (size_t f = 0; f < TPI_COUNT(fields); f++) {
        for (int i = rank - 2; i < TPI_SPATIAL; i++) {
            if (fields[f].entries[i] == 0) continue;
            return TPI_INVALID("%s[%d] is %" PRId64
                               "; a tensor of rank %d has no such axis, so it must be 0",
                               fields[f].name, i, fields[f].entries[i], rank);
        }
    }
    return TP_OK;
}

static tp_status import_kernel(const tp_pooling *pooling, int i, tpi_axis *axis) {
    axis->kernel = pooling->kernel[i];
    axis->stride = pooling->stride[i] ? pooling->stride[i] : 1;
    axis->dilation = pooling->dilation[i] ? pooling->dilation[i] : 1;
    TPI_TRY(at_least("kernel", i, axis->kernel, 1));
    TPI_TRY(at_least("stride", i, axis->stride, 1));
    TPI_TRY(at_least("dilation", i, axis->dilation, 1));
    int64_t reach;
    if (tpi_mul(axis->kernel - 1, axis->dilation, &reach) && tpi_add(reach, axis->in, &reach)) {
        return TP_OK;
    }
    return TPI_INVALID("kernel[%d] %" PRId64 " with dilation[%d] %" PRId64
                       " overflows: the span must fit int64",
                       i, axis->kernel, i, axis->dilation);
}

static tp_status place_padded(const tp_pooling *pooling, int i, tpi_axis *axis) {
    axis->pad_begin = pooling->pad_begin[i];
    axis->pad_end = tpi_max(pooling->pad_end[i], 0);
    axis->follows_size = pooling->pad_end[i] < 0;
    TPI_TRY(at_least("pad_begin", i, axis->pad_begin, 0));
    int64_t last_start, padded, room;
    if (!tpi_add(axis->in, axis->pad_begin, &last_start) ||
        !tpi_add(last_start, pooling->pad_end[i], &padded) ||
        !tpi_add(padded, -tpi_axis_span(axis), &room)) {
        return TPI_INVALID("pad_begin[%d] and pad_end[%d] overflow: the padded size must fit int64",
                           i, i);
    }
    int64_t steps = (pooling->ceil_mode ? tpi_ceil_div : tpi_floor_div)(room, axis->stride);
    if (pooling->ceil_mode && steps >= tpi_ceil_div(last_start, axis->stride)) steps--;
    axis->out = steps + 1;
    if (axis->out < 1) {
        return TPI_INVALID("spatial axis %d has no output: kernel[%d] spans %" PRId64
                           ", and the padded input only %" PRId64,
                           i, i, tpi_axis_span(axis), padded);
    }
    int64_t reach;
    if (tpi_mul(steps, axis->stride, &reach) && tpi_add(reach, tpi_axis_span(axis), &reach))
        return TP_OK;
    return TPI_INVALID("kernel[%d] and stride[%d] overflow: the last window must fit int64", i, i);
}

static void place_same(bool pads_end_more, tpi_axis *axis) {
    axis->out = tpi_ceil_div(axis->in, axis->stride);
    int64_t total = tpi_max(0, (axis->out - 1) * axis->stride - axis->in + tpi_axis_span(axis));
    axis->pad_begin = pads_end_more ? total / 2 : total - total / 2;
    axis->pad_end = total - axis->pad_begin;
    axis->follows_size = axis->stride > 1;
}

static tp_status place_adaptive(int64_t out, int i, tpi_axis *axis) {
    TPI_TRY(at_least("output_size", i, out, 1));
    int64_t product;
    if (!tpi_mul(axis->in, out, &product)) {
        return TPI_INVALID("output_size[%d] %" PRId64 " overflows: times the input's size it must "
                           "fit int64",
                           i, out);
    }
    axis->out = out, axis->follows_size = true;
    axis->stride = tpi_max(axis->in / out, 1);
    axis->adaptive = axis->in % out != 0;
    /* The longest window is the one that starts furthest into its first place. */
    int64_t furthest = out - tpi_gcd(axis->in, out);
    axis->kernel = tpi_ceil_div(furthest + axis->in, out);
    return TP_OK;
}

static bool is_window_rule(tp_window_rule rule) {
    switch (rule) {
    case TP_WINDOW_PADDED:
    case TP_WINDOW_SAME_UPPER:
    case TP_WINDOW_SAME_LOWER:
    case TP_WINDOW_GLOBAL:
    case TP_WINDOW_ADAPTIVE: return true;
    }
    return false;
}

static tp_status place_windows(const tp_pooling *pooling, int i, tpi_axis *axis) {
    TPI_TRY(check_unread_fields(pooling, i));
    switch (pooling->window_rule) {
    case TP_WINDOW_GLOBAL: return place_adaptive(1, i, axis);
    case TP_WINDOW_ADAPTIVE: return place_adaptive(pooling->output_size[i], i, axis);
    case TP_WINDOW_PADDED:
    case TP_WINDOW_SAME_UPPER:
    case TP_WINDOW_SAME_LOWER: break;
    }
    TPI_TRY(import_kernel(pooling, i, axis));
    if (pooling->window_rule == TP_WINDOW_PADDED) return place_padded(pooling, i, axis);
    place_same(pooling->window_rule == TP_WINDOW_SAME_UPPER, axis);
    return TP_OK;
}

/* Steps that are never taken become 1, so that equal windows look equal. */
static void canonicalize(tpi_axis *axis) {
    if (axis->kernel == 1) axis->dilation = 1;
    if (axis->out == 1) axis->stride = 1;
    if (axis->adaptive) return;
    int64_t last = tpi_floor_div(axis->in + axis->pad_begin - tpi_axis_span(axis), axis->stride);
    axis->inner_begin = tpi_min(tpi_ceil_div(axis->pad_begin, axis->stride), axis->out);
    axis->inner_end = tpi_clamp(last + 1, axis->inner_begin, axis->out);
}

void tpi_axis_absorb_pads(tpi_axis *axis, int64_t after) {
    axis->in = tpi_add_saturated(axis->in, tpi_add_saturated(axis->pad_begin, after));
    axis->pad_begin = axis->pad_end = 0;
    canonicalize(axis);
}

tp_status tpi_window_import(const tp_pooling *pooling, const tpi_tensor *src, tpi_window *window) {
    if (!is_window_rule(pooling->window_rule))
        return TPI_INVALID("window_rule %d is not a tp_window_rule", (int)pooling->window_rule);
    TPI_TRY(check_past_rank(pooling, src->rank));
    int absent = TP_MAX_RANK - src->rank;
    window->taps = 1;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        tpi_axis *axis = &window->axes[i];
        *axis = (tpi_axis){
            .in = src->dims[TPI_D + i], .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
        if (i >= absent) TPI_TRY(place_windows(pooling, i - absent, axis));
        canonicalize(axis);
        if (!tpi_mul(window->taps, axis->kernel, &window->taps)) {
            return TPI_INVALID("kernel overflows: the count of taps must fit int64");
        }
    }
    return TP_OK;
}

bool tpi_window_may_be_empty(const tpi_window *window) {
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &window->axes[i];
        /* A window between the first and the last can miss only by stepping over the input. */
        if (axis->dilation > axis->in || tpi_axis_taps(axis, 0).count == 0 ||
            tpi_axis_taps(axis, axis->out - 1).count == 0) {
            return true;
        }
    }
    return false;
}

bool tpi_windows_overlap(const tpi_window *window) {
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &window->axes[i];
        if (!axis->adaptive && axis->out > 1 && axis->stride < tpi_axis_span(axis)) return true;
    }
    return false;
}

tpi_box tpi_window_inputs(const tpi_window *window, const tpi_box *outputs) {
    tpi_box inputs = *outputs;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &window->axes[i];
        int64_t last = outputs->end[TPI_D + i] - 1;
        int64_t reach = axis->adaptive ? tpi_axis_taps(axis, last).count : tpi_axis_span(axis);
        int64_t begin = tpi_axis_origin(axis, outputs->begin[TPI_D + i]);
        inputs.begin[TPI_D + i] = tpi_clamp(begin, 0, axis->in);
        inputs.end[TPI_D + i] = tpi_clamp(tpi_axis_origin(axis, last) + reach, 0, axis->in);
    }
    return inputs;
}

tpi_box tpi_window_outputs(const tpi_window *window, const tpi_box *inputs) {
    tpi_box outputs = *inputs;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        const tpi_axis *axis = &window->axes[i];
        int64_t begin = inputs->begin[TPI_D + i], end = inputs->end[TPI_D + i];
        if (axis->adaptive) {
            begin = begin * axis->out / axis->in;
            end = tpi_ceil_div(end * axis->out, axis->in);
        } else {
            begin = tpi_ceil_div(begin + axis->pad_begin - (tpi_axis_span(axis) - 1), axis->stride);
            end = tpi_ceil_div(end + axis->pad_begin, axis->stride);
        }
        outputs.begin[TPI_D + i] = tpi_clamp(begin, 0, axis->out);
        outputs.end[TPI_D + i] = tpi_clamp(end, 0, axis->out);
    }
    return outputs;
}

int64_t tpi_axis_max_inputs(const tpi_axis *axis, int64_t outputs) {
    int64_t reach = axis->adaptive ? tpi_ceil_div(outputs * axis->in, axis->out) + 1
                                   : (outputs - 1) * axis->stride + tpi_axis_span(axis);
    return tpi_min(reach, axis->in);
}

int64_t tpi_axis_max_outputs(const tpi_axis *axis, int64_t inputs) {
    int64_t reach = axis->adaptive ? tpi_ceil_div(inputs * axis->out, axis->in) + 1
                                   : tpi_ceil_div(inputs + (tpi_axis_span(axis) - 1), axis->stride);
    return tpi_min(reach, axis->out);
}
