/* Nodes come in order. Each starts a group above those that it reads, and then tries to merge
 * with them, and with the last group that read the same memory. Groups of one level may always
 * merge, and one may rise into the only group that reads it, so no cycle can form. */
#include "src/plan/groups.h"

#include "src/plan/homes.h"
#include "src/plan/tiling.h"

enum { BEFORE_ALL = -1 }; /* the level of an input */

/* The groups that would merge. */
typedef struct {
    int count;
    int leaders[1 + TPI_OPERANDS];
} proposal;

typedef struct {
    tp_plan *plan;
    tpi_draft *draft;
    tpi_grouping *at;
} grouper;

static tpi_grouping *group_of(const grouper *self, int node) {
    return self->at[node].leader == TPI_NONE ? NULL : &self->at[self->at[node].leader];
}

/* A concat is whole once all of its parts are, so it keeps a level of its own. */
static int level_of(const grouper *self, int node) {
    const tpi_grouping *group = group_of(self, node);
    if (self->plan->nodes.at[node].kind == TPI_NODE_CONCAT) return self->at[node].whole_level;
    return group ? group->level : BEFORE_ALL;
}

static void propose(proposal *merger, int leader) {
    for (int i = 0; i < merger->count; i++)
        if (merger->leaders[i] == leader) return;
    merger->leaders[merger->count++] = leader;
}

/* In ascending order; returns how many. */
static int list_members(const grouper *self, proposal heads, int *members) {
    for (int count = 0;; count++) {
        int *least = NULL;
        for (int *head = heads.leaders; head != heads.leaders + heads.count; head++)
            if (*head != TPI_NONE && (!least || *head < *least)) least = head;
        if (!least) return count;
        members[count] = *least;
        *least = self->at[*least].next;
    }
}

static double weigh(const grouper *self, const proposal *groups) {
    int members[TPI_MOST_STAGE_NODES + 1];
    tpi_assemble(&self->draft->assembler, members, list_members(self, *groups, members),
                 &self->draft->stage);
    return tpi_stage_effort(&self->draft->stage, self->draft->boxes);
}

static void note_reader(const grouper *self, tpi_grouping *group, int reader) {
    if (reader == TPI_NONE || (reader >= 0 && group_of(self, reader) == group)) return;
    const bool same = group->reader >= 0 && reader >= 0 &&
                      group_of(self, group->reader) == group_of(self, reader);
    group->reader = group->reader == TPI_NONE || same ? reader : TPI_FIXED_LEVEL;
}

static bool may_rise_into(const grouper *self, const tpi_grouping *lower,
                          const tpi_grouping *higher) {
    return lower->reader == TPI_NONE ||
           (lower->reader >= 0 && group_of(self, lower->reader) == higher);
}

static void merge(const grouper *self, const proposal *groups, int level, double effort) {
    int members[TPI_MOST_STAGE_NODES + 1];
    const int count = list_members(self, *groups, members);
    int readers[1 + TPI_OPERANDS];
    for (int i = 0; i < groups->count; i++) readers[i] = self->at[groups->leaders[i]].reader;
    for (int m = 0; m < count; m++) {
        self->at[members[m]].leader = members[0];
        self->at[members[m]].next = m + 1 < count ? members[m + 1] : TPI_NONE;
    }
    tpi_grouping *group = &self->at[members[0]];
    group->count = count, group->level = level, group->effort = effort, group->reader = TPI_NONE;
    for (int i = 0; i < groups->count; i++) note_reader(self, group, readers[i]);
}

static bool fits_a_stage(const grouper *self, const proposal *groups) {
    int count = 0;
    for (int i = 0; i < groups->count; i++) count += self->at[groups->leaders[i]].count;
    return count <= TPI_MOST_STAGE_NODES;
}

/* Returns why not, if it does not. */
static tpi_boundary merge_if_cheaper(const grouper *self, const proposal *groups, int level) {
    if (!fits_a_stage(self, groups)) return TPI_STAGE_IS_FULL;
    double apart = 0;
    for (int i = 0; i < groups->count; i++) {
        tpi_grouping *group = &self->at[groups->leaders[i]];
        if (group->effort == 0) group->effort = weigh(self, &(proposal){1, {groups->leaders[i]}});
        apart += group->effort;
    }
    const double together = weigh(self, groups);
    if (!(together <= apart)) return TPI_COSTS_MORE;
    merge(self, groups, level, together);
    return TPI_NO_BOUNDARY;
}

