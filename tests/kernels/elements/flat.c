#include "tests/kernels/elements/flat.h"

#include <criterion/criterion.h>
#include <float.h>
#include <string.h>

#include "src/graph/ops/ops.h"
#include "src/kernels/codegen/code.h"
#include "tests/kernels/ir/runner.h"
#include "tests/kernels/simd/targets.h"
#include "tests/reference/ops.h"

ref_array flat_array(tp_type type, int64_t count) {
    return ref_array_create(&(tp_tensor){.rank = TPI_AXES, .dims = {1, 1, 1, 1, count}}, type,
                            type);
}

ref_array flat_values(tp_type type, const double *values, int64_t count) {
    ref_array array = flat_array(type, count);
    for (int64_t i = 0; i < count; i++)
        array.at[i] = ref_exactly(ref_round(values[i], type, TP_OVERFLOW_SPECIAL));
    return array;
}

ref_array flat_extremes(random_source *source, tp_type type, int64_t extra) {
    static const double magnitudes[] = {
        0,           0x1p-149, 0x3p-149,   FLT_MIN, 0x1p-24, 0.5,     1 - 0x1p-24, 1,
        1 + 0x1p-23, 1.5,      2,          2.5,     3,       20,      87.4,        88.72283,
        88.72284,    103.9,    104,        200,     46340,   46341,   65536,       0x1p23 + 1,
        0x1p24 + 1,  0x1p30,   0x1p31 - 1, 0x1p31,  0x1p64,  FLT_MAX, INFINITY,    NAN};
    /* Each comes with the integers on either side of it. */
    static const int limits[] = {7, 8, 15, 16, 31, 32, 53, 63, 64};
    static const double doubles[] = {0x1p-1074,     DBL_MIN,      1e-50,        1 + 0x1p-52,
                                     0x1p31 - 0.5,  0x1p32 - 0.5, 0x1p52 - 0.5, 0x1p52 + 1,
                                     0x1p63 - 1024, 0x1p63,       1e300,        DBL_MAX};
    const bool is_integer = ref_is_integer(type);
    const int64_t own = (int64_t)(is_integer       ? 3 * COUNT_OF(limits)
                                  : type == TP_F64 ? COUNT_OF(doubles)
                                                   : 0);
    const int64_t listed = 2 * (own + (int64_t)COUNT_OF(magnitudes));
    const double most = ref_type_bytes(type) == 8 ? 65 : is_integer ? log2(ref_highest(type)) : 31;
    ref_array array = flat_array(type, listed + extra);
    for (int64_t i = 0; i < listed + extra; i++) {
        const int sign = i % 2 && (ref_lowest(type) < 0 || i < listed) ? -1 : 1;
        ref_range x;
        if (i >= listed) {
            const double real = sign * exp2(random_real(source, is_integer ? 0 : -31, most));
            x = is_integer ? ref_from_integer((ref_integer)real ^ (i & 3)) : ref_exactly(real);
        } else if (i / 2 >= own) {
            x = ref_exactly(sign * magnitudes[i / 2 - own]);
        } else {
            x = is_integer
                    ? ref_from_integer(sign * (((ref_integer)1 << limits[i / 6]) + i / 2 % 3 - 1))
                    : ref_exactly(sign * doubles[i / 2]);
        }
        array.at[i] = ref_round_range(x, type, TP_OVERFLOW_SPECIAL);
    }
    return array;
}

ref_array map_reference(const tpi_map_op *op, const ref_array *operands, tp_type type) {
    switch (op->kind) {
    case TPI_MAP_ELTWISE: return ref_eltwise(&operands[0], op->eltwise, op->alpha, op->beta);
    case TPI_MAP_BINARY: return ref_binary(&operands[0], &operands[1], op->binary);
    case TPI_MAP_SELECT: return ref_select(&operands[2], &operands[0], &operands[1]);
    default: return ref_convert(&operands[0], type, op->overflow);
    }
}

static tpi_elements lower_node(tpi_ir_builder *ir, const tpi_elements *operands,
                               const void *context) {
    const flat_node *node = context;
    return tpi_lower_map(ir, node->op, node->type, operands, node->lane_bytes);
}

flat_formula formula_of(const flat_node *node) {
    return (flat_formula){lower_node, node, tpi_map_operands(node->op), node->lane_bytes};
}

