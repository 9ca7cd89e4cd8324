/* What a thread needs to know to run the tiles of one grid. */
#ifndef TILEPOOL_SCHED_WORK_H
#define TILEPOOL_SCHED_WORK_H

#include "src/sched/station.h"
#include "src/sched/trace.h"

typedef struct {
    tpi_tile_function *run_tile;
    const void *stage;
    void *context;
    size_t scratch_bytes;
    char *lent_scratch;
    tpi_span *span; /* the grid's, in a trace; or NULL */
} tpi_work;

static inline tpi_tile_env tpi_site_for(const tpi_work *work, tpi_station *station, int home) {
    return (tpi_tile_env){work->lent_scratch
                              ? work->lent_scratch + (size_t)station->seat * work->scratch_bytes
                              : tpi_scratch_get(&station->scratch, work->scratch_bytes),
                          station->seat, home};
}

static inline void tpi_work_on(const tpi_work *work, int64_t tile, const tpi_tile_env *site,
                               tpi_taking taking) {
    tpi_span *span = work->span ? tpi_span_begin_tile(work->span, tile, site, taking) : NULL;
    work->run_tile(work->stage, work->context, tile, site);
    if (span) tpi_span_end(span);
}

#endif
