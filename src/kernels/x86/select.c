/* Selects instructions for SSE4.2, AVX2 and AVX-512. The three differ little, so they share one
 * text, which tells them apart by the length of their vectors. */
#include "src/kernels/x86/encode.h"

/* SSE's blend reads its mask from register 0, so that is the one temporary. */
enum { TEMPORARY = 0 };

/* AVX-512's opmask registers. Those from FIRST_KEPT_MASK on are set once, on entry. */
enum { CONDITION_MASK = 1, TEMPORARY_MASK = 2, FIRST_KEPT_MASK = 3, MASKS = 8 };

/* The words of tpi_assembly's `state`. Each kept mask has its number of lanes at its own index. */
enum { HOLDS_CONDITION };

enum { NEAREST_EVEN = 0, NO_INEXACT = 8 };

#define EMIT(code, ...) tpi_x86_encode(code, &(tpi_x86_instruction){.opcode = __VA_ARGS__})

static int vector_bytes(const tpi_assembly *code) { return code->backend->features.vector_bytes; }
static bool is_sse(const tpi_assembly *code) { return vector_bytes(code) == TPI_XMM; }
static bool is_avx512(const tpi_assembly *code) { return vector_bytes(code) == TPI_ZMM; }

/* Whoever writes the temporary gets it here, since it may hold the last select's condition. */
static int take_temporary(tpi_assembly *code) {
    if (!is_avx512(code)) code->state[HOLDS_CONDITION] = false;
    return TEMPORARY;
}

static void move(tpi_assembly *code, int to, int from) {
    if (to != from) EMIT(code, TPI_X86_movaps, vector_bytes(code), to, .rm = from);
}

/* For an instruction that overwrites its first source, `first`, which need not be `in.reg`. */
static void emit_destructive(tpi_assembly *code, tpi_x86_instruction in, int first) {
    const int result = in.reg;
    if (result == in.rm && result != first) in.reg = take_temporary(code);
    move(code, in.reg, first);
    tpi_x86_encode(code, &in);
    move(code, result, in.reg);
}

/* reg = vvvv op rm, which SSE does with moves. */
static void emit_binary(tpi_assembly *code, tpi_x86_instruction in) {
    if (is_sse(code)) {
        emit_destructive(code, in, in.vvvv);
    } else {
        tpi_x86_encode(code, &in);
    }
}

#define BINARY(code, ...) emit_binary(code, (tpi_x86_instruction){.opcode = __VA_ARGS__})

static void extract_upper_half(tpi_assembly *code, int to, int from) {
    if (is_sse(code)) {
        EMIT(code, TPI_X86_pshufd, TPI_XMM, to, .rm = from, .immediate = 0xee);
    } else {
        EMIT(code, is_avx512(code) ? TPI_X86_extractf32x8 : TPI_X86_extractf128, vector_bytes(code),
             from, .rm = to, .immediate = 1);
    }
}

static void insert_upper_half(tpi_assembly *code, int to, int from) {
    const tpi_x86_opcode opcode = is_sse(code)      ? TPI_X86_movlhps
                                  : is_avx512(code) ? TPI_X86_insertf32x8
                                                    : TPI_X86_insertf128;
    EMIT(code, opcode, vector_bytes(code), to, to, from, .immediate = 1);
}

/* ---- Memory ---- */

/* The shortest vector that has this many bytes. */
static int covering(int bytes) {
    return bytes <= TPI_XMM ? TPI_XMM : bytes <= TPI_YMM ? TPI_YMM : TPI_ZMM;
}

static int memory_bytes(const tpi_ir_access *access) {
    return access->lanes * tpi_ir_element_bytes(access->element);
}

static bool is_widened(const tpi_ir_access *access) {
    return tpi_ir_element_bytes(access->element) < access->lane_bytes;
}

static tpi_address displaced(tpi_address address, int bytes) {
    address.offset += bytes;
    return address;
}

