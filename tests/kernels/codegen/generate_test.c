/* What the generator asks of a back end. This one writes a letter for each request:
 *
 *     c constant     l load      b broadcast    s store     n nontemporal store    + arithmetic
 *     S spill        L fill      @ a cursor's address from the call
 *     | the row loop begins      ? a jump */
#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "src/kernels/codegen/generate.h"
#include "src/kernels/codegen/interleave.h"
#include "src/kernels/ir/builder.h"

enum { CALL = 31, VECTOR_BYTES = 16, CURSORS_IN_REGISTERS = 4 };

static void put(tpi_assembly *code, char letter) { tpi_assembly_put(code, &letter, 1); }

static void frame(tpi_assembly *code, uint32_t vectors, uint32_t generals) {
    (void)code, (void)vectors, (void)generals;
}

static void scalar(tpi_assembly *code, tpi_scalar_op op, int to, int from, int32_t number) {
    (void)to, (void)from;
    const size_t field = (size_t)number - sizeof(tpi_program_call);
    if (op == TPI_SCALAR_LOAD && number >= (int)sizeof(tpi_program_call) &&
        field % sizeof(tpi_cursor) == offsetof(tpi_cursor, spare))
        put(code, '@');
}

static int64_t jump(tpi_assembly *code, tpi_jump_if condition, int a, int b) {
    (void)condition, (void)a, (void)b;
    put(code, '?');
    return code->size;
}

static void set_target(tpi_assembly *code, int64_t from, int64_t target) {
    (void)code, (void)from, (void)target;
}

static void address_of(tpi_assembly *code, int to, int64_t place) {
    (void)code, (void)to, (void)place;
}

static void align_loop(tpi_assembly *code) { put(code, '|'); }

static void load_constant(tpi_assembly *code, int result, tpi_address from) {
    (void)result, (void)from;
    put(code, 'c');
}

static void access(tpi_assembly *code, tpi_ir_op op, const tpi_ir_access *what, int vector,
                   tpi_address address) {
    (void)vector;
    const char *letters = address.base == CALL ? "LbS" : what->is_nontemporal ? "lbn" : "lbs";
    put(code, letters[op == TPI_IR_load ? 0 : op == TPI_IR_broadcast ? 1 : 2]);
}

static void compute(tpi_assembly *code, const tpi_vector_op *op) {
    put(code, op->repeats_condition ? '=' : '+');
}

static tpi_ir_builder builder = {.features.vector_bytes = VECTOR_BYTES};
static tpi_ir_builder *const ir = &builder;
static int64_t scratch_bytes;

/* Finishes the program, and returns its letters as far as the `nth` jump in the row loop. */
static const char *letters(int vector_registers, int nth) {
    static char text[256];
    const tpi_backend backend = {.features = builder.features,
                                 .vector_registers = (1U << vector_registers) - 1,
                                 .general_registers = (1U << (4 + CURSORS_IN_REGISTERS)) - 1,
                                 .call_register = CALL,
                                 .has_scaled_index = true,
                                 .constant_bytes = 8,
                                 .enter = frame,
                                 .leave = frame,
                                 .scalar = scalar,
                                 .jump = jump,
                                 .set_target = set_target,
                                 .address_of = address_of,
                                 .align_loop = align_loop,
                                 .load_constant = load_constant,
                                 .access = access,
                                 .compute = compute};
    tpi_assembly code = {.backend = &backend};
    tpi_program program;
    tpi_function function;
    cr_assert_eq(tpi_ir_finish(ir, 4, &program), TP_OK);
    cr_assert_eq(tpi_generate(&code, &program, &function), TP_OK);
    put(&code, '\0');
    const char *start = (const char *)code.bytes + function.entry, *end = strchr(start, '|');
    for (int n = 0; n < nth; n++) end = strchr(end + 1, '?');
    (void)snprintf(text, sizeof text, "%.*s", (int)(end - start), start);
    scratch_bytes = function.scratch_bytes;
    tpi_free(code.bytes);
    tpi_program_free(&program);
    return text;
}

static tpi_ir_access at(int32_t cursor, int32_t offset) {
    return (tpi_ir_access){cursor, offset, TPI_IR_I32, 4, 4, false};
}

static tpi_ir_value load(int32_t cursor, int32_t offset) {
    return tpi_ir_read(ir, TPI_IR_load, at(cursor, offset));
}

