/* Each instruction goes to the outermost of three blocks in which its value is known:
 *
 *     the call's block        constants, and what depends on them alone
 *     for each plane and row
 *         the row's block     reads through cursors of step 0, and what depends on those
 *         for each column
 *             the body
 *
 * Where iterations are interleaved, a loop over that longer body takes all the columns that it can,
 * and leaves the rest to the plain one.
 *
 * A hoisted value that the body uses is resident if it has a register to itself. The other
 * registers are allocated block by block, in one pass that evicts by furthest next use. Between
 * blocks they hold nothing. */
#include "src/kernels/codegen/generate.h"

#include <string.h>

#include "src/base/status.h"
#include "src/kernels/codegen/interleave.h"

enum { NONE = -1, NEVER = INT32_MAX, MAX_REGISTERS = 32, ENTRY_ALIGNMENT = 16 };

/* An access in the body counts for this many in the row's block. */
enum { BODY_WEIGHT = 4 };

typedef enum { CALL_BLOCK, ROW_BLOCK, BODY, INTERLEAVED_BODY, BLOCKS } block;

typedef struct {
    int32_t next_use;                     /* in the current block, or NEVER */
    int32_t later_uses[TPI_IR_ARGUMENTS]; /* each argument's next use after this instruction */
    int32_t slot;                         /* in scratch, or NONE; a constant's offset in the pool */
    tpi_ir_value next, previous;          /* in its block, or NONE */
    int reg;
    uint8_t block;
    bool is_rematerialized; /* it is loaded where it is used, and never spilled */
    bool is_live_out;       /* a later block uses it */
    bool is_resident;
} value_state;

typedef struct {
    int reg;
    bool is_used;
    /* Its register moves along the row. Any other cursor stays at the row's start, in its register
     * or else in the call's `spare`. */
    bool is_bumped;
} cursor_state;

typedef struct {
    tpi_assembly *code;
    const tpi_backend *backend;
    const tpi_program *program;
    int interleaved_iterations;
    tpi_ir_value first_interleaved; /* of the program's instructions */
    value_state *values;
    tpi_ir_value first[BLOCKS], last[BLOCKS]; /* of each block, or NONE */
    cursor_state *cursors; /* the constant pool is one more, after the program's */
    int32_t *weights;      /* of the values or the cursors that compete for registers */
    int64_t pool;          /* its place in the code */
    bool has_nontemporal, is_nontemporal;

    uint32_t generals; /* all that the function uses */
    int column, last_column, rows_left, temporary;
    int cursor_in_temporary;

    uint32_t vectors; /* all that the function uses */
    uint32_t working; /* those of no resident */
    uint32_t vacant;  /* those of `working` that hold nothing */
    tpi_ir_value value_in[MAX_REGISTERS];
    int32_t *free_slots;
    int32_t free_slot_count, slot_count;
    const tpi_ir_instruction *last_select;
} generator;

static int max(int a, int b) { return a > b ? a : b; }
static uint32_t bit(int reg) { return UINT32_C(1) << reg; }

static const tpi_ir_instruction *instruction_of(const generator *g, tpi_ir_value value) {
    return &g->program->instructions[value];
}

static int arity(const tpi_ir_instruction *in) { return tpi_ir_ops[in->op].arguments; }

static bool is_constant(const tpi_ir_instruction *in) {
    return tpi_ir_is_constant((tpi_ir_op)in->op);
}

static bool is_repeated_argument(const tpi_ir_instruction *in, int k) {
    for (int earlier = 0; earlier < k; earlier++) {
        if (in->arguments[earlier] == in->arguments[k]) return true;
    }
    return false;
}

static bool has_all_lanes(const generator *g, const tpi_ir_access *access) {
    return access->lanes * access->lane_bytes == g->backend->features.vector_bytes;
}

/* ---- Analysis ---- */

/* Other reads may take several instructions, and are cheaper to spill. */
static bool is_one_load(const generator *g, const tpi_ir_instruction *in) {
    return is_constant(in) || (in->op == TPI_IR_load && has_all_lanes(g, &in->access)) ||
           (in->op == TPI_IR_broadcast && in->access.element == TPI_IR_I32);
}

