/* Decides which funcs are stored and which are inlined into their readers, going from the last func
 * to the first. Stored funcs with the same demands have the same region, so they share a loop. */
#include <math.h>
#include <string.h>

#include "src/base/status.h"
#include "src/kernels/pipeline/schedule.h"

/* A func is stored if computing it again takes more instructions than this. */
static const double store_instructions = 2;

/* A window along D is inlined at the taps of one along H if they have at most this many taps
 * between them, since each takes a cursor. */
enum { MAX_NESTED_TAPS = 9, MAX_NESTED_INSTRUCTIONS = 20 };

/* A loop has a pass for each phase along D and H. */
enum { MAX_PASSES = 32 };

/* Tensors of one shape meet in the same sets of the caches, which have few ways. */
enum { MAX_OUTPUTS = 6 };

/* The first three fields count a func and all that could be inlined into it, back to the nearest
 * windows. */
typedef struct {
    double instructions;
    unsigned window_axes;
    int taps;        /* the most of any of those windows, or the phases of an interleave */
    bool is_widened; /* it is a window in narrow lanes, and a reader needs wide ones */
    bool is_shared;  /* it is a window that several passes of one loop would each evaluate */
    bool broadcasts; /* it has smaller dims than the loops that use it, so it stays inlined */
    bool is_kept;    /* it is known to be stored, so its readers count none of it */
} func_facts;

static bool same_dims(const tpi_func *a, const tpi_func *b) {
    return !memcmp(a->dims, b->dims, sizeof a->dims);
}

static func_facts facts_of(const tpi_funcs *funcs, const tpi_func *func,
                           const func_facts *earlier) {
    func_facts facts = {tpi_func_instructions(funcs, func), .taps = 0};
    if (tpi_has_axis(func)) {
        facts.window_axes = 1U << func->window.axis;
        facts.taps = func->kind == TPI_FUNC_WINDOW ? func->window.tap_count : func->argument_count;
    }
    for (int i = 0; func->kind != TPI_FUNC_WINDOW && i < func->argument_count; i++) {
        const func_facts *argument = &earlier[func->arguments[i]];
        const bool is_in_place = same_dims(&funcs->at[func->arguments[i]], func);
        if (argument->is_kept || (!is_in_place && !tpi_has_axis(func))) continue;
        facts.instructions += argument->instructions;
        facts.window_axes |= argument->window_axes;
        facts.taps = (int)tpi_max(facts.taps, argument->taps);
    }
    return facts;
}

static bool same_mapping(const tpi_demand *a, const tpi_demand *b) {
    bool same = a->loop == b->loop;
    for (int i = 0; i < TPI_SPATIAL; i++)
        same &=
            a->along[i].divisor == b->along[i].divisor && a->along[i].stride == b->along[i].stride;
    return same;
}

static bool same_demand(const tpi_demand *a, const tpi_demand *b) {
    return a->loop == b->loop && !memcmp(a->along, b->along, sizeof a->along) &&
           a->first_column == b->first_column && a->end_column == b->end_column;
}

static void widen(tpi_demand *demand, const tpi_demand *other) {
    for (int i = 0; i < TPI_SPATIAL; i++) {
        demand->along[i].low = tpi_min(demand->along[i].low, other->along[i].low);
        demand->along[i].high = tpi_max(demand->along[i].high, other->along[i].high);
    }
    demand->first_column = tpi_min(demand->first_column, other->first_column);
    demand->end_column = tpi_max(demand->end_column, other->end_column);
}

