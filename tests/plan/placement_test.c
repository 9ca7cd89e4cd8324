/* Which tile a buffer's bytes are placed with, where the plan sees that buffer through a view. */
#include <criterion/criterion.h>

#include "src/sched/buffer.h"
#include "tests/support/require.h"
#include "tests/support/suite.h"

enum { IMAGES = 8, IMAGE_BYTES = 4096 };

/* How far along the tiles the middle of each image's bytes is placed. */
static double shares[IMAGES];

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
tp_status __wrap_tpi_buffer_create(tpi_scheduler *scheduler, const tp_buffer_options *options,
                                   const tpi_tile_map *tiles, tp_buffer **buffer) {
    (void)scheduler, (void)options, (void)buffer;
    for (size_t i = 0; i < IMAGES; i++)
        shares[i] = tiles->share_at(tiles->context, i * IMAGE_BYTES + IMAGE_BYTES / 2);
    return TP_OK;
}

Test(placement, follows_a_reversed_axis_through_a_reshape) {
    for (int64_t sign = -1; sign <= 1; sign += 2) {
        tp_graph *graph = create_graph();
        const tp_value x = tp_input(graph, &(tp_tensor){TP_U8,
                                                        TP_STRIDED,
                                                        3,
                                                        {IMAGES, 1, IMAGE_BYTES},
                                                        .strides = {sign * IMAGE_BYTES, 0, 1}});
        const tp_value images = tp_reshape(graph, x, 4, (int64_t[]){IMAGES, 1, 64, 64});
        tp_output(graph, tp_pool(graph, images, &(tp_pooling){.kernel = {3, 3}}), NULL);
        tp_plan *plan = must_compile(graph, &(tp_compile_options){.tile_bytes = IMAGE_BYTES});
        const tp_buffer_options options = {
            .placement = TP_PLACE_WITH_TILES, .plan = plan, .value = x};
        tp_buffer *buffer;
        REQUIRE_OK(tp_buffer_create(test_device(), &options, &buffer));
        for (int i = 0; i < IMAGES; i++) {
            cr_expect_geq(shares[i], 0);
            cr_expect_eq((int)(shares[i] * IMAGES), sign > 0 ? i : IMAGES - 1 - i);
        }
        tp_plan_destroy(plan);
        tp_graph_destroy(graph);
    }
}
