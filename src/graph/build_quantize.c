/* tp_quantize and tp_dequantize, which are built from maps. */
#include "src/graph/ops/ops.h"

/* Both calls compute in f32, which would lose the bits of an f64. */
static tp_status find_operand(const tp_graph *graph, tp_value value, const char *field, int *node) {
    TPI_TRY(tpi_graph_number_operand(graph, value, field, node));
    if (tpi_graph_tensor(graph, *node)->type != TP_F64) return TP_OK;
    return TPI_FAIL(TP_UNSUPPORTED,
                    "%s has type f64, but quantization computes in f32; convert it first", field);
}

static tp_status check_operands(const tp_graph *graph, tp_value src, tp_value scale,
                                tp_value zero_point, int *value) {
    int parameter;
    TPI_TRY(find_operand(graph, src, "src", value));
    TPI_TRY(find_operand(graph, scale, "scale", &parameter));
    return zero_point.id ? find_operand(graph, zero_point, "zero_point", &parameter) : TP_OK;
}

/* A scale or zero point broadcasts to the source, and never the source to it. */
static tp_status add_parameter(tp_graph *graph, int *value, tp_binary_op op, tp_value parameter,
                               const char *field) {
    tpi_tensor source = *tpi_graph_tensor(graph, *value);
    TPI_TRY(tpi_add_binary(graph, value, op, parameter, field));
    if (tpi_same_dims(&source, tpi_graph_tensor(graph, *value))) return TP_OK;
    return TPI_INVALID("the dims of %s do not broadcast to src's dims %s", field,
                       tpi_format_dims(source.rank, source.dims).text);
}

/* Adds an f32 value to a zero point exactly, as s32. A value beyond s32 may come back into range,
 * so it goes in parts of one sign that each fit and that together reach past 2^32. */
static tp_status add_in_parts(tp_graph *graph, int *value, tp_value zero_point) {
    const float largest_part = 0x3p29F;
    int rest = *value;
    for (int parts_left = 3; parts_left > 0; parts_left--) {
        tp_value sum = parts_left == 3 ? zero_point : tpi_graph_value(graph, *value);
        *value = rest;
        if (parts_left > 1) {
            TPI_TRY(tpi_add_eltwise(graph, value, TP_CLIP, -largest_part, largest_part));
            TPI_TRY(tpi_add_binary(graph, &rest, TP_SUB, tpi_graph_value(graph, *value), "src"));
        }
        TPI_TRY(tpi_add_convert(graph, value, TP_S32, TP_OVERFLOW_SATURATE));
        TPI_TRY(add_parameter(graph, value, TP_ADD, sum, "zero_point"));
    }
    return TP_OK;
}

/* The sum is 0, and not the zero point, where the quotient is NaN. */
static tp_status add_exact_sum(tp_graph *graph, int *value, tp_value zero_point) {
    int is_number = *value;
    TPI_TRY(tpi_add_binary(graph, &is_number, TP_EQ, tpi_graph_value(graph, *value), "src"));
    TPI_TRY(tpi_add_convert(graph, &is_number, TP_S32, TP_OVERFLOW_SATURATE));
    TPI_TRY(add_in_parts(graph, value, zero_point));
    return tpi_add_binary(graph, value, TP_MUL, tpi_graph_value(graph, is_number), "src");
}

static tp_status add_quantize(tp_graph *graph, int *value, tp_value scale, tp_value zero_point,
                              tp_type type) {
    const bool is_small = type == TP_S8 || type == TP_U8 || type == TP_S16 || type == TP_U16;
    if (!is_small && type != TP_S32 && !tpi_type_is_f8(type)) {
        return TPI_INVALID("type %d is not s8, u8, s16, u16, s32 or an f8 type", (int)type);
    }
    TPI_TRY(tpi_add_convert(graph, value, TP_F32, TP_OVERFLOW_SPECIAL));
    TPI_TRY(add_parameter(graph, value, TP_DIV, scale, "scale"));
    if (zero_point.id != 0) {
        if (type == TP_S32) return add_exact_sum(graph, value, zero_point);
        /* Rounding first keeps an odd zero point from moving ties. */
        if (is_small) TPI_TRY(tpi_add_eltwise(graph, value, TP_ROUND, 0, 0));
        TPI_TRY(add_parameter(graph, value, TP_ADD, zero_point, "zero_point"));
    }
    return tpi_add_convert(graph, value, type, TP_OVERFLOW_SATURATE);
}

