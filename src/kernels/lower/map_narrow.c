/* Maps of small integers in lanes of 8 or 16 bits. No select works on those, so truths come from
 * minima and saturating differences, and choices from masks. */
#include "src/kernels/lower/map.h"

/* The ops of one type of lane. */
typedef struct {
    tp_type type;
    tpi_ir_op max, min, add_sat, sub_sat, sub;
} lane_ops;

#define OPS(sign, bits)                                                                            \
    TPI_IR_max_##sign##bits, TPI_IR_min_##sign##bits, TPI_IR_add_sat_##sign##bits,                 \
        TPI_IR_sub_sat_##sign##bits, TPI_IR_sub_i##bits

/* By their bytes, less one, and by whether they are signed. */
static const lane_ops all_ops[2][2] = {{{TP_U8, OPS(u, 8)}, {TP_S8, OPS(s, 8)}},
                                       {{TP_U16, OPS(u, 16)}, {TP_S16, OPS(s, 16)}}};

static bool holds(tp_type lane, tp_type type) {
    return tpi_type_is_integer(type) && tpi_type_lowest(type) >= tpi_type_lowest(lane) &&
           tpi_type_highest(type) <= tpi_type_highest(lane);
}

static bool holds_all(const lane_ops *ops, tp_type type, tp_type a, tp_type b) {
    return holds(ops->type, type) && holds(ops->type, a) && holds(ops->type, b);
}

/* Gives unsigned lanes if those hold all three types, and else signed ones. */
static const lane_ops *ops_for(tp_type type, tp_type a, tp_type b, int lane_bytes) {
    const lane_ops *both = all_ops[lane_bytes - 1];
    return &both[!holds_all(both, type, a, b)];
}

static bool has_narrow_form(const tpi_map_op *op, const tp_type *operands, int lane_bytes) {
    switch (op->kind) {
    case TPI_MAP_CONVERT: return true;
    case TPI_MAP_ELTWISE:
        return op->eltwise == TP_NOT || (op->eltwise == TP_RELU && op->alpha == 0);
    case TPI_MAP_BINARY:
        return op->binary == TP_MUL ? operands[1] == TP_BOOL : op->binary != TP_DIV;
    case TPI_MAP_SELECT:
        return tpi_type_is_integer(operands[2]) && tpi_type_bytes(operands[2]) <= lane_bytes;
    case TPI_MAP_REKEY:
    case TPI_MAP_INVERT:
    case TPI_MAP_LP_POWER:
    case TPI_MAP_LP_ROOT: break;
    }
    return false;
}

bool tpi_fits_narrow_lanes(const tpi_map_op *op, tp_type type, const tp_type *operands,
                           int lane_bytes) {
    const tp_type a = operands[0], b = operands[tpi_last_value_operand(op)];
    return has_narrow_form(op, operands, lane_bytes) &&
           holds_all(ops_for(type, a, b, lane_bytes), type, a, b);
}

typedef struct {
    tpi_ir_builder *ir;
    int bytes;
    const lane_ops *ops, *unsigned_ops;
} lanes;

static vec apply(const lanes *in, tpi_ir_op op, vec a, vec b) {
    return (vec){tpi_ir_binary(in->ir, op, a.value, b.value)};
}

static vec number(const lanes *in, int64_t x) {
    return (vec){tpi_ir_splat(in->ir, (uint64_t)x, in->bytes)};
}

static vec is_nonzero(const lanes *in, vec x) {
    return apply(in, in->unsigned_ops->min, x, number(in, 1));
}
static vec is_zero(const lanes *in, vec x) {
    return apply(in, in->unsigned_ops->sub_sat, number(in, 1), x);
}

static vec truth_of(const lanes *in, tpi_elements x) {
    return x.type == TP_BOOL ? (vec){x.value} : is_nonzero(in, (vec){x.value});
}

static vec only_where(const lanes *in, tpi_elements condition, vec x) {
    return apply(in, TPI_IR_and_bits, x,
                 apply(in, in->ops->sub, number(in, 0), truth_of(in, condition)));
}

/* Gives a number that is 0 unless a is over b. */
static vec excess(const lanes *in, vec a, vec b) {
    if (in->ops == in->unsigned_ops) return apply(in, in->ops->sub_sat, a, b);
    return apply(in, in->ops->sub, apply(in, in->ops->max, a, b), b);
}

