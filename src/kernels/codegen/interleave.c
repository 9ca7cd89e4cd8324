#include "src/kernels/codegen/interleave.h"

#include <string.h>

/* A CPU overlaps the iterations of a shallower body by itself, and this many chains side by side
 * keep it busy. */
enum { MIN_DEPTH = 10, MIN_PARALLEL_CHAINS = 3 };

/* A weighted sum of more taps than this is always interleaved. Its iterations then
 * share each weight's load, and each cursor's, if those have no register. */
enum { MIN_WEIGHTS = 2 };

/* A longer body crowds the cache of decoded instructions, and takes long to generate. */
enum { MAX_ITERATIONS = 4, MAX_INSTRUCTIONS = 512 };

/* A CPU overlaps nothing of so deep a chain, which costs more than a long body does. */
enum { MIN_SERIAL_DEPTH = 128, MAX_SERIAL_INSTRUCTIONS = 2048 };

typedef struct {
    bool varies;             /* along a row */
    int depth;               /* of the longest chain of arithmetic that ends here */
    tpi_ir_value last_use;   /* 0 if it has none */
    tpi_ir_value first_copy; /* the next iteration's copy is `copy_distance` further */
    int copy_distance;
} value_facts;

/* These count only the instructions that vary along a row. */
typedef struct {
    int count, arithmetic, depth;
    int weights; /* the fused products that have one factor from outside the body */
} body_facts;

static int min(int a, int b) { return a < b ? a : b; }
static int max(int a, int b) { return a > b ? a : b; }

static body_facts survey_body(const tpi_program *program, value_facts *values) {
    body_facts body = {0};
    for (tpi_ir_value i = 0; i < program->instruction_count; i++) {
        const tpi_ir_instruction *in = &program->instructions[i];
        value_facts *value = &values[i];
        value->varies = tpi_is_per_column(program, in);
        for (int k = 0; k < tpi_ir_ops[in->op].arguments; k++) {
            value_facts *argument = &values[in->arguments[k]];
            value->varies |= argument->varies;
            value->depth = max(value->depth, argument->depth);
            argument->last_use = i;
        }
        body.count += value->varies;
        if (!value->varies || tpi_ir_has_access((tpi_ir_op)in->op)) continue;
        body.arithmetic++;
        for (int k = 0; k < 2 && (in->op == TPI_IR_fma_f32 || in->op == TPI_IR_fma_f64); k++) {
            const tpi_ir_value factor = in->arguments[k];
            body.weights += !values[factor].varies &&
                            !tpi_ir_is_constant((tpi_ir_op)program->instructions[factor].op);
        }
        body.depth = max(body.depth, ++value->depth);
    }
    return body;
}

/* The most values that one iteration holds at once. It clears each `last_use`. */
static int count_live_values(const tpi_program *program, value_facts *values) {
    int live = 0, most = 1;
    for (tpi_ir_value i = 0; i < program->instruction_count; i++) {
        const tpi_ir_instruction *in = &program->instructions[i];
        for (int k = 0; k < tpi_ir_ops[in->op].arguments; k++) {
            value_facts *argument = &values[in->arguments[k]];
            if (argument->last_use != i) continue;
            live -= argument->varies;
            argument->last_use = 0;
        }
        live += values[i].varies && values[i].last_use;
        most = max(most, live);
    }
    return most;
}

static int choose_iterations(const tpi_program *program, int registers, value_facts *values,
                             body_facts body) {
    const bool is_chain =
        body.depth >= MIN_DEPTH && body.arithmetic / MIN_PARALLEL_CHAINS < body.depth;
    const bool is_one_sum =
        body.weights >= MIN_WEIGHTS && body.depth * MIN_PARALLEL_CHAINS > body.weights;
    if (!is_chain && !is_one_sum) return 1;
    const int fitting = registers / count_live_values(program, values);
    const int room = body.depth >= MIN_SERIAL_DEPTH ? MAX_SERIAL_INSTRUCTIONS : MAX_INSTRUCTIONS;
    return max(1, min(MAX_ITERATIONS, min(fitting, room / body.count)));
}

static tpi_ir_instruction copy_of(const tpi_program *program, const value_facts *values,
                                  tpi_ir_value i, int iteration) {
    tpi_ir_instruction in = program->instructions[i];
    for (int k = 0; k < tpi_ir_ops[in.op].arguments; k++) {
        const value_facts *argument = &values[in.arguments[k]];
        if (argument->varies)
            in.arguments[k] = argument->first_copy + iteration * argument->copy_distance;
    }
    if (tpi_ir_has_access((tpi_ir_op)in.op))
        in.access.offset += iteration * program->width * program->steps[in.access.cursor];
    return in;
}

/* Neighbouring selects of one condition take their turn together, so that they compare once. */
static void append_copies(const tpi_program *program, value_facts *values, tpi_interleaving *to) {
    const tpi_ir_instruction *all = program->instructions;
    for (tpi_ir_value begin = 0, end; begin < program->instruction_count; begin = end) {
        end = begin + 1;
        if (!values[begin].varies) continue;
        while (end < program->instruction_count && values[end].varies &&
               tpi_same_condition(&all[begin], &all[end]))
            end++;
        for (tpi_ir_value i = begin; i < end; i++) {
            values[i].first_copy = to->instruction_count + i - begin;
            values[i].copy_distance = end - begin;
        }
        for (int iteration = 0; iteration < to->iterations; iteration++) {
            for (tpi_ir_value i = begin; i < end; i++)
                to->instructions[to->instruction_count++] = copy_of(program, values, i, iteration);
        }
    }
}

tp_status tpi_interleave(const tpi_program *program, int registers, tpi_interleaving *result) {
    const size_t count = (size_t)program->instruction_count;
    *result = (tpi_interleaving){1, NULL, program->instruction_count};
    value_facts *values = tpi_alloc(count, sizeof *values);
    if (!values) return TP_OUT_OF_MEMORY;
    const body_facts body = survey_body(program, values);
    result->iterations = choose_iterations(program, registers, values, body);
    if (result->iterations > 1) {
        result->instructions = tpi_alloc(count + (size_t)result->iterations * (size_t)body.count,
                                         sizeof *result->instructions);
    }
    if (result->instructions) {
        memcpy(result->instructions, program->instructions, count * sizeof *program->instructions);
        append_copies(program, values, result);
    }
    tpi_free(values);
    return result->iterations == 1 || result->instructions ? TP_OK : TP_OUT_OF_MEMORY;
}
