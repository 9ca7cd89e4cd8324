/* The ways in which a thread waits: a bounded spin, a futex, and a mutex. */
#ifndef TILEPOOL_SCHED_WAIT_H
#define TILEPOOL_SCHED_WAIT_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Processors fetch cache lines in pairs, so this much padding prevents false sharing. */
enum { TPI_PADDING = 128 };

int64_t tpi_now_ns(void);

/* A spin starts zeroed, except for its first two fields. */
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

/* The scheduler's locks are held for moments, so a short spin spares most of the sleeps. */
static inline void tpi_lock_init(pthread_mutex_t *lock) {
    // NOLINTNEXTLINE(cert-fio38-c,misc-non-copyable-objects): it copies no live mutex
    *lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
}

static inline void tpi_lock(pthread_mutex_t *lock) { (void)pthread_mutex_lock(lock); }
static inline void tpi_unlock(pthread_mutex_t *lock) { (void)pthread_mutex_unlock(lock); }

#endif
