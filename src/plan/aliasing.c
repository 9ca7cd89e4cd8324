/* Many ports are sorted by address, and fall into clusters whose ranges meet. Slices of one tensor
 * may interleave, so a cluster is sorted again by its addresses modulo its largest stride, and so
 * on down the strides. Ports that share a byte share its remainder too, and so are never parted:
 *
 *     addresses     a a b b c c a a b b c c a a b b c c        one cluster
 *     modulo 6      a a b b c c                                three
 *
 * What stays together is compared in pairs. */
#include "src/plan/aliasing.h"

#include <inttypes.h>

#include "src/base/overlap.h"

typedef struct {
    const tpi_port *ports;
    char *const *addresses;
    tpi_alias first; /* so far */
} search;

static bool overlaps(const search *self, int output, int other) {
    const tpi_port *a = &self->ports[output], *b = &self->ports[other];
    const char *a_data = self->addresses[output], *b_data = self->addresses[other];
    return (!b->output || other > output) && tpi_ranges_meet(a_data, a->bytes, b_data, b->bytes) &&
           tpi_views_overlap(&a->tensor, a_data, &b->tensor, b_data);
}

/* The keys are in the order of their ports. With no keys, it compares the first `count` ports. */
static inline void compare_pairs(search *self, const tpi_port_key *keys, int count) {
    for (int i = 0; i < count; i++) {
        const int output = keys ? keys[i].port : i;
        if (output >= self->first.output) return;
        for (int j = 0; self->ports[output].output && j < count; j++) {
            const int other = keys ? keys[j].port : j;
            if (!overlaps(self, output, other)) continue;
            self->first = (tpi_alias){output, other};
            return;
        }
    }
}

static void sift_down(tpi_port_key *heap, int at, int count) {
    const tpi_port_key sinking = heap[at];
    for (int child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].key > heap[child].key;
        if (heap[child].key <= sinking.key) break;
        heap[at] = heap[child];
    }
    heap[at] = sinking;
}

/* This is a heapsort, since qsort may allocate. */
static void sort(tpi_port_key *keys, int count) {
    int sorted = 1;
    while (sorted < count && keys[sorted - 1].key <= keys[sorted].key) sorted++;
    if (sorted >= count) return;
    for (int at = count / 2; at-- > 0;) sift_down(keys, at, count);
    while (--count > 0) {
        const tpi_port_key largest = keys[0];
        keys[0] = keys[count];
        keys[count] = largest;
        sift_down(keys, 0, count);
    }
}

/* Gives the end of the port's range of remainders, which may pass the period. A period of 0 leaves
 * addresses as they are. */
static uint64_t end_of(const search *self, const tpi_port_key *key, uint64_t period) {
    const tpi_port *port = &self->ports[key->port];
    const tpi_tensor *view = &port->tensor;
    uint64_t bytes = (uint64_t)port->bytes;
    for (int axis = 0; period && view->layout == TP_STRIDED && axis < TPI_AXES; axis++) {
        const uint64_t stride = (uint64_t)imaxabs(view->strides[axis]);
        if (view->dims[axis] > 1 && stride >= period)
            bytes -= (stride - stride % period) * (uint64_t)(view->dims[axis] - 1);
    }
    return key->key + bytes < bytes ? UINT64_MAX : key->key + bytes;
}

/* Counts the sorted keys from the first on whose ranges are joined to each other, or to `reach`. */
static int count_joined(const search *self, const tpi_port_key *keys, int count, uint64_t period,
                        uint64_t reach) {
    int joined = 0;
    for (; joined < count && keys[joined].key < reach; joined++) {
        const uint64_t end = end_of(self, &keys[joined], period);
        if (end > reach) reach = end;
    }
    return joined;
}

/* Remainders lie on a circle. This sorts them from a point that no range crosses, if there is one.
 * They count from the first key's port, so that slices of one tensor stay in their order. */
static bool sort_remainders(const search *self, tpi_port_key *keys, int count, uint64_t period) {
    const uint64_t turn = period - (uintptr_t)self->addresses[keys->port] % period;
    uint64_t reach = period;
    for (int i = 0; i < count; i++) {
        keys[i].key = ((uintptr_t)self->addresses[keys[i].port] + turn) % period;
        const uint64_t end = end_of(self, &keys[i], period);
        if (end > reach) reach = end;
    }
    sort(keys, count);
    const int wrapped = count_joined(self, keys, count, period, reach - period);
    if (wrapped == count) return false;
    for (int i = 0; i < wrapped; i++) keys[i].key += period;
    sort(keys, count);
    return true;
}

/* Gives the largest stride below the period, or 0. */
static uint64_t next_period(const search *self, const tpi_port_key *keys, int count,
                            uint64_t period) {
    uint64_t next = 0;
    for (int i = 0; i < count; i++) {
        const tpi_tensor *view = &self->ports[keys[i].port].tensor;
        for (int axis = 0; view->layout == TP_STRIDED && axis < TPI_AXES; axis++) {
            const uint64_t stride = (uint64_t)imaxabs(view->strides[axis]);
            if (view->dims[axis] > 1 && stride > next && (!period || stride < period))
                next = stride;
        }
    }
    return next;
}

/* The keys are sorted by their remainders, and may be split `depth` more times. */
// NOLINTNEXTLINE(misc-no-recursion): at most TPI_AXES deep
static void search_clusters(search *self, tpi_port_key *keys, int total, uint64_t period,
                            int depth) {
    for (int count; total > 0; keys += count, total -= count) {
        count = 1 + count_joined(self, keys + 1, total - 1, period, end_of(self, keys, period));
        uint64_t next = period;
        int left = count > TPI_FEW_PORTS ? depth : 0;
        bool splits = false;
        while (!splits && left-- > 0 && (next = next_period(self, keys, count, next)) != 0)
            splits = sort_remainders(self, keys, count, next);
        if (splits) {
            search_clusters(self, keys, count, next, left);
        } else if (count > 1) {
            for (int i = 0; i < count; i++) keys[i].key = (uint64_t)keys[i].port;
            sort(keys, count);
            compare_pairs(self, keys, count);
        }
    }
}

tpi_alias tpi_find_alias(const tpi_port *ports, char *const *addresses, int count,
                         tpi_port_key *keys) {
    search self = {ports, addresses, {count, count}};
    if (count <= TPI_FEW_PORTS) {
        compare_pairs(&self, NULL, count);
        return self.first;
    }
    int filled = 0;
    for (int port = 0; port < count; port++) {
        if (ports[port].bytes) keys[filled++] = (tpi_port_key){(uintptr_t)addresses[port], port};
    }
    sort(keys, filled);
    search_clusters(&self, keys, filled, 0, TPI_AXES);
    return self.first;
}
