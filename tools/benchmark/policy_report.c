/* Layers or graphs: the automatic layout against each forced one. */
#include "tools/benchmark/report.h"

#include <math.h>

static const column columns[] = {
    {"name", -19},  {"type", -7},       {"layout", -9},      {"dir", -5},
    {"auto_us", 9}, {"blocked8_us", 0}, {"blocked16_us", 0}, {"as_given_us", 0},
    {"vs_best", 0}, {"best", -1},       {NULL, 0},
};

static side_id faster(const cell *subject, side_id a, side_id b) {
    return subject->timings[b].seconds < subject->timings[a].seconds ? b : a;
}

static side_id best_forced(const cell *subject) {
    return faster(subject, AS_GIVEN, faster(subject, IN_BLOCKED8, IN_BLOCKED16));
}

/* Forcing the layout that the input has already converts nothing. */
static side_id best_conversion(const cell *subject) {
    if (subject->input_layout == TP_BLOCKED8) return IN_BLOCKED16;
    if (subject->input_layout == TP_BLOCKED16) return IN_BLOCKED8;
    return faster(subject, IN_BLOCKED8, IN_BLOCKED16);
}

static double standing(const cell *subject) { return speedup_over(subject, best_forced(subject)); }

static void print_row(const cell *row, bool tsv) {
    side_figures times = times_of(row);
    figure against_best = figure_of(standing(row), 2);
    const char *fields[] = {
        row->name,
        row->graph ? "" : tp_type_name(row->job.src.type),
        tp_layout_name(row->job.src.layout),
        row->graph ? "" : direction_name(row->job.direction),
        times.of[TILEPOOL].text,
        times.of[IN_BLOCKED8].text,
        times.of[IN_BLOCKED16].text,
        times.of[AS_GIVEN].text,
        against_best.text,
        isnan(standing(row)) ? "" : sides[best_forced(row)].name,
    };
    print_fields(columns, fields, tsv);
}

static void print_means(FILE *file, const cell *cells, size_t count) {
    geometric_mean mean = {0};
    int wins = 0;
    fputc('\n', file);
    for (const cell *next = cells; next < cells + count; next++) {
        include_ratio(&mean, standing(next));
        side_id blocked = best_conversion(next);
        double gain = next->timings[AS_GIVEN].seconds / next->timings[blocked].seconds;
        if (!(gain > NOTICEABLE)) continue;
        fprintf(file, "Converting wins: %-44s %s is %.2f times as fast as as_given\n",
                label_of(next).text, sides[blocked].name, gain);
        wins++;
    }
    fprintf(file, "Converting to a blocked layout gains over 10%% in %d of %d cells.\n", wins,
            mean.count);
    fprintf(file, "The geometric mean of vs_best is %s.\n", mean_figure(mean).text);
}

const report policy_report = {
    .timed = {[TILEPOOL] = 1, [IN_BLOCKED8] = 1, [IN_BLOCKED16] = 1, [AS_GIVEN] = 1},
    .legend = "vs_best  the fastest forced policy, `best`, over auto; below 1, auto trails\n",
    .columns = columns,
    .print_row = print_row,
    .standing = standing,
    .pass_mark = 1 / NOTICEABLE,
    .loss = "more than 10% behind the best forced policy",
    .print_means = print_means,
};
