/* Decides which funcs are stored and which are inlined into their readers, going from the last func
 * to the first. Stored funcs with the same demands have the same region, so they share a loop. */
#include <math.h>
#include <string.h>

#include "src/base/status.h"
#include "src/kernels/pipeline/schedule.h"

/* A func is stored if computing it again takes more instructions than this. */
static const double store_instructions = 2;

typedef struct {
    double instructions; /* with all that could be inlined into it */
    bool has_window;     /* among those */
    bool broadcasts;     /* it has smaller dims than the loops that use it, so it stays inlined */
} func_facts;

static bool is_computed(const tpi_func *func) {
    return func->kind == TPI_FUNC_MAP || func->kind == TPI_FUNC_QUOTIENT ||
           func->kind == TPI_FUNC_WINDOW;
}

static bool same_dims(const tpi_func *a, const tpi_func *b) {
    return !memcmp(a->dims, b->dims, sizeof a->dims);
}

static func_facts facts_of(const tpi_funcs *funcs, const tpi_func *func,
                           const func_facts *earlier) {
    if (func->kind == TPI_FUNC_WINDOW)
        return (func_facts){2.0 * func->argument_count, .has_window = true};
    func_facts facts = {func->kind == TPI_FUNC_QUOTIENT ? 4 : 0, .has_window = false};
    for (int i = 0; i < func->argument_count; i++) {
        const int argument = func->arguments[i];
        if (!same_dims(&funcs->at[argument], func)) continue;
        facts.instructions += earlier[argument].instructions;
        facts.has_window |= earlier[argument].has_window;
    }
    if (func->kind == TPI_FUNC_MAP) facts.instructions += tpi_map_func_instructions(funcs, func);
    return facts;
}

static bool same_mapping(const tpi_demand *a, const tpi_demand *b) {
    return a->loop == b->loop && a->axis == b->axis && a->stride == b->stride;
}

static bool same_demand(const tpi_demand *a, const tpi_demand *b) {
    return same_mapping(a, b) && a->low == b->low && a->high == b->high;
}

static void widen(tpi_demand *demand, const tpi_demand *other) {
    demand->low = tpi_min(demand->low, other->low);
    demand->high = tpi_max(demand->high, other->high);
}

/* There are never more demands than uses, so the two arrays grow together. */
static tp_status add_use(tpi_pipeline *self, int func, tpi_use use) {
    int *first = &self->placements[func].first_use;
    for (int u = *first; u != TPI_NO_INDEX; u = self->uses[u].next) {
        if (self->uses[u].demand.loop != use.demand.loop || self->uses[u].window != use.window)
            continue;
        widen(&self->uses[u].demand, &use.demand);
        return TP_OK;
    }
    if (self->use_count == self->use_capacity) {
        const size_t capacity = 2 * (size_t)(self->use_capacity + self->funcs.count);
        tpi_use *uses = tpi_grow(self->uses, (size_t)self->use_count, capacity, sizeof *uses);
        if (uses) self->uses = uses;
        tpi_demand *demands =
            tpi_grow(self->demands, (size_t)self->demand_count, capacity, sizeof *demands);
        if (demands) self->demands = demands;
        if (!uses || !demands) return TP_OUT_OF_MEMORY;
        self->use_capacity = (int)capacity;
    }
    use.next = *first;
    *first = self->use_count++;
    self->uses[*first] = use;
    return TP_OK;
}

/* Whether all arguments have the func's dims, and it is 0 where they all are. A row of zeros in
 * their place then stands for one of its own. */
static bool keeps_zeros(const tpi_funcs *funcs, const tpi_func *func) {
    if (func->kind != TPI_FUNC_MAP) return false;
    for (int i = 0; i < func->argument_count; i++) {
        const tpi_func *argument = &funcs->at[func->arguments[i]];
        if (argument->kind == TPI_FUNC_CONSTANT || !same_dims(argument, func)) return false;
    }
    const tpi_map_op *op = &func->map;
    if (op->kind == TPI_MAP_BINARY)
        return op->binary == TP_ADD || op->binary == TP_SUB || op->binary == TP_MUL;
    if (op->kind == TPI_MAP_ELTWISE) {
        return op->eltwise == TP_SQUARE || op->eltwise == TP_ABS ||
               (op->eltwise == TP_RELU && op->alpha == 0);
    }
    return op->kind == TPI_MAP_CONVERT;
}

