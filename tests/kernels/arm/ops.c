/* Every op that computes, with its result in the register of each subset of its arguments. In the
 * texts, $r is the result, $a to $d are the arguments, $i is the immediate, and $j is four
 * times that. */
#include <criterion/criterion.h>

#include "tests/kernels/arm/cases.h"
#include "tests/kernels/ir/ops.h"

enum { ELSE, IN_A = 1, IN_B = 2, IN_C = 4, IN_D = 8 };

/* An op's text is that of its first case whose result is in the register of any of `shared`. */
typedef struct {
    tpi_ir_op op;
    int shared;
    const char *text;
} op_case;

/* clang-format off */
#define CASE(op, shared, text) {TPI_IR_##op, shared, text}
#define THREE(op, name, lanes) CASE(op, ELSE, name " $r." lanes ", $a." lanes ", $b." lanes)

#define NEON_FMA(op, name, lanes)                                                                  \
    CASE(op, IN_C, name " $r." lanes ", $a." lanes ", $b." lanes),                                 \
    CASE(op, IN_A | IN_B, "orr v31.16b, $c.16b, $c.16b; "                                          \
                          name " v31." lanes ", $a." lanes ", $b." lanes "; "                      \
                          "orr $r.16b, v31.16b, v31.16b"),                                         \
    CASE(op, ELSE, "orr $r.16b, $c.16b, $c.16b; " name " $r." lanes ", $a." lanes ", $b." lanes)
#define NEON_EXTREME(op, lanes, compared)                                                          \
    CASE(op, IN_A, "fcmgt v31." lanes ", " compared "; bif $r.16b, $b.16b, v31.16b"),              \
    CASE(op, IN_B, "fcmgt v31." lanes ", " compared "; bit $r.16b, $a.16b, v31.16b"),              \
    CASE(op, ELSE, "fcmgt $r." lanes ", " compared "; bsl $r.16b, $a.16b, $b.16b")

#define SVE_DESTRUCTIVE(op, name, reversed, lanes)                                                 \
    CASE(op, IN_B, reversed " $r." lanes ", p0/m, $r." lanes ", $a." lanes),                       \
    CASE(op, IN_A, name " $r." lanes ", p0/m, $r." lanes ", $b." lanes),                           \
    CASE(op, ELSE, "movprfx $r, $a; " name " $r." lanes ", p0/m, $r." lanes ", $b." lanes)
#define SVE_FMA(op, into_addend, into_factor, lanes)                                               \
    CASE(op, IN_A, into_factor " $r." lanes ", p0/m, $b." lanes ", $c." lanes),                    \
    CASE(op, IN_B, into_factor " $r." lanes ", p0/m, $a." lanes ", $c." lanes),                    \
    CASE(op, IN_C, into_addend " $r." lanes ", p0/m, $a." lanes ", $b." lanes),                    \
    CASE(op, ELSE, "movprfx $r, $c; " into_addend " $r." lanes ", p0/m, $a." lanes ", $b." lanes)
#define SVE_UNARY(op, text) CASE(op, IN_A, text), CASE(op, ELSE, "movprfx $r, $a; " text)
#define SVE_NARROW(op, name)                                                                       \
    CASE(op, IN_B, "movprfx z31, $a; " name " z31.s, p0/m, $a.d; "                                 \
                   name " $r.s, p0/m, $b.d; uzp1 $r.s, z31.s, $r.s"),                              \
    CASE(op, ELSE, "movprfx z31, $a; " name " z31.s, p0/m, $a.d; "                                 \
                   "movprfx $r, $b; " name " $r.s, p0/m, $b.d; uzp1 $r.s, z31.s, $r.s")
/* clang-format on */

/* $h and $l are the suffix and the lanes of the half that the immediate chooses, and $u is
 * the lanes of its runs. */
