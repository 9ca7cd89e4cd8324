#include <criterion/criterion.h>
#include <float.h>
#include <string.h>

#include "tests/kernels/elements/flat.h"
#include "tests/kernels/simd/targets.h"
#include "tests/support/enums.h"
#include "tests/support/suite.h"

/* Destroys the values. */
static void check_to_every_type(ref_array values) {
    TPI_FOR_EACH_TYPE (type) {
        flat_check(&(tpi_map_op){.kind = TPI_MAP_CONVERT}, &values, type);
        if (type != TP_F8_E4M3 && type != TP_F8_E5M2) continue;
        flat_check(&(tpi_map_op){.kind = TPI_MAP_CONVERT, .overflow = TP_OVERFLOW_SATURATE},
                   &values, type);
    }
    ref_array_destroy(&values);
}

/* A sweep of a power of two of numbers takes them all, or at a lower scale an even share. */
static int sweep_length(int all) { return scaled(all) < all ? scaled(all) : all; }
static int swept(int turn, int all) { return (int)((unsigned)turn * 0x9e37U % (unsigned)all); }

static ref_array every_value(tp_type type) {
    const int all = ref_type_bytes(type) == 1 ? 1 << 8 : 1 << 16;
    const int count = type == TP_U16 || type == TP_S16 ? sweep_length(all) : all;
    ref_array values = flat_array(type, count);
    for (int i = 0; i < count; i++)
        values.at[i] = ref_exactly(ref_load(type, &(uint16_t){(uint16_t)swept(i, all)}));
    return values;
}

Test(convert, takes_every_narrow_value_to_every_type) {
    const tp_type types[] = {TP_BF16, TP_F16, TP_F8_E4M3, TP_F8_E5M2, TP_S8, TP_U8, TP_S16, TP_U16};
    for (size_t i = 0; i < COUNT_OF(types); i++) check_to_every_type(every_value(types[i]));
}

/* Each value of a 16-bit type, the tie above it, and the floats beside those. Between them the two
 * types hold every tie of the 8-bit ones. */
static ref_array around_ties(tp_type type) {
    enum { EACH = 6 };
    const int turns = sweep_length(1 << 16);
    ref_array values = flat_array(TP_F32, EACH * turns);
    for (int turn = 0; turn < turns; turn++) {
        int bits = swept(turn, 1 << 16);
        double x = ref_load(type, &(uint16_t){(uint16_t)bits}),
               next = ref_load(type, &(uint16_t){(uint16_t)(bits + 1)});
        double spacing =
            isinf(next) ? x - ref_load(type, &(uint16_t){(uint16_t)(bits - 1)}) : next - x;
        for (int i = 0; i < EACH; i++) {
            float middle = (float)(i % 2 ? x + spacing / 2 : x);
            values.at[EACH * turn + i] =
                ref_exactly(i < 2 ? middle : nextafterf(middle, i < 4 ? INFINITY : -INFINITY));
        }
    }
    return values;
}

Test(convert, rounds_f32_at_the_ties_of_bf16) { check_to_every_type(around_ties(TP_BF16)); }
Test(convert, rounds_f32_at_the_ties_of_f16) { check_to_every_type(around_ties(TP_F16)); }

/* Rounding to f32 first would move an integer near a tie of bf16 onto it. */
Test(convert, rounds_s32_once) {
    const double nudges[] = {0, 1, -1, 2, -63, 64, 4095, -4096};
    enum { HEADS = 2048, SHIFTS = 22 };
    const int turns = sweep_length(HEADS);
    ref_array values = flat_array(TP_S32, turns * SHIFTS * (int64_t)COUNT_OF(nudges));
    ref_range *next = values.at;
    for (int turn = 0; turn < turns; turn++) {
        int head = swept(turn, HEADS) - HEADS / 2;
        for (int shift = 0; shift < SHIFTS; shift++) {
            for (size_t i = 0; i < COUNT_OF(nudges); i++) {
                *next++ = ref_exactly(
                    ref_round(ldexp(head, shift) + nudges[i], TP_S32, TP_OVERFLOW_SPECIAL));
            }
        }
    }
    check_to_every_type(values);
}

static void check_extremes(scenario *s) {
    TPI_FOR_EACH_TYPE (type) check_to_every_type(flat_extremes(&s->random, type, 300));
}

Test(convert, takes_the_extremes_of_every_type_to_every_type) { for_each_seed(2, check_extremes); }

/* A tie of a narrower type has a few bits. Its nearest neighbours must not round to it on the way.
 */
static void check_beside_ties(scenario *s) {
    enum { COUNT = 3000 };
    static const tp_type types[] = {TP_F64, TP_S64, TP_U64, TP_U32};
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        ref_array values = flat_array(types[t], COUNT);
        for (int i = 0; i < COUNT; i++) {
            const int bits = RANDOM_PICK(&s->random, int, 2, 3, 7, 10, 23, 31, 52) + 1;
            const int64_t tie =
                (random_int(&s->random, INT64_C(1) << bits, (INT64_C(2) << bits) - 1) | 1) *
                RANDOM_PICK(&s->random, int, 1, -1);
            const int side = (int)random_int(&s->random, -1, 1);
            const int shift = (int)random_int(&s->random, 0, 63 - bits);
            const double real = ldexp(
                (double)tie, RANDOM_PICK(&s->random, int, -1, -bits, shift, -shift, -126 - shift));
            const ref_range x = types[t] == TP_F64
                                    ? ref_exactly(nextafter(real, side ? side * DBL_MAX : real))
                                    : ref_from_integer(tie * ((ref_integer)1 << shift) + side);
            values.at[i] = ref_round_range(x, types[t], TP_OVERFLOW_SPECIAL);
        }
        check_to_every_type(values);
    }
}

Test(convert, rounds_64_bits_once) { for_each_seed(3, check_beside_ties); }

/* Dropping the low bits of these would leave an infinity, and rounding them up a zero. */
Test(convert, keeps_a_nan_of_any_payload) {
    uint32_t payloads[] = {0x7f800001, 0xff800001, 0x7f80ffff, 0x7fffffff, 0xffffffff};
    const tpi_map_op convert = {.kind = TPI_MAP_CONVERT};
    buffer from = flat_buffer(TP_F32, FLAT_MIN_COUNT);
    memcpy(from.data, payloads, sizeof payloads);
    TPI_FOR_EACH_TYPE (type) {
        if (type == TP_F32) continue;
        buffer to = flat_buffer(type, FLAT_MIN_COUNT);
        FOR_EACH_TARGET(target) {
            flat_compute(
                target,
                formula_of(&(flat_node){&convert, type,
                                        tpi_map_lane_bytes(&convert, type, &from.tensor.type)}),
                &from, &to);
            for (size_t i = 0; i < COUNT_OF(payloads); i++) {
                double y = ref_load(type, to.data + i * ref_type_bytes(type));
                cr_assert(ref_is_integer(type) ? y == (type == TP_BOOL) : isnan(y),
                          "%s: %x becomes %s %g", tpi_target_name(target), payloads[i],
                          tp_type_name(type), y);
            }
        }
        buffer_destroy(&to);
    }
    buffer_destroy(&from);
}
