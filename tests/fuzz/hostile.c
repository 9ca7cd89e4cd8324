#include "tests/fuzz/hostile.h"
#include "tests/support/enums.h"

#include <math.h>

uint8_t take_byte(script *from) { return from->at == from->end ? 0 : *from->at++; }

enum { RARE = 250 };

bool take_rarely(script *from) { return take_byte(from) >= RARE; }

/* Near a power of 2, of either sign. */
static int64_t take_extreme(script *from) {
    const uint8_t power = take_byte(from), offset = take_byte(from);
    const uint64_t number = (UINT64_C(1) << power % 64) + offset % 8 - 4;
    return (int64_t)(power >= 224 ? -number : number);
}

int64_t take_number(script *from, int64_t low, int64_t high) {
    const uint8_t byte = take_byte(from);
    return byte >= RARE ? take_extreme(from) : low + byte % (high - low + 1);
}

int take_choice(script *from, int count) { return (int)take_number(from, 0, count - 1); }

float take_float(script *from) {
    static const float floats[] = {0,     1,      2,     0.5F,     -1,        6,
                                   -0.0F, 1e-40F, 3e38F, INFINITY, -INFINITY, NAN};
    return floats[take_byte(from) % (sizeof floats / sizeof *floats)];
}

static void take_storage(script *from, tp_tensor *tensor) {
    tensor->type = (tp_type)take_choice(from, TPI_TYPES);
    tensor->layout = (tp_layout)take_choice(from, TP_LAYOUT_ANY + 1);
    uint64_t stride = 1;
    for (int axis = TP_MAX_RANK - 1; tensor->layout == TP_STRIDED && axis >= 0; axis--) {
        tensor->strides[axis] = (int64_t)(stride * (uint64_t)take_number(from, 0, 2));
        if (axis < tensor->rank)
            stride = (uint64_t)tensor->strides[axis] * (uint64_t)tensor->dims[axis] +
                     (tensor->strides[axis] == 0);
    }
    const uint8_t reversed = tensor->layout == TP_STRIDED ? take_byte(from) : 0;
    for (int axis = 0; reversed >= 128 && axis < TP_MAX_RANK; axis++) {
        if (reversed >> axis & 1)
            tensor->strides[axis] = (int64_t) - (uint64_t)tensor->strides[axis];
    }
    const uint8_t fault = take_byte(from);
    tensor->reserved[3] = fault == UINT8_MAX;
    /* Entries that are not read are refused, so they are seldom left set. */
    for (int axis = 0; fault != UINT8_MAX - 1 && axis < TP_MAX_RANK; axis++) {
        if (axis >= tensor->rank) tensor->dims[axis] = 0;
        if (axis >= tensor->rank || tensor->layout != TP_STRIDED) tensor->strides[axis] = 0;
    }
}

tp_tensor take_tensor(script *from) {
    tp_tensor tensor = {.rank = (int)take_number(from, 3, 5)};
    tensor.dims[0] = take_number(from, 1, 2);
    tensor.dims[1] = take_number(from, 1, 20);
    for (int axis = 2; axis < TP_MAX_RANK; axis++)
        tensor.dims[axis] = take_number(from, 1, axis + 1 == tensor.rank ? 40 : 6);
    take_storage(from, &tensor);
    return tensor;
}

tp_tensor take_tensor_like(script *from, tp_tensor like) {
    const uint8_t choice = take_byte(from);
    if (choice >= RARE) return take_tensor(from);
    for (int axis = 0; choice >= 192 && axis < TP_MAX_RANK; axis++) {
        if (axis < like.rank && choice >> axis & 1) like.dims[axis] = 1;
    }
    if (choice % 2) take_storage(from, &like);
    return like;
}

/* Pads that follow the window let a vast one fit. */
static void take_pads(script *from, tp_pooling *pooling, int i) {
    const uint64_t reach = ((uint64_t)pooling->kernel[i] - 1) *
                           (uint64_t)(pooling->dilation[i] ? pooling->dilation[i] : 1);
    const uint8_t follows = take_byte(from);
    pooling->pad_begin[i] =
        (int64_t)((uint64_t)take_number(from, 0, 3) + (follows & 1 ? reach : 0));
    pooling->pad_end[i] = (int64_t)((uint64_t)take_number(from, -1, 3) + (follows & 2 ? reach : 0));
}

