#include "src/sched/wait.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { TURNS_PER_CLOCK_READ = 64 };

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

int64_t tpi_now_ns(void) {
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

bool tpi_spin_again(tpi_spin *spin) {
    if (spin->limit_ns == 0) return false;
    relax();
    if (++spin->turns % TURNS_PER_CLOCK_READ != 0) return true;
    if (spin->turns == TURNS_PER_CLOCK_READ) {
        spin->started_ns = tpi_now_ns();
        return true;
    }
    if (spin->yields) (void)sched_yield();
    return tpi_now_ns() - spin->started_ns < spin->limit_ns;
}

void tpi_futex_wait(_Atomic uint32_t *word, uint32_t expected, uint32_t mask) {
    (void)syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected, NULL, NULL, mask);
}

void tpi_futex_wake(_Atomic uint32_t *word, uint32_t mask) {
    (void)syscall(SYS_futex, word, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, mask);
}
