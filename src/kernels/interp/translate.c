/* Translates a row program to bytecode. */
#include <string.h>

#include "src/kernels/interp/bytecode.h"

#define DECLARE(name, isa, lanes)                                                                  \
    tpi_linker tpi_link_##name;                                                                    \
    tpi_interpreter tpi_interpret_##name;
#define ADDRESSES(name, isa, lanes) {tpi_link_##name, tpi_interpret_##name},
TPI_EACH_TARGET(DECLARE)
static const struct {
    tpi_linker *link;
    tpi_interpreter *run;
} interpreters[] = {TPI_EACH_TARGET(ADDRESSES)};

/* An instruction becomes at most a move, a comparison, a blend and a spill of its result. */
enum { NO_VALUE = -1, MAX_EXPANSION = 4 };

typedef struct {
    int32_t depth; /* of its expression */
    int32_t uses, uses_left;
    int32_t offset; /* in scratch, or 0 if it is not there */
    bool is_scheduled;
    bool needs_scratch; /* an op reads it that has no form for memory */
} value_state;

typedef struct {
    const tpi_program *program;
    const tpi_ir_instruction *instructions;
    value_state *values;
    tpi_ir_value *order;
    int scheduled, constant_count;
    int32_t vector_bytes;
    tpi_ir_value accumulator;
    int32_t *free_slots, free_count, slots_end;
    tpi_bytecode_instruction *next;
} translator;

static int argument_count(const tpi_ir_instruction *in) { return tpi_ir_ops[in->op].arguments; }

static bool is_constant(const tpi_ir_instruction *in) {
    return tpi_ir_is_constant((tpi_ir_op)in->op);
}

static bool is_unzip(const tpi_ir_instruction *in) {
    return in->op == TPI_IR_even_runs || in->op == TPI_IR_odd_runs;
}

static bool is_binary_with_immediate(const tpi_ir_instruction *in) {
    return argument_count(in) == 2 && in->immediate && !is_unzip(in);
}

static bool argument_is(const translator *t, const tpi_ir_instruction *in, int k, uint64_t bits) {
    const tpi_ir_instruction *argument = &t->instructions[in->arguments[k]];
    return argument->op == TPI_IR_constant && argument->immediate == bits;
}

/* The argument that a select merges with its condition by a bitwise op, or 0 if it must blend. */
static int masked_argument(const translator *t, const tpi_ir_instruction *in) {
    return argument_is(t, in, 3, 0) ? 2 : argument_is(t, in, 2, UINT64_MAX) ? 3 : 0;
}

static tpi_ir_value deepest_unscheduled_argument(const translator *t, tpi_ir_value value) {
    const tpi_ir_instruction *in = &t->instructions[value];
    tpi_ir_value deepest = NO_VALUE;
    for (int k = 0; k < argument_count(in); k++) {
        const value_state *argument = &t->values[in->arguments[k]];
        if (argument->is_scheduled) continue;
        if (deepest == NO_VALUE || argument->depth > t->values[deepest].depth)
            deepest = in->arguments[k];
    }
    return deepest;
}

static void append_to_order(translator *t, tpi_ir_value value) {
    const tpi_ir_instruction *in = &t->instructions[value];
    for (int k = 0; k < argument_count(in); k++) {
        value_state *argument = &t->values[in->arguments[k]];
        argument->uses++;
        argument->needs_scratch |= in->op == TPI_IR_select
                                       ? !masked_argument(t, in)
                                       : argument_count(in) == 3 || is_binary_with_immediate(in);
    }
    if (is_constant(in))
        t->values[value].offset = (TPI_CHUNK + t->constant_count++) * t->vector_bytes;
    t->values[value].is_scheduled = true;
    t->order[t->scheduled++] = value;
}

/* In depth-first order most results go straight to their reader, in the accumulator. Taking the
 * deepest argument first keeps few of the others waiting in slots. */
static void schedule(translator *t, int count, tpi_ir_value *stack) {
    for (tpi_ir_value value = 0; value < count; value++) {
        const tpi_ir_instruction *in = &t->instructions[value];
        for (int k = 0; k < argument_count(in); k++) {
            const int32_t depth = t->values[in->arguments[k]].depth + 1;
            if (depth > t->values[value].depth) t->values[value].depth = depth;
        }
        if (tpi_ir_has_value((tpi_ir_op)in->op)) continue;
        stack[0] = value;
        for (int top = 0; top >= 0;) {
            const tpi_ir_value argument = deepest_unscheduled_argument(t, stack[top]);
            if (argument == NO_VALUE) {
                append_to_order(t, stack[top--]);
            } else {
                stack[++top] = argument;
            }
        }
    }
}

