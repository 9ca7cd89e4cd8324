/* Waiting: a bounded spin, and then a futex. */
#ifndef TILEPOOL_SCHED_WAIT_H
#define TILEPOOL_SCHED_WAIT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Processors fetch cache lines in pairs, so words that different threads write lie this far apart.
 */
enum { TPI_APART = 128 };

int64_t tpi_now_ns(void);

/* Starts zeroed, but for its first two fields. */
typedef struct {
    int64_t limit_ns;
    bool yields; /* offers the core to other threads, at the risk of losing it for a time slice */
    unsigned turns;
    int64_t started_ns;
} tpi_spin;

/* Pauses for a moment. False once it is time to sleep instead. */
bool tpi_spin_again(tpi_spin *spin);

#define TPI_ANY_WAITER UINT32_MAX

/* Sleeps if *word is `expected`, until a wake that shares a bit with `mask`. May return early. */
void tpi_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint32_t mask);
void tpi_futex_wake(_Atomic uint32_t *word, uint32_t mask);

#endif
