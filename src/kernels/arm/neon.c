/* Instruction selection for Advanced SIMD, as Armv8.0 has it. */
#include "src/kernels/arm/scalar.h"

enum { VECTOR_BYTES = 16 };

/* The assembly's state[HAS_MASK] says whether V_MASK has the mask of the last select. */
enum { V_MASK = 30, HAS_MASK = 0 };

/* These load or store the lowest bytes of a register, by the logarithm of their number. A load
 * clears the other bytes. */
static const tpi_arm_opcode loads[] = {A64_ldr_b, A64_ldr_h, A64_ldr_s, A64_ldr_d, A64_ldr_q};
static const tpi_arm_opcode stores[] = {A64_str_b, A64_str_h, A64_str_s, A64_str_d, A64_str_q};

/* A partial vector moves in pieces whose sizes are powers of 2, the largest first. So each piece is
 * a whole lane of its own size. */
static void load_bytes(tpi_assembly *code, int result, tpi_address from, int bytes) {
    for (int done = 0, piece; done < bytes; done += piece) {
        const int size = tpi_arm_log2(bytes - done);
        piece = 1 << size;
        tpi_arm_load_or_store(code, loads[size], piece, done ? V_TEMPORARY : result,
                              (tpi_address){.base = from.base, .offset = from.offset + done});
        if (done) EMIT(code, NEON_ins, result, V_TEMPORARY, 2 * done + piece);
    }
}

static void store_bytes(tpi_assembly *code, int vector, tpi_address to, int bytes) {
    for (;;) {
        const int size = tpi_arm_log2(bytes), piece = 1 << size;
        tpi_arm_load_or_store(code, stores[size], piece, vector, to);
        if (piece == bytes) return;
        EMIT(code, NEON_ext, V_TEMPORARY, vector, vector, piece);
        vector = V_TEMPORARY, to.offset += piece, bytes -= piece;
    }
}

static void extend(tpi_assembly *code, int vector, tpi_ir_element element, int lane_bytes) {
    static const struct {
        tpi_arm_opcode to_16_bits, to_32_bits;
    } steps[TPI_IR_ELEMENTS] = {[TPI_IR_U8] = {NEON_uxtl_8h, NEON_uxtl_4s},
                                [TPI_IR_S8] = {NEON_sxtl_8h, NEON_sxtl_4s},
                                [TPI_IR_U16] = {.to_32_bits = NEON_uxtl_4s},
                                [TPI_IR_S16] = {.to_32_bits = NEON_sxtl_4s},
                                [TPI_IR_F16] = {.to_32_bits = NEON_fcvtl_4s}};
    const int bytes = tpi_ir_element_bytes(element);
    if (bytes < 2 && lane_bytes >= 2) EMIT(code, steps[element].to_16_bits, vector, vector);
    if (bytes < 4 && lane_bytes == 4) EMIT(code, steps[element].to_32_bits, vector, vector);
}

/* Returns the register that holds the elements side by side. */
static int narrow(tpi_assembly *code, int vector, tpi_ir_element element, int lane_bytes) {
    const int bytes = tpi_ir_element_bytes(element);
    if (bytes == lane_bytes) return vector;
    if (lane_bytes == 4)
        EMIT(code, element == TPI_IR_F16 ? NEON_fcvtn_4h : NEON_xtn_4h, V_TEMPORARY, vector);
    if (bytes == 1) EMIT(code, NEON_xtn_8b, V_TEMPORARY, lane_bytes == 4 ? V_TEMPORARY : vector);
    return V_TEMPORARY;
}

static void access_memory(tpi_assembly *code, tpi_ir_op op, const tpi_ir_access *access, int vector,
                          tpi_address address) {
    const tpi_ir_element element = access->element;
    const int element_bytes = tpi_ir_element_bytes(element), bytes = access->lanes * element_bytes;
    if (op == TPI_IR_load) {
        load_bytes(code, vector, address, bytes);
        extend(code, vector, element, access->lane_bytes);
    } else if (op == TPI_IR_store) {
        store_bytes(code, narrow(code, vector, element, access->lane_bytes), address, bytes);
    } else if (op == TPI_IR_broadcast) {
        const int base = tpi_arm_address_in_register(code, address);
        EMIT(code, NEON_ld1r, vector, base, tpi_arm_log2(element_bytes));
        extend(code, vector, element, 4);
    } else {
        tpi_arm_prefetch(code, address);
    }
}

