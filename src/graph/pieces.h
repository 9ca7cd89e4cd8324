/* The gradient of a slice is a piece: it covers a box of the sliced value's gradient. Pieces that
 * do not overlap are joined into one layer, so that n slices of a value do not cost n copies of it.
 *
 *     pieces     aaa  bb cccc          layer 0    aaa00bb0cccc
 *                  dddd                layer 1    00dddd000000
 */
#ifndef TILEPOOL_GRAPH_PIECES_H
#define TILEPOOL_GRAPH_PIECES_H

#include "src/graph/graph.h"

typedef struct {
    tp_value value; /* f32 or f64, with the box's extents */
    tpi_box box;    /* never empty */
} tpi_piece;

/* Replaces the pieces with layers that have whole's dims and the same sum, and returns how many
 * there are. A failure stays in the graph. */
int tpi_join_pieces(const tpi_backprop *of, const tpi_tensor *whole, tpi_piece *pieces, int count);

#endif
