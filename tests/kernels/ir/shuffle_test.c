/* Shuffles against plain C, and the instructions that the patterns of pools take. */
#include <criterion/criterion.h>
#include <inttypes.h>
#include <string.h>

#include "src/kernels/codegen/code.h"
#include "src/kernels/ir/builder.h"
#include "tests/kernels/ir/random_program.h"
#include "tests/kernels/simd/targets.h"
#include "tests/support/suite.h"

enum { SOURCES = 64, MAX_BYTES = TPI_IR_MAX_VECTOR_BYTES, SHUFFLES = 24 };

static tpi_ir_access vector_at(const tpi_ir_builder *ir, int cursor, int number) {
    return (tpi_ir_access){cursor, number * MAX_BYTES, .element = TPI_IR_I32, .lane_bytes = 4,
                           .lanes = (uint8_t)(ir->features.vector_bytes / 4)};
}

/* Cursor 0 has the sources, and cursor 1 the results. */
static tpi_ir_builder begin(tpi_ir_features features, tpi_ir_value sources[SOURCES]) {
    tpi_ir_builder ir = {.features = features};
    for (int c = 0; c < 2; c++) tpi_ir_cursor(&ir, 4);
    for (int k = 0; k < SOURCES; k++)
        sources[k] = tpi_ir_read(&ir, TPI_IR_load, vector_at(&ir, 0, k));
    return ir;
}

static tpi_program finish(tpi_ir_builder *ir) {
    tpi_program program;
    if (tpi_ir_finish(ir, 1, &program) != TP_OK) cr_assert_fail("out of memory");
    return program;
}

typedef enum { STRIDE, ZIP, REPEAT, SCATTER, KINDS } kind;

typedef struct {
    kind kind;
    int factor, pixel; /* a pixel is this many lanes */
    int start;         /* a lane of the sources for a stride, and else of a row of results */
} pattern;

/* A scatter is drawn, and has no formula. */
static int lane_of(pattern p, int length, int i) {
    if (p.kind == STRIDE) return p.start + i / p.pixel * p.factor * p.pixel + i % p.pixel;
    const int pixel = (p.start + i) / p.pixel;
    const int lane = pixel / p.factor * p.pixel + (p.start + i) % p.pixel;
    return p.kind == ZIP ? pixel % p.factor * 2 * length + lane : lane;
}

static void draw_lanes(random_source *source, int length, int16_t *lanes) {
    pattern p = {(kind)random_int(source, 0, KINDS - 1), (int)random_int(source, 2, 8),
                 RANDOM_PICK(source, int, 1, 1, 1, 2, 3, 4, 8), 0};
    if (random_percent(source, 30)) p.kind = STRIDE, p.factor = 1;
    p.start =
        (int)random_int(source, 0, length) * (random_percent(source, 50) ? p.pixel : 1) % length;
    const int reach = RANDOM_PICK(source, int, 1, 2, 3, 5, SOURCES) * length;
    const int noise = RANDOM_PICK(source, int, 0, 0, 0, 5, 50, 95);
    const int begin = random_percent(source, 30) ? (int)random_int(source, 1, 3) : 0;
    const int end = random_percent(source, 30) ? (int)random_int(source, begin, length) : length;
    const int outside = RANDOM_PICK(source, int, TPI_IR_ANY_LANE, TPI_IR_ZERO_LANE, 0, reach - 1);
    for (int i = 0, lane = 0; i < length; i++) {
        if (p.kind == SCATTER) {
            lane = i % p.pixel ? (lane + 1) % reach : (int)random_int(source, 0, reach - 1);
        } else {
            lane = lane_of(p, length, i);
        }
        lanes[i] = (int16_t)lane;
    }
    for (int i = 0; i < length; i++) {
        if (i < begin || i >= end) lanes[i] = (int16_t)outside;
        if (random_percent(source, noise))
            lanes[i] = random_percent(source, 90) ? TPI_IR_ANY_LANE : TPI_IR_ZERO_LANE;
    }
}

typedef struct {
    uint8_t sources[SOURCES][MAX_BYTES];
    int16_t expected[SHUFFLES][MAX_BYTES]; /* negative for any byte */
} example;

