/* Instruction selection for SVE, without SVE2, on vectors of exactly the back end's length. */
#include "src/kernels/arm/scalar.h"

/* P_ALL is true in every lane, and P_MASK in those that the last select chose. Each predicate from
 * P_FIRST_PARTIAL to P_LAST_PARTIAL is true in as many bytes as the assembly's state has at its
 * number, if that is not 0. A load or a store can name no higher one. */
enum { P_ALL, P_TEMPORARY, P_FIRST_PARTIAL, P_LAST_PARTIAL = 7, P_MASK };

/* Returns the predicate that a function keeps for this many bytes, or else P_TEMPORARY. */
static int find_predicate(const tpi_assembly *code, int bytes) {
    if (bytes == code->backend->features.vector_bytes) return P_ALL;
    for (int p = P_FIRST_PARTIAL; p <= P_LAST_PARTIAL; p++)
        if (code->state[p] == bytes) return p;
    return P_TEMPORARY;
}

static void set_predicate(tpi_assembly *code, int predicate, int bytes) {
    tpi_arm_scalar(code, TPI_SCALAR_SET, X_TEMPORARY, TPI_NO_REGISTER, bytes);
    EMIT(code, SVE_whilelo_from_0, predicate, X_TEMPORARY);
}

static int predicate_bytes(const tpi_ir_access *access) {
    return access->lanes * access->lane_bytes;
}

/* How a load or a store reaches its offset. */
typedef enum {
    BY_VECTORS,   /* ldr and str, which reach further than ld1 and st1 but move a whole register */
    BY_IMMEDIATE, /* in units of the bytes that all lanes would move */
    BY_INDEX,     /* in elements */
    BY_ADDITION
} addressing;

static int immediate_unit(const tpi_assembly *code, const tpi_ir_access *access) {
    return code->backend->features.vector_bytes / access->lane_bytes *
           tpi_ir_element_bytes(access->element);
}

static addressing addressing_of(const tpi_assembly *code, const tpi_ir_access *access,
                                int32_t offset) {
    const int vector_bytes = code->backend->features.vector_bytes;
    const int element_bytes = tpi_ir_element_bytes(access->element);
    if (access->lanes * element_bytes == vector_bytes &&
        tpi_arm_offset_fits(offset, vector_bytes, -256, 255))
        return BY_VECTORS;
    if (tpi_arm_offset_fits(offset, immediate_unit(code, access), -8, 7)) return BY_IMMEDIATE;
    return offset % element_bytes == 0 ? BY_INDEX : BY_ADDITION;
}

static void prepare(tpi_assembly *code, const tpi_program *program) {
    for (int i = 0, p = P_FIRST_PARTIAL; i < program->instruction_count; i++) {
        const tpi_ir_instruction *in = &program->instructions[i];
        const tpi_ir_access *access = &in->access;
        const bool is_moving = tpi_arm_is_moving_access(program, in);
        if (is_moving && in->op == TPI_IR_prefetch)
            tpi_arm_prepare_load_or_store(code, PREFETCH_SCALE, access->offset);
        if (in->op != TPI_IR_load && in->op != TPI_IR_store) continue;
        if (is_moving && addressing_of(code, access, access->offset) == BY_INDEX)
            tpi_arm_keep_index(code, access->offset / tpi_ir_element_bytes(access->element));
        if (p <= P_LAST_PARTIAL && find_predicate(code, predicate_bytes(access)) == P_TEMPORARY)
            code->state[p++] = predicate_bytes(access);
    }
}

static void enter(tpi_assembly *code, uint32_t vectors, uint32_t generals) {
    tpi_arm_enter(code, vectors, generals);
    EMIT(code, SVE_ptrue, P_ALL);
    for (int p = P_FIRST_PARTIAL; p <= P_LAST_PARTIAL && code->state[p]; p++)
        set_predicate(code, p, (int)code->state[p]);
}

/* The prefix turns a destructive instruction into a constructive one. */
static void prefix(tpi_assembly *code, int result, int from) {
    if (result != from) EMIT(code, SVE_movprfx, result, from);
}

/* A unary instruction merges into its result, so without the prefix it would wait for whatever last
 * wrote that register. */
static void unary(tpi_assembly *code, tpi_arm_opcode opcode, int result, int a) {
    prefix(code, result, a);
    EMIT(code, opcode, result, a);
}

