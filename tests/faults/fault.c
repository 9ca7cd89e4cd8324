#include "tests/faults/fault.h"

#include <dlfcn.h>
#include <errno.h>
#include <numaif.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/census.h"
#include "tests/support/require.h"
#include "tilepool.h"

static _Atomic fault_kind armed;
static atomic_int requests, first_refused, last_refused, refusals;
static atomic_long blocks, pages;

static bool refuses(fault_kind kind) {
    if (kind != armed) return false;
    const int number = ++requests;
    const bool refused = number >= first_refused && number <= last_refused;
    refusals += refused;
    return refused;
}

static int fail_with(int error) {
    errno = error;
    return -1;
}

/* Blocks are aligned no better than was asked, and hold garbage. */
static void *allocate(void *context, size_t bytes, size_t alignment) {
    void *block = NULL;
    if (refuses(FAULT_HEAP) || posix_memalign(&block, 128, alignment + bytes) != 0) return NULL;
    ++*(atomic_long *)context;
    return memset((char *)block + alignment, 0xa5, bytes);
}

static void release(void *context, void *block) {
    --*(atomic_long *)context;
    free((char *)block - (uintptr_t)block % 128);
}

static long pages_in(size_t bytes) { return ((long)bytes + getpagesize() - 1) / getpagesize(); }

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
 */
#define WRAP(result, name, parameters)                                                             \
    result __real_##name parameters;                                                               \
    result __wrap_##name parameters

WRAP(void *, mmap, (void *at, size_t bytes, int access, int flags, int file, off_t offset)) {
    if (refuses(FAULT_MAPPING)) return fail_with(ENOMEM), MAP_FAILED;
    void *mapped = __real_mmap(at, bytes, access, flags, file, offset);
    if (mapped != MAP_FAILED) pages += pages_in(bytes);
    return mapped;
}

WRAP(int, munmap, (void *at, size_t bytes)) {
    pages -= pages_in(bytes);
    return __real_munmap(at, bytes);
}

WRAP(int, pthread_create,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*start)(void *),
      void *argument)) {
    return refuses(FAULT_THREAD) ? EAGAIN
                                 : __real_pthread_create(thread, attributes, start, argument);
}

WRAP(long, mbind,
     (void *at, unsigned long bytes, int mode, const unsigned long *nodes, unsigned long bits,
      unsigned flags)) {
    return refuses(FAULT_PLACEMENT) ? fail_with(EPERM)
                                    : __real_mbind(at, bytes, mode, nodes, bits, flags);
}

WRAP(long, move_pages,
     (int process, unsigned long count, void **at, const int *to, int *nodes, int flags)) {
    return refuses(FAULT_PLACEMENT) ? fail_with(EPERM)
                                    : __real_move_pages(process, count, at, to, nodes, flags);
}

/* The kernel would deny the nodes of a machine that is made up. */
WRAP(long, get_mempolicy,
     (int *mode, unsigned long *nodes, unsigned long bits, void *at, unsigned flags)) {
    return refuses(FAULT_PLACEMENT) || getenv("HWLOC_SYNTHETIC")
               ? fail_with(EPERM)
               : __real_get_mempolicy(mode, nodes, bits, at, flags);
}

WRAP(int, madvise, (void *at, size_t bytes, int advice)) {
    return refuses(FAULT_PLACEMENT) ? fail_with(EINVAL) : __real_madvise(at, bytes, advice);
}

/* hwloc makes these calls too, and the linker wraps none in a shared library. */
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))
#define INTERPOSED __attribute__((visibility("default")))

INTERPOSED int sched_getaffinity(pid_t thread, size_t bytes, cpu_set_t *mask) {
    return refuses(FAULT_AFFINITY) ? fail_with(EPERM)
                                   : NEXT(sched_getaffinity)(thread, bytes, mask);
}

INTERPOSED int pthread_setaffinity_np(pthread_t thread, size_t bytes, const cpu_set_t *mask) {
    return refuses(FAULT_AFFINITY) ? EPERM : NEXT(pthread_setaffinity_np)(thread, bytes, mask);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
 */

void use_faulty_heap(void) {
    REQUIRE_OK(tp_set_allocator(&(tp_allocator){allocate, release, .context = &blocks}));
}

long heap_blocks(void) { return blocks; }

void mend_fault(void) { last_refused = 0; }

bool fault_has_struck(void) { return refusals > 0; }

/* Says whether the fault struck. */
static bool live(void (*life)(void *), void *context, int first, int last) {
    const int64_t threads = take_census().threads;
    const long blocks_before = blocks, pages_before = pages;
    requests = refusals = 0;
    first_refused = first;
    last_refused = last;
    life(context);
    mend_fault();
    const int64_t threads_left = first ? census_of_threads(threads).threads - threads : 0;
    REQUIRE(blocks == blocks_before && pages == pages_before && threads_left <= 0,
            "with requests %d to %d refused, %ld blocks, %ld pages and %d threads are left", first,
            last, blocks - blocks_before, pages - pages_before, (int)threads_left);
    return fault_has_struck();
}

int for_some_faults(fault_kind kind, void (*life)(void *), void *context, int first, int step) {
    armed = kind;
    live(life, context, 0, 0);
    const int made = requests;
    /* Threads may change the count from one life to the next. */
    for (int n = first; live(life, context, n, n) || n < made; n += step)
        live(life, context, n, INT32_MAX);
    return made;
}
