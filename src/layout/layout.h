/* The layout pass: picks the layout that each node works in, and adds the conversions. */
#ifndef TILEPOOL_LAYOUT_LAYOUT_H
#define TILEPOOL_LAYOUT_LAYOUT_H

#include "src/graph/node.h"
#include "src/kernels/target.h"

/* Afterwards every operand meets the tpi_layout_rule that its reader's kind has for it. The caller
 * frees `to` whatever the status. */
tp_status tpi_lay_out(const tpi_nodes *from, tp_layout_policy policy, tpi_target target,
                      tpi_nodes *to);

#endif
