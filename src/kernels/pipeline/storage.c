/* Gives each stored func a buffer, and folds the rings so that they fit the cache: first by
 * taking bands along an inner axis, and then by cutting the rows into strips. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "src/kernels/pipeline/bounds.h"
#include "src/kernels/pipeline/row_ends.h"

enum {
    MIN_STRIP_BYTES = 2048,    /* prefetchers do badly on shorter runs of memory */
    MIN_STRIP_PER_HALO = 8,    /* so that strips repeat little work */
    AMPLE_STRIP_PER_HALO = 32, /* so that they repeat hardly any */
    L2_PER_L1 = 8,             /* in the bytes that rings may take */
    LAST_CACHE_PER_L1 = 128,   /* likewise */
    MAX_SHARED_BYTES = 1 << 20 /* of a func's row, if others follow it at a constant offset */
};

static int64_t size_of(const tpi_pipeline *self, const tpi_func_buffer *buffer) {
    return tpi_func_bytes(&self->funcs.at[buffer->func]);
}

/* Counts a func's extents as boxes do, with C in blocks. */
static void set_extents(const tpi_pipeline *self, tpi_region *region) {
    memcpy(region->extents, self->funcs.at[region->func].extents, sizeof region->extents);
    region->extents[TPI_C] = tpi_ceil_div(region->extents[TPI_C], self->block);
}

static int64_t scaled_rate(int64_t rate, const tpi_demand *demand, int axis) {
    const tpi_reach reach = tpi_reach_along(demand, axis);
    return tpi_mul_saturated(rate, reach.stride) / reach.divisor;
}

/* Outputs advance together, each by as many places as its windows' strides leave it. */
static void set_output_rates(tpi_pipeline *self, int axis) {
    int64_t coarsest = 1;
    /* Until the end, a rate is the most places of an input for one of the region's own. */
    for (int r = 0; r < self->loop_count; r++) self->regions[r].rates[axis] = 1;
    for (const tpi_use *use = self->uses; use != self->uses + self->use_count; use++) {
        int64_t *rate = &self->regions[use->demand.loop].rates[axis];
        *rate = tpi_max(*rate, scaled_rate(1, &use->demand, axis));
    }
    for (int r = self->loop_count - 1; r >= 0; r--) {
        const tpi_region *region = &self->regions[r];
        coarsest = tpi_max(coarsest, region->rates[axis]);
        for (int d = 0; d < region->demand_count; d++) {
            const tpi_demand *demand = &self->demands[region->first_demand + d];
            int64_t *rate = &self->regions[demand->loop].rates[axis];
            *rate = tpi_max(*rate, scaled_rate(region->rates[axis], demand, axis));
        }
    }
    for (int r = 0; r < self->loop_count; r++)
        self->regions[r].rates[axis] = coarsest / self->regions[r].rates[axis];
}

/* Makes the unit of time so much longer that a reader goes through whole periods of its interleave.
 */
static void fit_periods(tpi_pipeline *self, const tpi_demand *demand, int axis) {
    const int64_t period = tpi_reach_along(demand, axis).divisor;
    const int64_t factor = period / tpi_gcd(self->regions[demand->loop].rates[axis], period);
    for (int r = 0; factor > 1 && r < self->region_count; r++)
        self->regions[r].rates[axis] = tpi_mul_saturated(self->regions[r].rates[axis], factor);
}

/* Any other region advances as its readers ask. Readers with strides of 2 and 3 do not agree. */
static void set_rates(tpi_pipeline *self, int axis) {
    set_output_rates(self, axis);
    for (tpi_region *region = self->regions; region != self->regions + self->region_count;
         region++) {
        region->is_steady[axis] = true;
        for (int d = 0; d < region->demand_count; d++) {
            const tpi_demand *demand = &self->demands[region->first_demand + d];
            const tpi_region *reader = &self->regions[demand->loop];
            fit_periods(self, demand, axis);
            const int64_t rate = scaled_rate(reader->rates[axis], demand, axis);
            if (d == 0 && !region->is_output) region->rates[axis] = rate;
            region->is_steady[axis] &=
                reader->is_steady[axis] && rate == region->rates[axis] && rate < TPI_FAR_PLACE;
        }
    }
}