/* Some sources become constants, or repeat another. */
static void draw_sources(random_source *source, tpi_ir_builder *ir, tpi_ir_value *values,
                         example *e) {
    const int percent = RANDOM_PICK(source, int, 0, 0, 15, 50);
    for (int k = 0; k < SOURCES; k++) {
        const bool is_constant = random_percent(source, percent);
        const int period =
            is_constant ? RANDOM_PICK(source, int, 1, 2, 4, 8, MAX_BYTES) : MAX_BYTES;
        for (int at = 0; at < MAX_BYTES; at++)
            e->sources[k][at] =
                at < period ? (uint8_t)random_bits(source) : e->sources[k][at - period];
        if (is_constant) values[k] = tpi_ir_vector(ir, e->sources[k]);
        if (k == 0 || !random_percent(source, percent)) continue;
        const int64_t other = random_int(source, 0, k - 1);
        values[k] = values[other];
        memcpy(e->sources[k], e->sources[other], MAX_BYTES);
    }
}

static tpi_program draw_program(random_source *source, tpi_ir_features features, example *e) {
    tpi_ir_value sources[SOURCES];
    tpi_ir_builder ir = begin(features, sources);
    draw_sources(source, &ir, sources, e);
    memset(e->expected, -1, sizeof e->expected);
    for (int n = 0; n < SHUFFLES; n++) {
        const int size = RANDOM_PICK(source, int, 1, 2, 4), length = features.vector_bytes / size;
        int16_t lanes[MAX_BYTES] = {0};
        draw_lanes(source, length, lanes);
        tpi_ir_store(&ir, vector_at(&ir, 1, n), tpi_ir_shuffle(&ir, size, sources, lanes));
        for (int at = 0; at < features.vector_bytes; at++) {
            const int lane = lanes[at / size];
            if (lane == TPI_IR_ZERO_LANE) e->expected[n][at] = 0;
            if (lane >= 0)
                e->expected[n][at] = e->sources[lane / length][lane % length * size + at % size];
        }
    }
    return finish(&ir);
}

static void check(program_runner runner, const tpi_program *program, example *e, uint64_t seed,
                  const char *target, const char *means) {
    uint8_t results[SHUFFLES][MAX_BYTES] = {{0}};
    run_program(runner, program, &(tpi_program_call){.counts = {1, 1, 1}},
                (tpi_cursor[]){{.at = (char *)e->sources}, {.at = (char *)results}});
    for (int n = 0; n < SHUFFLES; n++) {
        for (int at = 0; at < MAX_BYTES; at++) {
            if (e->expected[n][at] >= 0 && results[n][at] != e->expected[n][at])
                cr_assert_fail("seed %" PRIu64 ", %s, %s: byte %d of shuffle %d", seed, target,
                               means, at, n);
        }
    }
}

static void do_nothing(void *context) { (void)context; }

static void check_targets(scenario *s) {
    tpi_code_cache *cache = NULL;
    cr_assert_eq(
        tpi_code_cache_create((tpi_code_lock){do_nothing, do_nothing, NULL}, false, &cache), TP_OK);
    FOR_EACH_TARGET(target) {
        example e;
        tpi_program program = draw_program(&s->random, tpi_ir_features_of(target), &e);
        tpi_bytecode *bytecode = NULL;
        tpi_code *code = NULL;
        if (tpi_bytecode_create(target, &program, &bytecode) != TP_OK ||
            tpi_code_acquire(cache, target, &program, 1, &code) != TP_OK ||
            !code != (target == TPI_TARGET_portable))
            cr_assert_fail("seed %" PRIu64 " does not compile", s->seed);
        check(bytecode_runner(bytecode), &program, &e, s->seed, tpi_target_name(target),
              "interpreted");
        if (code) {
            const program_runner generated = {tpi_code_entry_of(code, 0),
                                              .scratch_bytes = tpi_code_scratch_bytes(code, 0)};
            check(generated, &program, &e, s->seed, tpi_target_name(target), "generated");
            tpi_code_release(cache, code);
        }
        tpi_free(bytecode);
        tpi_program_free(&program);
    }
    tpi_code_cache_destroy(cache);
}

