#include "tools/benchmark/report.h"

#include <math.h>

void print_summary(const report *self, FILE *file, const cell *cells, size_t count) {
    self->print_means(file, cells, count);
    int compared = 0;
    int lost = 0;
    fputc('\n', file);
    for (const cell *next = cells; next < cells + count; next++) {
        double standing = self->standing(next);
        compared += !isnan(standing);
        if (!(standing < self->pass_mark) || next->rerun_standing >= self->pass_mark) continue;
        bool was_rerun = !isnan(next->rerun_standing);
        fprintf(file, "Behind: %-44s at %.2f of %s's speed, %s%s\n", label_of(next).text, standing,
                self->rival ? self->rival(next) : "its rival",
                was_rerun ? "on a rerun " : "not confirmed by a rerun",
                was_rerun ? figure_of(next->rerun_standing, 2).text : "");
        lost++;
    }
    fprintf(file, "%d of the %d cells compared are %s.\n", lost, compared, self->loss);
}
