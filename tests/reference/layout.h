/* Where elements lie in memory: at their plane's offset plus their place's, in elements. */
#ifndef TESTS_REFERENCE_LAYOUT_H
#define TESTS_REFERENCE_LAYOUT_H

#include "tests/reference/array.h"

/* C, rounded up to the block. */
int64_t ref_padded_channels(const tp_tensor *tensor);

int64_t ref_plane_offset(const tp_tensor *tensor, int64_t n, int64_t c);

/* `place` counts row-major within a plane. */
int64_t ref_place_offset(const tp_tensor *tensor, int64_t place);

size_t ref_tensor_bytes(const tp_tensor *tensor);

#endif