Test(shuffle, moves_the_lanes_that_it_is_told_to) { for_each_seed(1000, check_targets); }

/* Features are all that a builder knows, so every host counts for every target. */
static const tpi_ir_features counted[] = {{32, 16, .has_blend = true},
                                          {64, 16, .has_lookup2 = true},
                                          {16, 16, .has_blend = true},
                                          {16, 16, .has_blend = false},
                                          {64, 64, .has_blend = false}};

static int count_instructions(tpi_ir_builder *ir) {
    tpi_program program = finish(ir);
    const bool slides_in_two = ir->features.vector_bytes == 32;
    int count = 0;
    for (int i = 0; i < program.instruction_count; i++) {
        const tpi_ir_instruction *in = &program.instructions[i];
        count += tpi_ir_ops[in->op].arguments > 1;
        count += slides_in_two && in->op == TPI_IR_slide_i32 && in->immediate != 4;
    }
    tpi_program_free(&program);
    return count;
}

enum { NO_EDGE = 1, REPEATED_EDGE = 0 };

/* Neighbouring taps of a stride, or neighbouring results of a zip or a repeat. `edge` stands for
 * the lanes before the second source, at which a stride's row begins. */
typedef struct {
    int lane_bytes;
    pattern first;
    int results, edge;
    int instructions[COUNT_OF(counted)]; /* on AVX2, AVX-512, SSE, NEON and SVE */
} budget;

static int count_for(const budget *b, tpi_ir_features features) {
    const int length = features.vector_bytes / b->lane_bytes;
    tpi_ir_value sources[SOURCES];
    tpi_ir_builder ir = begin(features, sources);
    pattern p = b->first;
    if (p.kind == STRIDE) p.start += length;
    for (int n = 0; n < b->results; n++, p.start += p.kind == STRIDE ? p.pixel : length) {
        int16_t lanes[MAX_BYTES];
        for (int i = 0; i < length; i++) {
            const int lane = lane_of(p, length, i);
            const bool is_outside = p.kind == STRIDE && lane < length && b->edge != NO_EDGE;
            lanes[i] = (int16_t)(!is_outside ? lane : b->edge == REPEATED_EDGE ? length : b->edge);
        }
        tpi_ir_store(&ir, vector_at(&ir, 1, n), tpi_ir_shuffle(&ir, b->lane_bytes, sources, lanes));
    }
    return count_instructions(&ir);
}

