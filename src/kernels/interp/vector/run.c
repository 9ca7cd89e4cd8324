/* Runs bytecode on one target. See bytecode.h. */
#include "src/kernels/interp/bytecode.h"
#include "src/kernels/wide.h"

typedef union {
    wide whole;
    vd halves[2];
} f64_pair;

/* Unrolled, the accumulator stays in registers. */
#ifdef IS_BUILT_FOR_SIZE
#define FOR_CHUNK(i) for (int64_t i = 0; (i) < TPI_CHUNK; (i)++)
#else
#define FOR_CHUNK(i)                                                                               \
    UNROLLED                                                                                       \
    for (int64_t i = 0; (i) < TPI_CHUNK; (i)++)
#endif

INLINE vf widen_to_16(tpi_ir_element element, vi bytes) {
#ifdef HAS_WIDEN_TO_16
    const vu16 extended = (vu16)widen_s8_to_16(bytes);
#else
    int8_t half __attribute__((vector_size(VECTOR_BYTES / 2)));
    memcpy(&half, &bytes, sizeof half);
    const vu16 extended = __builtin_convertvector(half, vu16);
#endif
    return (vf)(element == TPI_IR_S8 ? extended : extended & UINT8_MAX);
}

INLINE vi narrow_from_16(vf x) {
    typedef uint8_t half __attribute__((vector_size(VECTOR_BYTES / 2)));
    const half bytes = __builtin_convertvector((vu16)x, half);
    vi packed = {0};
    memcpy(&packed, &bytes, sizeof bytes);
    return packed;
}

INLINE vf widen(tpi_ir_element element, vi bytes) {
    switch (element) {
    case TPI_IR_U8: return (vf)widen_u8(bytes);
    case TPI_IR_S8: return (vf)widen_s8(bytes);
    case TPI_IR_U16: return (vf)widen_u16(bytes);
    case TPI_IR_S16: return (vf)((vi)((vu)widen_u16(bytes) << 16) >> 16);
    case TPI_IR_F16: return widen_f16(bytes);
    case TPI_IR_I32:
    case TPI_IR_ELEMENTS: break;
    }
    return (vf)bytes;
}

INLINE vi narrow(tpi_ir_element element, vf x) {
    switch (element) {
    case TPI_IR_U8: return narrow_8((vi)x);
    case TPI_IR_S8: return narrow_8((vi)x & UINT8_MAX);
    case TPI_IR_U16: return narrow_16((vi)x);
    case TPI_IR_S16: return narrow_16((vi)x & UINT16_MAX);
    case TPI_IR_F16: return narrow_f16(x);
    case TPI_IR_I32:
    case TPI_IR_ELEMENTS: break;
    }
    return (vi)x;
}

INLINE vf broadcast(tpi_ir_element element, const char *from) {
    int32_t bits = 0;
    memcpy(&bits, from, (size_t)tpi_ir_element_bytes(element));
    if (element == TPI_IR_F16) return widen_f16(vi_splat(bits | (int32_t)((uint32_t)bits << 16)));
    if (element == TPI_IR_S8) bits = (bits ^ 0x80) - 0x80;
    return (vf)vi_splat(element == TPI_IR_S16 ? (int16_t)bits : bits);
}

INLINE vf truth(vmask mask) {
#ifdef HAS_LANE_MASKS
    return (vf)mask;
#else
    return (vf)vi_select(mask, vi_splat(-1), vi_splat(0));
#endif
}

INLINE vf blend(vf truths, vf a, vf b) {
#ifdef HAS_LANE_MASKS
    return vf_select((vmask)truths, a, b);
#else
    return (vf)(((vi)truths & (vi)a) | (~(vi)truths & (vi)b));
#endif
}

INLINE vf mark_unordered(vf x, vf a, vf b) { return (vf)((vi)x | (vi)truth(vf_unordered(a, b))); }

