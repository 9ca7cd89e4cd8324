/* SVE, on a core whose vectors have exactly 256 bits. */
#define VECTOR_BYTES 32

#include "src/kernels/simd/sve.h"