Test(shuffle, takes_few_instructions_for_the_patterns_of_pools) {
    static const budget budgets[] = {
        {1, {STRIDE, 1, 1, 0}, 1, NO_EDGE, {0, 0, 0, 0, 0}},
        {4, {STRIDE, 1, 1, -1}, 1, NO_EDGE, {2, 1, 1, 1, 1}},
        {4, {STRIDE, 1, 1, -1}, 1, TPI_IR_ZERO_LANE, {2, 1, 1, 1, 1}},
        {4, {STRIDE, 1, 1, -1}, 1, TPI_IR_ANY_LANE, {1, 1, 1, 1, 1}},
        {4, {STRIDE, 1, 1, -2}, 1, REPEATED_EDGE, {1, 1, 1, 1, 1}},
        {2, {STRIDE, 1, 1, 1}, 1, NO_EDGE, {2, 1, 1, 1, 1}},
        {1, {STRIDE, 1, 1, 4}, 1, NO_EDGE, {2, 1, 1, 1, 1}},
        {1, {STRIDE, 1, 1, -1}, 1, TPI_IR_ZERO_LANE, {2, 2, 1, 1, 1}},
        {1, {STRIDE, 1, 1, -1}, 1, REPEATED_EDGE, {4, 4, 1, 1, 1}},
        {4, {STRIDE, 2, 1, 0}, 2, NO_EDGE, {4, 2, 2, 2, 2}},
        {4, {STRIDE, 2, 1, -1}, 3, NO_EDGE, {6, 3, 3, 3, 3}},
        {4, {STRIDE, 2, 1, 0}, 3, NO_EDGE, {6, 3, 3, 3, 3}},
        {4, {STRIDE, 3, 1, 0}, 3, NO_EDGE, {9, 6, 9, 15, 15}},
        {4, {STRIDE, 4, 1, 0}, 4, NO_EDGE, {12, 8, 8, 8, 8}},
        {4, {STRIDE, 8, 1, 0}, 8, NO_EDGE, {24, 24, 16, 16, 24}},
        {4, {STRIDE, 2, 2, 0}, 2, NO_EDGE, {4, 2, 2, 2, 2}},
        {4, {STRIDE, 2, 3, 0}, 2, NO_EDGE, {7, 3, 6, 7, 8}},
        {4, {STRIDE, 2, 4, 0}, 2, NO_EDGE, {2, 2, 0, 0, 6}},
        {2, {STRIDE, 2, 1, -1}, 3, NO_EDGE, {8, 3, 5, 5, 5}},
        {2, {STRIDE, 3, 1, 0}, 3, NO_EDGE, {18, 6, 15, 15, 15}},
        {1, {STRIDE, 2, 1, -1}, 3, TPI_IR_ZERO_LANE, {8, 6, 5, 5, 5}},
        {1, {STRIDE, 3, 1, 0}, 3, NO_EDGE, {18, 21, 15, 15, 15}},
        {1, {STRIDE, 4, 1, 0}, 4, NO_EDGE, {24, 12, 16, 16, 16}},
        {1, {STRIDE, 5, 1, 0}, 5, NO_EDGE, {50, 60, 45, 45, 45}},
        {1, {STRIDE, 2, 4, 0}, 2, NO_EDGE, {4, 2, 2, 2, 2}},
        {4, {ZIP, 2, 1, 0}, 2, NO_EDGE, {4, 2, 4, 4, 6}},
        {4, {ZIP, 3, 1, 0}, 3, NO_EDGE, {13, 6, 11, 13, 15}},
        {4, {ZIP, 4, 1, 0}, 4, NO_EDGE, {12, 8, 8, 8, 28}},
        {2, {ZIP, 2, 1, 0}, 2, NO_EDGE, {6, 2, 4, 4, 6}},
        {1, {ZIP, 2, 1, 0}, 2, NO_EDGE, {6, 6, 4, 4, 6}},
        {4, {REPEAT, 3, 1, 0}, 3, NO_EDGE, {3, 3, 3, 3, 3}},
        {2, {REPEAT, 2, 1, 0}, 2, NO_EDGE, {4, 2, 2, 2, 2}},
        {1, {REPEAT, 4, 1, 0}, 4, NO_EDGE, {6, 8, 4, 4, 4}},
    };
    for (size_t b = 0; b < COUNT_OF(budgets); b++) {
        for (size_t f = 0; f < COUNT_OF(counted); f++) {
            const int count = count_for(&budgets[b], counted[f]);
            cr_expect_leq(count, budgets[b].instructions[f], "row %zu, column %zu takes %d", b, f,
                          count);
        }
    }
}

Test(shuffle, of_constants_is_a_constant) {
    static const int32_t counting[] = {0, 1, 2, 3}, mixed[] = {3, 7, 0, 1};
    tpi_ir_builder ir = {.features = counted[2]};
    const tpi_ir_value sources[] = {tpi_ir_vector(&ir, counting), tpi_ir_i32(&ir, 7)};
    cr_expect_eq(tpi_ir_vector(&ir, counting), sources[0]);
    cr_expect_eq(tpi_ir_vector(&ir, (int32_t[]){7, 7, 7, 7}), sources[1]);
    cr_expect_eq(tpi_ir_shuffle(&ir, 4, sources, (int16_t[]){3, 4, TPI_IR_ZERO_LANE, 1}),
                 tpi_ir_vector(&ir, mixed));
    cr_expect_eq(tpi_ir_shuffle(&ir, 4, sources, (int16_t[]){5, TPI_IR_ANY_LANE, 4, 4}),
                 sources[1]);
    tpi_program program = finish(&ir);
    cr_expect_eq(program.vector_count, 2);
    tpi_program_free(&program);
}