/* These take lanes of any type. A comparison gives all ones where it holds. */
#define PICK(comparison, a, b) (((vi)(comparison) & (vi)(a)) | (~(vi)(comparison) & (vi)(b)))
#define LARGER(type, a, b) ((type)PICK((type)(a) > (type)(b), a, b))
#define SMALLER(type, a, b) ((type)PICK((type)(a) < (type)(b), a, b))
#define MASK_OF(comparison) vi_gt(vi_splat(0), (vi)(comparison))

/* A signed result has wrapped where `flags` is negative. It then takes the limit on x's side. */
#define SATURATED(type, largest, wrapped, flags)                                                   \
    PICK((type)(flags) < 0, ((type)x < 0) ^ (largest), wrapped)
#define SATURATING_OPS(bits)                                                                       \
    COMMUTATIVE(TPI_IR_add_sat_u##bits, (vu##bits)x + SMALLER(vu##bits, y, ~(vi)x))                \
    BINARY(TPI_IR_sub_sat_u##bits, LARGER(vu##bits, x, y) - (vu##bits)y)                           \
    COMMUTATIVE(TPI_IR_add_sat_s##bits,                                                            \
                SATURATED(vs##bits, INT##bits##_MAX, (vu##bits)x + (vu##bits)y,                    \
                          ~((vi)x ^ (vi)y) & ((vi)x ^ (vi)((vu##bits)x + (vu##bits)y))))           \
    BINARY(TPI_IR_sub_sat_s##bits,                                                                 \
           SATURATED(vs##bits, INT##bits##_MAX, (vu##bits)x - (vu##bits)y,                         \
                     ((vi)x ^ (vi)y) & ((vi)x ^ (vi)((vu##bits)x - (vu##bits)y))))

INLINE vu mul_high_u16(vu a, vu b) {
    return (a & UINT16_MAX) * (b & UINT16_MAX) >> 16 |
           ((a >> 16) * (b >> 16) & ~(uint32_t)UINT16_MAX);
}

/* Only a NaN is neither below another number nor at least that. */
INLINE vs64 unordered_f64(vd a, vd b) { return ~((vs64)(a < b) | (vs64)(a >= b)); }

/* From 2^52 on, all doubles are whole. */
INLINE vi round_f64(vd x) {
    const vs64 sign = (vs64)x & INT64_MIN;
    const vd magnitude = (vd)((vs64)x ^ sign);
    return PICK(magnitude < 0x1p52, (vs64)(magnitude + 0x1p52 - 0x1p52) | sign, x);
}

/* Each of `lanes` counts a's lanes and then b's. Clang has no shuffle by a variable. */
INLINE vf permute(vf a, vf b, vi lanes) {
#ifdef __clang__
    const vf both[] = {a, b};
    for (int i = 0; i < LANES; i++) a[i] = both[lanes[i] / LANES][lanes[i] % LANES];
    return a;
#else
    return __builtin_shuffle(a, b, lanes);
#endif
}

/* A slide blends and then rotates, since most targets permute one vector faster than two. */
INLINE vf rotate(vf x, vi lanes) { return permute(x, x, lanes); }

/* The indices that slide each group by this many bytes, with 0 for those from outside it. */
INLINE vu8 sliding(int bytes) {
    const vu8 places = (vu8)(vi_iota() * 0x04040404 + 0x03020100) & (GROUP_BYTES - 1);
    const vu8 indices = places + (uint8_t)bytes;
    return indices | (vu8)(indices >= GROUP_BYTES);
}

#if !defined(__x86_64__) || VECTOR_BYTES < 64
/* The lanes of even_runs or odd_runs, for `permute`. */
INLINE vi unzipping(int run_bytes, bool is_odd) {
    const int run = run_bytes / 4, span = run_bytes < GROUP_BYTES ? GROUP_BYTES / 4 : LANES;
    const vi place = vi_iota() & (span / 2 - 1), is_in_b = (vi_iota() & span / 2) != 0;
    return (vi_iota() & -span) + place + (place & -run) + (is_odd ? run : 0) + (is_in_b & LANES);
}
#endif

/* The iterations of a chunk access base + offsets[i]. */
typedef struct {
    char *base;
    const int64_t *offsets;
} addresses;

INLINE addresses addresses_of(const tpi_program_call *call, const tpi_ir_access *access,
                              int64_t iteration) {
    const tpi_cursor *cursor = &call->cursors[access->cursor];
    const tpi_offset_table *table = (const tpi_offset_table *)cursor->spare;
    return (addresses){cursor->at + access->offset, table->offsets + iteration};
}

/* GCC would add the offset first, in an instruction of its own, if it saw that load. */
INLINE char *address(addresses of, int64_t i) {
    int64_t offset = of.offsets[i];
    __asm__("" : "+r"(offset));
    return of.base + offset;
}

/* Accesses of some lanes take much code, so they are loops, and go through the bounce buffer. */
static __attribute__((noinline)) void load_part(vf *to, addresses from,
                                                const tpi_ir_access *access) {
    const tpi_ir_element element = access->element;
    const int size = tpi_ir_element_bytes(element);
    const int64_t bytes = (int64_t)size * access->lanes;
    for (int i = 0; i < TPI_CHUNK; i++) to[i] = (vf)load_bytes(from.base + from.offsets[i], bytes);
    for (int i = 0; size < access->lane_bytes && i < TPI_CHUNK; i++)
        to[i] =
            access->lane_bytes == 2 ? widen_to_16(element, (vi)to[i]) : widen(element, (vi)to[i]);
}

static __attribute__((noinline)) void store_part(const vf *from, addresses to,
                                                 const tpi_ir_access *access) {
    const int size = tpi_ir_element_bytes(access->element);
    const tpi_ir_element element = size < access->lane_bytes ? access->element : TPI_IR_I32;
    const bool has_halves = size == 1 && access->lane_bytes == 2;
    const int64_t bytes = (int64_t)size * access->lanes;
    for (int i = 0; i < TPI_CHUNK; i++)
        store_bytes(to.base + to.offsets[i],
                    has_halves ? narrow_from_16(from[i]) : narrow(element, from[i]), bytes);
}

/* These are the cases of `execute`. The switch only links. Each handler jumps straight to the next,
 * which takes one branch where a switch takes three. */
#define HANDLER(op, form, ...)                                                                     \
    case TPI_OPCODE(op, form): {                                                                   \
        __label__ handler;                                                                         \
        unlinked->handler = &&handler;                                                             \
        break;                                                                                     \
    handler : { __VA_ARGS__; }                                                                     \
        goto * (++in)->handler;                                                                    \
    }

/* In the expressions x is the accumulator's vector, and y and z are the operands'. */
#define CASE(op, form, setup, statement)                                                           \
    HANDLER(                                                                                       \
        op, form, setup; FOR_CHUNK(i) { statement; })

#define SCRATCH(k) (scratch + in->operands[k].offset)
#define ADDRESSES const addresses at = addresses_of(call, in->accesses, iteration)
#define ADDRESS address(at, i)
#define APPLY(expression, ...)                                                                     \
    const vf __VA_ARGS__;                                                                          \
    accumulator[i] = (vf)(expression)

#define UNARY(op, form, expression) CASE(op, form, , APPLY(expression, x = accumulator[i]))
#define SHIFT(op, expression)                                                                      \
    CASE(op, 0, const int n = in->shift, APPLY(expression, x = accumulator[i]))

// NOLINTBEGIN(bugprone-macro-parentheses): `held` and `operand` are names that it declares
#define EACH_FORM(op, reversed, held, operand, expression)                                         \
    CASE(op, (reversed) + TPI_IN_SLOT, const vf *slot = (const vf *)SCRATCH(0),                    \
         APPLY(expression, held = accumulator[i], operand = slot[i]))                              \
    CASE(op, (reversed) + TPI_IN_CONSTANT, const vf constant = *(const vf *)SCRATCH(0),            \
         APPLY(expression, held = accumulator[i], operand = constant))                             \
    CASE(op, (reversed) + TPI_IN_MEMORY, ADDRESSES,                                                \
         APPLY(expression, held = accumulator[i], operand = vf_load(ADDRESS)))
// NOLINTEND(bugprone-macro-parentheses)

#define COMMUTATIVE(op, expression) EACH_FORM(op, 0, x, y, expression)
#define BINARY(op, expression)                                                                     \
    EACH_FORM(op, 0, x, y, expression) EACH_FORM(op, TPI_REVERSED, y, x, expression)

#define TERNARY(op, form, expression)                                                              \
    CASE(op, form, const char *first = SCRATCH(0);                                                 \
         const char *second = SCRATCH(1),                                                          \
         APPLY(expression, x = accumulator[i], y = *(const vf *)first, z = *(const vf *)second);   \
         first += in->operands[0].stride; second += in->operands[1].stride)

#define OPERAND(k) (*(const vf *)(SCRATCH(k) + i * in->operands[k].stride))
#define SELECT(condition, form, mask, if_true, if_false)                                           \
    CASE(TPI_BC_select + (condition), form, ,                                                      \
         APPLY(vf_select(mask, if_true, if_false), x = OPERAND(0), y = OPERAND(1)))
#define CONDITION(forms, condition, mask)                                                          \
    SELECT(condition, 0, mask, accumulator[i], OPERAND(2))                                         \
    SELECT(condition, TPI_REVERSED, mask, OPERAND(2), accumulator[i])                              \
    forms(TPI_BC_compare + (condition), truth(mask))

/* `setup` derives what it can from the immediate, n. */
// NOLINTBEGIN(bugprone-macro-parentheses): these are declarations
#define IMMEDIATE_FORM(op, form, held, operand, setup, expression)                                 \
    CASE(op, form, const char *other = SCRATCH(0); const int n = in->operands[1].offset;           \
         setup, APPLY(expression, held = accumulator[i], operand = *(const vf *)other);            \
         other += in->operands[0].stride)
// NOLINTEND(bugprone-macro-parentheses)
#define WITH_IMMEDIATE(op, setup, expression)                                                      \
    IMMEDIATE_FORM(op, 0, x, y, setup, expression)                                                 \
    IMMEDIATE_FORM(op, TPI_REVERSED, y, x, setup, expression)

#define UNZIPS(bytes)                                                                              \
    BINARY(TPI_BC_even_runs + (bytes) / 8, permute(x, y, unzipping(bytes, false)))                 \
    BINARY(TPI_BC_odd_runs + (bytes) / 8, permute(x, y, unzipping(bytes, true)))

#define LOOKUP2(op, function)                                                                      \
    TERNARY(op, 0, function((__m512i)x, (__m512i)z, (__m512i)y))                                   \
    TERNARY(op, 1, function((__m512i)y, (__m512i)z, (__m512i)x))                                   \
    TERNARY(op, 2, function((__m512i)y, (__m512i)x, (__m512i)z))

#define ACCESSES(element)                                                                          \
    CASE(TPI_IR_load, element, ADDRESSES,                                                          \
         accumulator[i] = widen(element, load_bytes(ADDRESS, BYTES_OF(element))))                  \
    CASE(TPI_IR_broadcast, element, ADDRESSES, accumulator[i] = broadcast(element, ADDRESS))       \
    CASE(TPI_IR_store, element, ADDRESSES,                                                         \
         store_bytes(ADDRESS, narrow(element, accumulator[i]), BYTES_OF(element)))
#define BYTES_OF(element) ((int64_t)LANES * tpi_ir_element_bytes(element))

#define WIDEN_TO_16(element)                                                                       \
    CASE(TPI_BC_widen_to_16, element, ADDRESSES,                                                   \
         accumulator[i] = widen_to_16(element, load_bytes(ADDRESS, VECTOR_BYTES / 2)))

#define HALF(whole, half) ((f64_pair){whole}).halves[half]
#define WHOLE(low, high) ((f64_pair){.halves = {(vd)(low), (vd)(high)}}).whole

/* A copy of `execute` would have handlers at other addresses. */
#ifdef __clang__
#define NOT_COPIED __attribute__((noinline))
#else
#define NOT_COPIED __attribute__((noinline, noclone))
#endif

/* Links `unlinked`, or if that is NULL runs the first `iterations` of the offset tables, in whole
 * chunks. */
// NOLINTNEXTLINE(readability-function-size): the accumulator stays in registers only within one
static NOT_COPIED void execute(tpi_bytecode_instruction *unlinked,
                               const tpi_bytecode_instruction *code, const tpi_program_call *call,
                               char *scratch, int64_t iterations) {
    enum { L2_LOCALITY = 2 };
    vf accumulator[TPI_CHUNK], *const bounce = (vf *)scratch;
    FOR_CHUNK(i) accumulator[i] = vf_splat(0);
    int64_t iteration = 0;
    const tpi_bytecode_instruction *in = code;
    if (!unlinked) goto * in->handler;
    for (;; unlinked++) {
        switch (unlinked->opcode) {
            COMMUTATIVE(TPI_BC_move, ((void)x, y))
            CASE(TPI_BC_spill, TPI_IN_SLOT, vf *slot = (vf *)SCRATCH(0), slot[i] = accumulator[i])
            CASE(TPI_IR_prefetch, 0, ADDRESSES, __builtin_prefetch(ADDRESS, 0, L2_LOCALITY))
            ACCESSES(TPI_IR_U8)
            ACCESSES(TPI_IR_S8)
            ACCESSES(TPI_IR_U16)
            ACCESSES(TPI_IR_S16)
            ACCESSES(TPI_IR_I32)
            WIDEN_TO_16(TPI_IR_U8)
            WIDEN_TO_16(TPI_IR_S8)
            CASE(TPI_BC_narrow_from_16, 0, ADDRESSES,
                 store_bytes(ADDRESS, narrow_from_16(accumulator[i]), VECTOR_BYTES / 2))
            COMMUTATIVE(TPI_IR_add_f32, x + y)
            BINARY(TPI_IR_sub_f32, x - y)
            COMMUTATIVE(TPI_IR_mul_f32, x * y)
            BINARY(TPI_IR_div_f32, x / y)
            BINARY(TPI_IR_max_f32, vf_max(x, y))
            BINARY(TPI_IR_min_f32, vf_min(x, y))
            UNARY(TPI_IR_sqrt_f32, 0, vf_sqrt(x))
            UNARY(TPI_IR_round_f32, 0, vf_round(x))
            UNARY(TPI_IR_s32_to_f32, 0, vf_from_int((vi)x))
            UNARY(TPI_IR_f32_to_s32, 0, vf_to_int(x))
            COMMUTATIVE(TPI_IR_and_bits, (vu)x & (vu)y)
            COMMUTATIVE(TPI_IR_or_bits, (vu)x | (vu)y)
            COMMUTATIVE(TPI_IR_xor_bits, (vu)x ^ (vu)y)
            SHIFT(TPI_IR_shl_i32, (vu)x << n)
            SHIFT(TPI_IR_shr_u32, (vu)x >> n)
            SHIFT(TPI_IR_shr_s32, (vi)x >> n)
            COMMUTATIVE(TPI_IR_add_i32, (vu)x + (vu)y)
            BINARY(TPI_IR_sub_i32, (vu)x - (vu)y)
            COMMUTATIVE(TPI_IR_mul_i32, (vu)x * (vu)y)
            COMMUTATIVE(TPI_IR_max_s32, vi_max((vi)x, (vi)y))
            COMMUTATIVE(TPI_IR_min_s32, vi_min((vi)x, (vi)y))
            COMMUTATIVE(TPI_IR_add_i16, (vu16)x + (vu16)y)
            COMMUTATIVE(TPI_IR_max_s16, max_s16((vi)x, (vi)y))
            COMMUTATIVE(TPI_IR_add_i8, (vu8)x + (vu8)y)
            COMMUTATIVE(TPI_IR_max_s8, max_s8((vi)x, (vi)y))
            COMMUTATIVE(TPI_IR_max_u8, max_u8((vi)x, (vi)y))
            BINARY(TPI_IR_sub_i16, (vu16)x - (vu16)y)
            COMMUTATIVE(TPI_IR_max_u16, LARGER(vu16, x, y))
            COMMUTATIVE(TPI_IR_min_s16, SMALLER(vs16, x, y))
            COMMUTATIVE(TPI_IR_min_u16, SMALLER(vu16, x, y))
            COMMUTATIVE(TPI_IR_mul_high_u16, mul_high_u16((vu)x, (vu)y))
            SATURATING_OPS(16)
            BINARY(TPI_IR_sub_i8, (vu8)x - (vu8)y)
            COMMUTATIVE(TPI_IR_min_s8, SMALLER(vs8, x, y))
            COMMUTATIVE(TPI_IR_min_u8, SMALLER(vu8, x, y))
            SATURATING_OPS(8)
            BINARY(TPI_IR_sub_i64, (vu64)x - (vu64)y)
            CONDITION(BINARY, TPI_IF_GT_F32, vf_gt(x, y))
            CONDITION(BINARY, TPI_IF_GE_F32, vf_ge(x, y))
            CONDITION(COMMUTATIVE, TPI_IF_EQ_F32, vf_eq(x, y))
            CONDITION(COMMUTATIVE, TPI_IF_UNORDERED_F32, vf_unordered(x, y))
            CONDITION(BINARY, TPI_IF_GT_S32, vi_gt((vi)x, (vi)y))
            CONDITION(COMMUTATIVE, TPI_IF_EQ_I32, vi_eq((vi)x, (vi)y))
            CONDITION(BINARY, TPI_IF_GT_F64, MASK_OF((vd)x > (vd)y))
            CONDITION(BINARY, TPI_IF_GE_F64, MASK_OF((vd)x >= (vd)y))
            CONDITION(COMMUTATIVE, TPI_IF_EQ_F64, MASK_OF((vd)x == (vd)y))
            CONDITION(COMMUTATIVE, TPI_IF_UNORDERED_F64, MASK_OF(unordered_f64((vd)x, (vd)y)))
            CONDITION(BINARY, TPI_IF_GT_S64, MASK_OF((vs64)x > (vs64)y))
            CONDITION(COMMUTATIVE, TPI_IF_EQ_I64, MASK_OF((vs64)x == (vs64)y))
            TERNARY(TPI_BC_blend, 0, blend(x, y, z))
            TERNARY(TPI_BC_mark_unordered, TPI_IN_SLOT, mark_unordered(x, y, z))
            CASE(TPI_BC_mark_unordered, TPI_IN_MEMORY, ADDRESSES;
                 const addresses other = addresses_of(call, &in->accesses[1], iteration),
                 accumulator[i] =
                     mark_unordered(accumulator[i], vf_load(ADDRESS), vf_load(address(other, i))))
            WITH_IMMEDIATE(TPI_IR_slide_i32, const vi lanes = (vi_iota() + n) & (LANES - 1);
                           const vf is_passed = (vf)(vi_iota() < n),
                           rotate(blend(is_passed, y, x), lanes))
            WITH_IMMEDIATE(TPI_IR_slide_i8, const vu8 low = sliding(n);
                           const vu8 high = sliding(n - GROUP_BYTES),
                           look_up_bytes((vu8)x, low) | look_up_bytes((vu8)y, high))
            BINARY(TPI_IR_lookup_i8, look_up_bytes((vu8)x, (vu8)y))
#if defined(__x86_64__) && VECTOR_BYTES > 16
            BINARY(TPI_IR_lookup_i32, vf_permute(x, (vi)y))
#endif
#if defined(__x86_64__) && VECTOR_BYTES == 64
            LOOKUP2(TPI_IR_lookup2_i32, _mm512_permutex2var_epi32)
            LOOKUP2(TPI_IR_lookup2_i16, _mm512_permutex2var_epi16)
#else
            UNZIPS(4)
            UNZIPS(8)
#endif
#if defined(__x86_64__) && VECTOR_BYTES == 32
            UNZIPS(16)
#endif
#if defined(__x86_64__) && VECTOR_BYTES < 64
            WITH_IMMEDIATE(TPI_IR_blend_i32, const vi chosen = -(n >> vi_iota() & 1),
                           blend((vf)chosen, y, x))
#endif
            COMMUTATIVE(TPI_IR_add_f64, (vd)x + (vd)y)
            BINARY(TPI_IR_sub_f64, (vd)x - (vd)y)
            COMMUTATIVE(TPI_IR_mul_f64, (vd)x * (vd)y)
            BINARY(TPI_IR_div_f64, (vd)x / (vd)y)
            BINARY(TPI_IR_max_f64, LARGER(vd, x, y))
            BINARY(TPI_IR_min_f64, SMALLER(vd, x, y))
            UNARY(TPI_IR_sqrt_f64, 0, vd_sqrt((vd)x))
            UNARY(TPI_IR_round_f64, 0, round_f64((vd)x))
            UNARY(TPI_IR_f32_to_f64, 0, HALF(__builtin_convertvector(x, wide), 0))
            UNARY(TPI_IR_f32_to_f64, 1, HALF(__builtin_convertvector(x, wide), 1))
            /* GCC 12 crashes if these integers are in memory, as they are under ASan. */
            UNARY(TPI_IR_s32_to_f64, 0, HALF(CONVERT_INTS((vi)vf_held(x), wide), 0))
            UNARY(TPI_IR_s32_to_f64, 1, HALF(CONVERT_INTS((vi)vf_held(x), wide), 1))
            BINARY(TPI_IR_f64_to_f32, __builtin_convertvector(WHOLE(x, y), vf))
            BINARY(TPI_IR_f64_to_s32, CONVERT_INTS(WHOLE(x, y), vi))
#if HAS_FMA /* These targets are those that have f16 too. */
            TERNARY(TPI_IR_fma_f32, 0, vf_mul_add(x, y, z))
            TERNARY(TPI_IR_fma_f32, TPI_REVERSED, vf_mul_add(y, z, x))
            TERNARY(TPI_IR_fnma_f32, 0, vf_mul_add(-x, y, z))
            TERNARY(TPI_IR_fnma_f32, TPI_REVERSED, vf_mul_add(-y, z, x))
            TERNARY(TPI_IR_fma_f64, 0, vd_mul_add((vd)x, (vd)y, (vd)z))
            TERNARY(TPI_IR_fma_f64, TPI_REVERSED, vd_mul_add((vd)y, (vd)z, (vd)x))
            ACCESSES(TPI_IR_F16)
            UNARY(TPI_IR_round_to_f16, 0, widen_f16(narrow_f16(x)))
#endif
#ifdef HAS_MAXIMUM
            COMMUTATIVE(TPI_IR_maximum_f32, vf_maximum(x, y))
            COMMUTATIVE(TPI_IR_maximum_f64, vd_maximum((vd)x, (vd)y))
#endif
            /* The accumulator is loaded after the call, so that no register has to outlive it. */
            CASE(TPI_BC_load_part, 0,
                 load_part(bounce, addresses_of(call, in->accesses, iteration), in->accesses),
                 accumulator[i] = bounce[i])
            CASE(TPI_BC_store_part, 0, FOR_CHUNK(i) bounce[i] = accumulator[i];
                 store_part(bounce, addresses_of(call, in->accesses, iteration), in->accesses),
                 accumulator[i] = bounce[i])
        case TPI_OPCODE(TPI_BC_end, 0): unlinked->handler = &&end; return;
        default: __builtin_unreachable();
        }
    }
end:
    iteration += TPI_CHUNK, in = code;
    if (iteration < iterations) goto * in->handler;
}

void TARGET_SYMBOL(tpi_link)(tpi_bytecode_instruction *code) { execute(code, NULL, NULL, NULL, 0); }

/* Gives each cursor, in its spare field, a table that moves as it does. Returns their number. */
static int share_tables(const tpi_bytecode *bytecode, tpi_program_call *call,
                        tpi_offset_table *tables) {
    const bool has_rows = call->counts[1] > 1, has_planes = call->counts[2] > 1;
    int count = 0;
    for (int c = 0; c < bytecode->cursor_count; c++) {
        tpi_cursor *cursor = &call->cursors[c];
        const int64_t step = bytecode->steps[c], row = has_rows ? cursor->strides[0] : 0,
                      plane = has_planes ? cursor->strides[1] : 0;
        int t = count - 1;
        while (t >= 0 && (tables[t].step != step || tables[t].strides[0] != row ||
                          tables[t].strides[1] != plane))
            t--;
        if (t < 0) {
            t = count++;
            tables[t].step = step, tables[t].strides[0] = row, tables[t].strides[1] = plane;
        }
        cursor->spare = (char *)&tables[t];
    }
    return count;
}

typedef struct {
    int64_t column, row, plane;
} position;

/* Fills the table for a batch from `at` on, and moves `at` past it. Returns its iterations. The
 * last one repeats to the end of its chunk, and so stores the same bytes again. */
static int64_t fill_table(tpi_offset_table *table, const int64_t counts[3], int64_t width,
                          position *at) {
    const int64_t last = counts[0] - width, step = table->step;
    int64_t *offsets = table->offsets, filled = 0;
    while (filled < TPI_BATCH && at->plane < counts[2]) {
        const int64_t origin = at->plane * table->strides[1] + at->row * table->strides[0];
        for (; at->column < last && filled < TPI_BATCH; at->column += width)
            offsets[filled++] = origin + at->column * step;
        if (filled == TPI_BATCH) break;
        offsets[filled++] = origin + last * step;
        at->column = 0;
        if (++at->row == counts[1]) at->row = 0, at->plane++;
    }
    const int64_t repeated = offsets[filled - 1];
    FOR_CHUNK(i) offsets[filled + i] = repeated;
    return filled;
}

void TARGET_SYMBOL(tpi_interpret)(const tpi_bytecode *bytecode, tpi_program_call *call) {
    char *scratch = (char *)call + bytecode->scratch_offset;
    vf *constants = (vf *)scratch + TPI_CHUNK;
    for (int i = 0; i < bytecode->constant_count; i++)
        constants[i] = vf_load(bytecode->constants + (size_t)i * sizeof(vf));
    tpi_offset_table *tables = (tpi_offset_table *)(scratch + bytecode->tables_offset);
    const int table_count = share_tables(bytecode, call, tables);
    const int64_t counts[] = {call->counts[0], call->counts[1], call->counts[2]};
    for (position at = {0}; table_count && at.plane < counts[2];) {
        const position first = at;
        int64_t iterations = 0;
        for (int t = 0; t < table_count; t++) {
            at = first;
            iterations = fill_table(&tables[t], counts, bytecode->width, &at);
        }
        execute(NULL, bytecode->code, call, scratch, iterations);
    }
}