static tpi_ir_value sub(tpi_ir_value a, tpi_ir_value b) {
    return tpi_ir_binary(ir, TPI_IR_sub_f32, a, b);
}

static void store(tpi_ir_value value) { tpi_ir_store(ir, at(tpi_ir_cursor(ir, 4), 0), value); }

#define EXPECT_LETTERS(registers, expected)                                                        \
    do {                                                                                           \
        const char *got = letters(registers, 1);                                                   \
        cr_expect_str_eq(got, expected, "got %s", got);                                            \
    } while (0)

Test(generator, invariants_leave_their_loops) {
    const tpi_ir_value x = load(tpi_ir_cursor(ir, 4), 0);
    const tpi_ir_value bias = tpi_ir_read(ir, TPI_IR_broadcast, at(tpi_ir_cursor(ir, 0), 0));
    const tpi_ir_value shifted = sub(x, tpi_ir_f32(ir, 3));
    store(sub(shifted, sub(bias, tpi_ir_f32(ir, 5))));
    EXPECT_LETTERS(8, "c|bc+l++s");
    cr_expect_eq(scratch_bytes, 0);
}

Test(generator, the_most_used_constants_stay_in_registers) {
    static const float terms[] = {1, 2, 3, 2, 4, 2, 4};
    tpi_ir_value x = load(tpi_ir_cursor(ir, 4), 0);
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++) x = sub(x, tpi_ir_f32(ir, terms[i]));
    store(x);
    EXPECT_LETTERS(6, "cc|lc++c+++++s");
}

Test(generator, a_hoisted_result_with_no_register_comes_from_scratch) {
    const int32_t row = tpi_ir_cursor(ir, 0);
    const tpi_ir_value hoisted = tpi_ir_unary(ir, TPI_IR_sqrt_f32, load(row, 0));
    store(sub(load(tpi_ir_cursor(ir, 4), 0), hoisted));
    EXPECT_LETTERS(4, "|l+SlL+s");
    cr_expect_eq(scratch_bytes, VECTOR_BYTES);
}

/* Five values are each used twice, in the same order. */
static void use_twice(bool are_computed) {
    const int32_t cursor = tpi_ir_cursor(ir, 4), out = tpi_ir_cursor(ir, 4);
    tpi_ir_value values[5];
    for (int i = 0; i < 10; i++) {
        if (i < 5) values[i] = load(cursor, 4 * i);
        if (i < 5 && are_computed) values[i] = tpi_ir_unary(ir, TPI_IR_sqrt_f32, values[i]);
        tpi_ir_store(ir, at(out, 1024 * i), values[i % 5]);
    }
}

Test(generator, the_furthest_use_is_evicted_and_a_load_is_never_spilled) {
    use_twice(false);
    EXPECT_LETTERS(4, "|lslslslslsssslss");
    cr_expect_eq(scratch_bytes, 0);
    use_twice(true);
    EXPECT_LETTERS(4, "|l+sl+sl+sl+sSl+ssssLss");
    cr_expect_eq(scratch_bytes, VECTOR_BYTES);
}

Test(generator, a_cursor_with_no_register_is_loaded_once_for_a_run) {
    const int32_t out = tpi_ir_cursor(ir, 4);
    for (int i = 0; i < CURSORS_IN_REGISTERS; i++) {
        const int32_t cursor = tpi_ir_cursor(ir, 4);
        const tpi_ir_value first = load(cursor, 0);
        tpi_ir_store(ir, at(out, 1024 * i), sub(first, load(cursor, 4)));
    }
    EXPECT_LETTERS(8, "|ll+sll+sll+s@ll+s");
}

Test(generator, nontemporal_stores_have_loops_of_their_own) {
    tpi_ir_access access = at(tpi_ir_cursor(ir, 4), 0);
    access.is_nontemporal = true;
    tpi_ir_store(ir, access, load(tpi_ir_cursor(ir, 4), 0));
    cr_expect_str_eq(letters(8, 6), "?|ln?????|ls");
}

Test(generator, a_select_is_told_that_it_repeats_a_condition) {
    const int32_t cursor = tpi_ir_cursor(ir, 4);
    const tpi_ir_value a = load(cursor, 0), b = load(cursor, 4);
    tpi_ir_value x = load(cursor, 8);
    x = tpi_ir_select(ir, TPI_IF_GE_F32, a, b, x, a);
    x = tpi_ir_select(ir, TPI_IF_GE_F32, a, b, b, x);
    x = tpi_ir_select(ir, TPI_IF_GE_F32, b, a, x, a);
    store(tpi_ir_select(ir, TPI_IF_EQ_I32, b, a, x, b));
    EXPECT_LETTERS(8, "|lll+=++s");
}