static void assign_blocks(generator *g) {
    for (int b = 0; b < BLOCKS; b++) g->first[b] = g->last[b] = NONE;
    for (tpi_ir_value i = 0; i < g->program->instruction_count; i++) {
        const tpi_ir_instruction *in = instruction_of(g, i);
        int own_block = i >= g->first_interleaved              ? INTERLEAVED_BODY
                        : tpi_is_per_column(g->program, in)    ? BODY
                        : tpi_ir_has_access((tpi_ir_op)in->op) ? ROW_BLOCK
                                                               : CALL_BLOCK;
        for (int k = 0; k < arity(in); k++)
            own_block = max(own_block, g->values[in->arguments[k]].block);
        for (int k = 0; k < arity(in); k++) {
            value_state *argument = &g->values[in->arguments[k]];
            if (argument->block == own_block) continue;
            argument->is_live_out = true;
            if (own_block == BODY) g->weights[in->arguments[k]]++;
        }
        g->values[i] = (value_state){.next_use = NEVER,
                                     .slot = NONE,
                                     .next = NONE,
                                     .previous = g->last[own_block],
                                     .reg = TPI_NO_REGISTER,
                                     .block = (uint8_t)own_block,
                                     .is_rematerialized = is_one_load(g, in)};
        *(g->last[own_block] == NONE ? &g->first[own_block] : &g->values[g->last[own_block]].next) =
            i;
        g->last[own_block] = i;
        g->has_nontemporal |= in->op == TPI_IR_store && in->access.is_nontemporal;
    }
}

/* A forward pass that follows `later_uses` leaves each `next_use` at NEVER again. */
static void find_next_uses(generator *g, block which) {
    for (tpi_ir_value i = g->last[which]; i != NONE; i = g->values[i].previous) {
        const tpi_ir_instruction *in = instruction_of(g, i);
        for (int k = 0; k < arity(in); k++)
            g->values[i].later_uses[k] = g->values[in->arguments[k]].next_use;
        for (int k = 0; k < arity(in); k++) g->values[in->arguments[k]].next_use = i;
    }
}

/* The most registers that the body needs at once, if all hoisted values are resident or none is. */
typedef struct {
    int with_residents, without_residents;
} pressure;

static pressure measure_body(generator *g) {
    pressure peak = {0};
    int live = 0;
    const block body = g->interleaved_iterations > 1 ? INTERLEAVED_BODY : BODY;
    find_next_uses(g, body);
    for (tpi_ir_value i = g->first[body]; i != NONE; i = g->values[i].next) {
        value_state *value = &g->values[i];
        if (value->is_rematerialized) continue;
        const tpi_ir_instruction *in = instruction_of(g, i);
        int hoisted = 0, dying = 0;
        for (int k = 0; k < arity(in); k++) {
            if (is_repeated_argument(in, k)) continue;
            value_state *argument = &g->values[in->arguments[k]];
            argument->next_use = value->later_uses[k];
            if (argument->block != body) {
                hoisted++;
                continue;
            }
            /* Any register will do to mark it as loaded. */
            live += argument->is_rematerialized && argument->reg == TPI_NO_REGISTER;
            dying += argument->next_use == NEVER;
            argument->reg = argument->next_use == NEVER ? TPI_NO_REGISTER : 0;
        }
        const int after = live - dying + (value->next_use != NEVER);
        peak.with_residents = max(peak.with_residents, max(live, after));
        peak.without_residents = max(peak.without_residents, max(live + hoisted, after));
        live = after;
    }
    return peak;
}

/* ---- Registers for the whole function ---- */

/* Clears the greatest weight and returns its index, or NONE if all are 0. */
static int take_heaviest(int32_t *weights, int count) {
    int heaviest = NONE;
    int32_t greatest = 0;
    for (int i = 0; i < count; i++) {
        if (weights[i] > greatest) greatest = weights[heaviest = i];
    }
    if (heaviest != NONE) weights[heaviest] = 0;
    return heaviest;
}

static int take_register(uint32_t *available, uint32_t saved) {
    const int reg = __builtin_ctz(*available & ~saved ? *available & ~saved : *available);
    *available &= ~bit(reg);
    return reg;
}

static void assign_vectors(generator *g) {
    const uint32_t all = g->backend->vector_registers;
    const int count = g->program->instruction_count, total = __builtin_popcount(all);
    const uint32_t saved = g->backend->saved_vector;
    int hoisted = 0;
    for (tpi_ir_value i = 0; i < count; i++) hoisted += g->weights[i] > 0;
    const pressure peak = measure_body(g);
    /* An instruction of any block may need a register for each argument. */
    const int working =
        max(TPI_IR_ARGUMENTS,
            peak.with_residents + hoisted <= total ? peak.with_residents : peak.without_residents);
    uint32_t available = all;
    for (int n = 0; n < working && available; n++)
        g->working |= bit(take_register(&available, saved));
    for (; hoisted > 0 && available; hoisted--) {
        value_state *value = &g->values[take_heaviest(g->weights, count)];
        value->is_resident = true;
        value->reg = take_register(&available, saved);
    }
    g->working |= available & ~saved;
    g->vectors = all & ~(available & saved);
}

