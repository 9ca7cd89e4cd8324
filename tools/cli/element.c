#include "tools/cli/element.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are taken to be little-endian");

const char *numpy_code(tp_type type) {
    const char *code = tpi_type_info_of(type)->npy_code;
    return *code && tpi_type_has_arithmetic(type) ? code : NULL;
}

tp_type type_of_numpy_code(const char *code) {
    TPI_FOR_EACH_TYPE (type) {
        if (numpy_code(type) && strcmp(code, numpy_code(type)) == 0) return type;
    }
    return TP_TYPE_AUTO;
}

/* A float gets either sign and a magnitude in [0.5, 2). An integer gets up to 16 random bits. */
void generate_elements(tp_type type, void *data, size_t bytes) {
    const size_t size = element_bytes(type);
    uint64_t random_bits = UINT16_MAX, fixed_bits = 0;
    if (tpi_type_is_float(type)) {
        const uint64_t sign = UINT64_C(1) << (8 * size - 1);
        const uint64_t exponent_unit = UINT64_C(1) << tpi_type_info_of(type)->mantissa_bits;
        random_bits = sign | (2 * exponent_unit - 1);
        fixed_bits = sign / 2 - 2 * exponent_unit; /* those of 0.5 */
    }
    unsigned short state[3] = {1, 2, 3};
    for (size_t at = 0; at < bytes; at += size) {
        const uint64_t bits = ((uint64_t)jrand48(state) & random_bits) | fixed_bits;
        memcpy((char *)data + at, &bits, size);
    }
}