/* AVX-512 masks an access unless one plain move has just its bytes. */
static bool needs_mask(const tpi_ir_access *access) {
    const int bytes = memory_bytes(access);
    return bytes < 4 || (bytes & (bytes - 1)) != 0;
}

static void set_mask(tpi_assembly *code, int mask, int lanes) {
    EMIT(code, TPI_X86_kxnorq, TPI_YMM, mask, 0, 0);
    EMIT(code, TPI_X86_kshiftrq, TPI_XMM, mask, .rm = mask, .immediate = 64 - lanes);
}

/* The opmask register for an access, or 0 if it has none. */
static int mask_for(tpi_assembly *code, const tpi_ir_access *access) {
    if (!is_avx512(code) || !needs_mask(access)) return 0;
    for (int mask = FIRST_KEPT_MASK; mask < MASKS; mask++) {
        if (code->state[mask] == access->lanes) return mask;
    }
    set_mask(code, TEMPORARY_MASK, access->lanes);
    return TEMPORARY_MASK;
}

/* By the bytes of a piece or of a masked element, and then by whether it is stored. */
static const tpi_x86_opcode first_pieces[][2] = {
    [4] = {TPI_X86_movd, TPI_X86_movd_store}, [8] = {TPI_X86_movq, TPI_X86_movq_store}};
static const tpi_x86_opcode other_pieces[][2] = {[1] = {TPI_X86_pinsrb, TPI_X86_pextrb},
                                                 [2] = {TPI_X86_pinsrw, TPI_X86_pextrw},
                                                 [4] = {TPI_X86_pinsrd, TPI_X86_pextrd}};
static const tpi_x86_opcode masked_moves[][2] = {[1] = {TPI_X86_movdqu8, TPI_X86_movdqu8_store},
                                                 [2] = {TPI_X86_movdqu16, TPI_X86_movdqu16_store},
                                                 [4] = {TPI_X86_movups, TPI_X86_movups_store}};

/* Loads or stores a whole vector of any length, or less than 16 bytes in pieces. The longest piece
 * comes first, so each is aligned within the register. A load zeroes the other bytes. */
static void move_pieces(tpi_assembly *code, bool stores, int vector, int bytes, tpi_address at) {
    if (bytes >= TPI_XMM) {
        EMIT(code, masked_moves[4][stores], bytes, vector, 0, TPI_X86_MEMORY, at);
        return;
    }
    if (!stores && bytes < 4) EMIT(code, TPI_X86_xorps, TPI_XMM, vector, vector, vector);
    for (int piece = 8, done = 0; piece > 0; piece /= 2) {
        if (!(bytes & piece)) continue;
        if (done == 0 && piece >= 4) {
            EMIT(code, first_pieces[piece][stores], TPI_XMM, vector, 0, TPI_X86_MEMORY, at);
        } else {
            EMIT(code, other_pieces[piece][stores], TPI_XMM, vector, stores ? 0 : vector,
                 TPI_X86_MEMORY, displaced(at, done), done / piece);
        }
        done += piece;
    }
}

/* Loads or stores the access's elements, which are packed at the start of the register. */
static void move_elements(tpi_assembly *code, bool stores, const tpi_ir_access *access, int vector,
                          tpi_address at) {
    const int bytes = memory_bytes(access), mask = mask_for(code, access);
    if (mask) {
        EMIT(code, masked_moves[tpi_ir_element_bytes(access->element)][stores], covering(bytes),
             vector, 0, TPI_X86_MEMORY, at, .mask = mask, .zeroes = !stores);
    } else if (bytes <= TPI_XMM || bytes == covering(bytes)) {
        move_pieces(code, stores, vector, bytes, at);
    } else {
        const int upper = take_temporary(code);
        move_pieces(code, stores, vector, TPI_XMM, at);
        if (stores) extract_upper_half(code, upper, vector);
        move_pieces(code, stores, upper, bytes - TPI_XMM, displaced(at, TPI_XMM));
        if (!stores) insert_upper_half(code, vector, upper);
    }
}

