#include "src/sched/buffer.h"

#include "src/base/alloc.h"
#include "src/base/status.h"
#include "src/sched/job.h"
#include "src/sched/pages.h"
#include "src/sched/queue.h"

enum {
    MAX_PIECES = 4096 /* each is a mapping, of which a process may have some 65,000 */
};

struct tp_buffer {
    tpi_scheduler *scheduler;
    tp_buffer_info info;
    tpi_deferred_free deferred;
};

static tp_status check_options(const tpi_topology *topology, const tp_buffer_options *options) {
    if (options->placement != TP_PLACE_ON_NUMA_NODE) {
        if (options->node == 0) return TP_OK;
        return TPI_INVALID("options.node is %d, but only TP_PLACE_ON_NUMA_NODE reads it",
                           options->node);
    }
    if (options->node >= 0 && hwloc_bitmap_isset(topology->memories, (unsigned)options->node))
        return TP_OK;
    return TPI_INVALID("options.node is %d, which is no NUMA node that this process may use",
                       options->node);
}

/* Bytes that no tile works on go with those before them. */
static int domain_at(const tpi_topology *topology, const tpi_tile_map *tiles, size_t offset,
                     int before) {
    const double share = tiles->share_at(tiles->context, offset);
    return share < 0 ? before : tpi_domain_at_share(topology, share);
}

static bool follow_tiles(const tpi_topology *topology, const tpi_tile_map *tiles,
                         const tp_buffer_info *buffer) {
    const size_t page = tpi_page_bytes(), step = (buffer->bytes / page / MAX_PIECES + 1) * page;
    bool accepted = true;
    size_t begin = 0;
    int domain = domain_at(topology, tiles, step / 2, 0);
    for (size_t end = step; accepted && begin < buffer->bytes; end += step) {
        const bool is_last = end >= buffer->bytes;
        const int next = is_last ? -1 : domain_at(topology, tiles, end + step / 2, domain);
        if (next == domain) continue;
        accepted =
            tpi_pages_prefer((char *)buffer->data + begin, (is_last ? buffer->bytes : end) - begin,
                             topology->domains[domain].memory);
        begin = end;
        domain = next;
    }
    if (!accepted) tpi_pages_unplace(buffer->data, buffer->bytes);
    return accepted;
}

static bool place(const tpi_topology *topology, const tp_buffer_options *options,
                  const tpi_tile_map *tiles, const tp_buffer_info *buffer) {
    if (options->placement == TP_PLACE_FIRST_TOUCH) return true;
    if (!hwloc_topology_is_thissystem(topology->machine)) return false;
    if (options->placement == TP_PLACE_INTERLEAVED)
        return tpi_topology_interleave(topology, buffer->data, buffer->bytes);
    if (options->placement == TP_PLACE_WITH_TILES) return follow_tiles(topology, tiles, buffer);
    return tpi_pages_prefer(buffer->data, buffer->bytes, options->node);
}

static tp_status map(const tpi_topology *topology, const tp_buffer_options *options,
                     const tpi_tile_map *tiles, tp_buffer_info *buffer) {
    *buffer = (tp_buffer_info){.bytes = options->bytes, .is_placed = true};
    if (buffer->bytes == 0) return TP_OK;
    const bool huge = buffer->bytes >= TPI_HUGE_PAGE_BYTES && !options->no_huge_pages;
    buffer->data = tpi_pages_map(buffer->bytes, huge ? TPI_HUGE_PAGE_BYTES : 0);
    if (!buffer->data) return TP_OUT_OF_MEMORY;
    buffer->wants_huge_pages = tpi_pages_advise_huge(buffer->data, buffer->bytes, huge) && huge;
    buffer->is_placed = place(topology, options, tiles, buffer);
    return TP_OK;
}

tp_status tpi_buffer_create(tpi_scheduler *scheduler, const tp_buffer_options *options,
                            const tpi_tile_map *tiles, tp_buffer **buffer) {
    *buffer = NULL;
    const tpi_topology *topology = tpi_scheduler_topology(scheduler);
    TPI_TRY(check_options(topology, options));
    tp_buffer *made = tpi_alloc(1, sizeof *made);
    if (!made) return TP_OUT_OF_MEMORY;
    const tp_status status = map(topology, options, tiles, &made->info);
    if (status != TP_OK) {
        tpi_free(made);
        return status;
    }
    made->scheduler = tpi_scheduler_retain(scheduler);
    /* It may have the address of an older buffer that lay on other nodes. */
    tpi_runner_forget_placements(tpi_scheduler_runner(scheduler));
    *buffer = made;
    return TP_OK;
}

static void free_buffer(void *object) {
    tp_buffer *buffer = object;
    if (buffer->info.data) tpi_pages_unmap(buffer->info.data, buffer->info.bytes);
    tpi_free(buffer);
}

/* While queued work delays the free, that work's streams keep the scheduler alive. */
void tp_buffer_destroy(tp_buffer *buffer) {
    if (!buffer) return;
    tpi_scheduler *scheduler = buffer->scheduler;
    buffer->deferred = (tpi_deferred_free){.free_object = free_buffer, .object = buffer};
    tpi_dispatcher_defer(tpi_scheduler_dispatcher(scheduler), &buffer->deferred);
    tpi_scheduler_release(scheduler);
}

void *tp_buffer_data(const tp_buffer *buffer) { return buffer ? buffer->info.data : NULL; }

tp_status tp_buffer_query(const tp_buffer *buffer, tp_buffer_info *info) {
    if (!buffer) return TPI_INVALID("tp_buffer_query: buffer is NULL");
    if (!info) return TPI_INVALID("tp_buffer_query: info is NULL");
    *info = buffer->info;
    return TP_OK;
}
