/* Conversion, quantization and dequantization. */
#include <criterion/criterion.h>

#include "tests/support/draw.h"
#include "tests/support/enums.h"
#include "tests/support/suite.h"
#include "tests/support/trial.h"

static bool is_narrow(tp_type type) { return ref_type_bytes(type) <= 2 && type != TP_BOOL; }
static int64_t pattern_count(tp_type type) { return INT64_C(1) << (8 * ref_type_bytes(type)); }

static double value_of_pattern(tp_type type, int64_t pattern) {
    uint16_t half = (uint16_t)pattern;
    uint8_t byte = (uint8_t)pattern;
    return ref_load(type, ref_type_bytes(type) == 2 ? (void *)&half : &byte);
}

static int add_row(scenario *s, tp_type type, int64_t count) {
    return add_node(
        s, (ref_node){.op = REF_INPUT, .tensor = {.type = type, .rank = 3, .dims = {1, 1, count}}});
}

static void check_conversion(scenario *s, tp_type to) {
    add_output(s, add_convert(s, 0, to, TP_OVERFLOW_SPECIAL));
    add_output(s, add_convert(s, 0, to, TP_OVERFLOW_SATURATE));
    s->nodes[add_output(s, 0)].tensor.type = to;
    scenario_reevaluate(s);
    check_on_every_isa(s);
    scenario_truncate(s, 1);
}

Test(convert, from_every_narrow_value) {
    FOR_EACH_ARITHMETIC_TYPE (from) {
        if (!is_narrow(from)) continue;
        scenario *s = scenario_create(1);
        ref_range *values = s->values[add_row(s, from, pattern_count(from))].at;
        for (int64_t i = 0; i < pattern_count(from); i++)
            values[i] = ref_exactly(value_of_pattern(from, i));
        TPI_FOR_EACH_TYPE (to) check_conversion(s, to);
        scenario_destroy(s);
    }
}

/* The reference stores one NaN, but truncating a payload can turn another into an infinity. */
Test(convert, from_nan_of_any_payload) {
    static const uint32_t payloads[] = {0x7f800001, 0xff800001, 0x7f80ffff,
                                        0x7fffffff, 0xffffffff, 0x7fa00000};
    scenario *s = scenario_create(1);
    fill_cycle(&s->values[add_row(s, TP_F32, 100)], (double[]){NAN}, 1);
    TPI_FOR_EACH_TYPE (to) add_output(s, add_convert(s, 0, to, TP_OVERFLOW_SATURATE));
    for (int i = 0; i < test_isas()->count; i++) {
        s->options.max_isa = test_isas()->at[i];
        trial *t = trial_open(s, test_device());
        uint32_t bits[100];
        for (size_t k = 0; k < COUNT_OF(bits); k++) bits[k] = payloads[k % COUNT_OF(payloads)];
        t->bindings[0].data = bits;
        trial_run(t);
        trial_verify(t);
        trial_close(t);
    }
    scenario_destroy(s);
}

/* Halfway from x to the next value away from zero, as if the type had no largest. */
static double boundary_beyond(tp_type type, int64_t pattern) {
    double x = value_of_pattern(type, pattern);
    if (ref_is_integer(type)) return x + 0.5;
    double next = value_of_pattern(type, pattern + 1);
    if (isfinite(next)) return (x + next) / 2;
    return x + (x - value_of_pattern(type, pattern - 1)) / 2;
}

static double neighbour(tp_type type, double x, float direction) {
    if (type == TP_F64) return nextafter(x, direction);
    return type == TP_F32 ? nextafterf((float)x, direction) : x + copysign(1, direction);
}

/* From s32 and f64 too, which must not round to f32 first. */
static void check_boundaries(tp_type from, tp_type to) {
    scenario *s = scenario_create(1);
    ref_range *values = s->values[add_row(s, from, 4 * pattern_count(to))].at;
    for (int64_t i = 0; i < pattern_count(to); i++) {
        double boundary = boundary_beyond(to, i);
        double around[] = {value_of_pattern(to, i), boundary, neighbour(from, boundary, -INFINITY),
                           neighbour(from, boundary, INFINITY)};
        for (int k = 0; k < 4; k++)
            values[4 * i + k] = ref_exactly(ref_round(around[k], from, TP_OVERFLOW_SPECIAL));
    }
    check_conversion(s, to);
    scenario_destroy(s);
}

