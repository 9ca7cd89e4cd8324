/* The IR, a lane at a time. It shares no code with the interpreter. */
#include <string.h>

#include "tests/kernels/ir/runner.h"

typedef union {
    uint8_t u8[4 * TPI_MAX_LANES];
    int8_t s8[4 * TPI_MAX_LANES];
    uint16_t u16[2 * TPI_MAX_LANES];
    int16_t s16[2 * TPI_MAX_LANES];
    uint32_t u32[TPI_MAX_LANES];
    int32_t s32[TPI_MAX_LANES];
    float f32[TPI_MAX_LANES];
    uint64_t u64[TPI_MAX_LANES / 2];
    int64_t s64[TPI_MAX_LANES / 2];
    double f64[TPI_MAX_LANES / 2];
} vector;

static float nearest_f16(float x) { return (float)ref_round(x, TP_F16, TP_OVERFLOW_SPECIAL); }

/* Any bits will do where the result is unspecified. These are no CPU's. */
static int32_t to_s32(double whole) {
    return whole >= INT32_MIN && whole <= INT32_MAX ? (int32_t)whole : 0x12345678;
}

static int clamped(int x, int low, int high) { return x < low ? low : x > high ? high : x; }

static double maximum(double a, double b) {
    if (isnan(a) || isnan(b)) return NAN;
    return a > b || (a == b && signbit(b)) ? a : b;
}

static bool holds(tpi_ir_condition condition, const vector *a, const vector *b, int i) {
    switch (condition) {
    case TPI_IF_GT_F32: return a->f32[i] > b->f32[i];
    case TPI_IF_GE_F32: return a->f32[i] >= b->f32[i];
    case TPI_IF_EQ_F32: return a->f32[i] == b->f32[i];
    case TPI_IF_UNORDERED_F32: return isnan(a->f32[i]) || isnan(b->f32[i]);
    case TPI_IF_GT_S32: return a->s32[i] > b->s32[i];
    case TPI_IF_GT_F64: return a->f64[i / 2] > b->f64[i / 2];
    case TPI_IF_GE_F64: return a->f64[i / 2] >= b->f64[i / 2];
    case TPI_IF_EQ_F64: return a->f64[i / 2] == b->f64[i / 2];
    case TPI_IF_UNORDERED_F64: return isnan(a->f64[i / 2]) || isnan(b->f64[i / 2]);
    case TPI_IF_GT_S64: return a->s64[i / 2] > b->s64[i / 2];
    case TPI_IF_EQ_I64: return a->s64[i / 2] == b->s64[i / 2];
    default: return a->s32[i] == b->s32[i];
    }
}

static uint8_t unzipped(const vector *a, const vector *b, int i, int run, int span, int parity) {
    const int place = i % (span / 2);
    return (i % span < span / 2 ? a : b)
        ->u8[i - i % span + (place / run * 2 + parity) * run + place % run];
}

#define EACH(op, field, expression)                                                                \
    case TPI_IR_##op:                                                                              \
        for (int i = 0; i < bytes / (int)sizeof *y->field; i++) y->field[i] = expression;          \
        break
