#include "src/plan/cache_policy.h"

#include <stdlib.h>

/* Each policy pays once a stage touches this share of the last cache. The shares are below one
 * because others use that cache too, a store that misses also reads its line, and a pipeline
 * leaves memory idle while it works on its rings. */
static const double nontemporal_share = 1.0 / 4, prefetch_share = 1.0 / 16;
static const double nontemporal_share_if_fast = 3.0 / 5;

/* An operand with less than this share of a stage's bytes broadcasts, and stays in the cache. */
static const double small_share = 1.0 / 64;

/* A caller who sizes the tiles has a cache of at most this many of them in mind. */
enum { TILES_IN_LAST_CACHE = 64 };

/* A core combines the writes to only a few lines at a time. */
enum { MAX_NONTEMPORAL_SINKS = 4 };

static int count_large_sinks(const tpi_stage *stage, double bytes) {
    int count = 0;
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++)
        count += slot->sink && (double)tpi_tensor_span(&slot->tensor) > bytes * small_share;
    return count;
}

static double last_cache_bytes(const tp_plan *plan) {
    const double known = (double)plan->device->cpu.caches.last_level_bytes;
    const double meant = (double)plan->options.tile_bytes * TILES_IN_LAST_CACHE;
    return meant > 0 && meant < known ? meant : known;
}

static bool is_read_slice(const tpi_node *node, const tpi_slot *slot) {
    return tpi_node_is(node, TPI_ROLE_VIEW) && !tpi_slot_is_computed(slot);
}

/* Whether it is a slice with the elements of another, but for a few places. Such are the taps of a
 * window, and only the one that is furthest ahead meets new memory. */
static bool follows_a_slice(const tp_plan *plan, const tpi_stage *stage, const tpi_slot *slot) {
    enum { MIN_PLACES_PER_SHIFT = 8 };
    const tpi_node *own = &plan->nodes.at[slot->node];
    if (!is_read_slice(own, slot)) return false;
    for (const tpi_slot *other = stage->slots; other != stage->slots + stage->slot_count; other++) {
        const tpi_node *theirs = &plan->nodes.at[other->node];
        bool follows = is_read_slice(theirs, other) && theirs->operands[0] == own->operands[0] &&
                       other->storage.offset > slot->storage.offset &&
                       tpi_same_dims(&own->tensor, &theirs->tensor);
        for (int axis = 0; follows && axis < TPI_AXES; axis++)
            follows = llabs(theirs->op.origin[axis] - own->op.origin[axis]) <=
                      own->tensor.dims[axis] / MIN_PLACES_PER_SHIFT;
        if (follows) return true;
    }
    return false;
}

static double stored_bytes(const tp_plan *plan, const tpi_stage *stage) {
    double bytes = 0;
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        if (!tpi_slot_in_memory(slot) || follows_a_slice(plan, stage, slot)) continue;
        bytes +=
            (double)tpi_tensor_elements(&slot->tensor) * (double)tpi_type_bytes(slot->tensor.type);
    }
    return bytes;
}

void tpi_choose_cache_policy(const tp_plan *plan, tpi_stage *stage) {
    const tpi_cpu *cpu = &plan->device->cpu;
    const double bytes = stored_bytes(plan, stage), share = bytes / last_cache_bytes(plan);
    /* The quirks describe the real caches, and not the one that tile_bytes implies. */
    const unsigned quirks = plan->options.tile_bytes ? 0 : cpu->quirks;
    const bool is_fast = quirks & TPI_QUIRK_FAST_LAST_CACHE;
    const bool is_nontemporal = count_large_sinks(stage, bytes) <= MAX_NONTEMPORAL_SINKS &&
                                share > (is_fast ? nontemporal_share_if_fast : nontemporal_share);
    for (tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        slot->is_prefetched = tpi_slot_in_memory(slot) && share > prefetch_share &&
                              !follows_a_slice(plan, stage, slot) &&
                              (double)tpi_tensor_span(&slot->storage.tensor) > bytes * small_share;
    }
    for (tpi_step *step = stage->steps; step != stage->steps + stage->step_count; step++) {
        tpi_slot *result = &stage->slots[step->result];
        result->nontemporal = is_nontemporal && result->sink;
        /* What is read again, or what a transpose would scatter, is made in scratch first. */
        result->always_spills |=
            result->nontemporal && (result->reads > 0 || step->node->kind->scatters_stores);
        step->nontemporal = result->nontemporal && !result->always_spills;
    }
}