/* Loads and stores go by the logarithm of a lane's bytes. */
static const struct {
    tpi_arm_opcode loads[3], stores[3], broadcast;
} accesses[TPI_IR_ELEMENTS] = {
    [TPI_IR_U8] = {{SVE_ld1b_b, SVE_ld1b_h, SVE_ld1b_s},
                   {SVE_st1b_b, SVE_st1b_h, SVE_st1b_s},
                   SVE_ld1rb_s},
    [TPI_IR_S8] = {{SVE_ld1b_b, SVE_ld1sb_h, SVE_ld1sb_s},
                   {SVE_st1b_b, SVE_st1b_h, SVE_st1b_s},
                   SVE_ld1rsb_s},
    [TPI_IR_U16] = {{[1] = SVE_ld1h_h, SVE_ld1h_s}, {[1] = SVE_st1h_h, SVE_st1h_s}, SVE_ld1rh_s},
    [TPI_IR_S16] = {{[1] = SVE_ld1h_h, SVE_ld1sh_s}, {[1] = SVE_st1h_h, SVE_st1h_s}, SVE_ld1rsh_s},
    [TPI_IR_F16] = {{[2] = SVE_ld1h_s}, {[2] = SVE_st1h_s}, SVE_ld1rh_s},
    [TPI_IR_I32] = {{[2] = SVE_ld1w_s}, {[2] = SVE_st1w_s}, SVE_ld1rw_s}};

static void load_or_store(tpi_assembly *code, bool is_load, const tpi_ir_access *access, int vector,
                          tpi_address address) {
    enum { MODE_INDEX = 2, MODE_LOAD_IMMEDIATE = 5, MODE_STORE_IMMEDIATE = 7 };
    const addressing by = addressing_of(code, access, address.offset);
    const int units = address.offset / immediate_unit(code, access);
    if (by == BY_VECTORS) {
        EMIT(code, is_load ? SVE_ldr : SVE_str, vector, address.base, units >> 3, units);
        return;
    }
    const int predicate = find_predicate(code, predicate_bytes(access));
    if (predicate == P_TEMPORARY) set_predicate(code, predicate, predicate_bytes(access));
    const int size = tpi_arm_log2(access->lane_bytes);
    const tpi_arm_opcode opcode =
        (is_load ? accesses[access->element].loads : accesses[access->element].stores)[size];
    const int mode = is_load ? MODE_LOAD_IMMEDIATE : MODE_STORE_IMMEDIATE;
    if (by == BY_INDEX) {
        const int index =
            tpi_arm_index_in_register(code, address.offset / tpi_ir_element_bytes(access->element));
        EMIT(code, opcode, vector, predicate, address.base, index, MODE_INDEX);
    } else if (by == BY_IMMEDIATE) {
        EMIT(code, opcode, vector, predicate, address.base, units & 0xf, mode);
    } else {
        const int base = tpi_arm_address_in_register(code, address);
        EMIT(code, opcode, vector, predicate, base, 0, mode);
    }
}

static void broadcast(tpi_assembly *code, tpi_arm_opcode opcode, int bytes, int result,
                      tpi_address from) {
    if (!tpi_arm_offset_fits(from.offset, bytes, 0, 63))
        from = (tpi_address){.base = tpi_arm_address_in_register(code, from)};
    EMIT(code, opcode, result, from.base, from.offset / bytes);
}

static void access_memory(tpi_assembly *code, tpi_ir_op op, const tpi_ir_access *access, int vector,
                          tpi_address address) {
    const tpi_ir_element element = access->element;
    if (op == TPI_IR_prefetch) {
        tpi_arm_prefetch(code, address);
    } else if (op == TPI_IR_store) {
        if (element == TPI_IR_F16) unary(code, SVE_fcvt_h_s, V_TEMPORARY, vector);
        load_or_store(code, false, access, element == TPI_IR_F16 ? V_TEMPORARY : vector, address);
    } else {
        if (op == TPI_IR_load) {
            load_or_store(code, true, access, vector, address);
        } else {
            broadcast(code, accesses[element].broadcast, tpi_ir_element_bytes(element), vector,
                      address);
        }
        if (element == TPI_IR_F16) unary(code, SVE_fcvt_s_h, vector, vector);
    }
}

static void load_constant(tpi_assembly *code, int result, tpi_address from) {
    broadcast(code, SVE_ld1rd_d, sizeof(uint64_t), result, from);
}

