/* A permute or a reshape is its operand's memory, so nothing runs. */
#include "src/kernels/lower/lower.h"

const tpi_lowering tpi_lowering_permute = {.run = NULL};
const tpi_lowering tpi_lowering_reshape = {.run = NULL};
