/* Finds an output that shares memory with another port of a run. */
#ifndef TILEPOOL_PLAN_ALIASING_H
#define TILEPOOL_PLAN_ALIASING_H

#include "src/plan/plan.h"

/* This many ports are compared in pairs, and need no keys. */
enum { TPI_FEW_PORTS = 16 };

typedef struct {
    uint64_t key;
    int port;
} tpi_port_key;

typedef struct {
    int output, other; /* both are the count of ports if nothing is shared */
} tpi_alias;

/* Gives the first output that overlaps an input or a later output, and the first of those. `keys`
 * is room for one key for each port. */
tpi_alias tpi_find_alias(const tpi_port *ports, char *const *addresses, int count,
                         tpi_port_key *keys);

static inline bool tpi_ranges_meet(const char *a, int64_t a_bytes, const char *b, int64_t b_bytes) {
    const uintptr_t apart = (uintptr_t)a - (uintptr_t)b;
    return a_bytes && b_bytes && (apart < (uintptr_t)b_bytes || -apart < (uintptr_t)a_bytes);
}

#endif
