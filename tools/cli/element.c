#include "tools/cli/element.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are taken to be little-endian");

const char *numpy_code(tp_type type) {
    const char *code = tpi_type_info_of(type)->npy_code;
    return *code ? code : NULL;
}

tp_type type_of_numpy_code(const char *code) {
    TPI_FOR_EACH_TYPE (type) {
        if (numpy_code(type) && strcmp(code, numpy_code(type)) == 0) return type;
    }
    return TP_TYPE_AUTO;
}

bool is_zero(tp_type type, const void *data, size_t index) {
    const size_t size = element_bytes(type);
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + index * size, size);
    const uint64_t sign = tpi_type_is_float(type) ? UINT64_C(1) << (8 * size - 1) : 0;
    return (bits & ~sign) == 0;
}

/* A float gets either sign and a magnitude in [0.5, 2). An integer gets up to 16 random bits. */
void generate_elements(tp_type type, void *data, size_t bytes) {
    const size_t size = element_bytes(type);
    uint64_t random_bits = type == TP_BOOL ? 1 : UINT16_MAX, fixed_bits = 0;
    if (tpi_type_is_float(type)) {
        const uint64_t sign = UINT64_C(1) << (8 * size - 1);
        const uint64_t exponent_unit = UINT64_C(1) << tpi_type_info_of(type)->mantissa_bits;
        random_bits = sign | (2 * exponent_unit - 1);
        fixed_bits = sign / 2 - 2 * exponent_unit; /* those of 0.5 */
    }
    unsigned short state[3] = {1, 2, 3};
    for (size_t at = 0; at < bytes; at += size) {
        uint64_t bits = (uint64_t)jrand48(state);
        bits = ((bits ^ bits << 32) & random_bits) | fixed_bits;
        memcpy((char *)data + at, &bits, size);
    }
}
