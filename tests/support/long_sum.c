#include "tests/support/long_sum.h"

#include "tests/reference/window.h"
#include "tests/support/draw.h"
#include "tests/support/require.h"

static data_kind draw_biased_data(random_source *random) {
    return RANDOM_PICK(random, data_kind, DATA_FLAT, DATA_FLAT, DATA_OFFSET, DATA_POSITIVE);
}

/* Each axis takes a random share of the elements, so some planes are tall and thin. */
static tp_tensor draw_large_shape(random_source *random, double most_elements) {
    tp_tensor shape = {.type =
                           RANDOM_PICK(random, tp_type, TP_F32, TP_F32, TP_F32, TP_BF16, TP_F16),
                       .rank = (int)random_int(random, 3, 5),
                       .dims = {random_int(random, 1, 2),
                                RANDOM_PICK(random, int64_t, 1, 2, 3, 7, 8, 16, 19, 40, 300)}};
    double plane =
        most_elements / (double)(shape.dims[0] * shape.dims[1]) / exp2(random_real(random, 0, 5));
    for (int axis = 2; axis < shape.rank; axis++) {
        const double share =
            axis == shape.rank - 1 ? 1 : random_real(random, 0, 2.0 / (shape.rank - axis));
        shape.dims[axis] = (int64_t)fmax(pow(plane, share), 1);
        plane /= (double)shape.dims[axis];
    }
    return shape;
}

static tp_pooling draw_large_window(random_source *random, const tp_tensor *shape) {
    tp_pooling pooling = {.window_rule = RANDOM_PICK(random, tp_window_rule, TP_WINDOW_GLOBAL,
                                                     TP_WINDOW_ADAPTIVE, TP_WINDOW_PADDED)};
    for (int i = 0; i < shape->rank - 2; i++) {
        const int64_t in = shape->dims[2 + i],
                      out = RANDOM_PICK(random, int64_t, 1, 1, 2, 3, 7, in);
        if (pooling.window_rule == TP_WINDOW_ADAPTIVE) pooling.output_size[i] = out;
        if (pooling.window_rule != TP_WINDOW_PADDED) continue;
        pooling.dilation[i] = RANDOM_PICK(random, int64_t, 1, 1, 1, 2);
        pooling.kernel[i] = (in - 1) / out / pooling.dilation[i] + 1;
        pooling.stride[i] = pooling.kernel[i] * pooling.dilation[i];
        pooling.pad_begin[i] = RANDOM_PICK(random, int64_t, 0, 0, 0, 2);
        pooling.pad_end[i] = RANDOM_PICK(random, int64_t, 0, 0, 0, 2);
    }
    return pooling;
}

void add_long_average(scenario *s) {
    const tp_tensor shape = draw_large_shape(&s->random, 2e5);
    tp_pooling pooling = draw_large_window(&s->random, &shape);
    pooling.kind = draw_average(&s->random);
    pooling.type = random_percent(&s->random, 70) ? TP_F32 : TP_TYPE_AUTO;
    if (random_percent(&s->random, 10)) pooling.nan = TP_NAN_IGNORE;
    const int pool = add_pool(s, add_input(s, shape, draw_biased_data(&s->random)), pooling);
    add_output(s, random_percent(&s->random, 20) ? add_drawn_post_op(s, pool) : pool);
}

void add_pyramid(scenario *s) {
    const int64_t fine = random_int(&s->random, 2, 8), outputs = 2 * random_int(&s->random, 2, 6);
    const tp_tensor shape = {
        .rank = 4, .dims = {1, random_int(&s->random, 1, 17), fine * outputs, fine * outputs}};
    const int src = add_input(s, shape, draw_biased_data(&s->random));
    const int64_t sizes[] = {outputs, 2, 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const tp_pooling pooling = {.kind = TP_POOL_AVG_EXCLUDE_PAD,
                                    .window_rule = TP_WINDOW_ADAPTIVE,
                                    .output_size = {sizes[i], sizes[i]}};
        add_output(s, add_pool(s, src, pooling));
    }
}

/* Its pads keep the size of the input. */
static tp_pooling draw_large_sliding(random_source *random, const tp_tensor *shape) {
    const int64_t most = shape->rank == 3 ? 300 : shape->rank == 4 ? 40 : 9;
    tp_pooling pooling = {0};
    for (int i = 0; i < shape->rank - 2; i++) {
        pooling.kernel[i] = random_int(random, 1, random_percent(random, 50) ? most : most / 3);
        pooling.stride[i] = RANDOM_PICK(random, int64_t, 1, 1, 1, 2);
        pooling.pad_begin[i] = pooling.pad_end[i] = pooling.kernel[i] / 2;
    }
    return pooling;
}