#define LARGER(field) a->field[i] > b->field[i] ? a->field[i] : b->field[i]
#define SMALLER(field) a->field[i] < b->field[i] ? a->field[i] : b->field[i]
#define SATURATING(field, type, low, high)                                                         \
    EACH(add_sat_##field, field, (type)clamped(a->field[i] + b->field[i], low, high));             \
    EACH(sub_sat_##field, field, (type)clamped(a->field[i] - b->field[i], low, high))

static void compute(const evaluation *of, const tpi_ir_instruction *in, const vector *values,
                    vector *y) {
    const int bytes = of->features.vector_bytes, group = of->features.group_bytes;
    const vector *a = &values[in->arguments[0]], *b = &values[in->arguments[1]],
                 *c = &values[in->arguments[2]], *d = &values[in->arguments[3]];
    const int half = bytes / 8, n = (int)in->immediate;
    switch ((tpi_ir_op)in->op) {
        EACH(constant, u64, in->immediate);
        EACH(vector, u8, of->program->vectors[n].bytes[i]);
        EACH(add_f32, f32, a->f32[i] + b->f32[i]);
        EACH(sub_f32, f32, a->f32[i] - b->f32[i]);
        EACH(mul_f32, f32, a->f32[i] * b->f32[i]);
        EACH(div_f32, f32, a->f32[i] / b->f32[i]);
        EACH(fma_f32, f32, fmaf(a->f32[i], b->f32[i], c->f32[i]));
        EACH(fnma_f32, f32, fmaf(-a->f32[i], b->f32[i], c->f32[i]));
        EACH(max_f32, u32, a->f32[i] > b->f32[i] ? a->u32[i] : b->u32[i]);
        EACH(min_f32, u32, a->f32[i] < b->f32[i] ? a->u32[i] : b->u32[i]);
        EACH(maximum_f32, f32, (float)maximum(a->f32[i], b->f32[i]));
        EACH(sqrt_f32, f32, sqrtf(a->f32[i]));
        EACH(round_f32, f32, nearbyintf(a->f32[i]));
        EACH(round_to_f16, f32, nearest_f16(a->f32[i]));
        EACH(s32_to_f32, f32, (float)a->s32[i]);
        EACH(f32_to_s32, s32, to_s32(nearbyintf(a->f32[i])));
        EACH(and_bits, u32, a->u32[i] & b->u32[i]);
        EACH(or_bits, u32, a->u32[i] | b->u32[i]);
        EACH(xor_bits, u32, a->u32[i] ^ b->u32[i]);
        EACH(shl_i32, u32, a->u32[i] << n);
        EACH(shr_u32, u32, a->u32[i] >> n);
        EACH(shr_s32, s32, a->s32[i] >> n);
        EACH(add_i32, u32, a->u32[i] + b->u32[i]);
        EACH(sub_i32, u32, a->u32[i] - b->u32[i]);
        EACH(mul_i32, u32, a->u32[i] * b->u32[i]);
        EACH(max_s32, s32, LARGER(s32));
        EACH(min_s32, s32, SMALLER(s32));
        EACH(add_i16, s16, (int16_t)(a->s16[i] + b->s16[i]));
        EACH(max_s16, s16, LARGER(s16));
        EACH(add_i8, u8, (uint8_t)(a->u8[i] + b->u8[i]));
        EACH(max_s8, s8, LARGER(s8));
        EACH(max_u8, u8, LARGER(u8));
        EACH(sub_i16, u16, (uint16_t)(a->u16[i] - b->u16[i]));
        EACH(max_u16, u16, LARGER(u16));
        EACH(min_s16, s16, SMALLER(s16));
        EACH(min_u16, u16, SMALLER(u16));
        EACH(mul_high_u16, u16, (uint16_t)((uint32_t)a->u16[i] * b->u16[i] >> 16));
        EACH(sub_i8, u8, (uint8_t)(a->u8[i] - b->u8[i]));
        EACH(min_s8, s8, SMALLER(s8));
        EACH(min_u8, u8, SMALLER(u8));
        SATURATING(s16, int16_t, INT16_MIN, INT16_MAX);
        SATURATING(u16, uint16_t, 0, UINT16_MAX);
        SATURATING(s8, int8_t, INT8_MIN, INT8_MAX);
        SATURATING(u8, uint8_t, 0, UINT8_MAX);
        EACH(sub_i64, u64, a->u64[i] - b->u64[i]);
        EACH(select, u32, (holds((tpi_ir_condition)in->condition, a, b, i) ? c : d)->u32[i]);
        EACH(even_runs, u8, unzipped(a, b, i, n, n < group ? group : bytes, 0));
        EACH(odd_runs, u8, unzipped(a, b, i, n, n < group ? group : bytes, 1));
        EACH(slide_i32, u32, (i + n < 2 * half ? a : b)->u32[(i + n) % (2 * half)]);
        EACH(slide_i8, u8, i % group + n < group ? a->u8[i + n] : b->u8[i + n - group]);
        EACH(blend_i32, u32, (n >> i & 1 ? b : a)->u32[i]);
        EACH(lookup_i8, u8, b->s8[i] == INT8_MIN ? 0 : a->u8[i - i % group + b->u8[i]]);
        EACH(lookup_i32, u32, a->u32[b->u32[i]]);
        EACH(lookup2_i32, u32, (c->s32[i] < 2 * half ? a : b)->u32[c->s32[i] % (2 * half)]);
        EACH(lookup2_i16, u16, (c->u16[i] < 4 * half ? a : b)->u16[c->u16[i] % (4 * half)]);
        EACH(add_f64, f64, a->f64[i] + b->f64[i]);
        EACH(sub_f64, f64, a->f64[i] - b->f64[i]);
        EACH(mul_f64, f64, a->f64[i] * b->f64[i]);
        EACH(div_f64, f64, a->f64[i] / b->f64[i]);
        EACH(fma_f64, f64, fma(a->f64[i], b->f64[i], c->f64[i]));
        EACH(max_f64, u64, a->f64[i] > b->f64[i] ? a->u64[i] : b->u64[i]);
        EACH(min_f64, u64, a->f64[i] < b->f64[i] ? a->u64[i] : b->u64[i]);
        EACH(maximum_f64, f64, maximum(a->f64[i], b->f64[i]));
        EACH(sqrt_f64, f64, sqrt(a->f64[i]));
        EACH(round_f64, f64, nearbyint(a->f64[i]));
        EACH(f32_to_f64, f64, a->f32[n * half + i]);
        EACH(s32_to_f64, f64, a->s32[n * half + i]);
        EACH(f64_to_f32, f32, (float)(i < half ? a : b)->f64[i % half]);
        EACH(f64_to_s32, s32, to_s32(trunc((i < half ? a : b)->f64[i % half])));
    case TPI_IR_load:
    case TPI_IR_broadcast:
    case TPI_IR_store:
    case TPI_IR_prefetch:
    case TPI_IR_OPS: break;
    }
}

/* Little-endian, as all targets are, so a narrower lane is the first bytes of this. */
static uint32_t read_element(tpi_ir_element element, const char *from) {
    vector x = {.u32 = {0}};
    memcpy(&x, from, (size_t)tpi_ir_element_bytes(element));
    if (element == TPI_IR_F16) x.f32[0] = (float)ref_load(TP_F16, &x);
    if (element == TPI_IR_S8) return (uint32_t)x.s8[0];
    return element == TPI_IR_S16 ? (uint32_t)x.s16[0] : x.u32[0];
}

static void access_memory(const tpi_ir_instruction *in, char *at, vector *values, vector *y) {
    const tpi_ir_access *access = &in->access;
    const vector *stored = &values[in->arguments[0]];
    const int size = tpi_ir_element_bytes(access->element);
    *y = (vector){.u32 = {0}};
    for (int64_t lane = 0; lane < (in->op == TPI_IR_broadcast ? 1 : access->lanes); lane++) {
        if (in->op == TPI_IR_broadcast) {
            for (int i = 0; i < TPI_MAX_LANES; i++) y->u32[i] = read_element(access->element, at);
        } else if (in->op == TPI_IR_load) {
            const uint32_t bits = read_element(access->element, at + lane * size);
            memcpy(&y->u8[lane * access->lane_bytes], &bits, access->lane_bytes);
        } else if (access->element == TPI_IR_F16) {
            uint16_t bits = 0;
            ref_store(TP_F16, &bits, nearest_f16(stored->f32[lane]));
            memcpy(at + lane * size, &bits, sizeof bits);
        } else {
            memcpy(at + lane * size, &stored->u8[lane * access->lane_bytes], (size_t)size);
        }
    }
}

static void iterate(const evaluation *of, tpi_program_call *call, int64_t plane, int64_t row,
                    int64_t column) {
    const tpi_program *program = of->program;
    vector *values = (vector *)((char *)call + tpi_program_scratch_offset(program));
    for (int i = 0; i < program->instruction_count; i++) {
        const tpi_ir_instruction *in = &program->instructions[i];
        if (!tpi_ir_has_access((tpi_ir_op)in->op)) {
            compute(of, in, values, &values[i]);
        } else if (in->op != TPI_IR_prefetch) {
            const tpi_cursor *cursor = &call->cursors[in->access.cursor];
            const int64_t offset = plane * cursor->strides[1] + row * cursor->strides[0] +
                                   column * program->steps[in->access.cursor] + in->access.offset;
            access_memory(in, cursor->at + offset, values, &values[i]);
        }
    }
}

static void evaluate(const void *context, tpi_program_call *call) {
    const evaluation *of = context;
    const int64_t width = of->program->width, columns = call->counts[0];
    const int64_t last = columns - width;
    for (int64_t plane = 0; plane < call->counts[2]; plane++) {
        for (int64_t row = 0; row < call->counts[1]; row++) {
            for (int64_t column = 0; column < columns; column += width)
                iterate(of, call, plane, row, column < last ? column : last);
        }
    }
}

program_runner scalar_runner(const evaluation *of) {
    return (program_runner){
        .run = evaluate, of, of->program->instruction_count * (int64_t)sizeof(vector)};
}