static const op_case neon_cases[] = {
    THREE(add_f32, "fadd", "4s"),
    THREE(sub_f32, "fsub", "4s"),
    THREE(mul_f32, "fmul", "4s"),
    THREE(div_f32, "fdiv", "4s"),
    NEON_FMA(fma_f32, "fmla", "4s"),
    NEON_FMA(fnma_f32, "fmls", "4s"),
    NEON_EXTREME(max_f32, "4s", "$a.4s, $b.4s"),
    NEON_EXTREME(min_f32, "4s", "$b.4s, $a.4s"),
    THREE(maximum_f32, "fmax", "4s"),
    CASE(sqrt_f32, ELSE, "fsqrt $r.4s, $a.4s"),
    CASE(round_f32, ELSE, "frintn $r.4s, $a.4s"),
    CASE(round_to_f16, ELSE, "fcvtn $r.4h, $a.4s; fcvtl $r.4s, $r.4h"),
    CASE(s32_to_f32, ELSE, "scvtf $r.4s, $a.4s"),
    CASE(f32_to_s32, ELSE, "fcvtns $r.4s, $a.4s"),
    THREE(and_bits, "and", "16b"),
    THREE(or_bits, "orr", "16b"),
    THREE(xor_bits, "eor", "16b"),
    CASE(shl_i32, ELSE, "shl $r.4s, $a.4s, #$i"),
    CASE(shr_u32, ELSE, "ushr $r.4s, $a.4s, #$i"),
    CASE(shr_s32, ELSE, "sshr $r.4s, $a.4s, #$i"),
    THREE(add_i32, "add", "4s"),
    THREE(sub_i32, "sub", "4s"),
    THREE(mul_i32, "mul", "4s"),
    THREE(max_s32, "smax", "4s"),
    THREE(min_s32, "smin", "4s"),
    THREE(add_i16, "add", "8h"),
    THREE(max_s16, "smax", "8h"),
    THREE(add_i8, "add", "16b"),
    THREE(max_s8, "smax", "16b"),
    THREE(max_u8, "umax", "16b"),
    THREE(sub_i16, "sub", "8h"),
    THREE(max_u16, "umax", "8h"),
    THREE(min_s16, "smin", "8h"),
    THREE(min_u16, "umin", "8h"),
    THREE(add_sat_s16, "sqadd", "8h"),
    THREE(add_sat_u16, "uqadd", "8h"),
    THREE(sub_sat_s16, "sqsub", "8h"),
    THREE(sub_sat_u16, "uqsub", "8h"),
    THREE(sub_i8, "sub", "16b"),
    THREE(min_s8, "smin", "16b"),
    THREE(min_u8, "umin", "16b"),
    THREE(add_sat_s8, "sqadd", "16b"),
    THREE(add_sat_u8, "uqadd", "16b"),
    THREE(sub_sat_s8, "sqsub", "16b"),
    THREE(sub_sat_u8, "uqsub", "16b"),
    CASE(mul_high_u16, ELSE,
         "umull v31.4s, $a.4h, $b.4h; umull2 $r.4s, $a.8h, $b.8h; uzp2 $r.8h, v31.8h, $r.8h"),
    THREE(sub_i64, "sub", "2d"),
    THREE(even_runs, "uzp1", "$u"),
    THREE(odd_runs, "uzp2", "$u"),
    CASE(slide_i32, ELSE, "ext $r.16b, $a.16b, $b.16b, #$j"),
    CASE(slide_i8, ELSE, "ext $r.16b, $a.16b, $b.16b, #$i"),
    CASE(lookup_i8, ELSE, "tbl $r.16b, {$a.16b}, $b.16b"),
    THREE(add_f64, "fadd", "2d"),
    THREE(sub_f64, "fsub", "2d"),
    THREE(mul_f64, "fmul", "2d"),
    THREE(div_f64, "fdiv", "2d"),
    NEON_FMA(fma_f64, "fmla", "2d"),
    NEON_EXTREME(max_f64, "2d", "$a.2d, $b.2d"),
    NEON_EXTREME(min_f64, "2d", "$b.2d, $a.2d"),
    THREE(maximum_f64, "fmax", "2d"),
    CASE(sqrt_f64, ELSE, "fsqrt $r.2d, $a.2d"),
    CASE(round_f64, ELSE, "frintn $r.2d, $a.2d"),
    CASE(f32_to_f64, ELSE, "fcvtl$h $r.2d, $a.$l"),
    CASE(s32_to_f64, ELSE, "sshll$h $r.2d, $a.$l, #0; scvtf $r.2d, $r.2d"),
    CASE(f64_to_f32, IN_B,
         "fcvtn v31.2s, $a.2d; fcvtn2 v31.4s, $b.2d; orr $r.16b, v31.16b, v31.16b"),
    CASE(f64_to_f32, ELSE, "fcvtn $r.2s, $a.2d; fcvtn2 $r.4s, $b.2d"),
    CASE(f64_to_s32, ELSE, "fcvtzs v31.2d, $a.2d; fcvtzs $r.2d, $b.2d; uzp1 $r.4s, v31.4s, $r.4s"),
    {0}};

