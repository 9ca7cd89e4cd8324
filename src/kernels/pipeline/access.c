/* The cursors of a row program, and its loads, stores and prefetches. */
#include <string.h>

#include "src/kernels/pipeline/emitter.h"

/* Uncached memory is fetched this far ahead of its loads. A loop over channels reads several pixels
 * side by side, each of which fetches ahead. */
enum { PREFETCH_BYTES = 4096, PREFETCH_BYTES_BY_CHANNELS = 1024 };

/* ---- Cursors ---- */

static int64_t step_of(const emitter *self, int f, const tpi_cursor_rule *rule) {
    const int axis = self->column_axis;
    if (axis == TPI_NO_AXIS) return 0;
    if (axis == TPI_C && self->pipeline->is_nspc) return buffer_of(self, f)->strides[TPI_C];
    return rule->pitches[axis] * rule->along[axis].stride / self->scale;
}

static int32_t cursor_for(emitter *self, int f, const frame *in) {
    tpi_pass *pass = self->pass;
    const int number = self->pipeline->placements[f].buffer;
    tpi_func_buffer *buffer = &self->pipeline->buffers[number];
    tpi_cursor_rule rule = {.buffer = number, .capacity = buffer->capacity};
    memcpy(rule.pitches, buffer->strides, sizeof rule.pitches);
    /* Any place will do along an axis where all are the same. */
    for (int axis = 0; axis < TPI_AXES; axis++) {
        const bool matters = rule.pitches[axis] || tpi_may_point_to_zeros(&in->along[axis]);
        rule.along[axis] = matters ? in->along[axis] : (tpi_axis_rule){.stride = 1};
    }
    for (int32_t c = 0; c < pass->cursor_count; c++) {
        const tpi_cursor_rule *known = &pass->cursors[c];
        if (known->buffer == number &&
            !memcmp(known->along + TPI_D, rule.along + TPI_D, TPI_SPATIAL * sizeof *rule.along))
            return c;
    }
    tpi_cursor_rule *cursors =
        tpi_make_room(pass->cursors, pass->cursor_count, &self->cursor_capacity, sizeof *cursors);
    self->ir.has_failed |= !cursors;
    if (!cursors) return TPI_NO_INDEX;
    pass->cursors = cursors;
    rule.step = (int32_t)step_of(self, f, &rule);
    buffer->has_cursor = true;
    pass->cursors[pass->cursor_count++] = rule;
    (void)tpi_ir_cursor(&self->ir, rule.step);
    return pass->cursor_count - 1;
}

/* Makes the row of zeros long enough for an access at this offset. Where a tap's border lies across
 * the columns, a call has one step of that axis. */
static void extend_zeros(const emitter *self, const tpi_cursor_rule *rule, int64_t offset) {
    tpi_pipeline *pipeline = self->pipeline;
    for (int border = TPI_D; border < TPI_W; border++) {
        if (!tpi_may_point_to_zeros(&rule->along[border])) continue;
        int64_t bytes = self->pass->columns_per_step * rule->step;
        for (int axis = 0; axis < TPI_AXES; axis++) {
            if (axis != border && self->pass->column_axes >> axis & 1)
                bytes = tpi_mul_saturated(bytes,
                                          tpi_ceil_div(pipeline->regions[self->loop].extents[axis],
                                                       self->pass->periods[axis]));
        }
        pipeline->zeros_before = tpi_max(pipeline->zeros_before, -offset);
        pipeline->zeros_after = tpi_max(
            pipeline->zeros_after, tpi_add_saturated(bytes, tpi_max(offset, 0) + TPI_CACHE_LINE));
    }
}

/* ---- Prefetches ---- */

/* Of the taps that read an uncached buffer, those that are the first to meet their rows fetch
 * ahead. Says in `skips` whether the cursor passes over rows that its pass does not touch. */
static bool meets_rows_first(const emitter *self, int f, const tpi_cursor_rule *rule, bool *skips) {
    const tpi_pipeline *pipeline = self->pipeline;
    *skips = rule->along[TPI_H].stride > 1;
    if (pipeline->placements[f].loop != TPI_NO_INDEX) return is_stored_here(self, f);
    for (int u = pipeline->placements[f].first_use; u != TPI_NO_INDEX; u = pipeline->uses[u].next) {
        const tpi_use *use = &pipeline->uses[u];
        if (use->demand.loop > self->loop) return false;
        for (int i = 0; use->demand.loop == self->loop && i < TPI_WIDTH; i++) {
            const tpi_reach *reach = &use->demand.along[i];
            if (use->windows[i] == TPI_NO_INDEX) continue;
            if (rule->along[TPI_D + i].offset <= reach->high - reach->stride) return false;
            *skips &= i != TPI_HEIGHT || reach->high - reach->low + 1 < reach->stride;
        }
    }
    return true;
}