/* Gives the time at which every output is complete along an axis. */
static int64_t end_of_time(const tpi_pipeline *self, int axis) {
    int64_t time = 1;
    for (int r = 0; r < self->loop_count; r++) {
        if (!self->regions[r].is_output) continue;
        time = tpi_max(
            time, tpi_ceil_div(tpi_region_func(self, r)->dims[axis], self->regions[r].rates[axis]));
    }
    return tpi_min(time, TPI_FAR_PLACE);
}

/* Sets each region's `span` to the most places that it must hold at once along an axis, if time
 * goes in these steps. A band starts where its readers have come to, and a strip starts afresh. For
 * a steady region that is the same at all times. Any other must hold all of its places. */
static void find_spans(tpi_pipeline *self, int axis, int64_t step, tpi_region_state *states) {
    tpi_infer_dues(self, axis, 0, states);
    for (int r = 0; r < self->region_count; r++) {
        const tpi_region *region = &self->regions[r];
        int64_t first = states[r].due;
        for (int d = 0; d < region->demand_count; d++) {
            const tpi_demand *demand = &self->demands[region->first_demand + d];
            const tpi_region_state *reader = &states[demand->loop];
            const int64_t from = axis == TPI_W ? reader->needed.begin[axis] : reader->due;
            first = tpi_min(first, tpi_demand_begin(demand, axis, from));
        }
        states[r].needed.begin[axis] = first;
    }
    tpi_infer_dues(self, axis, step, states);
    for (int r = 0; r < self->region_count; r++) {
        const int64_t first = states[r].needed.begin[axis], due = states[r].due;
        const bool is_clamped = first <= -TPI_FAR_PLACE / 2 || due >= TPI_FAR_PLACE / 2;
        self->regions[r].span =
            is_clamped || !self->regions[r].is_steady[axis] ? INT64_MAX : due - first;
    }
}

/* Counts the places before and after a row that windows along W read. */
static void find_margins(const tpi_pipeline *self, int r, int64_t *before, int64_t *after) {
    const tpi_region *region = &self->regions[r];
    *before = *after = 0;
    for (int d = 0; self->unrolled_axis == TPI_NO_AXIS && d < region->demand_count; d++) {
        const tpi_demand *demand = &self->demands[region->first_demand + d];
        const int64_t end =
            tpi_demand_end(demand, TPI_W, tpi_region_func(self, demand->loop)->dims[TPI_W]);
        *before = tpi_max(*before, -demand->along[TPI_WIDTH].low);
        *after = tpi_max(*after, end - tpi_region_func(self, r)->dims[TPI_W]);
    }
}

/* Whether a loop reads so many of a ring's rows or planes side by side that they would fill half of
 * their sets of L1. Those then lie a little further apart. */
static bool crowds_sets(const tpi_pipeline *self, const tpi_func_buffer *ring, int axis,
                        int64_t pitch) {
    const tpi_region *region = &self->regions[ring->region];
    int64_t taps = 1;
    for (int d = 0; d < region->demand_count; d++) {
        const tpi_reach reach = tpi_reach_along(&self->demands[region->first_demand + d], axis);
        taps = tpi_max(taps, tpi_min(reach.high - reach.low + 1, TPI_MAX_TAPS));
    }
    return !tpi_has_dense_rows(self, region) &&
           taps * (axis == TPI_H ? ring->func_count : 1) > tpi_rows_in_l1(pitch) / 2;
}

/* Each row starts a cache line, unless the rows are dense, and its left margin ends the row
 * before. So do pixels of many vectors. Returns the ring's bytes, and leaves its offset counting
 * from their start. */
