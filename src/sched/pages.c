#include "src/sched/pages.h"

#include <numaif.h>
#include <sys/mman.h>
#include <unistd.h>

#include "src/base/status.h"

/* The kernel reads and writes one bit fewer than it is told. */
enum { MAX_NODES = TPI_NODE_WORDS * TPI_WORD_BITS, MASK_BITS = MAX_NODES + 1 };

size_t tpi_page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

static size_t round_up(size_t number, size_t unit) { return (number + unit - 1) & ~(unit - 1); }

void *tpi_pages_map(size_t bytes, size_t alignment) {
    const size_t page = tpi_page_bytes(), slack = alignment > page ? alignment - page : 0;
    const size_t length = round_up(bytes, page);
    char *mapped = bytes > PTRDIFF_MAX ? MAP_FAILED
                                       : mmap(NULL, length + slack, PROT_READ | PROT_WRITE,
                                              MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) {
        tpi_set_error("out of memory: cannot map %zu bytes", bytes);
        return NULL;
    }
    const size_t before = round_up((uintptr_t)mapped, slack + page) - (uintptr_t)mapped;
    if (before > 0) tpi_pages_unmap(mapped, before);
    if (slack > before) tpi_pages_unmap(mapped + before + length, slack - before);
    return mapped + before;
}

void tpi_pages_unmap(void *pages, size_t bytes) { (void)munmap(pages, bytes); }

void tpi_pages_discard(void *pages, size_t bytes) { (void)madvise(pages, bytes, MADV_DONTNEED); }

static bool set_policy(void *pages, size_t bytes, int policy, const int *nodes, int count) {
    unsigned long mask[TPI_NODE_WORDS] = {0};
    for (int i = 0; i < count; i++) {
        if (nodes[i] < 0 || nodes[i] >= MAX_NODES) return false;
        mask[nodes[i] / TPI_WORD_BITS] |= 1UL << nodes[i] % TPI_WORD_BITS;
    }
    return mbind(pages, bytes, policy, mask, MASK_BITS, 0) == 0;
}

bool tpi_pages_allowed_nodes(unsigned long mask[TPI_NODE_WORDS]) {
    return get_mempolicy(NULL, mask, MASK_BITS, NULL, MPOL_F_MEMS_ALLOWED) == 0;
}

void tpi_pages_unplace(void *pages, size_t bytes) {
    (void)set_policy(pages, bytes, MPOL_DEFAULT, NULL, 0);
}

bool tpi_pages_prefer(void *pages, size_t bytes, int node) {
    return set_policy(pages, bytes, MPOL_PREFERRED, &node, 1);
}

bool tpi_pages_interleave(void *pages, size_t bytes, const int *nodes, int count) {
    return set_policy(pages, bytes, MPOL_INTERLEAVE, nodes, count);
}

bool tpi_pages_advise_huge(void *pages, size_t bytes, bool wanted) {
    return madvise(pages, bytes, wanted ? MADV_HUGEPAGE : MADV_NOHUGEPAGE) == 0;
}

bool tpi_pages_locate(const void **addresses, int count, int *nodes) {
    /* With no nodes to move them to, this only reports. */
    return move_pages(0, (unsigned long)count, (void **)addresses, NULL, nodes, 0) == 0;
}

int tp_numa_node_of(const void *address) {
    int node = TP_NO_NUMA_NODE;
    return tpi_pages_locate(&address, 1, &node) && node >= 0 ? node : TP_NO_NUMA_NODE;
}