static bool is_prefetched(const emitter *self, const tpi_func_buffer *buffer) {
    return buffer->kind == TPI_BUFFER_VIEW && self->funcs[buffer->func].memory.is_prefetched;
}

/* The offset is rounded down, so that the builder merges the prefetches of one cache line. */
static void prefetch_at(emitter *self, int32_t cursor, int32_t offset, int64_t ahead) {
    if (ahead >= TPI_IR_MAX_OFFSET / 2 || ahead <= -TPI_IR_MAX_OFFSET / 2) return;
    (void)tpi_ir_read(
        &self->ir, TPI_IR_prefetch,
        (tpi_ir_access){.cursor = cursor, .offset = (offset & -TPI_CACHE_LINE) + (int32_t)ahead});
}

/* Where a pass's rows have gaps between them, what comes next is the same part of a later row. */
static void prefetch(emitter *self, int f, tpi_ir_access access) {
    const tpi_pipeline *pipeline = self->pipeline;
    const tpi_cursor_rule *rule = &self->pass->cursors[access.cursor];
    const tpi_func *func = &self->funcs[f];
    bool skips;
    if (!is_prefetched(self, buffer_of(self, f)) || !meets_rows_first(self, f, rule, &skips))
        return;
    const int64_t pixel =
        tpi_func_bytes(func) * (pipeline->is_nspc ? func->extents[TPI_C] : pipeline->block);
    const bool by_channels = pipeline->is_nspc && self->column_axis == TPI_C;
    if (by_channels && func->kind == TPI_FUNC_OUTPUT) return;
    int64_t ahead = by_channels ? PREFETCH_BYTES_BY_CHANNELS : PREFETCH_BYTES;
    if ((skips || !tpi_is_common(pipeline, TPI_W)) && rule->pitches[TPI_H]) {
        const int64_t columns = tpi_min(
            func->extents[TPI_W], tpi_mul_saturated(pipeline->regions[self->loop].extents[TPI_W],
                                                    rule->along[TPI_W].stride));
        ahead = tpi_mul_saturated(rule->pitches[TPI_H] * rule->along[TPI_H].stride,
                                  tpi_ceil_div(ahead, tpi_mul_saturated(columns, pixel)));
    } else if (by_channels && rule->pitches[TPI_W]) {
        const int64_t places = tpi_max(tpi_ceil_div(ahead, pixel), rule->along[TPI_W].stride);
        ahead = tpi_mul_saturated(rule->pitches[TPI_W], places);
    }
    prefetch_at(self, access.cursor, access.offset, ahead);
}

/* ---- Elements ---- */

/* Loads and stores know no lanes of 8 bytes. There they move words, of which a vector has twice as
 * many. */
static int access_lane_bytes(const emitter *self) { return (int)tpi_min(self->lane_bytes, 4); }
static int access_lanes(const emitter *self) {
    return self->ir.features.vector_bytes / access_lane_bytes(self);
}

static bool is_repeated(const emitter *self, int f) {
    return self->lane_bytes == 8 && tpi_func_bytes(&self->funcs[f]) < 8;
}

static bool is_short_index(const emitter *self, int f) {
    return self->lane_bytes < tpi_func_bytes(&self->funcs[f]);
}

/* The bytes at which a vector's lanes lie from a cursor. An element of 8 bytes counts as two. */
typedef struct {
    tpi_ir_access access; /* but for its offset and lanes */
    int size, count;
    int32_t offsets[MAX_LANES];
} lane_map;

/* Gives the bytes between neighbours of a frame's box along an axis. */
static int64_t pitch_in(const emitter *self, int f, const frame *in, int axis) {
    const int64_t pitch = buffer_of(self, f)->strides[axis];
    if (axis == self->column_axis && self->scale > 1) return pitch / self->scale;
    return has_cursor_taps(self, axis) ? tpi_mul_saturated(pitch, in->along[axis].stride) : pitch;
}

