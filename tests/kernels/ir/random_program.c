#include "tests/kernels/ir/random_program.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "tests/kernels/ir/ops.h"

enum { MAX_CURSORS = 40, MAX_INSTRUCTIONS = 4096, MAX_DRAWS = 250 };

/* What is unspecified in a value: nothing, or the bits of its NaNs of one type. */
typedef enum { EXACT, LOOSE_F32, LOOSE_F64 } looseness;

typedef struct {
    random_source *source;
    tpi_ir_features features;
    tpi_program program;
    int inputs; /* the first cursors; the others are stored to */
    /* Each lane is a function of its own column, so stores may be dense and iterations overlap.
     * Otherwise each column has room for all the stores of an iteration. */
    bool is_lanewise;
    int32_t stored_bytes[MAX_CURSORS];
    uint8_t elements[MAX_CURSORS]; /* if it is lanewise */
    int reach;                     /* how far back an argument may be */
    int value_count;
    tpi_ir_value values[MAX_INSTRUCTIONS];
    looseness loose[MAX_INSTRUCTIONS];
    bool is_read[MAX_INSTRUCTIONS];
} draft;

static int between(draft *d, int low, int high) { return (int)random_int(d->source, low, high); }
static bool chance(draft *d, int percent) { return random_percent(d->source, percent); }

static tpi_ir_value append(draft *d, tpi_ir_instruction in, looseness loose) {
    const tpi_ir_value value = d->program.instruction_count++;
    if (value == MAX_INSTRUCTIONS) abort();
    for (int k = 0; k < tpi_ir_ops[in.op].arguments; k++) d->is_read[in.arguments[k]] = true;
    d->program.instructions[value] = in;
    d->loose[value] = loose;
    return value;
}

static tpi_ir_value bits_64(draft *d, uint64_t bits) {
    return append(d, (tpi_ir_instruction){TPI_IR_constant, .immediate = bits}, EXACT);
}

/* Its bytes are those that follow the program's vectors. */
static tpi_ir_value next_vector(draft *d) {
    const uint64_t number = (uint64_t)d->program.vector_count++;
    return append(d, (tpi_ir_instruction){TPI_IR_vector, .immediate = number}, EXACT);
}

static tpi_ir_value bits_32(draft *d, uint32_t bits) {
    return bits_64(d, bits * UINT64_C(0x100000001));
}

