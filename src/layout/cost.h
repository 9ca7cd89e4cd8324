/* The cost model, by which layouts are chosen, stages are formed and tiles are cut. Its one unit is
 * a cycle of one core of a typical machine, so that no result depends on the real one. */
#ifndef TILEPOOL_LAYOUT_COST_H
#define TILEPOOL_LAYOUT_COST_H

#include "src/graph/node.h"
#include "src/kernels/lower/lower.h"

/* Gives the dense layout that a tensor has, or is most like. */
tp_layout tpi_nearest_layout(const tpi_tensor *tensor);

/* Whether it has more than one channel and more than one pixel, so that NCSP and NSPC differ. */
bool tpi_layout_matters(const tpi_tensor *tensor);

/* Whether the tensor can be walked beside one in this layout with no transpose. */
bool tpi_same_innermost_axis(const tpi_tensor *tensor, tp_layout layout);

/* Whether a pipeline in this layout would step backward within a row of the tensor. No row program
 * does, but each may take the rows themselves in any order. */
bool tpi_reverses_rows(const tpi_tensor *tensor, tp_layout layout);

/* Whether a view's rows run across its memory, as in a transposed image, and its pixels are smaller
 * than a cache line. A kernel would then use a part of each line, so it is copied first. */
bool tpi_scatters_pixels(const tpi_tensor *tensor);

/* Estimates a conversion of a tensor with these dims from one dense layout to another. */
double tpi_conversion_cycles(const tpi_tensor *tensor, tp_layout from, tp_layout to,
                             tpi_target target);

/* Describes node n to its lowering, as it would run in this layout. It has an operand. */
tpi_kernel_request tpi_request_for(const tpi_nodes *nodes, int n, tp_layout layout,
                                   tpi_target target);

/* A node's own work on its whole value, in the cache. A way that it cannot run is infinite. */
typedef struct {
    double alone, in_pipeline;
    double apart; /* alone, with the trips through the cache that a pipeline would save */
} tpi_node_cost;

/* Node n has an operand. */
tpi_node_cost tpi_cost_of_node(const tpi_nodes *nodes, int n, tp_layout layout, tpi_target target);

/* Estimates a trip of these bytes to the core's own cache and back. */
double tpi_cache_cycles(double bytes);

/* Estimates moving these bytes, which lie in that many dense runs, to or from memory. */
double tpi_memory_cycles(double bytes, double runs);

/* Starting a kernel or a pipeline on a tile takes this long. */
enum { TPI_START_CYCLES = 128 };

#endif