static bool map_lanes(emitter *self, int f, vector_id at, lane_map *map) {
    const tpi_func *func = &self->funcs[f];
    const tpi_func_buffer *buffer = buffer_of(self, f);
    const frame *in = &self->frames[at.frame];
    const int32_t cursor = cursor_for(self, f, in);
    if (self->ir.has_failed) return false;
    const tpi_ir_element element = tpi_element_of(&self->ir.features, func->type);
    map->access = (tpi_ir_access){.cursor = cursor,
                                  .element = (uint8_t)element,
                                  .lane_bytes = (uint8_t)access_lane_bytes(self)};
    map->size = tpi_ir_element_bytes(element), map->count = 0;

    /* These list the axes with several places, from the channels outward. */
    int64_t extents[TPI_AXES + 1] = {self->pixel}, places[TPI_AXES + 1] = {at.first % self->pixel};
    int64_t pitches[TPI_AXES + 1] = {buffer->has_channels ? tpi_func_bytes(func) : 0};
    int64_t offset =
        self->pipeline->placements[f].position * buffer->func_bytes + places[0] * pitches[0];
    int count = 1, rest = at.first / self->pixel;
    for (int axis = TPI_W; axis >= 0; axis--) {
        const int extent = (int)tpi_box_extent(&in->box, axis);
        if (extent == 1 && in->box.begin[axis] == 0) continue;
        extents[count] = extent, places[count] = rest % extent;
        pitches[count] = pitch_in(self, f, in, axis);
        offset += (in->box.begin[axis] + places[count]) * pitches[count];
        rest /= extent, count++;
    }
    for (int lanes = lanes_in(self, in); lanes > 0; lanes--) {
        map->offsets[map->count++] = (int32_t)offset;
        if (tpi_func_bytes(func) == 8) map->offsets[map->count++] = (int32_t)offset + 4;
        for (int i = 0; i < count; i++) {
            offset += pitches[i];
            if (++places[i] < extents[i]) break;
            offset -= extents[i] * pitches[i], places[i] = 0;
        }
    }
    return true;
}

/* Finds the lowest run of adjacent elements among the lanes that have none yet, and has them take
 * theirs from that source. */
static tpi_ir_access next_run(const emitter *self, const lane_map *map, const int32_t *offsets,
                              int count, int source, int16_t *lanes) {
    const int shift = __builtin_ctz((unsigned)map->size);
    tpi_ir_access run = map->access;
    uint64_t present = 0;
    run.offset = INT32_MAX;
    for (int i = 0; i < count; i++) {
        if (lanes[i] < 0 && offsets[i] < run.offset) run.offset = offsets[i];
    }
    for (int i = 0; i < count; i++) {
        const int32_t lane = (offsets[i] - run.offset) >> shift;
        if (lane >= 0 && lane < access_lanes(self)) present |= UINT64_C(1) << lane;
    }
    run.lanes = (uint8_t)(~present ? __builtin_ctzll(~present) : MAX_LANES);
    for (int i = 0; i < count; i++) {
        const int32_t lane = (offsets[i] - run.offset) >> shift;
        if (lane >= 0 && lane < run.lanes) lanes[i] = (int16_t)(source * access_lanes(self) + lane);
    }
    return run;
}

/* Loads just the elements that the lanes name, so never a gap's. */
static tpi_ir_value gather(emitter *self, int f, const lane_map *map, int first) {
    const int32_t *offsets = map->offsets + first;
    const int count = (int)tpi_min(map->count - first, access_lanes(self));
    tpi_ir_value sources[MAX_LANES] = {0};
    int16_t lanes[MAX_LANES];
    memset(lanes, TPI_IR_ANY_LANE, sizeof lanes);
    for (int i = 0, source = 0; i < count; source++) {
        const tpi_ir_access run = next_run(self, map, offsets, count, source, lanes);
        while (i < count && lanes[i] >= 0) i++;
        extend_zeros(self, &self->pass->cursors[run.cursor], run.offset);
        prefetch(self, f, run);
        const bool is_only = source == 0 && i == count;
        if (is_only && run.lanes == 1 && count > 1 && self->lane_bytes >= 4)
            return tpi_ir_read(&self->ir, TPI_IR_broadcast, run);
        sources[source] = tpi_ir_read(&self->ir, TPI_IR_load, run);
    }
    int in_place = 0;
    while (in_place < count && lanes[in_place] == in_place) in_place++;
    const tpi_ir_value value =
        in_place == count ? sources[0]
                          : tpi_ir_shuffle(&self->ir, access_lane_bytes(self), sources, lanes);
    return is_repeated(self, f) ? tpi_ir_repeat_words(&self->ir, value) : value;
}

