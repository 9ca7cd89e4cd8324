#include <string.h>

#include "src/kernels/codegen/backend.h"

enum { MIN_CAPACITY = 4096 };

static bool grow(tpi_assembly *code, int64_t size) {
    const int64_t capacity = 2 * size > MIN_CAPACITY ? 2 * size : MIN_CAPACITY;
    uint8_t *bytes = tpi_grow(code->bytes, (size_t)code->size, (size_t)capacity, 1);
    if (!bytes) return false;
    code->bytes = bytes;
    code->capacity = capacity;
    return true;
}

void tpi_assembly_put(tpi_assembly *code, const void *bytes, int64_t count) {
    if (code->has_failed || count == 0) return;
    if (code->size + count > code->capacity && !grow(code, code->size + count)) {
        code->has_failed = true;
        return;
    }
    memcpy(code->bytes + code->size, bytes, (size_t)count);
    code->size += count;
}