static const tpi_arm_opcode compares[TPI_IR_CONDITIONS] = {
    [TPI_IF_GT_F32] = SVE_fcmgt_s, [TPI_IF_GE_F32] = SVE_fcmge_s,
    [TPI_IF_EQ_F32] = SVE_fcmeq_s, [TPI_IF_UNORDERED_F32] = SVE_fcmuo_s,
    [TPI_IF_GT_S32] = SVE_cmpgt_s, [TPI_IF_EQ_I32] = SVE_cmpeq_s,
    [TPI_IF_GT_F64] = SVE_fcmgt_d, [TPI_IF_GE_F64] = SVE_fcmge_d,
    [TPI_IF_EQ_F64] = SVE_fcmeq_d, [TPI_IF_UNORDERED_F64] = SVE_fcmuo_d,
    [TPI_IF_GT_S64] = SVE_cmpgt_d, [TPI_IF_EQ_I64] = SVE_cmpeq_d};

/* `reversed` takes its operands in the other order. */
static void destructive(tpi_assembly *code, tpi_arm_opcode opcode, tpi_arm_opcode reversed,
                        const tpi_vector_op *op) {
    if (op->result == op->arguments[1]) {
        EMIT(code, reversed, op->result, op->arguments[0]);
    } else {
        prefix(code, op->result, op->arguments[0]);
        EMIT(code, opcode, op->result, op->arguments[1]);
    }
}

static void extreme(tpi_assembly *code, const tpi_vector_op *op, tpi_arm_opcode plain, int greater,
                    int lesser) {
    if (tpi_arm_has_plain_bound(op)) {
        destructive(code, plain, plain, op);
        return;
    }
    EMIT(code, SVE_fcmgt_s, P_TEMPORARY, greater, lesser);
    EMIT(code, SVE_sel_s, op->result, op->arguments[0], op->arguments[1], P_TEMPORARY);
}

typedef enum {
    CONSTRUCTIVE, /* result = first(a, b) */
    DESTRUCTIVE,  /* a = first(a, b), or b = second(b, a) */
    MULTIPLY_ADD, /* c = first(c, a, b), or a = second(a, b, c) */
    UNARY,        /* result = first(a) */
    TWO_UNARY,    /* result = second(first(a)) */
    SHIFT_LEFT,
    SHIFT_RIGHT,
    UNZIP,
    SLIDE,
    WIDEN,  /* first converts the even lanes of 32 bits */
    NARROW, /* first converts into the even lanes of 32 bits */
    MAX,
    MIN,
    CHOICE,          /* first(a, b) ? a : b */
    REVERSED_CHOICE, /* first(b, a) ? a : b */
    SELECT
} form;