static const op_case sve_cases[] = {
    THREE(add_f32, "fadd", "s"),
    THREE(sub_f32, "fsub", "s"),
    THREE(mul_f32, "fmul", "s"),
    SVE_DESTRUCTIVE(div_f32, "fdiv", "fdivr", "s"),
    SVE_FMA(fma_f32, "fmla", "fmad", "s"),
    SVE_FMA(fnma_f32, "fmls", "fmsb", "s"),
    CASE(max_f32, ELSE, "fcmgt p1.s, p0/z, $a.s, $b.s; sel $r.s, p1, $a.s, $b.s"),
    CASE(min_f32, ELSE, "fcmgt p1.s, p0/z, $b.s, $a.s; sel $r.s, p1, $a.s, $b.s"),
    SVE_DESTRUCTIVE(maximum_f32, "fmax", "fmax", "s"),
    SVE_UNARY(sqrt_f32, "fsqrt $r.s, p0/m, $a.s"),
    SVE_UNARY(round_f32, "frintn $r.s, p0/m, $a.s"),
    SVE_UNARY(round_to_f16, "fcvt $r.h, p0/m, $a.s; fcvt $r.s, p0/m, $r.h"),
    SVE_UNARY(s32_to_f32, "scvtf $r.s, p0/m, $a.s"),
    SVE_UNARY(f32_to_s32, "frintn $r.s, p0/m, $a.s; fcvtzs $r.s, p0/m, $r.s"),
    THREE(and_bits, "and", "d"),
    THREE(or_bits, "orr", "d"),
    THREE(xor_bits, "eor", "d"),
    CASE(shl_i32, ELSE, "lsl $r.s, $a.s, #$i"),
    CASE(shr_u32, ELSE, "lsr $r.s, $a.s, #$i"),
    CASE(shr_s32, ELSE, "asr $r.s, $a.s, #$i"),
    THREE(add_i32, "add", "s"),
    THREE(sub_i32, "sub", "s"),
    SVE_DESTRUCTIVE(mul_i32, "mul", "mul", "s"),
    SVE_DESTRUCTIVE(max_s32, "smax", "smax", "s"),
    SVE_DESTRUCTIVE(min_s32, "smin", "smin", "s"),
    THREE(add_i16, "add", "h"),
    SVE_DESTRUCTIVE(max_s16, "smax", "smax", "h"),
    THREE(add_i8, "add", "b"),
    SVE_DESTRUCTIVE(max_s8, "smax", "smax", "b"),
    SVE_DESTRUCTIVE(max_u8, "umax", "umax", "b"),
    THREE(sub_i16, "sub", "h"),
    SVE_DESTRUCTIVE(max_u16, "umax", "umax", "h"),
    SVE_DESTRUCTIVE(min_s16, "smin", "smin", "h"),
    SVE_DESTRUCTIVE(min_u16, "umin", "umin", "h"),
    THREE(add_sat_s16, "sqadd", "h"),
    THREE(add_sat_u16, "uqadd", "h"),
    THREE(sub_sat_s16, "sqsub", "h"),
    THREE(sub_sat_u16, "uqsub", "h"),
    THREE(sub_i8, "sub", "b"),
    SVE_DESTRUCTIVE(min_s8, "smin", "smin", "b"),
    SVE_DESTRUCTIVE(min_u8, "umin", "umin", "b"),
    THREE(add_sat_s8, "sqadd", "b"),
    THREE(add_sat_u8, "uqadd", "b"),
    THREE(sub_sat_s8, "sqsub", "b"),
    THREE(sub_sat_u8, "uqsub", "b"),
    SVE_DESTRUCTIVE(mul_high_u16, "umulh", "umulh", "h"),
    THREE(sub_i64, "sub", "d"),
    THREE(even_runs, "uzp1", "$u"),
    THREE(odd_runs, "uzp2", "$u"),
    CASE(slide_i32, IN_A, "ext $r.b, $r.b, $b.b, #$j"),
    CASE(slide_i32, IN_B, "orr z31.d, $b.d, $b.d; movprfx $r, $a; ext $r.b, $r.b, z31.b, #$j"),
    CASE(slide_i32, ELSE, "movprfx $r, $a; ext $r.b, $r.b, $b.b, #$j"),
    CASE(slide_i8, IN_A, "ext $r.b, $r.b, $b.b, #$i"),
    CASE(slide_i8, IN_B, "orr z31.d, $b.d, $b.d; movprfx $r, $a; ext $r.b, $r.b, z31.b, #$i"),
    CASE(slide_i8, ELSE, "movprfx $r, $a; ext $r.b, $r.b, $b.b, #$i"),
    CASE(lookup_i8, ELSE, "tbl $r.b, {$a.b}, $b.b"),
    THREE(add_f64, "fadd", "d"),
    THREE(sub_f64, "fsub", "d"),
    THREE(mul_f64, "fmul", "d"),
    SVE_DESTRUCTIVE(div_f64, "fdiv", "fdivr", "d"),
    SVE_FMA(fma_f64, "fmla", "fmad", "d"),
    CASE(max_f64, ELSE, "fcmgt p1.d, p0/z, $a.d, $b.d; sel $r.d, p1, $a.d, $b.d"),
    CASE(min_f64, ELSE, "fcmgt p1.d, p0/z, $b.d, $a.d; sel $r.d, p1, $a.d, $b.d"),
    SVE_DESTRUCTIVE(maximum_f64, "fmax", "fmax", "d"),
    SVE_UNARY(sqrt_f64, "fsqrt $r.d, p0/m, $a.d"),
    SVE_UNARY(round_f64, "frintn $r.d, p0/m, $a.d"),
    CASE(f32_to_f64, ELSE, "uunpk$h $r.d, $a.s; fcvt $r.d, p0/m, $r.s"),
    CASE(s32_to_f64, ELSE, "uunpk$h $r.d, $a.s; scvtf $r.d, p0/m, $r.s"),
    SVE_NARROW(f64_to_f32, "fcvt"),
    SVE_NARROW(f64_to_s32, "fcvtzs"),
    {0}};

