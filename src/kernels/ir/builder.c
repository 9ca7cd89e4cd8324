#include "src/kernels/ir/builder.h"

#include <math.h>
#include <string.h>

#include "src/base/status.h"

_Static_assert(sizeof(tpi_ir_instruction) == 40, "instructions are compared as bytes");

enum { NO_VALUE = -1, MIN_CAPACITY = 64 };

typedef union {
    uint64_t bits;
    double f64;
    float f32;
    uint32_t u32;
    int32_t s32;
    int64_t s64;
} number;

tpi_ir_value tpi_ir_f32(tpi_ir_builder *ir, float x) {
    return tpi_ir_i32(ir, (number){.f32 = x}.s32);
}

tpi_ir_value tpi_ir_f64(tpi_ir_builder *ir, double x) {
    return tpi_ir_bits(ir, (number){.f64 = x}.bits);
}

int32_t tpi_ir_cursor(tpi_ir_builder *ir, int32_t step) {
    tpi_program *program = &ir->program;
    int32_t *steps =
        tpi_make_room(program->steps, program->cursor_count, &ir->cursor_capacity, sizeof *steps);
    ir->has_failed |= !steps;
    if (!steps) return 0;
    program->steps = steps;
    program->steps[program->cursor_count] = step;
    return program->cursor_count++;
}

/* Each word has a factor of its own, so that the multiplies overlap. */
static inline uint64_t hash_of(const void *bytes, size_t size) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t sum = 0, factor = golden, word;
#pragma GCC unroll 8
    for (size_t at = 0; at < size; at += sizeof word, factor *= golden) {
        memcpy(&word, (const char *)bytes + at, sizeof word);
        sum += word * factor;
    }
    return (sum ^ sum >> 32) * golden >> 32;
}

/* Gives the entry of the table that holds an equal instruction, or else the free one for it. A
 * vector is known by its bytes. */
static tpi_ir_value *find(const tpi_ir_builder *ir, const tpi_ir_instruction *wanted) {
    const tpi_ir_vector_bytes *vectors = ir->program.vectors;
    const bool is_vector = wanted->op == TPI_IR_vector;
    for (uint64_t at = is_vector ? hash_of(&vectors[wanted->immediate], sizeof *vectors)
                                 : hash_of(wanted, sizeof *wanted);
         ; at++) {
        tpi_ir_value *entry = &ir->table[at & (2 * (uint64_t)ir->instruction_capacity - 1)];
        if (*entry == NO_VALUE) return entry;
        const tpi_ir_instruction *held = &ir->program.instructions[*entry];
        if (held->op != wanted->op) continue;
        if (is_vector
                ? !memcmp(&vectors[held->immediate], &vectors[wanted->immediate], sizeof *vectors)
                : !memcmp((const void *)held, (const void *)wanted, sizeof *wanted))
            return entry;
    }
}

static bool grow(tpi_ir_builder *ir) {
    tpi_program *program = &ir->program;
    const size_t kept = (size_t)program->instruction_count;
    const size_t capacity = kept ? 2 * kept : MIN_CAPACITY;
    tpi_ir_instruction *instructions =
        tpi_grow(program->instructions, kept, capacity, sizeof *instructions);
    if (!instructions) return false;
    program->instructions = instructions;
    tpi_ir_value *table = tpi_grow(ir->table, 0, 2 * capacity, sizeof *table);
    if (!table) return false;
    ir->table = memset(table, NO_VALUE, 2 * capacity * sizeof *table);
    ir->instruction_capacity = (int)capacity;
    for (int i = 0; i < program->instruction_count; i++) *find(ir, &instructions[i]) = i;
    return true;
}

static const tpi_ir_instruction *argument(const tpi_ir_builder *ir, const tpi_ir_instruction *in,
                                          int which) {
    return &ir->program.instructions[in->arguments[which]];
}

/* Whether the argument is a constant with equal lanes of 32 bits. */
static bool is_number(const tpi_ir_builder *ir, const tpi_ir_instruction *in, int which,
                      number *value) {
    const tpi_ir_instruction *constant = argument(ir, in, which);
    value->bits = constant->immediate;
    return constant->op == TPI_IR_constant && value->bits >> 32 == value->u32;
}