static tpi_x86_opcode widening(tpi_ir_element element, int lane_bytes) {
    static const tpi_x86_opcode to_32_bits[] = {[TPI_IR_U8] = TPI_X86_pmovzxbd,
                                                [TPI_IR_S8] = TPI_X86_pmovsxbd,
                                                [TPI_IR_U16] = TPI_X86_pmovzxwd,
                                                [TPI_IR_S16] = TPI_X86_pmovsxwd,
                                                [TPI_IR_F16] = TPI_X86_cvtph2ps};
    if (lane_bytes == 4) return to_32_bits[element];
    return element == TPI_IR_U8 ? TPI_X86_pmovzxbw : TPI_X86_pmovsxbw;
}

static void load(tpi_assembly *code, const tpi_ir_access *access, int vector, tpi_address at) {
    if (!is_widened(access)) {
        move_elements(code, false, access, vector, at);
        return;
    }
    const int bytes = access->lanes * access->lane_bytes;
    const tpi_x86_opcode opcode = widening(access->element, access->lane_bytes);
    const int mask = mask_for(code, access);
    if (mask || bytes == covering(bytes)) {
        EMIT(code, opcode, covering(bytes), vector, 0, TPI_X86_MEMORY, at, .mask = mask,
             .zeroes = mask != 0);
    } else {
        move_elements(code, false, access, vector, at);
        EMIT(code, opcode, covering(bytes), vector, .rm = vector);
    }
}

static void broadcast(tpi_assembly *code, tpi_ir_element element, int vector, tpi_address at) {
    const int bytes = tpi_ir_element_bytes(element), whole = vector_bytes(code);
    if (is_sse(code)) {
        move_pieces(code, false, vector, bytes, at);
    } else {
        static const tpi_x86_opcode opcodes[] = {
            [1] = TPI_X86_pbroadcastb, [2] = TPI_X86_pbroadcastw, [4] = TPI_X86_broadcastss};
        EMIT(code, opcodes[bytes], covering(whole / 4 * bytes), vector, 0, TPI_X86_MEMORY, at);
    }
    if (bytes < 4) EMIT(code, widening(element, 4), whole, vector, .rm = vector);
    if (is_sse(code)) EMIT(code, TPI_X86_pshufd, whole, vector, .rm = vector);
}

/* Returns the register with the packed elements. Each lane fits, so saturation changes none. */
static int narrow(tpi_assembly *code, const tpi_ir_access *access, int vector) {
    const int packed = take_temporary(code), bytes = covering(access->lane_bytes * access->lanes);
    const bool to_bytes = tpi_ir_element_bytes(access->element) == 1;
    const bool from_words = access->lane_bytes == 4;
    if (access->element == TPI_IR_F16) {
        EMIT(code, TPI_X86_cvtps2ph, bytes, vector, .rm = packed, .immediate = NEAREST_EVEN);
    } else if (is_avx512(code)) {
        const tpi_x86_opcode opcode = to_bytes ? TPI_X86_pmovdb : TPI_X86_pmovdw;
        EMIT(code, from_words ? opcode : TPI_X86_pmovwb, bytes, vector, .rm = packed);
    } else {
        const tpi_x86_opcode to_16 =
            access->element == TPI_IR_U16 ? TPI_X86_packusdw : TPI_X86_packssdw;
        const tpi_x86_opcode to_8 =
            access->element == TPI_IR_U8 ? TPI_X86_packuswb : TPI_X86_packsswb;
        if (bytes == TPI_YMM) extract_upper_half(code, packed, vector);
        BINARY(code, from_words ? to_16 : to_8, TPI_XMM, packed, vector,
               bytes == TPI_YMM ? packed : vector);
        if (from_words && to_bytes) EMIT(code, to_8, TPI_XMM, packed, packed, packed);
    }
    return packed;
}