/* The library reads a byte for each tap, so a larger kernel gets none. */
static const uint8_t *take_footprint(script *from, const tp_pooling *pooling) {
    static uint8_t mask[4096];
    double taps = 1;
    for (int i = 0; i < TP_MAX_SPATIAL; i++) taps *= fmax((double)pooling->kernel[i], 1);
    if (taps > sizeof mask) return NULL;
    const uint8_t pattern = take_byte(from), period = 1 + take_byte(from) % 8;
    uint8_t *first = mask + sizeof mask - (size_t)taps;
    for (int tap = 0; tap < taps; tap++) first[tap] = pattern & 1U << tap % period;
    return first;
}

static void take_border(script *from, tp_pooling *pooling) {
    const uint8_t flags = take_byte(from);
    if (flags & 1) pooling->border = (tp_border)take_choice(from, TP_BORDER_WRAP + 1);
    if (pooling->border == TP_BORDER_CONSTANT || flags >= RARE)
        pooling->border_value = take_float(from);
    const bool is_extreme = pooling->kind == TP_POOL_MAX || pooling->kind == TP_POOL_MIN;
    if ((flags & 6) == 6 && (is_extreme || flags >= RARE))
        pooling->footprint = take_footprint(from, pooling);
}

tp_pooling take_pooling(script *from, int rank) {
    tp_pooling pooling = {.kind = (tp_pool_kind)take_choice(from, TP_POOL_SUM + 1)};
    const uint8_t flags = take_byte(from);
    if (flags & 1) pooling.window_rule = (tp_window_rule)take_choice(from, TP_WINDOW_ADAPTIVE + 1);
    if (flags & 2) pooling.nan = (tp_nan_rule)take_choice(from, 2);
    if (flags & 4) pooling.type = (tp_type)take_choice(from, TPI_TYPES);
    const bool all = flags >= RARE, padded = all || pooling.window_rule == TP_WINDOW_PADDED;
    if (flags & 8 && (all || pooling.kind == TP_POOL_LP)) pooling.p = take_float(from);
    if (flags & 8 && (all || pooling.kind != TP_POOL_MAX) && !(pooling.p > 0))
        pooling.divisor = take_number(from, 0, 9);
    if (flags & 8 && pooling.nan == TP_NAN_IGNORE) pooling.min_count = take_number(from, 0, 3);
    pooling.ceil_mode = padded && flags & 16;
    pooling.reserved[0] = flags == UINT8_MAX;
    for (int i = 0; i < TP_MAX_SPATIAL && i + 2 < rank; i++) {
        if (all || pooling.window_rule == TP_WINDOW_ADAPTIVE)
            pooling.output_size[i] = take_number(from, 1, 9);
        if (!all && pooling.window_rule >= TP_WINDOW_GLOBAL) continue;
        pooling.kernel[i] = take_number(from, 1, flags & 32 ? 16 : 3);
        pooling.stride[i] = take_number(from, 0, 4);
        pooling.dilation[i] = take_number(from, 0, 2);
        if (padded) take_pads(from, &pooling, i);
    }
    take_border(from, &pooling);
    return pooling;
}

tp_padding take_padding(script *from, int rank) {
    tp_padding padding = {0};
    const uint8_t fault = take_byte(from);
    for (int i = 0; i < TP_MAX_SPATIAL && (i + 2 < rank || fault == UINT8_MAX - 1); i++) {
        padding.pad_begin[i] = take_number(from, 0, 9);
        padding.pad_end[i] = take_number(from, 0, 9);
        padding.border[i] = (tp_border)take_choice(from, TP_BORDER_WRAP + 1);
        if (padding.border[i] == TP_BORDER_CONSTANT || fault >= RARE)
            padding.border_value = take_float(from);
    }
    padding.reserved[7] = fault == UINT8_MAX;
    return padding;
}

tp_compile_options take_options(script *from) {
    tp_compile_options options = {.no_fusion = take_byte(from) % 4 == 3};
    options.layout_policy = (tp_layout_policy)take_choice(from, TP_POLICY_AS_GIVEN + 1);
    options.max_isa = (tp_isa)take_choice(from, TP_ISA_SVE + 1);
    options.tile_bytes = (size_t)take_number(from, 0, 3) * (take_byte(from) % 2 ? 1 : 3000);
    options.skip_passes = (uint64_t)take_choice(from, 2 * TP_PASS_NESTING);
    options.no_jit = take_byte(from) % 4 == 3 ? (uint64_t)take_number(from, 1, 2) : 0;
    options.reserved[14] = take_byte(from) == UINT8_MAX;
    return options;
}
