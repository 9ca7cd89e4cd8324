/* The tiler starts from one whole image and halves an axis at a time, while the tile is larger than
 * a budget. It goes through a few budgets, from the last cache down to a thread's share, and the
 * smaller the budget, the less a cut may add to the cost. */
#include "src/plan/tiling.h"

#include <math.h>

#include "src/base/alloc.h"
#include "src/graph/bounds.h"

enum {
    MAX_L2_BYTES = 2 << 20,       /* a larger L2 is shared between cores */
    LAST_CACHE_SHARE = 4 << 20,   /* the bytes of the last cache that a core may count on */
    MIN_TILE_BYTES = 48 << 10,    /* a smaller tile is not worth another thread */
    AMPLE_TILE_BYTES = 512 << 10, /* below this, starting a tile shows in the time */
    TILES_PER_THREAD = 4,         /* with this many, stealing can even out a stall */
    RINGS_IN_L2 = 4,              /* transient values take the rest */
    MAX_TILE_CYCLES = 1 << 28,    /* a cancelled run waits for the tiles that have started */
    MAX_TILES_PER_IMAGE = 1 << 20,
    MAX_PARTS = 1 << 12, /* of one axis, since compiling visits each */
    TYPICAL_THREADS = 4  /* for which fusion estimates its costs */
};

/* The cuts to one budget are free if together they cost at most this much, and so is any one cut
 * that costs next to nothing. */
static const double free_growth = 1.12, negligible_growth = 1.01;
/* A cut that only makes room in the cache must be cheaper than one that keeps a thread busy. */
static const double roomy_growth = 1.04;
/* Overflowing L2 costs less than repeating more work than this. */
static const double fitting_growth = 1.35;
/* Among many windows, most rings wait for those on a longer path, and no cut makes them fit. */
static const double deep_fitting_growth = 1.1;
enum { MAX_FITTING_WINDOWS = 12 };
/* Uneven parts alone make a tile up to this much longer than a thread's share of the work. */
static const double uneven_growth = 1.5;

/* Which field of a tile's working set a budget is for. */
typedef enum { ALL_BYTES, REUSED_BYTES, CUSTOM_WORK, CYCLES } measure;

typedef struct {
    const tpi_stage *stage;
    const tpi_tiler_memory *memory;
    tpi_tiling tiling;   /* so far */
    tpi_working_set now; /* of that tiling */
    double free_growth;  /* for the next budget */
    double free_cycles;  /* that free cuts may lead to */
    double max_cycles;   /* that forced cuts may lead to */
} cutter;

static int64_t max_parts(const tpi_tiling *tiling, int axis) {
    return tpi_clamp(tiling->dims[axis] / tiling->granules[axis], 1, MAX_PARTS);
}

static int64_t tiles_per_image(const tpi_tiling *tiling) {
    return tiling->parts[TPI_C] * tiling->parts[TPI_D] * tiling->parts[TPI_H] *
           tiling->parts[TPI_W];
}

/* Tiles hold whole blocks, and share no cache line of a pixel. Pipelines count on both. */
static void add_granules(tpi_tiling *tiling, const tpi_tensor *tensor, bool in_memory) {
    const bool pixels = tpi_tensor_has_places(tensor);
    const bool nspc = tensor->dims[TPI_C] > 1 && tpi_tensor_walks_as(tensor, TP_NSPC) &&
                      (pixels || tensor->layout == TP_NSPC);
    const int64_t granule =
        nspc ? TPI_CACHE_LINE / tpi_min(tpi_type_bytes(tensor->type), 4) : tensor->block;
    tiling->granules[TPI_C] = tpi_max(tiling->granules[TPI_C], granule);
    tiling->channels_last |= nspc && pixels && in_memory;
}

static int64_t min_columns(const tpi_stage *stage) {
    for (const tpi_step *step = stage->steps; step != stage->steps + stage->step_count; step++) {
        const bool stores = stage->slots[step->result].sink || step->indices != TPI_NONE;
        if (stores && !step->node->kind->gives_partials) return TPI_MIN_WIDTH;
    }
    return 1;
}

