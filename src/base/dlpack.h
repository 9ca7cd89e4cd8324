/* DLPack's tensors. Their layout is a stable ABI, so the library needs no header of DLPack's. */
#ifndef TILEPOOL_BASE_DLPACK_H
#define TILEPOOL_BASE_DLPACK_H

#include "src/base/tensor.h"

/* As tp_dlpack_describe; it also gives the tensor's lowest address. */
tp_status tpi_dlpack_import(const void *dl_tensor, int rank, tpi_tensor *tensor, void **data);

#endif
