/* The thread's sticky exception flags, through which kernels report a NaN or an overflow at no
 * cost. The scheduler gives the host its own flags back. */
#ifndef TILEPOOL_KERNELS_FP_FLAGS_H
#define TILEPOOL_KERNELS_FP_FLAGS_H

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

/* Lowers an FE_ flag, and says whether it was raised. On x86, feclearexcept is slow and touches x87
 * too; MXCSR has the flags in the same bits. */
static inline bool tpi_take_fp_flag(int flag) {
#ifdef __x86_64__
    int status = 0;
    __asm__ volatile("stmxcsr %0" : "=m"(status) : : "memory");
    if (!(status & flag)) return false;
    status ^= flag;
    __asm__ volatile("ldmxcsr %0" : : "m"(status) : "memory");
#else
    if (!fetestexcept(flag)) return false;
    (void)feclearexcept(flag);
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
    const bool works = tpi_take_fp_flag(FE_INVALID);
    __asm__ volatile("ldmxcsr %0" : : "m"(own) : "memory");
    return works;
#else
    return false;
#endif
}

#endif