/* These are the ops that a graph's constants and an op's parameters meet. */
static bool fold(tpi_ir_op op, number a, number b, number *result) {
    switch (op) {
    case TPI_IR_add_f32: result->f32 = a.f32 + b.f32; return true;
    case TPI_IR_sub_f32: result->f32 = a.f32 - b.f32; return true;
    case TPI_IR_mul_f32: result->f32 = a.f32 * b.f32; return true;
    case TPI_IR_div_f32: result->f32 = a.f32 / b.f32; return true;
    case TPI_IR_max_f32: *result = a.f32 > b.f32 ? a : b; return !isunordered(a.f32, b.f32);
    case TPI_IR_min_f32: *result = a.f32 < b.f32 ? a : b; return !isunordered(a.f32, b.f32);
    case TPI_IR_round_f32: result->f32 = nearbyintf(a.f32); return true;
    case TPI_IR_s32_to_f32: result->f32 = (float)a.s32; return true;
    case TPI_IR_and_bits: result->u32 = a.u32 & b.u32; return true;
    case TPI_IR_or_bits: result->u32 = a.u32 | b.u32; return true;
    case TPI_IR_xor_bits: result->u32 = a.u32 ^ b.u32; return true;
    case TPI_IR_slide_i32: *result = a; return a.u32 == b.u32;
    default: return false;
    }
}

static bool holds(tpi_ir_condition condition, number a, number b) {
    switch (condition) {
    case TPI_IF_GT_F32: return a.f32 > b.f32;
    case TPI_IF_GE_F32: return a.f32 >= b.f32;
    case TPI_IF_EQ_F32: return a.f32 == b.f32;
    case TPI_IF_UNORDERED_F32: return isunordered(a.f32, b.f32);
    case TPI_IF_GT_S32: return a.s32 > b.s32;
    case TPI_IF_GT_F64: return a.f64 > b.f64;
    case TPI_IF_GE_F64: return a.f64 >= b.f64;
    case TPI_IF_EQ_F64: return a.f64 == b.f64;
    case TPI_IF_UNORDERED_F64: return isunordered(a.f64, b.f64);
    case TPI_IF_GT_S64: return a.s64 > b.s64;
    case TPI_IF_EQ_I32:
    case TPI_IF_EQ_I64:
    case TPI_IR_CONDITIONS: break;
    }
    return a.u32 == b.u32;
}

/* Whether `a op b` is a, whatever a is. */
static bool is_identity(tpi_ir_op op, number b) {
    switch (op) {
    case TPI_IR_add_f32: return b.s32 == INT32_MIN;
    case TPI_IR_mul_f32: return b.f32 == 1;
    case TPI_IR_and_bits: return b.s32 == -1;
    case TPI_IR_sub_f32:
    case TPI_IR_or_bits:
    case TPI_IR_xor_bits:
    case TPI_IR_add_i16:
    case TPI_IR_add_i32:
    case TPI_IR_sub_i32: return b.u32 == 0;
    default: return false;
    }
}

static bool is_idempotent(tpi_ir_op op) {
    return op == TPI_IR_round_f32 || op == TPI_IR_round_to_f16;
}

static bool undoes(const tpi_ir_instruction *in, const tpi_ir_instruction *source) {
    return in->op == TPI_IR_xor_bits && source->op == in->op &&
           source->arguments[1] == in->arguments[1];
}

/* A constant goes second, where the rules look for it. */
static void order_arguments(const tpi_ir_builder *ir, tpi_ir_instruction *in) {
    const bool first_is_constant = argument(ir, in, 0)->op == TPI_IR_constant;
    const tpi_ir_value a = in->arguments[0], b = in->arguments[1];
    if (first_is_constant == (argument(ir, in, 1)->op == TPI_IR_constant) ? a > b
                                                                          : first_is_constant)
        in->arguments[0] = b, in->arguments[1] = a;
}

static tpi_ir_value intern(tpi_ir_builder *ir, const tpi_ir_instruction *instruction) {
    tpi_program *program = &ir->program;
    if (program->instruction_count == ir->instruction_capacity && !grow(ir)) ir->has_failed = true;
    if (ir->has_failed) return 0;
    tpi_ir_value *entry = find(ir, instruction);
    if (*entry == NO_VALUE) {
        *entry = program->instruction_count++;
        program->instructions[*entry] = *instruction;
    }
    return *entry;
}