Test(convert, around_every_rounding_boundary) {
    FOR_EACH_ARITHMETIC_TYPE (to) {
        if (!is_narrow(to)) continue;
        check_boundaries(TP_F32, to);
        check_boundaries(TP_S32, to);
        check_boundaries(TP_F64, to);
    }
}

Test(convert, at_the_limits_of_s32) {
    static const double edges[] = {-INFINITY,    -3e9,   -0x1p31, -16777219, -2.5,
                                   -0.5,         0.5,    1.5,     8388607.5, 16777217,
                                   0x1p31 - 128, 0x1p31, 0x1p32,  INFINITY,  NAN};
    for (int i = 0; i < 2; i++) {
        scenario *s = scenario_create(1);
        fill_cycle(&s->values[add_row(s, i ? TP_S32 : TP_F32, 100)], edges, COUNT_OF(edges));
        TPI_FOR_EACH_TYPE (to) check_conversion(s, to);
        scenario_destroy(s);
    }
}

static void with_layouts(scenario *s) {
    int src = add_any_input(s, draw_typed_shape(&s->random, draw_any_type(&s->random)));
    tp_type to = random_percent(&s->random, 30) ? shape_of(s, src).type : draw_any_type(&s->random);
    add_output(s, add_convert(s, src, to, (tp_overflow)random_int(&s->random, 0, 1)));
    check_variants(s);
}

Test(convert, between_layouts) { for_each_seed(200, with_layouts); }

static tp_tensor draw_parameter_shape(scenario *s, int src, tp_type type) {
    tp_tensor shape = with_type(per_channel(shape_of(s, src)), type);
    if (random_percent(&s->random, 50)) shape.dims[1] = 1;
    return shape;
}

/* `stored` is the quantized type. Scales of 2 and 1/4 make ties. */
static int add_scaled(scenario *s, ref_op op, int src, tp_type stored) {
    int scale = add_input(s, draw_parameter_shape(s, src, TP_F32), DATA_POSITIVE);
    if (random_percent(&s->random, 60)) fill_cycle(&s->values[scale], (double[]){2, 0.02, 0.25}, 3);
    int zero_point = REF_NONE;
    if (ref_is_integer(stored) && random_percent(&s->random, 70))
        zero_point = add_input(s, draw_parameter_shape(s, src, stored),
                               stored == TP_S32 ? DATA_TIES : DATA_RANDOM);
    return add_node(s, (ref_node){op, {src, scale, zero_point}, .tensor.type = stored});
}

static tp_type draw_stored_type(scenario *s) {
    return RANDOM_PICK(&s->random, tp_type, TP_F8_E4M3, TP_F8_E5M2, TP_S32, TP_S8, TP_U8, TP_S16,
                       TP_U16);
}

static void quantize(scenario *s) {
    int src = add_any_input(
        s, draw_typed_shape(&s->random, (tp_type)random_int(&s->random, TP_F32, TP_F16)));
    add_output(s, add_scaled(s, REF_QUANTIZE, src, draw_stored_type(s)));
    check_variants(s);
}

Test(convert, quantize) { for_each_seed(150, quantize); }

static void quantized_pool(scenario *s) {
    tp_tensor shape = draw_typed_shape(&s->random, draw_stored_type(s));
    int real = add_scaled(s, REF_DEQUANTIZE, add_any_input(s, shape), shape.type);
    if (random_percent(&s->random, 40)) add_output(s, real);
    int pool = add_pool(s, real, draw_pooling(&s->random, &shape, WINDOWS_ANY));
    add_output(s, add_scaled(s, REF_QUANTIZE, pool, shape.type));
    check_variants(s);
}

Test(convert, dequantize_pool_and_quantize) { for_each_seed(200, quantized_pool); }
