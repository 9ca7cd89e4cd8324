#include "src/kernels/arm/scalar.h"

#include <string.h>

enum { XZR = 31, LOOP_ALIGNMENT = 16 };

/* Both b.cond and adr reach this many bytes back, and nearly as many forward. */
enum { SHORT_REACH = 1 << 20 };

/* Flipping the lowest bit of a condition code negates it. */
enum { EQ = 0, LT = 11, GT = 12, LE = 13, ALWAYS = 14, CONDITION_CODES = 16 };

static void set(tpi_assembly *code, int to, int32_t number) {
    const int32_t magnitude = number < 0 ? ~number : number;
    EMIT(code, number < 0 ? A64_movn : A64_movz, to, magnitude);
    if (magnitude >> 16) EMIT(code, A64_movk_lsl16, to, number >> 16);
}

/* The generator takes the lowest registers first, so indices go from the highest that a function
 * need not save. */
enum { LAST_INDEX_REGISTER = 17 };
_Static_assert(KEPT_INDICES + LAST_INDEX_REGISTER <
                   sizeof((tpi_assembly){0}.state) / sizeof(int64_t),
               "each register has its state");

/* Returns the register that keeps an index, or else X_TEMPORARY. An index of 0 finds a free one. */
static int find_index(const tpi_assembly *code, int32_t index) {
    for (int r = LAST_INDEX_REGISTER; r > 0; r--)
        if (r != X_TEMPORARY && code->state[KEPT_INDICES + r] == index) return r;
    return X_TEMPORARY;
}

void tpi_arm_keep_index(tpi_assembly *code, int32_t index) {
    const int r = find_index(code, 0);
    if (r != X_TEMPORARY && find_index(code, index) == X_TEMPORARY)
        code->state[KEPT_INDICES + r] = index;
}

int tpi_arm_index_in_register(tpi_assembly *code, int32_t index) {
    const int r = find_index(code, index);
    if (r == X_TEMPORARY) set(code, r, index);
    return r;
}

/* Registers are saved in pairs, which keeps sp aligned to 16 bytes. */
static void push(tpi_assembly *code, tpi_arm_opcode opcode, uint32_t saved, uint32_t used) {
    for (int r = __builtin_ctz(saved); saved >> r & 1; r += 2)
        if (used >> r & 3) EMIT(code, opcode, r, r + 1);
}

static void pop(tpi_assembly *code, tpi_arm_opcode opcode, uint32_t saved, uint32_t used) {
    for (int r = tpi_arm_log2((int)saved) - 1; saved >> r & 1; r -= 2)
        if (used >> r & 3) EMIT(code, opcode, r, r + 1);
}

void tpi_arm_enter(tpi_assembly *code, uint32_t vectors, uint32_t generals) {
    EMIT(code, A64_bti_c, 0);
    push(code, A64_push_x, SAVED_GENERAL, generals);
    push(code, A64_push_d, SAVED_VECTORS, vectors);
    for (int r = LAST_INDEX_REGISTER; r > 0; r--) {
        int64_t *index = &code->state[KEPT_INDICES + r];
        if (generals >> r & 1) *index = 0;
        if (*index) set(code, r, (int32_t)*index);
    }
}

void tpi_arm_leave(tpi_assembly *code, uint32_t vectors, uint32_t generals) {
    pop(code, A64_pop_d, SAVED_VECTORS, vectors);
    pop(code, A64_pop_x, SAVED_GENERAL, generals);
    EMIT(code, A64_ret, 0);
}

/* An immediate has 12 bits, which may be shifted left by 12. */
static void add_number(tpi_assembly *code, int to, int from, int32_t number) {
    if (number <= -(1 << 24) || number >= 1 << 24) {
        set(code, X_TEMPORARY, number);
        EMIT(code, A64_add, to, from, X_TEMPORARY);
        return;
    }
    const tpi_arm_opcode opcode = number < 0 ? A64_sub_immediate : A64_add_immediate;
    const int32_t magnitude = number < 0 ? -number : number;
    if (magnitude >> 12) {
        EMIT(code, opcode, to, from, magnitude >> 12, true);
        from = to;
    }
    if (magnitude & 0xfff || to != from) EMIT(code, opcode, to, from, magnitude, false);
}

static void mul_number(tpi_assembly *code, int to, int from, int32_t number) {
    if (number > 0 && (number & (number - 1)) == 0) {
        const int shift = tpi_arm_log2(number);
        EMIT(code, A64_ubfm, to, from, -shift, 63 - shift);
    } else {
        set(code, X_TEMPORARY, number);
        EMIT(code, A64_mul, to, from, X_TEMPORARY);
    }
}

int tpi_arm_address_in_register(tpi_assembly *code, tpi_address address) {
    if (address.offset == 0) return address.base;
    add_number(code, X_TEMPORARY, address.base, address.offset);
    return X_TEMPORARY;
}