static bool has_all_lanes(const translator *t, const tpi_ir_access *access) {
    return access->lanes * access->lane_bytes == t->vector_bytes;
}

/* An access that neither widens nor narrows moves bytes, as one of i32 does. */
static int form_of_access(const tpi_ir_access *access) {
    const bool moves_bytes = tpi_ir_element_bytes(access->element) == access->lane_bytes;
    return moves_bytes ? TPI_IR_I32 : access->element;
}

/* A load of a plain vector needs no instruction. Its readers take it from memory, which no store of
 * the program changes. */
static int form_of_operand(const translator *t, tpi_ir_value value) {
    const tpi_ir_instruction *in = &t->instructions[value];
    if (is_constant(in)) return TPI_IN_CONSTANT;
    const bool is_plain = in->op == TPI_IR_load && has_all_lanes(t, &in->access) &&
                          form_of_access(&in->access) == TPI_IR_I32;
    return is_plain && !t->values[value].needs_scratch ? TPI_IN_MEMORY : TPI_IN_SLOT;
}

static tpi_bytecode_instruction *emit(translator *t, int op, int form) {
    t->next->opcode = TPI_OPCODE(op, form);
    return t->next++;
}

static tpi_bytecode_operand in_scratch(const translator *t, tpi_ir_value value) {
    return (tpi_bytecode_operand){t->values[value].offset,
                                  is_constant(&t->instructions[value]) ? 0 : t->vector_bytes};
}

static void emit_with_operand(translator *t, int op, bool is_reversed, tpi_ir_value operand) {
    const int form = form_of_operand(t, operand);
    tpi_bytecode_instruction *out = emit(t, op, form + (is_reversed ? TPI_REVERSED : 0));
    if (form == TPI_IN_MEMORY) {
        out->accesses[0] = t->instructions[operand].access;
    } else {
        out->operands[0] = in_scratch(t, operand);
    }
}

/* The accumulator is about to change, so its value goes to a slot if that is its only copy. */
static void save_accumulator(translator *t) {
    if (t->accumulator == NO_VALUE || form_of_operand(t, t->accumulator) != TPI_IN_SLOT) return;
    value_state *held = &t->values[t->accumulator];
    if (!held->uses_left || held->offset) return;
    if (t->free_count) {
        held->offset = t->free_slots[--t->free_count];
    } else {
        held->offset = t->slots_end;
        t->slots_end += TPI_CHUNK * t->vector_bytes;
    }
    emit_with_operand(t, TPI_BC_spill, false, t->accumulator);
}

static void count_use(translator *t, tpi_ir_value value) {
    value_state *used = &t->values[value];
    if (--used->uses_left == 0 && used->offset && form_of_operand(t, value) == TPI_IN_SLOT)
        t->free_slots[t->free_count++] = used->offset;
}

static void use_in_accumulator(translator *t, tpi_ir_value value) {
    if (t->accumulator != value) {
        save_accumulator(t);
        emit_with_operand(t, TPI_BC_move, false, value);
        t->accumulator = value;
    }
    count_use(t, value);
}

static void translate_read(translator *t, const tpi_ir_instruction *in) {
    const tpi_ir_access *access = &in->access;
    int op = in->op, form = op == TPI_IR_load ? form_of_access(access) : access->element;
    if (op == TPI_IR_load && !has_all_lanes(t, access)) {
        op = TPI_BC_load_part, form = 0;
    } else if (access->lane_bytes == 2 && form != TPI_IR_I32) {
        op = TPI_BC_widen_to_16;
    }
    save_accumulator(t);
    emit(t, op, form)->accesses[0] = *access;
}

static void translate_store(translator *t, const tpi_ir_instruction *in) {
    use_in_accumulator(t, in->arguments[0]);
    if (has_all_lanes(t, &in->access)) {
        const int form = form_of_access(&in->access);
        const bool has_halves = in->access.lane_bytes == 2 && form != TPI_IR_I32;
        emit(t, has_halves ? TPI_BC_narrow_from_16 : TPI_IR_store, has_halves ? 0 : form)
            ->accesses[0] = in->access;
    } else {
        emit(t, TPI_BC_store_part, 0)->accesses[0] = in->access;
    }
}

