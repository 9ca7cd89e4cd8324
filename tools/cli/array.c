#include "tools/cli/array.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/cli/element.h"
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

size_t array_elements(const array *source) {
    size_t count = 1;
    for (int i = 0; i < source->rank; i++) count *= (size_t)source->shape[i];
    return count;
}

/* A mapping starts at the page that holds its data's first byte. */
void release_data(void *data, size_t bytes, bool is_mapped) {
    if (!is_mapped) {
        free(data);
        return;
    }
    const size_t before = (uintptr_t)data % (size_t)sysconf(_SC_PAGESIZE);
    (void)munmap((char *)data - before, before + bytes);
}

void put_in_c_order(array *contents) {
    if (!contents->is_fortran) return;
    const size_t size = element_bytes(contents->type), bytes = array_elements(contents) * size;
    size_t strides[ARRAY_MAX_RANK];
    int64_t index[ARRAY_MAX_RANK] = {0};
    for (int i = 0; i < contents->rank; i++) {
        strides[i] = i == 0 ? size : strides[i - 1] * (size_t)contents->shape[i - 1];
    }
    char *ordered = allocate(bytes);
    for (size_t to = 0, from = 0; to < bytes; to += size) {
        memcpy(ordered + to, (const char *)contents->data + from, size);
        for (int i = contents->rank - 1; i >= 0; i--) {
            from += strides[i];
            if (++index[i] < contents->shape[i]) break;
            from -= strides[i] * (size_t)index[i];
            index[i] = 0;
        }
    }
    release_data(contents->data, bytes, contents->is_mapped);
    contents->is_fortran = contents->is_mapped = false;
    contents->data = ordered;
}

/* 0 for a plain layout. */
static int block_size(tp_layout layout) {
    if (layout == TP_BLOCKED8) return 8;
    return layout == TP_BLOCKED16 ? 16 : 0;
}

static int tensor_rank(const char *axes) {
    return 2 + (int)strlen(axes) - (strchr(axes, 'c') != NULL);
}

/* Where an array keeps one of a tensor's axes, or -1 if it lacks that one. */
static int array_axis(array_layout layout, int rank, int axis) {
    if (layout.axes) {
        const char *name = strchr(layout.axes, axis < 2 ? "nc"[axis] : "dhw"[axis + 3 - rank]);
        return name ? (int)(name - layout.axes) : -1;
    }
    if (layout.value != TP_NSPC || axis == 0) return axis;
    return axis == 1 ? rank - 1 : axis - 1;
}

static void check_plain_shape(const array *source, const char *axes, const char *name) {
    if (source->rank == (int)strlen(axes)) return;
    fail("%s has shape %s, but layout %s has %zu axes", name, format_shape(source).text, axes,
         strlen(axes));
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
    fail("%s has shape %s, but layout %s needs %s; %s", name, format_shape(source).text,
         tp_layout_name(layout),
         last ? "(N, 1 to 3 spatial axes, C)" : "(N, C, 1 to 3 spatial axes)",
         spatial < 1 ? "a plain image takes --layout hw, and a row x[None, None]"
                     : "merge the leading axes with x.reshape");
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

static void set_fortran_strides(const array *source, array_layout layout, tp_tensor *tensor) {
    tensor->layout = TP_STRIDED;
    for (int i = 0; i < tensor->rank; i++) {
        tensor->strides[i] = 1;
        for (int inner = array_axis(layout, tensor->rank, i) - 1; inner >= 0; inner--)
            tensor->strides[i] *= source->shape[inner];
    }
}

tp_tensor tensor_of_array(array *source, array_layout layout, int64_t channels, const char *name) {
    int block = block_size(layout.value);
    if (channels && !block) fail_usage("--channels is for a blocked --layout alone");
    if (layout.axes)
        check_plain_shape(source, layout.axes, name);
    else
        check_shape(source, layout.value, name);
    tp_tensor tensor = {.type = source->type,
                        .layout = layout.value,
                        .rank =
                            layout.axes ? tensor_rank(layout.axes) : source->rank - (block != 0)};
    for (int i = 0; i < tensor.rank; i++) {
        const int axis = array_axis(layout, tensor.rank, i);
        tensor.dims[i] = axis < 0 ? 1 : source->shape[axis];
    }
    if (block) {
        tensor.dims[1] = blocked_channels(tensor.dims[1], block, channels, name);
        put_in_c_order(source);
    }
    if (source->is_fortran && array_elements(source) > 0)
        set_fortran_strides(source, layout, &tensor);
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

tp_tensor tensor_of_operand(array *source, const tp_tensor *value, array_layout layout,
                            const char *name) {
    if (block_size(layout.value)) layout.value = TP_NCSP;
    const array full = array_of_tensor(value, layout);
    if (source->rank <= 1 || source->rank == full.rank) {
        tp_tensor operand = source->rank <= 1 ? per_channel(source, value->rank)
                                              : tensor_of_array(source, layout, 0, name);
        if (broadcasts(&operand, value)) return operand;
    }
    fail("%s has shape %s, but the operand needs (), (%" PRId64 ",) or %s, where any axis may be 1",
         name, format_shape(source).text, value->dims[1], format_shape(&full).text);
}

array array_of_tensor(const tp_tensor *tensor, array_layout layout) {
    array result = {.type = tensor->type};
    if (layout.axes && tensor_rank(layout.axes) != tensor->rank) {
        fail("layout %s has %d spatial axes, but the result has %d", layout.axes,
             tensor_rank(layout.axes) - 2, tensor->rank - 2);
    }
    for (int i = 0; i < tensor->rank; i++) {
        const int axis = array_axis(layout, tensor->rank, i);
        if (axis >= 0) {
            result.shape[axis] = tensor->dims[i];
            result.rank++;
        } else if (tensor->dims[i] != 1) {
            fail("layout %s has no axis for the result's %" PRId64 " %s", layout.axes,
                 tensor->dims[i], i ? "channels" : "images");
        }
    }
    int block = block_size(layout.value);
    if (block) {
        result.shape[1] = (tensor->dims[1] / block) + (tensor->dims[1] % block != 0);
        result.shape[result.rank++] = block;
    }
    return result;
}
