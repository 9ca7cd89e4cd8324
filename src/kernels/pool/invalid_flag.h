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

#endif
