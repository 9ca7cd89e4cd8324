#include "tools/cli/element.h"

#include <stdlib.h>
#include <string.h>

#include "tools/cli/fail.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are taken to be little-endian");

/* The random and the fixed bits give a float either sign and a magnitude in [0.5, 2). */
static const struct {
    size_t bytes;
    const char *numpy_code;
    uint32_t random_bits, fixed_bits;
} elements[] = {
    [TP_F32] = {4, "f4", 0x80ffffff, 0x3f000000},
    [TP_BF16] = {2, NULL, 0x80ff, 0x3f00},
    [TP_F16] = {2, "f2", 0x87ff, 0x3800},
    [TP_F8_E4M3] = {1, NULL, 0x8f, 0x30},
    [TP_F8_E5M2] = {1, NULL, 0x87, 0x38},
    [TP_S32] = {4, "i4", 0xffff, 0},
    [TP_S8] = {1, "i1", 0xff, 0},
    [TP_U8] = {1, "u1", 0xff, 0},
};

size_t element_bytes(tp_type type) { return elements[type].bytes; }

const char *numpy_code(tp_type type) { return elements[type].numpy_code; }

tp_type type_of_numpy_code(const char *code) {
    for (size_t i = 0; i < COUNT(elements); i++) {
        if (elements[i].numpy_code && strcmp(code, elements[i].numpy_code) == 0) return (tp_type)i;
    }
    return TP_TYPE_AUTO;
}

void generate_elements(tp_type type, void *data, size_t bytes) {
    unsigned short state[3] = {1, 2, 3};
    size_t size = elements[type].bytes;
    for (size_t at = 0; at < bytes; at += size) {
        uint32_t bits = (uint32_t)jrand48(state);
        bits = (bits & elements[type].random_bits) | elements[type].fixed_bits;
        memcpy((char *)data + at, &bits, size);
    }
}
