/* Nodes come in order. Each starts a group one level above the groups that it reads. It then tries
 * to merge with those, and with the last group that read the same value. Groups of one level may
 * always merge, and a group may rise to the level of the only group that reads it, so no cycle can
 * form. */
#include "src/plan/fusion.h"

#include "src/plan/storage.h"
#include "src/plan/tiling.h"

/* A window takes this much of a stage's room, since the rings of a long chain outgrow the cache. */
enum { WINDOW_SIZE = 5 };

/* Maps alone make one loop. A longer one saves little traffic, and spills more registers. */
enum { MAX_SIZE_WITHOUT_WINDOW = 64 };

enum { BEFORE_ALL = -1 }; /* the level of an input */

/* The groups that would merge. */
typedef struct {
    int count;
    int leaders[1 + TPI_OPERANDS];
} proposal;

typedef struct {
    tp_plan *plan;
    tpi_draft *draft;
    tpi_membership *at;
} grouper;

static tpi_membership *group_of(const grouper *self, int node) {
    return self->at[node].leader == TPI_NONE ? NULL : &self->at[self->at[node].leader];
}

/* A concat is whole once all of its parts are, so it keeps a level of its own. */
static int level_of(const grouper *self, int node) {
    const tpi_membership *group = group_of(self, node);
    if (tpi_node_is(&self->plan->nodes.at[node], TPI_ROLE_PART)) return self->at[node].whole_level;
    return group ? group->level : BEFORE_ALL;
}

static void propose(proposal *merger, int leader) {
    for (int i = 0; i < merger->count; i++)
        if (merger->leaders[i] == leader) return;
    merger->leaders[merger->count++] = leader;
}

/* Lists the nodes of all these groups in ascending order, and returns how many there are. */
static int list_members(const grouper *self, proposal heads, int *members) {
    for (int count = 0;; count++) {
        int *first = NULL;
        for (int *head = heads.leaders; head != heads.leaders + heads.count; head++)
            if (*head != TPI_NONE && (!first || *head < *first)) first = head;
        if (!first) return count;
        members[count] = *first;
        *first = self->at[*first].next;
    }
}

static double estimate_cost(const grouper *self, const proposal *groups) {
    int members[TPI_MAX_STAGE_NODES + 1];
    tpi_assemble(&self->draft->assembler, members, list_members(self, *groups, members),
                 &self->draft->stage);
    return tpi_stage_cost(&self->draft->stage, &self->draft->tiler);
}

static void add_reader(const grouper *self, tpi_membership *group, int reader) {
    if (reader == TPI_NONE || (reader >= 0 && group_of(self, reader) == group)) return;
    const bool same = group->reader >= 0 && reader >= 0 &&
                      group_of(self, group->reader) == group_of(self, reader);
    group->reader = group->reader == TPI_NONE || same ? reader : TPI_FIXED_LEVEL;
}

static bool may_rise_into(const grouper *self, const tpi_membership *lower,
                          const tpi_membership *higher) {
    return lower->reader == TPI_NONE ||
           (lower->reader >= 0 && group_of(self, lower->reader) == higher);
}

static int size_of(const grouper *self, const proposal *groups) {
    int size = 0;
    for (int i = 0; i < groups->count; i++) size += self->at[groups->leaders[i]].size;
    return size;
}

static bool has_window(const grouper *self, const proposal *groups) {
    bool found = false;
    for (int i = 0; i < groups->count; i++) found |= self->at[groups->leaders[i]].has_window;
    return found;
}

static void merge(const grouper *self, const proposal *groups, int level, double cost) {
    int members[TPI_MAX_STAGE_NODES + 1] = {0};
    const int count = list_members(self, *groups, members), size = size_of(self, groups);
    int readers[1 + TPI_OPERANDS];
    for (int i = 0; i < groups->count; i++) readers[i] = self->at[groups->leaders[i]].reader;
    for (int m = 0; m < count; m++) {
        self->at[members[m]].leader = members[0];
        self->at[members[m]].next = m + 1 < count ? members[m + 1] : TPI_NONE;
    }
    tpi_membership *group = &self->at[members[0]];
    group->has_window = has_window(self, groups);
    group->size = size, group->level = level, group->cost = cost, group->reader = TPI_NONE;
    for (int i = 0; i < groups->count; i++) add_reader(self, group, readers[i]);
}

static bool fits_a_stage(const grouper *self, const proposal *groups) {
    return size_of(self, groups) <=
           (has_window(self, groups) ? TPI_MAX_STAGE_NODES : MAX_SIZE_WITHOUT_WINDOW);
}