/* Has the back end compute the op, and defines the names that its text uses. */
static void compute(listing *out, const tpi_vector_op *op) {
    const char file = is_sve(out) ? 'z' : 'v';
    const int immediate = (int)op->instruction->immediate;
    out->code.backend->compute(&out->code, op);
    define(out, 'r', "%c%d", file, op->result);
    for (int k = 0; k < TPI_IR_ARGUMENTS; k++)
        define(out, (char)('a' + k), "%c%d", file, op->arguments[k]);
    define(out, 'i', "%d", immediate);
    define(out, 'j', "%d", 4 * immediate);
    define(out, 'h', "%s",
           (const char *[][2]){{"", "2"}, {"lo", "hi"}}[is_sve(out)][immediate & 1]);
    define(out, 'u', "%s", &(immediate == 8 ? "2d" : "4s")[is_sve(out)]);
    define(out, 'l', "%s", immediate ? "4s" : "2s");
}

static void list_op(listing *out, tpi_vector_op op, int shared) {
    const op_case *found = is_sve(out) ? sve_cases : neon_cases;
    while (found->text && ((int)found->op != op.instruction->op ||
                           (found->shared != ELSE && !(found->shared & shared))))
        found++;
    cr_assert_not_null(found->text, "%s has no case", tpi_ir_ops[op.instruction->op].name);
    compute(out, &op);
    expect(out, "%s", found->text);
}

