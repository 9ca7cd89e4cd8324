#include "src/graph/min_cut.h"

#include "src/base/alloc.h"

/* Arcs come in pairs from index 2 on, so that `a ^ 1` is the reverse of `a`, and 0 is none. */
typedef struct {
    int to, next;
    int64_t residual;
} arc;

typedef struct {
    int first; /* of its arcs */
    int level; /* 1 where the last search began, and 0 if that did not reach it */
    int64_t excess;
} vertex;

typedef struct {
    arc *arcs;
    vertex *vertices;
    int count;
    int *queue;
} network;

/* Searches by breadth, either back from the sink or on from each vertex with an excess. Returns the
 * length of the queue. */
static int assign_levels(const network *self, bool is_from_sink) {
    int tail = 0;
    for (int v = 0; v < self->count; v++) {
        const bool has_flow = v == TPI_SOURCE || (v != TPI_SINK && self->vertices[v].excess > 0);
        self->vertices[v].level = is_from_sink ? v == TPI_SINK : has_flow;
        if (self->vertices[v].level) self->queue[tail++] = v;
    }
    for (int head = 0; head < tail; head++) {
        const vertex *from = &self->vertices[self->queue[head]];
        for (int a = from->first; a; a = self->arcs[a].next) {
            vertex *to = &self->vertices[self->arcs[a].to];
            if (self->arcs[is_from_sink ? a ^ 1 : a].residual == 0 || to->level) continue;
            to->level = from->level + 1;
            self->queue[tail++] = self->arcs[a].to;
        }
    }
    return tail;
}

/* An excess may saturate, as so much can never reach the sink. */
static void push(const network *self, int a, int64_t flow) {
    int64_t *excess = &self->vertices[self->arcs[a].to].excess;
    self->arcs[a].residual -= flow;
    self->arcs[a ^ 1].residual += flow;
    *excess = flow > INT64_MAX - *excess ? INT64_MAX : *excess + flow;
}

/* The farthest vertices go first, so that flows join on their way. Returns whether any moved. */
static bool push_wave(const network *self) {
    bool has_moved = false;
    for (int i = assign_levels(self, true) - 1; i > 0; i--) {
        vertex *from = &self->vertices[self->queue[i]];
        for (int a = from->first; a && from->excess > 0; a = self->arcs[a].next) {
            const arc *next = &self->arcs[a];
            if (self->vertices[next->to].level != from->level - 1) continue;
            const int64_t flow = next->residual < from->excess ? next->residual : from->excess;
            from->excess -= flow;
            push(self, a, flow);
            has_moved = true;
        }
    }
    return has_moved;
}

static void add_arc(const network *self, int a, int from, int to, int64_t capacity) {
    self->arcs[a] = (arc){to, self->vertices[from].first, capacity};
    self->vertices[from].first = a;
}

tp_status tpi_min_cut(const tpi_flow_edge *edges, int edge_count, int vertex_count,
                      bool *is_with_source) {
    const network self = {tpi_alloc(2 * (size_t)edge_count + 2, sizeof(arc)),
                          tpi_alloc((size_t)vertex_count, sizeof(vertex)), vertex_count,
                          tpi_alloc((size_t)vertex_count, sizeof(int))};
    const bool has_memory = self.arcs && self.vertices && self.queue;
    if (has_memory) {
        for (int e = 0; e < edge_count; e++) {
            add_arc(&self, 2 * e + 2, edges[e].from, edges[e].to, edges[e].capacity);
            add_arc(&self, 2 * e + 3, edges[e].to, edges[e].from, 0);
        }
        for (int a = self.vertices[TPI_SOURCE].first; a; a = self.arcs[a].next)
            if (a % 2 == 0) push(&self, a, self.arcs[a].residual);
        while (push_wave(&self)) {
        }
        (void)assign_levels(&self, false);
        for (int v = 0; v < vertex_count; v++) is_with_source[v] = self.vertices[v].level > 0;
    }
    tpi_free(self.arcs);
    tpi_free(self.vertices);
    tpi_free(self.queue);
    return has_memory ? TP_OK : TP_OUT_OF_MEMORY;
}