/* A partial vector asks for its first piece alone. */
static void prepare(tpi_assembly *code, const tpi_program *program) {
    for (int i = 0; i < program->instruction_count; i++) {
        const tpi_ir_instruction *in = &program->instructions[i];
        if (!tpi_arm_is_moving_access(program, in) || in->op == TPI_IR_broadcast) continue;
        const int bytes = in->op == TPI_IR_prefetch
                              ? PREFETCH_SCALE
                              : in->access.lanes * tpi_ir_element_bytes(in->access.element);
        tpi_arm_prepare_load_or_store(code, 1 << tpi_arm_log2(bytes), in->access.offset);
    }
}

static void load_constant(tpi_assembly *code, int result, tpi_address from) {
    load_bytes(code, result, from, VECTOR_BYTES);
}

static void move(tpi_assembly *code, int to, int from) {
    if (to != from) EMIT(code, NEON_orr, to, from, from);
}

/* NEON has no test for unordered, so for that condition this gives the opposite mask. */
static void compare(tpi_assembly *code, tpi_ir_condition condition, int mask, int a, int b) {
    static const tpi_arm_opcode opcodes[TPI_IR_CONDITIONS] = {
        [TPI_IF_GT_F32] = NEON_fcmgt_4s, [TPI_IF_GE_F32] = NEON_fcmge_4s,
        [TPI_IF_EQ_F32] = NEON_fcmeq_4s, [TPI_IF_UNORDERED_F32] = NEON_fcmeq_4s,
        [TPI_IF_GT_S32] = NEON_cmgt_4s,  [TPI_IF_EQ_I32] = NEON_cmeq_4s,
        [TPI_IF_GT_F64] = NEON_fcmgt_2d, [TPI_IF_GE_F64] = NEON_fcmge_2d,
        [TPI_IF_EQ_F64] = NEON_fcmeq_2d, [TPI_IF_UNORDERED_F64] = NEON_fcmeq_2d,
        [TPI_IF_GT_S64] = NEON_cmgt_2d,  [TPI_IF_EQ_I64] = NEON_cmeq_2d};
    if (tpi_ir_is_unordered(condition) && a != b) {
        EMIT(code, tpi_ir_compares_64_bits(condition) ? NEON_fmax_2d : NEON_fmax_4s, mask, a, b);
        a = b = mask;
    }
    EMIT(code, opcodes[condition], mask, a, b);
}

static bool is_constant(const tpi_vector_op *op, int argument, uint64_t bits) {
    return op->constants[argument] && *op->constants[argument] == bits;
}

/* Chooses between the arguments numbered `yes` and `no`. */
static void blend(tpi_assembly *code, const tpi_vector_op *op, int mask, int yes, int no) {
    const int result = op->result, if_set = op->arguments[yes], if_clear = op->arguments[no];
    if (is_constant(op, no, 0)) {
        EMIT(code, NEON_and, result, if_set, mask);
    } else if (is_constant(op, yes, 0)) {
        EMIT(code, NEON_bic, result, if_clear, mask);
    } else if (is_constant(op, yes, UINT64_MAX)) {
        EMIT(code, NEON_orr, result, if_clear, mask);
    } else if (is_constant(op, no, UINT64_MAX)) {
        EMIT(code, NEON_orn, result, if_set, mask);
    } else if (result == if_set) {
        EMIT(code, NEON_bif, result, if_clear, mask);
    } else if (result == if_clear) {
        EMIT(code, NEON_bit, result, if_set, mask);
    } else {
        EMIT(code, NEON_bsl, result, if_set, if_clear);
    }
}

/* A blend overwrites one of its inputs, so the mask goes to the result unless an arm is there. */
static void select_lanes(tpi_assembly *code, const tpi_vector_op *op) {
    const tpi_ir_condition condition = (tpi_ir_condition)op->instruction->condition;
    const int yes = tpi_ir_is_unordered(condition) ? 3 : 2, no = yes ^ 1;
    const bool is_mask = is_constant(op, yes, UINT64_MAX) && is_constant(op, no, 0);
    const bool is_in_arm = op->result == op->arguments[yes] || op->result == op->arguments[no];
    const int mask = is_in_arm && !is_mask ? V_MASK : op->result;
    const bool has_mask = op->repeats_condition && code->state[HAS_MASK];
    if (mask != V_MASK || !has_mask)
        compare(code, condition, mask, op->arguments[0], op->arguments[1]);
    code->state[HAS_MASK] = has_mask || mask == V_MASK;
    if (!is_mask) blend(code, op, mask, yes, no);
}

