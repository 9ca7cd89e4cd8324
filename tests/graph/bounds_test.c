/* The box that a pool needs holds every tap, and is no larger than kernels count on. */
#include <criterion/criterion.h>

#include "src/graph/bounds.h"
#include "src/graph/pooling.h"
#include "tests/support/draw.h"

static tpi_box draw_box(random_source *source, const tpi_tensor *tensor) {
    tpi_box box;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        box.begin[axis] = random_int(source, 0, tensor->dims[axis] - 1);
        box.end[axis] = random_int(source, box.begin[axis] + 1, tensor->dims[axis]);
    }
    return box;
}

static bool holds_every_tap(const tpi_window *window, const tpi_box *outputs,
                            const tpi_box *inputs) {
    bool held = true;
    for (int axis = TPI_D; axis < TPI_AXES; axis++) {
        const tpi_axis *along = &window->axes[axis - TPI_D];
        for (int64_t output = outputs->begin[axis]; output < outputs->end[axis]; output++) {
            tpi_taps taps = tpi_axis_taps(along, output);
            int64_t last = taps.first + (taps.count - 1) * along->dilation;
            held &= !taps.count || (taps.first >= inputs->begin[axis] && last < inputs->end[axis]);
        }
    }
    return held;
}

/* Gives the box that the node needs, after checking its size and that its tensor holds it. */
static tpi_box checked_bounds(const tpi_node *node, const tpi_tensor *operand, const tpi_box *box,
                              int number) {
    int64_t max_extents[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) {
        max_extents[axis] = tpi_box_extent(box, axis);
        if (node->kind == &tpi_node_pool && axis >= TPI_D)
            max_extents[axis] =
                tpi_axis_max_inputs(&node->op.pool.window.axes[axis - TPI_D], max_extents[axis]);
    }
    max_extents[TPI_W] = tpi_max(max_extents[TPI_W], TPI_MIN_WIDTH);
    tpi_box bounds = tpi_operand_bounds(node, 0, operand, box);
    bool fits = !tpi_box_is_empty(&bounds) &&
                tpi_box_extent(&bounds, TPI_W) >= tpi_min(TPI_MIN_WIDTH, operand->dims[TPI_W]);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        fits &= bounds.begin[axis] >= 0 && bounds.end[axis] <= operand->dims[axis] &&
                tpi_box_extent(&bounds, axis) <= max_extents[axis];
    }
    if (!fits) cr_assert_fail("case %d: the box is empty, narrow or too large", number);
    return bounds;
}

Test(bounds, of_a_pool) {
    random_source source = {.state = 1};
    for (int i = 0; i < 20000; i++) {
        tp_tensor shape = draw_shape(&source);
        tp_pooling pooling = draw_any_rule(&source, &shape);
        tpi_tensor src;
        tpi_node pool = {.kind = &tpi_node_pool};
        if (tpi_tensor_import(&shape, &src) || tpi_pooling_import(&pooling, &src, &pool.op.pool)) {
            cr_assert_fail("case %d: %s", i, tp_last_error());
        }
        if (tpi_tensor_elements(&src) == 0) continue;
        pool.tensor = tpi_pooled_shape(&src, &pool.op.pool.window);
        tpi_box box = draw_box(&source, &pool.tensor),
                bounds = checked_bounds(&pool, &src, &box, i);
        if (!holds_every_tap(&pool.op.pool.window, &box, &bounds))
            cr_assert_fail("case %d: a tap is missing", i);
    }
}

Test(bounds, of_an_operand_that_broadcasts) {
    tpi_node map = {.kind = &tpi_node_map};
    tpi_tensor operand = {.dims = {1, 32, 1, 9, 1}};
    tpi_box box = {{2, 16, 0, 3, 16}, {4, 32, 1, 5, 40}};
    tpi_box bounds = checked_bounds(&map, &operand, &box, 0),
            wanted = {{0, 16, 0, 3, 0}, {1, 32, 1, 5, 1}};
    cr_expect_arr_eq(&bounds, &wanted, sizeof bounds);
}

static tpi_box five_channels_on(const tpi_node *node, const tpi_tensor *operand,
                                const tpi_box *result) {
    tpi_box box = tpi_pointwise_bounds(node, operand, result);
    box.begin[TPI_C] += 5;
    box.end[TPI_C] += 5;
    return box;
}

Test(bounds, along_other_channels_hold_whole_blocks) {
    const tpi_node_kind shift = {.operands = {{.bounds = five_channels_on}}};
    const tpi_tensor operand = {.dims = {1, 300, 1, 1, 1}};
    const tpi_box box = {{0, 112, 0, 0, 0}, {1, 128, 1, 1, 1}};
    const tpi_box bounds = tpi_operand_bounds(&(tpi_node){.kind = &shift}, 0, &operand, &box);
    cr_expect(bounds.begin[TPI_C] == 64 && bounds.end[TPI_C] == 192);
}
