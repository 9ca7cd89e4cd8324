/* The thread's sticky flag for invalid operations, through which some kernels report a NaN at no
 * cost. The scheduler gives the host its own flags back. */
#ifndef TILEPOOL_KERNELS_POOL_INVALID_FLAG_H
#define TILEPOOL_KERNELS_POOL_INVALID_FLAG_H

#include <stdbool.h>
#include <stdint.h>

/* Lowers the flag, and says whether it was raised. feclearexcept is slow, and touches x87 too. */
static inline bool tpi_take_invalid_flag(void) {
#ifdef __x86_64__
    enum { INVALID = 1 };
    uint32_t status = 0;
    __asm__ volatile("stmxcsr %0" : "=m"(status) : : "memory");
    if (!(status & INVALID)) return false;
    status ^= INVALID;
    __asm__ volatile("ldmxcsr %0" : : "m"(status) : "memory");
#endif
    return true;
}

/* Valgrind, and some emulators, never raise it. The thread's own mode and flags are kept. */
static inline bool tpi_invalid_flag_works(void) {
#ifdef __x86_64__
    const uint32_t all_masked = 0x1f80;
    uint32_t own = 0;
    float nan = __builtin_nanf("");
    __asm__ volatile("stmxcsr %0\n\tldmxcsr %2\n\tmaxps %1, %1"
                     : "=m"(own), "+x"(nan)
                     : "m"(all_masked)
                     : "memory");
    const bool works = tpi_take_invalid_flag();
    __asm__ volatile("ldmxcsr %0" : : "m"(own) : "memory");
    return works;
#else
    return false;
#endif
}

#endif
