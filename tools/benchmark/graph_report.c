/* Named graphs: tilepool against itself unfused, oneDNN's chains and the floor. */
#include "tools/benchmark/report.h"

#include <math.h>

static const column columns[] = {
    {"graph", -16},    {"layout", -6},    {"tilepool_us", 0}, {"unfused_us", 0}, {"chain_us", 9},
    {"by_hand_us", 0}, {"floor_us", 0},   {"speedup", 0},     {"vs_chain", 0},   {"vs_unfused", 0},
    {"x_floor", 0},    {"chain_is", -18}, {"by_hand_is", -1}, {NULL, 0},
};

enum { OVER_PEER, OVER_CHAIN, OVER_UNFUSED, ABOVE_FLOOR, RATIOS };

static double ratio_of(const cell *subject, int which) {
    switch (which) {
    case OVER_PEER: return fmin(speedup_over(subject, CHAIN), speedup_over(subject, BY_HAND));
    case OVER_CHAIN: return speedup_over(subject, CHAIN);
    case OVER_UNFUSED: return speedup_over(subject, UNFUSED);
    default: return 1 / speedup_over(subject, FLOOR);
    }
}

static double standing(const cell *subject) {
    return fmin(ratio_of(subject, OVER_PEER), ratio_of(subject, OVER_UNFUSED));
}

static void print_row(const cell *row, bool tsv) {
    side_figures times = times_of(row);
    figure ratios[RATIOS];
    for (int i = 0; i < RATIOS; i++) ratios[i] = figure_of(ratio_of(row, i), 2);
    const char *fields[] = {
        row->name,
        tp_layout_name(row->job.src.layout),
        times.of[TILEPOOL].text,
        times.of[UNFUSED].text,
        times.of[CHAIN].text,
        times.of[BY_HAND].text,
        times.of[FLOOR].text,
        ratios[OVER_PEER].text,
        ratios[OVER_CHAIN].text,
        ratios[OVER_UNFUSED].text,
        ratios[ABOVE_FLOOR].text,
        row->timings[CHAIN].kernel,
        row->timings[BY_HAND].kernel,
    };
    print_fields(columns, fields, tsv);
}

/* TP_LAYOUT_AUTO stands for all layouts. */
static void print_means(FILE *file, const cell *cells, size_t count) {
    fputs("\nlayout cells speedup vs_chain vs_unfused x_floor  (geometric means)\n", file);
    for (tp_layout layout = TP_LAYOUT_AUTO; layout <= TP_NSPC; layout++) {
        geometric_mean means[RATIOS] = {0};
        for (const cell *next = cells; next < cells + count; next++)
            if (!layout || next->job.src.layout == layout)
                for (int i = 0; i < RATIOS; i++) include_ratio(&means[i], ratio_of(next, i));
        if (!means[OVER_PEER].count) continue;
        fprintf(file, "%-6s %5d %7s %8s %10s %7s\n", layout ? tp_layout_name(layout) : "all",
                means[OVER_PEER].count, mean_figure(means[OVER_PEER]).text,
                mean_figure(means[OVER_CHAIN]).text, mean_figure(means[OVER_UNFUSED]).text,
                mean_figure(means[ABOVE_FLOOR]).text);
    }
}

const report graph_report = {
    .timed = {[TILEPOOL] = 1, [UNFUSED] = 1, [CHAIN] = 1, [BY_HAND] = 1, [FLOOR] = 1},
    .legend =
        "unfused  tilepool with no_fusion\n"
        "chain    oneDNN's fastest chain for the graph as written, with post-ops fused\n"
        "by_hand  its fastest with the graph rewritten, or the batch sliced to stay in cache\n"
        "speedup  the faster of chain and by_hand over tilepool; above 1, tilepool leads\n"
        "x_floor  tilepool over the floor, which only reads the inputs and writes the outputs\n",
    .columns = columns,
    .print_row = print_row,
    .standing = standing,
    .pass_mark = 1,
    .loss = "slower than oneDNN or than tilepool unfused",
    .print_means = print_means,
};