static int cursor_of(const generator *g, const tpi_ir_instruction *in) {
    return is_constant(in) ? g->program->cursor_count : in->access.cursor;
}

/* A cursor with no register costs a load for each run of accesses, so runs are its weight. */
static void weigh_cursors(generator *g) {
    static const int32_t weights[BLOCKS] = {[ROW_BLOCK] = 1, [BODY] = BODY_WEIGHT};
    int previous[BLOCKS] = {NONE, NONE, NONE, NONE};
    memset(g->weights, 0, ((size_t)g->program->cursor_count + 1) * sizeof *g->weights);
    for (tpi_ir_value i = 0; i < g->program->instruction_count; i++) {
        const value_state *value = &g->values[i];
        if (value->is_rematerialized && !value->is_resident) continue;
        const tpi_ir_instruction *in = instruction_of(g, i);
        for (int k = 0; k <= arity(in); k++) {
            const tpi_ir_value read = k < arity(in) ? in->arguments[k] : i;
            const value_state *state = &g->values[read];
            const bool reads_here =
                read == i ? state->is_rematerialized || tpi_ir_has_access((tpi_ir_op)in->op)
                          : state->is_rematerialized && !state->is_resident;
            if (!reads_here) continue;
            const int cursor = cursor_of(g, instruction_of(g, read));
            g->cursors[cursor].is_used = true;
            if (cursor != previous[value->block]) g->weights[cursor] += weights[value->block];
            previous[value->block] = cursor;
        }
    }
}

static bool is_scale(const generator *g, int32_t step) {
    return g->backend->has_scaled_index && (step == 1 || step == 2 || step == 4 || step == 8);
}

static int32_t step_of(const generator *g, int cursor) {
    return cursor < g->program->cursor_count ? g->program->steps[cursor] : 0;
}

static void assign_generals(generator *g) {
    const int count = g->program->cursor_count + 1;
    const uint32_t saved = g->backend->saved_general;
    uint32_t available = g->backend->general_registers;
    g->temporary = take_register(&available, saved);
    g->column = take_register(&available, saved);
    g->last_column = take_register(&available, saved);
    g->rows_left = take_register(&available, saved);
    for (int c = 0; c < count; c++) g->cursors[c].reg = TPI_NO_REGISTER;
    weigh_cursors(g);
    while (available) {
        const int c = take_heaviest(g->weights, count);
        if (c == NONE) break;
        g->cursors[c].reg = take_register(&available, saved);
        g->cursors[c].is_bumped = step_of(g, c) != 0 && !is_scale(g, step_of(g, c));
    }
    g->generals = g->backend->general_registers & ~available;
}

/* ---- Addresses ---- */

#define CALL_FIELD(field) ((int32_t)offsetof(tpi_program_call, field))
#define CURSOR_FIELD(cursor, field)                                                                \
    (CALL_FIELD(cursors) + (cursor) * (int32_t)sizeof(tpi_cursor) +                                \
     (int32_t)offsetof(tpi_cursor, field))

static void scalar(generator *g, tpi_scalar_op op, int to, int from, int32_t number) {
    g->backend->scalar(g->code, op, to, from, number);
}

static void with_call(generator *g, tpi_scalar_op op, int reg, int32_t field) {
    scalar(g, op, reg, g->backend->call_register, field);
}

static void load_cursor_to_temporary(generator *g, int cursor) {
    const int32_t step = step_of(g, cursor);
    if (cursor == g->program->cursor_count) {
        g->backend->address_of(g->code, g->temporary, g->pool);
    } else if (step == 0 || is_scale(g, step)) {
        with_call(g, TPI_SCALAR_LOAD, g->temporary, CURSOR_FIELD(cursor, spare));
    } else {
        scalar(g, TPI_SCALAR_MUL_NUMBER, g->temporary, g->column, step);
        with_call(g, TPI_SCALAR_ADD_FROM_MEMORY, g->temporary, CURSOR_FIELD(cursor, spare));
    }
    g->cursor_in_temporary = cursor;
}