static tpi_ir_access packed_access(const emitter *self, const lane_map *map) {
    tpi_ir_access access = map->access;
    access.element = map->size * self->packing == 4 ? TPI_IR_I32 : TPI_IR_U16;
    access.offset = map->offsets[0], access.lanes = (uint8_t)self->lanes;
    return access;
}

static bool is_signed(const lane_map *map) {
    return map->access.element == TPI_IR_S8 || map->access.element == TPI_IR_S16;
}

static tpi_ir_value shifted(tpi_ir_builder *ir, tpi_ir_op op, tpi_ir_value x, int bits) {
    return bits ? tpi_ir_with_immediate(ir, op, x, bits) : x;
}

static tpi_ir_value low_bits(tpi_ir_builder *ir, tpi_ir_value x, int bits) {
    return tpi_ir_binary(ir, TPI_IR_and_bits, x, tpi_ir_i32(ir, (1 << bits) - 1));
}

static tpi_ir_value load_packed(emitter *self, int f, const lane_map *map, int part) {
    tpi_ir_builder *ir = &self->ir;
    const tpi_ir_access access = packed_access(self, map);
    const int bits = 8 * map->size;
    extend_zeros(self, &self->pass->cursors[access.cursor], access.offset);
    prefetch(self, f, access);
    const tpi_ir_value all = tpi_ir_read(ir, TPI_IR_load, access);
    if (is_signed(map))
        return shifted(ir, TPI_IR_shr_s32, shifted(ir, TPI_IR_shl_i32, all, 32 - (part + 1) * bits),
                       32 - bits);
    const tpi_ir_value own = shifted(ir, TPI_IR_shr_u32, all, part * bits);
    return part + 1 == self->packing ? own : low_bits(ir, own, bits);
}

static void store_packed(emitter *self, int f, const lane_map *map, const tpi_ir_value *values) {
    tpi_ir_builder *ir = &self->ir;
    const tpi_ir_access access = packed_access(self, map);
    const int bits = 8 * map->size;
    tpi_ir_value all = tpi_ir_i32(ir, 0);
    for (int part = 0; part < self->packing; part++) {
        const tpi_ir_value own = is_signed(map) ? low_bits(ir, values[part], bits) : values[part];
        all = tpi_ir_binary(ir, TPI_IR_or_bits, all, shifted(ir, TPI_IR_shl_i32, own, part * bits));
    }
    if (!access.is_nontemporal) prefetch(self, f, access);
    tpi_ir_store(ir, access, all);
}

tpi_ir_value tpi_emit_load(emitter *self, int f, vector_id at) {
    tpi_ir_builder *ir = &self->ir;
    const bool is_packed = self->packing > 1 && buffer_of(self, f)->has_channels;
    const int part = is_packed ? at.first / self->lanes % self->packing : 0;
    at.first -= part * self->lanes;
    lane_map map;
    if (!map_lanes(self, f, at, &map)) return 0;
    if (is_packed) return load_packed(self, f, &map, part);
    const tpi_ir_value low = gather(self, f, &map, 0);
    if (!is_short_index(self, f)) return low;
    const tpi_ir_value both[] = {low, map.count > self->lanes ? gather(self, f, &map, self->lanes)
                                                              : low};
    tpi_ir_value halves[2];
    for (int half = 0; half < 2; half++) {
        int16_t lanes[MAX_LANES];
        for (int i = 0; i < self->lanes; i++) lanes[i] = (int16_t)(2 * i + half);
        halves[half] = tpi_ir_shuffle(ir, 4, both, lanes);
    }
    return tpi_short_index(ir, halves[0], halves[1]);
}

/* Whether a program's stores are whole vectors, which fill cache lines in each call that is
 * aligned.
 */
static bool stores_whole_lines(const emitter *self, int f, int64_t step) {
    const frame *own = &self->frames[0];
    const int64_t size = tpi_func_bytes(&self->funcs[f]);
    int64_t run = self->pixel * size, gaps = 0;
    for (int axis = TPI_W; axis >= 0; axis--) {
        const int64_t extent = tpi_box_extent(&own->box, axis);
        if (own->box.begin[axis] != 0) return false;
        if (extent == 1) continue;
        const int64_t pitch = pitch_in(self, f, own, axis);
        if (pitch == run && !gaps) {
            run *= extent;
        } else {
            gaps |= pitch;
        }
    }
    if (step * self->width != run) gaps |= step | run;
    return gaps % TPI_CACHE_LINE == 0 && lanes_in(self, own) == self->lanes &&
           (self->is_by_pixels ? self->pixel : run / size) % self->lanes == 0;
}