static int64_t lay_out_ring(const tpi_pipeline *self, tpi_func_buffer *ring) {
    const tpi_region *region = &self->regions[ring->region];
    const int64_t size = size_of(self, ring), elements = tpi_pixel_elements(self, region);
    int64_t pixel = tpi_mul_saturated(elements, size), before, after;
    if (elements > TPI_MAX_PIXEL_VECTORS * TPI_MAX_LANES && pixel % TPI_CACHE_LINE)
        pixel = tpi_round_up(pixel, TPI_CACHE_LINE);
    find_margins(self, ring->region, &before, &after);
    const int64_t columns = tpi_add_saturated(region->extents[TPI_W], before + after);
    ring->func_bytes = tpi_mul_saturated(columns, pixel);
    if (!tpi_has_dense_rows(self, region))
        ring->func_bytes = tpi_round_up(ring->func_bytes, TPI_CACHE_LINE);
    if (crowds_sets(self, ring, TPI_H, ring->func_bytes))
        ring->func_bytes = tpi_add_saturated(ring->func_bytes, TPI_CACHE_LINE);
    ring->offset = tpi_round_up(tpi_mul_saturated(before, pixel), TPI_CACHE_LINE);
    ring->strides[TPI_W] = pixel;
    ring->rows = 1;
    const int64_t row = tpi_mul_saturated(ring->func_bytes, ring->func_count);
    for (int axis = TPI_H; axis >= TPI_N; axis--) {
        if (axis == TPI_C && self->is_nspc) {
            ring->strides[axis] = size;
            continue;
        }
        ring->strides[axis] = axis < self->band_axis ? 0 : tpi_mul_saturated(ring->rows, row);
        if (axis < self->band_axis) continue;
        ring->rows = tpi_mul_saturated(ring->rows, axis == self->band_axis ? ring->capacity
                                                                           : region->extents[axis]);
        if (axis == TPI_H && axis > self->band_axis &&
            crowds_sets(self, ring, TPI_D, tpi_mul_saturated(ring->rows, row)))
            ring->rows = tpi_add_saturated(ring->rows, 1);
    }
    return tpi_add_saturated(ring->offset, tpi_mul_saturated(ring->rows, row));
}

/* Sizes the rings for a band, and returns their bytes. */
static int64_t try_band(tpi_pipeline *self, int axis, int64_t band, tpi_region_state *states) {
    self->band_axis = axis, self->band = band;
    find_spans(self, axis, band, states);
    int64_t bytes = 0;
    for (tpi_func_buffer *ring = self->buffers; ring != self->buffers + self->buffer_count;
         ring++) {
        if (ring->kind != TPI_BUFFER_RING) continue;
        ring->capacity = tpi_clamp(self->regions[ring->region].span, 1,
                                   self->regions[ring->region].extents[axis]);
        bytes = tpi_add_saturated(bytes, lay_out_ring(self, ring));
    }
    return bytes;
}

/* The last strip of a tile takes a remainder of less than a granule too. */
static void set_strip(tpi_pipeline *self, int64_t strip, tpi_region_state *states) {
    self->strip = strip;
    find_spans(self, TPI_W, strip + tpi_strip_granule(self) - 1, states);
    for (int r = 0; r < self->region_count; r++) {
        self->regions[r].extents[TPI_W] =
            tpi_clamp(self->regions[r].span, 1, tpi_region_func(self, r)->extents[TPI_W]);
    }
}

/* The rows of an input that a window reads again should stay in the cache as a ring's do. */
static int64_t reread_bytes(const tpi_pipeline *self) {
    double bytes = 0;
    for (const tpi_func_buffer *buffer = self->buffers;
         buffer != self->buffers + self->buffer_count; buffer++) {
        const tpi_func *func = &self->funcs.at[buffer->func];
        if (func->kind != TPI_FUNC_INPUT || tpi_is_padded(func) || buffer->strides[TPI_H] == 0)
            continue;
        int64_t rows = 0;
        for (int u = self->placements[buffer->func].first_use; u != TPI_NO_INDEX;
             u = self->uses[u].next) {
            const tpi_reach *reach = &self->uses[u].demand.along[TPI_HEIGHT];
            if (self->uses[u].windows[TPI_HEIGHT] != TPI_NO_INDEX)
                rows = tpi_max(rows, reach->high - reach->low + 1);
        }
        const int64_t pixel = self->is_nspc ? func->extents[TPI_C] : self->block;
        bytes +=
            (double)rows * (double)func->extents[TPI_W] * (double)(pixel * size_of(self, buffer));
    }
    return (int64_t)fmin(bytes, (double)TPI_FAR_PLACE);
}