static void store(tpi_assembly *code, const tpi_ir_access *access, int vector, tpi_address at) {
    if (is_widened(access)) vector = narrow(code, access, vector);
    /* No nontemporal store of a vector register is shorter. */
    if (access->is_nontemporal && memory_bytes(access) >= TPI_XMM) {
        EMIT(code, TPI_X86_movntps, memory_bytes(access), vector, 0, TPI_X86_MEMORY, at);
    } else {
        move_elements(code, true, access, vector, at);
    }
}

static void access_memory(tpi_assembly *code, tpi_ir_op op, const tpi_ir_access *access, int vector,
                          tpi_address address) {
    if (op == TPI_IR_load) load(code, access, vector, address);
    if (op == TPI_IR_broadcast) broadcast(code, access->element, vector, address);
    if (op == TPI_IR_store) store(code, access, vector, address);
    if (op == TPI_IR_prefetch) tpi_x86_prefetch(code, address);
}

static void load_constant(tpi_assembly *code, int result, tpi_address from) {
    EMIT(code, is_avx512(code) ? TPI_X86_broadcastsd : TPI_X86_movups, vector_bytes(code), result,
         0, TPI_X86_MEMORY, from);
}

/* ---- Arithmetic ---- */

typedef void selector(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op);

static void unary(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    EMIT(code, opcode, vector_bytes(code), op->result, 0, op->arguments[0], op->address,
         opcode == TPI_X86_roundps || opcode == TPI_X86_roundpd ? NEAREST_EVEN | NO_INEXACT : 0);
}

static void binary(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    const int a = op->arguments[0], b = op->arguments[1];
    const bool swaps = tpi_ir_ops[op->instruction->op].commutes && b != TPI_X86_MEMORY &&
                       (a == TPI_X86_MEMORY || b == op->result);
    BINARY(code, opcode, vector_bytes(code), op->result, swaps ? b : a, swaps ? a : b, op->address,
           (int)op->instruction->immediate);
}

static void shift(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    if (is_sse(code)) move(code, op->result, op->arguments[0]);
    EMIT(code, opcode, vector_bytes(code), 0, op->result,
         is_sse(code) ? op->result : op->arguments[0],
         .immediate = (int)op->instruction->immediate);
}

/* The opcode is that of form 132, which forms 213 and 231 follow in the table. */
static void fused(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    const int bytes = vector_bytes(code), result = op->result;
    int a = op->arguments[0], b = op->arguments[1], c = op->arguments[2];
    /* If the result has to be written first, a load can do that in place of a move. */
    if (result != a && result != b && result != c) {
        int *first = a == TPI_X86_MEMORY ? &a : b == TPI_X86_MEMORY ? &b : &c;
        EMIT(code, *first == TPI_X86_MEMORY ? TPI_X86_movups : TPI_X86_movaps, bytes, result, 0,
             *first, op->address);
        *first = result;
    }
    const bool swaps = a == TPI_X86_MEMORY || b == result;
    const int factor = swaps ? b : a, other = swaps ? a : b;
    if (result != factor) {
        EMIT(code, opcode + 2, bytes, result, factor, other, op->address);
    } else if (c == TPI_X86_MEMORY) {
        EMIT(code, opcode + 1, bytes, result, other, c, op->address);
    } else {
        EMIT(code, opcode, bytes, result, c, other, op->address);
    }
}

static void round_to_f16(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    EMIT(code, opcode, vector_bytes(code), op->arguments[0], .rm = op->result,
         .immediate = NEAREST_EVEN);
    EMIT(code, TPI_X86_cvtph2ps, vector_bytes(code), op->result, .rm = op->result);
}

static void to_f64(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    const bool is_upper = op->instruction->immediate;
    if (is_upper) extract_upper_half(code, op->result, op->arguments[0]);
    EMIT(code, opcode, vector_bytes(code), op->result,
         .rm = is_upper ? op->result : op->arguments[0]);
}