static tpi_ir_value constant_of(tpi_ir_builder *ir, number x) {
    return intern(
        ir, &(tpi_ir_instruction){TPI_IR_constant, .immediate = x.u32 * UINT64_C(0x100000001)});
}

tpi_ir_value tpi_ir_vector(tpi_ir_builder *ir, const void *bytes) {
    tpi_program *program = &ir->program;
    const size_t size = (size_t)ir->features.vector_bytes;
    uint64_t bits;
    memcpy(&bits, bytes, sizeof bits);
    if (!memcmp(bytes, (const char *)bytes + sizeof bits, size - sizeof bits))
        return tpi_ir_bits(ir, bits);
    tpi_ir_vector_bytes *vectors = tpi_make_room(program->vectors, program->vector_count,
                                                 &ir->vector_capacity, sizeof *vectors);
    ir->has_failed |= !vectors;
    if (!vectors) return 0;
    program->vectors = vectors;
    /* The bytes stay in the table only if they are new. */
    const int number = program->vector_count, known = program->instruction_count;
    program->vectors[number] = (tpi_ir_vector_bytes){{0}};
    memcpy(&program->vectors[number], bytes, size);
    const tpi_ir_value value =
        intern(ir, &(tpi_ir_instruction){TPI_IR_vector, .immediate = (uint64_t)number});
    program->vector_count += program->instruction_count > known;
    return value;
}

/* A shift to the left need not wait for the mask or the shift that took a field out of its lane. */
static void shorten_left_shift(tpi_ir_builder *ir, tpi_ir_instruction *in) {
    const tpi_ir_instruction source = *argument(ir, in, 0);
    const uint32_t kept = UINT32_MAX << in->immediate;
    number mask;
    if (source.op == TPI_IR_shr_u32 && source.immediate == in->immediate) {
        *in = (tpi_ir_instruction){
            TPI_IR_and_bits,
            .arguments = {source.arguments[0], constant_of(ir, (number){.u32 = kept})}};
    } else if (source.op == TPI_IR_and_bits && is_number(ir, &source, 1, &mask) &&
               mask.u32 << in->immediate == kept) {
        in->arguments[0] = source.arguments[0];
    }
}

static tpi_ir_value f64_of(tpi_ir_builder *ir, double x) {
    return intern(ir, &(tpi_ir_instruction){TPI_IR_constant, .immediate = (number){.f64 = x}.bits});
}

static bool scales_f64(tpi_ir_op op) { return op == TPI_IR_mul_f64 || op == TPI_IR_div_f64; }

/* The reciprocal of a power of 2 is exact. */
static tpi_ir_value simplify_f64_factor(tpi_ir_builder *ir, tpi_ir_instruction *in, number b) {
    if (argument(ir, in, 1)->op != TPI_IR_constant) return NO_VALUE;
    if (b.f64 == 1) return in->arguments[0];
    if (in->op == TPI_IR_div_f64 && b.bits << 12 == 0 && isnormal(b.f64))
        in->op = TPI_IR_mul_f64, in->arguments[1] = f64_of(ir, 1 / b.f64);
    return NO_VALUE;
}

/* Gives a value that the instruction equals, or else NO_VALUE. It may rewrite the instruction. */
static tpi_ir_value simplify(tpi_ir_builder *ir, tpi_ir_instruction *in) {
    const tpi_ir_op_info *info = &tpi_ir_ops[in->op];
    if (info->arguments == 0) return NO_VALUE;
    if (info->commutes) order_arguments(ir, in);
    if (in->op == TPI_IR_shl_i32) shorten_left_shift(ir, in);
    const tpi_ir_instruction *source = argument(ir, in, 0);
    if (source->op == in->op && is_idempotent((tpi_ir_op)in->op)) return in->arguments[0];
    if (undoes(in, source)) return source->arguments[0];
    const bool rounds_anyway = (in->op == TPI_IR_f32_to_s32 && source->op == TPI_IR_round_f32) ||
                               (in->op == TPI_IR_store && in->access.element == TPI_IR_F16 &&
                                source->op == TPI_IR_round_to_f16);
    if (rounds_anyway) in->arguments[0] = source->arguments[0];

    number a, b, result;
    const bool knows_a = is_number(ir, in, 0, &a),
               knows_b = is_number(ir, in, info->arguments > 1, &b);
    if (in->op == TPI_IR_select && (in->arguments[2] == in->arguments[3] || (knows_a && knows_b)))
        return in->arguments[holds((tpi_ir_condition)in->condition, a, b) ? 2 : 3];
    if (knows_a && knows_b && fold((tpi_ir_op)in->op, a, b, &result))
        return constant_of(ir, result);
    if (knows_a && in->op == TPI_IR_f32_to_f64) return f64_of(ir, a.f32);
    if (scales_f64((tpi_ir_op)in->op)) return simplify_f64_factor(ir, in, b);
    if (!knows_b) return NO_VALUE;
    if (in->op == TPI_IR_div_f32 && (b.u32 & 0x7fffff) == 0 && isnormal(b.f32)) {
        /* The reciprocal of a power of 2 is exact. */
        b.f32 = 1 / b.f32;
        in->op = TPI_IR_mul_f32, in->arguments[1] = constant_of(ir, b);
    }
    return is_identity((tpi_ir_op)in->op, b) ? in->arguments[0] : NO_VALUE;
}