static void cut_strips(tpi_pipeline *self, int64_t ring_bytes, tpi_region_state *states) {
    int64_t columns = 1, halo = 0, column_bytes = 1, rate = INT64_MAX;
    find_spans(self, TPI_W, 0, states);
    for (int r = 0; r < self->loop_count; r++) {
        const tpi_region *region = &self->regions[r];
        halo = tpi_max(halo, tpi_min(self->regions[r].span, region->extents[TPI_W]));
        if (!region->is_output) continue;
        rate = tpi_min(rate, region->rates[TPI_W]);
        columns = tpi_max(columns, tpi_ceil_div(region->extents[TPI_W], region->rates[TPI_W]));
        column_bytes =
            tpi_max(column_bytes, tpi_mul_saturated(tpi_pixel_elements(self, region), 4));
    }
    const double share = (double)self->options.ring_bytes / (double)ring_bytes;
    const int64_t least =
        tpi_max(tpi_mul_saturated(halo + 1, MIN_STRIP_PER_HALO),
                tpi_min(MIN_STRIP_BYTES, self->options.ring_bytes) / column_bytes);
    int64_t strips = tpi_min(tpi_ceil_div(columns, tpi_max((int64_t)(share * (double)columns), 1)),
                             columns / tpi_max(tpi_ceil_div(least, rate), 1));
    /* Rings that miss L1 even then are sized for L2. */
    const double places = (double)columns * (double)rate;
    if ((double)least > share * places) {
        const double ample =
            fmin(share * places * L2_PER_L1, (double)(halo + 1) * AMPLE_STRIP_PER_HALO);
        strips = (int64_t)fmin((double)strips, ceil(places / ample));
    }
    if (strips > 1 && columns < TPI_FAR_PLACE)
        set_strip(self, tpi_round_up(tpi_ceil_div(columns, strips), tpi_strip_granule(self)),
                  states);
}

/* A ring of rows cannot serve a window along D, and an unrolled axis is taken at once. */
static int innermost_band_axis(const tpi_pipeline *self) {
    int axis = (int)tpi_min(self->unrolled_axis - 1, TPI_H);
    for (int f = 0; f < self->funcs.count; f++) {
        if (tpi_has_axis(&self->funcs.at[f]) && self->funcs.at[f].window.axis == TPI_D)
            axis = (int)tpi_min(axis, TPI_D);
    }
    return axis == TPI_C && self->is_nspc ? TPI_N : axis;
}

/* Estimates the bytes that a typical loop stores for one step of time along an axis. */
static double bytes_per_step(const tpi_pipeline *self, int axis) {
    double all = 0;
    for (int f = 0; f < self->funcs.count; f++) {
        if (self->placements[f].loop == TPI_NO_INDEX) continue;
        const tpi_region *region = &self->regions[self->placements[f].loop];
        double bytes = (double)(tpi_func_bytes(&self->funcs.at[f]) * self->block) *
                       (double)tpi_min(region->rates[axis], region->extents[axis]);
        for (int inner = TPI_C; inner < TPI_AXES; inner++) {
            if (inner > axis || (inner == TPI_C && self->is_nspc))
                bytes *= (double)region->extents[inner];
        }
        all += bytes;
    }
    return all / self->loop_count;
}

static bool has_kind(const tpi_pipeline *self, tpi_func_kind kind) {
    bool found = false;
    for (int f = 0; f < self->funcs.count; f++) found |= self->funcs.at[f].kind == kind;
    return found;
}

/* An output that is read back holds no strip's halo. */
static bool may_cut_strips(const tpi_pipeline *self) {
    bool may = !self->has_whole_rows;
    for (int r = 0; r < self->loop_count; r++)
        may &= !self->regions[r].is_output || self->regions[r].demand_count == 0;
    return may;
}

