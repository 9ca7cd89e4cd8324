/* A program so large that its jumps, offsets, constants and spills are all beyond the reach of one
 * Arm instruction. Other back ends must run it too. */
#include <criterion/criterion.h>

#include "src/kernels/codegen/code.h"
#include "src/kernels/ir/builder.h"
#include "tests/kernels/ir/random_program.h"
#include "tests/kernels/simd/targets.h"

enum { VALUES = 24000, INPUTS = 30, BRANCH_REACH = 1 << 20, LOAD_REACH = 1 << 16 };

/* All values are live at once. The cursors outnumber the registers and leave the constants none, so
 * the loop takes their address. The nontemporal store makes two loops, and a jump over one. */
static tpi_program vast_program(tpi_ir_features features) {
    static tpi_ir_value values[VALUES];
    tpi_ir_builder ir = {.features = features};
    tpi_ir_access access = {.element = TPI_IR_I32, 4, (uint8_t)(features.vector_bytes / 4)};
    for (int c = 0; c <= INPUTS; c++) (void)tpi_ir_cursor(&ir, 4);
    for (int i = 0; i < VALUES; i++) {
        access.cursor = i % INPUTS, access.offset = 28 * (i - VALUES / 2);
        const tpi_ir_value loaded = tpi_ir_read(&ir, TPI_IR_load, access);
        values[i] = tpi_ir_binary(&ir, TPI_IR_mul_i32, loaded, loaded);
    }
    tpi_ir_value sum = values[0];
    for (int i = 1; i < VALUES; i++) {
        sum = tpi_ir_binary(&ir, TPI_IR_xor_bits, sum, tpi_ir_i32(&ir, 40503 * i));
        sum = tpi_ir_binary(&ir, TPI_IR_add_i32, sum, values[i]);
    }
    access.cursor = INPUTS, access.offset = 1 << 20, access.is_nontemporal = true;
    tpi_ir_store(&ir, access, sum);
    tpi_program program;
    cr_assert_eq(tpi_ir_finish(&ir, access.lanes, &program), TP_OK);
    return program;
}

static void need_no_lock(void *context) { (void)context; }

static void try_target(tpi_code_cache *cache, tpi_target target) {
    tpi_program program = vast_program(tpi_ir_features_of(target));
    /* The second program marks where the first one ends. */
    const tpi_program programs[] = {program, {.width = 1}};
    tpi_code *code = NULL;
    tpi_bytecode *bytecode = NULL;
    cr_assert(tpi_code_acquire(cache, target, programs, 2, &code) == TP_OK && code);
    cr_assert_eq(tpi_bytecode_create(target, &program, &bytecode), TP_OK);
    const program_runner generated = {tpi_code_entry_of(code, 0),
                                      .scratch_bytes = tpi_code_scratch_bytes(code, 0)};
    cr_expect_gt(generated.scratch_bytes, LOAD_REACH);
#if defined(__aarch64__)
    const uintptr_t bytes = (uintptr_t)tpi_code_entry_of(code, 1) - (uintptr_t)generated.entry;
    cr_expect_gt(bytes, 2 * BRANCH_REACH + LOAD_REACH, "the two loops have %zu bytes", bytes);
#endif
    random_source source = {.state = 1};
    for (int call = 0; call < 6; call++) {
        const buffer_fault fault =
            compare_on_random_call(&source, &program, bytecode_runner(bytecode), generated);
        cr_assert_not(fault.text[0], "on %s, %s", tpi_target_name(target), fault.text);
    }
    tpi_free(bytecode);
    tpi_code_release(cache, code);
    tpi_program_free(&program);
}

Test(reach, a_vast_program_stores_the_interpreters_bytes) {
    const tpi_code_lock lock = {need_no_lock, need_no_lock, NULL};
    tpi_code_cache *cache = NULL;
    cr_assert_eq(tpi_code_cache_create(lock, false, &cache), TP_OK);
    FOR_EACH_TARGET(target) {
        if (target != TPI_TARGET_portable) try_target(cache, target);
    }
    tpi_code_cache_destroy(cache);
}
