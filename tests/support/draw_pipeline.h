/* Random graphs of what pipelines run: sliding pools, and the maps between them. */
#ifndef TESTS_SUPPORT_DRAW_PIPELINE_H
#define TESTS_SUPPORT_DRAW_PIPELINE_H

#include "tests/support/scenario.h"

/* Each of these adds a whole graph, with its outputs, to an empty scenario. */

/* Chains and siblings of pools of any type, with maps, broadcast operands and concats. */
void add_sliding_graph(scenario *s);

/* Averages of dequantized bytes, whose scales may be huge, tiny or no number at all. */
void add_quantized_averages(scenario *s);

/* Averages whose sums leave f32's range, and the nodes that read them. */
void add_overflowing_sums(scenario *s);

/* A max pool with indices in any format, and perhaps the backward pool that reads them. */
void add_graph_with_indices(scenario *s);

/* Backward pools in a chain or side by side, with maps and forward pools around them. */
void add_backward_graph(scenario *s);

/* One of those. */
void add_pipeline_graph(scenario *s);

/* Draws layouts, and options that keep fusion on and often make the rings small. */
void draw_pipeline_variant(scenario *s, tp_layout usual);

size_t draw_pipeline_tile_bytes(random_source *source);

#endif
