#include "tools/benchmark/problem.h"

#include <float.h>
#include <math.h>

type_traits traits_of(tp_type type) {
    switch (type) {
    case TP_TYPE_AUTO:
    case TP_F32: return (type_traits){4, 23, -FLT_MAX, 1};
    case TP_BF16: return (type_traits){2, 7, -0x1.FEp127, 1};
    case TP_F16: return (type_traits){2, 10, -65504, 1};
    case TP_F8_E4M3: return (type_traits){1, 3, -448, 1};
    case TP_F8_E5M2: return (type_traits){1, 2, -57344, 1};
    case TP_S32: return (type_traits){4, 0, INT32_MIN, 2048};
    case TP_S8: return (type_traits){1, 0, INT8_MIN, INT8_MAX};
    case TP_U8: return (type_traits){1, 0, 0, UINT8_MAX};
    default: errx(EXIT_FAILURE, "oneDNN has no type %s", tp_type_name(type));
    }
}

int64_t channel_block(const tp_tensor *tensor) {
    switch (tensor->layout) {
    case TP_NSPC: return tensor->dims[1];
    case TP_BLOCKED8: return 8;
    case TP_BLOCKED16: return 16;
    default: return 1;
    }
}

buffer buffer_create(const tp_tensor *tensor) {
    size_t bytes = tp_tensor_bytes(tensor);
    if (!bytes) errx(EXIT_FAILURE, "a tensor is empty or too large");
    void *data = aligned_alloc(CACHE_LINE, (bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE);
    if (!data) errx(EXIT_FAILURE, "no memory for a tensor of %zu bytes", bytes);
    return (buffer){*tensor, data, bytes};
}

size_t buffer_elements(const buffer *self) {
    return self->bytes / traits_of(self->tensor.type).bytes;
}

size_t pixels_of(const tp_tensor *tensor) {
    size_t pixels = 1;
    for (int axis = 2; axis < tensor->rank; axis++) pixels *= (size_t)tensor->dims[axis];
    return pixels;
}

bool buffer_is_padding(const buffer *self, size_t element) {
    size_t channels = (size_t)self->tensor.dims[1];
    size_t block = (size_t)channel_block(&self->tensor);
    size_t blocks = (channels + block - 1) / block;
    size_t plane = element / block / pixels_of(&self->tensor);
    return plane % blocks * block + element % block >= channels;
}

static int exponent_bias(type_traits traits) {
    int exponent_bits = (int)traits.bytes * 8 - 1 - traits.mantissa_bits;
    return (1 << (exponent_bits - 1)) - 1;
}

double rounding_error(tp_type type, double value) {
    type_traits traits = traits_of(type);
    double smallest_normal = ldexp(1, 1 - exponent_bias(traits));
    return ldexp(fmax(fabs(value), smallest_normal), -traits.mantissa_bits - 1);
}

static double narrow_float_value(tp_type type, unsigned bits) {
    type_traits traits = traits_of(type);
    unsigned sign = 1U << (traits.bytes * 8 - 1);
    unsigned one = 1U << traits.mantissa_bits;
    int exponent = (int)((bits & ~sign) >> traits.mantissa_bits);
    unsigned significand = exponent ? bits % one + one : bits % one * 2;
    double magnitude = ldexp(significand, exponent - exponent_bias(traits) - traits.mantissa_bits);
    if (magnitude > -traits.lowest) magnitude = bits % one ? NAN : INFINITY;
    return bits & sign ? -magnitude : magnitude;
}

double buffer_value(const buffer *self, size_t element) {
    tp_type type = self->tensor.type;
    switch (type) {
    case TP_F32: return ((const float *)self->data)[element];
    case TP_S32: return ((const int32_t *)self->data)[element];
    case TP_S8: return ((const int8_t *)self->data)[element];
    case TP_U8: return ((const uint8_t *)self->data)[element];
    case TP_BF16:
    case TP_F16: return narrow_float_value(type, ((const uint16_t *)self->data)[element]);
    default: return narrow_float_value(type, ((const uint8_t *)self->data)[element]);
    }
}

/* Floats get any sign and mantissa, in the four binades below 1. */
void buffer_fill_random(buffer *self, uint64_t seed) {
    const type_traits traits = traits_of(self->tensor.type);
    const int mantissa = traits.mantissa_bits;
    const uint32_t random_bits = 1U << (traits.bytes * 8 - 1) | ((4U << mantissa) - 1);
    const uint32_t smallest = mantissa ? (uint32_t)(exponent_bias(traits) - 4) << mantissa : 0;
    const int64_t high = traits.random_bound, low = self->tensor.type == TP_U8 ? 1 : -high;
    const bool has_padding = self->tensor.dims[1] % channel_block(&self->tensor) != 0;
    for (size_t i = 0, count = buffer_elements(self); i < count; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        const uint32_t random = (uint32_t)(seed >> 32);
        uint32_t bits = mantissa ? smallest + (random & random_bits)
                                 : (uint32_t)(low + (random * (high - low + 1) >> 32));
        if (has_padding && buffer_is_padding(self, i)) bits = 0;
        if (traits.bytes == 4) ((uint32_t *)self->data)[i] = bits;
        if (traits.bytes == 2) ((uint16_t *)self->data)[i] = (uint16_t)bits;
        if (traits.bytes == 1) ((uint8_t *)self->data)[i] = (uint8_t)bits;
    }
}

buffer buffer_widened(const buffer *self) {
    tp_tensor tensor = self->tensor;
    tensor.type = TP_F32;
    buffer wide = buffer_create(&tensor);
    for (size_t i = 0, count = buffer_elements(self); i < count; i++)
        ((float *)wide.data)[i] = (float)buffer_value(self, i);
    return wide;
}
