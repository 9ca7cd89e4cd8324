#include "tests/support/code_watch.h"

#include <stdatomic.h>
#include <sys/mman.h>

static _Atomic int64_t requests, requested_bytes, largest_bytes, writable_requests;

static void count(size_t bytes, int access) {
    if (!(access & PROT_EXEC)) return;
    requests++;
    requested_bytes += (int64_t)bytes;
    writable_requests += (access & PROT_WRITE) != 0;
    for (int64_t seen = largest_bytes; seen < (int64_t)bytes;)
        if (atomic_compare_exchange_weak(&largest_bytes, &seen, (int64_t)bytes)) break;
}

code_requests code_requests_so_far(void) {
    return (code_requests){requests, requested_bytes, largest_bytes, writable_requests};
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(mmap) __real_mmap, __wrap_mmap;
__typeof__(mprotect) __real_mprotect, __wrap_mprotect;

void *__wrap_mmap(void *at, size_t bytes, int access, int flags, int file, off_t offset) {
    count(bytes, access);
    return __real_mmap(at, bytes, access, flags, file, offset);
}

int __wrap_mprotect(void *at, size_t bytes, int access) {
    count(bytes, access);
    return __real_mprotect(at, bytes, access);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
