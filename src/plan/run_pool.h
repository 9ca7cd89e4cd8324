/* What one run needs beside its plan: a table of addresses, and an arena. All plans of a device
 * share one pool of these, so memory follows the runs in flight, however many plans there are. The
 * scheduler's client lock guards it. */
#ifndef TILEPOOL_PLAN_RUN_POOL_H
#define TILEPOOL_PLAN_RUN_POOL_H

#include "src/plan/aliasing.h"
#include "src/plan/tile.h"

/* Gives a finished plan its device's pool, which the device's first plan creates. */
tp_status tpi_run_pool_join(const tp_plan *plan, tpi_run_pool **pool);

/* Gives back the memory that no other plan needs. The device's last plan destroys the pool. */
void tpi_run_pool_leave(const tp_plan *plan);

/* Reserves room for the ports' addresses, and maybe an arena. `stream` is NULL for a run that
 * begins at once. A launch must call tpi_run_pool_begin, with this tpi_memory, when its turn comes.
 */
tp_status tpi_run_pool_take(const tp_plan *plan, const tp_stream *stream, bool with_arena,
                            tpi_memory **memory);
void tpi_run_pool_begin(void *memory);
void tpi_run_pool_release(tpi_memory *memory);

/* Gives the room that was reserved for tpi_find_alias. */
tpi_port_key *tpi_run_pool_keys(const tpi_memory *memory);

#endif