/* The result is the first argument where `greater` is over `lesser`, and else the second. */
static void choose(tpi_assembly *code, const tpi_vector_op *op, tpi_ir_condition is_over,
                   int greater, int lesser) {
    const int mask = op->result == greater || op->result == lesser ? V_TEMPORARY : op->result;
    compare(code, is_over, mask, greater, lesser);
    blend(code, op, mask, 0, 1);
}

static void extreme(tpi_assembly *code, const tpi_vector_op *op, tpi_arm_opcode plain, int greater,
                    int lesser) {
    if (tpi_arm_has_plain_bound(op)) {
        EMIT(code, plain, op->result, op->arguments[0], op->arguments[1]);
    } else {
        choose(code, op, TPI_IF_GT_F32, greater, lesser);
    }
}

/* These ops are one instruction, on the same operands. */
static const tpi_arm_opcode direct[TPI_IR_OPS] = {
    [TPI_IR_add_f32] = NEON_fadd_4s,      [TPI_IR_sub_f32] = NEON_fsub_4s,
    [TPI_IR_mul_f32] = NEON_fmul_4s,      [TPI_IR_div_f32] = NEON_fdiv_4s,
    [TPI_IR_maximum_f32] = NEON_fmax_4s,  [TPI_IR_sqrt_f32] = NEON_fsqrt_4s,
    [TPI_IR_round_f32] = NEON_frintn_4s,  [TPI_IR_s32_to_f32] = NEON_scvtf_4s,
    [TPI_IR_f32_to_s32] = NEON_fcvtns_4s, [TPI_IR_and_bits] = NEON_and,
    [TPI_IR_or_bits] = NEON_orr,          [TPI_IR_xor_bits] = NEON_eor,
    [TPI_IR_add_i32] = NEON_add_4s,       [TPI_IR_sub_i32] = NEON_sub_4s,
    [TPI_IR_mul_i32] = NEON_mul_4s,       [TPI_IR_max_s32] = NEON_smax_4s,
    [TPI_IR_min_s32] = NEON_smin_4s,      [TPI_IR_add_i16] = NEON_add_8h,
    [TPI_IR_max_s16] = NEON_smax_8h,      [TPI_IR_add_i8] = NEON_add_16b,
    [TPI_IR_max_s8] = NEON_smax_16b,      [TPI_IR_max_u8] = NEON_umax_16b,
    [TPI_IR_add_f64] = NEON_fadd_2d,      [TPI_IR_sub_f64] = NEON_fsub_2d,
    [TPI_IR_mul_f64] = NEON_fmul_2d,      [TPI_IR_div_f64] = NEON_fdiv_2d,
    [TPI_IR_sub_i16] = NEON_sub_8h,       [TPI_IR_max_u16] = NEON_umax_8h,
    [TPI_IR_min_s16] = NEON_smin_8h,      [TPI_IR_min_u16] = NEON_umin_8h,
    [TPI_IR_add_sat_s16] = NEON_sqadd_8h, [TPI_IR_add_sat_u16] = NEON_uqadd_8h,
    [TPI_IR_sub_sat_s16] = NEON_sqsub_8h, [TPI_IR_sub_sat_u16] = NEON_uqsub_8h,
    [TPI_IR_sub_i8] = NEON_sub_16b,       [TPI_IR_min_s8] = NEON_smin_16b,
    [TPI_IR_min_u8] = NEON_umin_16b,      [TPI_IR_add_sat_s8] = NEON_sqadd_16b,
    [TPI_IR_add_sat_u8] = NEON_uqadd_16b, [TPI_IR_sub_sat_s8] = NEON_sqsub_16b,
    [TPI_IR_sub_sat_u8] = NEON_uqsub_16b, [TPI_IR_sub_i64] = NEON_sub_2d,
    [TPI_IR_maximum_f64] = NEON_fmax_2d,  [TPI_IR_sqrt_f64] = NEON_fsqrt_2d,
    [TPI_IR_round_f64] = NEON_frintn_2d,  [TPI_IR_lookup_i8] = NEON_tbl};

