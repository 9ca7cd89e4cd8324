/* Layers on all threads, against the same on one. */
#include "tools/benchmark/report.h"

static const column columns[] = {{"layer", -19}, {"type", -7},       {"layout", -9},
                                 {"dir", -5},    {"tilepool_us", 0}, {"one_thread_us", 0},
                                 {"gain", 0},    {NULL, 0}};

static double gain(const cell *self) { return speedup_over(self, ONE_THREAD); }

static void print_row(const cell *row, bool tsv) {
    side_figures times = times_of(row);
    figure ahead = figure_of(gain(row), 2);
    const char *fields[] = {row->name,
                            tp_type_name(row->job.src.type),
                            tp_layout_name(row->job.src.layout),
                            direction_name(row->job.direction),
                            times.of[TILEPOOL].text,
                            times.of[ONE_THREAD].text,
                            ahead.text};
    print_fields(columns, fields, tsv);
}

static void print_means(FILE *file, const cell *cells, size_t count) {
    geometric_mean mean = {0};
    for (size_t i = 0; i < count; i++) include_ratio(&mean, gain(&cells[i]));
    fprintf(file, "\nThe gain is %s in the geometric mean.\n", mean_figure(mean).text);
}

const report scaling_report = {
    .timed = {[TILEPOOL] = 1, [ONE_THREAD] = 1},
    .legend = "gain     tilepool's time on one thread over its time on all\n",
    .columns = columns,
    .print_row = print_row,
    .standing = gain,
    .pass_mark = 1,
    .loss = "slower on all threads than on one",
    .print_means = print_means,
};
