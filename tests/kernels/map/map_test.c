/* Any op on any box, types, layouts and broadcasts, against the reference. */
#include <criterion/criterion.h>
#include <inttypes.h>

#include "src/graph/ops/ops.h"
#include "src/kernels/map/map.h"
#include "tests/kernels/elements/flat.h"
#include "tests/kernels/map/part.h"
#include "tests/kernels/simd/targets.h"
#include "tests/support/draw.h"
#include "tests/support/suite.h"

typedef struct {
    scenario *s;
    tpi_map_op op;
    region r;
    int count;
    part result, operands[TPI_MAP_OPERANDS];
    ref_array values[TPI_MAP_OPERANDS]; /* within the box */
    ref_array expected;
} map_case;

static tpi_map_op draw_op(random_source *source) {
    tpi_map_op op = {.kind = RANDOM_PICK(source, tpi_map_kind, TPI_MAP_CONVERT, TPI_MAP_ELTWISE,
                                         TPI_MAP_ELTWISE, TPI_MAP_BINARY, TPI_MAP_BINARY,
                                         TPI_MAP_SELECT),
                     .eltwise = (tp_eltwise_op)random_int(source, 0, TPI_ELTWISE_OPS - 1),
                     .binary = (tp_binary_op)random_int(source, TP_ADD, TP_GE),
                     .alpha = RANDOM_PICK(source, float, 1, 0.1F, -0.75F, 2, 3, 0.5F)};
    op.beta = op.alpha + RANDOM_PICK(source, float, 0, 0.3F, 6);
    if (op.eltwise == TP_RELU && random_percent(source, 50)) op.alpha = 0;
    if (op.kind == TPI_MAP_CONVERT && random_percent(source, 50))
        op.overflow = TP_OVERFLOW_SATURATE;
    return op;
}

static void draw_operand(map_case *c, int which, tp_type type) {
    random_source *source = &c->s->random;
    tp_tensor whole = with_type(c->r.whole, type);
    if (random_percent(source, which ? 70 : 20)) whole = draw_broadcast(source, whole);
    part *p = &c->operands[which];
    *p = draw_part(source, &whole, &c->r.box);
    ref_array stored = ref_array_create(&p->memory.tensor, type, type);
    fill_data(source, &stored, draw_data_kind(source));
    buffer_write(&p->memory, &stored);
    buffer_make_read_only(&p->memory);
    ref_array_destroy(&stored);
    c->values[which] = ref_array_create(&c->r.shape, type, type);
    for (int64_t i = 0; i < ref_count(&c->r.shape); i++) {
        c->values[which].at[i] = ref_exactly(ref_load(type, part_element(p, &c->r.box, i)));
    }
}

static map_case draw_case(scenario *s) {
    random_source *source = &s->random;
    map_case c = {.s = s, .op = draw_op(source)};
    c.r = draw_region(source);
    c.count = tpi_map_operands(&c.op);
    tp_type usual =
        RANDOM_PICK(source, tp_type, TP_F32, TP_F32, TP_S32, TP_TYPE_AUTO, TP_TYPE_AUTO);
    for (int i = 0; i < c.count; i++) {
        const tp_type type = usual ? usual : draw_type(source);
        /* The builder widens a narrower integer that meets an s32. */
        const bool widened = i == 1 && c.values[0].shape.type == TP_S32 && ref_is_integer(type);
        draw_operand(&c, i, widened ? TP_S32 : type);
    }
    c.r.whole.type = c.op.kind == TPI_MAP_CONVERT ? draw_type(source) : c.values[0].shape.type;
    c.result = draw_part(source, &c.r.whole, &c.r.box);
    c.expected = map_reference(&c.op, c.values, c.r.whole.type);
    return c;
}

static void destroy_case(map_case *c) {
    for (int i = 0; i < c->count; i++) {
        buffer_destroy(&c->operands[i].memory);
        ref_array_destroy(&c->values[i]);
    }
    buffer_destroy(&c->result.memory);
    ref_array_destroy(&c->expected);
}

