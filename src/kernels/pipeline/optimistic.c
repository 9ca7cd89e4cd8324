/* x86's max passes on a NaN in its second argument alone, so a program that must pass on all of
 * them has as many checks as maxima. But the max also raises the invalid flag. So each such program
 * gets a twin with no checks, which runs until that flag shows. */
#include "src/base/status.h"
#include "src/kernels/pipeline/schedule.h"

static bool is_extreme(const tpi_ir_instruction *in) {
    return in->op == TPI_IR_max_f32 || in->op == TPI_IR_min_f32 || in->op == TPI_IR_max_f64 ||
           in->op == TPI_IR_min_f64;
}

static bool takes(const tpi_ir_instruction *extreme, tpi_ir_value value) {
    return is_extreme(extreme) &&
           (extreme->arguments[0] == value || extreme->arguments[1] == value);
}

/* Whether a select differs from its last argument only where that one raises the flag. */
static bool is_nan_check(const tpi_program *program, const tpi_ir_instruction *in) {
    if (in->op != TPI_IR_select) return false;
    if (in->immediate || !tpi_ir_is_unordered(in->condition)) return in->immediate;
    const tpi_ir_instruction *outer = &program->instructions[in->arguments[3]];
    if (!is_extreme(outer)) return false;
    const tpi_ir_instruction *inner = &program->instructions[outer->arguments[0]];
    return (takes(outer, in->arguments[0]) || takes(inner, in->arguments[0])) &&
           (takes(outer, in->arguments[1]) || takes(inner, in->arguments[1]));
}

/* Copies the instructions that some store still needs. */
static void keep_needed(const tpi_program *program, tpi_ir_value *numbers, bool *is_needed,
                        tpi_program *twin) {
    for (int i = program->instruction_count - 1; i >= 0; i--) {
        const tpi_ir_instruction *in = &program->instructions[i];
        is_needed[i] |= !tpi_ir_has_value((tpi_ir_op)in->op);
        for (int k = is_nan_check(program, in) ? 3 : 0;
             is_needed[i] && k < tpi_ir_ops[in->op].arguments; k++)
            is_needed[in->arguments[k]] = true;
    }
    for (int i = 0; i < program->instruction_count; i++) {
        tpi_ir_instruction in = program->instructions[i];
        if (!is_needed[i]) continue;
        const bool is_dropped = is_nan_check(program, &in);
        for (int k = 0; k < tpi_ir_ops[in.op].arguments; k++)
            in.arguments[k] = numbers[in.arguments[k]];
        numbers[i] = is_dropped ? in.arguments[3] : twin->instruction_count;
        if (!is_dropped) twin->instructions[twin->instruction_count++] = in;
    }
}

tp_status tpi_drop_nan_checks(const tpi_program *program, tpi_program *twin) {
    const size_t count = (size_t)program->instruction_count;
    bool has_checks = false;
    *twin = *program;
    twin->instructions = NULL, twin->instruction_count = 0;
    for (size_t i = 0; i < count; i++)
        has_checks |= is_nan_check(program, &program->instructions[i]);
    if (!has_checks) return TP_OK;
    tpi_ir_value *numbers = tpi_alloc(count, sizeof *numbers);
    bool *is_needed = tpi_alloc(count, sizeof *is_needed);
    twin->instructions = tpi_alloc(count, sizeof *twin->instructions);
    if (numbers && is_needed && twin->instructions) keep_needed(program, numbers, is_needed, twin);
    tpi_free(numbers);
    tpi_free(is_needed);
    return twin->instruction_count ? TP_OK : TP_OUT_OF_MEMORY;
}