static const struct {
    form form;
    tpi_arm_opcode first, second;
} selections[TPI_IR_OPS] = {[TPI_IR_add_f32] = {CONSTRUCTIVE, .first = SVE_fadd_s},
                            [TPI_IR_sub_f32] = {CONSTRUCTIVE, .first = SVE_fsub_s},
                            [TPI_IR_mul_f32] = {CONSTRUCTIVE, .first = SVE_fmul_s},
                            [TPI_IR_div_f32] = {DESTRUCTIVE, SVE_fdiv_s, SVE_fdivr_s},
                            [TPI_IR_fma_f32] = {MULTIPLY_ADD, SVE_fmla_s, SVE_fmad_s},
                            [TPI_IR_fnma_f32] = {MULTIPLY_ADD, SVE_fmls_s, SVE_fmsb_s},
                            [TPI_IR_max_f32] = {MAX, .first = SVE_fmax_s},
                            [TPI_IR_min_f32] = {MIN, .first = SVE_fmin_s},
                            [TPI_IR_maximum_f32] = {DESTRUCTIVE, SVE_fmax_s, SVE_fmax_s},
                            [TPI_IR_sqrt_f32] = {UNARY, .first = SVE_fsqrt_s},
                            [TPI_IR_round_f32] = {UNARY, .first = SVE_frintn_s},
                            [TPI_IR_round_to_f16] = {TWO_UNARY, SVE_fcvt_h_s, SVE_fcvt_s_h},
                            [TPI_IR_s32_to_f32] = {UNARY, .first = SVE_scvtf_s_s},
                            [TPI_IR_f32_to_s32] = {TWO_UNARY, SVE_frintn_s, SVE_fcvtzs_s_s},
                            [TPI_IR_and_bits] = {CONSTRUCTIVE, .first = SVE_and},
                            [TPI_IR_or_bits] = {CONSTRUCTIVE, .first = SVE_orr},
                            [TPI_IR_xor_bits] = {CONSTRUCTIVE, .first = SVE_eor},
                            [TPI_IR_shl_i32] = {SHIFT_LEFT, .first = SVE_lsl_s},
                            [TPI_IR_shr_u32] = {SHIFT_RIGHT, .first = SVE_lsr_s},
                            [TPI_IR_shr_s32] = {SHIFT_RIGHT, .first = SVE_asr_s},
                            [TPI_IR_add_i32] = {CONSTRUCTIVE, .first = SVE_add_s},
                            [TPI_IR_sub_i32] = {CONSTRUCTIVE, .first = SVE_sub_s},
                            [TPI_IR_mul_i32] = {DESTRUCTIVE, SVE_mul_s, SVE_mul_s},
                            [TPI_IR_max_s32] = {DESTRUCTIVE, SVE_smax_s, SVE_smax_s},
                            [TPI_IR_min_s32] = {DESTRUCTIVE, SVE_smin_s, SVE_smin_s},
                            [TPI_IR_add_i16] = {CONSTRUCTIVE, .first = SVE_add_h},
                            [TPI_IR_max_s16] = {DESTRUCTIVE, SVE_smax_h, SVE_smax_h},
                            [TPI_IR_add_i8] = {CONSTRUCTIVE, .first = SVE_add_b},
                            [TPI_IR_max_s8] = {DESTRUCTIVE, SVE_smax_b, SVE_smax_b},
                            [TPI_IR_max_u8] = {DESTRUCTIVE, SVE_umax_b, SVE_umax_b},
                            [TPI_IR_sub_i16] = {CONSTRUCTIVE, .first = SVE_sub_h},
                            [TPI_IR_max_u16] = {DESTRUCTIVE, SVE_umax_h, SVE_umax_h},
                            [TPI_IR_min_s16] = {DESTRUCTIVE, SVE_smin_h, SVE_smin_h},
                            [TPI_IR_min_u16] = {DESTRUCTIVE, SVE_umin_h, SVE_umin_h},
                            [TPI_IR_add_sat_s16] = {CONSTRUCTIVE, .first = SVE_sqadd_h},
                            [TPI_IR_add_sat_u16] = {CONSTRUCTIVE, .first = SVE_uqadd_h},
                            [TPI_IR_sub_sat_s16] = {CONSTRUCTIVE, .first = SVE_sqsub_h},
                            [TPI_IR_sub_sat_u16] = {CONSTRUCTIVE, .first = SVE_uqsub_h},
                            [TPI_IR_sub_i8] = {CONSTRUCTIVE, .first = SVE_sub_b},
                            [TPI_IR_min_s8] = {DESTRUCTIVE, SVE_smin_b, SVE_smin_b},
                            [TPI_IR_min_u8] = {DESTRUCTIVE, SVE_umin_b, SVE_umin_b},
                            [TPI_IR_add_sat_s8] = {CONSTRUCTIVE, .first = SVE_sqadd_b},
                            [TPI_IR_add_sat_u8] = {CONSTRUCTIVE, .first = SVE_uqadd_b},
                            [TPI_IR_sub_sat_s8] = {CONSTRUCTIVE, .first = SVE_sqsub_b},
                            [TPI_IR_sub_sat_u8] = {CONSTRUCTIVE, .first = SVE_uqsub_b},
                            [TPI_IR_mul_high_u16] = {DESTRUCTIVE, SVE_umulh_h, SVE_umulh_h},
                            [TPI_IR_sub_i64] = {CONSTRUCTIVE, .first = SVE_sub_d},
                            [TPI_IR_select] = {.form = SELECT},
                            [TPI_IR_even_runs] = {UNZIP, .first = SVE_uzp1},
                            [TPI_IR_odd_runs] = {UNZIP, .first = SVE_uzp2},
                            [TPI_IR_slide_i32] = {SLIDE, .first = SVE_ext},
                            [TPI_IR_slide_i8] = {SLIDE, .first = SVE_ext},
                            [TPI_IR_lookup_i8] = {CONSTRUCTIVE, .first = SVE_tbl_b},
                            [TPI_IR_add_f64] = {CONSTRUCTIVE, .first = SVE_fadd_d},
                            [TPI_IR_sub_f64] = {CONSTRUCTIVE, .first = SVE_fsub_d},
                            [TPI_IR_mul_f64] = {CONSTRUCTIVE, .first = SVE_fmul_d},
                            [TPI_IR_div_f64] = {DESTRUCTIVE, SVE_fdiv_d, SVE_fdivr_d},
                            [TPI_IR_fma_f64] = {MULTIPLY_ADD, SVE_fmla_d, SVE_fmad_d},
                            [TPI_IR_max_f64] = {CHOICE, .first = SVE_fcmgt_d},
                            [TPI_IR_min_f64] = {REVERSED_CHOICE, .first = SVE_fcmgt_d},
                            [TPI_IR_maximum_f64] = {DESTRUCTIVE, SVE_fmax_d, SVE_fmax_d},
                            [TPI_IR_sqrt_f64] = {UNARY, .first = SVE_fsqrt_d},
                            [TPI_IR_round_f64] = {UNARY, .first = SVE_frintn_d},
                            [TPI_IR_f32_to_f64] = {WIDEN, .first = SVE_fcvt_d_s},
                            [TPI_IR_s32_to_f64] = {WIDEN, .first = SVE_scvtf_d_s},
                            [TPI_IR_f64_to_f32] = {NARROW, .first = SVE_fcvt_s_d},
                            [TPI_IR_f64_to_s32] = {NARROW, .first = SVE_fcvtzs_s_d}};