static void from_f64(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    const int upper = take_temporary(code);
    EMIT(code, opcode, vector_bytes(code), upper, .rm = op->arguments[1]);
    EMIT(code, opcode, vector_bytes(code), op->result, .rm = op->arguments[0]);
    insert_upper_half(code, op->result, upper);
}

static void unzip(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    static const uint8_t choices[][2] = {
        [4] = {0x88, 0xdd}, [8] = {0x44, 0xee}, [16] = {0x20, 0x31}};
    const uint64_t run = op->instruction->immediate;
    BINARY(code, run == TPI_XMM ? TPI_X86_perm2f128 : opcode, vector_bytes(code), op->result,
           op->arguments[0], op->arguments[1], op->address,
           choices[run][op->instruction->op == TPI_IR_odd_runs]);
}

/* The first source is the upper vector. AVX2 slides within halves, so it first joins a's upper half
 * to b's lower one. */
static void slide(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    const int bytes = vector_bytes(code), a = op->arguments[0], b = op->arguments[1];
    const int lanes = (int)op->instruction->immediate;
    if (is_avx512(code)) {
        EMIT(code, TPI_X86_alignd, bytes, op->result, b, a, .immediate = lanes);
    } else if (is_sse(code)) {
        BINARY(code, opcode, bytes, op->result, b, a, .immediate = 4 * lanes);
    } else {
        const int middle = lanes == 4 ? op->result : take_temporary(code);
        EMIT(code, TPI_X86_perm2f128, bytes, middle, a, b, .immediate = 0x21);
        if (lanes < 4) EMIT(code, opcode, bytes, op->result, middle, a, .immediate = 4 * lanes);
        if (lanes > 4)
            EMIT(code, opcode, bytes, op->result, b, middle, .immediate = 4 * (lanes - 4));
    }
}

/* For an instruction that takes its two sources in the other order than the op. */
static void reversed(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    BINARY(code, opcode, vector_bytes(code), op->result, op->arguments[1], op->arguments[0],
           op->address, (int)op->instruction->immediate);
}

/* The opcode overwrites the first table, and the one that follows it overwrites the indices. */
static void look_up_in_pair(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    const int a = op->arguments[0], b = op->arguments[1], indices = op->arguments[2];
    const bool is_in_indices = op->result == indices;
    const tpi_x86_instruction permute = {.opcode = opcode + is_in_indices,
                                         TPI_ZMM,
                                         op->result,
                                         is_in_indices ? a : indices,
                                         b,
                                         op->address};
    emit_destructive(code, permute, is_in_indices ? indices : a);
}

/* Sets AVX-512's mask, or else the temporary. SSE has no "greater" for floats, so their operands
 * are swapped. */
static void compare(tpi_assembly *code, const tpi_vector_op *op) {
    enum { EQ, LT, LE, UNORD };
    static const struct {
        tpi_x86_opcode opcode;
        int predicate;
    } compares[TPI_IR_CONDITIONS] = {
        [TPI_IF_GT_F32] = {TPI_X86_cmpps, LT},  [TPI_IF_GE_F32] = {TPI_X86_cmpps, LE},
        [TPI_IF_EQ_F32] = {TPI_X86_cmpps, EQ},  [TPI_IF_UNORDERED_F32] = {TPI_X86_cmpps, UNORD},
        [TPI_IF_GT_S32] = {TPI_X86_pcmpgtd, 0}, [TPI_IF_EQ_I32] = {TPI_X86_pcmpeqd, 0},
        [TPI_IF_GT_F64] = {TPI_X86_cmppd, LT},  [TPI_IF_GE_F64] = {TPI_X86_cmppd, LE},
        [TPI_IF_EQ_F64] = {TPI_X86_cmppd, EQ},  [TPI_IF_UNORDERED_F64] = {TPI_X86_cmppd, UNORD},
        [TPI_IF_GT_S64] = {TPI_X86_pcmpgtq, 0}, [TPI_IF_EQ_I64] = {TPI_X86_pcmpeqq, 0}};
    if (op->repeats_condition && code->state[HOLDS_CONDITION]) return;
    const int condition = op->instruction->condition;
    const bool swaps =
        compares[condition].opcode == TPI_X86_cmpps || compares[condition].opcode == TPI_X86_cmppd;
    BINARY(code, compares[condition].opcode, vector_bytes(code),
           is_avx512(code) ? CONDITION_MASK : TEMPORARY, op->arguments[swaps],
           op->arguments[!swaps], .immediate = compares[condition].predicate);
    code->state[HOLDS_CONDITION] = true;
}