/* A band is long enough that starting its calls does not show, and no longer: its rows are then
 * still in L1 for the next loop, and the loops that load and those that store take turns at memory.
 */
static void fold_rings(tpi_pipeline *self, tpi_region_state *states) {
    const int64_t budget = self->options.ring_bytes;
    const int innermost = innermost_band_axis(self);
    const bool is_one_pass = self->loop_count == 1 && !has_kind(self, TPI_FUNC_WINDOW);
    int axis = TPI_N;
    while (!is_one_pass && axis < innermost && bytes_per_step(self, axis) > (double)budget / 2)
        axis += axis == TPI_N && self->is_nspc ? 2 : 1;
    if (axis == TPI_H && may_cut_strips(self)) {
        const int64_t working_set =
            tpi_add_saturated(try_band(self, axis, 1, states), reread_bytes(self));
        if (working_set > budget) cut_strips(self, working_set, states);
    }
    /* Borders within a band take calls of their own, and a lone loop keeps nothing for another. */
    const double each = (axis < TPI_H ? 2 : 1) * (self->loop_count == 1 ? 4 : 1);
    /* The bands of very many loops would together outgrow the last cache. */
    const double ample = (double)budget * fmin(each, (double)LAST_CACHE_PER_L1 / self->loop_count);
    const int64_t band = is_one_pass ? end_of_time(self, axis)
                                     : tpi_max((int64_t)(ample / bytes_per_step(self, axis)), 1);
    (void)try_band(self, axis, band, states);
    find_spans(self, axis, 0, states);
    for (int b = 0; b < self->buffer_count; b++) {
        if (self->buffers[b].kind == TPI_BUFFER_RING)
            self->buffers[b].has_lag = self->regions[self->buffers[b].region].span > 0;
    }
}

/* Counts the places of a row that an iteration may be from its cursor, unless that is unrolled. */
static int64_t reach_of(const tpi_pipeline *self, int f) {
    int64_t places = 0;
    for (int u = self->placements[f].first_use; u != TPI_NO_INDEX; u = self->uses[u].next) {
        const tpi_reach *reach = &self->uses[u].demand.along[TPI_WIDTH];
        places = tpi_max(places,
                         tpi_max(-reach->low, reach->high) + TPI_MAX_LANES * (reach->stride - 1));
    }
    return places;
}

/* Whether programs can load or store the func where it lies. */
static bool is_walkable(const tpi_pipeline *self, const tpi_func *func, int64_t reach) {
    const tpi_tensor *tensor = &func->memory.tensor;
    const int64_t size = tpi_func_bytes(func);
    const bool has_pixels = self->is_nspc || self->block > 1;
    const bool has_one_channel = func->dims[TPI_C] == 1;
    if (func->dims[TPI_W] > 1 &&
        (tensor->strides[TPI_W] > TPI_MAX_PITCH ||
         tpi_mul_saturated(reach, tensor->strides[TPI_W]) > TPI_IR_MAX_OFFSET / 2) &&
        tensor->strides[TPI_W] / 2 > func->dims[TPI_C] * size)
        return false;
    if (has_pixels && has_one_channel && func->kind == TPI_FUNC_INPUT) return true;
    if (tensor->block != self->block && !(has_one_channel && !has_pixels)) return false;
    const int inner = self->is_nspc ? TPI_C : TPI_W;
    return self->block > 1 || func->dims[inner] == 1 || tensor->strides[inner] == size ||
           tensor->strides[inner] == 0;
}

static void add_memory(tpi_pipeline *self, int f, tpi_func_buffer *buffer) {
    const tpi_func *func = &self->funcs.at[buffer->func];
    tpi_tensor tensor = func->memory.tensor;
    if (!is_walkable(self, func, reach_of(self, f))) {
        buffer->kind = TPI_BUFFER_STAGED;
        buffer->region =
            func->kind == TPI_FUNC_OUTPUT ? self->placements[f].loop : tpi_add_region(self, f);
        (void)tpi_staged_tensor(self, buffer, &tensor);
    }
    for (int axis = 0; axis < TPI_AXES; axis++)
        buffer->strides[axis] = func->dims[axis] == 1 ? 0 : tensor.strides[axis];
    buffer->has_channels = self->is_nspc
                               ? buffer->strides[TPI_C] != 0
                               : self->block > 1 && tensor.block == self->block &&
                                     func->dims[TPI_C] == tpi_region_func(self, 0)->dims[TPI_C];
}