static uint32_t bits_of(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

static tpi_ir_value binary(draft *d, tpi_ir_op op, tpi_ir_value a, tpi_ir_value b) {
    return append(d, (tpi_ir_instruction){(int32_t)op, .arguments = {a, b}}, EXACT);
}

static tpi_ir_value unary(draft *d, tpi_ir_op op, tpi_ir_value a, int immediate) {
    const tpi_ir_instruction in = {(int32_t)op, .immediate = (uint64_t)immediate, .arguments = {a}};
    return append(d, in, EXACT);
}

uint32_t random_lane(random_source *source) {
    switch (random_int(source, 0, 5)) {
    case 0: return (uint32_t)random_bits(source);
    case 1: return (uint32_t)random_int(source, -3, 300);
    case 2: return bits_of((float)random_int(source, -9, 9) / 2);
    case 3:
        return RANDOM_PICK(source, uint32_t, 0, 0x80000000, UINT32_MAX, INT32_MAX, 0x7f800000,
                           0xff800000, 0x7fc00000, 0x7f7fffff, 0x00800000, 0x3f800000, 0x477ff000);
    default: return bits_of((float)random_real(source, -100, 100));
    }
}

/* Replaces a value's NaNs by fixed bits, and keeps all else. */
static tpi_ir_value made_exact(draft *d, tpi_ir_value x) {
    if (d->loose[x] == EXACT) return x;
    const tpi_ir_value fixed = bits_32(d, bits_of(1.25F));
    tpi_ir_instruction select = {TPI_IR_select, TPI_IF_UNORDERED_F32,
                                 .arguments = {x, x, fixed, x}};
    if (d->loose[x] == LOOSE_F64) {
        /* An op makes quiet NaNs, which the upper half of a double tells from all else. */
        uint8_t *upper_halves = d->program.vectors[d->program.vector_count].bytes;
        for (int at = 0; at < d->features.vector_bytes; at++)
            upper_halves[at] = (uint8_t)(at % d->features.group_bytes | 4);
        const tpi_ir_value upper = binary(d, TPI_IR_lookup_i8, x, next_vector(d));
        select.condition = TPI_IF_EQ_I32;
        select.arguments[0] = bits_32(d, 0x7ff80000);
        select.arguments[1] = binary(d, TPI_IR_and_bits, upper, select.arguments[0]);
    }
    return append(d, select, EXACT);
}

static tpi_ir_value any_value(draft *d) {
    const int first = d->value_count > d->reach && chance(d, 90) ? d->value_count - d->reach : 0;
    return d->values[between(d, first, d->value_count - 1)];
}

/* An argument for an op that passes on the looseness `allowed`. */
static tpi_ir_value argument(draft *d, looseness allowed) {
    const tpi_ir_value x = any_value(d);
    return d->loose[x] == allowed ? x : made_exact(d, x);
}

/* Within the range of s32, and no NaN. */
static tpi_ir_value convertible(draft *d) {
    const tpi_ir_value x = argument(d, LOOSE_F32);
    const tpi_ir_value raised = binary(d, TPI_IR_max_f32, x, bits_32(d, bits_of(-0x1p31F)));
    return binary(d, TPI_IR_min_f32, raised, bits_32(d, bits_of(0x1.fffffep30F)));
}

static tpi_ir_element draw_element(draft *d) {
    if (chance(d, 40)) return TPI_IR_I32;
    const tpi_ir_element element = (tpi_ir_element)between(d, 0, TPI_IR_ELEMENTS - 1);
    return element == TPI_IR_F16 && !d->features.has_f16 ? TPI_IR_U16 : element;
}

/* Its offset is still 0. */
static tpi_ir_access draw_access(draft *d, tpi_ir_op op, int cursor) {
    const tpi_ir_element element = d->is_lanewise ? d->elements[cursor] : draw_element(d);
    const int size = tpi_ir_element_bytes(element);
    int lane_bytes = 4;
    if (!d->is_lanewise && element != TPI_IR_F16 && op != TPI_IR_broadcast && chance(d, 50))
        lane_bytes = size == 1 ? between(d, 1, 2) : size;
    const int all = d->features.vector_bytes / lane_bytes;
    const int lanes = d->is_lanewise ? d->program.width : chance(d, 70) ? all : between(d, 1, all);
    return (tpi_ir_access){cursor, .element = (uint8_t)element, .lane_bytes = (uint8_t)lane_bytes,
                           .lanes = (uint8_t)(op == TPI_IR_broadcast ? 1 : lanes)};
}

static tpi_ir_value draw_read(draft *d) {
    const int cursor = between(d, 0, d->inputs - 1);
    const bool broadcasts = d->is_lanewise ? d->program.steps[cursor] == 0 : chance(d, 20);
    const tpi_ir_op op = broadcasts ? TPI_IR_broadcast : TPI_IR_load;
    tpi_ir_access access = draw_access(d, op, cursor);
    const int range = RANDOM_PICK(d->source, int, 0, 3, 3, 40, 40, 1200);
    const int unit = chance(d, 50) ? d->features.vector_bytes / (range > 40 ? 16 : 1)
                                   : tpi_ir_element_bytes(access.element);
    access.offset = between(d, -range, range) * (unit < 4 && access.element ? 4 : unit);
    return append(d, (tpi_ir_instruction){(int32_t)op, .access = access},
                  access.element == TPI_IR_F16 ? LOOSE_F32 : EXACT);
}

static void draw_prefetch(draft *d) {
    const int32_t offset = RANDOM_PICK(d->source, int32_t, 64, 4099, -100, TPI_IR_MAX_OFFSET - 1);
    const tpi_ir_access access = {between(d, 0, d->program.cursor_count - 1), .offset = offset};
    append(d, (tpi_ir_instruction){TPI_IR_prefetch, .access = access}, EXACT);
}

/* Makes each lane fit the element. */
static tpi_ir_value fitted(draft *d, tpi_ir_value x, const tpi_ir_access *access) {
    const int spare_bits = 8 * (access->lane_bytes - tpi_ir_element_bytes(access->element));
    if (access->element == TPI_IR_F16) {
        d->loose[x] = LOOSE_F32; /* from now on, since the store would convert its NaNs */
        return made_exact(d, x);
    }
    if (!spare_bits) return x;
    const bool is_signed = access->element == TPI_IR_S8 || access->element == TPI_IR_S16;
    x = binary(d, TPI_IR_mul_i32, x, bits_32(d, 0x9e3779b1)); /* brings all bits to the top */
    if (access->lane_bytes == 2) {
        x = binary(d, TPI_IR_and_bits, x, bits_32(d, 0x00ff00ff));
        return is_signed ? binary(d, TPI_IR_sub_i16, x, bits_32(d, 0x00800080)) : x;
    }
    return unary(d, is_signed ? TPI_IR_shr_s32 : TPI_IR_shr_u32, x, spare_bits);
}

static void draw_store(draft *d, int cursor, tpi_ir_value x) {
    tpi_ir_access access = draw_access(d, TPI_IR_store, cursor);
    const int size = tpi_ir_element_bytes(access.element), bytes = size * access.lanes;
    access.is_nontemporal =
        access.lanes * access.lane_bytes == d->features.vector_bytes && chance(d, 30);
    const int32_t alignment = access.is_nontemporal ? bytes : size;
    access.offset = (d->stored_bytes[cursor] + alignment - 1) & -alignment;
    d->stored_bytes[cursor] = access.offset + bytes;
    x = fitted(d, made_exact(d, x), &access);
    append(d, (tpi_ir_instruction){TPI_IR_store, .access = access, .arguments = {x}}, EXACT);
}

/* Each lane is below `limit`, or now and then a byte is -128. */
static tpi_ir_value draw_vector(draft *d, int lane_bytes, int limit) {
    for (int at = 0; at < d->features.vector_bytes; at += lane_bytes)
        d->program.vectors[d->program.vector_count].bytes[at] =
            (uint8_t)(lane_bytes == 1 && chance(d, 10) ? 0x80 : between(d, 0, limit - 1));
    return next_vector(d);
}

static tpi_ir_value draw_constant(draft *d) {
    if (!d->is_lanewise && chance(d, 15)) return draw_vector(d, 1, 256);
    if (d->is_lanewise || chance(d, 80)) return bits_32(d, random_lane(d->source));
    const double x = random_real(d->source, -100, 100);
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return bits_64(d, bits);
}

/* What an op may read of loose values, and what it leaves loose. */
typedef struct {
    looseness takes, gives;
    bool crosses_lanes;
} op_traits;

static op_traits traits_of(tpi_ir_op op) {
    switch (op) {
    case TPI_IR_add_f32:
    case TPI_IR_sub_f32:
    case TPI_IR_mul_f32:
    case TPI_IR_div_f32:
    case TPI_IR_fma_f32:
    case TPI_IR_fnma_f32:
    case TPI_IR_max_f32:
    case TPI_IR_min_f32:
    case TPI_IR_maximum_f32:
    case TPI_IR_sqrt_f32:
    case TPI_IR_round_f32:
    case TPI_IR_round_to_f16: return (op_traits){LOOSE_F32, LOOSE_F32, false};
    case TPI_IR_add_f64:
    case TPI_IR_sub_f64:
    case TPI_IR_mul_f64:
    case TPI_IR_fma_f64:
    case TPI_IR_maximum_f64:
    case TPI_IR_sqrt_f64:
    case TPI_IR_round_f64:
    case TPI_IR_div_f64: return (op_traits){LOOSE_F64, LOOSE_F64, true};
    case TPI_IR_f32_to_f64: return (op_traits){LOOSE_F32, LOOSE_F64, true};
    case TPI_IR_f64_to_f32: return (op_traits){LOOSE_F64, LOOSE_F32, true};
    case TPI_IR_sub_i64:
    case TPI_IR_max_f64:
    case TPI_IR_min_f64:
    case TPI_IR_s32_to_f64:
    case TPI_IR_f64_to_s32:
    case TPI_IR_even_runs:
    case TPI_IR_odd_runs:
    case TPI_IR_slide_i32:
    case TPI_IR_slide_i8:
    case TPI_IR_blend_i32:
    case TPI_IR_lookup_i8:
    case TPI_IR_lookup_i32:
    case TPI_IR_lookup2_i32:
    case TPI_IR_lookup2_i16: return (op_traits){EXACT, EXACT, true};
    default: return (op_traits){EXACT, EXACT, false};
    }
}

static bool is_drawn(const draft *d, tpi_ir_op op) {
    return is_computed(op, d->features) && !(d->is_lanewise && traits_of(op).crosses_lanes);
}

static tpi_ir_value draw_argument(draft *d, const tpi_ir_instruction *in, int which) {
    const int bytes = d->features.vector_bytes;
    if (in->op == TPI_IR_lookup_i8 && which == 1) return draw_vector(d, 1, d->features.group_bytes);
    if (in->op == TPI_IR_lookup_i32 && which == 1) return draw_vector(d, 4, bytes / 4);
    if (in->op == TPI_IR_lookup2_i32 && which == 2) return draw_vector(d, 4, bytes / 2);
    if (in->op == TPI_IR_lookup2_i16 && which == 2) return draw_vector(d, 2, bytes);
    if (in->op == TPI_IR_f32_to_s32) {
        const tpi_ir_value x = convertible(d);
        return chance(d, 30) ? unary(d, TPI_IR_round_f32, x, 0) : x;
    }
    /* A signalling NaN may stay one, which made_exact would miss. */
    if (in->op == TPI_IR_round_f64)
        return append(
            d,
            (tpi_ir_instruction){TPI_IR_mul_f64, .arguments = {argument(d, LOOSE_F64),
                                                               bits_64(d, 0x3fe0000000000000)}},
            LOOSE_F64);
    if (in->op == TPI_IR_f64_to_s32)
        return unary(d, TPI_IR_f32_to_f64, convertible(d), between(d, 0, 1));
    if (in->op == TPI_IR_select && which >= 2 && chance(d, 30))
        return bits_32(d, chance(d, 50) ? 0 : UINT32_MAX);
    if (chance(d, 15)) return draw_constant(d);
    const bool compares_floats =
        in->op == TPI_IR_select && which < 2 && in->condition <= TPI_IF_UNORDERED_F32;
    return argument(d, compares_floats ? LOOSE_F32 : traits_of((tpi_ir_op)in->op).takes);
}

/* The interpreter has an op for a select that marks an op's result where its arguments are NaN. */
static tpi_ir_value draw_nan_check(draft *d) {
    tpi_ir_value pair[2];
    for (int k = 0; k < 2; k++)
        pair[k] = made_exact(d, d->inputs && chance(d, 70) ? draw_read(d) : any_value(d));
    const tpi_ir_value ones = bits_32(d, UINT32_MAX);
    const tpi_ir_value result = binary(d, TPI_IR_sub_i32, pair[0], pair[1]);
    const tpi_ir_instruction select = {TPI_IR_select, TPI_IF_UNORDERED_F32,
                                       .arguments = {pair[0], pair[1], ones, result}};
    return append(d, select, EXACT);
}

static tpi_ir_value draw_arithmetic(draft *d) {
    if (chance(d, 3)) return draw_nan_check(d);
    tpi_ir_op op;
    do {
        op = chance(d, 10) ? TPI_IR_select : (tpi_ir_op)between(d, 0, TPI_IR_OPS - 1);
    } while (!is_drawn(d, op));
    tpi_ir_instruction in = {.op = (int32_t)op};
    if (op == TPI_IR_select)
        in.condition = between(d, 0, d->is_lanewise ? TPI_IF_EQ_I32 : TPI_IR_CONDITIONS - 1);
    const immediates range = immediates_of(op, d->features);
    int immediate = range.first;
    for (const int least = between(d, range.first, range.last); immediate < least;)
        immediate = next_immediate(op, immediate);
    in.immediate = (uint64_t)immediate;
    for (int k = 0; k < tpi_ir_ops[op].arguments; k++) in.arguments[k] = draw_argument(d, &in, k);
    return append(d, in, traits_of(op).gives);
}

static void draw_cursors(draft *d) {
    tpi_program *program = &d->program;
    const int lanes = d->features.vector_bytes / 4;
    program->cursor_count = between(d, 1, chance(d, 25) ? MAX_CURSORS : 6);
    const int outputs = between(d, 1, (program->cursor_count + 2) / 3);
    d->inputs = program->cursor_count - outputs;
    program->width = chance(d, 70) ? lanes : between(d, 1, d->is_lanewise ? lanes : 4 * lanes);
    for (int c = 0; c < program->cursor_count; c++) {
        d->elements[c] = (uint8_t)draw_element(d);
        program->steps[c] = d->is_lanewise
                                ? tpi_ir_element_bytes(d->elements[c])
                                : RANDOM_PICK(d->source, int32_t, 1, 2, 3, 4, 4, 4, 8, 12, 37, 64);
        if (c < d->inputs && chance(d, 20)) program->steps[c] = 0;
    }
}

/* Folds in the values that nothing has read, and with `takes_all` the others, which then stay live
 * to the end. Each output gets a share. */
static void store_results(draft *d, bool takes_all) {
    const int outputs = d->program.cursor_count - d->inputs;
    for (int output = 0; output < outputs; output++) {
        tpi_ir_value sum = any_value(d);
        for (int i = output; i < d->value_count; i += outputs) {
            if ((d->is_read[d->values[i]] && !takes_all) || chance(d, 2)) continue;
            sum = made_exact(d, sum);
            sum = binary(d, TPI_IR_add_i32, sum, made_exact(d, d->values[i]));
        }
        const int cursor = d->inputs + output;
        draw_store(d, cursor, sum);
        if (d->is_lanewise) continue;
        const int32_t alignment = RANDOM_PICK(d->source, int32_t, 1, 4, 64, 64);
        d->program.steps[cursor] = (d->stored_bytes[cursor] + alignment - 1) & -alignment;
    }
}

static void *allocate(size_t count, size_t size) {
    void *block = tpi_alloc(count, size);
    if (!block) abort();
    return block;
}

tpi_program random_program(random_source *source, tpi_ir_features features) {
    draft *d = allocate(1, sizeof *d);
    d->source = source, d->features = features;
    d->program.instructions = allocate(MAX_INSTRUCTIONS, sizeof *d->program.instructions);
    d->program.steps = allocate(MAX_CURSORS, sizeof *d->program.steps);
    d->program.vectors = allocate(MAX_INSTRUCTIONS, sizeof *d->program.vectors);
    d->is_lanewise = chance(d, 35);
    d->reach = RANDOM_PICK(source, int, 2, 6, MAX_DRAWS);
    draw_cursors(d);
    for (int draws = between(d, 1, RANDOM_PICK(source, int, 4, 30, 30, MAX_DRAWS)); draws;
         draws--) {
        const bool is_leaf = !d->value_count || chance(d, 30);
        d->values[d->value_count] = !is_leaf                     ? draw_arithmetic(d)
                                    : d->inputs && chance(d, 90) ? draw_read(d)
                                                                 : draw_constant(d);
        d->value_count++;
        if (chance(d, 3)) draw_prefetch(d);
        if (d->is_lanewise || !chance(d, 8)) continue;
        const int cursor = between(d, d->inputs, d->program.cursor_count - 1);
        draw_store(d, cursor, any_value(d));
    }
    store_results(d, chance(d, 30));
    const tpi_program program = d->program;
    tpi_free(d);
    return program;
}
