/* oneDNN does not propagate NaN, and starts a maximum above -inf. So it works on huge finite
 * stand-ins, and wherever one of them reaches a result, that result is the special value. */
#include "tools/benchmark/special.h"

#include <math.h>

enum { SPACING = 1499, EDGE_COLUMNS = 8 };

static const float stand_in = 0x1p40F;

void plant_stand_ins(special_data data, buffer *source) {
    const size_t block = (size_t)channel_block(&source->tensor);
    const size_t width = (size_t)source->tensor.dims[source->tensor.rank - 1];
    float *values = source->data;
    for (size_t i = 0, count = buffer_elements(source); i < count; i++) {
        if ((data == NANS || data == INFINITIES) && i % SPACING == 0) values[i] = stand_in;
        if (data == EDGE && i / block % width < EDGE_COLUMNS) values[i] = -stand_in;
    }
}

static void reveal(special_data data, buffer *self) {
    float *values = self->data;
    for (size_t i = 0, count = buffer_elements(self); i < count; i++)
        if (fabsf(values[i]) > 2) values[i] *= data == NANS ? NAN : INFINITY;
}

void reveal_special_values(special_data data, oracle *expected, buffer *source) {
    reveal(data, source);
    reveal(data, &expected->results.outputs[0]);
    expected->has_nans = data == NANS;
    for (size_t i = 0; data == SPARE_NANS && i < buffer_elements(source); i++)
        if (buffer_is_padding(source, i)) ((float *)source->data)[i] = NAN;
}