static void multiply_add(tpi_assembly *code, tpi_arm_opcode opcode, int result, int a, int b,
                         int c) {
    const int sum = result != c && (result == a || result == b) ? V_TEMPORARY : result;
    move(code, sum, c);
    EMIT(code, opcode, sum, a, b);
    move(code, result, sum);
}

static void compute(tpi_assembly *code, const tpi_vector_op *op) {
    const tpi_ir_instruction *in = op->instruction;
    const int result = op->result, a = op->arguments[0], b = op->arguments[1], c = op->arguments[2];
    const int immediate = (int)in->immediate;
    switch (in->op) {
    case TPI_IR_fma_f32: multiply_add(code, NEON_fmla_4s, result, a, b, c); break;
    case TPI_IR_fnma_f32: multiply_add(code, NEON_fmls_4s, result, a, b, c); break;
    case TPI_IR_max_f32: extreme(code, op, NEON_fmax_4s, a, b); break;
    case TPI_IR_min_f32: extreme(code, op, NEON_fmin_4s, b, a); break;
    case TPI_IR_fma_f64: multiply_add(code, NEON_fmla_2d, result, a, b, c); break;
    case TPI_IR_max_f64: choose(code, op, TPI_IF_GT_F64, a, b); break;
    case TPI_IR_min_f64: choose(code, op, TPI_IF_GT_F64, b, a); break;
    case TPI_IR_mul_high_u16:
        EMIT(code, NEON_umull_4s, V_TEMPORARY, a, b, 0);
        EMIT(code, NEON_umull_4s, result, a, b, 1);
        EMIT(code, NEON_uzp2_8h, result, V_TEMPORARY, result);
        break;
    case TPI_IR_select: select_lanes(code, op); break;
    case TPI_IR_shl_i32: EMIT(code, NEON_shl_4s, result, a, immediate); break;
    case TPI_IR_shr_u32: EMIT(code, NEON_ushr_4s, result, a, 32 - immediate); break;
    case TPI_IR_shr_s32: EMIT(code, NEON_sshr_4s, result, a, 32 - immediate); break;
    case TPI_IR_slide_i32: EMIT(code, NEON_ext, result, a, b, 4 * immediate); break;
    case TPI_IR_slide_i8: EMIT(code, NEON_ext, result, a, b, immediate); break;
    case TPI_IR_even_runs: EMIT(code, NEON_uzp1, result, a, b, immediate == 8); break;
    case TPI_IR_odd_runs: EMIT(code, NEON_uzp2, result, a, b, immediate == 8); break;
    case TPI_IR_round_to_f16:
        EMIT(code, NEON_fcvtn_4h, result, a);
        EMIT(code, NEON_fcvtl_4s, result, result);
        break;
    case TPI_IR_f32_to_f64: EMIT(code, NEON_fcvtl_2d, result, a, immediate); break;
    case TPI_IR_s32_to_f64:
        EMIT(code, NEON_sxtl_2d, result, a, immediate);
        EMIT(code, NEON_scvtf_2d, result, result);
        break;
    case TPI_IR_f64_to_f32: {
        const int both = result == b ? V_TEMPORARY : result;
        EMIT(code, NEON_fcvtn_2s, both, a, 0);
        EMIT(code, NEON_fcvtn_2s, both, b, 1);
        move(code, result, both);
        break;
    }
    case TPI_IR_f64_to_s32:
        EMIT(code, NEON_fcvtzs_2d, V_TEMPORARY, a);
        EMIT(code, NEON_fcvtzs_2d, result, b);
        EMIT(code, NEON_uzp1, result, V_TEMPORARY, result);
        break;
    default: EMIT(code, direct[in->op], result, a, b);
    }
}

const tpi_backend tpi_backend_neon = {
    TPI_ARM_BACKEND(VECTOR_BYTES),
    .vector_registers = ~(1U << V_TEMPORARY | 1U << V_MASK),
    .constant_bytes = VECTOR_BYTES, /* ldr takes an offset, and ld1r does not */
    .fma_overwrites_only_addend = true,
    .prepare = prepare,
    .enter = tpi_arm_enter,
    .load_constant = load_constant,
    .access = access_memory,
    .compute = compute,
};
