/* One window over each whole plane. In NCSP each plane is reduced to one vector, and LANES of
 * those to one result each. */

enum { CHAINS = 4, MAX_CHAIN = 8, LONG_RUN = 4 * CHAINS * LANES };

INLINE acc load_numbered(state *s, acc loaded, int64_t tap) {
    watch(s, loaded, loaded);
    if (NUMBERS_TAPS) loaded.extra = vi_iota();
    return at_tap(loaded, tap);
}

INLINE acc reduce_run(state *s, const tpi_pool_call *call, acc total, const char *from,
                      int64_t length, int64_t tap) {
    int64_t done = 0;
    while (length >= LONG_RUN && done + CHAINS * LANES <= length) {
        /* A sum's chains start afresh, since its error follows their length. */
        const int64_t end = AVERAGES ? tpi_min(length, done + CHAINS * MAX_CHAIN * LANES) : length;
        acc chains[CHAINS] = {identity(s), identity(s), identity(s), identity(s)};
        for (; done + CHAINS * LANES <= end; done += CHAINS * LANES) {
            UNROLLED
            for (int64_t i = 0; i < CHAINS; i++) {
                int64_t at = done + i * LANES;
                acc loaded = acc_load(s, from + at * source_bytes(s), LANES);
                chains[i] = combine(s, chains[i], load_numbered(s, loaded, tap + at));
            }
        }
        total =
            combine(s, total,
                    combine(s, combine(s, chains[0], chains[1]), combine(s, chains[2], chains[3])));
    }
    for (; done + LANES <= length; done += LANES) {
        acc loaded = acc_load(s, from + done * source_bytes(s), LANES);
        total = combine(s, total, load_numbered(s, loaded, tap + done));
    }
    if (done == length) return total;
    acc last = load_real(s, call, from + done * source_bytes(s), lanes_below(length - done));
    return combine(s, total, load_numbered(s, last, tap + done));
}

/* As reduce_run does, for LANES planes side by side. */
INLINE void reduce_short_planes(state *s, const tpi_pool_call *call, const char *first,
                                int64_t length, acc totals[LANES]) {
    const int64_t apart = call->source.group;
    UNROLLED
    for (int i = 0; i < LANES; i++) totals[i] = identity(s);
    for (int64_t done = 0; done < length; done += LANES) {
        const vmask real = lanes_below(length - done);
        const char *from = first + done * source_bytes(s);
        UNROLLED
        for (int i = 0; i < LANES; i++, from += apart) {
            __builtin_prefetch(from + LANES * apart);
            totals[i] =
                combine(s, totals[i], load_numbered(s, load_real(s, call, from, real), done));
        }
    }
}

/* Leaves the result of totals[i] in lane i of totals[0]. */
INLINE void reduce_lanes_of_all(const state *s, acc totals[LANES]) {
    UNROLLED
    for (int round = 1; round <= __builtin_ctz(LANES); round++) {
        UNROLLED
        for (int64_t i = 0; i < LANES >> round; i++) {
            acc a = totals[2 * i], b = totals[2 * i + 1];
            acc even = {vf_even(a.value, b.value), (vi)vf_even((vf)a.extra, (vf)b.extra)};
            acc odd = {vf_odd(a.value, b.value), (vi)vf_odd((vf)a.extra, (vf)b.extra)};
            totals[i] = combine(s, even, odd);
        }
    }
}

static void spread(char *to, int64_t stride, const char *from, int64_t size, int64_t count) {
    for (int64_t i = 0; i < count; i++) memcpy(to + i * stride, from + i * size, (size_t)size);
}

INLINE void emit_planes(state *s, const tpi_pool_call *call, acc totals, ending end, int64_t group,
                        int64_t count) {
    const spot_step lane = lane_step(s);
    const spot to = spot_of_row(call, group, 0, 0);
    bool dense = call->result.group == lane.value && call->indices.group == lane.index;
    char values[VECTOR_BYTES], indices[VECTOR_BYTES];
    emit(s, totals, end, dense ? to : (spot){values, indices}, count);
    if (dense) return;
    spread(to.value, call->result.group, values, lane.value, count);
    if (NUMBERS_TAPS) spread(to.index, call->indices.group, indices, lane.index, count);
}

