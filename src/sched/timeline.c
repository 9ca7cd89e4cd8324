#include "src/sched/timeline.h"

#include <unistd.h>

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/sched/wait.h"

tpi_timeline *tpi_timeline_create(size_t capacity) {
    tpi_timeline *timeline = tpi_alloc(1, sizeof *timeline);
    if (!timeline) return NULL;
    if (capacity <= PTRDIFF_MAX / sizeof *timeline->spans)
        timeline->spans = tpi_alloc(capacity, sizeof *timeline->spans);
    if (!timeline->spans) {
        tpi_set_error("out of memory: no room for a trace whose max_spans is %zu", capacity);
        tpi_free(timeline);
        return NULL;
    }
    timeline->refcount = 1;
    timeline->capacity = capacity;
    timeline->started_ns = tpi_now_ns();
    return timeline;
}

void tpi_timeline_release(tpi_timeline *timeline) {
    if (--timeline->refcount > 0) return;
    tpi_free(timeline->spans);
    tpi_free(timeline);
}

static tpi_timeline_span *begin(tpi_timeline *timeline, int64_t tile, int thread_id) {
    const size_t number = atomic_fetch_add_explicit(&timeline->claimed, 1, memory_order_relaxed);
    if (number >= timeline->capacity) return NULL;
    tpi_timeline_span *span = &timeline->spans[number];
    span->timeline = timeline;
    span->tile = tile;
    span->thread_id = thread_id;
    span->tid = gettid();
    span->begin_ns = tpi_now_ns();
    return span;
}

tpi_timeline_span *tpi_timeline_begin_grid(tpi_timeline *timeline, const tpi_grid *grid,
                                           void *context, int thread_id) {
    tpi_timeline_span *span = begin(timeline, grid->tiles, thread_id);
    if (!span) {
        /* The grid's tiles will not know of the timeline, so they count as dropped here. */
        atomic_fetch_add_explicit(&timeline->claimed, (size_t)grid->tiles, memory_order_relaxed);
        return NULL;
    }
    span->grid = span;
    if (grid->put_name)
        grid->put_name(grid->data, context, &(tpi_text){span->name, sizeof span->name, 0});
    tpi_trim_utf8(span->name);
    return span;
}

tpi_timeline_span *tpi_timeline_begin_tile(const tpi_timeline_span *grid, int64_t tile,
                                           const tpi_tile_env *env, tpi_tile_origin origin) {
    tpi_timeline_span *span = begin(grid->timeline, tile, env->thread_id);
    if (!span) return NULL;
    span->grid = grid;
    span->home = env->home;
    span->origin = origin;
    return span;
}

static void leave_open_state(tpi_timeline_span *span, tpi_span_state state) {
    tpi_span_state open = TPI_SPAN_OPEN;
    (void)atomic_compare_exchange_strong(&span->state, &open, state);
}

void tpi_timeline_end(tpi_timeline_span *span) {
    span->end_ns = tpi_now_ns();
    leave_open_state(span, TPI_SPAN_ENDED);
}

void tpi_timeline_stop(tpi_timeline *timeline) {
    timeline->spans_at_stop = timeline->claimed;
    for (size_t i = 0; i < tpi_timeline_kept(timeline); i++)
        leave_open_state(&timeline->spans[i], TPI_SPAN_LEFT_OUT);
    timeline->is_stopped = true;
}
