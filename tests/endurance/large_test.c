/* Tensors of more than 2^32 elements. Each element is a hash of its place, so one that is taken
 * from 2^32 places off is seen. */
#include <criterion/criterion.h>

#include "tests/support/require.h"
#include "tests/support/suite.h"

static uint8_t element_at(int64_t place) {
    return (uint8_t)((uint64_t)place * 0x9e3779b97f4a7c15U >> 56);
}

static tp_buffer *buffers[3];

/* Pools u8 elements that are hashed in the order of memory. Indices come if `indices` is not NULL.
 */
static const uint8_t *pool(tp_tensor src, const tp_pooling *pooling, tp_index_format format,
                           const int64_t **indices) {
    src.type = TP_U8;
    const int64_t elements = (int64_t)tp_tensor_bytes(&src);
    cr_assert_gt(elements, INT64_C(1) << 32);
    tp_graph *graph = create_graph();
    tp_binding bindings[3] = {{.value = tp_input(graph, &src)}};
    tp_value places = {0};
    const tp_value pooled =
        indices ? tp_pool_with_indices(graph, bindings[0].value, pooling, format, &places)
                : tp_pool(graph, bindings[0].value, pooling);
    bindings[1].value = tp_output(graph, pooled, NULL);
    if (indices) bindings[2].value = tp_output(graph, places, NULL);
    tp_plan *plan = must_compile(graph, NULL);
    const size_t count = indices ? 3 : 2;
    for (size_t i = 0; i < count; i++) {
        tp_buffer_info info = {0};
        REQUIRE_OK(tp_buffer_create(test_device(),
                                    &(tp_buffer_options){.placement = TP_PLACE_WITH_TILES,
                                                         .plan = plan,
                                                         .value = bindings[i].value},
                                    &buffers[i]));
        REQUIRE_OK(tp_buffer_query(buffers[i], &info));
        bindings[i].data = info.data, bindings[i].bytes = info.bytes;
    }
    uint8_t *x = bindings[0].data;
    for (int64_t i = 0; i < elements; i++) x[i] = element_at(i);
    REQUIRE_OK(tp_run(plan, bindings, count));
    tp_plan_destroy(plan);
    tp_graph_destroy(graph);
    if (indices) *indices = bindings[2].data;
    return bindings[1].data;
}

/* The place in memory of the first maximum in a square of taps. */
static int64_t place_of_max(int64_t first, int side, int64_t row, int64_t pixel) {
    int64_t best = first;
    for (int y = 0; y < side; y++) {
        for (int x = 0; x < side; x++) {
            const int64_t place = first + y * row + x * pixel;
            if (element_at(place) > element_at(best)) best = place;
        }
    }
    return best;
}

Test(large, one_plane_with_its_indices) {
    const int64_t side = 65603, out = (side - 3) / 4 + 1, *indices = NULL;
    const uint8_t *y =
        pool((tp_tensor){.rank = 4, .dims = {1, 1, side, side}},
             &(tp_pooling){.kernel = {3, 3}, .stride = {4, 4}}, TP_INDEX_PLANE, &indices);
    for (int64_t i = 0; i < out * out; i++) {
        const int64_t place = place_of_max(i / out * 4 * side + i % out * 4, 3, side, 1);
        REQUIRE(y[i] == element_at(place) && indices[i] == place, "output %ld", i);
    }
    cr_expect_gt(indices[out * out - 1], INT64_C(1) << 32);
}

Test(large, one_plane_of_pixels_with_their_indices) {
    const int64_t channels = 32, side = 11600, out = side / 4, *indices = NULL;
    const uint8_t *y =
        pool((tp_tensor){.layout = TP_NSPC, .rank = 4, .dims = {1, channels, side, side}},
             &(tp_pooling){.kernel = {2, 2}, .stride = {4, 4}}, TP_INDEX_TENSOR, &indices);
    for (int64_t i = 0; i < out * out * channels; i++) {
        const int64_t pixel = i / channels, channel = i % channels;
        const int64_t place =
            place_of_max((pixel / out * side + pixel % out) * 4 * channels + channel, 2,
                         side * channels, channels);
        REQUIRE(y[i] == element_at(place) && indices[i] == channel * side * side + place / channels,
                "output %ld", i);
    }
}

Test(large, one_row_with_a_result_as_large) {
    const int64_t length = (INT64_C(1) << 32) + 1000;
    const uint8_t *y = pool((tp_tensor){.rank = 3, .dims = {1, 1, length}},
                            &(tp_pooling){.kind = TP_POOL_AVG_EXCLUDE_PAD, .kernel = {3}}, 0, NULL);
    for (int64_t i = 0; i < length - 2; i++)
        REQUIRE(y[i] == (element_at(i) + element_at(i + 1) + element_at(i + 2) + 1) / 3,
                "output %ld", i);
}

Test(large, many_images_in_blocks) {
    const int64_t images = 10800, side = 112, out = side / 2, block = 16;
    const uint8_t *y = pool(
        (tp_tensor){.layout = TP_BLOCKED16, .rank = 4, .dims = {images, 2 * block, side, side}},
        &(tp_pooling){.kernel = {2, 2}, .stride = {2, 2}}, 0, NULL);
    for (int64_t i = 0; i < images * 2 * block * out * out; i++) {
        const int64_t pixel = i / block;
        const int64_t place = place_of_max(
            (pixel / out * side + pixel % out) * 2 * block + i % block, 2, side * block, block);
        REQUIRE(y[i] == element_at(place), "output %ld", i);
    }
}

Test(large, one_window_over_all) {
    const int64_t side = 65603;
    const uint8_t *y = pool((tp_tensor){.rank = 4, .dims = {1, 1, side, side}},
                            &(tp_pooling){.kind = TP_POOL_AVG_EXCLUDE_PAD,
                                          .type = TP_S32,
                                          .window_rule = TP_WINDOW_GLOBAL,
                                          .divisor = 1001},
                            0, NULL);
    int64_t sum = 0;
    for (int64_t i = 0; i < side * side; i++) sum += element_at(i);
    cr_expect_eq(*(const int32_t *)y, (sum + 500) / 1001);
}