/* A prefetch must get ahead of the chunk's last iteration, which runs with the first. */
static void translate_prefetch(translator *t, tpi_ir_access access) {
    access.offset += (TPI_CHUNK - 1) * (t->program->width * t->program->steps[access.cursor]);
    emit(t, TPI_IR_prefetch, 0)->accesses[0] = access;
}

static tpi_bytecode_instruction *emit_with_pair(translator *t, int op, int form, tpi_ir_value a,
                                                tpi_ir_value b) {
    tpi_bytecode_instruction *out = emit(t, op, form);
    out->operands[0] = in_scratch(t, a);
    out->operands[1] = in_scratch(t, b);
    return out;
}

static bool is_symmetric(tpi_ir_condition condition) {
    return condition == TPI_IF_EQ_F32 || condition == TPI_IF_EQ_F64 ||
           tpi_ir_is_unordered(condition) || condition == TPI_IF_EQ_I32 ||
           condition == TPI_IF_EQ_I64;
}

/* The check that follows a maximum leaves that in the accumulator. */
static bool is_nan_check(const translator *t, const tpi_ir_instruction *in) {
    return in->condition == TPI_IF_UNORDERED_F32 && masked_argument(t, in) == 3 &&
           in->arguments[3] == t->accumulator &&
           (form_of_operand(t, in->arguments[0]) == TPI_IN_MEMORY) ==
               (form_of_operand(t, in->arguments[1]) == TPI_IN_MEMORY);
}

/* The argument that the accumulator gives. */
static int choose_held(const translator *t, const tpi_ir_instruction *in) {
    int count = argument_count(in), held = 0;
    if (in->op == TPI_IR_select) {
        if (is_nan_check(t, in)) return 3;
        if (masked_argument(t, in)) {
            count = 2;
        } else {
            held = 3;
        }
    }
    for (int k = 0; k < count; k++) {
        if (in->arguments[k] == t->accumulator) held = k;
    }
    return held;
}

static void emit_select(translator *t, const tpi_ir_instruction *in, int held) {
    const tpi_ir_value *arguments = in->arguments, a = arguments[0], b = arguments[1];
    const int masked = masked_argument(t, in);
    if (held < 2) {
        const bool is_reversed = held && !is_symmetric((tpi_ir_condition)in->condition);
        emit_with_operand(t, TPI_BC_compare + in->condition, is_reversed, held ? a : b);
        if (masked) {
            emit_with_operand(t, masked == 2 ? TPI_IR_and_bits : TPI_IR_or_bits, false,
                              arguments[masked]);
        } else {
            emit_with_pair(t, TPI_BC_blend, 0, arguments[2], arguments[3]);
        }
    } else if (!masked) {
        emit_with_pair(t, TPI_BC_select + in->condition, held == 3 ? TPI_REVERSED : 0, a, b)
            ->operands[2] = in_scratch(t, arguments[held == 3 ? 2 : 3]);
    } else if (form_of_operand(t, a) == TPI_IN_MEMORY) {
        tpi_bytecode_instruction *out = emit(t, TPI_BC_mark_unordered, TPI_IN_MEMORY);
        out->accesses[0] = t->instructions[a].access, out->accesses[1] = t->instructions[b].access;
    } else {
        emit_with_pair(t, TPI_BC_mark_unordered, TPI_IN_SLOT, a, b);
    }
}

static void translate_arithmetic(translator *t, const tpi_ir_instruction *in) {
    const tpi_ir_value *arguments = in->arguments;
    const int count = argument_count(in), held = choose_held(t, in);
    use_in_accumulator(t, arguments[held]);
    save_accumulator(t);
    const tpi_ir_value other = arguments[held == 0];
    if (in->op == TPI_IR_select) {
        emit_select(t, in, held);
    } else if (count == 3) {
        const int form = !tpi_ir_ops[in->op].commutes ? held : held == 2 ? TPI_REVERSED : 0;
        emit_with_pair(t, in->op, form, other, arguments[held == 2 ? 1 : 2]);
    } else if (is_binary_with_immediate(in)) {
        tpi_bytecode_instruction *out = emit(t, in->op, held ? TPI_REVERSED : 0);
        out->operands[0] = in_scratch(t, other);
        out->operands[1].offset = (int32_t)in->immediate;
    } else if (is_unzip(in)) {
        const int op = in->op == TPI_IR_even_runs ? TPI_BC_even_runs : TPI_BC_odd_runs;
        emit_with_operand(t, op + (int)in->immediate / 8, held, other);
    } else if (count == 2) {
        emit_with_operand(t, in->op, held && !tpi_ir_ops[in->op].commutes, other);
    } else if (in->op == TPI_IR_f32_to_f64 || in->op == TPI_IR_s32_to_f64) {
        emit(t, in->op, (int)in->immediate);
    } else {
        emit(t, in->op, 0)->shift = (int32_t)in->immediate;
    }
    for (int k = 0; k < count; k++) {
        if (k != held) count_use(t, arguments[k]);
    }
}