/* Lanes of 8 bytes move as words. */
static tpi_ir_access dense_access(tpi_ir_builder *ir, tp_type type, int lane_bytes) {
    const int bytes = (int)ref_type_bytes(type);
    return (tpi_ir_access){
        tpi_ir_cursor(ir, bytes), .element = (uint8_t)tpi_element_of(&ir->features, type),
        .lane_bytes = (uint8_t)tpi_min(lane_bytes, 4),
        .lanes = (uint8_t)(ir->features.vector_bytes / (bytes == 8 ? 4 : lane_bytes))};
}

static bool is_repeated(tp_type type, int lane_bytes) {
    return lane_bytes == 8 && ref_type_bytes(type) < 8;
}

/* The last cursor is the result's. */
static tpi_program build(tpi_target target, flat_formula formula, const buffer *operands,
                         tp_type type) {
    tpi_ir_builder ir = {.features = tpi_ir_features_of(target)};
    tpi_elements loaded[FLAT_MAX_OPERANDS];
    for (int i = 0; i < formula.operand_count; i++) {
        const tpi_ir_access access = dense_access(&ir, operands[i].tensor.type, formula.lane_bytes);
        loaded[i] = (tpi_elements){tpi_ir_read(&ir, TPI_IR_load, access), operands[i].tensor.type};
        if (is_repeated(loaded[i].type, formula.lane_bytes))
            loaded[i].value = tpi_ir_repeat_words(&ir, loaded[i].value);
    }
    const tpi_elements result = formula.lower(&ir, loaded, formula.context);
    cr_assert_eq(result.type, type);
    const tpi_ir_access access = dense_access(&ir, type, formula.lane_bytes);
    tpi_ir_store(&ir, access,
                 is_repeated(type, formula.lane_bytes) ? tpi_ir_pack_words(&ir, result.value)
                                                       : result.value);
    tpi_program program;
    cr_assert_eq(tpi_ir_finish(&ir, ir.features.vector_bytes / formula.lane_bytes, &program),
                 TP_OK);
    return program;
}

static void run_into(program_runner runner, const tpi_program *program, const buffer *operands,
                     buffer *result) {
    tpi_cursor cursors[FLAT_MAX_OPERANDS + 1] = {0};
    for (int c = 0; c < program->cursor_count; c++)
        cursors[c].at = (char *)(c + 1 < program->cursor_count ? operands[c].data : result->data);
    const tpi_program_call header = {.counts = {ref_count(&result->tensor), 1, 1}};
    run_program(runner, program, &header, cursors);
}

static void need_no_lock(void *context) { (void)context; }

static void expect_same_from_generated_code(tpi_target target, const tpi_program *program,
                                            const buffer *operands, const buffer *interpreted) {
    static tpi_code_cache *cache;
    const tpi_code_lock lock = {need_no_lock, need_no_lock, NULL};
    if (!cache) cr_assert_eq(tpi_code_cache_create(lock, false, &cache), TP_OK);
    tpi_code *code = NULL;
    cr_assert_eq(tpi_code_acquire(cache, target, program, 1, &code), TP_OK);
    if (target == TPI_TARGET_portable) return;
    cr_assert_not_null(code, "%s has no code", tpi_target_name(target));
    buffer generated = buffer_create(&interpreted->tensor, AGAINST_END);
    const program_runner runner = {tpi_code_entry_of(code, 0),
                                   .scratch_bytes = tpi_code_scratch_bytes(code, 0)};
    run_into(runner, program, operands, &generated);
    const tp_type type = generated.tensor.type;
    const size_t size = ref_type_bytes(type);
    for (size_t at = 0; at < generated.bytes; at += size) {
        if (!memcmp(generated.data + at, interpreted->data + at, size)) continue;
        const double x = ref_load(type, generated.data + at),
                     y = ref_load(type, interpreted->data + at);
        if (isnan(x) && isnan(y)) continue;
        cr_assert_fail("%s: element %zu is %a generated, and %a interpreted",
                       tpi_target_name(target), at / size, x, y);
    }
    buffer_destroy(&generated);
    tpi_code_release(cache, code);
}