static void store_chain(int length) {
    tpi_ir_value x = load(tpi_ir_cursor(ir, 4), 0);
    for (int i = 0; i < length; i++) x = sub(x, tpi_ir_f32(ir, 1));
    store(x);
}

Test(generator, a_long_chain_is_interleaved_and_a_short_one_is_not) {
    store_chain(9);
    EXPECT_LETTERS(8, "c|l+++++++++s");
    store_chain(10);
    cr_expect_str_eq(letters(8, 4), "c|?l+l+l+l+"
                                    "++++++++++++++++++++++++++++++++++++ssss??l++++++++++s");
}

static int interleaved_iterations(int registers) {
    tpi_program program;
    tpi_interleaving interleaving;
    cr_assert_eq(tpi_ir_finish(ir, 4, &program), TP_OK);
    cr_assert_eq(tpi_interleave(&program, registers, &interleaving), TP_OK);
    tpi_free(interleaving.instructions);
    tpi_program_free(&program);
    return interleaving.iterations;
}

Test(generator, registers_length_and_parallel_chains_limit_interleaving) {
    store_chain(10);
    cr_expect_eq(interleaved_iterations(3), 3);
    store_chain(100);
    store_chain(100);
    cr_expect_eq(interleaved_iterations(32), 2);
    store_chain(200);
    cr_expect_eq(interleaved_iterations(32), 4);
    store_chain(1000);
    cr_expect_eq(interleaved_iterations(32), 2);
    store_chain(2100);
    cr_expect_eq(interleaved_iterations(32), 1);
    for (int chains = 2; chains <= 3; chains++) {
        for (int i = 0; i < chains; i++) store_chain(10);
        cr_expect_eq(interleaved_iterations(32), chains == 2 ? 4 : 1);
    }
}

Test(generator, interleaved_selects_still_share_their_condition) {
    const int32_t cursor = tpi_ir_cursor(ir, 4);
    const tpi_ir_value a = load(cursor, 0), b = load(cursor, 4);
    tpi_ir_value x = a;
    for (int i = 0; i < 10; i++) x = tpi_ir_select(ir, TPI_IF_GE_F32, a, b, x, b);
    store(x);
    cr_expect_str_eq(letters(7, 2), "|?ll+=========ll+=========ss");
}

#if defined(__x86_64__) || defined(__aarch64__)
/* Every value is live at once, and there is a cursor for every eighth. */
static int64_t size_under_pressure(const tpi_backend *backend, int count) {
    builder.features = backend->features;
    tpi_ir_value *values = tpi_alloc((size_t)count, sizeof *values);
    cr_assert_not_null(values);
    for (int i = 0, cursor = 0; i < count; i++) {
        if (i % 8 == 0) cursor = tpi_ir_cursor(ir, 4 * (i % 5));
        values[i] = sub(load(cursor, 4 * (i % 8)), tpi_ir_f32(ir, (float)i));
    }
    for (int i = 1; i < count; i++) values[0] = sub(values[0], values[i]);
    store(values[0]);
    tpi_assembly code = {.backend = backend};
    tpi_program program;
    tpi_function function;
    cr_assert_eq(tpi_ir_finish(ir, 4, &program), TP_OK);
    cr_assert_eq(tpi_generate(&code, &program, &function), TP_OK);
    cr_expect_leq(function.scratch_bytes, count * backend->features.vector_bytes);
    tpi_free(code.bytes);
    tpi_free(values);
    tpi_program_free(&program);
    return code.size;
}

Test(generator, code_is_linear_in_the_program) {
#if defined(__x86_64__)
    const tpi_backend *backends[] = {&tpi_backend_sse42, &tpi_backend_avx2, &tpi_backend_avx512};
#else
    const tpi_backend *backends[] = {&tpi_backend_neon, &tpi_backend_sve256, &tpi_backend_sve512};
#endif
    for (int b = 0; b < 3; b++) {
        for (int count = 100; count <= 10000; count *= 10)
            cr_expect_leq(size_under_pressure(backends[b], count), 128 * count);
    }
}
#endif
