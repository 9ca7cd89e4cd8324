#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

#include "tests/kernels/fixed/part.h"
#include "tests/kernels/simd/targets.h"
#include "tests/reference/layout.h"
#include "tests/support/suite.h"

static tp_type draw_sized_type(random_source *source) {
    return RANDOM_PICK(source, tp_type, TP_U8, TP_BF16, TP_F32, TP_F32, TP_S64);
}

/* Destroys the parts. */
static void check_reorder(scenario *s, part to, part from, const tpi_box *box, int64_t count) {
    for (size_t i = 0; i < from.memory.bytes; i++)
        from.memory.data[i] = (uint8_t)random_bits(&s->random);
    buffer_make_read_only(&from.memory);
    size_t size = ref_type_bytes(to.view.tensor.type);
    FOR_EACH_TARGET(target) {
        tpi_reorder_run(target, &to.view, &from.view, box);
        for (int64_t i = 0; i < count; i++) {
            if (!memcmp(part_element(&to, box, i), part_element(&from, box, i), size)) continue;
            cr_assert_fail("seed %" PRIu64 ", %s: element %" PRId64 " differs", s->seed,
                           tpi_target_name(target), i);
        }
        part_wipe(&to, box);
    }
    buffer_destroy(&to.memory);
    buffer_destroy(&from.memory);
}

/* Makes some axes of a part that has no blocks run backward. */
static part reverse_some_axes(random_source *source, part p) {
    tp_tensor *stored = &p.memory.tensor;
    tpi_tensor *viewed = &p.view.tensor;
    if (viewed->block > 1 || random_percent(source, 40)) return p;
    stored->layout = viewed->layout = TP_STRIDED;
    for (int axis = 0; axis < TPI_AXES; axis++) {
        if (random_percent(source, 50)) {
            p.view.data += (stored->dims[axis] - 1) * viewed->strides[axis];
            viewed->strides[axis] = -viewed->strides[axis];
        }
        stored->strides[axis] = viewed->strides[axis] / tpi_type_bytes(viewed->type);
    }
    return p;
}

static void reorder_any_box(scenario *s) {
    region r = draw_region(&s->random);
    r.whole.type = draw_sized_type(&s->random);
    const part to = reverse_some_axes(&s->random, draw_part(&s->random, &r.whole, &r.box));
    const part from = reverse_some_axes(&s->random, draw_part(&s->random, &r.whole, &r.box));
    check_reorder(s, to, from, &r.box, ref_count(&r.shape));
}

Test(reorder, copies_any_box_between_any_layouts) { for_each_seed(1200, reorder_any_box); }

/* Short sides, whose blocks are partial, and strides that crowd the cache's sets, which pick
 * another kernel. */
static void transpose_whole(scenario *s) {
    random_source *source = &s->random;
    bool crowded = random_percent(source, 3);
    int64_t channels = crowded ? RANDOM_PICK(source, int64_t, 16, 128)
                               : random_int(source, 2, random_percent(source, 50) ? 4 : 18);
    int64_t places = crowded ? 256 * random_int(source, 1, 4) : random_int(source, 2, 200);
    tp_tensor planar = {draw_sized_type(source), TP_NCSP, .rank = 5,
                        .dims = {1, channels, 1, 1, places}};
    tp_tensor packed = planar;
    packed.layout = RANDOM_PICK(source, tp_layout, TP_NSPC, TP_NSPC, TP_BLOCKED8, TP_BLOCKED16);
    part a = whole_part(&planar, AGAINST_END), b = whole_part(&packed, AGAINST_END);
    if (random_percent(source, 30))
        a = reverse_some_axes(source, a), b = reverse_some_axes(source, b);
    bool packs = random_percent(source, 50);
    check_reorder(s, packs ? b : a, packs ? a : b, &a.view.held, channels * places);
}

Test(reorder, transposes_short_and_crowded_planes) { for_each_seed(1500, transpose_whole); }

static void zero_any_padding(scenario *s) {
    region r = draw_region(&s->random);
    r.whole.type = draw_sized_type(&s->random);
    part p = draw_part(&s->random, &r.whole, &r.box);
    int64_t channels = r.whole.dims[TPI_C];
    tpi_box padding = r.box;
    padding.begin[TPI_C] = channels;
    padding.end[TPI_C] =
        r.box.end[TPI_C] < channels ? channels : tpi_round_up(channels, p.view.tensor.block);
    r.shape.dims[TPI_C] = tpi_box_extent(&padding, TPI_C);
    part padded = p;
    padded.view.tensor.dims[TPI_C] = padding.end[TPI_C];
    FOR_EACH_TARGET(target) {
        tpi_zero_padding(target, &p.view, &r.box);
        for (int64_t i = 0; i < ref_count(&r.shape); i++) {
            if (!memcmp(part_element(&padded, &padding, i), &(int64_t){0},
                        ref_type_bytes(r.whole.type)))
                continue;
            cr_assert_fail("seed %" PRIu64 ", %s: padding is not zero", s->seed,
                           tpi_target_name(target));
        }
        part_wipe(&padded, &padding);
    }
    buffer_destroy(&p.memory);
}

Test(reorder, zeroes_the_padding_beside_a_box_and_no_more) { for_each_seed(500, zero_any_padding); }
