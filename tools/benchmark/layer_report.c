/* Layers: tilepool against its peers and the floor. */
#include "tools/benchmark/layers.h"
#include "tools/benchmark/report.h"

#include <math.h>

typedef enum { HEADLINE, CORE_WITHOUT_JIT, NOT_CORE, GROUPS } group;

typedef struct {
    geometric_mean ahead, ahead_of_bare, above_floor;
} tally;

static const column columns[] = {
    {"layer", -19},    {"type", -7},          {"layout", -9},
    {"dir", -5},       {"tilepool_us", 0},    {"onednn_us", 0},
    {"routed_us", 0},  {"bare_us", 8},        {"floor_us", 0},
    {"speedup", 0},    {"vs_bare", 0},        {"x_floor", 0},
    {"route", -9},     {"bare_in", -9},       {"onednn_kernel", -20},
    {"group", -8},     {"onnxruntime_us", 0}, {"pytorch_us", 0},
    {"vs_fastest", 0}, {"fastest", -1},       {NULL, 0},
};

/* Over the faster of oneDNN's direct and routed ways, which do all of the same job. */
static double speedup(const cell *self) {
    return fmin(speedup_over(self, ONEDNN), speedup_over(self, ROUTED));
}

static double standing(const cell *self) { return speedup_over(self, fastest_peer(self)); }

static const char *rival(const cell *self) { return sides[fastest_peer(self)].name; }

static group group_of(const cell *member) {
    if (!is_core(&member->job)) return NOT_CORE;
    return member->onednn_is_jit ? HEADLINE : CORE_WITHOUT_JIT;
}

static void print_row(const cell *row, bool tsv) {
    static const char *const groups[GROUPS] = {"headline", "no_jit", "not_core"};
    figure ahead_of_all = figure_of(standing(row), 2);
    side_figures times = times_of(row);
    figure ahead = figure_of(speedup(row), 2);
    figure ahead_of_bare = figure_of(speedup_over(row, BARE), 2);
    figure above_floor = figure_of(1 / speedup_over(row, FLOOR), 2);
    const char *fields[] = {
        row->name,
        tp_type_name(row->job.src.type),
        tp_layout_name(row->job.src.layout),
        direction_name(row->job.direction),
        times.of[TILEPOOL].text,
        times.of[ONEDNN].text,
        times.of[ROUTED].text,
        times.of[BARE].text,
        times.of[FLOOR].text,
        ahead.text,
        ahead_of_bare.text,
        above_floor.text,
        row->timings[ROUTED].kernel,
        row->timings[BARE].kernel,
        row->timings[ONEDNN].kernel,
        groups[group_of(row)],
        times.of[ONNXRUNTIME].text,
        times.of[PYTORCH].text,
        ahead_of_all.text,
        isnan(standing(row)) ? "" : rival(row),
    };
    print_fields(columns, fields, tsv);
}

typedef tally tally_table[TP_U8 + 1][DIRECTIONS][TP_BLOCKED16 + 1];

/* Returns how many cells it counted: those of the group that tilepool ran. */
static int count_group(tally_table table, group which, const cell *cells, size_t count) {
    int members = 0;
    for (const cell *next = cells; next < cells + count; next++) {
        if (group_of(next) != which || isnan(speedup_over(next, FLOOR))) continue;
        tally *sums = &table[next->job.src.type][next->job.direction][next->job.src.layout];
        include_ratio(&sums->ahead, speedup(next));
        include_ratio(&sums->ahead_of_bare, speedup_over(next, BARE));
        include_ratio(&sums->above_floor, 1 / speedup_over(next, FLOOR));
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
                        mean_figure(sums->ahead).text, mean_figure(sums->ahead_of_bare).text,
                        mean_figure(sums->above_floor).text);
            }
}

static void print_framework(FILE *file, side_id id, const cell *cells, size_t count) {
    geometric_mean ahead = {0};
    int fastest = 0;
    for (const cell *next = cells; next < cells + count; next++) {
        include_ratio(&ahead, speedup_over(next, id));
        fastest += fastest_peer(next) == id;
    }
    if (!ahead.count) return;
    fprintf(file,
            "\n%s takes %s times tilepool's time in the geometric mean of its %d cells, and is the "
            "fastest peer in %d.\n",
            sides[id].name, mean_figure(ahead).text, ahead.count, fastest);
}

static void print_means(FILE *file, const cell *cells, size_t count) {
    for (group which = HEADLINE; which < GROUPS; which++) print_group(file, which, cells, count);
    for (side_id id = ONNXRUNTIME; id <= PYTORCH; id++) print_framework(file, id, cells, count);
}

const report layer_report = {
    .timed = {[TILEPOOL] = 1,
              [ONEDNN] = 1,
              [ROUTED] = 1,
              [BARE] = 1,
              [ONNXRUNTIME] = 1,
              [PYTORCH] = 1,
              [FLOOR] = 1},
    .legend =
        "onednn   its primitive on the same buffers. Where that has no JIT kernel:\n"
        "routed   reorder to the `route` layout, JIT pool, reorder back\n"
        "bare     the JIT pool alone in its best layout, `bare_in`: no conversion counted\n"
        "speedup  the faster of onednn and routed over tilepool; above 1, tilepool leads\n"
        "vs_bare  bare over tilepool\n"
        "x_floor  tilepool over the floor, which only reads and writes the same memory\n"
        "fastest  of onednn, routed and the --peers; vs_fastest is its time over tilepool's\n",
    .columns = columns,
    .print_row = print_row,
    .standing = standing,
    .rival = rival,
    .pass_mark = 1 / NOTICEABLE,
    .loss = "more than 10% behind the fastest peer",
    .print_means = print_means,
};
