#include "src/plan/assemble.h"

#include "src/plan/pipelines.h"
#include "src/plan/storage.h"

static tpi_visited *visit(const tpi_assembler *self, int node) {
    tpi_visited *seen = &self->visited[node];
    if (seen->epoch != self->epoch) *seen = (tpi_visited){self->epoch, TPI_NONE, 0, false};
    return seen;
}

static int add_slot(const tpi_assembler *self, tpi_stage *stage, int node,
                    const tpi_storage *storage) {
    stage->slots[stage->slot_count] = (tpi_slot){.node = node,
                                                 .storage = *storage,
                                                 .tensor = self->plan->nodes.at[node].tensor,
                                                 .producer = TPI_NONE,
                                                 .call = TPI_NONE};
    return visit(self, node)->slot = stage->slot_count++;
}

static bool has_dense_planes(const tpi_tensor *memory) {
    const int64_t *dims = memory->dims;
    int64_t row;
    return tpi_mul(dims[TPI_W], memory->strides[TPI_W], &row) &&
           (dims[TPI_H] == 1 || memory->strides[TPI_H] == row) &&
           (dims[TPI_D] == 1 || memory->strides[TPI_D] == tpi_mul_saturated(row, dims[TPI_H]));
}

static int add_result(const tpi_assembler *self, tpi_stage *stage, int n) {
    const tpi_node *node = &self->plan->nodes.at[n];
    const tpi_value *value = &self->plan->values[n];
    const bool stores = tpi_node_is_store(node);
    const int reads = visit(self, n)->reads, index = add_slot(self, stage, n, &value->storage);
    tpi_slot *slot = &stage->slots[index];
    slot->sink = stores || value->is_part || reads < value->reads;
    if (!slot->sink) slot->storage.space = TPI_IN_SCRATCH;
    if (stores) slot->tensor = self->plan->nodes.at[node->operands[0]].tensor;
    return index;
}

static void add_step(const tpi_assembler *self, tpi_stage *stage, int n,
                     const int operands[TPI_OPERANDS]) {
    tpi_step *step = &stage->steps[stage->step_count];
    step->node = &self->plan->nodes.at[n];
    step->lowering = NULL;
    step->pipeline = NULL;
    step->joins_previous = false;
    for (int i = 0; i < TPI_OPERANDS; i++) step->operands[i] = operands[i];
    step->result = add_result(self, stage, n);
    step->indices =
        tpi_has_indices(&self->plan->nodes, n) ? add_result(self, stage, n + 1) : TPI_NONE;
    stage->step_count++;
}

/* A view of a value that is stored already needs no step: its slot lies in that memory. */
static bool add_view(const tpi_assembler *self, tpi_stage *stage, int n) {
    const tpi_node *node = &self->plan->nodes.at[n];
    tpi_storage storage;
    if (!tpi_node_is(node, TPI_ROLE_VIEW) || visit(self, node->operands[0])->is_member ||
        !tpi_plan_runs(self->plan, TP_PASS_VIEWS) ||
        !tpi_storage_within(&self->plan->values[node->operands[0]].storage, node->op.origin,
                            &node->tensor, &storage)) {
        return false;
    }
    (void)add_slot(self, stage, n, &storage);
    return true;
}

/* Gives the value a slot if it has none, with the steps of any rematerialized nodes that lead to
 * it. */
static int slot_of(const tpi_assembler *self, tpi_stage *stage, int value) {
    const tpi_node *nodes = self->plan->nodes.at;
    int waiting[TPI_MAX_REMATERIALIZED], count = 0, n = value;
    for (; visit(self, n)->slot == TPI_NONE && !add_view(self, stage, n);
         n = nodes[n].operands[0]) {
        if (!nodes[n].rematerialized) {
            (void)add_slot(self, stage, n, &self->plan->values[n].storage);
            break;
        }
        waiting[count++] = n;
    }
    while (count-- > 0) {
        int operands[TPI_OPERANDS] = {visit(self, nodes[waiting[count]].operands[0])->slot};
        for (int i = 1; i < TPI_OPERANDS; i++) operands[i] = TPI_NONE;
        add_step(self, stage, waiting[count], operands);
    }
    return visit(self, value)->slot;
}

static void count_reads(const tpi_assembler *self, const int *members, int count) {
    const tpi_nodes *nodes = &self->plan->nodes;
    for (int m = 0; m < count; m++) {
        const tpi_node *node = &nodes->at[members[m]];
        visit(self, members[m])->is_member = true;
        for (int i = 0; i < TPI_OPERANDS; i++) {
            if (tpi_node_reads(node, i))
                visit(self, tpi_producer_of(nodes, node->operands[i]))->reads++;
        }
    }
}

void tpi_assemble(tpi_assembler *assembler, const int *members, int count, tpi_stage *stage) {
    assembler->epoch++;
    stage->step_count = stage->slot_count = 0;
    count_reads(assembler, members, count);
    for (int m = 0; m < count; m++) {
        const tpi_node *node = &assembler->plan->nodes.at[members[m]];
        if (tpi_node_is(node, TPI_ROLE_SECOND_RESULT)) continue;
        int operands[TPI_OPERANDS];
        for (int i = 0; i < TPI_OPERANDS; i++)
            operands[i] =
                tpi_node_reads(node, i) ? slot_of(assembler, stage, node->operands[i]) : TPI_NONE;
        add_step(assembler, stage, members[m], operands);
    }
    tpi_form_pipelines(assembler->plan, stage);
    /* The order in which a reader sums a plane depends on the plane's gaps, and it must not depend
     * on which tiles spill. */
    for (tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++)
        slot->always_spills =
            slot->sink && slot->reads > 0 && !has_dense_planes(&slot->storage.tensor);
}
