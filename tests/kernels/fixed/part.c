#include "tests/kernels/fixed/part.h"

#include <criterion/criterion.h>
#include <string.h>

#include "tests/reference/layout.h"
#include "tests/support/draw.h"

enum { MOST_ELEMENTS = 6000 };

static void draw_extents(random_source *source, int64_t *extents) {
    int64_t channels = RANDOM_PICK(source, int64_t, 1, 2, 3, 4, 8, 16, 32, 48, 64, 0, 0, 0, 1100);
    extents[TPI_C] = channels ? channels : random_int(source, 1, 140);
    int64_t room = MOST_ELEMENTS / extents[TPI_C];
    for (int axis = TPI_W; axis >= 0; axis--) {
        if (axis == TPI_C) continue;
        int64_t most = axis == TPI_W ? RANDOM_PICK(source, int64_t, 1, 9, 9, 70, 300, 2500)
                                     : RANDOM_PICK(source, int64_t, 1, 1, 3, 9);
        extents[axis] = random_int(source, 1, tpi_min(most, room));
        room /= extents[axis];
    }
}

region draw_region(random_source *source) {
    region r = {.whole = {.rank = TPI_AXES}, .shape = {.rank = TPI_AXES}};
    draw_extents(source, r.shape.dims);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        bool cut = random_percent(source, axis == TPI_C ? 50 : 20);
        int64_t margin = !cut ? 0 : axis == TPI_C ? 20 : 1;
        r.box.begin[axis] = random_int(source, 0, margin);
        r.box.end[axis] = r.box.begin[axis] + r.shape.dims[axis];
        r.whole.dims[axis] = r.box.end[axis] + random_int(source, 0, margin);
    }
    return r;
}

static tpi_view view_of(const tp_tensor *tensor, const void *data) {
    tpi_view view = {.data = (char *)data};
    if (tpi_tensor_import(tensor, &view.tensor) != TP_OK) cr_assert_fail("%s", tp_last_error());
    memcpy(view.held.end, tensor->dims, sizeof view.held.end);
    return view;
}

part whole_part(const tp_tensor *tensor, buffer_placement placement) {
    buffer memory = buffer_create(tensor, placement);
    return (part){memory, view_of(tensor, memory.data), memory.data[0]};
}

part draw_part(random_source *source, const tp_tensor *whole, const tpi_box *box) {
    tp_tensor stored = *whole;
    stored.layout = random_percent(source, 20) ? TP_STRIDED : draw_dense_layout(source);
    bool tight = random_percent(source, 60);
    tpi_box held = {0};
    for (int axis = 0; axis < TPI_AXES; axis++) {
        bool cut = tight && whole->dims[axis] > 1;
        int64_t block = axis == TPI_C ? tpi_layout_block(stored.layout) : 1;
        held.begin[axis] = cut ? box->begin[axis] / block * block : 0;
        held.end[axis] = cut ? box->end[axis] : whole->dims[axis];
        stored.dims[axis] = tpi_box_extent(&held, axis);
    }
    if (stored.layout == TP_STRIDED) draw_view(source, &stored);
    part p = whole_part(&stored, (buffer_placement)random_int(source, 0, ELEMENT_ALIGNED));
    p.view.held = held;
    memcpy(p.view.tensor.dims, whole->dims, sizeof whole->dims);
    return p;
}

tpi_box element_box(const tpi_box *box, int64_t index) {
    tpi_box element;
    for (int axis = TPI_W; axis >= 0; axis--) {
        element.begin[axis] = box->begin[axis] + index % tpi_box_extent(box, axis);
        element.end[axis] = element.begin[axis] + 1;
        index /= tpi_box_extent(box, axis);
    }
    return element;
}

unsigned char *part_element(const part *p, const tpi_box *box, int64_t index) {
    const tp_tensor *stored = &p->memory.tensor;
    tpi_box element = element_box(box, index);
    int64_t *at = element.begin;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        at[axis] = p->view.tensor.dims[axis] == 1 ? 0 : at[axis] - p->view.held.begin[axis];
    }
    int64_t place = (at[TPI_D] * stored->dims[TPI_H] + at[TPI_H]) * stored->dims[TPI_W] + at[TPI_W];
    int64_t offset =
        ref_plane_offset(stored, at[TPI_N], at[TPI_C]) + ref_place_offset(stored, place);
    return p->memory.data + (size_t)offset * ref_type_bytes(stored->type);
}

void part_wipe(part *p, const tpi_box *box) {
    int64_t count = 1;
    for (int axis = 0; axis < TPI_AXES; axis++) count *= tpi_box_extent(box, axis);
    for (int64_t i = 0; i < count; i++) {
        memset(part_element(p, box, i), p->garbage, ref_type_bytes(p->memory.tensor.type));
    }
    buffer_fault fault = buffer_find_write(&p->memory);
    if (fault.text[0]) cr_assert_fail("%s", fault.text);
}
