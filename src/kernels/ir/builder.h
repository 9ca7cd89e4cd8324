/* Builds a row program, and simplifies each instruction as it comes. No rule changes a result's
 * bits, but for the payload of a NaN. Equal instructions are one, and those that nothing needs are
 * dropped at the end.
 *
 * Constants fold in the thread's floating-point mode, which must be the default one. If memory runs
 * out, the calls go on giving values that mean nothing, and tpi_ir_finish fails. */
#ifndef TILEPOOL_KERNELS_IR_BUILDER_H
#define TILEPOOL_KERNELS_IR_BUILDER_H

#include "src/kernels/ir/program.h"

/* A new builder has its features, and is otherwise zero. */
typedef struct {
    tpi_ir_features features;
    tpi_program program;
    int instruction_capacity, cursor_capacity, vector_capacity;
    tpi_ir_value *table; /* finds equal instructions; it has twice their capacity */
    bool has_failed;
} tpi_ir_builder;

/* Adds a cursor, and returns its number. */
int32_t tpi_ir_cursor(tpi_ir_builder *ir, int32_t step);

tpi_ir_value tpi_ir_add(tpi_ir_builder *ir, tpi_ir_instruction instruction);

/* Hands over the program, and leaves the builder as new. */
tp_status tpi_ir_finish(tpi_ir_builder *ir, int width, tpi_program *program);

static inline tpi_ir_value tpi_ir_bits(tpi_ir_builder *ir, uint64_t bits) {
    return tpi_ir_add(ir, (tpi_ir_instruction){TPI_IR_constant, .immediate = bits});
}

static inline tpi_ir_value tpi_ir_i32(tpi_ir_builder *ir, int32_t number) {
    return tpi_ir_bits(ir, (uint32_t)number * UINT64_C(0x100000001));
}

/* A constant of features.vector_bytes bytes. */
tpi_ir_value tpi_ir_vector(tpi_ir_builder *ir, const void *bytes);

enum { TPI_IR_ANY_LANE = -1, TPI_IR_ZERO_LANE = -2 };

/* A vector has L lanes of 1, 2, 4 or 8 bytes. Lane i of the result is lane lanes[i] % L of
 * sources[lanes[i] / L], or zero, or anything. There are up to 64 sources, which may repeat or be
 * unused. Shuffles share more of their work if their sources are in the order of memory. */
tpi_ir_value tpi_ir_shuffle(tpi_ir_builder *ir, int lane_bytes, const tpi_ir_value *sources,
                            const int16_t *lanes);

/* In lanes of 8 bytes, a narrower value lies in both halves, so that ops and selects of either
 * width serve it. The first of these repeats each of a vector's first words, and the second undoes
 * that. */
tpi_ir_value tpi_ir_repeat_words(tpi_ir_builder *ir, tpi_ir_value words);
tpi_ir_value tpi_ir_pack_words(tpi_ir_builder *ir, tpi_ir_value repeated);

/* Fills the halves of each lane of 8 bytes: with 0 for its lower half, 1 for its upper one, or
 * TPI_IR_ZERO_LANE. */
tpi_ir_value tpi_ir_pick_words(tpi_ir_builder *ir, tpi_ir_value x, int lower, int upper);

/* A constant with the low bytes of `bits` in each lane. */
static inline tpi_ir_value tpi_ir_splat(tpi_ir_builder *ir, uint64_t bits, int lane_bytes) {
    const uint64_t mask = UINT64_MAX >> (64 - 8 * lane_bytes);
    return tpi_ir_bits(ir, (bits & mask) * (UINT64_MAX / mask));
}

tpi_ir_value tpi_ir_f32(tpi_ir_builder *ir, float x);
tpi_ir_value tpi_ir_f64(tpi_ir_builder *ir, double x);

static inline tpi_ir_value tpi_ir_unary(tpi_ir_builder *ir, tpi_ir_op op, tpi_ir_value a) {
    return tpi_ir_add(ir, (tpi_ir_instruction){(int32_t)op, .arguments = {a}});
}

/* A shift, or a conversion of one half. */
static inline tpi_ir_value tpi_ir_with_immediate(tpi_ir_builder *ir, tpi_ir_op op, tpi_ir_value a,
                                                 int immediate) {
    return tpi_ir_add(
        ir, (tpi_ir_instruction){(int32_t)op, .immediate = (uint64_t)immediate, .arguments = {a}});
}

static inline tpi_ir_value tpi_ir_binary(tpi_ir_builder *ir, tpi_ir_op op, tpi_ir_value a,
                                         tpi_ir_value b) {
    return tpi_ir_add(ir, (tpi_ir_instruction){(int32_t)op, .arguments = {a, b}});
}

/* Gives a's lanes from number `lanes` on, and then b's. A vector has more than `lanes`. */
static inline tpi_ir_value tpi_ir_slide(tpi_ir_builder *ir, tpi_ir_value a, tpi_ir_value b,
                                        int lanes) {
    if (lanes == 0) return a;
    return tpi_ir_add(ir, (tpi_ir_instruction){TPI_IR_slide_i32, .immediate = (uint64_t)lanes,
                                               .arguments = {a, b}});
}

static inline tpi_ir_value tpi_ir_ternary(tpi_ir_builder *ir, tpi_ir_op op, tpi_ir_value a,
                                          tpi_ir_value b, tpi_ir_value c) {
    return tpi_ir_add(ir, (tpi_ir_instruction){(int32_t)op, .arguments = {a, b, c}});
}

static inline tpi_ir_value tpi_ir_select(tpi_ir_builder *ir, tpi_ir_condition condition,
                                         tpi_ir_value a, tpi_ir_value b, tpi_ir_value if_true,
                                         tpi_ir_value if_false) {
    return tpi_ir_add(ir, (tpi_ir_instruction){TPI_IR_select, (int32_t)condition,
                                               .arguments = {a, b, if_true, if_false}});
}

/* A load, a broadcast or a prefetch. */
static inline tpi_ir_value tpi_ir_read(tpi_ir_builder *ir, tpi_ir_op op, tpi_ir_access access) {
    return tpi_ir_add(ir, (tpi_ir_instruction){(int32_t)op, .access = access});
}

static inline void tpi_ir_store(tpi_ir_builder *ir, tpi_ir_access access, tpi_ir_value value) {
    (void)tpi_ir_add(ir,
                     (tpi_ir_instruction){TPI_IR_store, .access = access, .arguments = {value}});
}

#endif