static bool reads_zeros(const tpi_funcs *funcs, const tpi_func *window) {
    bool is_outside = false;
    for (int tap = 0; tap < window->argument_count; tap++)
        is_outside |= tpi_tap_may_be_outside(funcs, window, tap);
    return is_outside && window->window.reduction == TPI_REDUCE_SUM;
}

static bool is_repeated(const tpi_pipeline *self, const tpi_use *use) {
    for (int u = use->next; u != TPI_NO_INDEX; u = self->uses[u].next) {
        if (same_demand(&self->uses[u].demand, &use->demand)) return true;
    }
    return false;
}

/* A loop evaluates maps at the taps of windows along D or H, and never a window there. Along W,
 * taps are offsets into a ring, which has margins. */
static bool is_stored(const tpi_pipeline *self, int f, const func_facts *facts) {
    const tpi_func *func = &self->funcs.at[f];
    if (facts->broadcasts) return false;
    double evaluations = 0;
    for (int u = self->placements[f].first_use; u != TPI_NO_INDEX; u = self->uses[u].next) {
        const tpi_use *use = &self->uses[u];
        double each = 1;
        if (use->window != TPI_NO_INDEX) {
            const tpi_func *window = &self->funcs.at[use->window];
            if (facts->has_window || window->window.axis == TPI_W ||
                (reads_zeros(&self->funcs, window) && !keeps_zeros(&self->funcs, func)))
                return true;
            each = (double)window->argument_count / (double)window->window.stride;
        }
        if (!is_repeated(self, use)) evaluations += each;
    }
    /* One of its instructions is free, since a load would take its place. */
    return fmax(evaluations - 1, 0) * (facts->instructions - 1) > store_instructions;
}

/* Puts the func's demands after those of the regions so far, and returns a region with them. */
static tpi_region draft_region(tpi_pipeline *self, int f) {
    tpi_region region = {.func = f, .first_demand = self->demand_count};
    for (int u = self->placements[f].first_use; u != TPI_NO_INDEX; u = self->uses[u].next) {
        tpi_demand *demands = self->demands + region.first_demand;
        int d = 0;
        while (d < region.demand_count && !same_mapping(&demands[d], &self->uses[u].demand)) d++;
        if (d == region.demand_count) demands[region.demand_count++] = self->uses[u].demand;
        widen(&demands[d], &self->uses[u].demand);
    }
    return region;
}

static int keep_region(tpi_pipeline *self, const tpi_region *region) {
    self->demand_count += region->demand_count;
    self->regions[self->region_count] = *region;
    return self->region_count++;
}

int tpi_add_region(tpi_pipeline *pipeline, int func) {
    const tpi_region region = draft_region(pipeline, func);
    return keep_region(pipeline, &region);
}

static bool same_output_box(const tpi_pipeline *self, const tpi_func_memory *a,
                            const tpi_func_memory *b) {
    bool is_cut = false;
    for (int axis = TPI_C; axis < TPI_AXES; axis++) is_cut |= self->options.is_cut[axis];
    return (a->has_own_box && b->has_own_box) ||
           (!is_cut && !memcmp(&a->first_box, &b->first_box, sizeof a->first_box));
}

static bool same_region(const tpi_pipeline *self, const tpi_region *a, const tpi_region *b) {
    const tpi_func *first = &self->funcs.at[a->func], *second = &self->funcs.at[b->func];
    if (a->is_output != b->is_output || a->demand_count != b->demand_count ||
        !same_dims(first, second))
        return false;
    if (a->is_output && !same_output_box(self, &first->memory, &second->memory)) return false;
    int shared = 0;
    for (int i = 0; i < a->demand_count; i++) {
        for (int k = 0; k < b->demand_count; k++)
            shared += same_demand(&self->demands[a->first_demand + i],
                                  &self->demands[b->first_demand + k]);
    }
    return shared == a->demand_count;
}