/* The address lasts until the next one is asked for. */
static tpi_address cursor_address(generator *g, int cursor, int32_t offset) {
    tpi_address address = {g->cursors[cursor].reg, TPI_NO_REGISTER, 1, offset};
    if (address.base == TPI_NO_REGISTER) {
        if (g->cursor_in_temporary != cursor) load_cursor_to_temporary(g, cursor);
        address.base = g->temporary;
    }
    if (is_scale(g, step_of(g, cursor))) {
        address.index = g->column;
        address.scale = step_of(g, cursor);
    }
    return address;
}

/* Where a value is that has no register. */
static tpi_address value_address(generator *g, tpi_ir_value value) {
    const tpi_ir_instruction *in = instruction_of(g, value);
    const int32_t slot = g->values[value].slot;
    if (is_constant(in)) return cursor_address(g, cursor_of(g, in), slot);
    if (g->values[value].is_rematerialized)
        return cursor_address(g, in->access.cursor, in->access.offset);
    const int64_t offset =
        tpi_program_scratch_offset(g->program) + (int64_t)slot * g->backend->features.vector_bytes;
    return (tpi_address){g->backend->call_register, TPI_NO_REGISTER, 1, (int32_t)offset};
}

/* ---- Registers within a block ---- */

static void access_slot(generator *g, tpi_ir_op op, tpi_ir_value value) {
    const tpi_ir_access whole = {.element = TPI_IR_I32,
                                 .lane_bytes = 4,
                                 .lanes = (uint8_t)(g->backend->features.vector_bytes / 4)};
    g->backend->access(g->code, op, &whole, g->values[value].reg, value_address(g, value));
}

static bool is_in_memory(const value_state *value) {
    return value->is_rematerialized || value->slot != NONE;
}

static void spill(generator *g, tpi_ir_value value) {
    g->values[value].slot =
        g->free_slot_count > 0 ? g->free_slots[--g->free_slot_count] : g->slot_count++;
    access_slot(g, TPI_IR_store, value);
}

static void fill(generator *g, tpi_ir_value value) {
    const tpi_ir_instruction *in = instruction_of(g, value);
    const int reg = g->values[value].reg;
    if (in->op == TPI_IR_constant) {
        g->backend->load_constant(g->code, reg, value_address(g, value));
    } else if (g->values[value].is_rematerialized && in->op != TPI_IR_vector) {
        g->backend->access(g->code, (tpi_ir_op)in->op, &in->access, reg, value_address(g, value));
    } else {
        access_slot(g, TPI_IR_load, value);
    }
}

static void occupy(generator *g, int reg, tpi_ir_value value) {
    g->vacant &= ~bit(reg);
    g->value_in[reg] = value;
    g->values[value].reg = reg;
}

static void vacate(generator *g, value_state *value) {
    g->vacant |= bit(value->reg);
    value->reg = TPI_NO_REGISTER;
}

/* Finds a register for instruction `now`, which must be one of `allowed`. */
static int find_register(generator *g, tpi_ir_value now, uint32_t allowed) {
    if (g->vacant & allowed) return __builtin_ctz(g->vacant & allowed);
    int victim = 0;
    int64_t furthest = -1;
    for (uint32_t left = g->working & allowed; left; left &= left - 1) {
        const value_state *value = &g->values[g->value_in[__builtin_ctz(left)]];
        /* A value that needs no store costs half as much to evict. */
        const int64_t distance = (int64_t)(value->next_use - now) * (is_in_memory(value) ? 2 : 1);
        if (distance <= furthest) continue;
        furthest = distance;
        victim = value->reg;
    }
    value_state *value = &g->values[g->value_in[victim]];
    if (!is_in_memory(value)) spill(g, g->value_in[victim]);
    vacate(g, value);
    return victim;
}

/* Frees what a value holds, if the block has no more use for it. */
static void release_if_dead(generator *g, value_state *value) {
    if (value->next_use != NEVER || value->is_resident) return;
    if (value->reg != TPI_NO_REGISTER) vacate(g, value);
    if (value->is_rematerialized || value->is_live_out || value->slot == NONE) return;
    g->free_slots[g->free_slot_count++] = value->slot;
    value->slot = NONE;
}

static bool can_be_memory_argument(const generator *g, tpi_ir_value value) {
    const tpi_ir_instruction *in = instruction_of(g, value);
    if (!g->values[value].is_rematerialized || in->op == TPI_IR_vector) return true;
    if (in->op == TPI_IR_constant)
        return g->backend->constant_bytes == g->backend->features.vector_bytes;
    return in->op == TPI_IR_load && !g->backend->needs_aligned_arguments &&
           tpi_ir_element_bytes(in->access.element) == in->access.lane_bytes;
}