/* Each part of an axis that a step computes whole would repeat all of that step. */
static void keep_widened_axes(tpi_tiling *tiling, const tpi_node *node) {
    tpi_box corner = {.end = {1, 1, 1, 1, 1}};
    node->kind->widen_result(node, &corner);
    for (int axis = TPI_C; axis < TPI_AXES; axis++) {
        if (corner.end[axis] >= tiling->dims[axis])
            tiling->granules[axis] = tpi_max(tiling->granules[axis], tiling->dims[axis]);
    }
}

static tpi_tiling whole_image(const tpi_stage *stage) {
    tpi_tiling tiling = {.dims = {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX},
                         .granules = {1, 1, 1, 1, min_columns(stage)},
                         .parts = {1, 1, 1, 1, 1}};
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++) {
        add_granules(&tiling, &slot->tensor, false);
        if (tpi_slot_in_memory(slot)) add_granules(&tiling, &slot->storage.tensor, true);
        for (int axis = 0; slot->sink && axis < TPI_AXES; axis++)
            tiling.dims[axis] = tpi_min(tiling.dims[axis], slot->tensor.dims[axis]);
    }
    for (const tpi_step *step = stage->steps; step != stage->steps + stage->step_count; step++) {
        const tpi_node_kind *kind = step->node->kind;
        if (kind->needs_whole_planes && kind->needs_whole_planes(step->node)) {
            for (int axis = TPI_D; axis < TPI_AXES; axis++)
                tiling.granules[axis] = tiling.dims[axis];
        }
        if (kind->widen_result) keep_widened_axes(&tiling, step->node);
        if (!kind->has_window || step->node->tensor.layout != TP_NSPC) continue;
        int64_t size = tpi_min(tpi_type_bytes(stage->slots[step->operands[0]].tensor.type), 4);
        tiling.granules[TPI_C] = tpi_max(tiling.granules[TPI_C], TPI_CACHE_LINE / size);
    }
    return tiling;
}

static bool runs_at_once(const tpi_stage *stage) {
    bool at_once = true;
    for (int s = 1; s < stage->step_count; s++) at_once &= stage->steps[s].joins_previous;
    return at_once;
}

static bool is_deep(const tpi_stage *stage) {
    int windows = 0;
    for (const tpi_step *step = stage->steps; step != stage->steps + stage->step_count; step++)
        windows += step->in_pipeline && step->node->kind->has_window;
    return windows > MAX_FITTING_WINDOWS;
}

static cutter start_cutting(const tpi_stage *stage, const tpi_tiler_memory *memory) {
    const tpi_tiling whole = whole_image(stage);
    return (cutter){stage,       memory, whole,   tpi_estimate_working_set(stage, &whole, memory),
                    free_growth, 0,      INFINITY};
}

static int64_t size_of(const tpi_working_set *tile, measure by) {
    switch (by) {
    case ALL_BYTES: return tile->bytes;
    case REUSED_BYTES: return tile->reused_bytes;
    case CUSTOM_WORK: return tile->custom_work;
    case CYCLES: return tile->tile_cycles;
    }
    __builtin_unreachable();
}

/* Gives the most bytes that a tile should keep in the cache. */
static int64_t cache_limit(const tp_plan *plan) {
    size_t asked = plan->options.tile_bytes;
    if (asked) return asked > INT64_MAX ? INT64_MAX : (int64_t)asked;
    return tpi_min((int64_t)plan->device->cpu.caches.l2_bytes_per_thread, MAX_L2_BYTES);
}

/* Gives the tile size at which each thread gets a few tiles. It has some slack, since halos make
 * tiles larger than their share. */