static int loop_for(tpi_pipeline *self, int f) {
    tpi_region region = draft_region(self, f);
    if (self->placements[f].output != TPI_NO_INDEX) region.func = self->placements[f].output;
    region.is_output = self->funcs.at[region.func].kind == TPI_FUNC_OUTPUT;
    for (int loop = 0; loop < self->loop_count; loop++) {
        if (same_region(self, &self->regions[loop], &region)) return loop;
    }
    self->loop_count++;
    return keep_region(self, &region);
}

/* The func is evaluated at `use`, so its arguments are needed there, or at its taps. */
static tp_status pass_on(tpi_pipeline *self, int f, tpi_use use) {
    const tpi_func *func = &self->funcs.at[f];
    for (int i = 0; i < func->argument_count; i++) {
        if (func->kind == TPI_FUNC_WINDOW &&
            !(self->unrolls_rows && tpi_is_window_along_row(func))) {
            const tpi_func_window *window = &func->window;
            use.window = f;
            use.demand = (tpi_demand){use.demand.loop, window->axis, window->stride,
                                      window->offsets[i], window->offsets[i]};
        }
        TPI_TRY(add_use(self, func->arguments[i], use));
    }
    return TP_OK;
}

/* If an output's argument is stored anyway, its readers can find it in that output. Pixels with
 * gaps between them would crowd a few sets of the cache. */
static bool is_read_back(const tpi_pipeline *self, const tpi_func *output,
                         const func_facts *facts) {
    const int f = output->arguments[0];
    const int64_t pixel =
        tpi_type_bytes(output->type) * (self->is_nspc ? output->extents[TPI_C] : self->block);
    return output->memory.holds_all_needed && output->memory.tensor.strides[TPI_W] == pixel &&
           !output->memory.is_nontemporal && is_computed(&self->funcs.at[f]) &&
           self->placements[f].output == TPI_NO_INDEX && is_stored(self, f, &facts[f]);
}

static tp_status place(tpi_pipeline *self, int f, func_facts *facts) {
    const tpi_func *func = &self->funcs.at[f];
    tpi_placement *placement = &self->placements[f];
    const bool is_output = func->kind == TPI_FUNC_OUTPUT;
    if (is_output && is_read_back(self, func, facts)) {
        self->placements[func->arguments[0]].output = f;
        return TP_OK;
    }
    if (!is_output && (!is_computed(func) || placement->first_use == TPI_NO_INDEX)) return TP_OK;
    for (int i = 0; func->kind != TPI_FUNC_WINDOW && i < func->argument_count; i++) {
        facts[func->arguments[i]].broadcasts |=
            facts[f].broadcasts || !same_dims(&self->funcs.at[func->arguments[i]], func);
    }
    if (is_output || is_stored(self, f, &facts[f])) {
        placement->loop = loop_for(self, f);
        return pass_on(self, f,
                       (tpi_use){{placement->loop, TPI_N, .stride = 1}, .window = TPI_NO_INDEX});
    }
    for (int u = placement->first_use; u != TPI_NO_INDEX; u = self->uses[u].next)
        TPI_TRY(pass_on(self, f, self->uses[u]));
    return TP_OK;
}

tp_status tpi_form_loops(tpi_pipeline *pipeline) {
    const tpi_funcs *funcs = &pipeline->funcs;
    func_facts *facts = tpi_alloc((size_t)funcs->count, sizeof *facts);
    if (!facts) return TP_OUT_OF_MEMORY;
    for (int f = 0; f < funcs->count; f++) {
        pipeline->placements[f] =
            (tpi_placement){TPI_NO_INDEX, TPI_NO_INDEX, TPI_NO_INDEX, 0, TPI_NO_INDEX};
        if (is_computed(&funcs->at[f])) facts[f] = facts_of(funcs, &funcs->at[f], facts);
    }
    tp_status status = TP_OK;
    for (int f = funcs->count - 1; f >= 0 && status == TP_OK; f--)
        status = place(pipeline, f, facts);
    tpi_free(facts);
    return status;
}