/* Reduces one vector of each of a run of pixels. */
INLINE void reduce_pixels(state *s, const char *from, int64_t step, int64_t count,
                          acc chains[2 * CHAINS]) {
    for (; count >= 2 * CHAINS; count -= 2 * CHAINS) {
        UNROLLED
        for (int i = 0; i < 2 * CHAINS; i += 2, from += 2 * step) {
            acc a = acc_load(s, from, ITEMS), b = acc_load(s, from + step, ITEMS);
            watch(s, a, b);
            chains[i] = combine(s, chains[i], a);
            chains[i + 1] = combine(s, chains[i + 1], b);
        }
    }
    UNROLLED
    for (int i = 0; i < 2 * CHAINS - 1; i++, from += step) {
        if (i == count) break;
        acc a = acc_load(s, from, ITEMS);
        watch(s, a, a);
        chains[i] = combine(s, chains[i], a);
    }
}

/* A block has too few vectors to hide the latency of one chain for each. */
static bool blocked_planes(const tpi_pool_call *call) {
    state s = state_of(call);
    const tpi_axis *axes = call->op->window.axes;
    const int64_t divisor = call->op->divisor ? call->op->divisor : call->op->window.taps;
    const ending end = ending_of_note(AVERAGES ? divisor : 0);
    const bool dense = call->source.row == axes[TPI_WIDTH].in * call->source.pixel;
    const int64_t rows = dense ? axes[TPI_HEIGHT].in : 1;
    for (int64_t group = 0; group < call->groups; group++) {
        for (int64_t lane = 0; lane < call->lanes; lane += ITEMS) {
            acc chains[2 * CHAINS];
            UNROLLED
            for (int i = 0; i < 2 * CHAINS; i++) chains[i] = identity(&s);
            for (int64_t z = 0; z < axes[TPI_DEPTH].in; z++) {
                for (int64_t y = 0; y < axes[TPI_HEIGHT].in; y += rows) {
                    const char *run = tpi_pixel_at(&call->source, group, z, y, 0);
                    reduce_pixels(&s, run + lane * source_bytes(&s), call->source.pixel,
                                  rows * axes[TPI_WIDTH].in, chains);
                }
            }
            UNROLLED
            for (int level = 1; level <= __builtin_ctz(2 * CHAINS); level++) {
                UNROLLED
                for (int64_t i = 0; i < 2 * CHAINS >> level; i++)
                    chains[i] = combine(&s, chains[2 * i], chains[2 * i + 1]);
            }
            emit(&s, chains[0], end,
                 spot_moved(spot_of_row(call, group, 0, 0), lane_step(&s), lane), ITEMS);
        }
    }
    return went_well(&s);
}

static bool planes(const tpi_pool_call *call) {
#ifdef FOR_F64_SUMS
    /* Each further run of dense pixels would add to the error that ../cost.c has counted. */
    const tpi_axis *depth = call->op->window.axes, *height = depth + 1;
    const int64_t row = height[1].in * call->source.pixel;
    if ((height->in > 1 && call->source.row != row) ||
        (depth->in > 1 && call->source.depth != height->in * row))
        return f64_sums(call);
#endif
    if (!NUMBERS_TAPS && call->lanes > 1) return blocked_planes(call);
    state s = state_of(call);
    const tpi_axis *axes = call->op->window.axes;
    const tpi_pixels source = call->source;
    int64_t slices = axes[TPI_DEPTH].in, rows = axes[TPI_HEIGHT].in, length = axes[TPI_WIDTH].in;
    if (rows == 1 || source.row == length * source_bytes(&s)) length *= rows, rows = 1;
    if (rows == 1 && source.depth == length * source_bytes(&s)) length *= slices, slices = 1;
    int64_t divisor = call->op->divisor ? call->op->divisor : call->op->window.taps;
    const ending end = ending_of_note(AVERAGES ? divisor : 0);
    for (int64_t group = 0; group < call->groups; group += LANES) {
        int64_t count = tpi_min(call->groups - group, LANES);
        acc totals[LANES];
        if (count == LANES && slices * rows == 1 && length < LONG_RUN) {
            reduce_short_planes(&s, call, tpi_pixel_at(&source, group, 0, 0, 0), length, totals);
            reduce_lanes_of_all(&s, totals);
            emit_planes(&s, call, totals[0], end, group, count);
            continue;
        }
        for (int64_t i = 0; i < LANES; i++) {
            acc total = identity(&s);
            for (int64_t z = 0; i < count && z < slices; z++) {
                for (int64_t y = 0; y < rows; y++) {
                    total = reduce_run(&s, call, total, tpi_pixel_at(&source, group + i, z, y, 0),
                                       length, (z * rows + y) * length);
                }
            }
            totals[i].value = total.value;
            if (USES_EXTRA) totals[i].extra = total.extra;
        }
        reduce_lanes_of_all(&s, totals);
        emit_planes(&s, call, totals[0], end, group, count);
    }
    return went_well(&s);
}