void flat_compute(tpi_target target, flat_formula formula, const buffer *operands, buffer *result) {
    tpi_program program = build(target, formula, operands, result->tensor.type);
    tpi_bytecode *bytecode = NULL;
    cr_assert_eq(tpi_bytecode_create(target, &program, &bytecode), TP_OK);
    run_into(bytecode_runner(bytecode), &program, operands, result);
    expect_same_from_generated_code(target, &program, operands, result);
    tpi_free(bytecode);
    tpi_program_free(&program);
}

buffer flat_buffer(tp_type type, int64_t count) {
    return buffer_create(&(tp_tensor){type, .rank = 3, .dims = {1, 1, count}}, AGAINST_END);
}

ref_array flat_apply(tpi_target target, flat_formula formula, const ref_array *operands,
                     tp_type type) {
    const int64_t count = ref_count(&operands->shape), padded = tpi_max(count, FLAT_MIN_COUNT);
    buffer sources[FLAT_MAX_OPERANDS], result = flat_buffer(type, padded);
    for (int k = 0; k < formula.operand_count; k++) {
        const tp_type from = operands[k].shape.type;
        sources[k] = flat_buffer(from, padded);
        for (int64_t i = 0; i < count; i++)
            ref_store_exactly(from, sources[k].data + (size_t)i * ref_type_bytes(from),
                              operands[k].at[i]);
    }
    flat_compute(target, formula, sources, &result);
    ref_array values = flat_array(type, count);
    for (int64_t i = 0; i < count; i++)
        values.at[i] = ref_load_exactly(type, result.data + (size_t)i * ref_type_bytes(type));
    buffer_destroy(&result);
    for (int k = 0; k < formula.operand_count; k++) buffer_destroy(&sources[k]);
    return values;
}

static int least_lane_bytes(const tpi_map_op *op, const ref_array *operands, tp_type type) {
    tp_type types[TPI_MAP_OPERANDS] = {0};
    for (int i = 0; i < tpi_map_operands(op); i++) types[i] = operands[i].shape.type;
    return tpi_map_lane_bytes(op, type, types);
}

ref_array flat_run(tpi_target target, const tpi_map_op *op, const ref_array *operands,
                   tp_type type) {
    const flat_node node = {op, type, least_lane_bytes(op, operands, type)};
    return flat_apply(target, formula_of(&node), operands, type);
}

static void expect_in_lanes(tpi_target target, const flat_node *node, const ref_array *operands,
                            const ref_array *expected) {
    const tpi_map_op *op = node->op;
    const ref_array *last = &operands[tpi_map_operands(op) - 1];
    ref_array got = flat_apply(target, formula_of(node), operands, node->type);
    for (int64_t i = 0, count = ref_count(&got.shape); i < count; i++) {
        if (ref_admits_exactly(expected->at[i], got.at[i])) continue;
        cr_assert_fail("%s, lanes of %d: %s of %s %a%+g (last operand %s %a%+g, alpha %a) is %s "
                       "%a%+g, outside [%a, %a]%+g",
                       tpi_target_name(target), node->lane_bytes, tpi_map_name(op),
                       tp_type_name(operands->shape.type), operands->at[i].low,
                       operands->at[i].rest, tp_type_name(last->shape.type), last->at[i].low,
                       last->at[i].rest, op->alpha, tp_type_name(node->type), got.at[i].low,
                       got.at[i].rest, expected->at[i].low, expected->at[i].high,
                       expected->at[i].rest);
    }
    ref_array_destroy(&got);
}

/* Lanes of 8 bytes add nothing but shuffles to a narrower op, so only some short rows try those. */
void flat_expect(const tpi_map_op *op, const ref_array *operands, ref_array expected) {
    enum { SHORT_ROW = 1000, PERIOD = 5 };
    static int turn;
    const bool tries_all = ref_count(&expected.shape) < SHORT_ROW && turn++ % PERIOD == 0;
    flat_node node = {op, expected.shape.type, least_lane_bytes(op, operands, expected.shape.type)};
    const int widest = node.lane_bytes == 8 || tries_all ? 8 : 4;
    for (; node.lane_bytes <= widest; node.lane_bytes *= 2) {
        FOR_EACH_TARGET(target) expect_in_lanes(target, &node, operands, &expected);
    }
    ref_array_destroy(&expected);
}

void flat_check(const tpi_map_op *op, const ref_array *operands, tp_type type) {
    flat_expect(op, operands, map_reference(op, operands, type));
}