void tpi_emit_store(emitter *self, int f, vector_id at, const tpi_ir_value *values) {
    const tpi_func *func = &self->funcs[f];
    lane_map map;
    if (!map_lanes(self, f, at, &map)) return;
    tpi_cursor_rule *rule = &self->pass->cursors[map.access.cursor];
    map.access.is_nontemporal = func->kind == TPI_FUNC_OUTPUT && func->memory.is_nontemporal &&
                                buffer_of(self, f)->kind == TPI_BUFFER_VIEW &&
                                !is_repeated(self, f) && stores_whole_lines(self, f, rule->step);
    rule->is_nontemporal |= map.access.is_nontemporal;
    self->pass->has_nontemporal |= map.access.is_nontemporal;
    if (self->packing > 1) {
        store_packed(self, f, &map, values);
        return;
    }
    const tpi_ir_value value =
        is_repeated(self, f) ? tpi_ir_pack_words(&self->ir, *values) : *values;
    for (int first = 0, count; first < map.count; first += count) {
        int16_t lanes[MAX_LANES];
        memset(lanes, TPI_IR_ANY_LANE, sizeof lanes);
        for (count = 0; count < access_lanes(self) && first + count < map.count &&
                        map.offsets[first + count] == map.offsets[first] + count * map.size;
             count++) {
            const int lane = first + count;
            lanes[count] = (int16_t)(!is_short_index(self, f) ? lane
                                     : lane % 2               ? TPI_IR_ZERO_LANE
                                                              : lane / 2);
        }
        tpi_ir_access run = map.access;
        run.offset = map.offsets[first], run.lanes = (uint8_t)count;
        if (!run.is_nontemporal) prefetch(self, f, run);
        tpi_ir_store(&self->ir, run,
                     tpi_ir_shuffle(&self->ir, access_lane_bytes(self), &value, lanes));
    }
}

/* Gives how many rows an earlier loop reads of an input ahead of this loop's own, or 0 unless the
 * two go through rows and columns at one rate. */
static int64_t lead_of(const emitter *self, int f) {
    const tpi_pipeline *pipeline = self->pipeline;
    const int64_t *rates = pipeline->regions[self->loop].rates;
    int64_t lead = buffer_of(self, f)->lead;
    for (int u = pipeline->placements[f].first_use; u != TPI_NO_INDEX; u = pipeline->uses[u].next) {
        const tpi_use *use = &pipeline->uses[u];
        const tpi_reach *rows = &use->demand.along[TPI_HEIGHT];
        const tpi_region *reader = &pipeline->regions[use->demand.loop];
        if (use->demand.loop > self->loop && use->windows[TPI_HEIGHT] != TPI_NO_INDEX &&
            rows->stride == 1 && rows->divisor == 1 && reader->rates[TPI_H] == rates[TPI_H] &&
            reader->rates[TPI_W] == rates[TPI_W])
            lead = tpi_max(lead, rows->high + tpi_min(pipeline->band, TPI_IR_MAX_OFFSET) *
                                                  tpi_min(rates[TPI_H], TPI_IR_MAX_OFFSET));
    }
    return lead;
}

/* Memory would be idle while the last loop works on its rings, so that loop fetches the next band.
 */
void tpi_prefetch_next_band(emitter *self, vector_id at) {
    const tpi_pipeline *pipeline = self->pipeline;
    if (self->loop != 0 || pipeline->band_axis != TPI_H) return;
    for (const tpi_func_buffer *buffer = pipeline->buffers;
         buffer != pipeline->buffers + pipeline->buffer_count; buffer++) {
        if (self->funcs[buffer->func].kind != TPI_FUNC_INPUT || !is_prefetched(self, buffer) ||
            buffer->strides[TPI_W] > TPI_MAX_PITCH ||
            buffer->strides[TPI_H] > TPI_IR_MAX_OFFSET >> 8)
            continue;
        const int64_t ahead =
            tpi_mul_saturated(lead_of(self, buffer->func), buffer->strides[TPI_H]);
        lane_map map;
        if (ahead > 0 && map_lanes(self, buffer->func, at, &map))
            prefetch_at(self, map.access.cursor, map.offsets[0], ahead);
    }
}