static bool is_constant(const uint64_t *constant, uint64_t bits) {
    return constant && *constant == bits;
}

/* result = the temporary op `other`, for an op that commutes. */
static void with_condition(tpi_assembly *code, tpi_x86_opcode opcode, int result, int other) {
    BINARY(code, opcode, vector_bytes(code), result, other, TEMPORARY);
}

static void select_lanes(tpi_assembly *code, tpi_x86_opcode opcode, const tpi_vector_op *op) {
    const int bytes = vector_bytes(code), result = op->result;
    const int if_true = op->arguments[2], if_false = op->arguments[3];
    compare(code, op);
    if (is_avx512(code)) {
        const bool is_wide = tpi_ir_compares_64_bits(op->instruction->condition);
        EMIT(code, is_wide ? TPI_X86_blendmpd : TPI_X86_blendmps, bytes, result, if_false, if_true,
             .mask = CONDITION_MASK);
    } else if (is_constant(op->constants[3], 0)) {
        with_condition(code, TPI_X86_andps, result, if_true);
    } else if (is_constant(op->constants[2], UINT64_MAX)) {
        with_condition(code, TPI_X86_orps, result, if_false);
    } else if (is_constant(op->constants[2], 0)) {
        BINARY(code, TPI_X86_andnps, bytes, result, TEMPORARY, if_false);
    } else if (!is_sse(code)) {
        EMIT(code, TPI_X86_vblendvps, bytes, result, if_false, if_true,
             .immediate = TEMPORARY << 4);
    } else if (result == if_true && result != if_false) {
        /* A blend would need a second temporary. */
        BINARY(code, TPI_X86_xorps, bytes, result, result, if_false);
        with_condition(code, TPI_X86_andps, result, result);
        BINARY(code, TPI_X86_xorps, bytes, result, result, if_false);
    } else {
        BINARY(code, opcode, bytes, result, if_false, if_true);
    }
}

