#include "src/plan/far.h"

/* The share of the last cache from which each pays. Others use that cache too, a store that misses
 * also reads its line, and a chain leaves memory idle for most of its time. */
static const double store_bypasses = 1.0 / 4, chain_fetches = 1.0 / 16;
static const double store_bypasses_fast_cache = 3.0 / 5;

/* A caller who sizes the tiles has a cache of at most this many of them in mind. */
enum { TILES_IN_LAST_CACHE = 64 };

static double last_cache_bytes(const tp_plan *plan) {
    const double known = (double)tpi_last_cache_bytes(&plan->device->info);
    const double meant = (double)plan->options.tile_bytes * TILES_IN_LAST_CACHE;
    return meant > 0 && meant < known ? meant : known;
}

static double stored_bytes(const tpi_stage *stage) {
    double bytes = 0;
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        if (!tpi_slot_in_memory(slot)) continue;
        bytes +=
            (double)tpi_tensor_elements(&slot->tensor) * (double)tpi_type_bytes(slot->tensor.type);
    }
    return bytes;
}

/* Only the first step that reads a value finds it in memory. */
static unsigned stored_operands(const tpi_stage *stage, const tpi_step *step) {
    unsigned stored = 0;
    for (int i = 0; i < TPI_OPERANDS && step->operands[i] != TPI_NONE; i++) {
        const tpi_slot *source = &stage->slots[step->operands[i]];
        if (!tpi_slot_is_made(source) && source->first_step == step - stage->steps)
            stored |= 1U << i;
    }
    return stored;
}

void tpi_mark_far_memory(const tp_plan *plan, tpi_stage *stage) {
    const tp_device_info *info = &plan->device->info;
    const double bytes = stored_bytes(stage), share = bytes / last_cache_bytes(plan);
    const bool is_fast = tpi_last_cache_is_fast() && !plan->options.tile_bytes;
    const bool outgrows_cores =
        bytes > (double)info->threads * (double)tpi_l2_bytes(info) || share > 1;
    const bool outgrows_last = share > (is_fast ? store_bypasses_fast_cache : store_bypasses);
    for (tpi_step *step = stage->steps; step != stage->steps + stage->step_count; step++) {
        const unsigned stored = stored_operands(stage, step);
        step->far_operands = share > chain_fetches ? stored : 0;
        tpi_slot *result = &stage->slots[step->result];
        step->is_far = outgrows_cores && ((stored & 1) || result->sink);
        step->starves = is_fast && share > 1 && (stored & 1);
        result->bypasses = outgrows_last && result->sink;
        /* What is read again, or what a transpose would scatter, is made in scratch first. */
        result->always_spills |=
            result->bypasses && (result->reads > 0 || step->node->kind == TPI_NODE_REORDER);
        step->bypasses = result->bypasses && !result->always_spills;
    }
}