static int64_t sharing_budget(int threads, int64_t all_bytes) {
    int64_t share = all_bytes / ((int64_t)threads * TILES_PER_THREAD);
    const int64_t min_bytes =
        tpi_clamp(tpi_mul_saturated(share, TILES_PER_THREAD + 1), MIN_TILE_BYTES, AMPLE_TILE_BYTES);
    return threads == 1 ? INT64_MAX : tpi_max(share + share / 4, min_bytes);
}

/* Doubles the parts of the outermost axis that is free to cut. If none is and it `must`, it takes
 * the cheapest. Returns whether it cut. */
static bool cut_once(cutter *self, measure by, bool must) {
    static const int planes_first[] = {TPI_C, TPI_D, TPI_H, TPI_W};
    static const int rows_first[] = {TPI_D, TPI_H, TPI_C, TPI_W};
    tpi_tiling *tiling = &self->tiling;
    const tpi_working_set whole = self->now;
    int best_axis = TPI_NONE;
    const double free_cycles = fmax(self->free_cycles, whole.cycles * negligible_growth);
    double min_cycles = must ? self->max_cycles : free_cycles;
    for (int i = 0; i < TPI_AXES - 1 && (best_axis == TPI_NONE || min_cycles > free_cycles); i++) {
        const int axis = (tiling->channels_last ? rows_first : planes_first)[i];
        const int64_t parts = tiling->parts[axis];
        if (parts == max_parts(tiling, axis)) continue;
        tiling->parts[axis] = tpi_min(2 * parts, max_parts(tiling, axis));
        const tpi_working_set cut = tpi_estimate_working_set(self->stage, tiling, self->memory);
        tiling->parts[axis] = parts;
        /* A cut that hardly shrinks the tile only repeats its halo. */
        if (size_of(&cut, by) > size_of(&whole, by) - size_of(&whole, by) / 16 ||
            !(cut.cycles < min_cycles))
            continue;
        best_axis = axis;
        min_cycles = cut.cycles;
        self->now = cut;
    }
    if (best_axis == TPI_NONE) return false;
    tiling->parts[best_axis] = tpi_min(2 * tiling->parts[best_axis], max_parts(tiling, best_axis));
    return true;
}

/* Cuts the image further until a tile is within the budget, and returns the images that fill it.
 * Once the image has `enough` tiles, only free cuts are made. */
static int64_t cut_to(cutter *self, measure by, int64_t budget, int64_t enough) {
    self->free_cycles = self->now.cycles * self->free_growth;
    const tpi_tiling *tiling = &self->tiling;
    int64_t max_tiles = tpi_min(MAX_TILES_PER_IMAGE, INT32_MAX / 2 / tiling->dims[TPI_N]);
    while (size_of(&self->now, by) > budget && tiles_per_image(tiling) < max_tiles &&
           cut_once(self, by, tiles_per_image(tiling) < enough)) {
    }
    const int64_t size = tpi_max(size_of(&self->now, by), 1);
    int64_t images = tiles_per_image(tiling) > 1 ? 1 : tpi_clamp(budget / size, 1, 1 << 10);
    return tpi_max(images, tpi_ceil_div(tiling->dims[TPI_N], INT32_MAX));
}

static void cut_to_fit(cutter *self, int64_t cache) {
    (void)cut_to(self, REUSED_BYTES, cache, INT64_MAX);
}

/* Cuts until each thread gets a few tiles, and returns the images that fill one. */
static int64_t cut_to_share(cutter *self, int threads, measure by, int64_t total) {
    if (total == 0) return INT64_MAX;
    return cut_to(self, by, sharing_budget(threads, total),
                  tpi_ceil_div(threads, self->tiling.dims[TPI_N]));
}

/* Gives the cycles for which other threads would wait for the custom ops of one tile. */
static double idle_cycles(const cutter *self, int64_t all_work) {
    const double longest = TYPICAL_THREADS * (double)self->now.custom_work;
    return tpi_memory_cycles(fmax(longest - uneven_growth * (double)all_work, 0), 0);
}