static const struct {
    selector *select;
    tpi_x86_opcode opcode;
} selections[TPI_IR_OPS] = {
    [TPI_IR_add_f32] = {binary, TPI_X86_addps},
    [TPI_IR_sub_f32] = {binary, TPI_X86_subps},
    [TPI_IR_mul_f32] = {binary, TPI_X86_mulps},
    [TPI_IR_div_f32] = {binary, TPI_X86_divps},
    [TPI_IR_fma_f32] = {fused, TPI_X86_fmadd132ps},
    [TPI_IR_fnma_f32] = {fused, TPI_X86_fnmadd132ps},
    [TPI_IR_max_f32] = {binary, TPI_X86_maxps},
    [TPI_IR_min_f32] = {binary, TPI_X86_minps},
    [TPI_IR_sqrt_f32] = {unary, TPI_X86_sqrtps},
    [TPI_IR_round_f32] = {unary, TPI_X86_roundps},
    [TPI_IR_round_to_f16] = {round_to_f16, TPI_X86_cvtps2ph},
    [TPI_IR_s32_to_f32] = {unary, TPI_X86_cvtdq2ps},
    [TPI_IR_f32_to_s32] = {unary, TPI_X86_cvtps2dq},
    [TPI_IR_and_bits] = {binary, TPI_X86_andps},
    [TPI_IR_or_bits] = {binary, TPI_X86_orps},
    [TPI_IR_xor_bits] = {binary, TPI_X86_xorps},
    [TPI_IR_shl_i32] = {shift, TPI_X86_pslld},
    [TPI_IR_shr_u32] = {shift, TPI_X86_psrld},
    [TPI_IR_shr_s32] = {shift, TPI_X86_psrad},
    [TPI_IR_add_i32] = {binary, TPI_X86_paddd},
    [TPI_IR_sub_i32] = {binary, TPI_X86_psubd},
    [TPI_IR_mul_i32] = {binary, TPI_X86_pmulld},
    [TPI_IR_max_s32] = {binary, TPI_X86_pmaxsd},
    [TPI_IR_min_s32] = {binary, TPI_X86_pminsd},
    [TPI_IR_add_i16] = {binary, TPI_X86_paddw},
    [TPI_IR_max_s16] = {binary, TPI_X86_pmaxsw},
    [TPI_IR_add_i8] = {binary, TPI_X86_paddb},
    [TPI_IR_max_s8] = {binary, TPI_X86_pmaxsb},
    [TPI_IR_max_u8] = {binary, TPI_X86_pmaxub},
    [TPI_IR_sub_i16] = {binary, TPI_X86_psubw},
    [TPI_IR_max_u16] = {binary, TPI_X86_pmaxuw},
    [TPI_IR_min_s16] = {binary, TPI_X86_pminsw},
    [TPI_IR_min_u16] = {binary, TPI_X86_pminuw},
    [TPI_IR_add_sat_s16] = {binary, TPI_X86_paddsw},
    [TPI_IR_add_sat_u16] = {binary, TPI_X86_paddusw},
    [TPI_IR_sub_sat_s16] = {binary, TPI_X86_psubsw},
    [TPI_IR_sub_sat_u16] = {binary, TPI_X86_psubusw},
    [TPI_IR_sub_i8] = {binary, TPI_X86_psubb},
    [TPI_IR_min_s8] = {binary, TPI_X86_pminsb},
    [TPI_IR_min_u8] = {binary, TPI_X86_pminub},
    [TPI_IR_add_sat_s8] = {binary, TPI_X86_paddsb},
    [TPI_IR_add_sat_u8] = {binary, TPI_X86_paddusb},
    [TPI_IR_sub_sat_s8] = {binary, TPI_X86_psubsb},
    [TPI_IR_sub_sat_u8] = {binary, TPI_X86_psubusb},
    [TPI_IR_mul_high_u16] = {binary, TPI_X86_pmulhuw},
    [TPI_IR_sub_i64] = {binary, TPI_X86_psubq},
    [TPI_IR_select] = {select_lanes, TPI_X86_blendvps},
    [TPI_IR_even_runs] = {unzip, TPI_X86_shufps},
    [TPI_IR_odd_runs] = {unzip, TPI_X86_shufps},
    [TPI_IR_slide_i32] = {slide, TPI_X86_palignr},
    [TPI_IR_slide_i8] = {reversed, TPI_X86_palignr},
    [TPI_IR_blend_i32] = {binary, TPI_X86_blendps},
    [TPI_IR_lookup_i8] = {binary, TPI_X86_pshufb},
    [TPI_IR_lookup_i32] = {reversed, TPI_X86_permps},
    [TPI_IR_lookup2_i32] = {look_up_in_pair, TPI_X86_permt2ps},
    [TPI_IR_lookup2_i16] = {look_up_in_pair, TPI_X86_permt2w},
    [TPI_IR_add_f64] = {binary, TPI_X86_addpd},
    [TPI_IR_sub_f64] = {binary, TPI_X86_subpd},
    [TPI_IR_mul_f64] = {binary, TPI_X86_mulpd},
    [TPI_IR_div_f64] = {binary, TPI_X86_divpd},
    [TPI_IR_fma_f64] = {fused, TPI_X86_fmadd132pd},
    [TPI_IR_max_f64] = {binary, TPI_X86_maxpd},
    [TPI_IR_min_f64] = {binary, TPI_X86_minpd},
    [TPI_IR_sqrt_f64] = {unary, TPI_X86_sqrtpd},
    [TPI_IR_round_f64] = {unary, TPI_X86_roundpd},
    [TPI_IR_f32_to_f64] = {to_f64, TPI_X86_cvtps2pd},
    [TPI_IR_s32_to_f64] = {to_f64, TPI_X86_cvtdq2pd},
    [TPI_IR_f64_to_f32] = {from_f64, TPI_X86_cvtpd2ps},
    [TPI_IR_f64_to_s32] = {from_f64, TPI_X86_cvttpd2dq},
};