/* What the builder or a pass added to finish its operand's value. */
static bool finishes_operand(const tpi_nodes *nodes, const tpi_node *node) {
    if (node->kind == TPI_NODE_MAP)
        return (node->map.kind == TPI_MAP_CONVERT || node->map.kind == TPI_MAP_REKEY) &&
               node->number == nodes->at[node->operands[0]].number;
    return node->kind == TPI_NODE_REORDER || node->kind == TPI_NODE_FLAT_INDICES ||
           node->kind == TPI_NODE_OUTPUT;
}

/* An operand as its reader meets it. */
typedef struct {
    int origin;
    bool same_place;      /* each element is read where it is made */
    tpi_boundary barrier; /* that no weighing can lift */
} edge;

static edge edge_to(const grouper *self, const tpi_node *node, int which) {
    const tpi_nodes *nodes = &self->plan->nodes;
    const tpi_tensor *read = &nodes->at[node->operands[which]].tensor;
    edge way = {.origin = tpi_origin_of(nodes, node->operands[which])};
    const tpi_node *origin = &nodes->at[way.origin];
    way.same_place = tpi_same_dims(read, &origin->tensor) && !tpi_node_has_window(node) &&
                     node->kind != TPI_NODE_PICK &&
                     !(tpi_node_repairs(node) && which != TPI_LP_FAST) &&
                     (node->kind == TPI_NODE_CONCAT || tpi_same_dims(read, &node->tensor));
    if (origin->kind == TPI_NODE_CONCAT) {
        way.barrier = TPI_WHOLE_CONCAT;
    } else if (self->plan->options.no_fusion &&
               !(way.same_place && finishes_operand(nodes, node))) {
        way.barrier = TPI_AS_ASKED;
    } else if (origin->tensor.dims[TPI_N] > tpi_min(read->dims[TPI_N], node->tensor.dims[TPI_N])) {
        way.barrier = TPI_ACROSS_IMAGES;
    }
    return way;
}

/* The operands of a node that other nodes make. */
typedef struct {
    int count, top; /* the highest level among them */
    edge at[TPI_OPERANDS];
} edges;

static edges edges_of(const grouper *self, const tpi_node *node) {
    edges ways = {.top = BEFORE_ALL};
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (!tpi_node_reads(node, i)) continue;
        const edge way = edge_to(self, node, i);
        const int level = level_of(self, way.origin);
        if (level == BEFORE_ALL) continue;
        ways.at[ways.count++] = way;
        ways.top = (int)tpi_max(ways.top, level);
    }
    return ways;
}

/* An elementwise node joins the one group that it follows without being weighed. */
static tpi_boundary join_top(const grouper *self, int n, const edges *ways) {
    proposal groups = {1, {n}};
    bool same_place = true;
    for (const edge *way = ways->at; way != ways->at + ways->count; way++) {
        if (level_of(self, way->origin) != ways->top) continue;
        if (way->barrier) return TPI_MUST_WAIT;
        propose(&groups, self->at[way->origin].leader);
        same_place &= way->same_place;
    }
    if (!same_place || groups.count > 2 || !fits_a_stage(self, &groups))
        return merge_if_cheaper(self, &groups, ways->top);
    merge(self, &groups, ways->top, 0);
    return TPI_NO_BOUNDARY;
}

static bool may_rise(const grouper *self, const edges *ways, int leader, int own) {
    bool free = may_rise_into(self, &self->at[leader], &self->at[own]);
    for (const edge *way = ways->at; way != ways->at + ways->count; way++)
        free &= !way->barrier || self->at[way->origin].leader != leader;
    return free;
}

