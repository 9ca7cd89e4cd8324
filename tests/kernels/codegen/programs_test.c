/* Generated code against the interpreter. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdlib.h>

#include "src/kernels/codegen/generate.h"
#include "src/kernels/codegen/interleave.h"
#include "tests/kernels/codegen/saved_registers.h"
#include "tests/kernels/ir/random_program.h"
#include "tests/kernels/simd/targets.h"
#include "tests/support/suite.h"

static void do_nothing(void *context) { (void)context; }

static tpi_code_cache *create_cache(void) {
    tpi_code_cache *cache = NULL;
    cr_assert_eq(
        tpi_code_cache_create((tpi_code_lock){do_nothing, do_nothing, NULL}, false, &cache), TP_OK);
    return cache;
}

static void run_entry(const void *entry, tpi_program_call *call) {
    if (!call_preserves_registers(*(tpi_code_entry *const *)entry, call))
        cr_assert_fail("a saved register changed");
}

static void compare(random_source *source, tpi_target target, const tpi_program *program,
                    const tpi_code *code, int number, uint64_t seed) {
    tpi_bytecode *bytecode = NULL;
    if (!code || tpi_bytecode_create(target, program, &bytecode) != TP_OK)
        cr_assert_fail("seed %" PRIu64 " does not compile", seed);
    tpi_code_entry *const entry = tpi_code_entry_of(code, number);
    const program_runner generated = {
        .run = run_entry, .context = &entry, .scratch_bytes = tpi_code_scratch_bytes(code, number)};
    for (int call = 0; call < 2; call++) {
        const buffer_fault fault =
            compare_on_random_call(source, program, bytecode_runner(bytecode), generated);
        if (fault.text[0]) {
            cr_assert_fail("TILEPOOL_TEST_SEED=%" PRIu64 " on %s, program %d: %s", seed,
                           tpi_target_name(target), number, fault.text);
        }
    }
    tpi_free(bytecode);
}

/* Puts a chain before the store with which a random program ends. It flips the value's bits an even
 * number of times, so they still fit the element. */
static void deepen(tpi_program *program) {
    const int count = program->instruction_count, length = 2 * (count / 4 + 5);
    tpi_ir_instruction *all =
        tpi_grow(program->instructions, (size_t)count, (size_t)(count + length) + 1, sizeof *all);
    cr_assert(all && all[count - 1].op == TPI_IR_store);
    tpi_ir_instruction store = all[count - 1];
    all[count - 1] = (tpi_ir_instruction){TPI_IR_constant, .immediate = UINT64_MAX};
    for (tpi_ir_value i = count; i < count + length; i++) {
        all[i] =
            (tpi_ir_instruction){TPI_IR_xor_bits, .arguments = {store.arguments[0], count - 1}};
        store.arguments[0] = i;
    }
    all[count + length] = store;
    program->instructions = all;
    program->instruction_count = count + length + 1;
}

static bool is_interleaved_on_every_back_end(const tpi_program *program) {
    enum { FEWEST_REGISTERS = 15 };
    tpi_interleaving interleaving;
    cr_assert_eq(tpi_interleave(program, FEWEST_REGISTERS, &interleaving), TP_OK);
    tpi_free(interleaving.instructions);
    return interleaving.iterations > 1;
}

/* Two programs share each mapping, so the second begins at any place. Returns whether the second is
 * interleaved. */
static bool try_seed(tpi_code_cache *cache, tpi_target target, uint64_t seed) {
    random_source source = {.state = seed};
    tpi_program programs[2];
    for (int p = 0; p < 2; p++) programs[p] = random_program(&source, tpi_ir_features_of(target));
    deepen(&programs[1]);
    const bool is_interleaved = is_interleaved_on_every_back_end(&programs[1]);
    tpi_code *code = NULL;
    cr_assert_eq(tpi_code_acquire(cache, target, programs, 2, &code), TP_OK);
    for (int p = 0; p < 2; p++) {
        compare(&source, target, &programs[p], code, p, seed);
        tpi_program_free(&programs[p]);
    }
    tpi_code_release(cache, code);
    return is_interleaved;
}

Test(generated, random_programs_store_the_interpreters_bytes) {
    const int count = getenv("TILEPOOL_TEST_SEED") ? 1 : scaled(400);
    tpi_code_cache *cache = create_cache();
    FOR_EACH_TARGET(target) {
        if (target == TPI_TARGET_portable) continue;
        int interleaved = 0;
        for (uint64_t seed = 0; seed < (uint64_t)count; seed++)
            interleaved +=
                try_seed(cache, target, number_from_environment("TILEPOOL_TEST_SEED", seed));
        cr_expect_geq(interleaved, count / 4, "only %d programs are interleaved", interleaved);
    }
    tpi_code_cache_destroy(cache);
}

/* Narrow stores of odd lengths at far offsets, which take 12 bytes or more on any back end. */
static tpi_program many_stores(int count, int32_t *step) {
    tpi_ir_instruction *instructions = tpi_alloc((size_t)count, sizeof *instructions);
    cr_assert_not_null(instructions);
    for (int i = 1; i < count; i++) {
        instructions[i].op = TPI_IR_store;
        instructions[i].access = (tpi_ir_access){
            .offset = 1000001 + 3 * i, .element = TPI_IR_U8, .lane_bytes = 4, .lanes = 3};
    }
    return (tpi_program){instructions, step, count, 1, .width = 1};
}

Test(generated, a_program_too_long_for_its_jumps_has_no_code) {
    tpi_target best = TPI_TARGET_portable;
    FOR_EACH_TARGET(target) best = target;
    tpi_code_cache *cache = create_cache();
    int32_t step = 0;
    tpi_program program = many_stores(TPI_MAX_FUNCTION_BYTES / 11, &step);
    tpi_code *code = NULL;
    cr_expect(tpi_code_acquire(cache, best, &program, 1, &code) == TP_OK && !code);
    program.instruction_count = 100;
    cr_expect_eq(tpi_code_acquire(cache, best, &program, 1, &code), TP_OK);
    cr_expect_eq(code != NULL, best != TPI_TARGET_portable);
    tpi_code_release(cache, code);
    tpi_free(program.instructions);
    tpi_code_cache_destroy(cache);
}
