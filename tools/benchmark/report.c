#include "tools/benchmark/report.h"

#include <math.h>
#include <string.h>

enum { COLUMNS = 15 };

/* A negative width aligns left. */
static const struct {
    const char *title;
    int width;
} columns[COLUMNS] = {
    {"layer", -19},   {"type", -7},     {"layout", -9}, {"dir", -5},     {"tilepool_us", 0},
    {"onednn_us", 0}, {"routed_us", 0}, {"bare_us", 8}, {"floor_us", 0}, {"speedup", 0},
    {"vs_bare", 0},   {"x_floor", 0},   {"route", -9},  {"bare_in", -9}, {"onednn_kernel", 0},
};

figure figure_of(double value, int decimals) {
    figure shown = {"-"};
    if (!isnan(value)) snprintf(shown.text, sizeof shown.text, "%.*f", decimals, value);
    return shown;
}

void print_legend(FILE *file) {
    fputs("onednn   its primitive on the same buffers. Where that has no JIT kernel:\n"
          "routed   reorder to the `route` layout, JIT pool, reorder back\n"
          "bare     the JIT pool alone in its best layout, `bare_in`: no conversion counted\n"
          "speedup  the faster of onednn and routed over tilepool; above 1, tilepool leads\n"
          "vs_bare  bare over tilepool\n"
          "x_floor  tilepool over the floor, which only reads and writes the same memory\n"
          "-        refused or not run\n\n",
          file);
}

static void print_fields(const char *const fields[COLUMNS], bool tsv) {
    for (int i = 0; i < COLUMNS - 1; i++) {
        int width = columns[i].width ? columns[i].width : (int)strlen(columns[i].title);
        printf("%*s%c", tsv ? 0 : width, *fields[i] ? fields[i] : "-", tsv ? '\t' : ' ');
    }
    puts(*fields[COLUMNS - 1] ? fields[COLUMNS - 1] : "-");
    fflush(stdout);
}

void print_header(bool tsv) {
    const char *titles[COLUMNS];
    for (int i = 0; i < COLUMNS; i++) titles[i] = columns[i].title;
    print_fields(titles, tsv);
}

void print_row(const cell *row, bool tsv) {
    figure times[SIDES];
    for (side_id id = 0; id < SIDES; id++) times[id] = figure_of(row->timings[id].seconds * 1e6, 1);
    figure ahead = figure_of(speedup(row), 2);
    figure ahead_of_bare = figure_of(speedup_over(row, BARE), 2);
    figure above_floor = figure_of(1 / speedup_over(row, FLOOR), 2);
    const char *fields[COLUMNS] = {
        row->layer,
        tp_type_name(row->job.src.type),
        tp_layout_name(row->job.src.layout),
        direction_name(row->job.direction),
        times[TILEPOOL].text,
        times[ONEDNN].text,
        times[ROUTED].text,
        times[BARE].text,
        times[FLOOR].text,
        ahead.text,
        ahead_of_bare.text,
        above_floor.text,
        row->timings[ROUTED].kernel,
        row->timings[BARE].kernel,
        row->timings[ONEDNN].kernel,
    };
    print_fields(fields, tsv);
}
