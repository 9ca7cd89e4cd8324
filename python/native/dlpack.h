/* What the module uses of DLPack's stable ABI, under DLPack's names, so that building it takes no
 * header of DLPack's. */
#ifndef TILEPOOL_PYTHON_DLPACK_H
#define TILEPOOL_PYTHON_DLPACK_H

#include <stdint.h>

enum { kDLCPU = 1 };
enum { kDLInt, kDLUInt, kDLFloat };

typedef struct {
    int32_t device_type, device_id;
} DLDevice;

typedef struct {
    uint8_t code, bits;
    uint16_t lanes;
} DLDataType;

typedef struct {
    void *data;
    DLDevice device;
    int32_t ndim;
    DLDataType dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} DLTensor;

typedef struct {
    DLTensor dl_tensor;
    void *manager_ctx, (*deleter)(void *);
} DLManagedTensor;

typedef struct {
    uint32_t major, minor;
    void *manager_ctx, (*deleter)(void *);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;

#endif
