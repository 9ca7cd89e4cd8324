#include "src/graph/min_cut.h"

#include "src/base/alloc.h"

/* Arcs come in pairs from index 2 on, so that `a ^ 1` is the reverse of `a`, and 0 is none. */
typedef struct {
    int to, next;
    int64_t residual;
} arc;

typedef struct {
    int first, untried; /* of its arcs */
    int level;          /* 1 at the source, and 0 if no flow can reach it */
} vertex;

typedef struct {
    arc *arcs;
    vertex *vertices;
    int count;
    int *list; /* a queue of vertices, or a path of arcs */
} network;

/* Returns whether the sink can be reached. */
static bool assign_levels(const network *self) {
    for (vertex *v = self->vertices; v != self->vertices + self->count; v++)
        v->level = 0, v->untried = v->first;
    self->vertices[TPI_SOURCE].level = 1;
    self->list[0] = TPI_SOURCE;
    for (int head = 0, tail = 1; head < tail; head++) {
        const vertex *from = &self->vertices[self->list[head]];
        for (int a = from->first; a; a = self->arcs[a].next) {
            vertex *to = &self->vertices[self->arcs[a].to];
            if (self->arcs[a].residual == 0 || to->level) continue;
            to->level = from->level + 1;
            self->list[tail++] = self->arcs[a].to;
        }
    }
    return self->vertices[TPI_SINK].level > 0;
}

/* Fills the path, and returns how many of its arcs lie before the first that is full. */
static int augment(const network *self, int length) {
    int narrowest = 0;
    for (int i = 1; i < length; i++) {
        if (self->arcs[self->list[i]].residual < self->arcs[self->list[narrowest]].residual)
            narrowest = i;
    }
    const int64_t flow = self->arcs[self->list[narrowest]].residual;
    for (int i = 0; i < length; i++) {
        self->arcs[self->list[i]].residual -= flow;
        self->arcs[self->list[i] ^ 1].residual += flow;
    }
    return narrowest;
}

static void push_blocking_flow(const network *self) {
    for (int length = 0; length >= 0;) {
        const int at = length ? self->arcs[self->list[length - 1]].to : TPI_SOURCE;
        vertex *from = &self->vertices[at];
        const arc *next = &self->arcs[from->untried];
        if (at == TPI_SINK) {
            length = augment(self, length);
        } else if (!from->untried) {
            from->level = 0, length--;
        } else if (next->residual > 0 && self->vertices[next->to].level == from->level + 1) {
            self->list[length++] = from->untried;
        } else {
            from->untried = next->next;
        }
    }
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
    const bool has_memory = self.arcs && self.vertices && self.list;
    if (has_memory) {
        for (int e = 0; e < edge_count; e++) {
            add_arc(&self, 2 * e + 2, edges[e].from, edges[e].to, edges[e].capacity);
            add_arc(&self, 2 * e + 3, edges[e].to, edges[e].from, 0);
        }
        while (assign_levels(&self)) push_blocking_flow(&self);
        for (int v = 0; v < vertex_count; v++) is_with_source[v] = self.vertices[v].level > 0;
    }
    tpi_free(self.arcs);
    tpi_free(self.vertices);
    tpi_free(self.list);
    return has_memory ? TP_OK : TP_OUT_OF_MEMORY;
}
