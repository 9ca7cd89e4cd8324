/* Makes the Nth request for one kind of resource fail, and counts what the library holds. Heap
 * memory goes through tp_set_allocator, and the rest through the linker. */
#ifndef TESTS_FAULTS_FAULT_H
#define TESTS_FAULTS_FAULT_H

#include <stdbool.h>

typedef enum {
    FAULT_HEAP,
    FAULT_MAPPING,
    FAULT_THREAD,
    FAULT_AFFINITY, /* reading a mask, or setting one */
    FAULT_PLACEMENT /* mbind, move_pages, get_mempolicy and madvise */
} fault_kind;

/* Before the library is first used. */
void use_faulty_heap(void);
long heap_blocks(void);

/* Stops refusing, as when the host has made room. */
void mend_fault(void);

/* As below, for every `step`th request from the `first`, which counts from 1. */
int for_some_faults(fault_kind kind, void (*life)(void *), void *context, int first, int step);

/* Calls `life` with each of its requests of that kind refused in turn: alone, and with all after
 * it. Each time, it must give back all memory and threads. Returns the requests that an unharmed
 * life made. */
static inline int for_each_fault(fault_kind kind, void (*life)(void *), void *context) {
    return for_some_faults(kind, life, context, 1, 1);
}

/* Whether a request has been refused in this life. */
bool fault_has_struck(void);

#endif
