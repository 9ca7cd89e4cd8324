#include "tools/benchmark/cell.h"

#include <math.h>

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

side_id fastest_peer(const cell *self) {
    static const side_id others[] = {ROUTED, ONNXRUNTIME, PYTORCH};
    side_id fastest = ONEDNN;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        const double seconds = self->timings[others[i]].seconds;
        if (!isnan(seconds) && !(self->timings[fastest].seconds <= seconds)) fastest = others[i];
    }
    return fastest;
}

side_figures times_of(const cell *self) {
    side_figures times;
    for (side_id id = 0; id < SIDES; id++) times.of[id] = microseconds(self->timings[id].seconds);
    return times;
}
