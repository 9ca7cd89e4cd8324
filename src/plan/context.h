/* Run contexts: what one run needs beside its plan. A plan keeps them for its next runs. */
#ifndef TILEPOOL_PLAN_CONTEXT_H
#define TILEPOOL_PLAN_CONTEXT_H

#include "src/plan/tile.h"

tp_status tpi_context_pool_create(const tp_plan *plan, tpi_context_pool **pool);
void tpi_context_pool_destroy(tpi_context_pool *pool);

/* Room for the ports' addresses, and maybe an arena. The launches of one stream run in turn, so
 * they share an arena however many are queued; `stream` is NULL for a run of its own. */
tp_status tpi_context_take(tpi_context_pool *pool, const tp_stream *stream, bool with_arena,
                           tpi_memory **memory);
void tpi_context_release(tpi_memory *memory);

#endif
