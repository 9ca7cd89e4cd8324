/* SVE, on a core whose vectors have exactly 512 bits. */
#define VECTOR_BYTES 64

#include "src/kernels/simd/sve.h"