static void add_table(tpi_pipeline *self, int f, tpi_func_buffer *buffer) {
    const int axis = self->funcs.at[f].table.axis;
    buffer->kind = TPI_BUFFER_TABLE;
    buffer->region = tpi_add_region(self, f);
    buffer->has_channels = axis == TPI_C && (self->is_nspc || self->block > 1);
    buffer->strides[axis] = (axis == TPI_C ? self->block : 1) * (int64_t)sizeof(uint32_t);
}

static bool joins_ring(tpi_pipeline *self, int f) {
    const tpi_func *func = &self->funcs.at[f];
    tpi_placement *placement = &self->placements[f];
    const tpi_region *region = &self->regions[placement->loop];
    int64_t before, after;
    find_margins(self, placement->loop, &before, &after);
    const int64_t columns = tpi_add_saturated(region->extents[TPI_W], before + after);
    if (tpi_has_dense_rows(self, region) ||
        tpi_mul_saturated(columns, tpi_pixel_elements(self, region)) > MAX_SHARED_BYTES / 4)
        return false;
    for (int b = 0; b < self->buffer_count; b++) {
        tpi_func_buffer *ring = &self->buffers[b];
        if (ring->kind != TPI_BUFFER_RING || ring->region != placement->loop ||
            size_of(self, ring) != tpi_func_bytes(func) || ring->func_count == TPI_MAX_TAPS)
            continue;
        placement->buffer = b, placement->position = ring->func_count++;
        return true;
    }
    return false;
}

/* Weights that lie near each other share a cursor. */
static bool joins_weights(tpi_pipeline *self, int f) {
    const tpi_func_memory *own = &self->funcs.at[f].memory;
    for (int b = 0; b < self->buffer_count; b++) {
        const tpi_func *first = &self->funcs.at[self->buffers[b].func];
        if (self->buffers[b].kind != TPI_BUFFER_VIEW || !first->memory.is_weight ||
            first->memory.slot != own->slot ||
            llabs(own->offset - first->memory.offset) > MAX_SHARED_BYTES)
            continue;
        self->placements[f].buffer = b;
        self->placements[f].position = (int)(own->offset - first->memory.offset);
        return true;
    }
    return false;
}

static void add_buffer(tpi_pipeline *self, int f) {
    const tpi_func_kind kind = self->funcs.at[f].kind;
    tpi_placement *placement = &self->placements[f];
    const bool is_loaded =
        placement->first_use != TPI_NO_INDEX && (kind == TPI_FUNC_INPUT || kind == TPI_FUNC_TABLE);
    if (!is_loaded && placement->loop == TPI_NO_INDEX) return;
    if (tpi_has_row_ends(&self->funcs.at[f]) && self->unrolled_axis == TPI_NO_AXIS)
        self->regions[placement->loop].has_row_ends = true;
    tpi_func_buffer buffer = {TPI_BUFFER_VIEW, f, TPI_NO_INDEX, .func_count = 1};
    if (kind == TPI_FUNC_TABLE) {
        add_table(self, f, &buffer);
    } else if (kind == TPI_FUNC_INPUT && self->funcs.at[f].memory.is_weight) {
        if (joins_weights(self, f)) return;
        buffer.func_bytes = 1;
        add_memory(self, f, &buffer);
    } else if ((kind == TPI_FUNC_INPUT && !tpi_is_padded(&self->funcs.at[f])) ||
               kind == TPI_FUNC_OUTPUT) {
        add_memory(self, f, &buffer);
    } else if (placement->output != TPI_NO_INDEX) {
        buffer.func = placement->output;
        add_memory(self, f, &buffer);
        self->placements[buffer.func].buffer = self->buffer_count;
    } else if (joins_ring(self, f)) {
        return;
    } else {
        buffer.kind = TPI_BUFFER_RING, buffer.region = placement->loop;
        buffer.has_channels = self->is_nspc || self->block > 1;
    }
    placement->buffer = self->buffer_count;
    self->buffers[self->buffer_count++] = buffer;
}