/* Returns TPI_NO_BOUNDARY if it merged the groups, and else the reason why not. */
static tpi_boundary merge_if_cheaper(const grouper *self, const proposal *groups, int level) {
    if (!fits_a_stage(self, groups)) return TPI_STAGE_IS_FULL;
    double apart = 0;
    for (int i = 0; i < groups->count; i++) {
        tpi_membership *group = &self->at[groups->leaders[i]];
        if (group->cost == 0)
            group->cost = estimate_cost(self, &(proposal){1, {groups->leaders[i]}});
        apart += group->cost;
    }
    const double together = estimate_cost(self, groups);
    if (!(together <= apart)) return TPI_COSTS_MORE;
    merge(self, groups, level, together);
    return TPI_NO_BOUNDARY;
}

static bool finishes_operand(const tpi_nodes *nodes, const tpi_node *node) {
    return node->kind->finishes_operand &&
           node->kind->finishes_operand(node, &nodes->at[node->operands[0]]);
}

/* An operand as its reader meets it. */
typedef struct {
    int producer;
    bool same_place;      /* each element is read at the place where it is computed */
    tpi_boundary barrier; /* a reason to part the two whatever the cost */
} edge;

static edge edge_to(const grouper *self, const tpi_node *node, int which) {
    const tpi_nodes *nodes = &self->plan->nodes;
    const tpi_tensor *read = &nodes->at[node->operands[which]].tensor;
    const int nearest = tpi_producer_of(nodes, node->operands[which]);
    edge operand = {.producer = tpi_aliased_node(self->plan, nearest)};
    const tpi_node *producer = &nodes->at[operand.producer];
    operand.same_place = node->kind->operands[which].always_fuses &&
                         tpi_same_dims(read, &producer->tensor) &&
                         (tpi_node_is_store(node) || node->kind->gives_partials ||
                          tpi_same_dims(read, &node->tensor));
    if (tpi_node_is(producer, TPI_ROLE_PART)) {
        operand.barrier = TPI_WHOLE_CONCAT;
    } else if (operand.producer != nearest) {
        operand.barrier = TPI_ACROSS_AXES;
    } else if (producer->kind->gives_partials) {
        operand.barrier = TPI_ACROSS_CHUNKS;
    } else if (node->kind->wraps && node->kind->wraps(node)) {
        operand.barrier = TPI_AROUND_AXIS;
    } else if (self->plan->options.no_fusion &&
               !(operand.same_place && finishes_operand(nodes, node))) {
        operand.barrier = TPI_FUSION_IS_OFF;
    } else if (producer->tensor.dims[TPI_N] >
               (node->kind->operands[which].spans_images
                    ? 1
                    : tpi_min(read->dims[TPI_N], node->tensor.dims[TPI_N]))) {
        operand.barrier = TPI_ACROSS_IMAGES;
    }
    return operand;
}

/* The operands of a node that some stage computes. */
typedef struct {
    int count;
    int top; /* the highest level among them */
    edge at[TPI_OPERANDS];
} edges;

static edges edges_of(const grouper *self, const tpi_node *node) {
    edges operands = {.top = BEFORE_ALL};
    for (int i = 0; i < TPI_OPERANDS; i++) {
        if (!tpi_node_reads(node, i)) continue;
        const edge operand = edge_to(self, node, i);
        const int level = level_of(self, operand.producer);
        if (level == BEFORE_ALL) continue;
        operands.at[operands.count++] = operand;
        operands.top = (int)tpi_max(operands.top, level);
    }
    return operands;
}

/* Tries to merge node n with all the groups that it reads at the highest level. If that is one
 * group, read at the same places, the merge needs no estimate. */
static tpi_boundary join_top(const grouper *self, int n, const edges *operands) {
    proposal groups = {1, {n}};
    bool same_place = true;
    for (const edge *operand = operands->at; operand != operands->at + operands->count; operand++) {
        if (level_of(self, operand->producer) != operands->top) continue;
        if (operand->barrier) return TPI_MUST_WAIT;
        propose(&groups, self->at[operand->producer].leader);
        same_place &= operand->same_place;
    }
    if (!same_place || groups.count > 2 || !fits_a_stage(self, &groups))
        return merge_if_cheaper(self, &groups, operands->top);
    merge(self, &groups, operands->top, 0);
    return TPI_NO_BOUNDARY;
}

static bool may_rise(const grouper *self, const edges *operands, int leader, int own) {
    bool free = may_rise_into(self, &self->at[leader], &self->at[own]);
    for (const edge *operand = operands->at; operand != operands->at + operands->count; operand++)
        free &= !operand->barrier || self->at[operand->producer].leader != leader;
    return free;
}