static void list_sve_select(listing *out, tpi_vector_op op) {
    static const char *const names[TPI_IR_CONDITIONS] = {
        [TPI_IF_GT_F32] = "fcmgt",        [TPI_IF_GE_F32] = "fcmge", [TPI_IF_EQ_F32] = "fcmeq",
        [TPI_IF_UNORDERED_F32] = "fcmuo", [TPI_IF_GT_S32] = "cmpgt", [TPI_IF_EQ_I32] = "cmpeq",
        [TPI_IF_GT_F64] = "fcmgt",        [TPI_IF_GE_F64] = "fcmge", [TPI_IF_EQ_F64] = "fcmeq",
        [TPI_IF_UNORDERED_F64] = "fcmuo", [TPI_IF_GT_S64] = "cmpgt", [TPI_IF_EQ_I64] = "cmpeq"};
    define(out, 'w', "%c", tpi_ir_compares_64_bits(op.instruction->condition) ? 'd' : 's');
    compute(out, &op);
    expect(out, "%s p8.$w, p0/z, $a.$w, $b.$w; sel $r.$w, p8, $c.$w, $d.$w",
           names[op.instruction->condition]);
    op.repeats_condition = true;
    compute(out, &op);
    expect(out, "sel $r.$w, p8, $c.$w, $d.$w");
}

/* $m is the mask, and $y and $n are the arms for its set and its clear lanes. */
static void list_neon_select(listing *out, tpi_vector_op op, int shared) {
    static const char *const compares[TPI_IR_CONDITIONS] = {
        [TPI_IF_GT_F32] = "fcmgt $m.4s, $a.4s, $b.4s",
        [TPI_IF_GE_F32] = "fcmge $m.4s, $a.4s, $b.4s",
        [TPI_IF_EQ_F32] = "fcmeq $m.4s, $a.4s, $b.4s",
        [TPI_IF_UNORDERED_F32] = "fmax $m.4s, $a.4s, $b.4s; fcmeq $m.4s, $m.4s, $m.4s",
        [TPI_IF_GT_S32] = "cmgt $m.4s, $a.4s, $b.4s",
        [TPI_IF_EQ_I32] = "cmeq $m.4s, $a.4s, $b.4s",
        [TPI_IF_GT_F64] = "fcmgt $m.2d, $a.2d, $b.2d",
        [TPI_IF_GE_F64] = "fcmge $m.2d, $a.2d, $b.2d",
        [TPI_IF_EQ_F64] = "fcmeq $m.2d, $a.2d, $b.2d",
        [TPI_IF_UNORDERED_F64] = "fmax $m.2d, $a.2d, $b.2d; fcmeq $m.2d, $m.2d, $m.2d",
        [TPI_IF_GT_S64] = "cmgt $m.2d, $a.2d, $b.2d",
        [TPI_IF_EQ_I64] = "cmeq $m.2d, $a.2d, $b.2d"};
    static const uint64_t zero = 0, ones = UINT64_MAX, half = UINT32_MAX;
    const bool is_unordered = tpi_ir_is_unordered(op.instruction->condition);
    const bool is_wide = tpi_ir_compares_64_bits(op.instruction->condition);
    const int yes = is_unordered ? 3 : 2, no = is_unordered ? 2 : 3;
    const char *blend = "; bsl $r.16b, $y.16b, $n.16b";
    if (shared >> no & 1) blend = "; bit $r.16b, $y.16b, $m.16b";
    if (shared >> yes & 1) blend = "; bif $r.16b, $n.16b, $m.16b";
    const struct {
        const uint64_t *yes, *no;
        const char *text;
    } arms[] = {{NULL, NULL, blend},
                {&half, NULL, blend},
                {NULL, &zero, "; and $r.16b, $y.16b, $m.16b"},
                {&zero, NULL, "; bic $r.16b, $n.16b, $m.16b"},
                {&ones, NULL, "; orr $r.16b, $n.16b, $m.16b"},
                {NULL, &ones, "; orn $r.16b, $y.16b, $m.16b"},
                {&ones, &zero, ""}};
    const char *compare = is_unordered && op.arguments[0] == op.arguments[1]
                              ? compares[is_wide ? TPI_IF_EQ_F64 : TPI_IF_EQ_F32]
                              : compares[op.instruction->condition];
    define(out, 'y', "v%d", op.arguments[yes]), define(out, 'n', "v%d", op.arguments[no]);
    for (size_t i = 0; i < TPI_COUNT(arms); i++) {
        op.constants[yes] = arms[i].yes, op.constants[no] = arms[i].no;
        compute(out, &op);
        define(out, 'm', "v%d", shared & (IN_C | IN_D) && *arms[i].text ? 30 : op.result);
        expect(out, "%s%s", compare, arms[i].text);
    }
}