static void compute(tpi_assembly *code, const tpi_vector_op *op) {
    selections[op->instruction->op].select(code, selections[op->instruction->op].opcode, op);
}

static unsigned memory_arguments(tpi_ir_op op) {
    enum { A = 1, B = 2, C = 4 };
    selector *const select = selections[op].select;
    if (select == binary || select == unzip || select == look_up_in_pair)
        return tpi_ir_ops[op].commutes ? A | B : B;
    return select == fused ? A | B | C : select == unary || select == reversed ? A : 0;
}

/* ---- What AVX-512 sets up on entry ---- */

static void keep_mask(tpi_assembly *code, int lanes) {
    int mask = FIRST_KEPT_MASK;
    while (mask < MASKS && code->state[mask] && code->state[mask] != lanes) mask++;
    if (mask < MASKS) code->state[mask] = lanes;
}

static void prepare_avx512(tpi_assembly *code, const tpi_program *program) {
    for (int i = 0; i < program->instruction_count; i++) {
        const tpi_ir_instruction *in = &program->instructions[i];
        if ((in->op == TPI_IR_load || in->op == TPI_IR_store) && needs_mask(&in->access))
            keep_mask(code, in->access.lanes);
    }
}

static void enter_avx512(tpi_assembly *code, uint32_t vectors, uint32_t generals) {
    tpi_x86_enter(code, vectors, generals);
    for (int mask = FIRST_KEPT_MASK; mask < MASKS && code->state[mask]; mask++)
        set_mask(code, mask, (int)code->state[mask]);
}

#define COMMON_FIELDS                                                                              \
    .general_registers = 0xffff & ~(1 << TPI_RSP | 1 << TPI_RDI), .saved_general = TPI_X86_SAVED,  \
    .call_register = TPI_RDI, .has_scaled_index = true, .memory_arguments = memory_arguments,      \
    .leave = tpi_x86_leave, .scalar = tpi_x86_scalar, .jump = tpi_x86_jump,                        \
    .set_target = tpi_x86_set_target, .address_of = tpi_x86_address_of,                            \
    .align_loop = tpi_x86_align_loop, .load_constant = load_constant, .access = access_memory,     \
    .compute = compute

const tpi_backend tpi_backend_sse42 = {
    .features = {.vector_bytes = TPI_XMM, .group_bytes = TPI_XMM, .has_blend = true},
    .vector_registers = 0xfffe,
    .constant_bytes = TPI_XMM,
    .needs_aligned_arguments = true,
    .enter = tpi_x86_enter,
    COMMON_FIELDS,
};

const tpi_backend tpi_backend_avx2 = {
    .features = {.vector_bytes = TPI_YMM,
                 .group_bytes = TPI_XMM,
                 .has_fma = true,
                 .has_f16 = true,
                 .has_blend = true},
    .vector_registers = 0xfffe,
    .constant_bytes = TPI_YMM,
    .enter = tpi_x86_enter,
    COMMON_FIELDS,
};

const tpi_backend tpi_backend_avx512 = {
    .features = {.vector_bytes = TPI_ZMM,
                 .group_bytes = TPI_XMM,
                 .has_fma = true,
                 .has_f16 = true,
                 .has_lookup2 = true},
    .vector_registers = 0xfffffffe,
    .constant_bytes = 8,
    .prepare = prepare_avx512,
    .enter = enter_avx512,
    COMMON_FIELDS,
};
