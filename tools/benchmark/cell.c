#include "tools/benchmark/cell.h"

cell_label label_of(const cell *self) {
    cell_label label;
    const char *layout = tp_layout_name(self->job.src.layout);
    if (self->graph)
        snprintf(label.text, sizeof label.text, "%s %s", self->name, layout);
    else
        snprintf(label.text, sizeof label.text, "%s %s %s %s", self->name,
                 tp_type_name(self->job.src.type), layout, direction_name(self->job.direction));
    return label;
}

double speedup_over(const cell *self, side_id other) {
    return self->timings[other].seconds / self->timings[TILEPOOL].seconds;
}

side_figures times_of(const cell *self) {
    side_figures times;
    for (side_id id = 0; id < SIDES; id++) times.of[id] = microseconds(self->timings[id].seconds);
    return times;
}
