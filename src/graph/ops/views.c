#include "src/graph/graph.h"

const tpi_node_kind tpi_node_permute = {.id = TPI_KIND_permute, .name = "permute"};
const tpi_node_kind tpi_node_reshape = {.id = TPI_KIND_reshape, .name = "reshape"};
