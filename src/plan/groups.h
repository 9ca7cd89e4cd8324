/* Decides which nodes share a stage. The choice depends on the graph and the options alone, never
 * on threads or caches. */
#ifndef TILEPOOL_PLAN_GROUPS_H
#define TILEPOOL_PLAN_GROUPS_H

#include "src/plan/assemble.h"

/* What a node knows of its group. The group's own fields are those of its first node. */
typedef struct {
    int leader; /* the group's first node; TPI_NONE for a node that needs no stage */
    int next;   /* the group's following node */
    int count, level;
    int reader;      /* a node of the one other group that reads it, TPI_NONE, or TPI_FIXED_LEVEL */
    double effort;   /* 0 until it is weighed */
    int last_reader; /* of this node's value */
    int whole_level; /* of a concat's node: by which all parts up to it are written */
} tpi_grouping;

/* Room to try a stage in. */
typedef struct {
    tpi_assembler assembler;
    tpi_stage stage;
    tpi_box *boxes; /* one for each of the plan's nodes */
} tpi_draft;

enum { TPI_MOST_STAGE_NODES = 64, TPI_FIXED_LEVEL = TPI_NONE - 1 };

/* Fills in one grouping for each node, and the reasons for the boundaries. A group reads only
 * groups of lower levels. */
void tpi_group_nodes(tp_plan *plan, tpi_draft *draft, tpi_grouping *groupings);

#endif