static void join_operands(const grouper *self, int n, const edges *operands) {
    const tpi_boundary with_top = operands->count ? join_top(self, n, operands) : TPI_NO_BOUNDARY;
    for (const edge *operand = operands->at; operand != operands->at + operands->count; operand++) {
        const int leader = self->at[operand->producer].leader, own = self->at[n].leader;
        if (leader == own) continue;
        tpi_boundary why = operand->barrier;
        if (!why && may_rise(self, operands, leader, own) &&
            (operands->count > 1 || with_top == TPI_MUST_WAIT)) {
            why = merge_if_cheaper(self, &(proposal){2, {own, leader}}, self->at[own].level);
        } else if (!why) {
            why = with_top && level_of(self, operand->producer) == operands->top ? with_top
                                                                                 : TPI_MUST_WAIT;
        }
        if (!why) continue;
        if (leader != TPI_NONE)
            add_reader(self, &self->at[leader], operand->barrier ? TPI_FIXED_LEVEL : n);
        if (!self->plan->values[operand->producer].boundary)
            self->plan->values[operand->producer].boundary = why;
    }
}

/* Tries to merge with the last group that read the same value, so that memory is read once. An
 * operand that broadcasts is too small to be worth that. */
static void join_sibling(const grouper *self, int n, int which) {
    const tpi_nodes *nodes = &self->plan->nodes;
    const tpi_node *node = &nodes->at[n];
    const int producer = tpi_producer_of(nodes, node->operands[which]);
    const bool whole = node->kind->has_window ? which == 0
                       : node->kind->is_elementwise
                           ? tpi_same_dims(&nodes->at[node->operands[which]].tensor, &node->tensor)
                           : true;
    if (!whole || tpi_node_is(&nodes->at[producer], TPI_ROLE_CONSTANT)) return;
    const int sibling = self->at[producer].last_reader;
    self->at[producer].last_reader = n;
    if (sibling == TPI_NONE || self->at[sibling].leader == self->at[n].leader) return;
    const tpi_membership *own = group_of(self, n), *other = group_of(self, sibling);
    if (own->level < other->level ? !may_rise_into(self, own, other)
                                  : own->level > other->level && !may_rise_into(self, other, own))
        return;
    (void)merge_if_cheaper(self, &(proposal){2, {self->at[n].leader, self->at[sibling].leader}},
                           (int)tpi_max(own->level, other->level));
}

static void group_node(const grouper *self, int n) {
    const tpi_node *node = &self->plan->nodes.at[n];
    const edges operands = edges_of(self, node);
    const bool has_indices = tpi_has_indices(&self->plan->nodes, n);
    tpi_membership *own = &self->at[n];
    own->leader = n, own->level = operands.top + 1, own->has_window = node->kind->has_window;
    own->size = own->has_window ? WINDOW_SIZE : 1 + has_indices;
    if (has_indices) own->next = n + 1, own[1].leader = n;
    join_operands(self, n, &operands);
    for (int i = 0; i < TPI_OPERANDS && !self->plan->options.no_fusion; i++) {
        if (tpi_node_reads(node, i)) join_sibling(self, n, i);
    }
}

/* The group that writes a part may rise no further, since the concat's readers count on it. */
static void record_part(const grouper *self, int n) {
    const tpi_node *node = &self->plan->nodes.at[n];
    const int writer = self->plan->values[n].in_place ? node->operands[0] : n;
    tpi_membership *group = group_of(self, writer);
    if (group) group->reader = TPI_FIXED_LEVEL;
    int level = writer == n ? group_of(self, n)->level : level_of(self, writer);
    if (node->operands[1] != TPI_NONE)
        level = (int)tpi_max(level, level_of(self, node->operands[1]));
    self->at[n].whole_level = level;
}

void tpi_group_nodes(tp_plan *plan, tpi_draft *draft, tpi_membership *memberships) {
    const grouper self = {plan, draft, memberships};
    for (int n = 0; n < plan->nodes.count; n++)
        memberships[n] = (tpi_membership){
            .leader = TPI_NONE, .next = TPI_NONE, .reader = TPI_NONE, .last_reader = TPI_NONE};
    for (int n = 0; n < plan->nodes.count; n++) {
        const tpi_node *node = &plan->nodes.at[n];
        if (tpi_needs_stage(plan, n) && !tpi_node_is(node, TPI_ROLE_SECOND_RESULT))
            group_node(&self, n);
        if (tpi_node_is(node, TPI_ROLE_PART)) record_part(&self, n);
    }
}