/* The argument to leave in memory, or NONE. One that is used again is better in a register, if one
 * is vacant. */
static int choose_memory_argument(const generator *g, tpi_ir_value i) {
    const tpi_ir_instruction *in = instruction_of(g, i);
    if (!g->backend->memory_arguments) return NONE;
    for (int k = arity(in) - 1; k >= 0; k--) {
        const tpi_ir_value argument = in->arguments[k];
        if (g->values[argument].reg != TPI_NO_REGISTER) continue;
        if (g->values[i].later_uses[k] != NEVER && g->vacant) continue;
        int uses = 0;
        for (int other = 0; other < arity(in); other++) uses += in->arguments[other] == argument;
        if (uses == 1 && g->backend->memory_arguments((tpi_ir_op)in->op) >> k & 1 &&
            can_be_memory_argument(g, argument))
            return k;
    }
    return NONE;
}

/* Brings the arguments into registers, and returns the set of those. */
static uint32_t load_arguments(generator *g, tpi_ir_value i, tpi_vector_op *op) {
    const tpi_ir_instruction *in = op->instruction;
    const int in_memory = choose_memory_argument(g, i);
    uint32_t taken = 0;
    for (int k = 0; k < arity(in); k++) {
        const int reg = g->values[in->arguments[k]].reg;
        if (reg != TPI_NO_REGISTER) taken |= bit(reg);
    }
    for (int k = 0; k < arity(in); k++) {
        const tpi_ir_value argument = in->arguments[k];
        if (g->values[argument].reg == TPI_NO_REGISTER && k != in_memory) {
            occupy(g, find_register(g, i, ~taken), argument);
            taken |= bit(g->values[argument].reg);
            fill(g, argument);
        }
        op->arguments[k] = g->values[argument].reg;
        if (instruction_of(g, argument)->op == TPI_IR_constant)
            op->constants[k] = &instruction_of(g, argument)->immediate;
    }
    if (in_memory != NONE) op->address = value_address(g, in->arguments[in_memory]);
    return taken;
}

/* An instruction that overwrites an argument needs no move if that argument dies. With the result
 * in any other argument's register, it may need two. */
static int choose_result(generator *g, tpi_ir_value i, const tpi_vector_op *op, uint32_t taken) {
    const tpi_ir_instruction *in = op->instruction;
    const int overwritten[] = {arity(in) > 2 ? arity(in) - 1 : 0, 0, 1};
    const bool overwrites_either =
        tpi_ir_ops[in->op].commutes && !(arity(in) == 3 && g->backend->fma_overwrites_only_addend);
    /* A lookup2 overwrites its indices or its first table. */
    const int choices = overwrites_either                                ? 3
                        : arity(in) == 3 && !tpi_ir_ops[in->op].commutes ? 2
                                                                         : arity(in) > 0;
    for (int n = 0; n < choices; n++) {
        const int reg = op->arguments[overwritten[n]];
        if (reg != TPI_NO_REGISTER && g->vacant & bit(reg)) return reg;
    }
    return find_register(g, i, g->vacant & ~taken ? ~taken : UINT32_MAX);
}

static void emit_instruction(generator *g, tpi_ir_value i) {
    const tpi_ir_instruction *in = instruction_of(g, i);
    const bool has_value = tpi_ir_has_value((tpi_ir_op)in->op);
    value_state *value = &g->values[i];
    tpi_vector_op op = {.instruction = in};
    const uint32_t taken = load_arguments(g, i, &op);
    for (int k = 0; k < arity(in); k++) {
        g->values[in->arguments[k]].next_use = value->later_uses[k];
        /* The spill that makes room for the result must not take the slot of an argument that is
         * yet to be read, so that argument is released last. */
        if (op.arguments[k] != TPI_NO_REGISTER) release_if_dead(g, &g->values[in->arguments[k]]);
    }
    if (has_value && !value->is_resident) occupy(g, choose_result(g, i, &op, taken), i);
    op.result = value->reg;

    if (tpi_ir_has_access((tpi_ir_op)in->op)) {
        tpi_ir_access access = in->access;
        access.is_nontemporal &= g->is_nontemporal;
        g->backend->access(g->code, (tpi_ir_op)in->op, &access,
                           has_value ? op.result : op.arguments[0],
                           cursor_address(g, access.cursor, access.offset));
    } else {
        if (in->op == TPI_IR_select) {
            op.repeats_condition = g->last_select && tpi_same_condition(g->last_select, in);
            g->last_select = in;
        }
        g->backend->compute(g->code, &op);
    }

    for (int k = 0; k < arity(in); k++) {
        if (op.arguments[k] == TPI_NO_REGISTER) release_if_dead(g, &g->values[in->arguments[k]]);
    }
    if (value->is_live_out && !value->is_resident) spill(g, i);
    release_if_dead(g, value);
}