static tp_tensor draw_slid_shape(random_source *random) {
    tp_tensor shape = {.rank = (int)random_int(random, 3, 5),
                       .dims = {1, RANDOM_PICK(random, int64_t, 1, 3, 16, 17)}};
    const int64_t side = shape.rank == 3 ? 300 : shape.rank == 4 ? 32 : 9;
    for (int axis = 2; axis < shape.rank; axis++)
        shape.dims[axis] = random_int(random, side / 2, side);
    return shape;
}

static void scale_input(scenario *s, int input, double factor) {
    ref_array *values = &s->values[input];
    for (int64_t i = 0; i < ref_count(&values->shape); i++)
        values->at[i] = ref_exactly(
            ref_round(values->at[i].low * factor, values->shape.type, TP_OVERFLOW_SPECIAL));
}

void add_long_norm(scenario *s) {
    random_source *random = &s->random;
    const bool slides = random_percent(random, 30);
    tp_tensor shape = slides ? draw_slid_shape(random) : draw_large_shape(random, 4e4);
    if (slides) shape.dims[1] = random_int(random, 1, 3);
    tp_pooling pooling = (slides ? draw_large_sliding : draw_large_window)(random, &shape);
    pooling.kind = TP_POOL_LP, pooling.type = TP_F32;
    pooling.p = RANDOM_PICK(random, float, 2, 2, 1, 3, 0.2F, 0.4F, 0.7F, 6.1F, 20, 1000);
    const int src = add_input(s, shape, draw_biased_data(random));
    if (shape.type != TP_F16 && random_percent(random, 40))
        scale_input(s, src, exp2(random_real(random, -140, 120)));
    add_output(s, add_pool(s, src, pooling));
}

/* Every window that holds the middle of the plane has its maximum there. */
static int add_peaked_indices(scenario *s, const tp_tensor *shape, const tp_pooling *pooling) {
    const int src = add_input(s, *shape, DATA_NEGATIVE);
    int64_t middle = 0;
    for (int axis = 2; axis < shape->rank; axis++)
        middle = middle * shape->dims[axis] + shape->dims[axis] / 2;
    for (int64_t plane = 0; plane < ref_planes(shape); plane++)
        s->values[src].at[plane * ref_plane_size(shape) + middle] = ref_exactly(1);
    const tp_index_format format =
        random_percent(&s->random, 70) ? TP_INDEX_WINDOW : TP_INDEX_PLANE;
    return add_pool_with_indices(s, src, *pooling, format) + 1;
}

void add_long_backward(scenario *s) {
    random_source *random = &s->random;
    tp_tensor shape = draw_slid_shape(random);
    tp_pooling pooling = draw_large_sliding(random, &shape);
    if (random_percent(random, 15)) {
        pooling = (tp_pooling){.window_rule = TP_WINDOW_ADAPTIVE};
        for (int i = 0; i < shape.rank - 2; i++) {
            pooling.output_size[i] = shape.dims[2 + i];
            shape.dims[2 + i] = random_int(random, 1, 3);
        }
    }
    if (random_percent(random, 50)) pooling.kind = draw_average(random);
    ref_geometry geometry;
    REQUIRE(ref_geometry_of(&shape, &pooling, &geometry), "the drawn pooling does not fit");
    const bool max = pooling.kind == TP_POOL_MAX;
    const int indices = max ? add_peaked_indices(s, &shape, &pooling) : REF_NONE;
    const int grad = add_input(s, geometry.result, draw_biased_data(random));
    add_output(s, add_backward(s, grad, indices, max ? s->nodes[indices].format : TP_INDEX_WINDOW,
                               shape, pooling));
}

void add_overflowing_average(scenario *s) {
    random_source *random = &s->random;
    const tp_tensor shape = draw_typed_shape(random, RANDOM_PICK(random, tp_type, TP_F32, TP_BF16));
    tp_pooling pooling = draw_pooling(random, &shape, WINDOWS_ANY);
    set_kind(random, &pooling, draw_average(random));
    const bool fused = random_percent(random, 50);
    if (fused) pooling.type = TP_F32;
    const int src = add_input(s, shape, RANDOM_PICK(random, data_kind, DATA_RANDOM, DATA_POSITIVE));
    scale_input(s, src, exp2(random_real(random, 122, 125.9)));
    int value = add_pool(s, src, pooling);
    if (fused) {
        value = add_eltwise(s, value, TP_LINEAR, 0x1p-124F, 0.5F);
        value = add_eltwise(s, value, TP_CLIP, -1.1F, 3.3F);
        value = add_convert(s, value, shape.type, TP_OVERFLOW_SPECIAL);
    }
    add_output(s, value);
}
