#include <criterion/criterion.h>

#include "tests/reference/layout.h"
#include "tests/support/random.h"

static double load_bits(tp_type type, unsigned bits) {
    uint16_t half = (uint16_t)bits;
    uint8_t byte = (uint8_t)bits;
    return ref_type_bytes(type) == 2 ? ref_load(type, &half) : ref_load(type, &byte);
}

Test(scalar, decodes_known_patterns) {
    static const struct {
        tp_type type;
        unsigned bits;
        double value;
    } known[] = {
        {TP_BF16, 0x3f80, 1},      {TP_BF16, 0x0001, 0x1p-133},  {TP_BF16, 0xff80, -INFINITY},
        {TP_F16, 0x3c00, 1},       {TP_F16, 0x7bff, 65504},      {TP_F16, 0x8001, -0x1p-24},
        {TP_F16, 0x7c01, NAN},     {TP_F8_E4M3, 0x38, 1},        {TP_F8_E4M3, 0x7e, 448},
        {TP_F8_E4M3, 0x78, 256},   {TP_F8_E4M3, 0xff, NAN},      {TP_F8_E4M3, 0x01, 0x1p-9},
        {TP_F8_E5M2, 0x7b, 57344}, {TP_F8_E5M2, 0x7c, INFINITY}, {TP_F8_E5M2, 0x80, -0.0},
        {TP_S8, 0x80, -128}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        cr_expect(ref_admits(ref_exactly(known[i].value), load_bits(known[i].type, known[i].bits)),
                  "row %zu", i);
}

Test(scalar, every_narrow_value_survives_rounding_and_storing) {
    for (tp_type type = TP_BF16; type <= TP_F8_E5M2; type++) {
        for (unsigned bits = 0; bits < 1U << (8 * ref_type_bytes(type)); bits++) {
            double x = load_bits(type, bits);
            uint16_t stored = 0;
            ref_store(type, &stored, ref_round(x, type, TP_OVERFLOW_SPECIAL));
            cr_assert(ref_admits(ref_exactly(x), ref_load(type, &stored)), "type %d, %#x", type,
                      bits);
        }
    }
}

Test(scalar, rounds_half_to_even_and_overflows) {
    static const struct {
        tp_type type;
        double x, special, saturated;
    } known[] = {{TP_BF16, 257, 256, 256},
                 {TP_BF16, 259, 260, 260},
                 {TP_BF16, 0x1.ffp127, INFINITY, INFINITY},
                 {TP_F16, 65519, 65504, 65504},
                 {TP_F16, 65520, INFINITY, INFINITY},
                 {TP_F16, -0x1p-25, -0.0, -0.0},
                 {TP_F8_E4M3, 464, 448, 448},
                 {TP_F8_E4M3, 465, NAN, 448},
                 {TP_F8_E4M3, -INFINITY, NAN, -448},
                 {TP_F8_E5M2, 61440, INFINITY, 57344},
                 {TP_F8_E5M2, NAN, NAN, NAN},
                 {TP_S8, -2.5, -2, -2},
                 {TP_U8, -0.4, 0, 0},
                 {TP_U8, 255.5, 255, 255},
                 {TP_S32, NAN, 0, 0},
                 {TP_S32, 3e9, INT32_MAX, INT32_MAX}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        double special = ref_round(known[i].x, known[i].type, TP_OVERFLOW_SPECIAL);
        double saturated = ref_round(known[i].x, known[i].type, TP_OVERFLOW_SATURATE);
        cr_expect(ref_admits(ref_exactly(known[i].special), special), "row %zu", i);
        cr_expect(ref_admits(ref_exactly(known[i].saturated), saturated), "row %zu", i);
    }
}

Test(layout, places_one_element) {
    static const struct {
        tp_layout layout;
        int64_t offset;
        size_t elements;
    } known[] = {{TP_NCSP, 178, 228},
                 {TP_NSPC, 200, 228},
                 {TP_BLOCKED8, 226, 288},
                 {TP_BLOCKED16, 266, 384},
                 {TP_STRIDED, 1109, 1190}};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        tp_tensor tensor = {.type = TP_F16,
                            .layout = known[i].layout,
                            .rank = 4,
                            .dims = {2, 19, 2, 3},
                            .strides = {1000, 10, 9, 0}};
        cr_expect_eq(ref_plane_offset(&tensor, 1, 10) + ref_place_offset(&tensor, 4),
                     known[i].offset, "row %zu", i);
        cr_expect_eq(ref_tensor_bytes(&tensor), 2 * known[i].elements, "row %zu", i);
    }
}
