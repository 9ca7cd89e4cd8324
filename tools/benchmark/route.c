#include "tools/benchmark/route.h"

#include <err.h>
#include <stdlib.h>

/* Only the pages that a chain touches cost anything. */
static const size_t scratch_bytes = (size_t)1 << 30;

static char *shared_scratch(void) {
    static char *memory;
    if (!memory) memory = aligned_alloc(CACHE_LINE, scratch_bytes);
    if (!memory) errx(EXIT_FAILURE, "no memory for oneDNN's intermediate tensors");
    return memory;
}

buffer route_scratch(route *self, tp_tensor tensor) {
    tensor.layout = self->layout;
    buffer room = {tensor, shared_scratch() + self->scratch_used, tp_tensor_bytes(&tensor)};
    self->scratch_used += (room.bytes + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    if (self->scratch_used > scratch_bytes) errx(EXIT_FAILURE, "a oneDNN chain outgrew its room");
    return room;
}

bool route_owns(buffer value) {
    return (uintptr_t)value.data - (uintptr_t)shared_scratch() < scratch_bytes;
}

/* The plain layouts are one and the same for a single channel or pixel. */
static buffer twin_of(route *self, buffer given) {
    const int64_t *dims = given.tensor.dims;
    bool are_plain = given.tensor.layout <= TP_NSPC && self->layout <= TP_NSPC;
    if (are_plain && (dims[1] == 1 || dims[2] * dims[3] == 1)) given.tensor.layout = self->layout;
    return given.tensor.layout == self->layout ? given : route_scratch(self, given.tensor);
}

buffer route_input(route *self, int index) {
    buffer twin = twin_of(self, self->given.inputs[index]);
    if (route_owns(twin)) chain_reorder(self->steps, twin, self->given.inputs[index]);
    return twin;
}

buffer route_output(route *self, int index) {
    return self->staged[index] = twin_of(self, self->given.outputs[index]);
}

void route_finish(route *self) {
    for (int i = 0; i < self->given.output_count; i++)
        if (route_owns(self->staged[i]))
            chain_reorder(self->steps, self->given.outputs[i], self->staged[i]);
}