static void *map_workspace(void) {
    static buffer memory;
    if (!memory.data) {
        tp_tensor bytes = {TP_U8, .rank = TPI_AXES, .dims = {1, 1, 1, 1, tpi_map_workspace()}};
        memory = whole_part(&bytes, AGAINST_END).memory;
    }
    return memory.data;
}

static void run(map_case *c, tpi_target target, const part *first, const tpi_box *box) {
    const tpi_view *operands[TPI_MAP_OPERANDS] = {&first->view};
    for (int i = 1; i < c->count; i++) operands[i] = &c->operands[i].view;
    static tpi_far_views calls; /* every third result bypasses the caches */
    tpi_map_run(target, &c->op, &c->result.view, operands, box, calls++ % 3 == 0, map_workspace());
}

static double result_at(const map_case *c, int64_t index) {
    return ref_load(c->r.whole.type, part_element(&c->result, &c->r.box, index));
}

static void require_within(const map_case *c, tpi_target target, int64_t index, ref_range want) {
    if (ref_admits(want, result_at(c, index))) return;
    cr_assert_fail("seed %" PRIu64 ", %s: %s of %.10g (%s) is %.10g, outside [%.10g, %.10g]",
                   c->s->seed, tpi_target_name(target), tpi_map_name(&c->op),
                   c->values[0].at ? c->values[0].at[index].low : NAN,
                   tp_type_name(c->values[0].shape.type), result_at(c, index), want.low, want.high);
}

static void verify(map_case *c, tpi_target target) {
    for (int64_t i = 0; i < ref_count(&c->r.shape); i++)
        require_within(c, target, i, c->expected.at[i]);
    part_wipe(&c->result, &c->r.box);
}

static void check_any_op(scenario *s) {
    map_case c = draw_case(s);
    FOR_EACH_TARGET(target) {
        run(&c, target, &c.operands[0], &c.r.box);
        verify(&c, target);
    }
    destroy_case(&c);
}

Test(map, agrees_with_the_reference) { for_each_seed(1500, check_any_op); }

static void check_in_place(scenario *s) {
    map_case c = draw_case(s);
    FOR_EACH_TARGET(target) {
        if (c.r.whole.type != c.values[0].shape.type) break;
        tpi_reorder_run(target, &c.result.view, &c.operands[0].view, &c.r.box);
        run(&c, target, &c.result, &c.r.box);
        verify(&c, target);
    }
    destroy_case(&c);
}

Test(map, works_in_place) { for_each_seed(400, check_in_place); }

static void check_lone_elements(scenario *s) {
    map_case c = draw_case(s);
    FOR_EACH_TARGET(target) {
        run(&c, target, &c.operands[0], &c.r.box);
        for (int sample = 0; sample < 50; sample++) {
            int64_t index = random_int(&s->random, 0, ref_count(&c.r.shape) - 1);
            double in_company = result_at(&c, index);
            tpi_box alone = element_box(&c.r.box, index);
            run(&c, target, &c.operands[0], &alone);
            require_within(&c, target, index, ref_exactly(in_company));
        }
    }
    destroy_case(&c);
}

Test(map, gives_the_same_bits_for_any_tiling) { for_each_seed(400, check_lone_elements); }

Test(map, names_its_ops) {
    cr_assert_str_eq(tpi_map_name(&(tpi_map_op){.kind = TPI_MAP_CONVERT}), "convert");
    cr_assert_str_eq(tpi_map_name(&(tpi_map_op){.kind = TPI_MAP_SELECT}), "select");
    cr_assert_str_eq(tpi_map_name(&(tpi_map_op){.kind = TPI_MAP_ELTWISE, .eltwise = TP_ROUND}),
                     "round");
    cr_assert_str_eq(tpi_map_name(&(tpi_map_op){.kind = TPI_MAP_BINARY, .binary = TP_GE}), "ge");
}