static vec saturate(const lanes *in, vec x, tp_type from, tp_type to) {
    if (to == TP_BOOL) return truth_of(in, (tpi_elements){x.value, from});
    if (tpi_type_lowest(from) < tpi_type_lowest(to))
        x = apply(in, in->ops->max, x, number(in, (int64_t)tpi_type_lowest(to)));
    if (tpi_type_highest(from) <= tpi_type_highest(to)) return x;
    return apply(in, in->ops->min, x, number(in, (int64_t)tpi_type_highest(to)));
}

/* Drops the bits that the type lacks, and extends its sign. */
static vec wrap(const lanes *in, vec x, tp_type type) {
    if (type == in->ops->type) return x;
    const int64_t low = (int64_t)tpi_type_lowest(type),
                  mask = (int64_t)tpi_type_highest(type) - low;
    x = apply(in, TPI_IR_and_bits, x, number(in, mask));
    if (low == 0) return x;
    return apply(in, in->ops->sub, apply(in, TPI_IR_xor_bits, x, number(in, -low)),
                 number(in, -low));
}

static vec binary(const lanes *in, tp_binary_op op, tp_type type, tpi_elements first,
                  tpi_elements second) {
    const vec a = {first.value}, b = {second.value};
    const lane_ops *ops = in->ops;
    const tp_type either = first.type == second.type ? first.type : ops->type;
    /* A difference that saturates at 0 would be taken for false. */
    switch (op == TP_SUB && type == TP_BOOL ? TP_NE : op) {
    case TP_ADD: return saturate(in, apply(in, ops->add_sat, a, b), ops->type, type);
    case TP_SUB: return saturate(in, apply(in, ops->sub_sat, a, b), ops->type, type);
    case TP_MUL: return saturate(in, only_where(in, second, a), first.type, type);
    case TP_MAX: return saturate(in, apply(in, ops->max, a, b), either, type);
    case TP_MIN: return saturate(in, apply(in, ops->min, a, b), either, type);
    case TP_EQ: return is_zero(in, apply(in, TPI_IR_xor_bits, a, b));
    case TP_NE: return is_nonzero(in, apply(in, TPI_IR_xor_bits, a, b));
    case TP_LT: return is_nonzero(in, excess(in, b, a));
    case TP_LE: return is_zero(in, excess(in, a, b));
    case TP_GT: return is_nonzero(in, excess(in, a, b));
    case TP_GE: return is_zero(in, excess(in, b, a));
    case TP_AND: return apply(in, TPI_IR_and_bits, truth_of(in, first), truth_of(in, second));
    case TP_OR: return apply(in, TPI_IR_or_bits, truth_of(in, first), truth_of(in, second));
    case TP_XOR: return apply(in, TPI_IR_xor_bits, truth_of(in, first), truth_of(in, second));
    case TP_SUB_WRAP: return wrap(in, apply(in, ops->sub, a, b), type);
    case TP_DIV: break;
    }
    __builtin_unreachable();
}

vec tpi_lower_narrow_map(tpi_ir_builder *ir, const tpi_map_op *op, tp_type type,
                         const tpi_elements *operands, int lane_bytes) {
    const tpi_elements first = operands[0], second = operands[tpi_last_value_operand(op)];
    const lanes in = {ir, lane_bytes, ops_for(type, first.type, second.type, lane_bytes),
                      all_ops[lane_bytes - 1]};
    if (op->kind == TPI_MAP_BINARY) return binary(&in, op->binary, type, first, second);
    vec a = {first.value};
    if (op->kind == TPI_MAP_ELTWISE && op->eltwise == TP_NOT) return is_zero(&in, a);
    if (op->kind == TPI_MAP_ELTWISE && tpi_type_is_signed(first.type))
        a = apply(&in, in.ops->max, a, number(&in, 0));
    a = saturate(&in, a, first.type, type);
    if (op->kind != TPI_MAP_SELECT) return a;
    const vec b = saturate(&in, (vec){second.value}, second.type, type);
    return XOR(b, only_where(&in, operands[2], XOR(a, b)));
}
