/* The one description of the CPU that tuning reads: its instruction set, its caches and its quirks.
 * A device keeps a copy, which a test may overwrite to take the paths of any other machine. */
#ifndef TILEPOOL_KERNELS_CPU_H
#define TILEPOOL_KERNELS_CPU_H

#include "tilepool.h"

/* A quirk changes speed, and never a result. */
typedef enum {
    /* A core reaches its last cache much faster than memory, so a result is worth keeping there for
     * longer. That is not so on servers whose cores all share one cache over a mesh. */
    TPI_QUIRK_FAST_LAST_CACHE = 1 << 0
} tpi_quirk;

/* Costs are estimated for this cache, so that fusion and the order of a sum are the same on all
 * machines of one ISA. */
enum { TPI_TYPICAL_L2_BYTES = 1280 << 10 };

/* A typical L1 has this many ways. Lines that are a way's bytes apart share a set. */
enum { TPI_L1_WAYS = 8, TPI_L1_WAY_BYTES = 4096 };

/* The caches of a device's threads. A cache that several of them share counts once. */
typedef struct {
    size_t l2_bytes_per_thread; /* the smallest share that any thread has */
    size_t last_level_bytes;    /* of all threads together */
} tpi_caches;

typedef struct {
    tp_isa isa;      /* the best that the CPU and its operating system run */
    int sve_bytes;   /* the length of an SVE vector, or 0 */
    unsigned quirks; /* a set of tpi_quirk */
    tpi_caches caches;
} tpi_cpu;

/* This machine's CPU. Its caches are left zero, because they depend on where the threads run. */
tpi_cpu tpi_cpu_detect(void);

/* Puts typical sizes in place of zeros, since some virtual machines report no caches. */
tpi_caches tpi_caches_or_typical(tpi_caches measured);

#endif
