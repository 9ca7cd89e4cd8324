#include <criterion/criterion.h>
#include <inttypes.h>

#include "tests/kernels/ir/random_program.h"
#include "tests/kernels/simd/targets.h"
#include "tests/support/suite.h"

static void check_interpreter(scenario *s) {
    FOR_EACH_TARGET(target) {
        const tpi_ir_features features = tpi_ir_features_of(target);
        tpi_program program = random_program(&s->random, features);
        tpi_bytecode *bytecode = NULL;
        cr_assert_eq(tpi_bytecode_create(target, &program, &bytecode), TP_OK);
        const evaluation plain = {&program, features};
        const buffer_fault fault = compare_on_random_call(
            &s->random, &program, scalar_runner(&plain), bytecode_runner(bytecode));
        cr_assert(!fault.text[0], "seed %" PRIu64 ", %s: %s", s->seed, tpi_target_name(target),
                  fault.text);
        tpi_free(bytecode);
        tpi_program_free(&program);
    }
}

Test(interp, computes_what_the_ir_defines) { for_each_seed(500, check_interpreter); }
