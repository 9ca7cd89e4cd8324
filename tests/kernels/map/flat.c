#include "tests/kernels/map/flat.h"

#include <criterion/criterion.h>
#include <float.h>

#include "src/graph/ops/ops.h"
#include "tests/kernels/map/part.h"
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
    int64_t listed = 2 * (int64_t)COUNT_OF(magnitudes);
    ref_array array = flat_array(type, listed + extra);
    for (int64_t i = 0; i < listed + extra; i++) {
        double x = i < listed ? magnitudes[i / 2]
                              : exp2(random_real(source, type == TP_S32 ? 0 : -31, 31));
        array.at[i] = ref_exactly(ref_round(i % 2 ? -x : x, type, TP_OVERFLOW_SPECIAL));
    }
    return array;
}

int operand_count(const tpi_map_op *op) {
    return op->kind == TPI_MAP_SELECT ? 3 : op->kind == TPI_MAP_BINARY ? 2 : 1;
}

ref_array map_reference(const tpi_map_op *op, const ref_array *operands, tp_type type) {
    switch (op->kind) {
    case TPI_MAP_ELTWISE: return ref_eltwise(&operands[0], op->eltwise, op->alpha, op->beta);
    case TPI_MAP_BINARY: return ref_binary(&operands[0], &operands[1], op->binary);
    case TPI_MAP_SELECT: return ref_select(&operands[2], &operands[0], &operands[1]);
    default: return ref_convert(&operands[0], type, op->overflow);
    }
}

void *map_workspace(void) {
    static buffer memory;
    if (!memory.data) {
        tp_tensor bytes = {TP_U8, .rank = TPI_AXES, .dims = {1, 1, 1, 1, tpi_map_workspace()}};
        memory = whole_part(&bytes, AGAINST_END).memory;
    }
    return memory.data;
}

ref_array flat_run(tpi_target target, const tpi_map_op *op, const ref_array *operands,
                   tp_type type) {
    int count = operand_count(op);
    part sources[TPI_MAP_OPERANDS];
    const tpi_view *views[TPI_MAP_OPERANDS] = {0};
    for (int i = 0; i < count; i++) {
        sources[i] = whole_part(&operands[i].shape, AGAINST_END);
        buffer_write(&sources[i].memory, &operands[i]);
        views[i] = &sources[i].view;
    }
    tp_tensor shape = operands[0].shape;
    shape.type = type;
    part result = whole_part(&shape, AGAINST_END);
    tpi_map_run(target, op, &result.view, views, &result.view.held, 0, map_workspace());
    ref_array values = buffer_read(&result.memory);
    buffer_destroy(&result.memory);
    for (int i = 0; i < count; i++) buffer_destroy(&sources[i].memory);
    return values;
}

void flat_expect(const tpi_map_op *op, const ref_array *operands, ref_array expected) {
    int64_t count = ref_count(&expected.shape);
    FOR_EACH_TARGET(target) {
        ref_array got = flat_run(target, op, operands, expected.shape.type);
        for (int64_t i = 0; i < count; i++) {
            if (ref_admits(expected.at[i], got.at[i].low)) continue;
            cr_assert_fail("%s: %s of %s %a (last operand %a, alpha %a) is %s %a, outside [%a, %a]",
                           tpi_target_name(target), tpi_map_name(op),
                           tp_type_name(operands->shape.type), operands->at[i].low,
                           operands[operand_count(op) - 1].at[i].low, op->alpha,
                           tp_type_name(got.shape.type), got.at[i].low, expected.at[i].low,
                           expected.at[i].high);
        }
        ref_array_destroy(&got);
    }
    ref_array_destroy(&expected);
}

void flat_check(const tpi_map_op *op, const ref_array *operands, tp_type type) {
    flat_expect(op, operands, map_reference(op, operands, type));
}
