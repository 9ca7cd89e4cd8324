/* Decides which nodes share a stage. A group is a set of nodes that will become one stage. The
 * choice depends on the graph and the options alone, never on threads or caches. */
#ifndef TILEPOOL_PLAN_FUSION_H
#define TILEPOOL_PLAN_FUSION_H

#include "src/plan/assemble.h"
#include "src/plan/working_set.h"

/* A node's place among the groups. */
typedef struct {
    int leader;      /* its group's first node; TPI_NONE for a node that needs no stage */
    int next;        /* its group's next node, or TPI_NONE */
    int last_reader; /* of its value so far */
    int whole_level; /* for a concat's node: the level by which all parts up to it are written */
    /* These describe the whole group, and count only in its leader. */
    int size; /* of its nodes, each of which has at least 1 */
    bool has_window;
    int level;
    int reader;  /* a node of the one other group that reads it, TPI_NONE, or TPI_FIXED_LEVEL */
    double cost; /* 0 until it is estimated */
} tpi_membership;

/* Memory in which a group is assembled as a stage, to estimate its cost. */
typedef struct {
    tpi_assembler assembler;
    tpi_stage stage;
    tpi_tiler_memory tiler;
} tpi_draft;

enum { TPI_MAX_STAGE_NODES = 384 };

/* In place of a reader, this says that the group may not move to a higher level. */
enum { TPI_FIXED_LEVEL = TPI_NONE - 1 };

/* Fills in one membership for each node, and the boundaries of the plan's values. A group reads
 * only groups of lower levels. */
void tpi_group_nodes(tp_plan *plan, tpi_draft *draft, tpi_membership *memberships);

#endif
