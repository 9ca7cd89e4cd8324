#include "tools/benchmark/cell_list.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

typedef struct {
    cell *cells; /* NULL to count them */
    size_t count;
    const tp_device_info *machine;
} listing;

static bool is_chosen(uint64_t bits, unsigned value) { return bits >> value & 1; }

/* Only max has indices, and the 8-bit types have no gradient. */
static bool makes_sense(const problem *job) {
    if (job->direction == TRAINING) return job->pooling.kind == TP_POOL_MAX;
    return job->direction == FORWARD || traits_of(job->src.type).bytes > 1;
}

static void add_cell(listing *list, cell added) {
    added.rerun_standing = NAN;
    if (list->cells) list->cells[list->count] = added;
    list->count++;
}

static void list_graph(listing *list, const named_graph *graph, const options *chosen) {
    for (tp_layout layout = TP_NCSP; layout <= TP_NSPC; layout++)
        if (is_chosen(chosen->layouts, layout))
            add_cell(list, (cell){graph->name, .job.src.layout = layout, .graph = graph});
}

static void list_layer(listing *list, const layer *source, const options *chosen) {
    problem job = layer_problem(source);
    if (chosen->core_only && !is_core(&job)) return;
    for (job.src.type = TP_F32; job.src.type <= TP_U8; job.src.type++)
        for (job.direction = FORWARD; job.direction < DIRECTIONS; job.direction++)
            for (job.src.layout = TP_NCSP; job.src.layout <= TP_BLOCKED16; job.src.layout++) {
                if (!is_chosen(chosen->types, job.src.type) ||
                    !is_chosen(chosen->directions, job.direction) ||
                    !is_chosen(chosen->layouts, job.src.layout) || !makes_sense(&job))
                    continue;
                cell next = {source->name, .job = job};
                if (!chosen->twins || pair_up(&next, chosen->twins, list->machine))
                    add_cell(list, next);
            }
}

/* One of the bits, which are not all zero. */
static uint64_t drawn_bit(uint64_t bits, unsigned ticket) {
    for (unsigned skipped = ticket % (unsigned)__builtin_popcountll(bits); skipped > 0; skipped--)
        bits &= bits - 1;
    return bits & -bits;
}

static void list_random_layer(listing *list, const random_layer *drawn, options chosen) {
    const layer source = {drawn->shape, drawn->shape};
    problem job = layer_problem(&source);
    chosen.types = drawn_bit(chosen.types, drawn->type_ticket);
    job.src.type = (tp_type)__builtin_ctzll(chosen.types);
    for (job.direction = FORWARD; job.direction < DIRECTIONS; job.direction++)
        if (!makes_sense(&job)) chosen.directions &= ~(UINT64_C(1) << job.direction);
    if (!chosen.directions) return;
    chosen.directions = drawn_bit(chosen.directions, drawn->direction_ticket);
    list_layer(list, &source, &chosen);
}

static size_t list_cells(listing list, const options *chosen, const random_layer *drawn) {
    if (chosen->random_count)
        for (int i = 0; i < chosen->random_count; i++) list_random_layer(&list, &drawn[i], *chosen);
    else if (chosen->shape)
        list_layer(&list, &(layer){"custom", chosen->shape}, chosen);
    else
        for (unsigned i = 0; chosen->table[i].name; i++)
            if (is_chosen(chosen->layers, i)) list_layer(&list, &chosen->table[i], chosen);
    for (unsigned i = 0; i < NAMED_GRAPHS; i++)
        if (is_chosen(chosen->graphs, i)) list_graph(&list, &named_graphs[i], chosen);
    return list.count;
}

cell_list cell_list_create(const options *chosen, const tp_device_info *machine) {
    random_layer *drawn = draw_layers(chosen->random_count, chosen->seed);
    size_t count = list_cells((listing){.machine = machine}, chosen, drawn);
    if (!count) errx(EXIT_FAILURE, "no cell fits these filters");
    cell *cells = allocate(count, sizeof *cells);
    list_cells((listing){cells, .machine = machine}, chosen, drawn);
    return (cell_list){cells, count, drawn};
}

void cell_list_destroy(cell_list *self) {
    free(self->cells);
    free(self->drawn);
}