static void join_operands(const grouper *self, int n, const edges *ways) {
    const tpi_boundary with_top = ways->count ? join_top(self, n, ways) : TPI_NO_BOUNDARY;
    for (const edge *way = ways->at; way != ways->at + ways->count; way++) {
        const int leader = self->at[way->origin].leader, own = self->at[n].leader;
        if (leader == own) continue;
        tpi_boundary why = way->barrier;
        if (!why && may_rise(self, ways, leader, own) &&
            (ways->count > 1 || with_top == TPI_MUST_WAIT)) {
            why = merge_if_cheaper(self, &(proposal){2, {own, leader}}, self->at[own].level);
        } else if (!why) {
            why = with_top && level_of(self, way->origin) == ways->top ? with_top : TPI_MUST_WAIT;
        }
        if (!why) continue;
        if (leader != TPI_NONE)
            note_reader(self, &self->at[leader], way->barrier ? TPI_FIXED_LEVEL : n);
        if (!self->plan->values[way->origin].boundary)
            self->plan->values[way->origin].boundary = why;
    }
}

/* An operand that broadcasts is too small to be worth sharing. */
static void join_sibling(const grouper *self, int n, int which) {
    const tpi_nodes *nodes = &self->plan->nodes;
    const tpi_node *node = &nodes->at[n];
    const int origin = tpi_origin_of(nodes, node->operands[which]);
    const bool whole = tpi_node_has_window(node) ? which == 0
                       : tpi_node_is_map(node)
                           ? tpi_same_dims(&nodes->at[node->operands[which]].tensor, &node->tensor)
                           : true;
    if (!whole || nodes->at[origin].kind == TPI_NODE_CONSTANT) return;
    const int sibling = self->at[origin].last_reader;
    self->at[origin].last_reader = n;
    if (sibling == TPI_NONE || self->at[sibling].leader == self->at[n].leader) return;
    const tpi_grouping *own = group_of(self, n), *other = group_of(self, sibling);
    if (own->level < other->level ? !may_rise_into(self, own, other)
                                  : own->level > other->level && !may_rise_into(self, other, own))
        return;
    (void)merge_if_cheaper(self, &(proposal){2, {self->at[n].leader, self->at[sibling].leader}},
                           (int)tpi_max(own->level, other->level));
}

static void group_node(const grouper *self, int n) {
    const tpi_node *node = &self->plan->nodes.at[n];
    const edges ways = edges_of(self, node);
    const bool has_indices = tpi_has_indices(&self->plan->nodes, n);
    tpi_grouping *own = &self->at[n];
    own->leader = n, own->count = 1 + has_indices, own->level = ways.top + 1;
    if (has_indices) own->next = n + 1, own[1].leader = n;
    join_operands(self, n, &ways);
    for (int i = 0; i < TPI_OPERANDS && !self->plan->options.no_fusion; i++) {
        if (tpi_node_reads(node, i)) join_sibling(self, n, i);
    }
}

/* The group that writes a part may rise no further, since the concat's readers count on it. */
static void note_part(const grouper *self, int n) {
    const tpi_node *node = &self->plan->nodes.at[n];
    const int writer = self->plan->values[n].in_place ? node->operands[0] : n;
    tpi_grouping *group = group_of(self, writer);
    if (group) group->reader = TPI_FIXED_LEVEL;
    int level = writer == n ? group_of(self, n)->level : level_of(self, writer);
    if (node->operands[1] != TPI_NONE)
        level = (int)tpi_max(level, level_of(self, node->operands[1]));
    self->at[n].whole_level = level;
}

void tpi_group_nodes(tp_plan *plan, tpi_draft *draft, tpi_grouping *groupings) {
    const grouper self = {plan, draft, groupings};
    for (int n = 0; n < plan->nodes.count; n++)
        groupings[n] = (tpi_grouping){
            .leader = TPI_NONE, .next = TPI_NONE, .reader = TPI_NONE, .last_reader = TPI_NONE};
    for (int n = 0; n < plan->nodes.count; n++) {
        const tpi_node_kind kind = plan->nodes.at[n].kind;
        if (tpi_needs_stage(plan, n) && kind != TPI_NODE_INDICES) group_node(&self, n);
        if (kind == TPI_NODE_CONCAT) note_part(&self, n);
    }
}