tp_value tp_quantize(tp_graph *graph, tp_value src, tp_value scale, tp_value zero_point,
                     tp_type type) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = check_operands(graph, src, scale, zero_point, &node);
    if (status == TP_OK) status = add_quantize(graph, &node, scale, zero_point, type);
    return tpi_graph_finish(graph, __func__, status, node);
}

/* Cuts an s32 into a multiple of 512 and the rest. An f32 holds either part exactly, and also the
 * difference of two such parts. */
static tp_status add_split(tp_graph *graph, int *high, int *low) {
    *low = *high;
    TPI_TRY(tpi_add_convert(graph, high, TP_F32, TP_OVERFLOW_SPECIAL));
    TPI_TRY(tpi_add_eltwise(graph, high, TP_LINEAR, 1.0F / 512, 0));
    TPI_TRY(tpi_add_eltwise(graph, high, TP_ROUND, 0, 0));
    TPI_TRY(tpi_add_eltwise(graph, high, TP_CLIP, -0x1p22F, 0x1p22F - 1));
    TPI_TRY(tpi_add_eltwise(graph, high, TP_LINEAR, 512, 0));
    int whole = *high;
    TPI_TRY(tpi_add_convert(graph, &whole, TP_S32, TP_OVERFLOW_SATURATE));
    TPI_TRY(tpi_add_binary(graph, low, TP_SUB, tpi_graph_value(graph, whole), "src"));
    return tpi_add_convert(graph, low, TP_F32, TP_OVERFLOW_SPECIAL);
}

/* The difference of two integers is rounded once. An s32 has too many bits for f32, so its high and
 * low parts are subtracted apart. A narrower integer is all low, and a float all high. */
static tp_status add_difference(tp_graph *graph, int *value, tp_value zero_point) {
    int operands[2] = {*value}, highs[2], lows[2];
    TPI_TRY(tpi_graph_number_operand(graph, zero_point, "zero_point", &operands[1]));
    const tp_type types[] = {tpi_graph_tensor(graph, operands[0])->type,
                             tpi_graph_tensor(graph, operands[1])->type};
    if (types[0] != TP_S32 && types[1] != TP_S32) {
        TPI_TRY(tpi_add_convert(graph, value, TP_F32, TP_OVERFLOW_SPECIAL));
        return add_parameter(graph, value, TP_SUB, zero_point, "zero_point");
    }
    for (int i = 0; i < 2; i++) {
        highs[i] = lows[i] = operands[i];
        if (types[i] == TP_S32) {
            TPI_TRY(add_split(graph, &highs[i], &lows[i]));
            continue;
        }
        const bool integer = tpi_type_is_integer(types[i]);
        TPI_TRY(
            tpi_add_convert(graph, integer ? &lows[i] : &highs[i], TP_F32, TP_OVERFLOW_SPECIAL));
        tpi_tensor like = *tpi_graph_tensor(graph, operands[i]);
        like.type = TP_F32;
        TPI_TRY(
            tpi_built_node(graph, tpi_constant(graph, &like, 0), integer ? &highs[i] : &lows[i]));
    }
    const int source = tpi_type_is_integer(types[0]) ? 1 : 0;
    int parts[] = {highs[0], lows[0]};
    TPI_TRY(
        add_parameter(graph, &parts[0], TP_SUB, tpi_graph_value(graph, highs[1]), "zero_point"));
    TPI_TRY(add_parameter(graph, &parts[1], TP_SUB, tpi_graph_value(graph, lows[1]), "zero_point"));
    /* The result takes its layout from the first operand, so that must not be the constant. */
    *value = parts[source];
    return tpi_add_binary(graph, value, TP_ADD, tpi_graph_value(graph, parts[1 - source]), "src");
}

static tp_status add_dequantize(tp_graph *graph, int *value, tp_value scale, tp_value zero_point) {
    TPI_TRY(zero_point.id ? add_difference(graph, value, zero_point)
                          : tpi_add_convert(graph, value, TP_F32, TP_OVERFLOW_SPECIAL));
    return add_parameter(graph, value, TP_MUL, scale, "scale");
}

tp_value tp_dequantize(tp_graph *graph, tp_value src, tp_value scale, tp_value zero_point) {
    if (!tpi_graph_usable(graph)) return (tp_value){0};
    int node = TPI_NONE;
    tp_status status = check_operands(graph, src, scale, zero_point, &node);
    if (status == TP_OK) status = add_dequantize(graph, &node, scale, zero_point);
    return tpi_graph_finish(graph, __func__, status, node);
}