static void emit_block(generator *g, block which) {
    g->vacant = g->working;
    g->cursor_in_temporary = NONE;
    g->last_select = NULL;
    find_next_uses(g, which);
    for (tpi_ir_value i = g->first[which]; i != NONE; i = g->values[i].next) {
        const value_state *value = &g->values[i];
        if (!value->is_rematerialized) {
            emit_instruction(g, i);
        } else if (value->is_resident) {
            fill(g, i);
        }
    }
}

/* ---- Loops ---- */

static int64_t jump(generator *g, tpi_jump_if condition, int a, int b) {
    return g->backend->jump(g->code, condition, a, b);
}

static void aim(generator *g, int64_t jump, int64_t target) {
    if (!g->code->has_failed && g->code->size - g->pool <= TPI_MAX_FUNCTION_BYTES)
        g->backend->set_target(g->code, jump, target);
}

static void add_in_call(generator *g, int32_t to, int32_t from) {
    with_call(g, TPI_SCALAR_LOAD, g->temporary, to);
    with_call(g, TPI_SCALAR_ADD_FROM_MEMORY, g->temporary, from);
    with_call(g, TPI_SCALAR_STORE, g->temporary, to);
}

/* A bumped cursor ends each row counts[0] columns on, which its stride is made to undo. Returns
 * whether there is such a cursor. */
static bool begin_call(generator *g) {
    const int pool = g->cursors[g->program->cursor_count].reg;
    bool has_bumped = false;
    if (pool != TPI_NO_REGISTER) g->backend->address_of(g->code, pool, g->pool);
    with_call(g, TPI_SCALAR_LOAD, g->last_column, CALL_FIELD(counts[0]));
    for (int c = 0; c < g->program->cursor_count; c++) {
        if (!g->cursors[c].is_bumped) continue;
        has_bumped = true;
        scalar(g, TPI_SCALAR_MUL_NUMBER, g->temporary, g->last_column, -step_of(g, c));
        with_call(g, TPI_SCALAR_ADD_FROM_MEMORY, g->temporary, CURSOR_FIELD(c, strides[0]));
        with_call(g, TPI_SCALAR_STORE, g->temporary, CURSOR_FIELD(c, strides[0]));
    }
    scalar(g, TPI_SCALAR_ADD_NUMBER, g->last_column, g->last_column, -g->program->width);
    scalar(g, TPI_SCALAR_SET, g->column, TPI_NO_REGISTER, 0);
    return has_bumped;
}

static void begin_plane(generator *g) {
    for (int c = 0; c < g->program->cursor_count; c++) {
        if (g->cursors[c].reg != TPI_NO_REGISTER) {
            with_call(g, TPI_SCALAR_LOAD, g->cursors[c].reg, CURSOR_FIELD(c, at));
        } else if (g->cursors[c].is_used) {
            with_call(g, TPI_SCALAR_LOAD, g->temporary, CURSOR_FIELD(c, at));
            with_call(g, TPI_SCALAR_STORE, g->temporary, CURSOR_FIELD(c, spare));
        }
    }
    with_call(g, TPI_SCALAR_LOAD, g->rows_left, CALL_FIELD(counts[1]));
}

static void advance(generator *g, int columns) {
    for (int c = 0; c < g->program->cursor_count; c++) {
        const int reg = g->cursors[c].reg;
        if (g->cursors[c].is_bumped)
            scalar(g, TPI_SCALAR_ADD_NUMBER, reg, reg, columns * step_of(g, c));
    }
    scalar(g, TPI_SCALAR_ADD_NUMBER, g->column, g->column, columns);
}

/* Moves the bumped cursors back to the last column, from the iteration after the one whose column
 * is in the temporary. */
