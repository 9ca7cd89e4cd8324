/* The box that a pool needs holds every tap, and is no larger than kernels count on. */
#include <criterion/criterion.h>

#include "src/graph/needs.h"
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

/* The box that the node needs, checked against its bound and its tensor. */
static tpi_box bounded_need(const tpi_node *node, const tpi_tensor *operand, const tpi_box *box,
                            int number) {
    int64_t most[TPI_AXES];
    for (int axis = 0; axis < TPI_AXES; axis++) {
        most[axis] = tpi_box_extent(box, axis);
        if (node->kind == TPI_NODE_POOL && axis >= TPI_D)
            most[axis] = tpi_axis_max_inputs(&node->pool.window.axes[axis - TPI_D], most[axis]);
    }
    most[TPI_W] = tpi_max(most[TPI_W], TPI_MIN_WIDTH);
    tpi_box need = tpi_node_needs(node, 0, operand, box);
    bool fits = !tpi_box_is_empty(&need) &&
                tpi_box_extent(&need, TPI_W) >= tpi_min(TPI_MIN_WIDTH, operand->dims[TPI_W]);
    for (int axis = 0; axis < TPI_AXES; axis++) {
        fits &= need.begin[axis] >= 0 && need.end[axis] <= operand->dims[axis] &&
                tpi_box_extent(&need, axis) <= most[axis];
    }
    if (!fits) cr_assert_fail("case %d: the box is empty, narrow or too large", number);
    return need;
}

Test(needs, of_a_pool) {
    random_source source = {.state = 1};
    for (int i = 0; i < 20000; i++) {
        tp_tensor shape = draw_shape(&source);
        tp_pooling pooling = draw_any_rule(&source, &shape);
        tpi_tensor src;
        tpi_node pool = {.kind = TPI_NODE_POOL};
        if (tpi_tensor_import(&shape, &src) || tpi_pooling_import(&pooling, &src, &pool.pool)) {
            cr_assert_fail("case %d: %s", i, tp_last_error());
        }
        if (tpi_tensor_elements(&src) == 0) continue;
        pool.tensor = tpi_pooled_shape(&src, &pool.pool.window);
        tpi_box box = draw_box(&source, &pool.tensor), need = bounded_need(&pool, &src, &box, i);
        if (!holds_every_tap(&pool.pool.window, &box, &need))
            cr_assert_fail("case %d: a tap is missing", i);
    }
}

Test(needs, of_an_operand_that_broadcasts) {
    tpi_node map = {.kind = TPI_NODE_MAP};
    tpi_tensor operand = {.dims = {1, 32, 1, 9, 1}};
    tpi_box box = {{2, 16, 0, 3, 16}, {4, 32, 1, 5, 40}};
    tpi_box need = bounded_need(&map, &operand, &box, 0),
            wanted = {{0, 16, 0, 3, 0}, {1, 32, 1, 5, 1}};
    cr_expect_arr_eq(&need, &wanted, sizeof need);
}