/* The copy that pads a band would wait for memory with nothing else to do. So its source gets a
 * buffer, through which the last loop fetches ahead. */
static void add_source_of_pad(tpi_pipeline *self, int padded, const tpi_region_state *states) {
    const tpi_func_memory *memory = &self->funcs.at[padded].memory;
    const int loop = self->placements[padded].loop;
    const int64_t *rates = self->regions[loop].rates, *last_rates = self->regions[0].rates;
    if (rates[TPI_H] != last_rates[TPI_H] || rates[TPI_W] != last_rates[TPI_W]) return;
    for (int f = 0; f < padded; f++) {
        const tpi_func *func = &self->funcs.at[f];
        if (func->kind != TPI_FUNC_INPUT || func->memory.slot != memory->slot || func->memory.pad ||
            func->memory.is_weight || !func->memory.is_prefetched ||
            !is_walkable(self, func, reach_of(self, f)))
            continue;
        int *buffer = &self->placements[f].buffer;
        if (*buffer == TPI_NO_INDEX) {
            *buffer = self->buffer_count++;
            self->buffers[*buffer] =
                (tpi_func_buffer){TPI_BUFFER_VIEW, f, TPI_NO_INDEX, .func_count = 1};
            add_memory(self, f, &self->buffers[*buffer]);
        }
        self->buffers[*buffer].lead = states[loop].due - memory->pad->origin[TPI_H];
    }
}

static int64_t bytes_of(const tpi_pipeline *self, tpi_func_buffer *buffer) {
    switch (buffer->kind) {
    case TPI_BUFFER_STAGED: return tpi_staged_tensor(self, buffer, &(tpi_tensor){0});
    case TPI_BUFFER_TABLE: {
        const int axis = self->funcs.at[buffer->func].table.axis;
        return tpi_mul_saturated(buffer->strides[axis],
                                 self->regions[buffer->region].extents[axis]);
    }
    case TPI_BUFFER_RING: return lay_out_ring(self, buffer);
    case TPI_BUFFER_VIEW: break;
    }
    return 0;
}

void tpi_fold_storage(tpi_pipeline *pipeline, tpi_region_state *states) {
    for (int r = 0; r < pipeline->loop_count; r++) set_extents(pipeline, &pipeline->regions[r]);
    for (int f = 0; f < pipeline->funcs.count; f++) add_buffer(pipeline, f);
    for (int r = pipeline->loop_count; r < pipeline->region_count; r++)
        set_extents(pipeline, &pipeline->regions[r]);
    for (int axis = 0; axis < TPI_AXES; axis++) set_rates(pipeline, axis);
    pipeline->strip = INT64_MAX;
    fold_rings(pipeline, states);
    tpi_infer_dues(pipeline, pipeline->band_axis, pipeline->band, states);
    for (int f = 0; pipeline->band_axis == TPI_H && f < pipeline->funcs.count; f++) {
        if (tpi_is_padded(&pipeline->funcs.at[f]) && pipeline->placements[f].loop != TPI_NO_INDEX)
            add_source_of_pad(pipeline, f, states);
    }
    tpi_find_common_boxes(pipeline, states);

    int64_t end = pipeline->region_count * (int64_t)sizeof(tpi_region_state) +
                  pipeline->buffer_count * (int64_t)sizeof(tpi_buffer_state);
    for (int b = 0; b < pipeline->buffer_count; b++) {
        tpi_func_buffer *buffer = &pipeline->buffers[b];
        const int64_t begin = tpi_round_up(end, TPI_CACHE_LINE), bytes = bytes_of(pipeline, buffer);
        buffer->offset = tpi_add_saturated(buffer->offset, begin);
        end = tpi_add_saturated(begin, bytes);
    }
    pipeline->workspace_bytes = end;
}