double tpi_stage_cost(const tpi_stage *stage, const tpi_tiler_memory *memory) {
    cutter self = start_cutting(stage, memory);
    const int64_t batch = self.tiling.dims[TPI_N];
    for (const tpi_slot *slot = stage->slots; slot != stage->slots + stage->slot_count; slot++)
        if (slot->sink && slot->tensor.dims[TPI_N] != batch) return INFINITY;
    const int64_t all_bytes = tpi_mul_saturated(self.now.bytes, batch);
    cut_to_fit(&self, TPI_TYPICAL_L2_BYTES);
    double cost = self.now.cycles;
    /* Custom ops force cuts that the cache does not, and those may repeat other work. */
    const int64_t all_work = tpi_custom_work(stage);
    (void)cut_to_share(&self, TYPICAL_THREADS, CUSTOM_WORK, all_work);
    cost = fmax(cost, self.now.cycles / free_growth);
    const double tiles = (double)tiles_per_image(&self.tiling);
    /* What overflows the cache goes to memory and back, and takes room there for each worker. */
    if (self.now.reused_bytes > TPI_TYPICAL_L2_BYTES)
        cost += tpi_memory_cycles(3 * tiles * (double)self.now.scratch_bytes, 0);
    double max_tiles = (double)batch;
    for (int axis = TPI_C; axis < TPI_AXES; axis++)
        max_tiles *= (double)max_parts(&self.tiling, axis);
    const double wanted = fmin(TYPICAL_THREADS, (double)all_bytes / TPI_TYPICAL_L2_BYTES);
    return cost * (double)batch * fmax(1, wanted / max_tiles) + idle_cycles(&self, all_work);
}

void tpi_tile_stage(const tp_plan *plan, tpi_stage *stage, const tpi_tiler_memory *memory) {
    cutter self = start_cutting(stage, memory);
    const int threads = plan->options.tile_bytes ? 1 : plan->device->info.threads;
    const int64_t batch = self.tiling.dims[TPI_N], limit = cache_limit(plan);
    /* Values that wait for a later step are safer in half of the cache, if that costs nothing. With
     * one kernel or one pipeline nothing waits, so only free cuts serve the cache. */
    const bool asked = plan->options.tile_bytes, at_once = runs_at_once(stage);
    const int64_t cache = asked || at_once ? limit : limit / 2;
    const int64_t all_bytes = tpi_mul_saturated(self.now.bytes, batch);
    if (asked) {
        (void)cut_to(&self, ALL_BYTES, limit, INT64_MAX);
    } else {
        if (at_once) self.max_cycles = self.now.cycles * fitting_growth;
        cut_to_fit(&self, tpi_max(4 * limit, LAST_CACHE_SHARE));
    }
    self.max_cycles = self.now.cycles * (is_deep(stage) ? deep_fitting_growth : fitting_growth);
    if (!at_once || stage->steps->in_pipeline)
        cut_to_fit(&self, at_once ? limit / RINGS_IN_L2 : limit);
    self.max_cycles = INFINITY;
    self.free_growth = roomy_growth;
    const int64_t max_images = cut_to(&self, ALL_BYTES, cache, 0);
    self.free_growth = free_growth;
    const tpi_tiling for_cache = self.tiling;
    int64_t images = tpi_min(max_images, cut_to_share(&self, threads, ALL_BYTES, all_bytes));
    images = tpi_min(images, cut_to_share(&self, threads, CUSTOM_WORK, tpi_custom_work(stage)));
    images = tpi_min(images, cut_to(&self, CYCLES, MAX_TILE_CYCLES, 0));
    self.tiling.parts[TPI_N] = tpi_ceil_div(batch, images);
    stage->tiling = self.tiling;
    tpi_measure_tiles(stage, memory);
    /* Scratch is sized for the cache's tiles, so it stops growing once the batch fills one. */
    tpi_widen_extents(stage, &for_cache, tpi_min(max_images, batch), memory);
}
