/* Cells against their twins, and the limits on what the difference may cost. */
#include "tools/benchmark/report.h"

#include <math.h>

static const column columns[] = {{"layer", -19}, {"type", -7},  {"layout", -9},     {"dir", -5},
                                 {"batch", 0},   {"cache", -5}, {"tilepool_us", 0}, {"twin_us", 9},
                                 {"cost", 6},    {"limit", 0},  {NULL, 0}};

static double standing(const cell *self) { return self->twin.limit / self->twin.cost; }

static const char *rival(const cell *self) {
    (void)self;
    return "its limit";
}

static void print_row(const cell *row, bool tsv) {
    side_figures times = times_of(row);
    figure batch = figure_of((double)row->job.src.dims[0], 0);
    figure twin_time = microseconds(row->twin.seconds);
    figure cost = figure_of(row->twin.cost, 2), limit = figure_of(row->twin.limit, 1);
    const char *fields[] = {row->name,
                            tp_type_name(row->job.src.type),
                            tp_layout_name(row->job.src.layout),
                            direction_name(row->job.direction),
                            batch.text,
                            row->twin.is_in_cache ? "in" : "out",
                            times.of[TILEPOOL].text,
                            twin_time.text,
                            cost.text,
                            limit.text};
    print_fields(columns, fields, tsv);
}

/* TP_LAYOUT_AUTO stands for all layouts. */
static void print_group(FILE *file, tp_type type, tp_layout layout, const cell *cells,
                        size_t count) {
    geometric_mean mean = {0};
    double worst = NAN;
    for (const cell *next = cells; next < cells + count; next++) {
        if (next->job.src.type != type || (layout && next->job.src.layout != layout)) continue;
        include_ratio(&mean, next->twin.cost);
        worst = fmax(worst, next->twin.cost);
    }
    if (!mean.count) return;
    fprintf(file, "%-7s %-9s %5d %6s %6s", tp_type_name(type),
            layout ? tp_layout_name(layout) : "all", mean.count, mean_figure(mean).text,
            figure_of(worst, 2).text);
    if (!layout && cells->twin.kind == FUSED_TWINS)
        fprintf(file, "  %s the limit of %.1f, which is for this mean",
                mean.log_sum > mean.count * log(cells->twin.limit) ? "over" : "within",
                cells->twin.limit);
    fputc('\n', file);
}

static void print_means(FILE *file, const cell *cells, size_t count) {
    fputs("\ntype    layout    cells   cost  worst  (cost is a geometric mean)\n", file);
    for (tp_type type = TP_F32; type <= TP_U8; type++)
        for (tp_layout layout = TP_LAYOUT_AUTO; layout <= TP_BLOCKED16; layout++)
            print_group(file, type, layout, cells, count);
}

const report twin_report = {
    .timed = {[TILEPOOL] = 1},
    .legend = "twin     tilepool in f32, without the bias and relu, on a tenth of the batch, or "
              "with 9x9\n"
              "cache    whether the twin's source and result fit in L3 and the threads' L2s\n"
              "cost     the cell's time over the twin's: the median of the rounds' ratios\n",
    .columns = columns,
    .print_row = print_row,
    .standing = standing,
    .rival = rival,
    .pass_mark = 1,
    .loss = "over their limit",
    .print_means = print_means,
};