/* A repeated condition is compared again, unless its mask has outlived the select before. */
static void list_neon_repeated_selects(listing *out) {
    static const struct {
        int result;
        bool repeats_condition;
        const char *text;
    } selects[] = {{3, false, "fcmgt v30.4s, v1.4s, v2.4s; bif v3.16b, v4.16b, v30.16b"},
                   {4, true, "bit v4.16b, v3.16b, v30.16b"},
                   {5, true, "fcmgt v5.4s, v1.4s, v2.4s; bsl v5.16b, v3.16b, v4.16b"},
                   {3, true, "bif v3.16b, v4.16b, v30.16b"},
                   {5, false, "fcmgt v5.4s, v1.4s, v2.4s; bsl v5.16b, v3.16b, v4.16b"},
                   {3, true, "fcmgt v30.4s, v1.4s, v2.4s; bif v3.16b, v4.16b, v30.16b"}};
    const tpi_ir_instruction select = {.op = TPI_IR_select, .condition = TPI_IF_GT_F32};
    for (size_t i = 0; i < TPI_COUNT(selects); i++) {
        compute(out, &(tpi_vector_op){&select,
                                      selects[i].result,
                                      {1, 2, 3, 4},
                                      .repeats_condition = selects[i].repeats_condition});
        expect(out, "%s", selects[i].text);
    }
}

static void list_instruction(listing *out, tpi_ir_instruction instruction) {
    static const tpi_vector_op registers[] = {{.result = 0, .arguments = {28, 21, 10, 15}},
                                              {.result = 29, .arguments = {2, 9, 23, 16}},
                                              {.result = 6, .arguments = {17, 17, 8, 1}}};
    const int count = tpi_ir_ops[instruction.op].arguments;
    for (size_t r = 0; r < TPI_COUNT(registers); r++) {
        for (int shared = 0; shared < 1 << count; shared++) {
            tpi_vector_op op = registers[r];
            op.instruction = &instruction;
            for (int k = 0; k < count; k++)
                if (shared >> k & 1) op.arguments[k] = op.result;
            if (instruction.op != TPI_IR_select) {
                list_op(out, op, shared);
            } else if (is_sve(out)) {
                list_sve_select(out, op);
            } else {
                list_neon_select(out, op, shared);
            }
        }
    }
}

/* A first argument that is known to be no zero and no NaN needs no comparison. */
static void list_bounds(listing *out, tpi_ir_op code, const char *name) {
    static const struct {
        uint64_t bits;
        bool is_plain;
    } bounds[] = {{0x40c0000040c00000, true},  {0xff800000ff800000, true},
                  {0x0000000100000001, true},  {0x8000000080000000, false},
                  {0x7f8000017f800001, false}, {0x40c00000, false}};
    const tpi_ir_instruction instruction = {.op = (int32_t)code};
    list_op(out, (tpi_vector_op){&instruction, 2, {1, 2}, .constants = {NULL, &bounds[0].bits}},
            IN_B);
    for (size_t i = 0; i < TPI_COUNT(bounds); i++) {
        const tpi_vector_op op = {&instruction, 2, {1, 2}, .constants = {&bounds[i].bits}};
        if (bounds[i].is_plain) {
            compute(out, &op);
            expect(out, is_sve(out) ? "%s $r.s, p0/m, $r.s, $a.s" : "%s $r.4s, $a.4s, $b.4s", name);
        } else {
            list_op(out, op, IN_B);
        }
    }
}

void list_ops(listing *out) {
    list_bounds(out, TPI_IR_max_f32, "fmax"), list_bounds(out, TPI_IR_min_f32, "fmin");
    if (!is_sve(out)) list_neon_repeated_selects(out);
    for (int32_t op = 0; op < TPI_IR_OPS; op++) {
        if (!is_computed((tpi_ir_op)op, out->code.backend->features)) continue;
        const immediates range = immediates_of((tpi_ir_op)op, out->code.backend->features);
        for (int i = range.first; i <= range.last; i = next_immediate((tpi_ir_op)op, i)) {
            for (int32_t c = 0; c < (op == TPI_IR_select ? TPI_IR_CONDITIONS : 1); c++)
                list_instruction(out, (tpi_ir_instruction){op, c, .immediate = (uint64_t)i});
        }
    }
}