/* There are never more demands than uses, so the two arrays grow together. */
static tp_status add_use(tpi_pipeline *self, int func, tpi_use use) {
    int *first = &self->placements[func].first_use;
    for (int u = *first; u != TPI_NO_INDEX; u = self->uses[u].next) {
        if (!same_mapping(&self->uses[u].demand, &use.demand) ||
            memcmp(self->uses[u].windows, use.windows, sizeof use.windows) != 0)
            continue;
        self->uses[u].needs_zeros |= use.needs_zeros;
        self->uses[u].needs_margin |= use.needs_margin;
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

/* Whether it is 0 where its arguments are, or a formula where its first is. A row of zeros in their
 * place then stands for one of its own. */
static bool keeps_zeros(const tpi_funcs *funcs, const tpi_func *func) {
    if (tpi_has_axis(func) || tpi_reduces(func))
        return func->window.reduction == TPI_REDUCE_SUM && !func->window.weights;
    if (func->kind == TPI_FUNC_FORMULA)
        return func->formula.keeps_zeros && same_dims(&funcs->at[func->arguments[0]], func);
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

/* Gives the interleave whose phases a func has, or NULL. A merge has those of its arguments. */
static const tpi_func *interleave_of(const tpi_pipeline *self, const tpi_func *func) {
    if (func->kind == TPI_FUNC_MERGE) func = &self->funcs.at[func->arguments[0]];
    return func->kind == TPI_FUNC_INTERLEAVE ? func : NULL;
}

/* A loop's period is a multiple of each of its interleaves', so they must divide each other. */
static bool has_room_for_phases(const tpi_region *loop, const tpi_func *interleave) {
    if (!interleave) return true;
    const int axis = interleave->window.axis;
    const int64_t own = interleave->argument_count, period = loop->periods[axis];
    const int64_t passes = loop->periods[TPI_D] * loop->periods[TPI_H] / period * own;
    return period % own == 0 || (own % period == 0 && (axis == TPI_W || passes <= MAX_PASSES));
}

static void add_phases(tpi_region *loop, const tpi_func *interleave) {
    if (!interleave) return;
    int64_t *period = &loop->periods[interleave->window.axis];
    *period *= interleave->argument_count / tpi_gcd(*period, interleave->argument_count);
}

static bool is_repeated(const tpi_pipeline *self, const tpi_use *use) {
    for (int u = use->next; u != TPI_NO_INDEX; u = self->uses[u].next) {
        if (same_demand(&self->uses[u].demand, &use->demand)) return true;
    }
    return false;
}

static bool may_nest(const func_facts *facts, const tpi_use *use) {
    return facts->window_axes == 1U << TPI_D && use->windows[TPI_DEPTH] == TPI_NO_INDEX &&
           facts->instructions <= MAX_NESTED_INSTRUCTIONS;
}

/* A window that is not unrolled evaluates maps at its taps, but along W only the cheapest, and
 * none that needs a margin. An interleave must have its loop's own phases, and so must a merge of
 * interleaves. */
static bool must_be_stored(const tpi_pipeline *self, const tpi_func *func, const func_facts *facts,
                           const tpi_use *use) {
    const tpi_func *interleave = interleave_of(self, func);
    if (interleave) {
        const tpi_reach reach = tpi_reach_along(&use->demand, func->window.axis);
        if (reach.divisor != 1 || reach.stride != 1 || reach.low != 0 || reach.high != 0 ||
            !has_room_for_phases(&self->regions[use->demand.loop], interleave))
            return true;
    }
    const bool is_at_taps =
        use->windows[TPI_DEPTH] != TPI_NO_INDEX || use->windows[TPI_HEIGHT] != TPI_NO_INDEX;
    return (use->windows[TPI_WIDTH] != TPI_NO_INDEX &&
            (use->needs_margin || facts->window_axes || facts->instructions > 1)) ||
           (use->needs_zeros && !keeps_zeros(&self->funcs, func)) ||
           (is_at_taps && facts->window_axes && !may_nest(facts, use));
}

static double evaluations_of(const tpi_pipeline *self, const tpi_use *use) {
    double evaluations = use->taps;
    for (int i = 0; i < TPI_SPATIAL; i++) {
        if (use->windows[i] != TPI_NO_INDEX)
            evaluations /= (double)self->funcs.at[use->windows[i]].window.stride;
    }
    return evaluations;
}

/* The uses of a window in one loop share its instructions, unless it is nested. */
static bool is_stored(const tpi_pipeline *self, int f, const func_facts *facts) {
    if (facts->broadcasts) return false;
    if (facts->is_widened || facts->is_shared || facts->is_kept || self->funcs.at[f].needs_ring)
        return true;
    double evaluations = 0;
    int loop = TPI_NO_INDEX, nested_taps = 0;
    for (int u = self->placements[f].first_use; u != TPI_NO_INDEX; u = self->uses[u].next) {
        const tpi_use *use = &self->uses[u];
        if (must_be_stored(self, &self->funcs.at[f], facts, use)) return true;
        if (facts->window_axes) {
            evaluations += use->demand.loop != loop;
            if (use->windows[TPI_HEIGHT] != TPI_NO_INDEX)
                nested_taps += facts->taps * use->taps * (int)use->demand.along[TPI_HEIGHT].divisor;
        } else if (!is_repeated(self, use)) {
            evaluations += evaluations_of(self, use);
        }
        loop = use->demand.loop;
    }
    if (nested_taps > MAX_NESTED_TAPS) return true;
    /* One of its instructions is free, since a load would take its place. */
    return fmax(evaluations - 1, 0) * (facts->instructions - 1) > store_instructions;
}

/* Puts the func's demands after those of the regions so far, and returns a region with them. */
static tpi_region draft_region(tpi_pipeline *self, int f) {
    tpi_region region = {.func = f, .first_demand = self->demand_count, .periods = {1, 1, 1, 1, 1}};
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

static bool same_region(const tpi_pipeline *self, const tpi_region *a, const tpi_region *b) {
    const tpi_func *first = &self->funcs.at[a->func], *second = &self->funcs.at[b->func];
    if (a->is_output != b->is_output || a->demand_count != b->demand_count ||
        !same_dims(first, second) || tpi_is_padded(first) || tpi_is_padded(second))
        return false;
    if (a->is_output && first->memory.box_class != second->memory.box_class) return false;
    int shared = 0;
    for (int i = 0; i < a->demand_count; i++) {
        for (int k = 0; k < b->demand_count; k++)
            shared += same_demand(&self->demands[a->first_demand + i],
                                  &self->demands[b->first_demand + k]);
    }
    return shared == a->demand_count;
}

static bool has_room_for_output(const tpi_pipeline *self, int loop, int f) {
    int outputs = 0;
    for (int later = f + 1; self->regions[loop].is_output && later < self->funcs.count; later++)
        outputs += self->placements[later].loop == loop;
    return outputs < MAX_OUTPUTS;
}

static bool covers(const tpi_demand *outer, const tpi_demand *inner) {
    tpi_demand hull = *outer;
    widen(&hull, inner);
    return same_mapping(outer, inner) && same_demand(&hull, outer);
}

static tpi_demand own_places(int loop) {
    const tpi_reach own = {.divisor = 1, .stride = 1};
    return (tpi_demand){loop, {own, own, own}, -TPI_FAR_PLACE, TPI_FAR_PLACE};
}

/* Whether a loop needs a func at just its own places, and is ahead of the func's other readers. */
static bool stores_in_passing(const tpi_pipeline *self, int loop, const tpi_region *wanted) {
    const tpi_region *host = &self->regions[loop];
    const tpi_demand own = own_places(loop);
    if (host->is_output || wanted->is_output ||
        !same_dims(&self->funcs.at[host->func], &self->funcs.at[wanted->func]) ||
        tpi_is_padded(&self->funcs.at[wanted->func]))
        return false;
    bool is_read = false;
    for (int i = 0; i < wanted->demand_count; i++) {
        const tpi_demand *demand = &self->demands[wanted->first_demand + i];
        bool is_met = same_demand(demand, &own);
        is_read |= is_met;
        for (int k = 0; k < host->demand_count; k++)
            is_met |= covers(&self->demands[host->first_demand + k], demand);
        if (!is_met) return false;
    }
    return is_read;
}

static int loop_for(tpi_pipeline *self, int f, const func_facts *facts) {
    tpi_region region = draft_region(self, f);
    if (self->placements[f].output != TPI_NO_INDEX) region.func = self->placements[f].output;
    region.is_output = self->funcs.at[region.func].kind == TPI_FUNC_OUTPUT;
    for (int loop = 0; loop < self->loop_count; loop++) {
        if ((same_region(self, &self->regions[loop], &region) ||
             (!facts->window_axes && stores_in_passing(self, loop, &region))) &&
            has_room_for_output(self, loop, f) &&
            has_room_for_phases(&self->regions[loop], interleave_of(self, &self->funcs.at[f])))
            return loop;
    }
    self->loop_count++;
    return keep_region(self, &region);
}

static void limit_columns(const tpi_func *func, int argument, tpi_demand *demand) {
    const int64_t first = tpi_max(demand->first_column, 0);
    const int64_t last = tpi_min(demand->end_column, func->dims[TPI_W]) - 1;
    if (func->kind == TPI_FUNC_INTERLEAVE) {
        demand->first_column = first / func->window.divisor;
        demand->end_column = last / func->window.divisor + 1;
    } else {
        demand->first_column = first * func->window.stride + tpi_offset_of(func, argument);
        demand->end_column = last * func->window.stride + tpi_offset_of(func, argument) + 1;
    }
}

static tpi_use use_at_tap(const tpi_pipeline *self, int f, int argument, tpi_use use) {
    const tpi_func *func = &self->funcs.at[f];
    const int axis = func->window.axis;
    tpi_reach *reach = &use.demand.along[axis - TPI_D];
    if (axis == TPI_W && self->unrolled_axis == TPI_W && !self->has_whole_rows)
        limit_columns(func, argument, &use.demand);
    if (func->kind == TPI_FUNC_INTERLEAVE) {
        reach->divisor = func->window.divisor;
        return use;
    }
    const int64_t stride = func->window.stride, offset = tpi_offset_of(func, argument);
    *reach = (tpi_reach){reach->divisor, reach->stride * stride, reach->low * stride + offset,
                         reach->high * stride + offset};
    if (axis >= self->unrolled_axis) return use;
    use.windows[axis - TPI_D] = f;
    int taps = 0;
    for (int i = 0; i < func->argument_count; i++)
        taps += func->arguments[i] == func->arguments[argument];
    use.taps *= taps;
    const bool may_be_outside =
        tpi_tap_may_be_outside(&self->funcs, func, argument % func->window.tap_count);
    use.needs_zeros |= may_be_outside && axis != TPI_W &&
                       func->window.reduction == TPI_REDUCE_SUM && !func->window.border;
    use.needs_margin |= may_be_outside && axis == TPI_W;
    return use;
}

/* The func is evaluated at `use`, so its arguments are needed there, or at its taps. */
static tp_status pass_on(tpi_pipeline *self, int f, tpi_use use) {
    const tpi_func *func = &self->funcs.at[f];
    for (int i = 0; i < func->argument_count; i++) {
        if (func->kind == TPI_FUNC_WINDOW && func->window.weights)
            TPI_TRY(add_use(self, func->window.weights + i, use));
        use.needs_zeros &= i == 0 || func->kind != TPI_FUNC_FORMULA;
        TPI_TRY(add_use(self, func->arguments[i],
                        tpi_has_axis(func) ? use_at_tap(self, f, i, use) : use));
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
           !output->memory.is_nontemporal && output->type != TP_S64 &&
           tpi_is_computed(&self->funcs.at[f]) && self->placements[f].output == TPI_NO_INDEX &&
           is_stored(self, f, &facts[f]);
}

/* A loop has one width of lanes, so a window of several taps keeps narrow ones in a loop of its
 * own. */
static bool widens(const tpi_funcs *funcs, const tpi_func *reader, const tpi_func *window) {
    return tpi_reduces(window) && window->window.tap_count > 2 &&
           tpi_func_lane_bytes(funcs, window) < tpi_min(tpi_func_lane_bytes(funcs, reader), 4);
}

static bool has_pass_for_each_phase(const tpi_pipeline *self, const tpi_func *func) {
    return func->kind == TPI_FUNC_INTERLEAVE && func->window.axis != TPI_W &&
           func->window.axis < self->unrolled_axis;
}

static tp_status place(tpi_pipeline *self, int f, func_facts *facts) {
    const tpi_func *func = &self->funcs.at[f];
    tpi_placement *placement = &self->placements[f];
    const bool is_output = func->kind == TPI_FUNC_OUTPUT;
    if (is_output && is_read_back(self, func, facts)) {
        self->placements[func->arguments[0]].output = f;
        return TP_OK;
    }
    if (tpi_is_padded(func) && placement->first_use != TPI_NO_INDEX)
        placement->loop = loop_for(self, f, &facts[f]);
    if (!is_output && (!tpi_is_computed(func) || placement->first_use == TPI_NO_INDEX))
        return TP_OK;
    for (int i = 0; !tpi_has_axis(func) && i < func->argument_count; i++) {
        facts[func->arguments[i]].is_widened |=
            widens(&self->funcs, func, &self->funcs.at[func->arguments[i]]);
        facts[func->arguments[i]].broadcasts |=
            facts[f].broadcasts || !same_dims(&self->funcs.at[func->arguments[i]], func);
    }
    for (int i = 1; has_pass_for_each_phase(self, func) && i < func->argument_count; i++) {
        const int argument = func->arguments[i];
        facts[argument].is_shared |= argument == func->arguments[i - 1] &&
                                     func->window.divisor > 1 && facts[argument].window_axes &&
                                     facts[argument].taps > 2;
    }
    if (is_output || is_stored(self, f, &facts[f])) {
        placement->loop = loop_for(self, f, &facts[f]);
        add_phases(&self->regions[placement->loop], interleave_of(self, func));
        return pass_on(self, f,
                       (tpi_use){own_places(placement->loop),
                                 .windows = {TPI_NO_INDEX, TPI_NO_INDEX, TPI_NO_INDEX}, .taps = 1});
    }
    for (int u = placement->first_use; u != TPI_NO_INDEX; u = self->uses[u].next) {
        add_phases(&self->regions[self->uses[u].demand.loop], interleave_of(self, func));
        TPI_TRY(pass_on(self, f, self->uses[u]));
    }
    return TP_OK;
}

static tp_status place_all(tpi_pipeline *self, func_facts *facts) {
    self->use_count = self->demand_count = self->region_count = self->loop_count = 0;
    for (int f = 0; f < self->funcs.count; f++)
        self->placements[f] =
            (tpi_placement){TPI_NO_INDEX, TPI_NO_INDEX, TPI_NO_INDEX, 0, TPI_NO_INDEX};
    for (int f = self->funcs.count - 1; f >= 0; f--) TPI_TRY(place(self, f, facts));
    return TP_OK;
}

/* A func is placed before its arguments, so it was charged for some that are stored anyway. Says
 * whether any stored func is cheap enough to inline without those. */
static bool revise_facts(const tpi_pipeline *self, func_facts *facts) {
    bool is_revised = false;
    for (int f = 0; f < self->funcs.count; f++) {
        if (!tpi_is_computed(&self->funcs.at[f])) continue;
        const func_facts first = facts[f];
        facts[f] = facts_of(&self->funcs, &self->funcs.at[f], facts);
        if (self->placements[f].loop == TPI_NO_INDEX) continue;
        facts[f].is_kept = first.is_widened || first.is_shared || is_stored(self, f, &facts[f]);
        is_revised |= !facts[f].is_kept;
    }
    return is_revised;
}

tp_status tpi_form_loops(tpi_pipeline *pipeline) {
    const tpi_funcs *funcs = &pipeline->funcs;
    func_facts *facts = tpi_alloc((size_t)funcs->count, sizeof *facts);
    if (!facts) return TP_OUT_OF_MEMORY;
    for (int f = 0; f < funcs->count; f++) {
        if (tpi_is_computed(&funcs->at[f])) facts[f] = facts_of(funcs, &funcs->at[f], facts);
    }
    tp_status status = place_all(pipeline, facts);
    if (status == TP_OK && revise_facts(pipeline, facts)) status = place_all(pipeline, facts);
    tpi_free(facts);
    return status;
}