static void translate(translator *t) {
    t->slots_end = (TPI_CHUNK + t->constant_count) * t->vector_bytes;
    for (int i = 0; i < t->scheduled; i++) {
        const tpi_ir_value value = t->order[i];
        const tpi_ir_instruction *in = &t->instructions[value];
        t->values[value].uses_left = t->values[value].uses;
        if (form_of_operand(t, value) != TPI_IN_SLOT) continue;
        if (in->op == TPI_IR_prefetch) {
            translate_prefetch(t, in->access);
        } else if (in->op == TPI_IR_store) {
            translate_store(t, in);
        } else {
            (argument_count(in) ? translate_arithmetic : translate_read)(t, in);
            t->accumulator = value;
        }
    }
    emit(t, TPI_BC_end, 0);
}

static tpi_bytecode *assemble(translator *t, tpi_target target, const tpi_program *program,
                              tpi_bytecode_instruction *code) {
    t->next = code;
    translate(t);

    const size_t length = (size_t)(t->next - code), vector_bytes = (size_t)t->vector_bytes;
    const size_t constant_bytes = (size_t)t->constant_count * vector_bytes;
    tpi_bytecode *bytecode =
        tpi_alloc(1, sizeof *bytecode + constant_bytes + length * sizeof *code +
                         (size_t)program->cursor_count * sizeof(int32_t));
    if (!bytecode) return NULL;
    tpi_bytecode_instruction *copy =
        memcpy(bytecode->constants + constant_bytes, code, length * sizeof *code);
    interpreters[target].link(copy);
    int32_t *steps = (int32_t *)(copy + length);
    *bytecode = (tpi_bytecode){
        .run = interpreters[target].run,
        .code = copy,
        .steps = steps,
        .cursor_count = program->cursor_count,
        .width = program->width,
        .scratch_offset = tpi_program_scratch_offset(program),
        .tables_offset = (t->slots_end + TPI_CACHE_LINE - 1) & -TPI_CACHE_LINE,
    };
    for (int i = 0; i < program->cursor_count; i++) steps[i] = program->steps[i];
    for (int i = 0; i < t->scheduled; i++) {
        if (!is_constant(&t->instructions[t->order[i]])) continue;
        const tpi_ir_vector_bytes constant = tpi_ir_bytes_of(program, t->order[i]);
        memcpy(bytecode->constants + (size_t)bytecode->constant_count++ * vector_bytes, &constant,
               vector_bytes);
    }
    return bytecode;
}

tp_status tpi_bytecode_create(tpi_target target, const tpi_program *program,
                              tpi_bytecode **bytecode) {
    *bytecode = NULL;
    const size_t count = (size_t)program->instruction_count + 1;
    translator t = {.program = program,
                    .instructions = program->instructions,
                    .vector_bytes = tpi_ir_features_of(target).vector_bytes,
                    .accumulator = NO_VALUE};
    tpi_bytecode_instruction *code =
        tpi_alloc(count, MAX_EXPANSION * sizeof *code + sizeof *t.values + sizeof *t.order +
                             sizeof *t.free_slots);
    if (!code) return TP_OUT_OF_MEMORY;
    t.values = (value_state *)(code + MAX_EXPANSION * count);
    t.order = (tpi_ir_value *)(t.values + count);
    t.free_slots = t.order + count;
    schedule(&t, program->instruction_count, t.free_slots);
    *bytecode = assemble(&t, target, program, code);
    tpi_free(code);
    return *bytecode ? TP_OK : TP_OUT_OF_MEMORY;
}

int64_t tpi_bytecode_scratch_bytes(const tpi_bytecode *bytecode) {
    return bytecode->tables_offset + bytecode->cursor_count * (int64_t)sizeof(tpi_offset_table);
}

void tpi_bytecode_run(const tpi_bytecode *bytecode, tpi_program_call *call) {
    bytecode->run(bytecode, call);
}
