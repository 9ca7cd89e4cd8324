#include "tools/cli/array.h"

#include <inttypes.h>
#include <stdio.h>

#include "tools/cli/fail.h"

shape_text format_shape(const array *source) {
    shape_text shape = {"("};
    size_t used = 1;
    for (int i = 0; i < source->rank; i++) {
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRId64,
                                 i ? ", " : "", source->shape[i]);
    }
    (void)snprintf(shape.text + used, sizeof shape.text - used, source->rank == 1 ? ",)" : ")");
    return shape;
}

/* 0 for a plain layout. */
static int block_size(tp_layout layout) {
    if (layout == TP_BLOCKED8) return 8;
    return layout == TP_BLOCKED16 ? 16 : 0;
}

/* Where an array keeps one of a tensor's axes. */
static int array_axis(const tp_tensor *tensor, int axis) {
    if (tensor->layout != TP_NSPC || axis == 0) return axis;
    return axis == 1 ? tensor->rank - 1 : axis - 1;
}

static void check_shape(const array *source, tp_layout layout, const char *name) {
    int block = block_size(layout);
    int spatial = source->rank - (block ? 3 : 2);
    bool rank_fits = spatial >= 1 && spatial <= TP_MAX_SPATIAL;
    if (block && !(rank_fits && source->shape[source->rank - 1] == block)) {
        fail("%s has shape %s, but layout %s needs (N, C/%d, 1 to 3 spatial axes, %d); to pool a "
             "plain array in blocks, use --policy in place of --layout",
             name, format_shape(source).text, tp_layout_name(layout), block, block);
    }
    if (rank_fits) return;
    bool last = layout == TP_NSPC;
    const char *add_axes = last ? "add N and C to an image with x[None, :, :, None]"
                                : "add N and C to an image with x[None, None]";
    fail("%s has shape %s, but layout %s needs %s; %s", name, format_shape(source).text,
         tp_layout_name(layout),
         last ? "(N, 1 to 3 spatial axes, C)" : "(N, C, 1 to 3 spatial axes)",
         spatial < 1 ? add_axes : "merge the leading axes with x.reshape");
}

static int64_t blocked_channels(int64_t blocks, int block, int64_t channels, const char *name) {
    int64_t room = 0;
    if (__builtin_mul_overflow(blocks, block, &room)) fail("%s has too many channels", name);
    if (channels > room || (channels != 0 && channels <= room - block)) {
        fail("--channels %" PRId64 " does not end in the last of the %" PRId64 " blocks of %s",
             channels, blocks, name);
    }
    return channels ? channels : room;
}

tp_tensor tensor_of_array(const array *source, tp_layout layout, int64_t channels,
                          const char *name) {
    int block = block_size(layout);
    if (channels && !block) fail_usage("--channels is for a blocked --layout alone");
    check_shape(source, layout, name);
    tp_tensor tensor = {
        .type = source->type, .layout = layout, .rank = source->rank - (block != 0)};
    for (int i = 0; i < tensor.rank; i++) tensor.dims[i] = source->shape[array_axis(&tensor, i)];
    if (block) tensor.dims[1] = blocked_channels(tensor.dims[1], block, channels, name);
    return tensor;
}

static tp_tensor per_channel(const array *source, int rank) {
    tp_tensor tensor = {.type = source->type, .layout = TP_NCSP, .rank = rank};
    for (int i = 0; i < rank; i++) tensor.dims[i] = 1;
    if (source->rank == 1) tensor.dims[1] = source->shape[0];
    return tensor;
}

static bool broadcasts(const tp_tensor *a, const tp_tensor *b) {
    for (int i = 0; i < a->rank; i++) {
        if (a->dims[i] != b->dims[i] && a->dims[i] != 1 && b->dims[i] != 1) return false;
    }
    return true;
}

tp_tensor tensor_of_operand(const array *source, const tp_tensor *value, tp_layout input_layout,
                            const char *name) {
    tp_tensor plain = *value;
    plain.layout = input_layout == TP_NSPC ? TP_NSPC : TP_NCSP;
    if (source->rank <= 1 || source->rank == plain.rank) {
        tp_tensor operand = source->rank <= 1 ? per_channel(source, plain.rank)
                                              : tensor_of_array(source, plain.layout, 0, name);
        if (broadcasts(&operand, value)) return operand;
    }
    array full = array_of_tensor(&plain, NULL);
    fail("%s has shape %s, but the operand needs (), (%" PRId64 ",) or %s, where any axis may be 1",
         name, format_shape(source).text, value->dims[1], format_shape(&full).text);
}

array array_of_tensor(const tp_tensor *tensor, void *data) {
    array result = {.type = tensor->type, .rank = tensor->rank, .data = data};
    for (int i = 0; i < tensor->rank; i++) result.shape[array_axis(tensor, i)] = tensor->dims[i];
    int block = block_size(tensor->layout);
    if (block) {
        result.shape[1] = (tensor->dims[1] / block) + (tensor->dims[1] % block != 0);
        result.shape[result.rank++] = block;
    }
    return result;
}
