#include "tools/benchmark/cell.h"

#include <math.h>

cell_label label_of(const cell *self) {
    cell_label label;
    snprintf(label.text, sizeof label.text, "%s %s %s %s", self->layer,
             tp_type_name(self->job.src.type), tp_layout_name(self->job.src.layout),
             direction_name(self->job.direction));
    return label;
}

double speedup_over(const cell *self, side_id other) {
    return self->timings[other].seconds / self->timings[TILEPOOL].seconds;
}

double speedup(const cell *self) {
    return fmin(speedup_over(self, ONEDNN), speedup_over(self, ROUTED));
}

bool is_behind(double ratio) { return ratio * 1.1 < 1; }
