#include "src/kernels/x86/encode.h"

#include <string.h>

/* These are numbered as in VEX and EVEX. */
enum { PREFIX_00, PREFIX_66, PREFIX_F3, PREFIX_F2 };
enum { MAP_0F = 1, MAP_0F38, MAP_0F3A };

enum { WHOLE = 0, HALF = -1, QUARTER = -2 };
enum { IB = 1, W1 = 2, EVEX_W1 = 4, VEX_ONLY = 8, DIGIT_SHIFT = 4 };
#define DIGIT(n) ((n) << DIGIT_SHIFT)

typedef struct {
    uint8_t prefix, map, opcode;
    int8_t memory;
    uint8_t flags;
} opcode_row;

#define ROW(name, prefix, map, opcode, memory, flags)                                              \
    {PREFIX_##prefix, MAP_##map, opcode, memory, flags},
static const opcode_row rows[] = {TPI_FOR_EACH_X86_VECTOR_OPCODE(ROW)};

/* One instruction's bytes. */
typedef struct {
    uint8_t bytes[15];
    int size;
} encoding;

static void put(encoding *e, int byte) { e->bytes[e->size++] = (uint8_t)byte; }

static void put32(encoding *e, int32_t number) {
    for (int shift = 0; shift < 32; shift += 8) put(e, (int)((uint32_t)number >> shift & 0xff));
}

static void finish(tpi_assembly *code, const encoding *e) {
    tpi_assembly_put(code, e->bytes, e->size);
}

static bool fits_byte(int32_t number) { return number >= INT8_MIN && number <= INT8_MAX; }

/* The bits R, X and B of a REX prefix. EVEX has X for the fifth bit of a register. */
static int register_extensions(int reg, int rm) { return (reg >> 3 & 1) << 2 | rm >> 3; }

static int extensions(int reg, int rm, const tpi_address *address) {
    if (rm != TPI_X86_MEMORY) return register_extensions(reg, rm);
    return register_extensions(reg, address->base) | (address->index >= 8) << 1;
}

static void put_registers(encoding *e, int reg, int rm) {
    put(e, 0xc0 | (reg & 7) << 3 | (rm & 7));
}

/* ModRM, and any SIB and displacement. A short displacement counts units of 1 << `shift` bytes. */
static void put_operands(encoding *e, int reg, int rm, const tpi_address *address, int shift) {
    if (rm != TPI_X86_MEMORY) {
        put_registers(e, reg, rm);
        return;
    }
    const int base = address->base & 7;
    const int32_t offset = address->offset;
    const bool is_short = (offset & ((1 << shift) - 1)) == 0 && fits_byte(offset >> shift);
    /* With rbp or r13, mode 0 would mean no base. With rsp or r12, rm means that a SIB follows. */
    const int mode = offset == 0 && base != TPI_RBP ? 0 : is_short ? 1 : 2;
    const bool has_index = address->index != TPI_NO_REGISTER;
    put(e, mode << 6 | (reg & 7) << 3 | (has_index ? TPI_RSP : base));
    if (has_index) {
        put(e, __builtin_ctz((unsigned)address->scale) << 6 | (address->index & 7) << 3 | base);
    } else if (base == TPI_RSP) {
        put(e, TPI_RSP << 3 | base);
    }
    if (mode == 1) put(e, offset >> shift);
    if (mode == 2) put32(e, offset);
}

/* ---- Vector instructions ---- */

static void put_legacy(encoding *e, const opcode_row *row, int rxb) {
    static const uint8_t prefixes[] = {[PREFIX_66] = 0x66, [PREFIX_F3] = 0xf3, [PREFIX_F2] = 0xf2};
    if (row->prefix != PREFIX_00) put(e, prefixes[row->prefix]);
    if (rxb) put(e, 0x40 | rxb);
    put(e, 0x0f);
    if (row->map != MAP_0F) put(e, row->map == MAP_0F38 ? 0x38 : 0x3a);
}

static void put_vex(encoding *e, const opcode_row *row, int rxb, const tpi_x86_instruction *in) {
    const int w = (row->flags & W1) != 0;
    const int last = (~in->vvvv & 15) << 3 | (in->bytes == TPI_YMM) << 2 | row->prefix;
    if (!w && row->map == MAP_0F && (rxb & 3) == 0) {
        put(e, 0xc5);
        put(e, (~rxb & 4) << 5 | last);
    } else {
        put(e, 0xc4);
        put(e, (~rxb & 7) << 5 | row->map);
        put(e, w << 7 | last);
    }
}

static void put_evex(encoding *e, const opcode_row *row, int rxb, const tpi_x86_instruction *in) {
    const int w = (row->flags & (W1 | EVEX_W1)) != 0;
    put(e, 0x62);
    put(e, (~rxb & 7) << 5 | (~in->reg & 16) | row->map);
    put(e, w << 7 | (~in->vvvv & 15) << 3 | 4 | row->prefix);
    put(e, in->zeroes << 7 | in->bytes / TPI_YMM << 5 | (~in->vvvv & 16) >> 1 | in->mask);
}

void tpi_x86_encode(tpi_assembly *code, const tpi_x86_instruction *instruction) {
    const opcode_row *row = &rows[instruction->opcode];
    const int vector_bytes = code->backend->features.vector_bytes;
    const int reg = instruction->reg | row->flags >> DIGIT_SHIFT;
    const int rxb = extensions(reg, instruction->rm, &instruction->address);
    int unit = 1;
    encoding e = {0};
    if (vector_bytes == TPI_XMM) {
        put_legacy(&e, row, rxb);
    } else if (vector_bytes == TPI_YMM || row->flags & VEX_ONLY) {
        put_vex(&e, row, rxb, instruction);
    } else {
        put_evex(&e, row, rxb, instruction);
        unit = row->memory > 0 ? row->memory : instruction->bytes >> -row->memory;
    }
    put(&e, row->opcode);
    put_operands(&e, reg, instruction->rm, &instruction->address, __builtin_ctz((unsigned)unit));
    if (row->flags & IB) put(&e, instruction->immediate);
    finish(code, &e);
}

void tpi_x86_prefetch(tpi_assembly *code, tpi_address address) {
    enum { T1 = 2 };
    static const opcode_row prefetch = {PREFIX_00, MAP_0F, 0x18, 1, 0};
    encoding e = {0};
    put_legacy(&e, &prefetch, extensions(T1, TPI_X86_MEMORY, &address));
    put(&e, prefetch.opcode);
    put_operands(&e, T1, TPI_X86_MEMORY, &address, 0);
    finish(code, &e);
}

/* ---- General registers and control ---- */

enum {
    ADD = 0x03,
    XOR = 0x33,
    CMP = 0x3b,
    PUSH = 0x50,
    POP = 0x58,
    IMUL_IMMEDIATE = 0x69,
    ADD_IMMEDIATE = 0x81,
    TEST = 0x85,
    MOV_STORE = 0x89,
    MOV = 0x8b,
    LEA = 0x8d,
    RET = 0xc3,
    MOV_IMMEDIATE = 0xc7,
    JMP = 0xe9,
    SHORT_IMMEDIATE = 2, /* turns the opcode of an add or an imul into that with one byte */
    REX_B = 0x41,
    REX_W = 0x48,
};

static encoding with_register(int opcode, int reg, int rm) {
    encoding e = {0};
    put(&e, REX_W | register_extensions(reg, rm));
    put(&e, opcode);
    put_registers(&e, reg, rm);
    return e;
}

static encoding with_memory(int opcode, int reg, int base, int32_t offset) {
    const tpi_address address = {base, TPI_NO_REGISTER, 1, offset};
    encoding e = {0};
    put(&e, REX_W | extensions(reg, TPI_X86_MEMORY, &address));
    put(&e, opcode);
    put_operands(&e, reg, TPI_X86_MEMORY, &address, 0);
    return e;
}

static encoding with_immediate(int opcode, int reg, int rm, int32_t number) {
    const bool is_short = opcode != MOV_IMMEDIATE && fits_byte(number);
    encoding e = with_register(is_short ? opcode | SHORT_IMMEDIATE : opcode, reg, rm);
    if (is_short) {
        put(&e, number);
    } else {
        put32(&e, number);
    }
    return e;
}

static encoding select_scalar(tpi_scalar_op op, int to, int from, int32_t number) {
    switch (op) {
    case TPI_SCALAR_SET:
        return number ? with_immediate(MOV_IMMEDIATE, 0, to, number) : with_register(XOR, to, to);
    case TPI_SCALAR_ADD: return with_register(ADD, to, from);
    case TPI_SCALAR_ADD_NUMBER:
        if (to == from) return with_immediate(ADD_IMMEDIATE, 0, to, number);
        return number ? with_memory(LEA, to, from, number) : with_register(MOV, to, from);
    case TPI_SCALAR_MUL_NUMBER: return with_immediate(IMUL_IMMEDIATE, to, from, number);
    case TPI_SCALAR_LOAD: return with_memory(MOV, to, from, number);
    case TPI_SCALAR_STORE: return with_memory(MOV_STORE, to, from, number);
    case TPI_SCALAR_ADD_FROM_MEMORY: return with_memory(ADD, to, from, number);
    }
    __builtin_unreachable();
}

void tpi_x86_scalar(tpi_assembly *code, tpi_scalar_op op, int to, int from, int32_t number) {
    const encoding e = select_scalar(op, to, from, number);
    finish(code, &e);
}

/* A jump is known by its end, from which its last four bytes count. */
int64_t tpi_x86_jump(tpi_assembly *code, tpi_jump_if condition, int a, int b) {
    static const uint8_t jcc[] = {
        [TPI_JUMP_EQ] = 0x84, [TPI_JUMP_LT] = 0x8c, [TPI_JUMP_LE] = 0x8e, [TPI_JUMP_GT] = 0x8f};
    encoding e = {0};
    if (condition == TPI_JUMP_ALWAYS) {
        put(&e, JMP);
    } else {
        e = b == TPI_NO_REGISTER ? with_register(TEST, a, a) : with_register(CMP, a, b);
        put(&e, 0x0f);
        put(&e, jcc[condition]);
    }
    put32(&e, 0);
    finish(code, &e);
    return code->size;
}

void tpi_x86_set_target(tpi_assembly *code, int64_t jump, int64_t target) {
    if (code->has_failed) return;
    encoding e = {0};
    put32(&e, (int32_t)(target - jump));
    memcpy(code->bytes + jump - e.size, e.bytes, (size_t)e.size);
}

void tpi_x86_address_of(tpi_assembly *code, int to, int64_t place) {
    encoding e = {0};
    put(&e, REX_W | register_extensions(to, 0));
    put(&e, LEA);
    put(&e, (to & 7) << 3 | TPI_RBP); /* In mode 0, this is rip. */
    put32(&e, 0);
    finish(code, &e);
    tpi_x86_set_target(code, code->size, place);
}

void tpi_x86_align_loop(tpi_assembly *code) {
    enum { LOOP_ALIGNMENT = 32, MAX_NOP = 8 };
    static const uint8_t nops[MAX_NOP][MAX_NOP] = {{0x90},
                                                   {0x66, 0x90},
                                                   {0x0f, 0x1f, 0x00},
                                                   {0x0f, 0x1f, 0x40},
                                                   {0x0f, 0x1f, 0x44},
                                                   {0x66, 0x0f, 0x1f, 0x44},
                                                   {0x0f, 0x1f, 0x80},
                                                   {0x0f, 0x1f, 0x84}};
    for (int64_t left = -code->size & (LOOP_ALIGNMENT - 1); left > 0; left -= MAX_NOP) {
        const int64_t size = left < MAX_NOP ? left : MAX_NOP;
        tpi_assembly_put(code, nops[size - 1], size);
    }
}

static void push_or_pop(tpi_assembly *code, int opcode, int reg, uint32_t generals) {
    if (!((generals & TPI_X86_SAVED) >> reg & 1)) return;
    encoding e = {0};
    if (reg >= 8) put(&e, REX_B);
    put(&e, opcode | (reg & 7));
    finish(code, &e);
}

void tpi_x86_enter(tpi_assembly *code, uint32_t vectors, uint32_t generals) {
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    (void)vectors;
    tpi_assembly_put(code, endbr64, sizeof endbr64);
    for (int reg = 0; reg < 16; reg++) push_or_pop(code, PUSH, reg, generals);
}

void tpi_x86_leave(tpi_assembly *code, uint32_t vectors, uint32_t generals) {
    static const uint8_t vzeroupper[] = {0xc5, 0xf8, 0x77}, ret = RET;
    (void)vectors;
    for (int reg = 15; reg >= 0; reg--) push_or_pop(code, POP, reg, generals);
    if (code->backend->features.vector_bytes > TPI_XMM)
        tpi_assembly_put(code, vzeroupper, sizeof vzeroupper);
    tpi_assembly_put(code, &ret, 1);
}
