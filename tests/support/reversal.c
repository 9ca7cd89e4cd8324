#include "tests/support/reversal.h"

#include "tests/reference/ops.h"
#include "tests/reference/window.h"
#include "tests/support/draw.h"
#include "tests/support/require.h"

tp_index_format draw_format(scenario *s) {
    if (random_percent(&s->random, 35)) return TP_INDEX_WINDOW;
    return (tp_index_format)random_int(&s->random, TP_INDEX_WINDOW, TP_INDEX_TENSOR_REVERSED);
}

tp_pooling draw_pooling_of(scenario *s, const tp_tensor *src, tp_pool_kind kind) {
    tp_pooling pooling = random_percent(&s->random, 25)
                             ? draw_any_rule(&s->random, src)
                             : draw_pooling(&s->random, src, WINDOWS_ANY);
    set_kind(&s->random, &pooling, kind);
    return pooling;
}

reversal draw_reversal(scenario *s, tp_pool_kind kind) {
    reversal r = {.src = draw_shape(&s->random)};
    r.pooling = draw_pooling_of(s, &r.src, kind);
    if (kind == TP_POOL_MAX) r.format = draw_format(s);
    ref_geometry geometry;
    REQUIRE(ref_geometry_of(&r.src, &r.pooling, &geometry), "the drawn pooling does not fit");
    r.result = geometry.result;
    r.result.type =
        RANDOM_PICK(&s->random, tp_type, TP_F32, TP_F32, TP_BF16, TP_F16, TP_F64, TP_S32);
    r.src.type = TP_TYPE_AUTO;
    if (r.result.type != TP_S32 && random_percent(&s->random, 30))
        r.src.type = RANDOM_PICK(&s->random, tp_type, TP_F32, TP_BF16, TP_F16, TP_F64);
    return r;
}

static double draw_wild_index(random_source *source, const reversal *r, double right) {
    double size = (double)ref_plane_size(&r->src);
    double near = (double)random_int(source, -3, 30);
    return RANDOM_PICK(source, double, -1, 0, near, right + near, right + size, right - size, size,
                       right + 256, right + 0x1p16, right + 0x1p32, right - 0x1p32, 0x1p63,
                       -0x1p63);
}

int add_wild_indices(scenario *s, const reversal *r, int wild_percent) {
    ref_array src = ref_array_create(&r->src, TP_F32, TP_F32);
    fill_data(&s->random, &src, draw_data_kind(&s->random));
    ref_array indices = ref_pool_indices(&src, &r->pooling, r->format);
    int input = add_node(s, (ref_node){.op = REF_INPUT, .tensor = indices.shape});
    random_source unscripted = {.state = random_bits(&s->random)};
    for (int64_t i = 0; i < ref_count(&indices.shape); i++) {
        double index = indices.at[i].low;
        if (random_percent(&unscripted, wild_percent))
            index = draw_wild_index(&unscripted, r, index);
        s->values[input].at[i] =
            ref_exactly(ref_round(index, indices.shape.type, TP_OVERFLOW_SPECIAL));
    }
    ref_array_destroy(&src);
    ref_array_destroy(&indices);
    return input;
}

void add_vast_round_trip(scenario *s) {
    random_source *random = &s->random;
    tp_tensor src = {.type = random_percent(random, 50) ? TP_F32 : draw_type(random),
                     .rank = (int)random_int(random, 3, 5)};
    for (int axis = 0; axis < src.rank; axis++)
        src.dims[axis] = random_int(random, 1, axis == 1 || axis == src.rank - 1 ? 20 : 3);
    const bool has_indices = random_percent(random, 40);
    tp_pooling pooling =
        draw_vast_pooling(random, &src, has_indices ? INT32_MAX : TP_MAX_WINDOW_TAPS);
    if (!has_indices)
        set_kind(random, &pooling,
                 (tp_pool_kind)random_int(random, TP_POOL_MAX, TP_POOL_AVG_EXCLUDE_PAD));
    const tp_index_format format = has_indices ? draw_format(s) : TP_INDEX_WINDOW;
    const int x = add_any_input(s, src);
    const int pool =
        has_indices ? add_pool_with_indices(s, x, pooling, format) : add_pool(s, x, pooling);
    add_output(s, pool);
    if (has_indices) add_output(s, pool + 1);
    if (!has_indices && pooling.kind == TP_POOL_MAX) return;
    const tp_type type = RANDOM_PICK(random, tp_type, TP_F32, TP_BF16, TP_F64, TP_S32);
    const int grad = add_input(s, with_type(shape_of(s, pool), type), DATA_RANDOM);
    add_output(s, add_backward(s, grad, has_indices ? pool + 1 : REF_NONE, format,
                               with_type(src, type), pooling));
}