static void rewind_to_last_column(generator *g) {
    scalar(g, TPI_SCALAR_MUL_NUMBER, g->temporary, g->temporary, -1);
    scalar(g, TPI_SCALAR_ADD, g->temporary, g->last_column, 0);
    scalar(g, TPI_SCALAR_ADD_NUMBER, g->temporary, g->temporary, -g->program->width);
    int32_t step = 0;
    for (int c = 0; c < g->program->cursor_count; c++) {
        if (!g->cursors[c].is_bumped) continue;
        if (step != step_of(g, c))
            scalar(g, TPI_SCALAR_MUL_NUMBER, g->column, g->temporary, step_of(g, c));
        step = step_of(g, c);
        scalar(g, TPI_SCALAR_ADD, g->cursors[c].reg, g->column, 0);
    }
    scalar(g, TPI_SCALAR_ADD_NUMBER, g->column, g->last_column, 0);
}

static void next_row(generator *g) {
    for (int c = 0; c < g->program->cursor_count; c++) {
        if (g->cursors[c].reg != TPI_NO_REGISTER) {
            with_call(g, TPI_SCALAR_ADD_FROM_MEMORY, g->cursors[c].reg,
                      CURSOR_FIELD(c, strides[0]));
        } else if (g->cursors[c].is_used) {
            add_in_call(g, CURSOR_FIELD(c, spare), CURSOR_FIELD(c, strides[0]));
        }
    }
    scalar(g, TPI_SCALAR_SET, g->column, TPI_NO_REGISTER, 0);
    scalar(g, TPI_SCALAR_ADD_NUMBER, g->rows_left, g->rows_left, -1);
}

/* The temporary has the number of planes that are left. */
static void next_plane(generator *g) {
    with_call(g, TPI_SCALAR_STORE, g->temporary, CALL_FIELD(counts[2]));
    for (int c = 0; c < g->program->cursor_count; c++) {
        if (g->cursors[c].is_used) add_in_call(g, CURSOR_FIELD(c, at), CURSOR_FIELD(c, strides[1]));
    }
}

/* Compares the column of the interleaved body's last iteration with the row's last. */
static int64_t jump_if_interleaved(generator *g, tpi_jump_if condition) {
    scalar(g, TPI_SCALAR_ADD_NUMBER, g->temporary, g->column,
           (g->interleaved_iterations - 1) * g->program->width);
    return jump(g, condition, g->temporary, g->last_column);
}

/* Runs the row's whole iterations, and returns the place of the plain body. */
static int64_t emit_columns(generator *g) {
    const bool interleaves = g->interleaved_iterations > 1;
    int64_t to_end = 0;
    if (interleaves) {
        const int64_t to_body = jump_if_interleaved(g, TPI_JUMP_GT), interleaved = g->code->size;
        emit_block(g, INTERLEAVED_BODY);
        advance(g, g->interleaved_iterations * g->program->width);
        aim(g, jump_if_interleaved(g, TPI_JUMP_LE), interleaved);
        to_end = jump(g, TPI_JUMP_GT, g->column, g->last_column);
        aim(g, to_body, g->code->size);
    }
    const int64_t body = g->code->size;
    emit_block(g, BODY);
    advance(g, g->program->width);
    aim(g, jump(g, TPI_JUMP_LE, g->column, g->last_column), body);
    if (interleaves) aim(g, to_end, g->code->size);
    return body;
}

/* A jump is taken only to repeat a loop or to skip one. What not every call needs comes after the
 * return. */
static void emit_loops(generator *g, bool has_bumped) {
    const int width = g->program->width;
    const int64_t plane = g->code->size;
    begin_plane(g);
    g->backend->align_loop(g->code);
    const int64_t row = g->code->size;
    emit_block(g, ROW_BLOCK);
    const int64_t body = emit_columns(g);
    int64_t to_overlap = 0;
    if (width > 1) {
        scalar(g, TPI_SCALAR_ADD_NUMBER, g->temporary, g->column, -width);
        if (!has_bumped) scalar(g, TPI_SCALAR_ADD_NUMBER, g->column, g->last_column, 0);
        to_overlap = jump(g, TPI_JUMP_LT, g->temporary, g->last_column);
    }
    next_row(g);
    aim(g, jump(g, TPI_JUMP_GT, g->rows_left, TPI_NO_REGISTER), row);
    with_call(g, TPI_SCALAR_LOAD, g->temporary, CALL_FIELD(counts[2]));
    scalar(g, TPI_SCALAR_ADD_NUMBER, g->temporary, g->temporary, -1);
    const int64_t to_next_plane = jump(g, TPI_JUMP_GT, g->temporary, TPI_NO_REGISTER);
    g->backend->leave(g->code, g->vectors, g->generals);

    aim(g, to_next_plane, g->code->size);
    next_plane(g);
    aim(g, jump(g, TPI_JUMP_ALWAYS, TPI_NO_REGISTER, TPI_NO_REGISTER), plane);
    if (width == 1) return;
    aim(g, to_overlap, has_bumped ? g->code->size : body);
    if (!has_bumped) return;
    rewind_to_last_column(g);
    aim(g, jump(g, TPI_JUMP_ALWAYS, TPI_NO_REGISTER, TPI_NO_REGISTER), body);
}

