#include "tools/benchmark/summary.h"

#include "tools/benchmark/layers.h"
#include "tools/benchmark/report.h"

#include <math.h>

typedef enum { HEADLINE, CORE_WITHOUT_JIT, NOT_CORE, GROUPS } group;

typedef struct {
    double log_sum;
    int count;
} geometric_mean;

typedef struct {
    geometric_mean ahead, ahead_of_bare, above_floor;
} tally;

static void include(geometric_mean *mean, double ratio) {
    if (isnan(ratio)) return;
    mean->log_sum += log(ratio);
    mean->count++;
}

static figure shown(geometric_mean mean) {
    return figure_of(mean.count ? exp(mean.log_sum / mean.count) : NAN, 2);
}

static group group_of(const cell *member) {
    if (!is_core(&member->job)) return NOT_CORE;
    return member->onednn_is_jit ? HEADLINE : CORE_WITHOUT_JIT;
}

typedef tally tally_table[TP_U8 + 1][DIRECTIONS][TP_BLOCKED16 + 1];

/* Returns how many cells it counted: those of the group that tilepool ran. */
static int count_group(tally_table table, group which, const cell *cells, size_t count) {
    int members = 0;
    for (const cell *next = cells; next < cells + count; next++) {
        if (group_of(next) != which || isnan(speedup_over(next, FLOOR))) continue;
        tally *sums = &table[next->job.src.type][next->job.direction][next->job.src.layout];
        include(&sums->ahead, speedup(next));
        include(&sums->ahead_of_bare, speedup_over(next, BARE));
        include(&sums->above_floor, 1 / speedup_over(next, FLOOR));
        members++;
    }
    return members;
}

static void print_group(FILE *file, group which, const cell *cells, size_t count) {
    static const char *const titles[GROUPS] = {
        "Headline: core layers where oneDNN runs a JIT kernel on the same buffers",
        "Apart: core layers where it does not (speedup is over the faster of direct and routed)",
        "Apart: layers with few channels or with dilation",
    };
    tally_table table = {0};
    if (!count_group(table, which, cells, count)) return;
    fprintf(file,
            "\n%s\ntype    dir   layout    cells speedup vs_bare x_floor  (geometric means)\n",
            titles[which]);
    for (tp_type type = TP_F32; type <= TP_U8; type++)
        for (direction way = FORWARD; way < DIRECTIONS; way++)
            for (tp_layout layout = TP_NCSP; layout <= TP_BLOCKED16; layout++) {
                const tally *sums = &table[type][way][layout];
                if (!sums->above_floor.count) continue;
                fprintf(file, "%-7s %-5s %-9s %5d %7s %7s %7s\n", tp_type_name(type),
                        direction_name(way), tp_layout_name(layout), sums->above_floor.count,
                        shown(sums->ahead).text, shown(sums->ahead_of_bare).text,
                        shown(sums->above_floor).text);
            }
}

static void print_losses(FILE *file, const cell *cells, size_t count) {
    int compared = 0;
    int lost = 0;
    fputc('\n', file);
    for (const cell *next = cells; next < cells + count; next++) {
        compared += !isnan(speedup(next));
        bool was_rerun = !isnan(next->rerun_speedup);
        if (!is_behind(speedup(next)) || (was_rerun && !is_behind(next->rerun_speedup))) continue;
        fprintf(file, "Behind: %-44s speedup %.2f, %s%s\n", label_of(next).text, speedup(next),
                was_rerun ? "on a rerun " : "not confirmed by a rerun",
                was_rerun ? figure_of(next->rerun_speedup, 2).text : "");
        lost++;
    }
    fprintf(file, "%d of the %d cells that both libraries ran are more than 10%% behind oneDNN.\n",
            lost, compared);
}

void print_summary(FILE *file, const cell *cells, size_t count) {
    for (group which = HEADLINE; which < GROUPS; which++) print_group(file, which, cells, count);
    print_losses(file, cells, count);
}
