/* The default floating-point mode for the length of a job: round to nearest, denormals kept,
 * exceptions masked. Leaving restores the thread's mode and its SSE or NEON exception flags.
 * fesetenv costs as much as a small job, so the registers are written only when they differ. */
#ifndef TILEPOOL_SCHED_FP_MODE_H
#define TILEPOOL_SCHED_FP_MODE_H

#include <stdint.h>

#if defined(__x86_64__)

typedef struct {
    uint32_t sse;
    uint16_t x87;
} tpi_fp_mode;

static inline tpi_fp_mode tpi_fp_read(void) {
    tpi_fp_mode mode = {0};
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(mode.sse), "=m"(mode.x87) : : "memory");
    return mode;
}

static inline void tpi_fp_change(tpi_fp_mode from, tpi_fp_mode to) {
    if (from.sse != to.sse) __asm__ volatile("ldmxcsr %0" : : "m"(to.sse) : "memory");
    if (from.x87 != to.x87) __asm__ volatile("fldcw %0" : : "m"(to.x87) : "memory");
}

static inline tpi_fp_mode tpi_fp_enter(void) {
    enum { SSE_FLAGS = 0x3f, SSE_DEFAULT = 0x1f80, X87_DEFAULT = 0x37f };
    tpi_fp_mode host = tpi_fp_read();
    tpi_fp_change(host, (tpi_fp_mode){SSE_DEFAULT | (host.sse & SSE_FLAGS), X87_DEFAULT});
    return host;
}

static inline void tpi_fp_leave(const tpi_fp_mode *host) { tpi_fp_change(tpi_fp_read(), *host); }

#elif defined(__aarch64__)

typedef struct {
    uint64_t control;
    uint64_t flags;
} tpi_fp_mode;

static inline tpi_fp_mode tpi_fp_read(void) {
    tpi_fp_mode mode = {0};
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode.control) : : "memory");
    __asm__ volatile("mrs %0, fpsr" : "=r"(mode.flags) : : "memory");
    return mode;
}

static inline void tpi_fp_change(tpi_fp_mode from, tpi_fp_mode to) {
    if (from.control != to.control) __asm__ volatile("msr fpcr, %0" : : "r"(to.control) : "memory");
    if (from.flags != to.flags) __asm__ volatile("msr fpsr, %0" : : "r"(to.flags) : "memory");
}

static inline tpi_fp_mode tpi_fp_enter(void) {
    tpi_fp_mode host = tpi_fp_read();
    tpi_fp_change(host, (tpi_fp_mode){.control = 0, .flags = host.flags});
    return host;
}

static inline void tpi_fp_leave(const tpi_fp_mode *host) { tpi_fp_change(tpi_fp_read(), *host); }

#else

#include <fenv.h>

typedef fenv_t tpi_fp_mode;

static inline tpi_fp_mode tpi_fp_enter(void) {
    tpi_fp_mode host;
    (void)fegetenv(&host);
    (void)fesetenv(FE_DFL_ENV);
    return host;
}

static inline void tpi_fp_leave(const tpi_fp_mode *host) { (void)fesetenv(host); }

#endif

#endif