static bool fits_scaled(int32_t offset, int bytes) {
    return tpi_arm_offset_fits(offset, bytes, 0, 4095);
}
static bool fits_unscaled(int32_t offset) { return tpi_arm_offset_fits(offset, 1, -256, 255); }

void tpi_arm_prepare_load_or_store(tpi_assembly *code, int bytes, int32_t offset) {
    if (!fits_scaled(offset, bytes) && !fits_unscaled(offset)) tpi_arm_keep_index(code, offset);
}

void tpi_arm_load_or_store(tpi_assembly *code, tpi_arm_opcode opcode, int bytes, int data,
                           tpi_address address) {
    enum { UNSCALED_INDEX = 0x81a };
    if (fits_scaled(address.offset, bytes)) {
        EMIT(code, opcode, data, address.base, address.offset / bytes, true);
    } else if (fits_unscaled(address.offset)) {
        EMIT(code, opcode, data, address.base, (address.offset & 0x1ff) << 2, false);
    } else {
        const int index = tpi_arm_index_in_register(code, address.offset);
        EMIT(code, opcode, data, address.base, index << 6 | UNSCALED_INDEX, false);
    }
}

void tpi_arm_prefetch(tpi_assembly *code, tpi_address address) {
    enum { PLDL2KEEP = 2 };
    tpi_arm_load_or_store(code, A64_prfm, PREFETCH_SCALE, PLDL2KEEP, address);
}

void tpi_arm_scalar(tpi_assembly *code, tpi_scalar_op op, int to, int from, int32_t number) {
    const tpi_address word = {.base = from, .offset = number};
    switch (op) {
    case TPI_SCALAR_SET: set(code, to, number); break;
    case TPI_SCALAR_ADD: EMIT(code, A64_add, to, to, from); break;
    case TPI_SCALAR_ADD_NUMBER: add_number(code, to, from, number); break;
    case TPI_SCALAR_MUL_NUMBER: mul_number(code, to, from, number); break;
    case TPI_SCALAR_LOAD: tpi_arm_load_or_store(code, A64_ldr_x, 8, to, word); break;
    case TPI_SCALAR_STORE: tpi_arm_load_or_store(code, A64_str_x, 8, to, word); break;
    case TPI_SCALAR_ADD_FROM_MEMORY:
        tpi_arm_load_or_store(code, A64_ldr_x, 8, X_TEMPORARY, word);
        EMIT(code, A64_add, to, to, X_TEMPORARY);
        break;
    }
}

/* A conditional jump leaves room for two instructions, since its target may be out of the reach of
 * b.cond. The result holds the place of that room and the condition code. */
int64_t tpi_arm_jump(tpi_assembly *code, tpi_jump_if condition, int a, int b) {
    static const int codes[] = {[TPI_JUMP_ALWAYS] = ALWAYS,
                                [TPI_JUMP_EQ] = EQ,
                                [TPI_JUMP_LT] = LT,
                                [TPI_JUMP_LE] = LE,
                                [TPI_JUMP_GT] = GT};
    if (condition != TPI_JUMP_ALWAYS) EMIT(code, A64_cmp, a, b == TPI_NO_REGISTER ? XZR : b);
    const int64_t place = code->size;
    EMIT(code, A64_nop, 0);
    if (condition != TPI_JUMP_ALWAYS) EMIT(code, A64_nop, 0);
    return place * CONDITION_CODES + codes[condition];
}

void tpi_arm_set_target(tpi_assembly *code, int64_t jump, int64_t target) {
    if (code->has_failed) return;
    const int64_t place = jump / CONDITION_CODES, bytes = target - place;
    const int condition = (int)(jump % CONDITION_CODES);
    const int distance = (int)(bytes / TPI_ARM_INSTRUCTION_BYTES);
    uint32_t words[2] = {ENCODE(A64_b_cond, condition, distance), ENCODE(A64_nop, 0)};
    if (condition == ALWAYS) {
        words[0] = ENCODE(A64_b, distance);
    } else if (bytes < -SHORT_REACH || bytes >= SHORT_REACH) {
        words[0] = ENCODE(A64_b_cond, condition ^ 1, 2);
        words[1] = ENCODE(A64_b, distance - 1);
    }
    memcpy(code->bytes + place, words, condition == ALWAYS ? sizeof words[0] : sizeof words);
}

void tpi_arm_address_of(tpi_assembly *code, int to, int64_t place) {
    const int32_t bytes = (int32_t)(place - code->size);
    const int32_t reached = bytes < -SHORT_REACH ? 0 : bytes;
    EMIT(code, A64_adr, to, reached >> 2, reached);
    add_number(code, to, to, bytes - reached);
}

void tpi_arm_align_loop(tpi_assembly *code) {
    for (int64_t at = code->size; at % LOOP_ALIGNMENT; at += TPI_ARM_INSTRUCTION_BYTES)
        EMIT(code, A64_nop, 0);
}
