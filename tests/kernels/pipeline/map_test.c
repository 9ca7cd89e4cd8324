/* A pipeline of any one op on any box, types, layouts and broadcasts, against the reference. */
#include <criterion/criterion.h>
#include <inttypes.h>

#include "src/graph/ops/ops.h"
#include "src/kernels/pipeline/pipeline.h"
#include "tests/kernels/elements/flat.h"
#include "tests/kernels/fixed/part.h"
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
                     .binary = (tp_binary_op)random_int(source, TP_ADD, TP_XOR),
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
    if (c.values[0].shape.type == TP_F64 && !tpi_eltwise_has_f64(c.op.eltwise, c.op.alpha))
        c.op.eltwise = TP_LINEAR;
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

/* One run of a case, whose slots are the result and then the operands. */
typedef struct {
    const map_case *c;
    tpi_view views[1 + TPI_MAP_OPERANDS];
    const tpi_box *box;
    bool is_uncached;
} map_run;

static tpi_func func_for(const map_run *run, tpi_func_kind kind, int slot) {
    const tpi_tensor *tensor = &run->views[slot].tensor;
    tpi_func func = {kind, tensor->type,
                     .memory = {slot, *tensor, run->is_uncached, .is_nontemporal = run->is_uncached,
                                .first_box = *run->box}};
    for (int axis = 0; axis < TPI_AXES; axis++) {
        func.dims[axis] = tensor->dims[axis];
        func.extents[axis] = tpi_min(tpi_box_extent(run->box, axis), tensor->dims[axis]);
    }
    return func;
}

static void define(const void *context, tpi_funcs *funcs) {
    const map_run *run = context;
    tpi_func output = func_for(run, TPI_FUNC_OUTPUT, 0), map = output;
    map.kind = TPI_FUNC_MAP, map.map = run->c->op;
    for (; map.argument_count < run->c->count; map.argument_count++) {
        const tpi_func input = func_for(run, TPI_FUNC_INPUT, 1 + map.argument_count);
        map.arguments[map.argument_count] = tpi_func_add(funcs, &input);
    }
    output.arguments[output.argument_count++] = tpi_func_add(funcs, &map);
    (void)tpi_func_add(funcs, &output);
}

static void no_lock(void *context) { (void)context; }

/* The runs take turns at the ways that must not matter. A box may start within a block, which a
 * pipeline's may not, so the pipeline then works in a plain layout. */
static void run(map_case *c, tpi_target target, const tpi_box *box) {
    static tpi_code_cache *cache;
    static unsigned turn;
    if (!cache)
        cr_assert_eq(tpi_code_cache_create((tpi_code_lock){no_lock, no_lock, NULL}, false, &cache),
                     TP_OK);
    map_run made = {c, {c->result.view}, box, .is_uncached = ++turn % 3 == 0};
    for (int i = 0; i < c->count; i++) made.views[1 + i] = c->operands[i].view;
    const bool has_whole_blocks = box->begin[TPI_C] % 16 == 0 && box->end[TPI_C] % 16 == 0;
    static const tp_layout layouts[] = {TP_NCSP, TP_NSPC, TP_BLOCKED8, TP_BLOCKED16};
    const tpi_pipeline_options options = {
        target, layouts[random_int(&c->s->random, 0, has_whole_blocks ? 3 : 1)], .ring_bytes = 1,
        .cache = random_percent(&c->s->random, 70) ? cache : NULL};
    tpi_pipeline *pipeline;
    cr_assert_eq(tpi_pipeline_create(define, &made, &options, &pipeline), TP_OK);
    const int64_t bytes = tpi_round_up(tpi_pipeline_workspace_bytes(pipeline), TPI_CACHE_LINE);
    const tp_tensor workspace = {TP_U8, .rank = TPI_AXES, .dims = {1, 1, 1, 1, bytes}};
    buffer memory = whole_part(&workspace, AGAINST_END).memory;
    tpi_pipeline_run(pipeline, made.views, box, memory.data);
    buffer_destroy(&memory);
    tpi_pipeline_destroy(pipeline);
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
        run(&c, target, &c.r.box);
        verify(&c, target);
    }
    destroy_case(&c);
}

Test(map, agrees_with_the_reference) { for_each_seed(1500, check_any_op); }

static void check_lone_elements(scenario *s) {
    map_case c = draw_case(s);
    FOR_EACH_TARGET(target) {
        run(&c, target, &c.r.box);
        for (int sample = 0; sample < 50; sample++) {
            int64_t index = random_int(&s->random, 0, ref_count(&c.r.shape) - 1);
            double in_company = result_at(&c, index);
            tpi_box alone = element_box(&c.r.box, index);
            run(&c, target, &alone);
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