static bool is_lanewise_reduction(int32_t op) {
    return op == TPI_IR_add_f32 || op == TPI_IR_add_i32 || op == TPI_IR_add_i16 ||
           op == TPI_IR_max_s32 || op == TPI_IR_max_s16 || op == TPI_IR_max_u16 ||
           op == TPI_IR_max_s8 || op == TPI_IR_max_u8;
}

/* The even and the odd taps of a stride end in the same lookup, so one after their sum will do. */
static tpi_ir_value sink_lookups(tpi_ir_builder *ir, const tpi_ir_instruction *in) {
    if (!is_lanewise_reduction(in->op)) return NO_VALUE;
    tpi_ir_instruction lookup = *argument(ir, in, 0);
    const tpi_ir_instruction other = *argument(ir, in, 1);
    if (lookup.op != TPI_IR_lookup_i32 || other.op != lookup.op ||
        other.arguments[1] != lookup.arguments[1] ||
        argument(ir, &lookup, 0)->op != TPI_IR_even_runs ||
        argument(ir, &other, 0)->op != TPI_IR_odd_runs)
        return NO_VALUE;
    lookup.arguments[0] = intern(
        ir, &(tpi_ir_instruction){in->op, .arguments = {lookup.arguments[0], other.arguments[0]}});
    return intern(ir, &lookup);
}

tpi_ir_value tpi_ir_add(tpi_ir_builder *ir, tpi_ir_instruction instruction) {
    if (ir->has_failed) return 0;
    const tpi_ir_value sunk = sink_lookups(ir, &instruction);
    if (sunk != NO_VALUE) return sunk;
    const tpi_ir_value simpler = simplify(ir, &instruction);
    return simpler == NO_VALUE ? intern(ir, &instruction) : simpler;
}

/* `numbers` has room for each instruction. */
static void drop_dead_instructions(tpi_program *program, tpi_ir_value *numbers) {
    tpi_ir_instruction *all = program->instructions;
    const int count = program->instruction_count;
    bool has_dead = false;
    memset(numbers, NO_VALUE, (size_t)count * sizeof *numbers);
    for (int i = count - 1; i >= 0; i--) {
        if (numbers[i] == NO_VALUE && tpi_ir_has_value((tpi_ir_op)all[i].op)) {
            has_dead = true;
            continue;
        }
        numbers[i] = 0;
        for (int k = tpi_ir_ops[all[i].op].arguments; k--;) numbers[all[i].arguments[k]] = 0;
    }
    if (!has_dead) return;
    program->instruction_count = 0;
    for (int i = 0; i < count; i++) {
        if (numbers[i] == NO_VALUE) continue;
        for (int k = 0; k < tpi_ir_ops[all[i].op].arguments; k++)
            all[i].arguments[k] = numbers[all[i].arguments[k]];
        numbers[i] = program->instruction_count++;
        all[numbers[i]] = all[i];
    }
}

tp_status tpi_ir_finish(tpi_ir_builder *ir, int width, tpi_program *program) {
    const bool has_failed = ir->has_failed;
    *program = ir->program;
    program->width = width;
    if (has_failed) {
        tpi_program_free(program);
    } else if (program->instruction_count) {
        drop_dead_instructions(program, ir->table);
    }
    tpi_free(ir->table);
    *ir = (tpi_ir_builder){.features = ir->features};
    return has_failed ? TP_OUT_OF_MEMORY : TP_OK;
}