/* The loops come twice if any store is nontemporal, so that no iteration tests the call's flag. */
static void emit_function(generator *g) {
    g->backend->enter(g->code, g->vectors, g->generals);
    const bool has_bumped = begin_call(g);
    emit_block(g, CALL_BLOCK);
    if (g->has_nontemporal) {
        with_call(g, TPI_SCALAR_LOAD, g->temporary, CALL_FIELD(is_nontemporal));
        const int64_t to_temporal = jump(g, TPI_JUMP_EQ, g->temporary, TPI_NO_REGISTER);
        g->is_nontemporal = true;
        emit_loops(g, has_bumped);
        g->is_nontemporal = false;
        aim(g, to_temporal, g->code->size);
        for (tpi_ir_value i = g->first[ROW_BLOCK]; i != NONE; i = g->values[i].next) {
            value_state *value = &g->values[i];
            if (value->slot == NONE) continue;
            g->free_slots[g->free_slot_count++] = value->slot;
            value->slot = NONE;
        }
    }
    emit_loops(g, has_bumped);
}

static void pad(tpi_assembly *code, int64_t alignment) {
    static const uint8_t zeros[TPI_CACHE_LINE];
    tpi_assembly_put(code, zeros, -code->size & (alignment - 1));
}

static void emit_constants(generator *g, tpi_ir_op op, int bytes) {
    for (tpi_ir_value i = g->first[CALL_BLOCK]; i != NONE; i = g->values[i].next) {
        if (instruction_of(g, i)->op != (int32_t)op) continue;
        const tpi_ir_vector_bytes constant = tpi_ir_bytes_of(g->program, i);
        pad(g->code, bytes);
        g->values[i].slot = (int32_t)(g->code->size - g->pool);
        tpi_assembly_put(g->code, &constant, bytes);
    }
}

/* Short offsets count in units of what is loaded, so the smaller constants come first. */
static void emit_pool(generator *g) {
    const int vector_bytes = g->backend->features.vector_bytes;
    pad(g->code, vector_bytes);
    g->pool = g->code->size;
    emit_constants(g, TPI_IR_constant, g->backend->constant_bytes);
    emit_constants(g, TPI_IR_vector, vector_bytes);
    pad(g->code, ENTRY_ALIGNMENT);
}

static tp_status generate(generator g, tpi_function *function) {
    tpi_assembly *const code = g.code;
    const tpi_program *const program = g.program;
    const size_t values = (size_t)program->instruction_count;
    const size_t cursors = (size_t)program->cursor_count + 1;
    g.values = tpi_alloc(1, values * (sizeof *g.values + sizeof *g.free_slots + sizeof *g.weights) +
                                cursors * (sizeof *g.cursors + sizeof *g.weights));
    if (!g.values) return TP_OUT_OF_MEMORY;
    g.cursors = (cursor_state *)(g.values + values);
    g.free_slots = (int32_t *)(g.cursors + cursors);
    g.weights = g.free_slots + values;

    memset(code->state, 0, sizeof code->state);
    if (g.backend->prepare) g.backend->prepare(code, program);
    assign_blocks(&g);
    assign_vectors(&g);
    assign_generals(&g);
    emit_pool(&g);
    const int64_t entry = code->size;
    emit_function(&g);
    *function =
        (tpi_function){entry, code->size, (int64_t)g.slot_count * g.backend->features.vector_bytes};
    tpi_free(g.values);
    return code->has_failed ? TP_OUT_OF_MEMORY : TP_OK;
}

tp_status tpi_generate(tpi_assembly *code, const tpi_program *program, tpi_function *function) {
    tpi_interleaving interleaving;
    TPI_TRY(tpi_interleave(program, __builtin_popcount(code->backend->vector_registers),
                           &interleaving));
    tpi_program extended = *program;
    if (interleaving.instructions) extended.instructions = interleaving.instructions;
    extended.instruction_count = interleaving.instruction_count;
    const generator g = {.code = code,
                         .backend = code->backend,
                         .program = &extended,
                         .interleaved_iterations = interleaving.iterations,
                         .first_interleaved = program->instruction_count};
    const tp_status status = generate(g, function);
    tpi_free(interleaving.instructions);
    return status;
}