static void compute(tpi_assembly *code, const tpi_vector_op *op) {
    const tpi_ir_instruction *in = op->instruction;
    const tpi_arm_opcode first = selections[in->op].first, second = selections[in->op].second;
    const int result = op->result, a = op->arguments[0], b = op->arguments[1], c = op->arguments[2];
    const int immediate = (int)in->immediate;
    switch (selections[in->op].form) {
    case CONSTRUCTIVE: EMIT(code, first, result, a, b); break;
    case DESTRUCTIVE: destructive(code, first, second, op); break;
    case MULTIPLY_ADD:
        if (result == a || result == b) {
            EMIT(code, second, result, result == a ? b : a, c);
        } else {
            prefix(code, result, c);
            EMIT(code, first, result, a, b);
        }
        break;
    case UNARY: unary(code, first, result, a); break;
    case TWO_UNARY:
        unary(code, first, result, a);
        unary(code, second, result, result);
        break;
    case SHIFT_LEFT: EMIT(code, first, result, a, immediate); break;
    case SHIFT_RIGHT: EMIT(code, first, result, a, -immediate); break; /* modulo a lane's bits */
    case UNZIP: EMIT(code, first, result, a, b, immediate == 8); break;
    case SLIDE: {
        /* It overwrites a, and the prefix may not name b. */
        const int upper = result == b && result != a ? V_TEMPORARY : b;
        if (upper != b) EMIT(code, SVE_orr, upper, b, b);
        prefix(code, result, a);
        const int bytes = in->op == TPI_IR_slide_i8 ? immediate : 4 * immediate;
        EMIT(code, first, result, upper, bytes % 8, bytes / 8);
        break;
    }
    case WIDEN:
        EMIT(code, SVE_uunpk_d, result, a, immediate);
        unary(code, first, result, result);
        break;
    case NARROW:
        unary(code, first, V_TEMPORARY, a);
        unary(code, first, result, b);
        EMIT(code, SVE_uzp1, result, V_TEMPORARY, result);
        break;
    case MAX: extreme(code, op, first, a, b); break;
    case MIN: extreme(code, op, first, b, a); break;
    case CHOICE:
    case REVERSED_CHOICE: {
        const bool is_reversed = selections[in->op].form == REVERSED_CHOICE;
        EMIT(code, first, P_TEMPORARY, op->arguments[is_reversed], op->arguments[!is_reversed]);
        EMIT(code, SVE_sel_d, result, a, b, P_TEMPORARY);
        break;
    }
    case SELECT:
        if (!op->repeats_condition) EMIT(code, compares[in->condition], P_MASK, a, b);
        EMIT(code, tpi_ir_compares_64_bits(in->condition) ? SVE_sel_d : SVE_sel_s, result, c,
             op->arguments[3], P_MASK);
        break;
    }
}

#define SVE_BACKEND(bytes)                                                                         \
    TPI_ARM_BACKEND(bytes), .vector_registers = ~(1U << V_TEMPORARY),                              \
                            .constant_bytes = sizeof(uint64_t), .prepare = prepare,                \
                            .enter = enter, .load_constant = load_constant,                        \
                            .access = access_memory, .compute = compute

const tpi_backend tpi_backend_sve256 = {SVE_BACKEND(32)}, tpi_backend_sve512 = {SVE_BACKEND(64)};
